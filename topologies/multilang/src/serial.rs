//! A map for ids that count up.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Neighbouring ids stay neighbours in memory, which counts where children keep emptying the cache.
pub(crate) type SerialMap<T> = HashMap<u64, T, BuildHasherDefault<Serial>>;

#[derive(Default)]
pub(crate) struct Serial(u64);

impl Hasher for Serial {
    /// The table takes its slot from the low bits, and tells entries apart by the top seven.
    fn finish(&self) -> u64 {
        self.0 ^ self.0 << 57
    }

    fn write_u64(&mut self, id: u64) {
        self.0 = id;
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("ids are numbers")
    }
}
