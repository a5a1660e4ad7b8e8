//! The fields of the streams between the components.

use std::sync::Arc;

use gale_engine::{Batch, Column};
use gale_physics::{Events, Finished, StoredMomenta};

use super::columns::MISMATCH;
use super::{Plan, column, list, numbers, values};

/// The fields that every stream starts with.
pub(crate) const HEADER_FIELDS: [&str; 3] = ["split", "attempt", "polar"];
/// The event's first row, counted through all the inputs. It orders the output.
pub(crate) const ROW: usize = 3;
pub(crate) const RUN: usize = 4;
pub(crate) const EVENT: usize = 5;
/// In the streams of tracks and of events: the three axes, the charge, the stored columns of the tracks, and then
/// those of the events.
pub(crate) const TRACKS: usize = 6;
/// The charge's place among those.
pub(crate) const CHARGE: usize = 3;
/// In a stream of candidates that are written.
pub(crate) const CANDIDATE_NUMBER: usize = 6;
const VARIANT: usize = 8;

/// One try at one split. Results count only once their attempt is committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Attempt {
    pub split: u32,
    pub number: u32,
}

/// What all the rows of a batch share.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Header {
    pub attempt: Attempt,
    /// Whether the axes of its momenta are pt, eta and phi.
    pub is_polar: bool,
}

impl Header {
    pub fn of(batch: &Batch) -> Self {
        let [split, number, polar] = [0, 1, 2].map(|field| match batch.columns()[field] {
            Column::Constant { value, .. } => value as u32,
            _ => panic!("{MISMATCH}"),
        });
        Self { attempt: Attempt { split, number }, is_polar: polar == 1 }
    }

    /// A batch with `columns` after the header's own.
    pub fn batch(self, columns: impl IntoIterator<Item = Column>) -> Batch {
        let mut columns = columns.into_iter().peekable();
        let (rows, Attempt { split, number }) = (columns.peek().map_or(0, Column::len) as u32, self.attempt);
        let own = [split, number, self.is_polar.into()].map(|value| Column::Constant { value: value.into(), rows });
        Batch::new(own.into_iter().chain(columns).collect::<Arc<_>>())
    }
}

/// What goes into a selection's spectra, for each of some candidates.
pub(crate) struct Measures<'a> {
    pub masses: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub truths: Option<&'a [i8]>,
    pub fitted: Option<&'a [f64]>,
}

impl<'a> Measures<'a> {
    pub fn of(finished: &'a Finished) -> Self {
        let Finished { found, weights, truths, fitted } = finished;
        Self {
            masses: &found.masses,
            weights: weights.as_deref(),
            truths: truths.as_deref(),
            fitted: fitted.as_deref(),
        }
    }

    pub fn columns(&self, some: std::ops::Range<usize>) -> impl Iterator<Item = Column> {
        let reals = |values: &[f64]| Column::from(values[some.clone()].to_vec());
        let truths = self.truths.map(|truths| truths[some.clone()].to_vec().into());
        [Some(reals(self.masses)), self.weights.map(reals), truths, self.fitted.map(reals)].into_iter().flatten()
    }
}

pub(crate) fn with_header(fields: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    HEADER_FIELDS.map(String::from).into_iter().chain(fields.into_iter().map(Into::into)).collect()
}

const KEY_FIELDS: [&str; 3] = ["row", "runNumber", "eventNumber"];

impl Plan {
    /// The columns that have a value for each track of an event.
    pub fn track_columns(&self) -> usize {
        CHARGE + 1 + self.columns.of_tracks.len()
    }

    /// Those and the event's own.
    pub fn input_columns(&self) -> usize {
        self.track_columns() + self.columns.of_events.len()
    }

    fn input_fields(&self, last: &str) -> Vec<String> {
        let own = KEY_FIELDS.into_iter().chain(["px", "py", "pz", "charge"]).map(String::from);
        let stored = self.columns.of_tracks.iter().map(|name| format!("stored.{name}"));
        with_header(
            own.chain(stored)
                .chain(self.columns.of_events.iter().map(|name| format!("event.{name}")))
                .chain([last.to_owned()]),
        )
    }

    /// A row for each track. The keys and the size at the end are runs, all with the same ends.
    pub fn track_fields(&self) -> Vec<String> {
        self.input_fields("eventSize")
    }

    /// A row for each event, with a list for each column of its tracks, and one for what each of `steps` found.
    pub fn event_fields(&self, steps: usize) -> Vec<String> {
        self.input_fields("collision").into_iter().chain((0..steps).map(|step| format!("found.{step}"))).collect()
    }

