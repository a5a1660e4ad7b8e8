//! Views of columns whose types the streams fix.

use gale_engine::Column;
use gale_physics::{Numbers, Values};

pub(super) const MISMATCH: &str = "the stream does not have the columns that the ELPACO components emit";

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
