//! One column of plain numbers through all the stripes of a file.

use std::sync::Arc;

use gale_engine::Column;

use super::OrcFile;
use super::stripe::StripeColumn;
use crate::error::Result;
use crate::paged::null_row;
use crate::{Cursor, ReadError, Run};

pub(super) struct OrcCursor {
    file: Arc<OrcFile>,
    field: usize,
    row: u64,
    /// The open stripe, and the row after it.
    stripe: Option<(StripeColumn, u64)>,
}

impl OrcCursor {
    pub fn new(file: Arc<OrcFile>, field: usize, row: u64) -> Self {
        Self { file, field, row, stripe: None }
    }

    /// Calls `read` for the share of `rows` in each stripe, with its size and its first row.
    fn read(
        &mut self,
        mut rows: usize,
        mut read: impl FnMut(&mut StripeColumn, usize, u64) -> Result<()>,
    ) -> Result<()> {
        while rows > 0 {
            let (file, field, row) = (&self.file, self.field, self.row);
            let mut step = || {
                let (column, end) = match &mut self.stripe {
                    Some(stripe) => stripe,
                    closed => closed.insert(file.open_column(field, row)?),
                };
                let share = (*end - row).min(rows as u64);
                read(column, share as usize, row)?;
                if row + share == *end {
                    column.check_end()?;
                    self.stripe = None;
                }
                Ok(share)
            };
            let share = step().map_err(|error: ReadError| {
                error.at(format!(
                    "column {:?}, rows {row} to {}",
                    file.layout.fields[field].name,
                    row + rows as u64 - 1
                ))
            })?;
            (self.row, rows) = (row + share, rows - share as usize);
        }
        Ok(())
    }
}

impl Cursor for OrcCursor {
    fn numbers(&mut self, rows: usize) -> Result<Column> {
        let mut parts = Vec::new();
        self.read(rows, |column, rows, _| column.numbers(rows).map(|part| parts.push(part)))?;
        Ok(Column::concat(&parts))
    }

    fn signs(&mut self, rows: usize) -> Result<Vec<i8>> {
        let mut parts = Vec::new();
        self.read(rows, |column, rows, _| column.signs(rows).map(|part| parts.push(part)))?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat() })
    }

    fn runs(&mut self, rows: usize, runs: &mut Vec<Run>) -> Result<()> {
        self.read(rows, |column, rows, first| match column.runs(rows, runs)? {
            None => Ok(()),
            Some(null) => Err(null_row(first + null as u64)),
        })
    }
}
