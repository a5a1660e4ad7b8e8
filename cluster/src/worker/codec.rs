//! Batches and acks as protobuf messages. Buffers are lent to the encoder, and copied once on arrival to align them.

use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
use gale_engine::remote::{News, Parcel};
use gale_engine::{Batch, Column, Value};

use crate::wire;
use crate::wire::column::Type;
use crate::wire::value::Content;

fn lend<T: Pod>(values: impl std::ops::Deref<Target = [T]> + Send + 'static) -> Bytes {
    struct Lent<V>(V);
    impl<T: Pod, V: std::ops::Deref<Target = [T]>> AsRef<[u8]> for Lent<V> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }
    Bytes::from_owner(Lent(values))
}

fn numbers<T: Pod>(bytes: &[u8]) -> Vec<T> {
    bytemuck::try_cast_slice(bytes).map_or_else(|_| bytemuck::pod_collect_to_vec(bytes), <[T]>::to_vec)
}

fn put_value(value: &Value, all: &mut Vec<wire::Value>) {
    let content = match value {
        Value::Null => None,
        Value::Bool(truth) => Some(Content::Truth(*truth)),
        Value::Int(number) => Some(Content::Integer(*number)),
        Value::Float(number) => Some(Content::Real(*number)),
        Value::Str(text) => Some(Content::Text(text.clone())),
        Value::Big(digits) => Some(Content::Big(digits.clone())),
        Value::List(items) => Some(Content::List(items.len() as u32)),
        Value::Map(entries) => Some(Content::Map(entries.len() as u32)),
    };
    all.push(wire::Value { content });
    match value {
        Value::List(items) => items.iter().for_each(|item| put_value(item, all)),
        Value::Map(entries) => entries.iter().for_each(|(key, value)| {
            all.push(wire::Value { content: Some(Content::Text(key.clone())) });
            put_value(value, all);
        }),
        _ => {}
    }
}

fn take_value(all: &mut std::vec::IntoIter<wire::Value>) -> Option<Value> {
    Some(match all.next()?.content {
        None => Value::Null,
        Some(Content::Truth(truth)) => Value::Bool(truth),
        Some(Content::Integer(number)) => Value::Int(number),
        Some(Content::Real(number)) => Value::Float(number),
        Some(Content::Text(text)) => Value::Str(text),
        Some(Content::Big(digits)) => Value::Big(digits),
        Some(Content::List(count)) => Value::List((0..count).map(|_| take_value(all)).collect::<Option<_>>()?),
        Some(Content::Map(count)) => {
            let entry = |_| if let Value::Str(key) = take_value(all)? { Some((key, take_value(all)?)) } else { None };
            Value::Map((0..count).map(entry).collect::<Option<_>>()?)
        }
    })
}

