//! The states of one task's keys.

use std::any::Any;

use hashbrown::HashTable;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Key;
use super::log::put_change;
use crate::data::hash;
use crate::{ComponentError, Result, Tuple};

/// A step of a checkpoint ends after about this many bytes.
const CHANGES_BYTES: usize = 128 << 10;

const WARM_UP_KEYS: usize = 64;

struct Entry<S> {
    key: Key,
    hash: u64,
    changed: bool,
    state: S,
}

/// The states of one key group.
pub(super) struct Group<S> {
    entries: HashTable<Entry<S>>,
    /// Since the last checkpoint: the hashes of the entries that have changed, and the keys that are gone.
    changed: Vec<u64>,
    removed: Vec<Key>,
}

impl<S> Default for Group<S> {
    fn default() -> Self {
        Self { entries: HashTable::new(), changed: Vec::new(), removed: Vec::new() }
    }
}

impl<S> Group<S> {
    pub fn restore(stored: Vec<(Key, Box<[u8]>)>) -> Result<Self, rmp_serde::decode::Error>
    where
        S: DeserializeOwned,
    {
        let mut entries = HashTable::with_capacity(stored.len());
        for (key, state) in stored {
            let entry = Entry { hash: key.hash(), key, changed: false, state: rmp_serde::from_slice(&state)? };
            entries.insert_unique(entry.hash, entry, |entry| entry.hash);
        }
        Ok(Self { entries, ..Self::default() })
    }

    fn has_changes(&self) -> bool {
        !(self.changed.is_empty() && self.removed.is_empty())
    }
}

/// A [`Group`], whatever its type of state. It is written as the log stores it.
pub(super) trait AnyGroup: Any + Send {
    /// What has changed since the last call.
    fn put_changes(&mut self, bytes: &mut Vec<u8>) -> Result;

    fn put_all(&self, bytes: &mut Vec<u8>) -> Result;
}

impl<S: Serialize> Entry<S> {
    fn put(&self, bytes: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Result {
        scratch.clear();
        rmp_serde::encode::write_named(scratch, &self.state).map_err(ComponentError::fatal)?;
        put_change(bytes, &self.key.0, scratch);
        Ok(())
    }
}

impl<S: Serialize + Send + 'static> AnyGroup for Group<S> {
    fn put_changes(&mut self, bytes: &mut Vec<u8>) -> Result {
        let mut scratch = Vec::new();
        // A key that was removed and came back is among the changed ones too, so removals go first.
        self.removed.drain(..).for_each(|key| put_change(bytes, &key.0, &[]));
        for hash in self.changed.drain(..) {
            for entry in self.entries.iter_hash_mut(hash).filter(|entry| entry.hash == hash && entry.changed) {
                entry.put(bytes, &mut scratch)?;
                entry.changed = false;
            }
        }
        Ok(())
    }

    fn put_all(&self, bytes: &mut Vec<u8>) -> Result {
        let mut scratch = Vec::new();
        self.entries.iter().try_for_each(|entry| entry.put(bytes, &mut scratch))
    }
}

/// The states of all keys that one task owns.
pub struct States<S> {
    first_group: usize,
    groups: Vec<Group<S>>,
    /// Whether changes are noted for checkpoints, and whether there may be any.
    is_durable: bool,
    any_changed: bool,
    scratch: Key,
}

impl<S> States<S> {
    pub(super) fn new(first_group: usize, groups: Vec<Group<S>>, is_durable: bool) -> Self {
        Self {
            first_group,
            any_changed: groups.iter().any(Group::has_changes),
            groups,
            is_durable,
            scratch: Key::default(),
        }
    }

    pub(super) fn into_groups(self) -> impl Iterator<Item = (usize, Group<S>)> {
        (self.first_group..).zip(self.groups)
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.groups.iter().map(|group| group.entries.len()).sum()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each key with its state, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &S)> {
        self.groups.iter().flat_map(|group| &group.entries).map(|entry| (&entry.key, &entry.state))
    }

    /// Lets `keep` change each state, and forgets those for which it returns false.
    pub fn retain(&mut self, mut keep: impl FnMut(&Key, &mut S) -> bool) {
        self.any_changed = self.is_durable;
        for Group { entries, changed, removed } in &mut self.groups {
            entries.retain(|entry| {
                if self.is_durable && !std::mem::replace(&mut entry.changed, true) {
                    changed.push(entry.hash);
                }
                let kept = keep(&entry.key, &mut entry.state);
                removed.extend((self.is_durable && !kept).then(|| entry.key.clone()));
                kept
            });
        }
    }

    /// Draws the states of the first few `hashes` into cache, and returns how many. In a loop this short the waits for
    /// memory overlap, which they do not between the calls to a bolt.
    #[inline(never)]
    pub(crate) fn warm_up(&self, hashes: &[u64]) -> usize {
        let some = &hashes[..hashes.len().min(WARM_UP_KEYS)];
        let first_candidate =
            |&hash: &u64| self.groups[hash::key_group(hash) - self.first_group].entries.iter_hash(hash).next();
        std::hint::black_box(
            some.iter().filter_map(first_candidate).fold(0, |sum, entry| sum ^ entry.hash ^ entry.key.0.len() as u64),
        );
        some.len()
    }

    /// Calls `change` with the state of the tuple's key, and forgets the state if it is then spent.
    #[inline(always)]
    pub(crate) fn update<R>(
        &mut self,
        tuple: &Tuple,
        is_spent: impl Fn(&S) -> bool,
        change: impl FnOnce(&mut S) -> R,
    ) -> R
    where
        S: Default,
    {
        let value = |field: usize| tuple.at(field).expect("the key is among the fields");
        let (fields, scratch) = (&tuple.origin.key[..], &mut self.scratch);
        let first = value(fields[0]);
        let hash = tuple.hashes.first().copied().unwrap_or_else(|| hash::of(fields.iter().map(|&field| value(field))));
        let group = &mut self.groups[hash::key_group(hash) - self.first_group];
        let is_key = |entry: &Entry<S>| {
            entry.hash == hash
                && entry.key.is_just(&first).filter(|_| fields.len() == 1).unwrap_or_else(|| {
                    scratch.encode(fields.iter().map(|&field| value(field)));
                    entry.key == *scratch
                })
        };
        let mut slot = match group.entries.find_entry(hash, is_key) {
            Ok(slot) => slot,
            Err(absent) => {
                scratch.encode(fields.iter().map(|&field| value(field)));
                let entry = Entry { key: Key(scratch.0[..].into()), hash, changed: false, state: S::default() };
                absent.into_table().insert_unique(hash, entry, |entry| entry.hash)
            }
        };
        let entry = slot.get_mut();
        if self.is_durable && !entry.changed {
            (entry.changed, self.any_changed) = (true, true);
            group.changed.push(hash);
        }
        let result = change(&mut entry.state);
        if is_spent(&entry.state) {
            let (entry, _) = slot.remove();
            group.removed.extend(self.is_durable.then_some(entry.key));
        }
        result
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.any_changed
    }

    /// The changes to some groups, from `next` on, as the log stores them. Also says whether they were the last groups.
    pub(crate) fn take_changes(&mut self, next: &mut usize) -> Result<(Vec<u8>, bool)>
    where
        S: Serialize + Send + 'static,
    {
        let mut bytes = Vec::new();
        self.any_changed &= *next > 0;
        while let Some(group) = self.groups.get_mut(*next).filter(|_| bytes.len() < CHANGES_BYTES) {
            group.put_changes(&mut bytes)?;
            *next += 1;
        }
        Ok((bytes, *next == self.groups.len()))
    }
}
