//! One tree that is being written: its baskets, and at the end its branches.

use std::io;

use gale_engine::Column;

use super::objects::Objects;
use super::streamers::IO_FEATURES_CHECKSUM;
use super::{Names, Tail};
use crate::write::{Group, bytes, items, lengths};

/// A basket's own members count as part of its key.
const BASKET_HEADER_BYTES: usize = 19;
const BASKET_BYTES: u32 = 32_000;
/// ROOT's first guess at the entries of a basket whose entries differ in length.
const ENTRY_OFFSETS: u32 = 1000;
const NO_LIMIT: u64 = 1_000_000_000_000;

pub(super) struct Tree {
    name: String,
    branches: Vec<Branch>,
    /// The first entry of each basket, and then the end.
    starts: Vec<u64>,
}

struct Branch {
    name: String,
    field: usize,
    /// ROOT's letter for the type, and its width.
    letter: char,
    width: usize,
    role: Role,
    /// Where each basket is, and its size.
    baskets: Vec<(u64, u32)>,
    plain_bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Single,
    /// The lengths of the lists of the next branch, with the greatest so far.
    Counter(u32),
    List,
}

fn big_endian(column: &Column, out: &mut Vec<u8>) {
    fn swapped<const WIDTH: usize>(bytes: &[u8], out: &mut Vec<u8>) {
        out.extend(
            bytes
                .as_chunks::<WIDTH>()
                .0
                .iter()
                .flat_map(|value| std::array::from_fn::<_, WIDTH, _>(|at| value[WIDTH - 1 - at])),
        );
    }
    match bytes(column) {
        (bytes, 8) => swapped::<8>(bytes, out),
        (bytes, 4) => swapped::<4>(bytes, out),
        (bytes, _) => out.extend_from_slice(bytes),
    }
}

