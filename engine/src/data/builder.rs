//! Collects the values of one field into a column.

use std::sync::Arc;

use super::{Column, Value, ValueRef};

/// Takes the type of its first value, and turns dynamic if another type follows.
///
/// Like all that a task writes for each tuple, it is aligned so that it shares no cache line with another task's.
#[derive(Debug)]
#[repr(align(128))]
pub(crate) enum Builder {
    /// With the rows and the bytes of text of the last column, which the next one is likely to need too.
    Empty(usize, usize),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Text(Vec<u32>, String),
    Any(Vec<Value>),
}

impl Default for Builder {
    fn default() -> Self {
        Self::Empty(0, 0)
    }
}

impl Builder {
    /// Returns the bytes that the value takes.
    #[inline(always)]
    pub fn push(&mut self, value: &ValueRef) -> usize {
        match (&mut *self, value) {
            (Self::Ints(values), &ValueRef::Int(value)) => values.push(value),
            (Self::Floats(values), &ValueRef::Float(value)) => values.push(value),
            (Self::Text(offsets, all), ValueRef::Str(text)) => {
                all.push_str(text);
                offsets.push(u32::try_from(all.len()).expect("a text is shorter than 4 GiB"));
                return size_of::<u32>() + text.len();
            }
            _ => return self.push_other(value),
        }
        size_of::<i64>()
    }

    #[cold]
    fn push_other(&mut self, value: &ValueRef) -> usize {
        *self = match (&mut *self, value) {
            (Self::Any(values), _) => {
                values.push(ValueRef::to_owned(*value));
                return values[values.len() - 1].bytes();
            }
            (&mut Self::Empty(rows, _), ValueRef::Int(_)) => Self::Ints(Vec::with_capacity(rows)),
            (&mut Self::Empty(rows, _), ValueRef::Float(_)) => Self::Floats(Vec::with_capacity(rows)),
            (&mut Self::Empty(rows, bytes), ValueRef::Str(_)) => {
                let mut offsets = Vec::with_capacity(rows + 1);
                offsets.push(0);
                Self::Text(offsets, String::with_capacity(bytes))
            }
            _ => {
                let column = self.finish();
                Self::Any((0..column.len()).map(|row| column.get(row).to_owned()).collect())
            }
        };
        self.push(value)
    }

    pub fn finish(&mut self) -> Column {
        let (column, bytes) = match std::mem::take(self) {
            Self::Empty(..) => (Column::Any(Arc::default()), 0),
            Self::Ints(values) => (values.into(), 0),
            Self::Floats(values) => (values.into(), 0),
            Self::Any(values) => (Column::Any(Arc::new(values)), 0),
            Self::Text(offsets, text) => {
                let bytes = text.len();
                (Column::Str { offsets: offsets.into(), text: Arc::new(text) }, bytes)
            }
        };
        *self = Self::Empty(column.len() + column.len() / 8, bytes + bytes / 8);
        column
    }
}
