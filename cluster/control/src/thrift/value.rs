//! Any Thrift value. Few of Storm's hundreds of types are needed, so fields go by their numbers in `storm.thrift`.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, Result, new_protocol_error};

const DEPTH_MAX: usize = 16;

#[derive(Debug, Clone, Default)]
pub(super) enum Value {
    /// A field that is not there.
    #[default]
    Absent,
    Bool(bool),
    I32(i32),
    I64(i64),
    Double(f64),
    /// Text too.
    Bytes(Vec<u8>),
    Struct(BTreeMap<i16, Value>),
    /// Even an empty one has the types of its items.
    List(TType, Vec<Value>),
    Map([TType; 2], Vec<(Value, Value)>),
}

pub(super) fn fields<const N: usize>(fields: [(i16, Value); N]) -> Value {
    Value::Struct(fields.into())
}

pub(super) fn structs(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(TType::Struct, items.into_iter().collect())
}

/// From names to values of type `kind`.
pub(super) fn by_name<'a>(kind: TType, entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map([TType::String, kind], entries.into_iter().map(|(name, value)| (text(name), value)).collect())
}

pub(super) fn text(text: &str) -> Value {
    Value::Bytes(text.into())
}

pub(super) fn int(number: impl TryInto<i32>) -> Value {
    Value::I32(number.try_into().unwrap_or(i32::MAX))
}

impl std::ops::Index<i16> for Value {
    type Output = Self;

    fn index(&self, field: i16) -> &Self {
        static ABSENT: Value = Value::Absent;
        if let Self::Struct(fields) = self { fields.get(&field).unwrap_or(&ABSENT) } else { &ABSENT }
    }
}

impl Value {
    pub fn is_present(&self) -> bool {
        !matches!(self, Self::Absent)
    }

    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    /// `None` if it is negative, too.
    pub fn count(&self) -> Option<usize> {
        if let Self::I32(number) = *self { number.try_into().ok() } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(_, items) = self { items } else { &[] }
    }

    pub fn entries(&self) -> &[(Self, Self)] {
        if let Self::Map(_, entries) = self { entries } else { &[] }
    }

    pub fn read(input: &mut dyn TInputProtocol, kind: TType, depth: usize) -> Result<Self> {
        let inner = |input: &mut dyn TInputProtocol, kind| Self::read(input, kind, depth + 1);
        Ok(match kind {
            _ if depth > DEPTH_MAX => {
                return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "it is nested too deeply"));
            }
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => {
                let (mut fields, _) = (BTreeMap::new(), input.read_struct_begin()?);
                while let TFieldIdentifier { field_type, id: Some(id), .. } = input.read_field_begin()?
                    && field_type != TType::Stop
                {
                    fields.insert(id, inner(input, field_type)?);
                    input.read_field_end()?;
                }
                input.read_struct_end().map(|()| Self::Struct(fields))?
            }
            TType::List => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                let items = (0..size).map(|_| inner(input, element_type)).collect::<Result<_>>()?;
                input.read_list_end().map(|()| Self::List(element_type, items))?
            }
            TType::Map => {
                let TMapIdentifier { key_type, value_type, size } = input.read_map_begin()?;
                let kinds = [key_type, value_type].map(|kind| kind.unwrap_or(TType::Void));
                let entries =
                    (0..size).map(|_| Ok((inner(input, kinds[0])?, inner(input, kinds[1])?))).collect::<Result<_>>()?;
                input.read_map_end().map(|()| Self::Map(kinds, entries))?
            }
            _ => input.skip(kind).map(|()| Self::Absent)?,
        })
    }

    pub fn kind(&self) -> TType {
        match self {
            Self::Absent => TType::Void,
            Self::Bool(_) => TType::Bool,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Map(..) => TType::Map,
        }
    }

    pub fn write(&self, output: &mut dyn TOutputProtocol) -> Result<()> {
        match self {
            Self::Absent => Ok(()),
            Self::Bool(truth) => output.write_bool(*truth),
            Self::I32(number) => output.write_i32(*number),
            Self::I64(number) => output.write_i64(*number),
            Self::Double(number) => output.write_double(*number),
            Self::Bytes(bytes) => output.write_bytes(bytes),
            Self::Struct(fields) => {
                output.write_struct_begin(&TStructIdentifier::new(""))?;
                for (&id, value) in fields.iter().filter(|(_, value)| value.is_present()) {
                    output.write_field_begin(&TFieldIdentifier::new("", value.kind(), id))?;
                    value.write(output).and_then(|()| output.write_field_end())?;
                }
                output.write_field_stop().and_then(|()| output.write_struct_end())
            }
            Self::List(kind, items) => {
                output.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output)).and_then(|()| output.write_list_end())
            }
            Self::Map([keys, values], entries) => {
                output.write_map_begin(&TMapIdentifier::new(*keys, *values, entries.len() as i32))?;
                entries.iter().try_for_each(|(key, value)| key.write(output).and_then(|()| value.write(output)))?;
                output.write_map_end()
            }
        }
    }
}
