//! One field of a batch, laid out as Arrow lays it out.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};

use super::{Builder, ToValue, Value, ValueRef};

/// The values of one field. Buffers are shared, so a clone copies no data.
#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    /// 8-bit integers.
    I8(ScalarBuffer<i8>),
    /// 32-bit integers.
    I32(ScalarBuffer<i32>),
    /// 64-bit integers.
    I64(ScalarBuffer<i64>),
    /// Single-precision numbers.
    F32(ScalarBuffer<f32>),
    /// Double-precision numbers.
    F64(ScalarBuffer<f64>),
    /// Arrow's string array: row `i` is the text from byte `offsets[i]` up to byte `offsets[i + 1]`.
    Str {
        /// One more than there are rows.
        offsets: ScalarBuffer<u32>,
        /// The text of all rows.
        text: Arc<String>,
    },
    /// Values of any types.
    Any(Arc<Vec<Value>>),
    /// One integer in every row. It is Arrow's run-end encoding with one run, and needs no buffers.
    Constant {
        /// The integer.
        value: i64,
        /// The number of rows.
        rows: u32,
    },
    /// Arrow's run-end encoding: value `i` fills the rows from `ends[i - 1]` up to `ends[i]`.
    Runs {
        /// The row after each run.
        ends: ScalarBuffer<u32>,
        /// One value for each run.
        values: Arc<Column>,
    },
    /// Arrow's list: row `i` holds the values from `offsets[i]` up to `offsets[i + 1]`.
    List {
        /// One more than there are rows.
        offsets: ScalarBuffer<u32>,
        /// The items of all rows.
        values: Arc<Column>,
    },
}

/// A number type that a [`Column`] stores in a plain buffer.
pub trait Element: ArrowNativeType {
    /// The column that holds `values`.
    fn column(values: ScalarBuffer<Self>) -> Column;
    /// The buffer of `column`, if it holds this type.
    fn buffer(column: &Column) -> Option<&ScalarBuffer<Self>>;
}

macro_rules! elements {
    ($($native:ty => $variant:ident),*) => {$(
        impl Element for $native {
            fn column(values: ScalarBuffer<Self>) -> Column {
                Column::$variant(values)
            }

            fn buffer(column: &Column) -> Option<&ScalarBuffer<Self>> {
                if let Column::$variant(values) = column { Some(values) } else { None }
            }
        }
    )*};
}
elements!(i8 => I8, i32 => I32, i64 => I64, f32 => F32, f64 => F64);

/// Evaluates `$plain` with `$values` bound to the buffer of a plain [`Column`], whatever its number type.
#[macro_export]
macro_rules! with_numbers {
    ($column:expr, $values:ident => $plain:expr, $($other:pat => $nested:expr),+ $(,)?) => {
        match $column {
            $crate::Column::I8($values) => $plain,
            $crate::Column::I32($values) => $plain,
            $crate::Column::I64($values) => $plain,
            $crate::Column::F32($values) => $plain,
            $crate::Column::F64($values) => $plain,
            $($other => $nested),+
        }
    };
}

impl<T: Element> From<Vec<T>> for Column {
    fn from(values: Vec<T>) -> Self {
        T::column(values.into())
    }
}

impl Column {
    /// See [`Column::Runs`].
    pub fn runs(ends: ScalarBuffer<u32>, values: Column) -> Self {
        assert_eq!(ends.len(), values.len(), "each run has one value");
        Self::Runs { ends, values: Arc::new(values) }
    }

