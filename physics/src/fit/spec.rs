//! What to fit, as it is written and as it is resolved for one selection.

use serde::{Deserialize, Serialize};

use crate::cut::constant_mass;
use crate::{Particle, Selection, SyntaxError};

const PEAKS_MAX: usize = 12;
/// Without a range or a narrow window, the fit reaches this share of the mass to each side, or five natural widths.
const REACH: f64 = 0.08;

/// A selection's `fit:`. All of it is optional.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FitSpec {
    /// An expression in MeV to fit in place of the mass, such as `M - CHILD(1, M)`.
    pub of: Option<String>,
    /// Two masses with their units.
    pub range: Option<[String; 2]>,
    /// The default is the head of the decay, and its neighbours that are in the range.
    pub peaks: Vec<PeakSpec>,
    /// The shape of the peaks that do not say their own.
    pub shape: Option<Shape>,
    /// The shape of the rest.
    pub background: Background,
}

/// One peak: a particle, or a name with more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a particle, or a map with its name and perhaps a mass, a shape and a width"
)]
pub enum PeakSpec {
    /// At its mass from the table.
    Particle(String),
    /// With what differs from that.
    Detailed {
        /// A particle, or anything if it has a mass.
        #[serde(alias = "particle")]
        name: String,
        /// Roughly where it is, with a unit.
        mass: Option<String>,
        /// Its own shape.
        shape: Option<Shape>,
        /// The natural width of a Voigtian, which is fixed.
        width: Option<String>,
    },
}

/// The shape of a peak.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// The default for a particle that is narrower than any detector.
    #[serde(alias = "gauss")]
    Gaussian,
    /// A narrow and a wide one, with one mean.
    DoubleGaussian,
    /// A Gaussian with a tail towards low masses, which falls as the third power.
    CrystalBall,
    /// The non-relativistic one.
    BreitWigner,
    /// A Breit-Wigner of the natural width, smeared by a Gaussian. The default for a wide particle.
    #[serde(alias = "voigt")]
    Voigtian,
}

impl Shape {
    pub(super) fn name(self) -> &'static str {
        ["Gaussian", "double Gaussian", "Crystal Ball", "Breit-Wigner", "Voigtian"][self as usize]
    }
}

/// The shape of the background. The plainest come first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the polynomials are what their names say")]
pub enum Background {
    None,
    Flat,
    #[default]
    Exponential,
    Linear,
    Quadratic,
    Cubic,
    /// A power of the distance from the range's lower end, times an exponential.
    Threshold,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Peak {
    pub name: String,
    pub mass: f64,
    pub shape: Shape,
    pub natural_width: f64,
}

/// The peaks, the background and the range for one selection.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FitModel {
    pub(super) of: String,
    pub(super) range: [f64; 2],
    pub(super) peaks: Vec<Peak>,
    pub(super) background: Background,
    /// Why the defaults cannot work, which is no fault of the selection.
    pub(super) problem: Option<String>,
}

fn at_fault<T>(text: &str, message: impl Into<String>) -> Result<T, SyntaxError> {
    Err(SyntaxError::new(text, 0..text.len(), message))
}

impl Peak {
    fn new(spec: &PeakSpec, fit: &FitSpec) -> Result<Self, SyntaxError> {
        let (name, mass, shape, width) = match spec {
            PeakSpec::Particle(name) => (name, &None, None, &None),
            PeakSpec::Detailed { name, mass, shape, width } => (name, mass, *shape, width),
        };
        let (particle, [mass, width]) =
            (Particle::named(name), [mass, width].map(|text| text.as_deref().map(constant_mass)));
        let mass = match (mass, &particle) {
            (Some(mass), _) => mass?,
            (None, _) if fit.of.is_some() => {
                return at_fault(name, "say where it peaks, as in {name: D*+, mass: 145.4 MeV}");
            }
            (None, Ok(particle)) => particle.mass(),
            (None, Err(problem)) => return at_fault(name, problem),
        };
        let width = width.transpose()?.or(particle.ok().and_then(Particle::width).filter(|_| fit.of.is_none()));
        let shape = shape.or(fit.shape).unwrap_or(if width.is_some() { Shape::Voigtian } else { Shape::Gaussian });
        if shape == Shape::Voigtian && width.is_none_or(|width| width <= 0.0) {
            return at_fault(name, "a Voigtian needs the natural width; add one, as in width: 4.2 MeV");
        }
        Ok(Self { name: name.clone(), mass, shape, natural_width: width.unwrap_or(0.0) })
    }
}

