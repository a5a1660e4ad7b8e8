//! Writes tables as TTrees. Every position has 64 bits, so there is one layout whatever the file's size.

mod objects;
mod streamers;
mod tree;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use xxhash_rust::xxh64::xxh64;

use self::objects::Objects;
use self::tree::Tree;
use super::directory::{LARGE_FILE, LARGE_RECORD};
use crate::codec::Encoder;
use crate::write::{Group, GroupWriter};
use crate::{Compression, Notes, Schema};

/// The layout is that of ROOT 6.24.
const ROOT_VERSION: u32 = 62_400;
/// The first key comes after the file's header.
const FIRST: u64 = 100;
/// The first day of ROOT's calendar. The true date would make two runs differ.
const DATE: u32 = 1 << 22 | 1 << 17;
const DIRECTORY_BYTES: usize = 60;
const BLOCK_BYTES_MAX: usize = 0xff_ffff;
const FILE_NAME: &str = "gale";

/// The end of the file, to which keys are added.
struct Tail {
    file: File,
    /// Where `pending` goes.
    written: u64,
    pending: Vec<u8>,
    compression: Compression,
    encoder: Encoder,
    room: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Names<'a> {
    class: &'a str,
    name: &'a str,
    title: &'a str,
}

impl Names<'_> {
    /// The length of their key, after which come `extra` bytes that count as part of it.
    fn key_length(self, extra: usize) -> usize {
        let mut names = Objects::new(0);
        names.string(self.class).string(self.name).string(self.title);
        34 + names.bytes.len() + extra
    }
}

impl Tail {
    fn end(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    fn setting(&self) -> u32 {
        match self.compression {
            Compression::Zlib => 101,
            Compression::Lz4 => 401,
            Compression::Zstd => 501,
            _ => 0,
        }
    }

    /// The blocks of `object`, unless they would be no smaller.
    fn compress(&mut self, object: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let mut blocks = Vec::new();
        for block in object.chunks(BLOCK_BYTES_MAX).filter(|_| self.compression != Compression::None) {
            let Some(packed) = self.encoder.compress(block, &mut self.room)? else { return Ok(None) };
            let (mark, sum) = match self.compression {
                Compression::Lz4 => (b"L4\x01", xxh64(packed, 0).to_be_bytes().to_vec()),
                Compression::Zstd => (b"ZS\x01", Vec::new()),
                _ => (b"ZL\x08", Vec::new()),
            };
            let sizes = [sum.len() + packed.len(), block.len()].map(usize::to_le_bytes);
            blocks.extend([mark, &sizes[0][..3], &sizes[1][..3], &sum, packed].concat());
        }
        Ok(Some(blocks).filter(|blocks| (1..object.len()).contains(&blocks.len())))
    }

    /// Adds an object of the directory at `parent`, and returns its key.
    fn add(
        &mut self,
        names: Names,
        parent: u64,
        extra: &[u8],
        object: &[u8],
        may_compress: bool,
    ) -> io::Result<Vec<u8>> {
        let packed = if may_compress { self.compress(object)? } else { None };
        let (stored, length, mut key) =
            (packed.as_deref().unwrap_or(object), names.key_length(extra.len()), Objects::new(0));
        let too_long = |_| io::Error::other("a name or a basket is too long for ROOT");
        let total = i32::try_from(length + object.len()).map(|_| length + stored.len()).map_err(too_long)?;
        key.u32(total as u32).u16(LARGE_RECORD + 4).u32(object.len() as u32).u32(DATE);
        key.u16(i16::try_from(length).map_err(too_long)? as u16).u16(1).u64(self.end()).u64(parent);
        key.string(names.class).string(names.name).string(names.title).raw(extra);
        self.pending.extend_from_slice(&key.bytes);
        self.pending.extend_from_slice(stored);
        Ok(key.bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.pending)?;
        self.written = self.end();
        self.pending.clear();
        Ok(())
    }
}

struct Directory {
    name: String,
    /// Where its key is, and where its record is.
    seek: u64,
    record: u64,
    keys: Vec<Vec<u8>>,
}

impl Directory {
    /// Adds its list of keys, and fills in its record.
    fn finish(&self, tail: &mut Tail) -> io::Result<()> {
        let (list, is_top) = (tail.end(), self.seek == FIRST);
        let names = Names { class: if is_top { "TFile" } else { "TDirectory" }, name: &self.name, title: "" };
        let keys = [(self.keys.len() as u32).to_be_bytes().to_vec(), self.keys.concat()].concat();
        tail.add(names, self.seek, &[], &keys, false).and_then(|_| tail.flush())?;
        let mut record = Objects::new(0);
        record
            .u16(LARGE_RECORD + 5)
            .u32(DATE)
            .u32(DATE)
            .u32((tail.end() - list) as u32)
            .u32((self.record - self.seek) as u32);
        record.u64(self.seek).u64(if is_top { 0 } else { FIRST }).u64(list).u16(1);
        tail.file.write_all_at(&record.bytes, self.record)
    }
}

pub(crate) struct RootWriter {
    tail: Tail,
    /// The file's own comes first.
    directories: Vec<Directory>,
    /// Each with its directory.
    trees: Vec<(Tree, usize)>,
}

impl RootWriter {
    pub fn new(file: File, tables: &[Schema], compression: Compression) -> io::Result<Self> {
        let (pending, encoder) = (vec![0; FIRST as usize], Encoder::new(compression, true));
        let tail = Tail { file, written: 0, pending, compression, encoder, room: Vec::new() };
        let mut writer = Self { tail, directories: Vec::new(), trees: Vec::new() };
        writer.add_directory("TFile", FILE_NAME, Objects::new(0).string(FILE_NAME).string("").bytes.clone())?;
        for Schema { name, fields } in tables {
            let (directory, name) = match name.split_once('/') {
                Some((directory, name)) => (writer.add_directory("TDirectory", directory, Vec::new())?, name),
                None => (0, &name[..]),
            };
            writer.trees.push((Tree::new(name, fields), directory));
        }
        Ok(writer)
    }

