//! Finds each field's nodes and buffers among those of a batch.

use arrow_schema::{DataType, Schema, UnionMode};

use crate::page::Stored;
use crate::{Field, FieldKind};

/// The place of one array among the nodes and buffers of a batch.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Slot {
    pub node: usize,
    /// Its first buffer, not counting the extra ones of the `views` arrays before it.
    pub buffer: usize,
    pub views: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum ListKind {
    Offsets(Stored),
    Fixed(u32),
}

#[derive(Debug, Clone, Default)]
pub(super) struct Place {
    pub structs: Vec<Slot>,
    pub list: Option<(Slot, ListKind)>,
    pub values: Slot,
    pub stored: Option<Stored>,
    pub is_half: bool,
}

pub(super) fn fields(schema: &Schema) -> Vec<(Field, Place)> {
    let (mut next, mut fields) = (Slot::default(), Vec::new());
    for field in schema.fields() {
        add_fields(field.name(), field.data_type(), Place::default(), &mut next, &mut fields);
    }
    fields
}

fn add_fields(name: &str, data_type: &DataType, mut place: Place, next: &mut Slot, fields: &mut Vec<(Field, Place)>) {
    let (slot, (buffers, children)) = (*next, parts(data_type));
    let list = match data_type {
        DataType::List(_) => Some(ListKind::Offsets(Stored::I32)),
        DataType::LargeList(_) => Some(ListKind::Offsets(Stored::I64)),
        &DataType::FixedSizeList(_, length @ 1..) => Some(ListKind::Fixed(length as u32)),
        _ => None,
    };
    if let DataType::Struct(members) = data_type {
        (next.node, next.buffer) = (next.node + 1, next.buffer + buffers);
        place.structs.push(slot);
        for member in members {
            add_fields(&format!("{name}.{}", member.name()), member.data_type(), place.clone(), next, fields);
        }
    } else if let (Some(kind), None) = (list, place.list) {
        (next.node, next.buffer) = (next.node + 1, next.buffer + buffers);
        add_fields(name, children[0], Place { list: Some((slot, kind)), ..place }, next, fields);
    } else {
        pass_over(data_type, next);
        let (stored, is_half) = (stored(data_type), *data_type == DataType::Float16);
        let type_name = stored.map_or_else(|| data_type.to_string().to_lowercase(), |stored| stored.name().to_owned());
        let field = Field::new(
            name.to_owned(),
            &type_name,
            stored.map_or(FieldKind::Other, Stored::kind),
            place.list.is_some(),
        );
        fields.push((field, Place { values: slot, stored, is_half, ..place }));
    }
}

fn pass_over(data_type: &DataType, next: &mut Slot) {
    let (buffers, children) = parts(data_type);
    let views = usize::from(matches!(data_type, DataType::Utf8View | DataType::BinaryView));
    *next = Slot { node: next.node + 1, buffer: next.buffer + buffers, views: next.views + views };
    children.into_iter().for_each(|child| pass_over(child, next));
}

/// The number of an array's own buffers, and the types of its children.
fn parts(data_type: &DataType) -> (usize, Vec<&DataType>) {
    match data_type {
        DataType::Null => (0, Vec::new()),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary | DataType::LargeBinary => (3, Vec::new()),
        DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => (2, vec![item.data_type()]),
        DataType::ListView(item) | DataType::LargeListView(item) => (3, vec![item.data_type()]),
        DataType::FixedSizeList(item, _) => (1, vec![item.data_type()]),
        DataType::Struct(members) => (1, members.iter().map(|member| member.data_type()).collect()),
        DataType::Union(members, mode) => {
            (1 + usize::from(*mode == UnionMode::Dense), members.iter().map(|(_, member)| member.data_type()).collect())
        }
        DataType::RunEndEncoded(ends, values) => (0, vec![ends.data_type(), values.data_type()]),
        _ => (2, Vec::new()),
    }
}

fn stored(data_type: &DataType) -> Option<Stored> {
    Some(match data_type {
        DataType::Boolean => Stored::Flag,
        DataType::Int8 => Stored::I8,
        DataType::UInt8 => Stored::U8,
        DataType::Int16 => Stored::I16,
        DataType::UInt16 => Stored::U16,
        DataType::Int32 => Stored::I32,
        DataType::UInt32 => Stored::U32,
        DataType::Int64 => Stored::I64,
        DataType::UInt64 => Stored::U64,
        DataType::Float16 | DataType::Float32 => Stored::F32,
        DataType::Float64 => Stored::F64,
        _ => return None,
    })
}