fn encode_column(column: &Column) -> wire::Column {
    struct Text(Arc<String>);
    impl AsRef<[u8]> for Text {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }
    let of = |kind: Type, data| wire::Column { r#type: kind.into(), data, ..Default::default() };
    let nested = |kind, bounds, items: &Column| wire::Column {
        bounds,
        items: Some(Box::new(encode_column(items))),
        ..of(kind, Bytes::new())
    };
    match column.clone() {
        Column::I8(values) => of(Type::I8, lend(values)),
        Column::I32(values) => of(Type::I32, lend(values)),
        Column::I64(values) => of(Type::I64, lend(values)),
        Column::F32(values) => of(Type::F32, lend(values)),
        Column::F64(values) => of(Type::F64, lend(values)),
        Column::Str { offsets, text } => {
            wire::Column { bounds: lend(offsets), ..of(Type::Str, Bytes::from_owner(Text(text))) }
        }
        Column::Constant { value, rows } => {
            wire::Column { bounds: lend(vec![rows]), ..of(Type::Constant, lend(vec![value])) }
        }
        Column::Runs { ends, values } => nested(Type::Runs, lend(ends), &values),
        Column::List { offsets, values } => nested(Type::List, lend(offsets), &values),
        Column::Any(values) => {
            let mut column = of(Type::Any, Bytes::new());
            values.iter().for_each(|value| put_value(value, &mut column.values));
            column
        }
    }
}

fn decode_column(column: wire::Column) -> Option<Column> {
    let (kind, wire::Column { data, bounds, items, values, .. }) = (Type::try_from(column.r#type).ok()?, column);
    let bounds = || numbers::<u32>(&bounds);
    Some(match kind {
        Type::I8 => numbers::<i8>(&data).into(),
        Type::I32 => numbers::<i32>(&data).into(),
        Type::I64 => numbers::<i64>(&data).into(),
        Type::F32 => numbers::<f32>(&data).into(),
        Type::F64 => numbers::<f64>(&data).into(),
        Type::Str => Column::Str { offsets: bounds().into(), text: Arc::new(str::from_utf8(&data).ok()?.to_owned()) },
        Type::Constant => Column::Constant { value: *numbers(&data).first()?, rows: *bounds().first()? },
        Type::Runs => Column::runs(bounds().into(), decode_column(*items?)?),
        Type::List => Column::list(bounds().into(), decode_column(*items?)?),
        Type::Any => {
            let mut values = values.into_iter();
            Column::Any(Arc::new(std::iter::from_fn(|| take_value(&mut values)).collect()))
        }
    })
}

impl From<Parcel> for wire::Parcel {
    fn from(Parcel { component, index, tasks, input, source_task, batch, spans, anchors }: Parcel) -> Self {
        let ([component, index, tasks, input], columns) =
            ([component, index, tasks, input].map(|number| number as u32), batch.columns());
        Self {
            component,
            index,
            tasks,
            input,
            source_task,
            columns: columns.iter().map(encode_column).collect(),
            spans: lend(spans),
            anchors: lend(anchors),
        }
    }
}

impl wire::Parcel {
    pub(super) fn decode(self) -> Option<Parcel> {
        let [component, index, tasks, input] =
            [self.component, self.index, self.tasks, self.input].map(|number| number as usize);
        let batch = Batch::new(self.columns.into_iter().map(decode_column).collect::<Option<Vec<_>>>()?);
        let (source_task, spans, anchors) = (self.source_task, numbers(&self.spans), numbers(&self.anchors));
        Some(Parcel { component, index, tasks, input, source_task, batch, spans, anchors })
    }
}

impl From<News> for wire::News {
    fn from(News { spout, edges, rest }: News) -> Self {
        Self { spout, edges: lend(edges), rest: rest.into() }
    }
}

impl From<wire::News> for News {
    fn from(wire::News { spout, edges, rest }: wire::News) -> Self {
        Self { spout, edges: numbers(&edges), rest: rest.into() }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn every_kind_of_column_arrives_as_it_was_sent() {
        let deep = (0..120).fold(Value::Float(f64::INFINITY), |inner, _| Value::List(vec![inner, Value::Null]));
        let map = Value::Map([("größe".to_owned(), deep), (String::new(), Value::Big("-1".repeat(30)))].into());
        let columns = vec![
            vec![-1i8, 2].into(),
            vec![0i32, i32::MIN, 7].into(),
            vec![i64::MAX, 0].into(),
            vec![0.1f32, -0.0].into(),
            Column::Str { offsets: vec![0, 2, 2].into(), text: Arc::new("φ".to_owned()) },
            Column::Any(Arc::new(vec![map, Value::Bool(false), Value::Int(0), Value::Str(String::new())])),
            Column::Constant { value: -5, rows: 2 },
            Column::runs(vec![2].into(), vec![1e300].into()),
            Column::list(
                vec![0, 0, 3].into(),
                Column::from(vec![1.0f64, 2.0, 3.0, 4.0]).take(std::slice::from_ref(&(1..4))),
            ),
        ];
        for column in columns {
            let bytes = encode_column(&column).encode_to_vec();
            assert_eq!(decode_column(wire::Column::decode(&bytes[..]).unwrap()), Some(column));
        }
    }
}
