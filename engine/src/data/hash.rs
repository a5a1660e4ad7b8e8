//! The hash behind the fields grouping and keyed state. It is the same on every architecture and in every release,
//! and equal numbers hash alike whatever their width or encoding.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{Column, ToValue, ValueRef};

/// Keys fall into this many fixed groups, and a task owns a contiguous share of them.
pub(crate) const KEY_GROUPS: usize = 1024;

/// Folds one value's word into the hash of a key.
#[inline(always)]
fn fold(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash.rotate_left(23) ^ word ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

/// The hash of a key with these values.
pub(crate) fn of<'a>(values: impl IntoIterator<Item = ValueRef<'a>>) -> u64 {
    let mut hash = 0;
    for value in values {
        hash = fold(hash, word(&value));
    }
    hash
}

#[inline(always)]
pub(crate) fn key_group(hash: u64) -> usize {
    (hash.wrapping_mul(0xd6e8_feb8_6659_fd93) >> (64 - KEY_GROUPS.ilog2())) as usize
}

/// The index, among `tasks`, of the task that owns a key.
#[inline(always)]
pub(crate) fn owner(hash: u64, tasks: usize) -> usize {
    key_group(hash) * tasks / KEY_GROUPS
}

/// The groups that task number `index` owns. There are none for one beyond `tasks`.
pub(crate) fn groups_of(index: usize, tasks: usize) -> Range<usize> {
    let first = |index: usize| (index * KEY_GROUPS).div_ceil(tasks).min(KEY_GROUPS);
    first(index)..first(index + 1)
}

/// A number without a fraction is the same key as the integer.
pub(crate) fn canonical(value: ValueRef) -> ValueRef {
    match value {
        ValueRef::Float(number) if number == number as i64 as f64 => ValueRef::Int(number as i64),
        ValueRef::Float(number) if number.is_nan() => ValueRef::Float(f64::NAN),
        other => other,
    }
}

/// Text up to this long is hashed as two numbers, without a branch on its length.
const SHORT_TEXT: usize = 16;

/// The word of the first `length` of `bytes`.
#[inline(always)]
fn short_word(bytes: [u8; SHORT_TEXT], length: usize) -> u64 {
    static MASKS: [[u8; SHORT_TEXT]; 2] = [[0xff; SHORT_TEXT], [0; SHORT_TEXT]];
    let mask = MASKS.as_flattened()[SHORT_TEXT - length..].first_chunk().expect("the length is short");
    let both = u128::from_le_bytes(bytes) & u128::from_le_bytes(*mask);
    fold(fold(length as u64, both as u64), (both >> 64) as u64)
}

fn text_word(text: &[u8]) -> u64 {
    let mut bytes = [0; SHORT_TEXT];
    let Some(start) = bytes.get_mut(..text.len()) else { return xxh3_64(text) };
    start.copy_from_slice(text);
    short_word(bytes, text.len())
}

/// The hash of the `key` columns in each row.
pub(crate) fn of_rows(columns: &[Column], key: &[usize], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for column in key.iter().map(|&field| &columns[field]) {
        match column {
            Column::I64(values) => {
                hashes.iter_mut().zip(values).for_each(|(hash, &value)| *hash = fold(*hash, value as u64))
            }
            Column::Str { offsets, text } => {
                for (hash, bounds) in hashes.iter_mut().zip(offsets.windows(2)) {
                    let (rest, length) = (&text.as_bytes()[bounds[0] as usize..], (bounds[1] - bounds[0]) as usize);
                    let word = match rest.first_chunk() {
                        Some(&bytes) if length <= SHORT_TEXT => short_word(bytes, length),
                        _ => text_word(&rest[..length]),
                    };
                    *hash = fold(*hash, word);
                }
            }
            _ => hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = fold(*hash, word(&column.get(row)))),
        }
    }
    hashes
}

fn word(value: &ValueRef) -> u64 {
    match canonical(*value) {
        ValueRef::Str(text) | ValueRef::Big(text) => text_word(text.as_bytes()),
        ValueRef::Int(number) => number as u64,
        ValueRef::Float(number) => number.to_bits(),
        ValueRef::Bool(truth) => 1 + u64::from(truth),
        ValueRef::List(items) => of(items.iter().map(ToValue::to_value)),
        ValueRef::Items(column, row) => of(column.items(row)),
        ValueRef::Map(entries) => of(entries.iter().flat_map(|(name, value)| [name.to_value(), value.to_value()])),
        ValueRef::Null => 0,
    }
}

/// The hash of the `key` columns at `row`, and the first row at which it may differ. So a run is hashed once.
pub(crate) fn of_row(columns: &[Column], key: &[usize], row: usize) -> (u64, usize) {
    let mut same_until = usize::MAX;
    let values = key.iter().map(|&field| {
        let (value, end) = columns[field].run_at(row);
        same_until = same_until.min(end);
        value
    });
    (of(values), same_until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_has_the_owner_that_claims_it() {
        for tasks in [1, 3, 8, 120, KEY_GROUPS] {
            let owners = (0..tasks + 2).flat_map(|index| groups_of(index, tasks).map(move |group| (group, index)));
            assert!(owners.eq((0..KEY_GROUPS).map(|group| (group, group * tasks / KEY_GROUPS))));
        }
    }

    /// Workers of different architectures must agree on these.
    #[test]
    fn keys_fall_into_fixed_groups() {
        let keys = [
            &[ValueRef::Str("the")][..],
            &[ValueRef::Int(-1)],
            &[ValueRef::Float(-1.0)],
            &[ValueRef::Null, ValueRef::Float(1.5)],
        ];
        assert_eq!(keys.map(|key| key_group(of(key.iter().copied()))), [680, 977, 977, 100]);
    }
}
