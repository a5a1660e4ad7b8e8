//! The ledger as the components in a worker see it.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;

use gale_engine::Registry;
use parking_lot::Mutex;

use super::{Call, Grant, Share, put};
use crate::error::Result;
use crate::input::{KeyOrder, Split};
use crate::ledger::{Books, Claim, Part, Slot, Store, Tally};
use crate::plan::{Attempt, Plan};
use crate::{Error, components};

/// A commit has its part with it.
type Letter = (Call, Option<Part>);

/// One worker's stand-in for a job's ledger.
pub struct Branch {
    store: Store,
    empty: Tally,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// To the dealer, and how many lines there have been.
    line: Option<Sender<Letter>>,
    lines: u64,
    /// The readers that wait for a split, the splits that they have been granted, and those that are asked for.
    hungry: Vec<Waker>,
    granted: VecDeque<(Attempt, Split)>,
    asked: usize,
    live: HashMap<Attempt, Slot>,
}

impl State {
    fn call(&self, call: Call, part: Option<Part>) {
        if let Some(line) = &self.line {
            _ = line.send((call, part));
        }
    }

    /// A split for each hungry reader, and no more: one that lay here would hold up the whole job.
    fn balance(&mut self) {
        while self.granted.len() > self.hungry.len()
            && let Some((attempt, _)) = self.granted.pop_back()
        {
            self.call(Call::GiveBack(attempt, false), None);
        }
        while self.line.is_some() && self.asked + self.granted.len() < self.hungry.len() {
            self.asked += 1;
            self.call(Call::Want, None);
        }
    }

    /// What the last line had granted has gone to others.
    fn replace_line(&mut self, line: Option<Sender<Letter>>) {
        let (lines, hungry) = (self.lines + 1, std::mem::take(&mut self.hungry));
        *self = Self { line, lines, hungry, ..Self::default() };
        self.balance();
    }
}

impl Branch {
    /// Checks that this `node` sees the job's inputs, and returns the code of its components too.
    pub fn open(Share { args, wiring, limits, files }: Share, node: &str) -> Result<(Arc<Self>, Registry)> {
        for (path, bytes) in files {
            let problem = match std::fs::File::open(&path).and_then(|file| file.metadata()) {
                Ok(metadata) if metadata.len() == bytes => continue,
                Ok(metadata) => format!("it has {} bytes there, and {bytes} here", metadata.len()),
                Err(error) => error.to_string(),
            };
            let way_out =
                format!("put the inputs where every node has them under one name, or run `gale drain {node}`");
            return Err(Error::in_file(
                Path::new(&path),
                format!("the node {node} does not see it ({problem}); {way_out}"),
            ));
        }
        let (plan, scratch) =
            (Arc::new(Plan::new(args)?), limits.scratch_dir.clone().unwrap_or_else(std::env::temp_dir));
        let branch = Arc::new(Self {
            store: Store::new(scratch, limits.staging_bytes()),
            empty: Tally::empty(&plan),
            state: Mutex::default(),
        });
        Ok((branch.clone(), components::registry(&plan, branch, wiring, &limits)))
    }

    /// Works for the [`Dealer`](super::Dealer) at the other end, until that is lost or calls again.
    pub fn serve(&self, mut reader: impl Read, writer: impl Write + Send) {
        let ((line, calls), mut state) = (channel(), self.state.lock());
        state.replace_line(Some(line));
        let number = state.lines;
        drop(state);
        let own_state = || Some(self.state.lock()).filter(|state| state.lines == number);
        std::thread::scope(|scope| {
            scope.spawn(|| self.send(calls, writer));
            while let Ok(Grant { attempt, file, rows }) = rmp_serde::from_read(&mut reader)
                && let Some(mut state) = own_state()
            {
                state.granted.push_back((attempt, Split { file, rows }));
                state.asked -= 1;
                state.balance();
                let hungry = state.hungry.clone();
                drop(state);
                hungry.into_iter().for_each(Waker::wake);
            }
            own_state().into_iter().for_each(|mut state| state.replace_line(None));
        });
    }

    fn send(&self, calls: Receiver<Letter>, mut line: impl Write) -> io::Result<()> {
        while let Ok(first) = calls.recv() {
            for (call, part) in [first].into_iter().chain(calls.try_iter()) {
                put(&mut line, &call).and_then(|()| part.map_or(Ok(()), |part| part.send(&mut line, &self.store)))?;
            }
            line.flush()?;
        }
        Ok(())
    }

    fn settle(&self, attempt: Attempt, call: impl FnOnce(Part) -> Letter) {
        let state = &mut *self.state.lock();
        let part = state.live.remove(&attempt).and_then(|slot| slot.lock().take());
        part.map(call).into_iter().for_each(|(call, part)| state.call(call, part));
    }
}

impl Books for Branch {
    fn store(&self) -> &Store {
        &self.store
    }

    fn claim(&self, waker: &Waker) -> Claim {
        let state = &mut *self.state.lock();
        state.hungry.retain(|hungry| !hungry.will_wake(waker));
        let Some((attempt, split)) = state.granted.pop_front() else {
            state.hungry.push(waker.clone());
            state.balance();
            return Claim::Wait;
        };
        state.live.insert(attempt, Part::slot(&self.empty));
        state.balance();
        Claim::Split(attempt, split)
    }

    fn withdraw(&self, waker: &Waker) {
        let state = &mut *self.state.lock();
        state.hungry.retain(|hungry| !hungry.will_wake(waker));
        state.balance();
    }

    fn slot(&self, attempt: Attempt) -> Option<Slot> {
        self.state.lock().live.get(&attempt).cloned()
    }

    fn commit(&self, attempt: Attempt, order: KeyOrder) {
        self.settle(attempt, |part| (Call::Commit(attempt), Some(Part { order, ..part })));
    }

    fn give_back(&self, attempt: Attempt, has_failed: bool) {
        self.settle(attempt, |_| (Call::GiveBack(attempt, has_failed), None));
    }

    fn abandon(&self, attempt: Attempt, cause: &dyn Display) {
        self.settle(attempt, |_| (Call::Abandon(attempt, cause.to_string()), None));
    }

    fn fail(&self, error: Error) {
        self.state.lock().call(Call::Fail(error.to_string()), None);
    }
}
