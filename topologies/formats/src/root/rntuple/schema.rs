//! RNTuple's tree of fields, as flat columns of numbers and of lists.

use super::envelope::Reader;
use crate::error::Result;
use crate::page::{Order, Stored};
use crate::root::buffer::garbled;
use crate::{Field, FieldKind};

const NESTING_MAX: usize = 16;
const PLAIN: u16 = 0;
const COLLECTION: u16 = 1;
const RECORD: u16 = 2;

/// How a column's elements are stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Elements {
    Bits,
    Numbers(Stored, Order),
    Halves(Order),
    /// Where each list ends. Split ones are stored as steps.
    Ends(Stored, Order),
    /// The highest bits of single-precision numbers.
    Truncated,
    /// Steps between two bounds.
    Quantised(f64, f64),
    Other,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct ColumnType {
    pub elements: Elements,
    pub bits: u16,
    /// Whether it was added after the first rows were written.
    pub is_deferred: bool,
}

/// A field's columns. Each is a list of representations, of which a cluster has one.
#[derive(Debug, Clone, Default)]
pub(super) struct Place {
    pub list: Option<List>,
    pub values: Vec<usize>,
}

#[derive(Debug, Clone)]
pub(super) enum List {
    Ends(Vec<usize>),
    Fixed(u32),
}

struct Node {
    name: String,
    type_name: String,
    role: u16,
    repeats: Option<u64>,
    children: Vec<usize>,
    columns: Vec<usize>,
    /// Whether another field presents its columns.
    is_projected_from: bool,
}

#[derive(Default)]
pub(super) struct Description {
    nodes: Vec<Node>,
    top: Vec<usize>,
    pub columns: Vec<ColumnType>,
}

fn elements(code: u16, bits: u16, range: (f64, f64)) -> Elements {
    use Order::{Little, Split, SplitZigzag};
    use Stored::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let (elements, usual_bits) = match code {
        0x00 => (Elements::Bits, 1),
        0x02 | 0x03 => (Elements::Numbers(I8, Little), 8),
        0x0b => (Elements::Halves(Little), 16),
        0x17 => (Elements::Halves(Split), 16),
        0x1c => (Elements::Truncated, bits.clamp(10, 31)),
        0x1d => (Elements::Quantised(range.0, range.1), bits.clamp(1, 32)),
        _ => {
            let (make, stored, order): (fn(_, _) -> _, Stored, _) = match code {
                0x04..=0x0a => {
                    (Elements::Numbers, [U8, I16, U16, I32, U32, I64, U64][usize::from(code - 0x04)], Little)
                }
                0x0c | 0x0d => (Elements::Numbers, [F32, F64][usize::from(code - 0x0c)], Little),
                0x0e | 0x0f => (Elements::Ends, [U32, U64][usize::from(code - 0x0e)], Little),
                0x11 | 0x13 | 0x15 => (Elements::Numbers, [I16, I32, I64][usize::from(code - 0x11) / 2], SplitZigzag),
                0x12 | 0x14 | 0x16 => (Elements::Numbers, [U16, U32, U64][usize::from(code - 0x12) / 2], Split),
                0x18 | 0x19 => (Elements::Numbers, [F32, F64][usize::from(code - 0x18)], Split),
                0x1a | 0x1b => (Elements::Ends, [U32, U64][usize::from(code - 0x1a)], Split),
                _ => return Elements::Other,
            };
            (make(stored, order), 8 * stored.width() as u16)
        }
    };
    if bits == usual_bits { elements } else { Elements::Other }
}

