//! Takes committed parts from the ledger in order, and turns them into the job's results.

mod fragments;
mod repeats;
mod sorter;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gale_engine::Column;

pub(crate) use self::fragments::{Fragments, fragment_records};
pub(crate) use self::repeats::RepeatCheck;
pub(crate) use self::sorter::Sorter;
use crate::error::Result;
use crate::ledger::{Store, Stored};
use crate::plan::{CANDIDATE_NUMBER, ROW, values};

/// Under the paper's wiring, batches interleave event by event. Such slices are joined before they are written.
const WRITE_ROWS_MIN: usize = 1024;

/// Asked now and then during long work. An error stops the work.
pub(crate) type Watch<'a> = &'a mut dyn FnMut() -> Result;

/// Where a candidate belongs in the output. `columns` are those of its stream from the event's row on.
pub(crate) fn position(columns: &[Column], candidate: usize) -> (i64, i32) {
    (values(&columns[0])[candidate], values(&columns[CANDIDATE_NUMBER - ROW])[candidate])
}

/// Gives `write` the candidates of one part in order. Only the batches that interleave are in memory together.
pub(crate) fn merge_candidates(
    batches: Vec<((i64, i32), Stored)>,
    store: &Store,
    mut write: impl FnMut(&[Column]) -> Result,
) -> Result {
    let mut heads: BinaryHeap<_> =
        batches.iter().enumerate().map(|(batch, (first, _))| Reverse((*first, batch, 0))).collect();
    let mut batches: Vec<_> = batches.into_iter().map(|(_, stored)| (Some(stored), Vec::new())).collect();
    let (mut slices, mut waiting): (Vec<Vec<Column>>, _) = (Vec::new(), 0);
    while let Some(Reverse((_, batch, start))) = heads.pop() {
        let (stored, columns) = &mut batches[batch];
        if let Some(stored) = stored.take() {
            *columns = store.load(&stored)?;
        }
        let rows = columns[0].len();
        let is_behind_another =
            |row: usize| heads.peek().is_some_and(|Reverse((next, ..))| position(columns, row) > *next);
        let end = if is_behind_another(rows - 1) { (start..rows).find(|&row| is_behind_another(row)) } else { None };
        let some = start as u32..end.unwrap_or(rows) as u32;
        slices.push(columns.iter().map(|column| column.take(std::slice::from_ref(&some))).collect());
        waiting += some.len();
        match end {
            Some(end) => heads.push(Reverse((position(columns, end), batch, end))),
            None => columns.clear(),
        }
        if waiting >= WRITE_ROWS_MIN || heads.is_empty() {
            let joined =
                |field: usize| Column::concat(&Vec::from_iter(slices.iter().map(|slice| slice[field].clone())));
            write(&Vec::from_iter((0..slices[0].len()).map(joined)))?;
            (slices, waiting) = (Vec::new(), 0);
        }
    }
    Ok(())
}
