//! A copy of the input's events that have candidates, with all their numeric columns and in their own layout.

use std::ops::Range;

use gale_engine::{Batch, Column};
use gale_formats::{Field, FieldKind, ReadError, Schema};
use serde_json::json;

use super::{Destination, INPUTS_NOTE, OutputFile, SELECTION_NOTE, SKIM_NOTE};
use crate::collect::{Sorter, Watch};
use crate::error::Result;
use crate::input::{InputFile, Inputs, Origin, Split};
use crate::ledger::{Store, Stored};
use crate::plan::{Plan, values};
use crate::{Error, RowsAre, Summary};

const SKIM_FORMAT: &str = "1";
/// Rows are copied in steps that take about this much of the input.
const STEP_BYTES: u64 = 1 << 20;
/// The rows of joined events are copied this many ranges at a time.
const RANGES_PER_COPY: usize = 1 << 20;

pub(crate) struct Skim<'a> {
    destination: Destination,
    store: &'a Store,
    /// It takes its columns from the first input.
    file: Option<(OutputFile, Vec<Field>)>,
    /// The input's rows of the events that were joined from fragments.
    scattered: Sorter<'a>,
}

fn unreadable(file: &InputFile) -> impl Fn(ReadError) -> Error {
    |error| Error::in_file(&file.path, format!("for the skim, {error}"))
}

impl<'a> Skim<'a> {
    pub fn new(destination: Destination, store: &'a Store) -> Self {
        Self { destination, store, file: None, scattered: Sorter::new(store, 4) }
    }

    /// Starts the file with the columns of `input`, unless it is started.
    pub fn start(&mut self, input: &InputFile) -> Result {
        if self.file.is_none() {
            let table = input.open().map_err(unreadable(input))?;
            let (fields, others): (Vec<_>, Vec<_>) =
                table.layout().fields.iter().cloned().partition(|field| field.kind != FieldKind::Other);
            if !others.is_empty() {
                tracing::warn!(
                    "the skim has only numbers, so it lacks {:?}",
                    Vec::from_iter(others.iter().take(20).map(|field| &field.name))
                );
            }
            let name =
                table.layout().tree.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or("Events").to_owned();
            let schema =
                Schema { name, fields: fields.iter().map(|field| (field.name.clone(), field.example())).collect() };
            self.file = Some((OutputFile::create(&self.destination, &[schema], 1)?, fields));
        }
        Ok(())
    }

    /// Takes the events of one split that some selection has noted.
    pub fn add(&mut self, split: &Split, noted: &[Stored], watch: Watch) -> Result {
        let (file, mut events) = (&*split.file, Vec::new());
        for stored in noted {
            let columns = self.store.load(stored)?;
            let rows = |(&row, &tracks): (&i64, &i64)| {
                let first = row as u64 - file.first_row;
                first..first + if file.mapping.rows_are == RowsAre::Tracks { tracks as u64 } else { 1 }
            };
            events.extend(values(&columns[0]).iter().zip(values(&columns[1])).map(rows));
        }
        events.sort_unstable_by_key(|rows| rows.start);
        events.dedup();
        if file.origin != Origin::Joined {
            return self.copy(file, &events, watch);
        }
        let origins = [file.open().map_err(unreadable(file))?.layout().fields.len() - 1];
        read_rows(file, &origins, &events, |columns| {
            self.scattered
                .extend(&Vec::from_iter(values::<i64>(&columns[0]).iter().flat_map(|&row| [row, 0, 0, 0])), watch)
        })
    }

    fn copy(&mut self, input: &InputFile, rows: &[Range<u64>], watch: Watch) -> Result {
        let (numbers, (file, _)) = (self.columns_in(input)?, self.file.as_mut().expect("it is started"));
        read_rows(input, &numbers, rows, |columns| watch().and_then(|()| file.write(0, &columns)))
    }

