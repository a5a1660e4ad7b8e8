//! Reads the serialised `TTree`, `TBranch` and `TLeaf` classes.

use crate::error::Result;
use crate::page::Stored;
use crate::root::buffer::{Buffer, Object, garbled};
use crate::root::directory::Key;
use crate::{Field, FieldKind, ReadError};

const ROWS_MAX: u64 = 1 << 40;
const NESTING_MAX: usize = 16;
const BRANCHES_MAX: usize = 1 << 17;

/// How the values of one entry are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Single,
    Fixed(u32),
    /// As many as the basket's offsets say.
    Counted,
    /// The same, after a header.
    Vector,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Basket {
    /// Its place in the file, and its size there.
    Own(u64, u32),
    /// Its place among the tree's bytes.
    Embedded(usize),
}

pub(super) struct Branch {
    /// `None` if they are not numbers.
    pub values: Option<(Stored, Shape)>,
    pub entries: u64,
    pub compression: u32,
    pub baskets: Vec<Basket>,
    /// The first entry of each basket.
    pub starts: Vec<u64>,
}

fn check_version(class: &str, version: u16, known: std::ops::RangeInclusive<u16>) -> Result<()> {
    let way_out =
        if version < *known.start() { "write it again with hadd" } else { "update Gale, or convert it to Parquet" };
    let problem =
        || ReadError::Unusable(format!("it has version {version} of {class}, which Gale does not know; {way_out}"));
    known.contains(&version).then_some(()).ok_or_else(problem)
}

/// The number of entries, and the branches that hold values.
pub(super) fn read_tree(bytes: &[u8], key: &Key) -> Result<(u64, Vec<(Field, Branch)>)> {
    let tree = &mut Buffer::new(bytes, key.length.into());
    if key.class != "TTree" {
        tree.class()?;
    }
    let (version, _) = tree.class()?;
    check_version("TTree", version, 16..=20)?;
    // TNamed, TAttLine, TAttFill and TAttMarker.
    (0..4).try_for_each(|_| tree.skip_class())?;
    let (entries, since) = (tree.u64()?, |first: u16, bytes: usize| if version >= first { bytes } else { 0 });
    tree.take(3 * 8 + since(18, 8) + 8 + 3 * 4 + since(17, 4))?;
    let cluster_ranges = if version >= 19 { Some(tree.u32()? as usize) } else { None };
    tree.take(5 * 8 + since(18, 8))?;
    cluster_ranges
        .iter()
        .try_for_each(|&count| tree.counted(count, 8).and_then(|_| tree.counted(count, 8)).map(drop))?;
    if version >= 20 {
        tree.skip_class()?;
    }
    let mut reader = Reader { found: Vec::new(), visits: 0, bytes_left: bytes.len() };
    tree.array()?.into_iter().try_for_each(|(_, branch)| reader.add(branch, "", 0))?;
    if entries > ROWS_MAX { Err(garbled()) } else { Ok((entries, reader.found)) }
}

struct Reader {
    found: Vec<(Field, Branch)>,
    /// A damaged tree may refer to one branch many times. These bound the work and the memory.
    visits: usize,
    bytes_left: usize,
}

impl Reader {
    /// `owner` is the name of the top branch that this one is in.
    fn add(&mut self, Object { class, members: mut branch }: Object, owner: &str, depth: usize) -> Result<()> {
        self.visits += 1;
        if self.visits > BRANCHES_MAX || depth > NESTING_MAX {
            let limit = format!("{BRANCHES_MAX} branches or {NESTING_MAX} levels of them");
            return Err(ReadError::Unusable(format!("it has more than {limit}; copy those that are needed")));
        }
        let element_version = match class {
            b"TBranch" => None,
            b"TBranchElement" => Some(branch.class()?.0),
            _ => return Ok(()),
        };
        let (version, end) = branch.class()?;
        check_version("TBranch", version, 10..=13)?;
        let (name, _fill) = (branch.name()?, branch.skip_class()?);
        let (compression, _sizes, written, _entry) =
            (branch.u32()?, branch.take(8)?, branch.u32()? as usize, branch.u64()?);
        if version >= 13 {
            branch.skip_class()?;
        }
        let (_offset, slots, _split, entries) = (branch.u32()?, branch.u32()? as usize, branch.u32()?, branch.u64()?);
        branch.take(if version >= 11 { 3 * 8 } else { 2 * 8 })?;
        let (children, leaves, embedded) = (branch.array()?, branch.array()?, branch.array()?);
        let (sizes, starts, seeks) = (branch.counted(slots, 4)?, branch.counted(slots, 8)?, branch.counted(slots, 8)?);
        self.bytes_left = self.bytes_left.checked_sub(starts.len() + name.len()).ok_or_else(garbled)?;
        // The members of a split object may lack its name.
        let name = if name.starts_with(owner) { name } else { format!("{}.{name}", owner.trim_end_matches('.')) };
        if !children.is_empty() {
            let owner = if depth == 0 { &name } else { owner };
            return children.into_iter().try_for_each(|(_, child)| self.add(child, owner, depth + 1));
        }
        let is_elsewhere = !branch.string()?.is_empty();
        branch.at = end;
        let (type_name, values) = match (&leaves[..], element_version) {
            _ if is_elsewhere => ("baskets in another file".to_owned(), None),
            ([(_, leaf)], None) => leaf_type(leaf)?,
            ([(_, leaf)], Some(version)) => element_type(branch, version, leaf)?,
            _ => ("a list of leaves".to_owned(), None),
        };
        let [mut sizes, mut starts, mut seeks] = [sizes, starts, seeks].map(|array| Buffer::new(array, 0));
        let mut branch = Branch { values, entries, compression, baskets: Vec::new(), starts: Vec::new() };
        for index in 0..slots.min(written.saturating_add(1)) {
            let (size, start, seek) = (sizes.u32()?, starts.u64()?, seeks.u64()?);
            let in_tree =
                || embedded.iter().find(|(at, _)| *at == index).map(|(_, basket)| Basket::Embedded(basket.members.at));
            if let Some(basket) = if index < written && seek != 0 { Some(Basket::Own(seek, size)) } else { in_tree() } {
                branch.baskets.push(basket);
                branch.starts.push(start);
            }
        }
        if !branch.starts.is_sorted() {
            return Err(garbled());
        }
        let (kind, is_list) =
            values.map_or((FieldKind::Other, false), |(stored, shape)| (stored.kind(), shape != Shape::Single));
        let name = name.split('[').next().unwrap_or_default().to_owned();
        self.found
            .push((Field::new(name, values.map_or(&type_name[..], |values| values.0.name()), kind, is_list), branch));
        Ok(())
    }
}

