//! Values to and from JSON, with whole numbers of any size kept exact.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde_json::value::RawValue;
use serde_json::{Error, from_str};

use super::{ToValue, Value, ValueRef};

const NESTING_MAX: usize = 100;

impl Value {
    /// The value of some JSON.
    pub fn from_json(json: &RawValue) -> Result<Self, Error> {
        parse(json.get(), 0)
    }
}

fn parse(json: &str, depth: usize) -> Result<Value, Error> {
    let inner = |json: &RawValue| parse(json.get(), depth + 1);
    Ok(match json.as_bytes()[0] {
        _ if depth > NESTING_MAX => return Err(Error::custom(format!("a value has over {NESTING_MAX} levels"))),
        b'n' => Value::Null,
        first @ (b't' | b'f') => Value::Bool(first == b't'),
        b'"' => Value::Str(from_str(json)?),
        b'[' => Value::List(from_str::<Vec<_>>(json)?.into_iter().map(inner).collect::<Result<_, _>>()?),
        b'{' => {
            let entries = from_str::<BTreeMap<String, _>>(json)?.into_iter();
            Value::Map(entries.map(|(name, json)| Ok((name, inner(json)?))).collect::<Result<_, Error>>()?)
        }
        _ if json.contains(['.', 'e', 'E']) => Value::Float(json.parse().map_err(Error::custom)?),
        _ => json.parse().map_or_else(|_| Value::Big(json.to_owned()), Value::Int),
    })
}

impl ValueRef<'_> {
    /// Appends it as JSON. That has no NaN or infinity, so those become null.
    pub fn write_json(self, out: &mut Vec<u8>) {
        fn plain(value: impl serde::Serialize, out: &mut Vec<u8>) {
            serde_json::to_writer(out, &value).expect("memory takes any plain value");
        }
        match self {
            Self::Null => plain((), out),
            Self::Bool(truth) => plain(truth, out),
            Self::Int(number) => plain(number, out),
            Self::Big(digits) => out.extend_from_slice(digits.as_bytes()),
            Self::Float(number) => plain(number, out),
            Self::Str(text) => plain(text, out),
            Self::List(items) => Self::write_json_list(items.iter().map(ToValue::to_value), out),
            Self::Items(column, row) => Self::write_json_list(column.items(row), out),
            Self::Map(entries) => {
                Self::write_json_map(entries.iter().map(|(name, value)| (&name[..], value.to_value())), out)
            }
        }
    }

    /// Appends `items` as a JSON array.
    pub fn write_json_list<'a>(items: impl Iterator<Item = ValueRef<'a>>, out: &mut Vec<u8>) {
        write_each(*b"[]", items, ValueRef::write_json, out);
    }

    /// Appends `entries` as a JSON object.
    pub fn write_json_map<'a>(entries: impl Iterator<Item = (&'a str, ValueRef<'a>)>, out: &mut Vec<u8>) {
        let write = |(name, value): (&str, ValueRef), out: &mut Vec<u8>| {
            ValueRef::Str(name).write_json(out);
            out.push(b':');
            value.write_json(out);
        };
        write_each(*b"{}", entries, write, out);
    }
}

fn write_each<T>(
    [open, close]: [u8; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    out.push(open);
    for (position, item) in items.enumerate() {
        out.extend((position > 0).then_some(b','));
        write(item, out);
    }
    out.push(close);
}

/// Serde has no whole numbers of any size, so there one is a map with a name that nobody else uses.
pub(super) mod big {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(digits: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("$gale.integer", digits)])
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Big {
            #[serde(rename = "$gale.integer")]
            digits: String,
        }
        Big::deserialize(deserializer).map(|big| big.digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_and_checkpoints_keep_every_value() {
        let text = r#"[null,true,-9223372036854775808,9223372036854775808,{"a\n😀":[-1000000000000000000000001]},1.0,0.1,"é"]"#;
        let value = Value::from_json(from_str(text).unwrap()).unwrap();
        assert_eq!(value.to_string(), text);
        assert_eq!(rmp_serde::from_slice::<Value>(&rmp_serde::to_vec(&value).unwrap()).unwrap(), value);
        assert!(Value::from_json(from_str(&("[".repeat(200) + &"]".repeat(200))).unwrap()).is_err());
    }
}
