//! Input that comes while the job runs: new files in a folder, or an Arrow stream on standard input.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use gale_formats::{ArrowStream, ReadError, Table};

use super::watch::{Vet, Watcher};
use super::{KeyReader, Mapping, Origin, RowsAre, Surveyed, Surveyor};
use crate::error::Result;
use crate::{Error, EventLayout};

const STANDARD_INPUT: &str = "standard input";

pub(crate) enum Arrival {
    Tables(Vec<Surveyed>),
    Nothing,
    End,
}

pub(crate) enum Feed {
    Folders(Box<Watcher>),
    Stream(Receiver<Result<Surveyed>>),
}

impl Feed {
    pub fn watch(names: Vec<PathBuf>, surveyor: Surveyor) -> Self {
        Self::Folders(Watcher::new(names, surveyor).into())
    }

    pub fn standard_input(surveyor: Surveyor) -> Result<Self> {
        let (sender, receiver) = sync_channel(2);
        let read = move || {
            if let Err(problem) = read_stream(&surveyor, &sender) {
                sender.send(Err(Error::in_file(STANDARD_INPUT.as_ref(), problem))).ok();
            }
        };
        let thread = std::thread::Builder::new().name("gale-stdin".into()).spawn(read);
        thread.map(|_| Self::Stream(receiver)).map_err(|error| Error::in_file(STANDARD_INPUT.as_ref(), error))
    }

    /// What has come within `patience`. Once `is_stopping`, that is only what was there before.
    pub fn poll(&mut self, patience: Duration, is_stopping: bool, vet: Vet) -> Result<Arrival> {
        match self {
            Self::Folders(watcher) => watcher.poll(patience, is_stopping, vet),
            Self::Stream(_) if is_stopping => Ok(Arrival::End),
            Self::Stream(receiver) => match receiver.recv_timeout(patience) {
                Ok(surveyed) => Ok(Arrival::Tables(vec![surveyed?])),
                Err(RecvTimeoutError::Timeout) => Ok(Arrival::Nothing),
                Err(RecvTimeoutError::Disconnected) => Ok(Arrival::End),
            },
        }
    }
}

fn read_stream(surveyor: &Surveyor, sender: &SyncSender<Result<Surveyed>>) -> std::result::Result<(), ReadError> {
    let (plan, known) = (&surveyor.plan, std::cell::OnceCell::new());
    let spec = &plan.args.selections.input;
    let mapping = |table: &Arc<dyn Table>| {
        known
            .get_or_init(|| Mapping::new(table, spec, &plan.columns, surveyor.most_tracks()))
            .clone()
            .map_err(ReadError::Unusable)
    };
    // The last event of a batch may go on in the next.
    let unfinished = |table: &Arc<dyn Table>| {
        let mapping = mapping(table)?;
        let may_go_on = match mapping.rows_are {
            RowsAre::Tracks => spec.events != EventLayout::Scattered,
            RowsAre::Candidates => plan.needs_collisions() && mapping.event.is_some(),
            RowsAre::Events => false,
        };
        let (mut keys, mut last) = (KeyReader::of_table(table.clone(), &mapping)?, None);
        while may_go_on && let Some(stretch) = keys.next()? {
            last = Some(stretch);
        }
        let rows = last.map_or(0, |last| if last.size > 0 { last.rows % last.size as u64 } else { last.rows });
        // Too long an event is passed on, to be refused by name.
        Ok(if rows > super::EVENT_TRACKS_MAX { 0 } else { rows })
    };
    let (mut stream, mut rows) = (ArrowStream::new(std::io::stdin().lock())?, 0);
    while let Some(table) = stream.next(unfinished)? {
        let name = if rows == 0 {
            STANDARD_INPUT.to_owned()
        } else {
            format!("{STANDARD_INPUT}, after its first {rows} rows")
        };
        let (mapping, origin) = (mapping(&table)?, Origin::Stream(rows));
        rows += table.layout().rows;
        if sender.send(Ok(surveyor.table(name.into(), origin, table, mapping))).is_err() {
            return Ok(());
        }
    }
    if !stream.has_end_mark() {
        tracing::warn!(
            "{STANDARD_INPUT} ended after {rows} rows without the mark of its end; check that its sender finished"
        );
    }
    Ok(())
}
