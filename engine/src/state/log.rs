//! The checkpoint file of one component: a log of changed states, which is compacted now and then.
//!
//! Format version 1, with little-endian numbers:
//!
//! - The file is `gale-state`, the version in 2 bytes, and frames.
//! - A frame is its payload's length and XXH3 in 8 bytes each, the XXH3 of those 16 bytes, and the payload.
//! - A payload is changes. A change is the lengths of a key and of its state in 4 bytes each, the key, and the state as
//!   MessagePack. An empty state removes the key.
//!
//! Each frame is synced before the next is written, so only the last can be torn.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::Key;

const MAGIC: &[u8; 10] = b"gale-state";
const VERSION: u16 = 1;
const FILE_HEADER_BYTES: u64 = 12;
const FRAME_HEADER_BYTES: usize = 24;
/// The log is compacted when it has grown by this much, and to three times what it was after the last time.
const GROWTH_BYTES_MIN: u64 = 16 << 20;
const COMPACT_FRAME_BYTES: usize = 1 << 20;

pub(super) type Entries = HashMap<Key, Box<[u8]>>;

pub(super) fn put_change(payload: &mut Vec<u8>, key: &[u8], state: &[u8]) {
    for part in [key, state] {
        payload.extend(u32::try_from(part.len()).expect("a state is smaller than 4 GiB").to_le_bytes());
    }
    payload.extend_from_slice(key);
    payload.extend_from_slice(state);
}

fn write_frame(file: &mut File, payload: &[u8]) -> io::Result<()> {
    let header = [payload.len() as u64, xxh3_64(payload)].map(u64::to_le_bytes);
    file.write_all(&[header.as_flattened(), &xxh3_64(header.as_flattened()).to_le_bytes()].concat())?;
    file.write_all(payload)
}

pub(super) struct Log {
    path: PathBuf,
    file: File,
    compacted_bytes: u64,
    /// Held for as long as the log is open. The log itself is replaced when it is compacted.
    _lock: File,
    /// For a worker: the file that is there for as long as no other has taken over.
    lease: Option<PathBuf>,
}

/// Keeps other runs away from the log at `path`. The workers of one run share the lock.
pub(super) fn lock(path: &Path, take: fn(&File) -> Result<(), TryLockError>) -> io::Result<File> {
    fs::create_dir_all(path.parent().expect("it is in a folder"))?;
    let lock = File::options().read(true).append(true).create(true).open(path.with_extension("lock"))?;
    take(&lock).map(|()| lock).map_err(|error| match error {
        TryLockError::WouldBlock => {
            io::Error::other("another run is using it; stop that one, or choose another gale.state.dir")
        }
        TryLockError::Error(error) => error,
    })
}

impl Log {
    /// Any component's id makes a plain file name of its own.
    pub fn path(folder: &Path, component: &str) -> PathBuf {
        let escape = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
                char::from(byte).into()
            } else {
                format!("%{byte:02X}")
            }
        };
        folder.join(component.bytes().map(escape).collect::<String>() + ".state")
    }

    /// Starts a log with these `entries`, in place of any that is there. That also drops a torn frame.
    pub fn create(path: &Path, entries: &Entries, lock: File, lease: Option<PathBuf>) -> io::Result<Self> {
        let mut file = write_anew(path, entries)?;
        let log = Self { path: path.to_owned(), compacted_bytes: file.stream_position()?, file, _lock: lock, lease };
        log.check_lease().map(|()| log)
    }

    /// Opening the file makes a network file system ask its server.
    fn check_lease(&self) -> io::Result<()> {
        let lost = |error| io::Error::other(format!("another worker has taken over its keys ({error})"));
        self.lease.iter().try_for_each(|lease| File::open(lease).map(drop).map_err(lost))
    }

    pub fn append(&mut self, changes: &[u8]) -> io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        write_frame(&mut self.file, changes).and_then(|()| self.file.sync_data()).and_then(|()| self.check_lease())
    }

    pub fn compact_if_due(&mut self) -> io::Result<()> {
        if self.file.stream_position()? >= (3 * self.compacted_bytes).max(self.compacted_bytes + GROWTH_BYTES_MIN) {
            self.file = write_anew(&self.path, &read(&File::open(&self.path)?)?)?;
            self.compacted_bytes = self.file.stream_position()?;
        }
        Ok(())
    }
}

