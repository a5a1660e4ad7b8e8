//! A key's values as bytes. These are in checkpoints, so the encoding is part of their format.

use smallvec::SmallVec;

use crate::data::hash;
use crate::{ToValue, Value, ValueRef};

const INT: u8 = 0;
const TEXT: u8 = 1;
/// Any other value, as MessagePack.
const PACKED: u8 = 2;

/// The values of the fields that a tuple was grouped by.
///
/// Each is a tag and its bytes. All but the last have their length in four bytes between those.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Key(pub(super) SmallVec<u8, 16>);

/// In a tag: a length follows.
const HAS_LENGTH: u8 = 0x80;

impl Key {
    /// Replaces this key with the one of `values`.
    pub(super) fn encode<'a>(&mut self, values: impl ExactSizeIterator<Item = ValueRef<'a>>) {
        let last = values.len() - 1;
        self.0.clear();
        for (position, value) in values.enumerate() {
            let mut put = |tag: u8, bytes: &[u8]| {
                self.0.push(if position < last { tag | HAS_LENGTH } else { tag });
                self.0
                    .extend_from_slice_copy(&(bytes.len() as u32).to_le_bytes()[..if position < last { 4 } else { 0 }]);
                self.0.extend_from_slice_copy(bytes);
            };
            match hash::canonical(value) {
                ValueRef::Int(number) => put(INT, &number.to_le_bytes()),
                ValueRef::Str(text) => put(TEXT, text.as_bytes()),
                other => put(PACKED, &rmp_serde::to_vec(&other.to_owned()).expect("any value can be packed")),
            }
        }
    }

    /// Whether this is the key of the single `value`. `None` if that cannot be told without encoding it.
    #[inline(always)]
    pub(super) fn is_just(&self, value: &ValueRef) -> Option<bool> {
        match (value, self.0.split_first()?) {
            (ValueRef::Str(text), (&tag, bytes)) => Some(tag == TEXT && bytes == text.as_bytes()),
            (ValueRef::Int(number), (&tag, bytes)) => Some(tag == INT && bytes == number.to_le_bytes()),
            _ => None,
        }
    }

    /// The values, in the order of the grouping's fields.
    pub fn values(&self) -> Vec<Value> {
        let mut rest = &self.0[..];
        let next = || {
            let tag = *rest.split_off_first()?;
            let length = if tag & HAS_LENGTH == 0 {
                rest.len()
            } else {
                u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize
            };
            let bytes = rest.split_off(..length)?;
            match tag & !HAS_LENGTH {
                INT => Some(Value::Int(i64::from_le_bytes(bytes.try_into().ok()?))),
                TEXT => Some(Value::Str(str::from_utf8(bytes).ok()?.to_owned())),
                _ => rmp_serde::from_slice(bytes).ok(),
            }
        };
        std::iter::from_fn(next).collect()
    }

    pub(super) fn hash(&self) -> u64 {
        hash::of(self.values().iter().map(ToValue::to_value))
    }
}