    /// Where `input` has the skim's columns, which are those of the first input. It must have no others.
    pub fn columns_in(&mut self, input: &InputFile) -> Result<Vec<usize>> {
        self.start(input)?;
        let ((_, wanted), table) =
            (self.file.as_ref().expect("it is started"), input.open().map_err(unreadable(input))?);
        let fields = &table.layout().fields;
        let find = |(usual, wanted): (usize, &Field)| {
            let is_it = |&number: &usize| {
                fields.get(number).is_some_and(|field| {
                    field.name == wanted.name && field.kind != FieldKind::Other && field.example() == wanted.example()
                })
            };
            [usual].into_iter().chain(0..fields.len()).find(is_it).ok_or_else(|| {
                let problem =
                    format!("it has no column {:?} of type {}, as the first input has", wanted.name, wanted.type_name);
                Error::in_file(&input.path, format!("{problem}; skim such files apart"))
            })
        };
        let numbers = wanted.iter().enumerate().map(find).collect::<Result<Vec<_>>>()?;
        let numeric = || fields.iter().filter(|field| field.kind != FieldKind::Other);
        let is_extra = |field: &&Field| wanted.iter().all(|known| known.name != field.name);
        match (numeric().count() > numbers.len()).then(|| numeric().find(is_extra)).flatten() {
            Some(Field { name, .. }) => Err(Error::in_file(
                &input.path,
                format!("the first input lacks its column {name:?}; skim such files apart"),
            )),
            None => Ok(numbers),
        }
    }

    /// Copies the joined events, completes the file, and returns its name. There is none if there was no input.
    pub fn finish(mut self, plan: &Plan, inputs: &Inputs, summary: &Summary, watch: Watch) -> Result<Option<String>> {
        let (mut scattered, mut ranges) =
            (std::mem::replace(&mut self.scattered, Sorter::new(self.store, 4)), Vec::<Range<u64>>::new());
        let mut flush = |ranges: &mut Vec<Range<u64>>| {
            let Some(file) = ranges.first().map(|rows| inputs.file_of(rows.start)) else { return Ok(()) };
            if file.origin != Origin::File {
                return Err(Error::in_file(
                    &file.path,
                    "its events are scattered, and cannot be read again for a skim; save it first",
                ));
            }
            self.copy(
                file,
                &Vec::from_iter(ranges.drain(..).map(|rows| rows.start - file.first_row..rows.end - file.first_row)),
                watch,
            )
        };
        let mut add = |record: &[i64]| {
            let row = record[0] as u64;
            if ranges.len() == RANGES_PER_COPY
                || ranges.first().is_some_and(|first| first.start < inputs.file_of(row).first_row)
            {
                flush(&mut ranges)?;
            }
            match ranges.last_mut() {
                Some(last) if last.end == row => last.end += 1,
                _ => ranges.push(row..row + 1),
            }
            Ok(())
        };
        scattered.drain(&mut add, &mut || Ok(()))?;
        flush(&mut ranges)?;
        let notes = [
            (SKIM_NOTE, SKIM_FORMAT.to_owned()),
            (SELECTION_NOTE, json!(plan.args.selections).to_string()),
            (INPUTS_NOTE, json!(summary.inputs).to_string()),
        ];
        self.file
            .map(|(file, _)| file.finish(vec![notes.map(|(name, text)| (name.to_owned(), text)).into()]))
            .transpose()
    }
}

/// Gives `take` some `fields` of the `rows` of a file, which ascend.
fn read_rows(
    file: &InputFile,
    fields: &[usize],
    mut rows: &[Range<u64>],
    mut take: impl FnMut(Vec<Column>) -> Result,
) -> Result {
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(()) };
    let (table, step) =
        (file.open().map_err(unreadable(file))?, (STEP_BYTES * file.rows / file.bytes).clamp(16, 1 << 16));
    let mut cursors = table.clone().cursors(fields, first.start).map_err(unreadable(file))?;
    for start in (first.start..last.end).step_by(step as usize) {
        let (end, mut wanted) = (last.end.min(start + step), Vec::new());
        for rows in rows.iter().take_while(|rows| rows.start < end) {
            Batch::include(&mut wanted, (rows.start.max(start) - start) as u32..(rows.end.min(end) - start) as u32);
        }
        rows = &rows[rows.partition_point(|rows| rows.end <= end)..];
        // Two ranges make a copy. One would be a view, which keeps the whole step in memory while it waits.
        wanted.push(0..0);
        let read = fields.iter().zip(&mut cursors).map(|(&field, cursor)| {
            table.layout().fields[field].read(&mut **cursor, (end - start) as usize).map(|column| column.take(&wanted))
        });
        take(read.collect::<std::result::Result<_, _>>().map_err(unreadable(file))?)?;
    }
    Ok(())
}
