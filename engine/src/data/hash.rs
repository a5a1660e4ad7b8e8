//! The hash behind the fields grouping. It is the same on every architecture, and equal numbers hash alike whatever
//! their width or encoding.

use super::Column;

/// Keys fall into this many fixed groups, and a task owns a contiguous share of them.
pub(crate) const KEY_GROUPS: usize = 4096;

/// Folds one value's word into the hash of a key.
#[inline]
pub(crate) fn fold(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash.rotate_left(23) ^ word ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

#[inline]
pub(crate) fn key_group(hash: u64) -> usize {
    (hash.wrapping_mul(0xd6e8_feb8_6659_fd93) >> (64 - KEY_GROUPS.ilog2())) as usize
}

/// The index, among `tasks`, of the task that owns `group`.
#[inline]
pub(crate) fn owner(group: usize, tasks: usize) -> usize {
    group * tasks / KEY_GROUPS
}

#[inline]
fn float_word(value: f64) -> u64 {
    if value == value as i64 as f64 { value as i64 as u64 } else { value.to_bits() }
}

/// The word of the value at `row`, and the first row at which the value may differ.
pub(crate) fn word_at(column: &Column, row: usize) -> (u64, usize) {
    let word = match column {
        Column::I8(values) => i64::from(values[row]) as u64,
        Column::I32(values) => i64::from(values[row]) as u64,
        Column::I64(values) => values[row] as u64,
        Column::F32(values) => float_word(values[row].into()),
        Column::F64(values) => float_word(values[row]),
        Column::List { offsets, values } => {
            (offsets[row]..offsets[row + 1]).fold(0, |hash, item| fold(hash, word_at(values, item as usize).0))
        }
        &Column::Constant { value, rows } => return (value as u64, rows as usize),
        Column::Runs { ends, values } => {
            let run = ends.partition_point(|&end| end as usize <= row);
            return (word_at(values, run).0, ends[run] as usize);
        }
    };
    (word, row + 1)
}
