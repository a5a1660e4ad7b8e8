//! The primitives under the pool and the mailboxes. Unit tests swap in Shuttle's, which tries many interleavings.

#[cfg(not(test))]
pub(super) use std::{sync::atomic, thread, thread_local};

#[cfg(not(test))]
pub(super) use parking_lot::Mutex;
#[cfg(test)]
pub(super) use shuttle::{sync::atomic, thread, thread_local};

#[cfg(test)]
#[derive(Debug, Default)]
pub(super) struct Mutex<T>(shuttle::sync::Mutex<T>);

#[cfg(test)]
impl<T> Mutex<T> {
    pub fn lock(&self) -> shuttle::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}