    /// See [`Column::List`].
    pub fn list(offsets: ScalarBuffer<u32>, values: Column) -> Self {
        assert!(offsets.last().is_some_and(|&end| end as usize <= values.len()), "offsets stay inside the values");
        Self::List { offsets, values: Arc::new(values) }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        with_numbers!(self, values => values.len(),
            Self::Constant { rows, .. } => *rows as usize,
            Self::Runs { ends, .. } => ends.last().map_or(0, |&end| end as usize),
            Self::Any(values) => values.len(),
            Self::List { offsets, .. } | Self::Str { offsets, .. } => offsets.len() - 1)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value at `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> ValueRef<'_> {
        match self {
            Self::Str { offsets, text } => ValueRef::Str(&text[offsets[row] as usize..offsets[row + 1] as usize]),
            Self::I64(values) => ValueRef::Int(values[row]),
            _ => self.run_at(row).0,
        }
    }

    /// The items of one row of a list column. Any other column has none.
    pub fn items(&self, row: usize) -> impl Iterator<Item = ValueRef<'_>> {
        self.as_list()
            .into_iter()
            .flat_map(move |(offsets, items)| (offsets[row]..offsets[row + 1]).map(|item| items.get(item as usize)))
    }

    /// The value at `row`, and the first row at which the value may differ.
    pub(crate) fn run_at(&self, row: usize) -> (ValueRef<'_>, usize) {
        let value = with_numbers!(self, values => values[row].to_value(),
            Self::Str { .. } => self.get(row),
            Self::Any(values) => values[row].to_value(),
            Self::List { .. } => ValueRef::Items(self, row),
            Self::Constant { value, rows } => return (ValueRef::Int(*value), *rows as usize),
            Self::Runs { ends, values } => {
                let run = ends.partition_point(|&end| end as usize <= row);
                return (values.get(run), ends[run] as usize);
            }
        );
        (value, row + 1)
    }

    /// The values of a plain column of type `T`.
    pub fn values<T: Element>(&self) -> Option<&[T]> {
        T::buffer(self).map(|values| &values[..])
    }

    /// The ends and values of a run-end encoded column.
    pub fn as_runs(&self) -> Option<(&ScalarBuffer<u32>, &Column)> {
        if let Self::Runs { ends, values } = self { Some((ends, values)) } else { None }
    }

    /// The offsets and items of a list column.
    pub fn as_list(&self) -> Option<(&ScalarBuffer<u32>, &Column)> {
        if let Self::List { offsets, values } = self { Some((offsets, values)) } else { None }
    }

    /// The bytes that this column keeps alive, which for a slice is more than it shows.
    pub fn pinned_bytes(&self) -> usize {
        with_numbers!(self, values => values.inner().capacity(),
            Self::Constant { .. } => 0,
            Self::Str { offsets, text } => offsets.inner().capacity() + text.capacity(),
            Self::Any(values) => values.iter().map(Value::bytes).sum(),
            Self::Runs { ends: bounds, values } | Self::List { offsets: bounds, values } => {
                bounds.inner().capacity() + values.pinned_bytes()
            }
        )
    }

    /// Plain columns of one type, one after another. A single one is not copied.
    ///
    /// # Panics
    /// If they are not that.
    pub fn concat(parts: &[Column]) -> Column {
        fn join<T: Element>(_: &[T], parts: &[Column]) -> Column {
            let parts = parts.iter().map(|part| part.values::<T>().expect("the parts have one type"));
            parts.collect::<Vec<_>>().concat().into()
        }
        match parts {
            [] => Vec::<f64>::new().into(),
            [only] => only.clone(),
            [first, ..] => with_numbers!(first, values => join(values, parts), _ => panic!("the parts are plain")),
        }
    }

    /// The given rows, one range after another. A single range of numbers shares this column's buffer.
    pub fn take(&self, ranges: &[Range<u32>]) -> Column {
        with_numbers!(self, values => take_numbers(values, ranges),
            Self::Constant { value, .. } => Self::Constant { value: *value, rows: ranges.iter().map(Range::len).sum::<usize>() as u32 },
            Self::Str { offsets, text } => take_text(offsets, text, ranges),
            Self::Any(_) => take_each(self, ranges),
            Self::Runs { ends, values } => take_runs(ends, values, ranges),
            Self::List { offsets, values } => take_lists(offsets, values, ranges))
    }
}

fn take_numbers<T: Element>(values: &ScalarBuffer<T>, ranges: &[Range<u32>]) -> Column {
    if let [range] = ranges {
        return T::column(values.slice(range.start as usize, range.len()));
    }
    let mut taken = Vec::with_capacity(ranges.iter().map(Range::len).sum());
    for range in ranges {
        match &values[range.start as usize..range.end as usize] {
            [one] => taken.push(*one),
            many => taken.extend_from_slice(many),
        }
    }
    taken.into()
}

fn take_text(offsets: &[u32], text: &str, ranges: &[Range<u32>]) -> Column {
    /// Less than this is copied as if it were this long, since a branch on each word's length would be mispredicted.
    const CHUNK: usize = 16;
    let span = |range: &Range<u32>| offsets[range.start as usize] as usize..offsets[range.end as usize] as usize;
    let (rows, size) = ranges.iter().fold((0, 0), |sum, range| (sum.0 + range.len(), sum.1 + span(range).len()));
    let (mut new_offsets, mut bytes) = (Vec::with_capacity(rows + 1), Vec::with_capacity(size + CHUNK));
    new_offsets.push(0);
    for range in ranges {
        let (span, start) = (span(range), bytes.len());
        for row in range.clone() {
            new_offsets.push((start + offsets[row as usize + 1] as usize - span.start) as u32);
        }
        match text.as_bytes()[span.start..].first_chunk::<CHUNK>() {
            Some(chunk) if span.len() <= CHUNK => {
                bytes.extend_from_slice(chunk);
                bytes.truncate(start + span.len());
            }
            _ => bytes.extend_from_slice(&text.as_bytes()[span]),
        }
    }
    let text = String::from_utf8(bytes).expect("rows are whole characters");
    Column::Str { offsets: new_offsets.into(), text: Arc::new(text) }
}

fn take_each(column: &Column, ranges: &[Range<u32>]) -> Column {
    let mut builder = Builder::Empty(ranges.iter().map(Range::len).sum(), 0);
    ranges.iter().cloned().flatten().for_each(|row| _ = builder.push(&column.get(row as usize)));
    builder.finish()
}

fn take_runs(ends: &[u32], values: &Column, ranges: &[Range<u32>]) -> Column {
    let (mut new_ends, mut runs, mut rows) = (Vec::new(), Vec::<Range<u32>>::new(), 0);
    for range in ranges {
        let (mut run, mut row) = (ends.partition_point(|&end| end <= range.start) as u32, range.start);
        while row < range.end {
            let end = ends[run as usize].min(range.end);
            rows += end - row;
            match (runs.last(), new_ends.last_mut()) {
                (Some(last), Some(last_end)) if last.start == run => *last_end = rows,
                _ => {
                    new_ends.push(rows);
                    runs.push(run..run + 1);
                }
            }
            (run, row) = (run + 1, end);
        }
    }
    Column::runs(new_ends.into(), values.take(&runs))
}

fn take_lists(offsets: &[u32], values: &Column, ranges: &[Range<u32>]) -> Column {
    let mut new_offsets = Vec::with_capacity(ranges.iter().map(Range::len).sum::<usize>() + 1);
    let (mut items, mut taken) = (Vec::with_capacity(ranges.len()), 0);
    new_offsets.push(0);
    for range in ranges {
        let bounds = &offsets[range.start as usize..=range.end as usize];
        let (first, last) = (bounds[0], bounds[bounds.len() - 1]);
        new_offsets.extend(bounds[1..].iter().map(|end| end - first + taken));
        taken += last - first;
        items.push(first..last);
    }
    Column::list(new_offsets.into(), values.take(&items))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_rows_of_text_are_taken_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut builder, mut ranges) = (Builder::default(), Vec::new());
            let word = |_| String::from_iter((0..random.usize(..14)).map(|_| ['a', 'φ', '→'][random.usize(..3)]));
            let words = Vec::from_iter((0..20).map(word));
            words.iter().for_each(|word| _ = builder.push(&ValueRef::Str(word)));
            for start in Vec::from_iter((0..random.usize(..9)).map(|_| random.u32(..=20))) {
                ranges.push(start..random.u32(start..=20.min(start + 3)));
            }
            let taken = builder.finish().take(&ranges);
            let wanted = ranges.into_iter().flatten().map(|row| Value::Str(words[row as usize].clone()));
            assert_eq!(Vec::from_iter((0..taken.len()).map(|row| taken.get(row).to_owned())), Vec::from_iter(wanted));
        }
    }
}
