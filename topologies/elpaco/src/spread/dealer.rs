//! The ledger's end of the line to each worker.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::Thread;

use parking_lot::Mutex;

use super::{Call, Grant, put};
use crate::Error;
use crate::input::Split;
use crate::ledger::{Books, Claim, Ledger, Part};
use crate::plan::Attempt;

/// Deals a job's splits to workers, and takes in their results.
#[derive(Clone)]
pub struct Dealer(pub(crate) Arc<Ledger>);

#[derive(Default)]
struct Account {
    wanted: usize,
    held: HashSet<Attempt>,
    is_closed: bool,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Dealer {
    /// Serves the [`Branch`](super::Branch) at the other end until that is lost. Its splits then go to others.
    pub fn serve(&self, reader: impl Read, writer: impl Write + Send, node: &str) {
        let account = Mutex::new(Account::default());
        std::thread::scope(|scope| {
            let granter = scope.spawn(|| self.grant(writer, &account));
            _ = self.listen(reader, &account, granter.thread(), node);
            account.lock().is_closed = true;
            granter.thread().unpark();
        });
        account.into_inner().held.into_iter().for_each(|attempt| self.0.abandon(attempt, &format!("{node} was lost")));
    }

    fn grant(&self, mut line: impl Write, account: &Mutex<Account>) -> io::Result<()> {
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        loop {
            let mut account = account.lock();
            match (account.wanted > 0 && !account.is_closed).then(|| self.0.claim_for(true, &waker)) {
                Some(Claim::Split(attempt, Split { file, rows })) => {
                    account.wanted -= 1;
                    account.held.insert(attempt);
                    drop(account);
                    put(&mut line, &Grant { attempt, file, rows }).and_then(|()| line.flush())?;
                }
                _ if account.is_closed => return Ok(()),
                _ => {
                    drop(account);
                    std::thread::park();
                }
            }
        }
    }

    fn listen(&self, mut line: impl Read, account: &Mutex<Account>, granter: &Thread, node: &str) -> io::Result<()> {
        let (ledger, settle) = (&*self.0, |attempt| account.lock().held.remove(&attempt));
        loop {
            match rmp_serde::from_read(&mut line).map_err(io::Error::other)? {
                Call::Want => {
                    account.lock().wanted += 1;
                    granter.unpark();
                }
                Call::Commit(attempt) => {
                    let part = Part::receive(&mut line, &ledger.store)?;
                    match part.inspect_err(|error| ledger.fail(error.clone())) {
                        Ok(part) if settle(attempt) => ledger.commit_whole(attempt, part),
                        _ => return Ok(()),
                    }
                }
                Call::GiveBack(attempt, has_failed) if settle(attempt) => ledger.give_back(attempt, has_failed),
                Call::Abandon(attempt, cause) if settle(attempt) => {
                    ledger.abandon(attempt, &format!("on {node}, {cause}"))
                }
                Call::Fail(problem) => ledger.fail(Error::Failed(problem)),
                Call::GiveBack(..) | Call::Abandon(..) => {}
            }
        }
    }

    /// Ends the job with what has stopped its topology.
    pub fn fail(&self, error: gale_engine::Error) {
        _ = self.0.stopped_by.set(error);
    }
}
