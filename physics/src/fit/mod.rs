//! An extended maximum-likelihood fit of peaks on a background.
//!
//! The likelihood is binned, in bins so fine that it equals the unbinned one to a small part of its errors. That lets
//! spectra be summed over splits and shards in bounded memory.

mod likelihood;
mod search;
mod shapes;
mod spec;

use serde::{Deserialize, Serialize};

use self::likelihood::{Likelihood, Minimum};
use self::shapes::{Grid, Layout};
pub use self::spec::{Background, FitModel, FitSpec, PeakSpec, Shape};
use crate::histogram::BINS;
use crate::{Bin, Histogram};

/// The curves of a plot have this many points.
const CURVE_POINTS: usize = 480;

/// A value and its standard error.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// Its error.
    pub error: f64,
}

/// One peak of a fit that converged. Masses are in MeV.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FittedPeak {
    /// Its particle, or the name that it was given.
    pub name: String,
    /// Its shape, which is a Gaussian if the spectrum has no tails for the one that was asked for.
    pub shape: Shape,
    /// The candidates in it, within the fit's range.
    #[serde(rename = "yield")]
    pub size: Estimate,
    /// Where it is.
    pub mean: Estimate,
    /// The sigma of its core, or for a Breit-Wigner its full width.
    pub width: Estimate,
    /// Whether it was too weak for a shape of its own, and so has the width and the shift of the strongest peak.
    pub is_tied: bool,
}

/// What a plot of a fit shows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Curves {
    /// The spectrum, in bins of a width that suits its size.
    pub bins: Vec<Bin>,
    /// The background and then each peak, per such bin, at evenly spaced points. Empty unless the fit converged.
    pub components: Vec<Vec<f64>>,
}

/// The result of a fit.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fit {
    /// What was fitted: `M`, or an expression.
    pub of: String,
    /// Its bounds.
    pub range: [f64; 2],
    /// Without that there are no peaks, and no other figures.
    pub converged: bool,
    /// Why it did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// In the order in which they were asked for.
    pub peaks: Vec<FittedPeak>,
    /// The shape of the background, which is flat or none if the spectrum has too little for the one that was asked for.
    pub background: Background,
    /// The candidates in it.
    pub background_yield: Option<Estimate>,
    /// For each bin of the plot: the data less the fit, in errors.
    pub pulls: Vec<f64>,
    /// The sum of their squares, over the bins that should have at least five candidates.
    pub chi2: Option<f64>,
    /// The number of those bins, less that of the parameters.
    pub ndf: Option<usize>,
    /// Whether the pulls are far too large for chance, so that the yields may be off by more than their errors.
    pub is_poor: bool,
    /// For a plot.
    #[serde(skip)]
    pub curves: Curves,
}

impl Fit {
    /// Its shapes in words, such as `Peaks: Gaussian. Background: exponential`.
    pub fn model(&self) -> String {
        let mut shapes = Vec::from_iter(self.peaks.iter().map(|peak| peak.shape.name()));
        shapes.dedup();
        format!("Peaks: {}. Background: {}", shapes.join(", "), format!("{:?}", self.background).to_lowercase())
    }
}

impl FitModel {
    /// An empty spectrum over the range.
    pub fn histogram(&self) -> Histogram {
        Histogram::new(self.range[0], Some(self.range[1]))
    }

    /// Adds those of `values` that are within the range to a [`FitModel::histogram`].
    pub fn fill(&self, histogram: &mut Histogram, values: &[f64], weights: Option<&[f64]>) {
        let is_in = |value: &f64| (self.range[0]..=self.range[1]).contains(value);
        let inside =
            |column: &[f64]| Vec::from_iter(column.iter().zip(values).filter(|pair| is_in(pair.1)).map(|pair| *pair.0));
        histogram.fill(&inside(values), weights.map(inside).as_deref());
    }

    /// Fits a [`FitModel::histogram`].
    pub fn fit(&self, histogram: &Histogram) -> Fit {
        let shown = [(20_000, 120), (2000, 80), (300, 60), (0, 30)]
            .into_iter()
            .find(|&(least, _)| histogram.entries() >= least);
        let mut fit = Fit {
            of: self.of.clone(),
            range: self.range,
            converged: false,
            problem: None,
            peaks: Vec::new(),
            background: self.background,
            background_yield: None,
            pulls: Vec::new(),
            chi2: None,
            ndf: None,
            is_poor: false,
            curves: Curves {
                bins: histogram.rebinned(shown.map_or(30, |shown| shown.1), 1.0).1,
                components: Vec::new(),
            },
        };
        match search::search(self, histogram) {
            Ok((layout, minimum)) => {
                self.describe(&layout, &minimum, Likelihood::new(histogram, self.range, 1).unit(), &mut fit)
            }
            Err(problem) => fit.problem = Some(problem),
        }
        fit
    }

    fn describe(&self, layout: &Layout, minimum: &Minimum, unit: f64, fit: &mut Fit) {
        let peaks = layout.peaks().iter().enumerate().map(|(number, peak)| {
            let (shift, is_tied) = layout.shape(number);
            let mean = Estimate { value: peak.mass + minimum.values[shift], ..minimum.estimate(shift) };
            let (size, width) = (minimum.estimate(layout.size(number)), minimum.estimate(shift + 1));
            FittedPeak { name: peak.name.clone(), shape: peak.shape, size, mean, width, is_tied }
        });
        (fit.converged, fit.peaks, fit.background) = (true, peaks.collect(), layout.background);
        fit.background_yield = layout.background_size().map(|size| minimum.estimate(size));
        let (bins, fine) = (
            &fit.curves.bins,
            layout.components(&minimum.values, Grid::new(self.range, BINS)).expect("it is a minimum"),
        );
        let summed = |component: &[f64], bins: usize| {
            Vec::from_iter(component.chunks(BINS / bins).map(|some| some.iter().sum::<f64>()))
        };
        let expected = Vec::from_iter(
            (0..bins.len())
                .map(|bin| fine.iter().flat_map(|all| all.chunks(BINS / bins.len()).nth(bin)).flatten().sum::<f64>()),
        );
        fit.pulls = bins
            .iter()
            .zip(&expected)
            .map(|(bin, &expected)| likelihood::pull(bin.content / unit, expected / unit))
            .collect();
        let counted = Vec::from_iter(
            fit.pulls
                .iter()
                .zip(&expected)
                .filter(|(_, expected)| **expected >= 5.0 * unit)
                .map(|(pull, _)| pull * pull),
        );
        fit.ndf = counted.len().checked_sub(minimum.values.len()).filter(|&ndf| ndf > 0);
        fit.chi2 = fit.ndf.map(|_| counted.iter().sum());
        fit.is_poor =
            fit.chi2.zip(fit.ndf).is_some_and(|(chi2, ndf)| chi2 > ndf as f64 + 4.0 * (2.0 * ndf as f64).sqrt());
        let per_bin = CURVE_POINTS as f64 / bins.len() as f64;
        fit.curves.components = fine
            .iter()
            .map(|all| summed(all, CURVE_POINTS).into_iter().map(|value| value * per_bin).collect())
            .collect();
    }
}