    /// The kernels' view of a compact batch of events, and what the steps before have found.
    pub fn events<'a>(&self, batch: &'a Batch) -> (Events<'a>, &'a [Column]) {
        let (tracks, rest) = batch.columns()[TRACKS..].split_at(self.track_columns());
        let (of_events, [collisions, found @ ..]) = rest.split_at(self.columns.of_events.len()) else {
            panic!("{MISMATCH}")
        };
        let items = |column: usize| list(&tracks[column]).1;
        let axes = [0, 1, 2].map(|axis| numbers(items(axis)));
        let events = Events {
            offsets: list(&tracks[0]).0,
            momentum: StoredMomenta { axes, is_polar: Header::of(batch).is_polar, scale: self.scale() },
            charge: values(items(CHARGE)),
            of_tracks: (CHARGE + 1..tracks.len()).map(|column| numbers(items(column))).collect(),
            of_events: of_events.iter().map(numbers).collect(),
            collisions: values(collisions),
        };
        (events, found)
    }

    fn scale(&self) -> f64 {
        self.args.selections.input.units.mev()
    }

    /// The names of a selection's [`Measures`].
    fn measure_fields(&self, selection: usize) -> [Option<&'static str>; 4] {
        let selection = &self.selections[selection];
        let optional = [
            (selection.is_weighted(), "weight"),
            (selection.truth().is_some(), "isTrue"),
            (selection.fits_a_formula(), "fitted"),
        ];
        let [weight, truth, fitted] = optional.map(|(is_there, name)| is_there.then_some(name));
        [Some("mass"), weight, truth, fitted]
    }

    /// A row for each candidate, with its measures. One that is written has its keys before those, and its extra
    /// columns and the ingredients of its table after them.
    pub fn candidate_fields(&self, number: usize) -> Vec<String> {
        let (selection, measures) = (&self.selections[number], self.measure_fields(number).into_iter().flatten());
        if !self.args.writes_candidates {
            return with_header(measures);
        }
        let own =
            KEY_FIELDS.into_iter().chain(["nCandidate", "totCandidates", "variant"]).chain(measures).map(String::from);
        with_header(
            own.chain(selection.extra_names().map(|name| format!("extra.{name}"))).chain(selection.ingredient_names()),
        )
    }

    /// The measures among `columns`, which come after the header of a stream of candidates, and the columns after them.
    pub fn measures<'a>(&self, selection: usize, columns: &'a [Column]) -> (Measures<'a>, &'a [Column]) {
        let mut rest = columns[if self.args.writes_candidates { VARIANT + 1 - ROW } else { 0 }..].iter();
        let [masses, weights, truths, fitted] =
            self.measure_fields(selection).map(|field| field.and_then(|_| rest.next()));
        let masses = values(masses.expect(MISMATCH));
        (
            Measures { masses, weights: weights.map(values), truths: truths.map(values), fitted: fitted.map(values) },
            rest.as_slice(),
        )
    }

    /// The fields of a selection's output, each as its name and an empty column of its type.
    pub fn output_fields(&self, number: usize) -> Vec<(String, Column)> {
        let [long, integer, real]: [Column; 3] =
            [Vec::<i64>::new().into(), Vec::<i32>::new().into(), Vec::<f64>::new().into()];
        let (selection, [_, weight, truth, _]) = (&self.selections[number], self.measure_fields(number));
        let keys =
            self.candidate_fields(number).into_iter().take(VARIANT).skip(RUN).zip([&long, &long, &integer, &integer]);
        let table = selection
            .ntuple_columns()
            .into_iter()
            .map(|column| (column.name, if column.is_integer { &integer } else { &real }));
        let own = truth
            .map(|name| (name, &integer))
            .into_iter()
            .chain(weight.into_iter().chain(selection.extra_names()).map(|name| (name, &real)));
        keys.chain(table)
            .chain(own.map(|(name, kind)| (name.to_owned(), kind)))
            .map(|(name, kind)| (name, kind.clone()))
            .collect()
    }

    /// The output's columns for some candidates, given their own from [`ROW`] on.
    pub fn output(&self, number: usize, candidates: &[Column], is_polar: bool) -> Vec<Column> {
        let (selection, (Measures { masses, weights, truths, .. }, rest)) =
            (&self.selections[number], self.measures(number, candidates));
        let (extras, ingredients) = rest.split_at(selection.extra_names().count());
        let (variants, ingredients) = (
            bytemuck::cast_slice(values::<i8>(&candidates[VARIANT - ROW])),
            Vec::from_iter(ingredients.iter().map(numbers)),
        );
        let table = selection.ntuple(variants, masses, &ingredients, self.scale(), is_polar).into_iter().map(column);
        let own = [
            truths.map(|truths| Vec::from_iter(truths.iter().map(|&truth| i32::from(truth))).into()),
            weights.map(|weights| weights.to_vec().into()),
        ];
        candidates[RUN - ROW..VARIANT - ROW]
            .iter()
            .cloned()
            .chain(table)
            .chain(own.into_iter().flatten())
            .chain(extras.iter().cloned())
            .collect()
    }
}
