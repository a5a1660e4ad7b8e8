//! The commit ledger, which turns at-least-once processing into exactly-once results.
//!
//! A split has one live attempt at a time. Its results are staged under that attempt, and count only when every tree
//! of the attempt is acked. Whatever arrives for any other attempt is dropped. Committed parts leave in the order of
//! their splits, so the output does not depend on parallelism or on faults.

mod journal;
mod store;
mod tally;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

pub(crate) use self::journal::{JournalReader, JournalWriter};
pub(crate) use self::store::{Store, Stored};
pub(crate) use self::tally::{Spectra, Tally};
use crate::Error;
use crate::error::Result;
use crate::input::{KeyOrder, Origin, Split};
use crate::plan::Attempt;

/// No split is handed out while the collector is this far behind with parts that it could take.
const BACKLOG_BYTES_MAX: usize = 4 << 20;
/// Nor one this far past a split that is not committed yet, divided by the number of spectra that each holds.
const LEAD_SPLITS_MAX: usize = 8192;

/// What a batch of staged columns is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Holds {
    /// With the position of the first.
    Candidates { selection: usize, first: (i64, i32) },
    /// Records in the order of their keys.
    Fragments,
    /// Each one's row, and its number of tracks.
    PassedEvents,
}

/// The results of one attempt.
pub(crate) struct Part {
    pub tally: Tally,
    /// In any order.
    pub batches: Vec<(Holds, Stored)>,
    /// Known once it is committed.
    pub order: KeyOrder,
}

/// Each part has its own lock, so that staging does not hold up other splits. It is empty once its attempt is over.
pub(crate) type Slot = Arc<Mutex<Option<Part>>>;

impl Part {
    pub fn slot(empty: &Tally) -> Slot {
        Arc::new(Mutex::new(Some(Self { tally: empty.clone(), batches: Vec::new(), order: KeyOrder::default() })))
    }

    fn bytes(&self) -> usize {
        self.batches.iter().map(|(_, stored)| stored.bytes()).sum()
    }
}

pub(crate) enum Claim {
    Split(Attempt, Split),
    /// The waker is woken when there may be one.
    Wait,
    Done,
}

/// What the components need of a ledger, which may be in another process.
pub(crate) trait Books: Send + Sync {
    fn store(&self) -> &Store;

    /// Begins an attempt at the first split that needs one.
    fn claim(&self, waker: &Waker) -> Claim;

    /// The reader that has this `waker` wants no split for now.
    fn withdraw(&self, _: &Waker) {}

    /// The results of `attempt` so far, if it is still live.
    fn slot(&self, attempt: Attempt) -> Option<Slot>;

    fn commit(&self, attempt: Attempt, order: KeyOrder);

    /// Drops the results of `attempt`, so that its split is tried again.
    fn give_back(&self, attempt: Attempt, has_failed: bool);

    /// As [`Books::give_back`], but fails the job with `cause` after too many attempts.
    fn abandon(&self, attempt: Attempt, cause: &dyn Display);

    /// Ends the job with `error`, unless it has failed already.
    fn fail(&self, error: Error);
}

pub(crate) struct Ledger {
    pub store: Store,
    /// What has stopped the topology, if that runs elsewhere.
    pub stopped_by: OnceLock<gale_engine::Error>,
    empty: Tally,
    attempts_max: u32,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each split that is not committed, with the number of attempts at it so far, and how many of those failed.
    splits: BTreeMap<u32, (Split, u32, u32)>,
    added: u32,
    unclaimed: BTreeSet<u32>,
    live: HashMap<Attempt, Slot>,
    committed: BTreeMap<u32, Part>,
    /// The first split that is not committed, and the first that the collector has not taken.
    first_open: u32,
    first_uncollected: u32,
    /// The size of the parts between those two.
    backlog_bytes: usize,
    waiting: Vec<Waker>,
    closed: bool,
    /// Set if the splits of files are for workers: the rows that those have committed.
    rows_elsewhere: Option<u64>,
    failure: Option<Error>,
}

