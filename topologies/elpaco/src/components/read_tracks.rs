//! The spout: claims splits, reads them a piece at a time, and commits each when all its pieces are acked.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use gale_engine::{Context, DEFAULT_STREAM, Failure, MessageId, Next, Result, Spout, SpoutOutput, Stream};
use gale_formats::{ReadError, Table};

use super::{BY_EVENT, EVENTS};
use crate::input::{KeyOrder, Piece, Reader, Split};
use crate::ledger::{Books, Claim};
use crate::plan::{Attempt, Header, Plan};
use crate::{Error, Wiring};

/// Storage that has just refused a read gets this long to recover, times the number of the attempt.
const READ_RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct ReadTracks {
    plan: Arc<Plan>,
    ledger: Arc<dyn Books>,
    waker: Waker,
    piece_rows: usize,
    tracks: Stream,
    events: Stream,
    reading: Option<(Attempt, Split, Reader)>,
    /// The file that was last read stays open, under its first row, since the next split is likely in it too.
    open_file: Option<(u64, Arc<dyn Table>)>,
    /// The attempts that are neither committed nor abandoned.
    attempts: HashMap<Attempt, Progress>,
}

#[derive(Default)]
struct Progress {
    unacked: usize,
    /// Known once the split is read to its end.
    order: Option<KeyOrder>,
}

fn message_id(attempt: Attempt) -> MessageId {
    u64::from(attempt.split) << 32 | u64::from(attempt.number)
}

fn attempt(id: MessageId) -> Attempt {
    Attempt { split: (id >> 32) as u32, number: id as u32 }
}

impl ReadTracks {
    pub fn new(
        context: &Context,
        plan: Arc<Plan>,
        ledger: Arc<dyn Books>,
        wiring: Wiring,
        piece_rows: usize,
    ) -> Result<Self> {
        let tracks = context.stream(if wiring == Wiring::Paper { BY_EVENT } else { DEFAULT_STREAM })?;
        let (events, waker) = (context.stream(EVENTS)?, context.waker());
        let (reading, open_file, attempts) = Default::default();
        Ok(Self { plan, ledger, waker, piece_rows, tracks, events, reading, open_file, attempts })
    }

    fn open(&mut self, split: &Split) -> Result<Reader, ReadError> {
        let table = match self.open_file.take().filter(|(file, _)| *file == split.file.first_row) {
            Some((_, table)) => table,
            None => split.file.open()?,
        };
        self.open_file = Some((split.file.first_row, table.clone()));
        Reader::new(table, split, &self.plan, self.piece_rows)
    }

    fn emit(&mut self, header: Header, piece: Piece, out: &mut SpoutOutput) {
        let (stream, batch) = match piece {
            Piece::Events(columns) => (self.events, header.batch(columns)),
            Piece::Tracks(tracks) => (self.tracks, header.batch(tracks.into_columns())),
        };
        if !batch.is_empty() {
            self.attempts.entry(header.attempt).or_default().unacked += 1;
            out.to(stream).id(message_id(header.attempt)).emit_batch(&batch);
        }
    }

    /// Lets `change` note some progress, and commits the attempt if that completes it.
    fn advance(&mut self, attempt: Attempt, change: impl FnOnce(&mut Progress)) {
        let Some(progress) = self.attempts.get_mut(&attempt) else { return };
        change(progress);
        if let Progress { unacked: 0, order: Some(order) } = *progress {
            self.attempts.remove(&attempt);
            self.ledger.commit(attempt, order);
        }
    }

    fn abandon(&mut self, attempt: Attempt, cause: &dyn std::fmt::Display) {
        self.reading.take_if(|(reading, ..)| *reading == attempt);
        if self.attempts.remove(&attempt).is_some() {
            self.ledger.abandon(attempt, cause);
        }
    }

    fn read_failed(&mut self, attempt: Attempt, split: &Split, error: ReadError) -> Next {
        if let ReadError::Io(cause) = &error {
            self.open_file = None;
            self.abandon(attempt, cause);
            return Next::After(READ_RETRY_PAUSE * attempt.number);
        }
        self.ledger.fail(Error::in_file(&split.file.path, error));
        Next::Wait
    }
}

impl Spout for ReadTracks {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let (attempt, split, mut reader) = match self.reading.take() {
            Some(reading) => reading,
            None => match self.ledger.claim(&self.waker) {
                Claim::Split(attempt, split) => {
                    self.attempts.insert(attempt, Progress::default());
                    match self.open(&split) {
                        Ok(reader) => (attempt, split, reader),
                        Err(error) => return Ok(self.read_failed(attempt, &split, error)),
                    }
                }
                Claim::Wait => return Ok(Next::Wait),
                Claim::Done => return Ok(Next::Done),
            },
        };
        match reader.next() {
            Ok(Some(piece)) => {
                self.emit(Header { attempt, is_polar: split.file.mapping.is_polar }, piece, out);
                self.reading = Some((attempt, split, reader));
            }
            Ok(None) => self.advance(attempt, |progress| progress.order = Some(reader.order())),
            Err(error) => return Ok(self.read_failed(attempt, &split, error)),
        }
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: MessageId) -> Result {
        self.advance(attempt(id), |progress| progress.unacked -= 1);
        Ok(())
    }

    /// Another task can read the split meanwhile.
    fn deactivate(&mut self) -> Result {
        self.ledger.withdraw(&self.waker);
        if let Some((attempt, ..)) = self.reading.take() {
            self.attempts.remove(&attempt);
            self.ledger.give_back(attempt, false);
        }
        Ok(())
    }

    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        self.abandon(attempt(id), cause);
        Ok(())
    }
}

/// A restarted spout hears nothing of this one's pieces, so its splits go back to the ledger.
impl Drop for ReadTracks {
    fn drop(&mut self) {
        self.ledger.withdraw(&self.waker);
        for &attempt in self.attempts.keys() {
            self.ledger.give_back(attempt, true);
        }
    }
}