impl Tree {
    pub fn new(name: &str, fields: &[(String, Column)]) -> Self {
        let mut branches = Vec::new();
        for (field, (name, example)) in fields.iter().enumerate() {
            let branch = |name, letter, width, role| Branch {
                name,
                field,
                letter,
                width,
                role,
                baskets: Vec::new(),
                plain_bytes: 0,
            };
            let letter = match items(example) {
                Column::I8(_) => 'B',
                Column::I32(_) => 'I',
                Column::I64(_) => 'L',
                Column::F32(_) => 'F',
                _ => 'D',
            };
            let is_list = example.as_list().is_some();
            if is_list {
                let mut counter = format!("n{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
                while fields
                    .iter()
                    .map(|field| &field.0)
                    .chain(branches.iter().map(|known: &Branch| &known.name))
                    .any(|name| *name == counter)
                {
                    counter.push('_');
                }
                branches.push(branch(counter, 'I', 4, Role::Counter(0)));
            }
            branches.push(branch(
                name.clone(),
                letter,
                bytes(items(example)).1,
                if is_list { Role::List } else { Role::Single },
            ));
        }
        Self { name: name.to_owned(), branches, starts: vec![0] }
    }

    pub fn add_baskets(&mut self, group: &Group, tail: &mut Tail, directory: u64) -> io::Result<()> {
        let mut basket = Objects::new(0);
        for branch in &mut self.branches {
            let (parts, names) =
                (&group.columns[branch.field], Names { class: "TBasket", name: &branch.name, title: &self.name });
            basket.bytes.clear();
            if let Role::Counter(most) = &mut branch.role {
                *most = lengths(parts).fold(*most, u32::max);
                basket.bytes.extend(lengths(parts).flat_map(u32::to_be_bytes));
            } else {
                parts.iter().for_each(|part| big_endian(items(part), &mut basket.bytes));
            }
            let (mut start, mut entry_bytes) = (names.key_length(BASKET_HEADER_BYTES) as u32, branch.width as u32);
            let last = start + basket.bytes.len() as u32;
            if branch.role == Role::List {
                entry_bytes = group.rows as u32 + 1;
                basket.u32(entry_bytes);
                for length in lengths(parts) {
                    basket.u32(start);
                    start += length * branch.width as u32;
                }
                basket.u32(0);
            }
            let (seek, mut header) = (tail.end(), Objects::new(0));
            header.u16(3).u32(BASKET_BYTES.max(last)).u32(entry_bytes).u32(group.rows as u32).u32(last).raw(&[0]);
            let key = tail.add(names, directory, &header.bytes, &basket.bytes, true)?;
            branch.baskets.push((seek, (tail.end() - seek) as u32));
            branch.plain_bytes += (key.len() + basket.bytes.len()) as u64;
        }
        self.starts.push(self.entries() + group.rows as u64);
        Ok(())
    }

    fn entries(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// Adds the tree itself, and returns its key.
    pub fn finish(&self, tail: &mut Tail, directory: u64) -> io::Result<Vec<u8>> {
        let names = Names { class: "TTree", name: &self.name, title: "" };
        let (mut out, mut leaves) = (Objects::new(names.key_length(0)), Vec::new());
        let (plain, stored) = (
            self.branches.iter().map(|branch| branch.plain_bytes).sum(),
            self.branches.iter().map(Branch::stored_bytes).sum(),
        );
        // Each basket starts a cluster, which lets ROOT's threads share the file.
        let clusters = || self.starts.windows(2);
        out.class(20, |out| {
            out.named(&self.name, "").class(2, |line| line.u16(602).u16(1).u16(1));
            fill(out).class(2, |marker| marker.u16(1).u16(1).f32(1.0));
            out.u64(self.entries()).u64(plain).u64(stored).u64(stored).u64(stored).f64(1.0);
            out.u32(0).u32(25).u32(0).u32(ENTRY_OFFSETS).u32(clusters().len() as u32);
            out.u64(NO_LIMIT)
                .u64(NO_LIMIT)
                .u64(0)
                .u64(0)
                .u64(self.starts.get(1).map_or(0, |&first| first))
                .u64(1_000_000);
            clusters().fold(out.raw(&[1]), |out, cluster| out.u64(cluster[1] - 1));
            clusters().fold(out.raw(&[1]), |out, cluster| out.u64(cluster[1] - cluster[0]));
            io_features(out).array(&Vec::from_iter(0..self.branches.len()), |out, &number| {
                out.pointer("TBranch", 13, |out| self.branch(number, tail.setting(), &mut leaves, out));
            });
            // No aliases, index, friends, notes or references follow the leaves.
            out.array(&leaves, |out, &leaf| _ = out.u32(leaf)).raw(&[0; 7 * 4])
        });
        tail.add(names, directory, &[], &out.bytes, true)
    }

    fn branch<'a>(&self, number: usize, setting: u32, leaves: &mut Vec<u32>, out: &'a mut Objects) -> &'a mut Objects {
        let (branch, baskets) = (&self.branches[number], self.starts.len() as u32 - 1);
        let (title, counter, offsets) = match branch.role {
            Role::List => {
                (format!("{}[{}]", branch.name, self.branches[number - 1].name), leaves[number - 1], ENTRY_OFFSETS)
            }
            _ => (branch.name.clone(), 0, 0),
        };
        fill(out.named(&branch.name, &format!("{title}/{}", branch.letter)));
        io_features(out.u32(setting).u32(BASKET_BYTES).u32(offsets).u32(baskets).u64(self.entries()));
        out.u32(0)
            .u32(baskets + 1)
            .u32(0)
            .u64(self.entries())
            .u64(0)
            .u64(branch.plain_bytes)
            .u64(branch.stored_bytes());
        out.array::<()>(&[], |_, ()| {}).array(&[()], |out, ()| {
            leaves.push(out.reference());
            out.pointer(&format!("TLeaf{}", branch.letter), 1, |out| {
                let most = if let Role::Counter(most) = branch.role { Some(most) } else { None };
                out.class(2, |out| {
                    out.named(&branch.name, &title)
                        .u32(1)
                        .u32(branch.width as u32)
                        .u32(0)
                        .raw(&[most.is_some().into(), 0])
                        .u32(counter)
                });
                if let Some(most) = most { out.u32(0).u32(most) } else { out.raw(&[0; 16][..2 * branch.width]) }
            });
        });
        out.array::<()>(&[], |_, ()| {});
        branch.baskets.iter().fold(out.raw(&[1]), |out, &(_, bytes)| out.u32(bytes)).u32(0);
        self.starts.iter().fold(out.raw(&[1]), |out, &start| out.u64(start));
        branch.baskets.iter().fold(out.raw(&[1]), |out, &(seek, _)| out.u64(seek)).u64(0).string("")
    }
}

impl Branch {
    fn stored_bytes(&self) -> u64 {
        self.baskets.iter().map(|&(_, bytes)| u64::from(bytes)).sum()
    }
}

fn fill(out: &mut Objects) -> &mut Objects {
    out.class(2, |fill| fill.u16(0).u16(1001))
}

/// This class has no version, so its checksum stands in.
fn io_features(out: &mut Objects) -> &mut Objects {
    out.class(0, |features| features.u32(IO_FEATURES_CHECKSUM).raw(&[0]))
}