impl Ledger {
    pub fn new(empty: Tally, store: Store, attempts_max: u32) -> Self {
        Self {
            store,
            stopped_by: OnceLock::new(),
            empty,
            attempts_max,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    fn lead_max(&self) -> usize {
        (LEAD_SPLITS_MAX / self.empty.spectra.len()).max(256)
    }

    /// Runs `change`, and then lets waiting spouts look again.
    fn release<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let worth_waking = state.closed || !state.unclaimed.is_empty();
        let waiting = if worth_waking { std::mem::take(&mut state.waiting) } else { Vec::new() };
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
        result
    }

    pub fn add(&self, splits: impl IntoIterator<Item = Split>) {
        self.release(|state| {
            for split in splits {
                state.unclaimed.insert(state.added);
                state.splits.insert(state.added, (split, 0, 0));
                state.added += 1;
            }
        });
    }

    /// No more splits will be added, and all are collected.
    pub fn close(&self) {
        self.release(|state| state.closed = true);
    }

    /// Begins an attempt at the first split that needs one, if that is for this kind of reader.
    pub fn claim_for(&self, is_worker: bool, waker: &Waker) -> Claim {
        let state = &mut *self.state.lock();
        let may_start = |&split: &u32| {
            let lead = (split - state.first_uncollected) as usize;
            let is_for_workers = state.rows_elsewhere.is_some() && state.splits[&split].0.file.origin == Origin::File;
            is_worker == is_for_workers
                && state.failure.is_none()
                && state.backlog_bytes <= BACKLOG_BYTES_MAX
                && lead < self.lead_max()
        };
        let Some(split) = state.unclaimed.first().copied().filter(may_start) else {
            if !state.waiting.iter().any(|waiting| waiting.will_wake(waker)) {
                state.waiting.push(waker.clone());
            }
            return if state.closed { Claim::Done } else { Claim::Wait };
        };
        state.unclaimed.remove(&split);
        let (rows, attempts, failures) = state.splits.get_mut(&split).expect("it is not committed");
        if *failures == self.attempts_max {
            state.failure =
                Some(Error::Failed(format!("{rows} failed {failures} times; the last time, its reader crashed")));
            self.changed.notify_one();
            return Claim::Wait;
        }
        *attempts += 1;
        let attempt = Attempt { split, number: *attempts };
        state.live.insert(attempt, Part::slot(&self.empty));
        Claim::Split(attempt, rows.clone())
    }

    /// From now on the splits of files go only to workers.
    pub fn spread(&self) {
        self.state.lock().rows_elsewhere = Some(0);
    }

    /// The rows that workers have committed, if it has been spread.
    pub fn rows_elsewhere(&self) -> Option<u64> {
        self.state.lock().rows_elsewhere
    }

    /// Commits a part that a worker has staged.
    pub fn commit_whole(&self, attempt: Attempt, part: Part) {
        let (order, mut state) = (part.order, self.state.lock());
        let rows = state.splits.get(&attempt.split).map_or(0, |(split, ..)| split.rows.end - split.rows.start);
        state.rows_elsewhere = state.rows_elsewhere.map(|before| before + rows);
        state.live.entry(attempt).and_modify(|slot| *slot.lock() = Some(part));
        drop(state);
        self.commit(attempt, order);
    }

    /// Drops the results of `attempt`, so that its split is tried again. Returns the split if the attempt was live.
    fn reopen(&self, attempt: Attempt, has_failed: bool) -> Option<Split> {
        self.release(|state| {
            state.live.remove(&attempt)?;
            state.unclaimed.insert(attempt.split);
            let (split, _, failures) = state.splits.get_mut(&attempt.split)?;
            *failures += u32::from(has_failed);
            Some(split.clone())
        })
    }

    /// The next part in the order of the splits, if it is committed within `patience`.
    pub fn collect(&self, patience: Duration) -> Result<Option<Part>> {
        let mut state = self.state.lock();
        if state.failure.is_none() && state.first_uncollected == state.first_open {
            self.changed.wait_for(&mut state, patience);
        }
        drop(state);
        self.release(|state| {
            state.failure.clone().map_or(Ok(()), Err)?;
            let next = state.committed.remove(&state.first_uncollected);
            Ok(next.inspect(|part| {
                state.first_uncollected += 1;
                state.backlog_bytes -= part.bytes();
            }))
        })
    }
}

impl Books for Ledger {
    fn store(&self) -> &Store {
        &self.store
    }

    fn claim(&self, waker: &Waker) -> Claim {
        self.claim_for(false, waker)
    }

    fn slot(&self, attempt: Attempt) -> Option<Slot> {
        self.state.lock().live.get(&attempt).cloned()
    }

    fn commit(&self, attempt: Attempt, order: KeyOrder) {
        let state = &mut *self.state.lock();
        let Some(part) = state.live.remove(&attempt).and_then(|slot| slot.lock().take()) else { return };
        state.splits.remove(&attempt.split);
        state.committed.insert(attempt.split, Part { order, ..part });
        while let Some(part) = state.committed.get(&state.first_open) {
            state.backlog_bytes += part.bytes();
            state.first_open += 1;
        }
        // Parts with only counts can wait for the collector's next look, which spares it a wake-up for each.
        let waiting = (state.first_open - state.first_uncollected) as usize;
        if state.backlog_bytes > 0 || waiting >= self.lead_max() / 8 || state.first_open == state.added {
            self.changed.notify_one();
        }
    }

    fn give_back(&self, attempt: Attempt, has_failed: bool) {
        self.reopen(attempt, has_failed);
    }

    fn abandon(&self, attempt: Attempt, cause: &dyn Display) {
        let Some((split, _, failures)) = self.state.lock().splits.get(&attempt.split).cloned() else { return };
        if failures + 1 == self.attempts_max {
            self.fail(Error::Failed(format!("{split} failed {} times; the last time, {cause}", failures + 1)));
        }
        if let Some(split) = self.reopen(attempt, true).filter(|_| self.state.lock().failure.is_none()) {
            tracing::warn!("{split} will be read again: {cause}");
        }
    }

    fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.changed.notify_one();
    }
}