impl FitModel {
    /// A model that is not tied to a selection. `spec` must have a range and peaks.
    pub fn of_spec(spec: &FitSpec) -> Result<Self, SyntaxError> {
        let Some([low, high]) = &spec.range else {
            return at_fault(
                spec.of.as_deref().unwrap_or("fit"),
                "this needs a range, as in range: [140 MeV, 160 MeV]",
            );
        };
        let range = [constant_mass(low)?, constant_mass(high)?];
        if range[0] >= range[1] {
            return at_fault(high, "this range is empty; put the lower bound first");
        }
        Self::over(range, spec)
    }

    fn over(range: [f64; 2], spec: &FitSpec) -> Result<Self, SyntaxError> {
        let peaks = spec.peaks.iter().map(|peak| Peak::new(peak, spec)).collect::<Result<Vec<_>, _>>()?;
        if !(1..=PEAKS_MAX).contains(&peaks.len()) {
            return at_fault("peaks", format!("list from 1 to {PEAKS_MAX} of them"));
        }
        let outside = peaks.iter().find(|peak| !(range[0]..=range[1]).contains(&peak.mass));
        let problem = outside.map(|Peak { name, mass, .. }| {
            format!("{name}, at {mass} MeV, is outside the range of {} to {} MeV; widen the cut on the mass, or name other peaks", range[0], range[1])
        });
        Ok(Self { of: spec.of.clone().unwrap_or("M".to_owned()), range, peaks, background: spec.background, problem })
    }

    pub(crate) fn new(mut spec: FitSpec, selection: &Selection) -> Result<Self, SyntaxError> {
        let (head, (lightest, heaviest)) = (selection.decays()[0].particle, selection.mass_range());
        let has_own_peaks = !spec.peaks.is_empty();
        // The empty part beyond a cut would pull the background down.
        let cut_to = |[low, high]: [f64; 2], [least, most]: [f64; 2]| {
            Some([low.max(least), high.min(most)]).filter(|[low, high]| low < high)
        };
        if spec.of.is_some() {
            let range = Self::of_spec(&spec)?.range;
            return Self::over(cut_to(range, selection.fitted_range()).unwrap_or(range), &spec);
        }
        if !has_own_peaks {
            spec.peaks.push(PeakSpec::Particle(head.to_string()));
        }
        let [low, high] = match (&spec.range, heaviest) {
            (Some(_), _) => Self::of_spec(&spec)?.range,
            (None, Some(heaviest)) if heaviest - lightest < 6.0 * REACH * heaviest || has_own_peaks => {
                [lightest, heaviest]
            }
            (None, _) => {
                let peaks = Self::over([0.0, f64::MAX], &spec)?.peaks;
                let reach = |peak: &Peak| (REACH * peak.mass).max(5.0 * peak.natural_width);
                let low = peaks.iter().map(|peak| peak.mass - reach(peak)).fold(f64::MAX, f64::min);
                [low.floor(), peaks.iter().map(|peak| peak.mass + reach(peak)).fold(0.0, f64::max).ceil()]
            }
        };
        let range = cut_to([low, high], [lightest, heaviest.unwrap_or(f64::MAX)])
            .unwrap_or([lightest, heaviest.unwrap_or(2.0 * lightest)]);
        let neighbours =
            head.neighbours().filter(|other| !has_own_peaks && (range[0]..=range[1]).contains(&other.mass()));
        spec.peaks.extend(neighbours.map(|other| PeakSpec::Particle(other.to_string())));
        Self::over(range, &spec)
    }

    pub(super) fn without_tails(&self) -> Self {
        let mut plain = self.clone();
        let tailed =
            plain.peaks.iter_mut().filter(|peak| matches!(peak.shape, Shape::DoubleGaussian | Shape::CrystalBall));
        tailed.for_each(|peak| peak.shape = Shape::Gaussian);
        plain
    }

    /// Each peak's name, and where it is expected.
    pub fn peaks(&self) -> impl Iterator<Item = (&str, f64)> {
        self.peaks.iter().map(|peak| (peak.name.as_str(), peak.mass))
    }
}
