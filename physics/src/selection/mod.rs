//! A compiled selection: the steps that the combiner works through, and what is done with the candidates.

mod efficiency;
mod finish;
mod planner;
mod targets;

use serde::{Deserialize, Serialize};

pub use self::efficiency::{Efficiency, Survivors};
pub use self::finish::Finished;
use self::finish::Finishing;
use crate::cut::{Interval, Test};
use crate::descriptor::Places;
use crate::{Columns, Decay, FitModel, FitSpec, Particle, SelectionError, Units};

/// A wider window is a bound that is not meant to be met, and its bins would hide every peak.
const WINDOW_MAX_MEV: f64 = 200_000.0;

/// Each a particle, a particle's name or `event`, and an expression.
pub type Cuts = Vec<(String, String)>;

/// A selection as its user wrote it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// An LHCb decay descriptor.
    pub decay: String,
    /// A cut on a particle serves its antiparticle too, unless that has its own. So it does for a named particle.
    pub cuts: Cuts,
    /// More cuts, which apply on top of those whichever charge they name.
    pub added_cuts: Cuts,
    /// The cuts that mark true candidates. One without a particle is on the head.
    pub truth: Cuts,
    /// An expression for each candidate's weight.
    pub weight: Option<String>,
    /// How to choose one candidate in each event.
    pub best: Option<Best>,
    /// More columns for the output, each a name and an expression.
    pub output: Vec<(String, String)>,
    /// What to fit.
    pub fit: Option<FitSpec>,
}

/// How to choose one candidate in each event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Best {
    /// The one with the least value of an expression.
    Min(String),
    /// The one with the greatest.
    Max(String),
    /// Any, but the same in every run.
    Random,
}

/// A decay and its cuts, ready to run.
#[derive(Debug, Clone)]
pub struct Selection {
    /// What the descriptor stands for, as written. It parallels the variants of the last step.
    pub(crate) decays: Vec<Decay>,
    pub(crate) places: Places,
    pub(crate) steps: Vec<Step>,
    /// For each place in the descriptor: the index and the name of each column that its track's cuts read.
    pub(crate) columns_by_place: Vec<Vec<(usize, String)>>,
    /// Those of each step in turn, and then those of the finishing.
    lines: Vec<CutLine>,
    pub(crate) finishing: Finishing,
    /// The same decay with the truth as its only cuts.
    truth: Option<Box<Selection>>,
    fit: FitModel,
}

/// One line of the cut flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CutLine {
    /// What is counted: events, tracks under a hypothesis, or combinations for a particle.
    pub particle: String,
    /// The condition.
    pub cut: String,
}

/// The counts of one [`CutLine`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passed {
    /// How many it was applied to.
    pub reached: u64,
    /// How many of those it let through.
    pub passed: u64,
}

impl Passed {
    /// Counts one application of the line.
    pub fn add(&mut self, reached: usize, passed: usize) {
        self.reached += reached as u64;
        self.passed += passed as u64;
    }
}

/// The cut on whole events, or one vertex of a decay. Only the events in which it finds something go on to the next.
///
/// Equal steps after equal steps find the same, so selections can share them.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// `FilterEvents`, or made from the daughters: `CombineKaons`, `AddPions`.
    pub name: String,
    /// The number of its lines in the cut flow. A vertex's last counts the events in which it finds something.
    pub lines: usize,
    pub(crate) work: Work,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Work {
    Events(Vec<Counted>),
    Vertex(Vertex),
}

/// One step of a decay, with its conjugate if there is one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Vertex {
    pub filters: Vec<TrackFilter>,
    pub sources: Vec<Source>,
    pub variants: Vec<Variant>,
}

/// A test and the line that counts it, among those of its step.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Counted {
    pub test: Test,
    pub line: usize,
}

/// Picks the tracks of one species. Both charges share one pass when they share a cut.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TrackFilter {
    /// The positive one of the species.
    pub particle: Particle,
    pub tests: Vec<Counted>,
    /// The lines that count the positive and the negative tracks, for the charges that are wanted.
    pub charge_lines: [Option<usize>; 2],
}

/// Where the list of one kind of daughter comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Source {
    /// `side` is 0 for positive tracks and 1 for negative ones.
    Tracks {
        filter: usize,
        side: usize,
    },
    Candidates {
        step: usize,
        variant: usize,
        decay: Decay,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Variant {
    /// In canonical order.
    pub decay: Decay,
    /// Those of its tracks.
    pub masses: Vec<f64>,
    /// Each daughter's index in the vertex's sources.
    pub daughters: Vec<usize>,
    /// The masses that pass the first test, to within rounding.
    pub window: Interval,
    /// If the second is a least PT: exactly the squared masses that pass the first, and the square of that.
    pub window_and_pt: Option<(Interval, f64)>,
    /// The tests on the mass come first, as one. There is always such a first test, if only an empty one.
    pub tests: Vec<Counted>,
    pub distinct_line: usize,
}

/// Undoes the last-bit shifts that a strict or a squared bound brings.
fn tidy(mass: f64) -> f64 {
    (mass * 1e6).round() / 1e6
}

impl Step {
    /// The number of tracks in each of its candidates. An event that passes a cut is a candidate without any.
    pub fn tracks(&self) -> usize {
        self.variants().first().map_or(0, |variant| variant.masses.len())
    }

    pub(crate) fn variants(&self) -> &[Variant] {
        if let Work::Vertex(vertex) = &self.work { &vertex.variants } else { &[] }
    }
}

impl Selection {
    /// Compiles `recipe` for input in `units`. The stored columns that it reads are added to `columns`.
    pub fn new(recipe: &Recipe, units: Units, columns: &mut Columns) -> Result<Self, SelectionError> {
        planner::plan(recipe, units, columns)
    }

    /// The decays that are looked for: the one as written, then its conjugates.
    pub fn decays(&self) -> &[Decay] {
        &self.decays
    }

    /// Two of the decays that differ only in their head, as `[D0 -> K- K+]CC` gives. LHCb counts both, and so does this.
    pub fn indistinguishable(&self) -> Option<(Particle, Particle)> {
        let decays = || self.head().iter().map(|variant| &variant.decay);
        let twin = |decay: &Decay| {
            decays().find(|other| other.particle != decay.particle && other.daughters == decay.daughters)
        };
        decays().find_map(|decay| Some((decay.particle, twin(decay)?.particle)))
    }

    /// Each after those that make its daughters. The last makes the head.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The selection that finds every true candidate, whatever this one's cuts make of it.
    pub fn truth(&self) -> Option<&Selection> {
        self.truth.as_deref()
    }

    /// What its `fit` asks for, or else what the decay suggests.
    pub fn fit(&self) -> &FitModel {
        &self.fit
    }

    /// The lines of the cut flow: those of each step in turn, and then those of [`Selection::finish`].
    pub fn lines(&self) -> &[CutLine] {
        &self.lines
    }

    pub(crate) fn head(&self) -> &[Variant] {
        self.steps.last().expect("a decay has a vertex").variants()
    }

    /// The least mass that a candidate can have, and the greatest if the cuts set one.
    pub fn mass_range(&self) -> (f64, Option<f64>) {
        let windows = || self.head().iter().map(|variant| variant.window);
        let low = windows().map(|window| window.low).fold(f64::INFINITY, f64::min);
        let high = windows().map(|window| window.high).fold(f64::NEG_INFINITY, f64::max);
        let low = tidy(if low > 0.0 && low.is_finite() { low } else { self.decays[0].threshold().floor() });
        (low, Some(tidy(high)).filter(|high| *high > low && *high - low <= WINDOW_MAX_MEV))
    }
}