fn write_anew(path: &Path, entries: &Entries) -> io::Result<File> {
    let (partial, mut payload) = (path.with_extension("partial"), Vec::new());
    let mut file = File::create(&partial)?;
    file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
    for (key, state) in entries {
        put_change(&mut payload, &key.0, state);
        if payload.len() >= COMPACT_FRAME_BYTES {
            write_frame(&mut file, &std::mem::take(&mut payload))?;
        }
    }
    write_frame(&mut file, &payload)?;
    // With this empty frame after them, damage to the states above cannot pass for a torn write.
    write_frame(&mut file, &[])?;
    file.sync_data()?;
    fs::rename(partial, path)?;
    File::open(path.parent().expect("it is in a folder"))?.sync_all()?;
    Ok(file)
}

pub(super) fn read(file: &File) -> io::Result<Entries> {
    let (size, mut reader, mut header) =
        (file.metadata()?.len(), BufReader::new(file), [0; FILE_HEADER_BYTES as usize]);
    if size < FILE_HEADER_BYTES || reader.read_exact(&mut header).map(|()| !header.starts_with(MAGIC))? {
        return Err(io::Error::other(
            "this is not a checkpoint of Gale's; move it away, or choose another gale.state.dir",
        ));
    }
    let version = u16::from_le_bytes([header[10], header[11]]);
    if version != VERSION {
        return Err(io::Error::other(format!(
            "it has format version {version}, and this Gale reads version {VERSION}; use a newer Gale"
        )));
    }
    let (mut entries, mut payload, mut start) = (Entries::new(), Vec::new(), FILE_HEADER_BYTES);
    while let Some(left) = (size - start).checked_sub(FRAME_HEADER_BYTES as u64) {
        let damaged = || {
            io::Error::other(format!(
                "it is damaged at byte {start}; restore it from a copy, or move it away to start afresh"
            ))
        };
        let mut header = [[0; 8]; 3];
        reader.read_exact(header.as_flattened_mut())?;
        let [length, checksum, header_checksum] = header.map(u64::from_le_bytes);
        if header_checksum != xxh3_64(header[..2].as_flattened()) {
            // After a power cut, a file can be longer than what reached the disk. The rest then reads as zeros.
            let only_zeros = header == [[0; 8]; 3] && reader.bytes().all(|byte| byte.is_ok_and(|byte| byte == 0));
            return if only_zeros { Ok(entries) } else { Err(damaged()) };
        }
        payload.resize(length.min(left) as usize, 0);
        reader.read_exact(&mut payload)?;
        if length > left || xxh3_64(&payload) != checksum {
            return if length >= left { Ok(entries) } else { Err(damaged()) };
        }
        apply(&payload, &mut entries).ok_or_else(damaged)?;
        start += FRAME_HEADER_BYTES as u64 + length;
    }
    Ok(entries)
}

pub(super) fn apply(mut payload: &[u8], entries: &mut Entries) -> Option<()> {
    while !payload.is_empty() {
        let mut length = || Some(u32::from_le_bytes(payload.split_off(..4)?.try_into().ok()?) as usize);
        let (key_bytes, state_bytes) = (length()?, length()?);
        let (key, state) = (Key(payload.split_off(..key_bytes)?.into()), payload.split_off(..state_bytes)?);
        match state {
            [] => entries.remove(&key),
            _ => entries.insert(key, state.into()),
        };
    }
    Some(())
}
