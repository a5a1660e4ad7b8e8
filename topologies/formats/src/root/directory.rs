//! The keys of a ROOT file, through all its directories.

use std::collections::BTreeMap;

use super::buffer::{Buffer, garbled};
use super::payload::Payload;
use crate::error::Result;
use crate::source::Source;
use crate::{Notes, ReadError};

/// From this version on, a file's header has 64-bit positions.
pub(super) const LARGE_FILE: u32 = 1_000_000;
/// The same for a key or a directory.
pub(super) const LARGE_RECORD: u16 = 1000;
/// The metadata of a tree with ten million baskets is smaller.
const OBJECT_BYTES_MAX: u64 = 256 << 20;
const KEYS_MAX: usize = 1 << 20;
const NESTING_MAX: usize = 16;

/// What stands before each object in a file.
#[derive(Debug, Clone)]
pub(super) struct Key {
    /// With the key itself.
    stored_bytes: u32,
    object_bytes: u32,
    pub length: u16,
    cycle: u16,
    pub seek: u64,
    pub class: String,
    name: String,
}

impl Key {
    pub fn read(buffer: &mut Buffer) -> Result<Self> {
        let (stored_bytes, is_large) = (buffer.u32()?, buffer.u16()? > LARGE_RECORD);
        let (object_bytes, _date, length, cycle) = (buffer.u32()?, buffer.u32()?, buffer.u16()?, buffer.u16()?);
        let (seek, _directory) = (buffer.seek(is_large)?, buffer.seek(is_large)?);
        let (class, name, _title) = (buffer.string()?, buffer.string()?, buffer.string()?);
        Ok(Self { stored_bytes, object_bytes, length, cycle, seek, class, name })
    }

    /// The object of a key that is at `seek`.
    pub fn payload(&self, source: &Source, seek: u64) -> Result<Payload> {
        let stored = self.stored_bytes.checked_sub(self.length.into()).ok_or_else(garbled)?;
        Payload::new(source, seek.saturating_add(self.length.into()), stored.into(), self.object_bytes.into())
    }

    pub fn object(&self, source: &Source) -> Result<arrow_buffer::Buffer> {
        self.payload(source, self.seek)?.whole(OBJECT_BYTES_MAX)
    }
}

/// The latest cycle of each key, by its path.
#[derive(Default)]
pub(super) struct Contents {
    pub keys: BTreeMap<String, Key>,
    keys_seen: usize,
}

impl Contents {
    pub fn read(source: &Source) -> Result<Self> {
        let header = source.read(0, 64)?;
        let header = &mut Buffer::new(&header[4..], 0);
        let (is_large, first) = (header.u32()? >= LARGE_FILE, header.u32()?);
        source.range(0, header.seek(is_large)?)?;
        header.seek(is_large).and_then(|_free| header.take(8))?;
        let mut contents = Self::default();
        contents.add_directory(source, u64::from(first) + u64::from(header.u32()?), "", 0).map(|()| contents)
    }

    fn add_directory(&mut self, source: &Source, seek: u64, prefix: &str, depth: usize) -> Result<()> {
        let record = source.read_up_to(seek, 42)?;
        let record = &mut Buffer::new(&record, 0);
        let (is_large, _dates, list_bytes, _name_bytes) =
            (record.u16()? > LARGE_RECORD, record.take(8)?, record.u32()?, record.u32()?);
        let (_own, _parent, list) = (record.seek(is_large)?, record.seek(is_large)?, record.seek(is_large)?);
        if list == 0 && depth == 0 {
            let way_out = "wait for its writer, or open it in ROOT with the option UPDATE to recover it";
            return Err(ReadError::Unusable(format!("it was not closed; {way_out}")));
        }
        if list == 0 {
            return Ok(());
        }
        let list = source.read(list, u64::from(list_bytes).min(OBJECT_BYTES_MAX))?;
        let list = &mut Buffer::new(&list, 0);
        for _ in 0..Key::read(list).and_then(|_own| list.u32())? {
            let key = Key::read(list)?;
            self.keys_seen += 1;
            // A directory that holds itself would never end.
            if self.keys_seen > KEYS_MAX || depth > NESTING_MAX {
                let limit = format!("{KEYS_MAX} keys or {NESTING_MAX} levels of directories");
                return Err(ReadError::Unusable(format!(
                    "it has more than {limit}; copy the tree to a file of its own"
                )));
            }
            let path = format!("{prefix}{}", key.name);
            if key.class.starts_with("TDirectory") {
                self.add_directory(source, key.seek.saturating_add(key.length.into()), &format!("{path}/"), depth + 1)?;
            } else if self.keys.get(&path).is_none_or(|known| known.cycle < key.cycle) {
                self.keys.insert(path, key);
            }
        }
        Ok(())
    }

    /// Gale's notes are strings beside the tree.
    pub fn notes(&self, source: &Source, tree: &str) -> Result<Notes> {
        let prefix = format!("{}gale.", &tree[..tree.rfind('/').map_or(0, |slash| slash + 1)]);
        let notes = self.keys.iter().filter(|(path, key)| path.starts_with(&prefix) && key.class == "TObjString");
        let note = |(_, key): (_, &Key)| {
            let object = key.object(source)?;
            let object = &mut Buffer::new(&object, 0);
            object.class().and_then(|_| object.skip_tobject())?;
            Ok((key.name.clone(), object.string()?))
        };
        notes.map(note).collect()
    }
}
