//! What every format offers to its readers.

use std::collections::BTreeMap;
use std::sync::Arc;

use gale_engine::Column;
use serde::Serialize;

use crate::ReadError;
use crate::error::Result;

/// A writer's notes in a file, by name.
pub type Notes = BTreeMap<String, String>;

/// An open file of rows.
pub trait Table: Send + Sync {
    /// What the file says of itself.
    fn layout(&self) -> &Layout;

    /// The rows above 0, in ascending order, from which reading can start without decoding many earlier ones.
    fn seek_points(&self) -> Vec<u64>;

    /// Reads some numeric fields from `row` on. The cursors may share work, so none should fall far behind.
    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>>;

    /// Whether opening it took a pass over all its bytes. Such a table holds no open file, so it can be kept.
    fn is_worth_keeping(&self) -> bool {
        false
    }
}

impl dyn Table {
    /// Reads one numeric field from `row` on.
    pub fn cursor(self: Arc<Self>, field: usize, row: u64) -> Result<Box<dyn Cursor>> {
        Ok(self.cursors(&[field], row)?.remove(0))
    }
}

/// A file's format, size and columns.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Layout {
    /// Such as `ORC 0.12`.
    pub format: String,
    /// The codec's usual name, or `none`.
    pub compression: String,
    /// The size of the file.
    pub bytes: u64,
    /// In a ROOT file, the path of the tree or the RNTuple.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<String>,
    /// The number of rows.
    pub rows: u64,
    /// The number of stripes, row groups, clusters or batches.
    pub stripes: usize,
    /// The columns. The members of a struct are columns of their own, with names such as `Muon.pt`.
    pub fields: Vec<Field>,
    /// The writer's notes.
    pub metadata: Notes,
}

/// One column of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Field {
    /// As it is spelt in the file.
    pub name: String,
    /// The format's own name for its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What its values, or the items of its lists, are.
    #[serde(skip)]
    pub kind: FieldKind,
    /// Whether each row holds a list.
    #[serde(skip)]
    pub is_list: bool,
}

/// What can be read from a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    /// Truth values, as 0 and 1.
    Flag,
    /// Whole numbers that fit in this many bytes with a sign.
    Integer(u8),
    /// Floating-point numbers of 4 or 8 bytes.
    Real(u8),
    /// Nothing: it holds text, dates or lists of lists.
    Other,
}

impl Field {
    /// `item_type` names the type of its values, or of the items of its lists.
    pub(crate) fn new(name: String, item_type: &str, kind: FieldKind, is_list: bool) -> Self {
        Self { name, type_name: format!("{item_type}{}", if is_list { "[]" } else { "" }), kind, is_list }
    }

    pub(crate) fn check_numeric(&self) -> Result<()> {
        let Self { name, type_name, kind: FieldKind::Other, .. } = self else { return Ok(()) };
        Err(ReadError::Unusable(format!("column {name:?} is of type {type_name}; store it as numbers")))
    }

    /// A column without rows, of the type that [`Field::read`] gives.
    pub fn example(&self) -> Column {
        let items = self.integers(&[]).unwrap_or_else(|| match self.kind {
            FieldKind::Real(4) => Vec::<f32>::new().into(),
            _ => Vec::<f64>::new().into(),
        });
        if self.is_list { Column::list(vec![0].into(), items) } else { items }
    }

    fn integers(&self, runs: &[Run]) -> Option<Column> {
        let values = runs.iter().flat_map(|run| std::iter::repeat_n(run.value, run.rows as usize));
        Some(match self.kind {
            FieldKind::Flag | FieldKind::Integer(1) => Vec::from_iter(values.map(|value| value as i8)).into(),
            FieldKind::Integer(..=4) => Vec::from_iter(values.map(|value| value as i32)).into(),
            FieldKind::Integer(_) => Vec::from_iter(values).into(),
            FieldKind::Real(_) | FieldKind::Other => return None,
        })
    }

    /// The next `rows` of a cursor over this field, with every value as it is stored.
    pub fn read(&self, cursor: &mut dyn Cursor, rows: usize) -> Result<Column> {
        let mut offsets = vec![0];
        if self.is_list {
            cursor.lengths(rows, &mut offsets)?;
            for row in 1..offsets.len() {
                let end = offsets[row].checked_add(offsets[row - 1]);
                offsets[row] = end.ok_or_else(|| ReadError::damaged("its lists are impossibly long"))?;
            }
        }
        let (count, mut runs) = (if self.is_list { offsets[rows] as usize } else { rows }, Vec::new());
        let items = match self.kind {
            FieldKind::Real(_) | FieldKind::Other => cursor.numbers(count)?,
            _ => cursor.runs(count, &mut runs).map(|()| self.integers(&runs).expect("it holds integers"))?,
        };
        Ok(if self.is_list { Column::list(offsets.into(), items) } else { items })
    }
}

/// One value in some consecutive rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The value.
    pub value: i64,
    /// The number of rows.
    pub rows: u64,
}

impl Run {
    /// Appends `rows` of `value`, lengthening the last run if the value goes on.
    #[inline(always)]
    pub(crate) fn push(runs: &mut Vec<Run>, value: i64, rows: usize) {
        match runs.last_mut() {
            Some(last) if last.value == value => last.rows += rows as u64,
            _ => runs.push(Run { value, rows: rows as u64 }),
        }
    }
}

/// A position in one column. Each method reads exactly `count` values, which the file must still have.
///
/// A column of lists is read in turns: the lengths of some rows, and then as many values as those add up to.
pub trait Cursor: Send {
    /// [`Column::F32`] if that is how they are stored, else [`Column::F64`]. A null is NaN.
    fn numbers(&mut self, count: usize) -> Result<Column>;

    /// 1, -1 or 0. A null or NaN is 0.
    fn signs(&mut self, count: usize) -> Result<Vec<i8>>;

    /// Appends whole numbers to `runs`, lengthening its last run if the value goes on. A null is an error.
    fn runs(&mut self, count: usize, runs: &mut Vec<Run>) -> Result<()>;

    /// Appends the lengths of the lists in the next `rows`. A null is an empty list.
    fn lengths(&mut self, rows: usize, lengths: &mut Vec<u32>) -> Result<()> {
        lengths.resize(lengths.len() + rows, 1);
        Ok(())
    }
}
