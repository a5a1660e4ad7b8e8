//! The values of a tuple, and the Rust types that can be emitted as them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Column;

/// One value of a tuple. These are JSON's types, as in Storm's multilang protocol.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any other number.
    Float(f64),
    /// Text.
    Str(String),
    /// A sequence.
    List(Vec<Value>),
    /// The sign and the digits of a whole number beyond 64 bits, such as Python has.
    Big(#[serde(with = "super::json::big")] String),
    /// Values by name.
    Map(BTreeMap<String, Value>),
}

/// A [`Value`] that borrows its contents.
// Whole words let the compiler keep one in registers. With a byte for a tag, copying it stalls the processor.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(usize)]
pub enum ValueRef<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any other number.
    Float(f64),
    /// Text.
    Str(&'a str),
    /// A sequence.
    List(&'a [Value]),
    /// A sequence that is one row of a [`Column::List`].
    Items(&'a Column, usize),
    /// See [`Value::Big`].
    Big(&'a str),
    /// Values by name.
    Map(&'a BTreeMap<String, Value>),
}

impl ValueRef<'_> {
    /// A copy that borrows nothing.
    pub fn to_owned(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Str(text) => Value::Str(text.to_owned()),
            Self::List(items) => Value::List(items.to_vec()),
            Self::Items(column, row) => Value::List(column.items(row).map(Self::to_owned).collect()),
            Self::Big(digits) => Value::Big(digits.to_owned()),
            Self::Map(entries) => Value::Map(entries.clone()),
        }
    }
}

impl Value {
    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Str(text) | Self::Big(text) => text.capacity(),
                Self::List(items) => items.iter().map(Self::bytes).sum(),
                Self::Map(entries) => {
                    entries.iter().map(|(name, value)| size_of_val(name) + name.len() + value.bytes()).sum()
                }
                _ => 0,
            }
    }
}

/// As JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        self.to_value().write_json(&mut json);
        f.write_str(&String::from_utf8_lossy(&json))
    }
}

/// Something that can be one value of a tuple.
pub trait ToValue {
    /// This as a value, without a copy.
    fn to_value(&self) -> ValueRef<'_>;
}

macro_rules! to_values {
    ($($($kind:ty),+ => |$this:ident| $value:expr;)*) => {$($(
        impl ToValue for $kind {
            #[inline(always)]
            fn to_value(&self) -> ValueRef<'_> {
                let $this = self;
                $value
            }
        }
    )+)*};
}

to_values! {
    i64 => |number| ValueRef::Int(*number);
    i8, i16, i32, u8, u16, u32 => |number| ValueRef::Int(i64::from(*number));
    // Such a number is a count or an identifier, so one beyond i64 keeps its bits.
    u64, usize => |number| ValueRef::Int(*number as i64);
    f64 => |number| ValueRef::Float(*number);
    f32 => |number| ValueRef::Float(f64::from(*number));
    bool => |truth| ValueRef::Bool(*truth);
    str, String => |text| ValueRef::Str(text);
    [Value], Vec<Value> => |items| ValueRef::List(items);
    ValueRef<'_> => |value| *value;
    Value => |value| match value {
        Value::Null => ValueRef::Null,
        Value::Bool(value) => ValueRef::Bool(*value),
        Value::Int(value) => ValueRef::Int(*value),
        Value::Float(value) => ValueRef::Float(*value),
        Value::Str(text) => ValueRef::Str(text),
        Value::List(items) => ValueRef::List(items),
        Value::Big(digits) => ValueRef::Big(digits),
        Value::Map(entries) => ValueRef::Map(entries),
    };
}

impl<T: ToValue + ?Sized> ToValue for &T {
    #[inline(always)]
    fn to_value(&self) -> ValueRef<'_> {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    #[inline(always)]
    fn to_value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, T::to_value)
    }
}

/// The values of a tuple to emit: a Rust tuple such as `(word, 1)`, an array, a slice, or another [`Tuple`](crate::Tuple).
pub trait Values {
    /// Calls `take` with the values, in the order of the stream's fields.
    fn with<R>(&self, take: impl FnOnce(&[ValueRef]) -> R) -> R;
}

macro_rules! tuples {
    ($(($($name:ident $position:tt),*))*) => {$(
        impl<$($name: ToValue),*> Values for ($($name,)*) {
            #[inline(always)]
            fn with<R>(&self, take: impl FnOnce(&[ValueRef]) -> R) -> R {
                take(&[$(self.$position.to_value()),*])
            }
        }
    )*};
}

tuples! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl<T: ToValue, const N: usize> Values for [T; N] {
    #[inline(always)]
    fn with<R>(&self, take: impl FnOnce(&[ValueRef]) -> R) -> R {
        take(&std::array::from_fn::<_, N, _>(|position| self[position].to_value()))
    }
}

impl<T: ToValue> Values for &[T] {
    fn with<R>(&self, take: impl FnOnce(&[ValueRef]) -> R) -> R {
        take(&self.iter().map(T::to_value).collect::<smallvec::SmallVec<_, 8>>())
    }
}