/// How a leaf repeats, unless it has two dimensions; whether it has no sign; and its own class's members.
fn read_leaf<'a>(leaf: &Object<'a>) -> Result<(Option<Shape>, bool, Buffer<'a>)> {
    let mut leaf = leaf.members;
    let (_, (_, end), _name) = (leaf.class()?, leaf.class()?, leaf.skip_class()?);
    let (length, _, is_unsigned, is_counted) = (leaf.u32()?, leaf.take(9)?, leaf.u8()? != 0, leaf.u32()? != 0);
    let shape = match (is_counted, length) {
        (false, 1) => Some(Shape::Single),
        (false, 2..) => Some(Shape::Fixed(length)),
        (true, 1) => Some(Shape::Counted),
        _ => None,
    };
    leaf.at = end;
    Ok((shape, is_unsigned, leaf))
}

/// The name of a type, and how it is read if it can be.
type Type = (String, Option<(Stored, Shape)>);

fn leaf_type(leaf: &Object) -> Result<Type> {
    let (shape, is_unsigned, _) = read_leaf(leaf)?;
    let integer = |signed, unsigned| Some(if is_unsigned { unsigned } else { signed });
    let stored = match leaf.class {
        b"TLeafO" => Some(Stored::Flag),
        b"TLeafB" => integer(Stored::I8, Stored::U8),
        b"TLeafS" => integer(Stored::I16, Stored::U16),
        b"TLeafI" => integer(Stored::I32, Stored::U32),
        b"TLeafL" | b"TLeafG" => integer(Stored::I64, Stored::U64),
        b"TLeafF" => Some(Stored::F32),
        b"TLeafD" => Some(Stored::F64),
        _ => None,
    };
    let name = match leaf.class {
        b"TLeafC" => "text".into(),
        _ if stored.is_some() => "an array of arrays".into(),
        other => String::from_utf8_lossy(other),
    };
    Ok((name.into_owned(), stored.zip(shape)))
}

/// ROOT's codes and names for the types of numbers.
const NUMBERS: [(Stored, &[i32], &[&str]); 11] = [
    (Stored::Flag, &[18], &["bool", "Bool_t"]),
    (Stored::I8, &[1], &["char", "signed char", "Char_t", "int8_t"]),
    (Stored::U8, &[11], &["unsigned char", "UChar_t", "uint8_t"]),
    (Stored::I16, &[2], &["short", "Short_t"]),
    (Stored::U16, &[12], &["unsigned short", "UShort_t"]),
    (Stored::I32, &[3, 6], &["int", "Int_t"]),
    (Stored::U32, &[13], &["unsigned int", "UInt_t"]),
    (Stored::I64, &[4, 16], &["long", "long long", "Long_t", "Long64_t"]),
    (Stored::U64, &[14, 17], &["unsigned long", "unsigned long long", "ULong_t", "ULong64_t"]),
    (Stored::F32, &[5], &["float", "Float_t"]),
    (Stored::F64, &[8], &["double", "Double_t"]),
];

/// The type of a `TBranchElement`, given its own members.
fn element_type(mut element: Buffer, version: u16, leaf: &Object) -> Result<Type> {
    /// The kinds of branch that hold one member of each object of a `TClonesArray` or a collection.
    const MEMBER_OF_EACH: [i32; 2] = [31, 41];
    const FIXED_ARRAY: i32 = 20;
    let ((shape, _, mut leaf), class) = (read_leaf(leaf)?, element.string()?);
    let (member, code) = (leaf.i32()?, leaf.i32()?);
    let item = ["vector<", "ROOT::VecOps::RVec<"].iter().find_map(|container| class.strip_prefix(container));
    if let Some(item) = item.filter(|_| member < 0).and_then(|rest| rest.split([',', '>']).next()) {
        let stored = NUMBERS.iter().find(|number| number.2.contains(&item.trim())).map(|number| number.0);
        return Ok((class, stored.zip(Some(Shape::Vector))));
    }
    let (_parent, _clones, _checksum) = (element.string()?, element.string()?, element.u32()?);
    let (_class_version, _member, kind) =
        (element.take(if version >= 10 { 2 } else { 4 })?, element.i32()?, element.i32()?);
    let (code, shape) = match shape {
        Some(Shape::Fixed(_)) if kind == 0 => (code.wrapping_sub(FIXED_ARRAY), shape),
        Some(Shape::Single) if kind == 0 => (code, shape),
        Some(Shape::Counted) if MEMBER_OF_EACH.contains(&kind) => (code, shape),
        _ => (code, None),
    };
    let stored = NUMBERS.iter().find(|number| number.1.contains(&code)).map(|number| number.0);
    Ok((if member < 0 { class } else { format!("a member of {class}") }, stored.zip(shape)))
}