    /// Leaves room for its record after the bytes `before` it, and returns its number.
    fn add_directory(&mut self, class: &str, name: &str, mut before: Vec<u8>) -> io::Result<usize> {
        let (seek, parent) = (self.tail.end(), self.directories.first().map_or(0, |top| top.seek));
        before.resize(before.len() + DIRECTORY_BYTES, 0);
        let key = self.tail.add(Names { class, name, title: "" }, parent, &[], &before, false)?;
        self.directories.iter_mut().take(1).for_each(|top| top.keys.push(key.clone()));
        let record = self.tail.end() - DIRECTORY_BYTES as u64;
        self.directories.push(Directory { name: name.to_owned(), seek, record, keys: Vec::new() });
        Ok(self.directories.len() - 1)
    }
}

impl GroupWriter for RootWriter {
    fn write(&mut self, table: usize, group: &Group) -> io::Result<()> {
        let (tree, directory) = &mut self.trees[table];
        tree.add_baskets(group, &mut self.tail, self.directories[*directory].seek)?;
        self.tail.flush()
    }

    fn finish(self: Box<Self>, notes: &[Notes]) -> io::Result<()> {
        let Self { mut tail, mut directories, trees } = *self;
        for ((tree, directory), notes) in trees.iter().zip(notes) {
            let directory = &mut directories[*directory];
            directory.keys.push(tree.finish(&mut tail, directory.seek)?);
            for (name, text) in notes {
                let mut note = Objects::new(0);
                note.class(1, |note| note.tobject().string(text));
                let names = Names { class: "TObjString", name, title: "" };
                directory.keys.push(tail.add(names, directory.seek, &[], &note.bytes, true)?);
            }
        }
        directories.iter().try_for_each(|directory| directory.finish(&mut tail))?;
        let (classes, names) =
            (tail.end(), Names { class: "TList", name: "StreamerInfo", title: "Doubly linked list" });
        tail.add(names, FIRST, &[], &streamers::describe_classes(names.key_length(0)), true)?;
        // The one free segment starts after its own record.
        let (free, names) = (tail.end(), Names { class: "TFile", name: FILE_NAME, title: "" });
        let end = free + names.key_length(18) as u64;
        let mut segment = Objects::new(0);
        segment.u16(LARGE_RECORD + 1).u64(end).u64(end.next_multiple_of(2_000_000_000) + 2_000_000_000);
        tail.add(names, FIRST, &[], &segment.bytes, false).and_then(|_| tail.flush())?;
        let mut header = Objects::new(0);
        header
            .raw(b"root")
            .u32(LARGE_FILE + ROOT_VERSION)
            .u32(FIRST as u32)
            .u64(end)
            .u64(free)
            .u32((end - free) as u32)
            .u32(1);
        header.u32((directories[0].record - FIRST) as u32).raw(&[8]).u32(tail.setting());
        header.u64(classes).u32((free - classes) as u32).u16(1);
        tail.file.write_all_at(&header.bytes, 0)
    }
}
