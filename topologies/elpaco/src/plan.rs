//! What every component of one job knows: the compiled selection, and the fields of the streams between them.

use std::sync::Arc;

use gale_engine::{Batch, Column, Context};
use gale_physics::{CutLine, Events, Numbers, Passed, Selection, Values};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::SelectionSpec;
use crate::error::Result;

/// The fields that every stream starts with, and their positions.
pub(crate) const ATTEMPT_FIELDS: [&str; 2] = ["split", "attempt"];
/// The event's first row, counted through all the inputs. It orders the output.
pub(crate) const ROW: usize = 2;
pub(crate) const RUN: usize = 3;
pub(crate) const EVENT: usize = 4;
/// In the streams of tracks and of events: px, py, pz, the charge, and then the stored columns that the cuts read.
pub(crate) const TRACKS: usize = 5;
/// The charge's place among those.
pub(crate) const CHARGE: usize = 3;
/// In the stream of candidates.
pub(crate) const CANDIDATE_NUMBER: usize = 5;
pub(crate) const MASS: usize = 7;

/// One try at one split. Results count only once their attempt is committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Attempt {
    pub split: u32,
    pub number: u32,
}

impl Attempt {
    pub fn of(batch: &Batch) -> Self {
        let [Column::Constant { value: split, .. }, Column::Constant { value: number, .. }, ..] = *batch.columns()
        else {
            panic!("{MISMATCH}")
        };
        Self { split: split as u32, number: number as u32 }
    }

    /// A batch of this attempt, with `columns` after the attempt's own.
    pub fn batch(self, columns: impl IntoIterator<Item = Column>) -> Batch {
        let mut columns = columns.into_iter().peekable();
        let rows = columns.peek().map_or(0, Column::len);
        let own = [self.split, self.number].map(|value| Column::Constant { value: value.into(), rows: rows as u32 });
        Batch::new(own.into_iter().chain(columns).collect::<Arc<_>>())
    }
}

const MISMATCH: &str = "the stream does not have the columns that the ELPACO components emit";

pub(crate) fn values<T: gale_engine::Element>(column: &Column) -> &[T] {
    column.values().expect(MISMATCH)
}

pub(crate) fn runs(column: &Column) -> (&[u32], &Column) {
    column.as_runs().map(|(ends, values)| (&ends[..], values)).expect(MISMATCH)
}

pub(crate) fn list(column: &Column) -> (&[u32], &Column) {
    column.as_list().map(|(offsets, items)| (&offsets[..], items)).expect(MISMATCH)
}

pub(crate) fn numbers(column: &Column) -> Numbers<'_> {
    column.values().map_or_else(|| Numbers::F64(values(column)), Numbers::F32)
}

pub(crate) fn column(values: Values) -> Column {
    match values {
        Values::Integers(values) => values.into(),
        Values::Singles(values) => values.into(),
        Values::Doubles(values) => values.into(),
    }
}

/// The arguments of every ELPACO component.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlanArgs {
    pub selection: SelectionSpec,
    /// Whether candidates are written, or only counted.
    pub writes_candidates: bool,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub args: PlanArgs,
    pub selection: Selection,
}

impl Plan {
    pub fn new(args: PlanArgs) -> Result<Self> {
        Ok(Self { selection: args.selection.compile()?, args })
    }

    pub fn track_columns(&self) -> usize {
        CHARGE + 1 + self.selection.columns().len()
    }

    fn key_fields() -> impl Iterator<Item = String> {
        ATTEMPT_FIELDS.into_iter().chain(["row", "runNumber", "eventNumber"]).map(String::from)
    }

    /// A row for each event, with a list for each column of its tracks, and one for what each of `vertices` found.
    pub fn event_fields(&self, vertices: usize) -> Vec<String> {
        let stored = self.selection.columns().iter().map(|column| format!("stored.{column}"));
        let found = self.selection.vertices()[..vertices].iter().map(|vertex| format!("found.{}", vertex.name));
        Self::key_fields().chain(["px", "py", "pz", "charge"].map(String::from)).chain(stored).chain(found).collect()
    }

