//! A tuple for each row of some files, in any format that `select` reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gale_engine::{
    Batch, Column, Component, Context, Failure, MessageId, Next, Result, Spout, SpoutOutput, suggestion,
};
use gale_formats::{Cursor, Field, FieldKind, ReadError};
use serde::Deserialize;

use crate::arguments::{self, in_file};
use crate::replays::{ATTEMPTS_MAX, Replays};

/// These rows are one tree, so a failure replays them all.
const BATCH_ROWS: u64 = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Args {
    path: String,
    tree: Option<String>,
    fields: Option<Vec<String>>,
}

/// Some columns of one file, a batch at a time.
pub(crate) struct Rows {
    path: Arc<Path>,
    columns: Vec<(Field, Box<dyn Cursor>)>,
    row: u64,
    end: u64,
}

impl Rows {
    /// Without `names`, it has every column of numbers.
    pub fn open(path: &Path, tree: Option<&str>, names: Option<&[String]>) -> Result<Self> {
        let open = || {
            let table = gale_formats::open(path, tree)?;
            let (fields, end) = (&table.layout().fields, table.layout().rows);
            let find = |name: &String| {
                let hint = || suggestion(name, fields.iter().map(|field| &field.name));
                fields
                    .iter()
                    .position(|field| field.name == *name)
                    .ok_or_else(|| ReadError::Unusable(format!("no column {name:?}; {}", hint())))
            };
            let (numeric, others): (Vec<_>, Vec<_>) =
                (0..fields.len()).partition(|&field| fields[field].kind != FieldKind::Other);
            if let (None, Some(&other)) = (names, others.first()) {
                let way_out = "only numbers are read, so list the columns that you want in `fields`";
                return Err(ReadError::Unusable(format!(
                    "column {:?} is of type {}; {way_out}",
                    fields[other].name, fields[other].type_name
                )));
            }
            let wanted = names.map_or(Ok(numeric), |names| names.iter().map(find).collect())?;
            let columns =
                wanted.iter().map(|&field| fields[field].clone()).zip(table.clone().cursors(&wanted, 0)?).collect();
            Ok(Self { path: path.into(), columns, row: 0, end })
        };
        open().map_err(|error: ReadError| in_file(path, error))
    }

    pub fn next(&mut self) -> Result<Option<Vec<Column>>> {
        let rows = (self.end - self.row).min(BATCH_ROWS);
        self.row += rows;
        let columns = self.columns.iter_mut().map(|(field, cursor)| field.read(&mut **cursor, rows as usize));
        (rows > 0).then(|| columns.collect()).transpose().map_err(|error: ReadError| in_file(&self.path, error))
    }
}

pub(crate) fn describe(component: &mut Component) -> Result<(), String> {
    let Args { path, tree, fields } = arguments::parse(component)?;
    let first = Rows::open(&arguments::files(&path)?[0], tree.as_deref(), fields.as_deref())
        .map_err(|error| error.to_string())?;
    component.fields(first.columns.into_iter().map(|(field, _)| field.name));
    Ok(())
}

pub(crate) struct ReadTable {
    files: std::vec::IntoIter<PathBuf>,
    tree: Option<String>,
    fields: Option<Vec<String>>,
    rows: Option<Rows>,
    /// Each batch, its file, and the row after its last.
    replays: Replays<(Batch, Arc<Path>, u64)>,
}

impl ReadTable {
    pub fn new(context: &Context) -> Result<Self> {
        let Args { path, tree, fields } = arguments::of(context)?;
        let fields = fields.or(context.component().streams.first().map(|stream| stream.fields.clone()));
        Ok(Self {
            files: arguments::own_files(&path, context)?.into_iter(),
            tree,
            fields,
            rows: None,
            replays: Replays::new(),
        })
    }
}

impl Spout for ReadTable {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if let Some((id, (batch, ..))) = self.replays.next_due() {
            out.id(id).emit_batch(batch);
        } else if !self.replays.has_room() {
            return Ok(self.replays.next_or(Next::Wait));
        } else if let Some(rows) = &mut self.rows
            && let Some(batch) = rows.next()?.map(Batch::new)
        {
            let bytes = batch.pinned_bytes();
            let (id, (batch, ..)) = self.replays.add((batch, rows.path.clone(), rows.row), bytes);
            out.id(id).emit_batch(batch);
        } else {
            let Some(path) = self.files.next() else { return Ok(self.replays.next_or(Next::Done)) };
            self.rows = Some(Rows::open(&path, self.tree.as_deref(), self.fields.as_deref())?);
        }
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: MessageId) -> Result {
        self.replays.ack(id);
        Ok(())
    }

    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        match self.replays.fail(id) {
            Some(((batch, path, end), ATTEMPTS_MAX)) => {
                let rows = format!("rows {} to {}", end - batch.len() as u64, end - 1);
                Err(in_file(path, format!("{rows} failed {ATTEMPTS_MAX} times; the last time, {cause}")))
            }
            _ => Ok(()),
        }
    }
}
