//! The journals of one job: those that it takes finished splits from, and the one that it adds its own to.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::PreparedJob;
use super::record::JobRecord;
use crate::error::Result;
use crate::ledger::{JournalReader, JournalWriter, Part, Store};
use crate::output::claim;
use crate::{Destination, Error};

/// After a failure, less work than this is not worth a file that the user may have to find and remove.
const WORTH_KEEPING: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Journals {
    /// Those that have splits, in the order of those.
    earlier: Vec<JournalReader>,
    own: Option<Own>,
}

struct Own {
    path: PathBuf,
    record: JobRecord,
    /// A shard's is its result. Any other only saves time, so it starts late and may fail.
    is_needed: bool,
    starts: Instant,
    writer: Option<JournalWriter>,
    has_splits: bool,
}

impl Own {
    fn destination(&self) -> Destination {
        Destination::plain(self.path.clone(), true)
    }

    fn writer(&mut self) -> std::io::Result<&mut JournalWriter> {
        let writer = self.writer.take().map_or_else(|| JournalWriter::create(claim(&self.path)?, &self.record), Ok)?;
        Ok(self.writer.insert(writer))
    }
}

impl Journals {
    pub fn of_shards(mut earlier: Vec<JournalReader>) -> Self {
        earlier.retain(|journal| journal.first().is_some());
        earlier.sort_by_key(JournalReader::first);
        Self { earlier, own: None }
    }

    /// Takes up the journal at `path` if it is this very job's.
    pub fn of_run(path: PathBuf, job: &PreparedJob) -> Result<Self> {
        let is_needed = job.job.shard_file().is_some();
        let delay =
            Duration::try_from_secs_f64(if is_needed { 0.0 } else { job.job.limits.resume_after_secs.min(1e9) });
        let starts = job.started + delay.unwrap_or_default();
        let (mut own, mut earlier) =
            (Own { path, record: JobRecord::of(job), is_needed, starts, writer: None, has_splits: false }, Vec::new());
        if own.path.symlink_metadata().is_ok() {
            let (failed, found) = (own.destination(), JournalReader::open::<JobRecord>(&own.path).ok().flatten());
            if found.is_none() && job.job.checkpoint.is_some() {
                return Err(Error::in_file(
                    &own.path,
                    "it exists, and is no checkpoint of this version of Gale; choose another name",
                ));
            }
            // Claiming it removes one that is not the user's own.
            let file = claim(&own.path).map_err(|error| failed.error(error))?;
            let found = found.filter(|_| file.metadata().is_ok_and(|metadata| metadata.len() > 0));
            let writer = match found.map(|(reader, record)| (reader, own.record.difference_for_resuming(&record))) {
                Some((reader, None)) => JournalWriter::resume(file, &reader).inspect(|_| earlier.push(reader)),
                other => {
                    other.and_then(|(_, what)| what).inspect(|what| {
                        tracing::warn!("an interrupted run differs in {what}, so this one starts afresh")
                    });
                    JournalWriter::create(file, &own.record)
                }
            };
            (own.writer, own.has_splits) = (Some(writer.map_err(|error| failed.error(error))?), !earlier.is_empty());
            own.starts = job.started;
        }
        Ok(Self { earlier, own: Some(own) })
    }

    /// Whether one shard has had all of a file, of which these are the first and the last split.
    pub fn had_whole(&self, first: u32, last: u32) -> bool {
        self.own.is_none() && self.find(first).is_some_and(|journal| journal.has(last))
    }

    pub fn find(&self, split: u32) -> Option<&JournalReader> {
        let after = self.earlier.partition_point(|journal| journal.first().is_some_and(|first| first <= split));
        self.earlier[..after].last().filter(|journal| journal.has(split))
    }

    pub fn add(&mut self, split: u32, part: &Part, store: &Store) -> Result {
        let Some(own) = self.own.as_mut().filter(|own| Instant::now() >= own.starts) else { return Ok(()) };
        match own.writer().and_then(|writer| writer.write(split, part, store)) {
            Ok(()) => own.has_splits = true,
            Err(error) if own.is_needed || error.kind() == std::io::ErrorKind::ResourceBusy => {
                return Err(own.destination().error(error));
            }
            // The space is better left to the output.
            Err(error) => {
                tracing::warn!("{}: {error}, so this run cannot be resumed", own.path.display());
                self.remove();
            }
        }
        Ok(())
    }

    pub fn remove(&mut self) {
        if let Some(Own { path, writer: Some(_), .. }) = self.own.take() {
            fs::remove_file(path).ok();
        }
    }

    /// Keeps what is worth keeping of a run that has ended in `error`, and says so in that.
    pub fn after_error(&mut self, error: Error) -> Error {
        let worth = |own: &Own| {
            own.has_splits
                && (matches!(error, Error::Interrupted { .. })
                    || !self.earlier.is_empty()
                    || own.starts.elapsed() > WORTH_KEEPING)
        };
        let can_resume = self.own.as_ref().is_some_and(worth);
        if !can_resume {
            self.remove();
        }
        if let Error::Interrupted { .. } = error { Error::Interrupted { can_resume } } else { error }
    }

    /// Makes a shard's journal its result.
    pub fn keep_as(&mut self, destination: &Destination) -> Result {
        let own = self.own.as_mut().expect("a shard with an output has a journal");
        destination.check()?;
        own.writer().and_then(|writer| writer.sync()).map_err(|error| destination.error(error))?;
        // A checkpoint may be on another file system.
        let moved =
            fs::rename(&own.path, &destination.path).or_else(|_| fs::copy(&own.path, &destination.path).map(drop));
        moved.map_err(|error| destination.error(error))
    }
}