    /// A row for each track. The keys and the size at the end are runs, all with the same ends.
    pub fn track_fields(&self) -> Vec<String> {
        self.event_fields(0).into_iter().chain(["eventSize".to_owned()]).collect()
    }

    /// A row for each candidate, with the ingredients of its table, or with only its mass if it is not written.
    pub fn candidate_fields(&self) -> Vec<String> {
        if !self.args.writes_candidates {
            return ATTEMPT_FIELDS.into_iter().chain(["mass"]).map(String::from).collect();
        }
        let own = ["nCandidate", "totCandidates", "mass", "variant"].map(String::from);
        Self::key_fields().chain(own).chain(self.selection.ingredient_names()).collect()
    }

    /// The output's fields, each as its name and an empty column of its type.
    pub fn output_fields(&self) -> Vec<(String, Column)> {
        let empty = [Vec::<i64>::new().into(), Vec::<i32>::new().into(), Vec::<f64>::new().into()];
        let shared = self.candidate_fields().into_iter().take(MASS).skip(RUN).zip([0, 0, 1, 1]);
        let table = self
            .selection
            .ntuple_columns()
            .into_iter()
            .map(|column| (column.name, if column.is_integer { 1 } else { 2 }));
        shared.chain(table).map(|(name, kind)| (name, Column::clone(&empty[kind]))).collect()
    }

    /// The output's columns for some candidates, given their own from [`RUN`] on.
    pub fn output(&self, candidates: &[Column]) -> Vec<Column> {
        let [masses, variants, ingredients @ ..] = &candidates[MASS - RUN..] else { panic!("{MISMATCH}") };
        let (variants, ingredients) =
            (bytemuck::cast_slice(values::<i8>(variants)), Vec::from_iter(ingredients.iter().map(numbers)));
        let table = self.selection.ntuple(variants, values(masses), &ingredients, self.scale());
        candidates[..MASS - RUN].iter().cloned().chain(table.into_iter().map(column)).collect()
    }

    fn scale(&self) -> f64 {
        self.args.selection.input.units.mev()
    }

    /// The lines of the cut flow: the selection's own, and then the checks on the input.
    pub fn lines(&self) -> Vec<CutLine> {
        let checks = self.selection.columns().iter().map(|column| format!("{column} is not null or NaN"));
        let checks = ["momentum is not null or NaN, and charge is not null or 0".to_owned()].into_iter().chain(checks);
        self.selection
            .lines()
            .iter()
            .cloned()
            .chain(checks.map(|cut| CutLine { particle: "tracks".into(), cut }))
            .collect()
    }

    /// The first of the checks on the input, which every track reaches.
    pub fn tracks_line(&self) -> usize {
        self.selection.lines().len()
    }

    pub fn empty_flow(&self) -> Vec<Passed> {
        vec![Passed::default(); self.tracks_line() + 1 + self.selection.columns().len()]
    }

    /// The kernels' view of a compact batch of events.
    pub fn events<'a>(&self, batch: &'a Batch) -> Events<'a> {
        let tracks = &batch.columns()[TRACKS..][..self.track_columns()];
        let items = |column: usize| list(&tracks[column]).1;
        Events {
            offsets: list(&tracks[0]).0,
            momentum: [0, 1, 2].map(|axis| numbers(items(axis))),
            scale: self.scale(),
            charge: values(items(CHARGE)),
            stored: (CHARGE + 1..tracks.len()).map(|column| numbers(items(column))).collect(),
        }
    }
}

/// Compiles a plan once for all the tasks that have the same arguments.
#[derive(Default)]
pub(crate) struct PlanCache(Mutex<Option<(serde_json::Value, Arc<Plan>)>>);

impl PlanCache {
    pub fn get(&self, context: &Context) -> gale_engine::Result<Arc<Plan>> {
        let (mut cached, args) = (self.0.lock(), &context.component().args);
        if let Some((_, plan)) = cached.as_ref().filter(|(known, _)| known == args) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(Plan::new(context.args()?).map_err(crate::Error::fatal)?);
        *cached = Some((args.clone(), plan.clone()));
        Ok(plan)
    }
}
