//! One file of tables that is being written.

use std::fs::File;
use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use gale_engine::Column;
use gale_formats::{Format, Notes, Schema, Writer, notes_path};

use super::Destination;
use super::destination::Partial;
use crate::error::Result;

/// A file is sent to the disk after this many values, about 16 MB, so that little is left to wait for at its end.
const VALUES_PER_SYNC: usize = 2 << 20;

/// A file of tables that appears under its name only when it is whole.
pub struct OutputFile {
    destination: Destination,
    format: Format,
    writer: Writer,
    partial: Partial,
    unsynced_values: usize,
    syncer: Option<(SyncSender<()>, JoinHandle<io::Result<()>>)>,
}

fn start_syncer(file: File) -> io::Result<(SyncSender<()>, JoinHandle<io::Result<()>>)> {
    let (requests, requested) = sync_channel(1);
    let sync = move || requested.iter().try_for_each(|()| file.sync_data());
    Ok((requests, std::thread::Builder::new().name("gale-sync".into()).spawn(sync)?))
}

impl OutputFile {
    /// `peers` tables are being written in all.
    pub fn create(destination: &Destination, tables: &[Schema], peers: usize) -> Result<Self> {
        let (format, compression) = destination.check_table(&tables[0].fields)?;
        let create = || {
            let partial = destination.start()?;
            let writer = Writer::new(partial.file.try_clone()?, format, compression, tables, peers)?;
            Ok(Self { destination: destination.clone(), format, writer, partial, unsynced_values: 0, syncer: None })
        };
        create().map_err(|error| destination.error(error))
    }

    /// Appends rows to table number `table`.
    pub fn write(&mut self, table: usize, columns: &[Column]) -> Result {
        self.unsynced_values +=
            columns.iter().map(|column| column.as_list().map_or(column, |list| list.1).len()).sum::<usize>();
        let mut write = || {
            if self.unsynced_values >= VALUES_PER_SYNC {
                let syncer = self.syncer.take().map_or_else(|| start_syncer(self.partial.file.try_clone()?), Ok)?;
                self.unsynced_values *= usize::from(self.syncer.insert(syncer).0.try_send(()).is_err());
            }
            self.writer.write(table, columns)
        };
        write().map_err(|error| self.destination.error(error))
    }

    /// Takes the notes of each table, and returns the file's name.
    pub fn finish(self, mut notes: Vec<Notes>) -> Result<String> {
        let Self { destination, format, writer, partial, syncer, .. } = self;
        notes
            .iter_mut()
            .for_each(|notes| _ = notes.insert("gale.version".to_owned(), env!("CARGO_PKG_VERSION").to_owned()));
        let complete = || {
            writer.finish(&notes)?;
            syncer.map(|(_, thread)| thread).map_or(Ok(()), |thread| thread.join().expect("syncing does not panic"))?;
            // Network file systems report a full disk only now, and a crash must not leave a name without its data.
            partial.file.sync_data()
        };
        complete().map_err(|error| destination.error(error))?;
        if format == Format::Csv {
            destination
                .beside(notes_path(&destination.path))
                .write(format!("{:#}\n", serde_json::json!(notes[0])).as_bytes())?;
        }
        destination.name(partial).map_err(|error| destination.error(error))?;
        Ok(destination.path.to_string_lossy().into_owned())
    }
}
