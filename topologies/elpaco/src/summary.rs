//! The results of a job. They come from the ledger, never from metrics.

use gale_engine::ComponentMetrics;
use gale_physics::{CutLine, Decay, Efficiency, Estimate, Fit, Histogram, Passed};
use serde::{Deserialize, Serialize, Serializer};

use crate::ledger::{Spectra, Tally};
use crate::plan::Plan;
use crate::{ColumnMapping, RowsAre, SelectionSpec};

/// The bins of the mass spectrum in the JSON.
const JSON_BINS: usize = 120;

/// The results of a job.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    /// The tracks that were read.
    pub tracks: u64,
    /// The events that they make. Each row of a tuple of candidates counts as one.
    pub events: u64,
    /// The files that they came from.
    pub files: usize,
    /// From opening the inputs to naming the output.
    pub seconds: f64,
    /// What a row of the first file is. `None` if there was no file yet.
    pub layout: Option<RowsAre>,
    /// How the first file was read.
    pub columns: Vec<ColumnMapping>,
    /// The units of work.
    pub splits: Splits,
    /// The files that were written.
    pub outputs: Vec<String>,
    /// What the engine counted. Replays count here, and nowhere else.
    pub components: Vec<ComponentMetrics>,
    /// The results of each selection.
    pub selections: Vec<SelectionSummary>,
    /// The names of the files that were read.
    #[serde(skip)]
    pub inputs: Vec<String>,
}

/// How many units of work a job had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Splits {
    /// All of them.
    pub total: u64,
    /// Those whose results came from an interrupted run, or from shards.
    pub reused: u64,
}

/// The results of one selection.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SelectionSummary {
    /// Its name.
    pub name: String,
    /// Its descriptor.
    pub decay: String,
    /// The number of candidates.
    pub candidates: u64,
    /// The number of events with at least one.
    pub events_with_candidates: u64,
    /// In MeV, without weights. `None` without candidates.
    pub mean_mass: Option<f64>,
    /// If they have weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sum_of_weights: Option<Estimate>,
    /// In the order in which the cuts are applied.
    pub cut_flow: Vec<CutFlowLine>,
    /// The candidates' masses.
    #[serde(serialize_with = "rebinned")]
    pub histogram: Histogram,
    /// If the selection has a truth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<TruthSummary>,
    /// If it has a fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<Fit>,
    /// The names and the masses that are worth pointing out in the spectrum, by ascending mass.
    #[serde(skip)]
    pub marks: Vec<(String, f64)>,
    /// The selection itself.
    #[serde(skip)]
    pub spec: SelectionSpec,
}

/// What a selection does to the true candidates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TruthSummary {
    /// Those that the input has.
    pub in_input: u64,
    /// Those among the selection's candidates.
    pub selected: u64,
    /// For each cut.
    pub efficiencies: Vec<Efficiency>,
}

/// One condition, and how many of what reached it passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CutFlowLine {
    /// The condition.
    #[serde(flatten)]
    pub line: CutLine,
    /// Its counts.
    #[serde(flatten)]
    pub counts: Passed,
}

impl CutFlowLine {
    /// The share that passed, if anything reached it.
    pub fn share(&self) -> Option<f64> {
        (self.counts.reached > 0).then(|| self.counts.passed as f64 / self.counts.reached as f64)
    }

    /// A check for missing values in a stored column is only worth showing if it bites.
    pub fn is_worth_showing(&self) -> bool {
        !self.line.cut.ends_with(" is not null or NaN") || self.counts.passed < self.counts.reached
    }
}

fn rebinned<S: Serializer>(histogram: &Histogram, serializer: S) -> Result<S::Ok, S::Error> {
    let (width, bins) = histogram.rebinned(JSON_BINS, 1.0);
    let counts = Vec::from_iter(bins.iter().map(|bin| bin.entries));
    let mut json = serde_json::json!({"low": histogram.low(), "bin_width": width, "counts": counts});
    if histogram.weights().is_some() {
        json["weights"] = bins.iter().map(|bin| bin.content).collect();
        json["errors"] = bins.iter().map(|bin| bin.variance.sqrt()).collect();
    }
    json.serialize(serializer)
}

impl SelectionSummary {
    /// The particle that decays.
    pub fn head(&self) -> String {
        Decay::parse(&self.decay).map(|decays| decays[0].particle.to_string()).unwrap_or_default()
    }

    /// With `is_fitted`, it is fitted even if it does not ask for that.
    pub(crate) fn new(plan: &Plan, number: usize, tally: &Tally, is_fitted: bool) -> Self {
        let (selection, spec) = (&plan.selections[number], &plan.args.selections.list[number]);
        let Spectra { masses, fitted, survivors, kept } = &tally.spectra[number];
        let weights = masses.weights().unwrap_or_default();
        let head = selection.decays()[0].particle;
        let mut marks = match selection.fits_a_formula() {
            false => selection.fit().peaks().map(|(name, mass)| (name.to_owned(), mass)).collect(),
            true => vec![(head.to_string(), head.mass())],
        };
        marks.sort_by(|a, b| a.1.total_cmp(&b.1));
        Self {
            name: spec.name.clone(),
            decay: spec.recipe.decay.clone(),
            candidates: masses.entries(),
            // The best of several rows of a tuple leaves the others without one.
            events_with_candidates: tally.flow[plan.head_line(number)].passed.min(masses.entries()),
            mean_mass: masses.mean(),
            sum_of_weights: selection
                .is_weighted()
                .then(|| Estimate { value: weights.sum(), error: weights.squares().sqrt() }),
            cut_flow: plan
                .cut_flow(number, &tally.flow)
                .into_iter()
                .map(|(line, counts)| CutFlowLine { line, counts })
                .collect(),
            histogram: masses.clone(),
            truth: selection.truth().map(|_| TruthSummary {
                in_input: survivors.count(),
                selected: kept.count(),
                efficiencies: selection.efficiencies(survivors, kept),
            }),
            fit: (is_fitted || spec.recipe.fit.is_some())
                .then(|| selection.fit().fit(fitted.as_ref().unwrap_or(masses))),
            marks,
            spec: spec.clone(),
        }
    }
}