impl Description {
    /// Adds the fields and the columns of the header, or of the footer's extension.
    pub fn extend(&mut self, mut lists: Reader) -> Result<()> {
        const REPETITIVE: u16 = 1;
        const PROJECTED: u16 = 2;
        const DEFERRED: u16 = 1;
        const HAS_RANGE: u16 = 2;
        if lists.is_empty() {
            return Ok(());
        }
        let mut sources = Vec::new();
        for (mut field, _) in lists.frames()? {
            let (_versions, parent, role, flags) = (field.take(8)?, field.u32()? as usize, field.u16()?, field.u16()?);
            let (name, type_name, _alias, _description) =
                (field.string()?, field.string()?, field.string()?, field.string()?);
            let repeats = (flags & REPETITIVE != 0).then(|| field.u64()).transpose()?;
            sources.extend((flags & PROJECTED != 0).then(|| field.u32()).transpose()?);
            let id = self.nodes.len();
            if parent == id { &mut self.top } else { &mut self.node(parent)?.children }.push(id);
            let (children, columns) = Default::default();
            self.nodes.push(Node { name, type_name, role, repeats, children, columns, is_projected_from: false });
        }
        sources
            .into_iter()
            .try_for_each(|source| self.node(source as usize).map(|node| node.is_projected_from = true))?;
        for (mut column, _) in lists.frames()? {
            let (code, bits, field, flags, _representation) =
                (column.u16()?, column.u16()?, column.u32()?, column.u16()?, column.u16()?);
            let is_deferred = flags & DEFERRED != 0 && column.i64()? != 0;
            let range = if flags & HAS_RANGE != 0 { (column.f64()?, column.f64()?) } else { (f64::NAN, f64::NAN) };
            let id = self.columns.len();
            self.node(field as usize)?.columns.push(id);
            self.columns.push(ColumnType { elements: elements(code, bits, range), bits, is_deferred });
        }
        for (mut alias, _) in lists.frames()? {
            let column =
                Some(alias.u32()? as usize).filter(|&column| column < self.columns.len()).ok_or_else(garbled)?;
            self.node(alias.u32()? as usize)?.columns.push(column);
        }
        Ok(())
    }

    fn node(&mut self, id: usize) -> Result<&mut Node> {
        self.nodes.get_mut(id).ok_or_else(garbled)
    }

    pub fn fields(&self) -> Vec<(Field, Place)> {
        let mut fields = Vec::new();
        self.top.iter().for_each(|&id| self.add_fields(id, "", None, 0, &mut fields));
        fields
    }

    fn add_fields(&self, id: usize, outer: &str, list: Option<List>, depth: usize, fields: &mut Vec<(Field, Place)>) {
        let node = &self.nodes[id];
        // The items of a list are called `_0`, and a base class `:_0`.
        let is_nameless = depth > 0 && ["_0", ":_0"].contains(&&node.name[..]);
        let name = [outer, if is_nameless { "" } else { &node.name }].join(".").trim_matches('.').to_owned();
        let all_are = |test: fn(&Elements) -> bool| {
            !node.columns.is_empty() && node.columns.iter().all(|&column| test(&self.columns[column].elements))
        };
        let inner = match (node.role, node.repeats.and_then(|repeats| u32::try_from(repeats).ok()), &list) {
            _ if depth > NESTING_MAX || node.children.is_empty() => None,
            (RECORD | PLAIN, None, _) => Some(list.clone()),
            (PLAIN, Some(length @ 1..), None) => Some(Some(List::Fixed(length))),
            (COLLECTION, None, None) if all_are(|elements| matches!(elements, Elements::Ends(..))) => {
                Some(Some(List::Ends(node.columns.clone())))
            }
            _ => None,
        };
        if let Some(list) = inner {
            return node
                .children
                .iter()
                .for_each(|&child| self.add_fields(child, &name, list.clone(), depth + 1, fields));
        }
        let is_number = all_are(|elements| !matches!(elements, Elements::Ends(..) | Elements::Other));
        let is_count =
            all_are(|elements| matches!(elements, Elements::Ends(..))) && node.type_name.contains("Cardinality");
        let stored = match node.columns.first().map(|&column| self.columns[column].elements) {
            _ if node.repeats.is_some() => None,
            _ if is_count && list.is_none() => Some(Stored::U32),
            _ if !is_number => None,
            _ if node.type_name == "double" => Some(Stored::F64),
            Some(Elements::Bits) => Some(Stored::Flag),
            Some(Elements::Numbers(stored, _)) => Some(stored),
            _ => Some(Stored::F32),
        };
        // A converted tree has each list twice, in a nameless collection and under its old name.
        if !(node.is_projected_from && name.starts_with("_collection")) {
            let (type_name, kind) =
                stored.map_or((&node.type_name[..], FieldKind::Other), |stored| (stored.name(), stored.kind()));
            fields.push((
                Field::new(name, type_name, kind, list.is_some()),
                Place { list, values: node.columns.clone() },
            ));
        }
    }
}
