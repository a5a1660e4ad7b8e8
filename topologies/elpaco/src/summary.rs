//! The results of a job. They come from the ledger, never from metrics.

use gale_engine::ComponentMetrics;
use gale_physics::{CutLine, Histogram, Passed};
use serde::{Serialize, Serializer};

use crate::ColumnMapping;
use crate::ledger::Tally;
use crate::plan::Plan;

/// The bins of the mass spectrum in the JSON.
const JSON_BINS: usize = 120;

/// The results of a job.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    /// The tracks that were read.
    pub tracks: u64,
    /// The events that they make.
    pub events: u64,
    /// The files that they came from.
    pub files: usize,
    /// From opening the inputs to naming the output.
    pub seconds: f64,
    /// How the first file was read.
    pub columns: Vec<ColumnMapping>,
    /// What the engine counted. Replays count here, and nowhere else.
    pub components: Vec<ComponentMetrics>,
    /// The results of each selection.
    pub selections: Vec<SelectionSummary>,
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
    /// In MeV. `None` without candidates.
    pub mean_mass: Option<f64>,
    /// In the order in which the cuts are applied.
    pub cut_flow: Vec<CutFlowLine>,
    /// The candidates' masses.
    #[serde(serialize_with = "rebinned")]
    pub histogram: Histogram,
}

/// One condition, and how many of what reached it passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CutFlowLine {
    /// The condition.
    #[serde(flatten)]
    pub line: CutLine,
    /// Its counts.
    #[serde(flatten)]
    pub counts: Passed,
}

fn rebinned<S: Serializer>(histogram: &Histogram, serializer: S) -> Result<S::Ok, S::Error> {
    let (width, counts) = histogram.rebinned(JSON_BINS, 1.0);
    serde_json::json!({"low": histogram.low(), "bin_width": width, "counts": counts}).serialize(serializer)
}

impl SelectionSummary {
    pub(crate) fn new(plan: &Plan, Tally { flow, masses }: Tally) -> Self {
        let head = plan.selection.vertices().last().expect("a decay has a vertex");
        let events_with_candidates = flow[head.events_line].passed;
        let mut cut_flow: Vec<_> =
            plan.lines().into_iter().zip(flow).map(|(line, counts)| CutFlowLine { line, counts }).collect();
        cut_flow.rotate_left(plan.tracks_line());
        let (name, decay) = (plan.args.selection.name.clone(), plan.args.selection.decay.clone());
        Self {
            name,
            decay,
            candidates: masses.entries(),
            events_with_candidates,
            mean_mass: masses.mean(),
            cut_flow,
            histogram: masses,
        }
    }
}
