//! An Arrow stream that is still being written, as a table for each of its batches.

use std::io::Read;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;

use super::ArrowFile;
use super::file::goes_on;
use crate::error::{Result, guarded};
use crate::source::Source;
use crate::{ReadError, Table};

/// An Arrow stream from a pipe.
pub struct ArrowStream<R> {
    reader: StreamReader<Tail<std::io::Chain<&'static [u8], R>>>,
    /// Rows that have come, but are not in a table yet.
    held: Vec<RecordBatch>,
}

/// Every message starts so.
const CONTINUATION: &[u8] = &[0xff; 4];

/// A reader, and the last eight bytes that it gave.
struct Tail<R>(R, u64);

impl<R: Read> Read for Tail<R> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let read = self.0.read(into)?;
        self.1 = into[read.saturating_sub(8)..read].iter().fold(self.1, |tail, &byte| tail << 8 | u64::from(byte));
        Ok(read)
    }
}

fn read_error(error: ArrowError) -> ReadError {
    match error {
        ArrowError::IoError(_, cause) if cause.raw_os_error().is_some() => ReadError::Io(cause),
        other => ReadError::Unusable(format!("the stream is garbled or breaks off ({other}); check its sender")),
    }
}

impl<R: Read> ArrowStream<R> {
    /// Waits for the stream's schema.
    pub fn new(mut pipe: R) -> Result<Self> {
        let mut head = Vec::new();
        pipe.by_ref().take(CONTINUATION.len() as u64).read_to_end(&mut head)?;
        if head != CONTINUATION {
            let found = if head.is_empty() { "it is empty" } else { "this is not an Arrow stream" };
            let way_out = "send one, as pyarrow.ipc.new_stream writes it, or name a file in place of -";
            return Err(ReadError::Unusable(format!("{found}; {way_out}")));
        }
        let reader = guarded(|| StreamReader::try_new(Tail(CONTINUATION.chain(pipe), 0), None).map_err(read_error))?;
        Ok(Self { reader, held: Vec::new() })
    }

    /// Waits for more rows. `unfinished` says how many of a table's last rows must wait for the next ones.
    pub fn next(&mut self, unfinished: impl Fn(&Arc<dyn Table>) -> Result<u64>) -> Result<Option<Arc<dyn Table>>> {
        loop {
            let batch = guarded(|| self.reader.next().transpose().map_err(read_error))?;
            let has_ended = batch.is_none();
            self.held.extend(batch.filter(|batch| batch.num_rows() > 0));
            if self.held.is_empty() && has_ended {
                return if self.reader.get_mut().0.read(&mut [0])? > 0 { Err(goes_on()) } else { Ok(None) };
            }
            let source = self.encode_held().map_err(read_error)?;
            let mut table = ArrowFile::open(source.clone())?;
            table.layout.rows -= if has_ended { 0 } else { unfinished(&(Arc::new(ArrowFile::open(source)?) as _))? };
            let mut taken = table.layout.rows as usize;
            for batch in &mut self.held {
                let some = taken.min(batch.num_rows());
                (*batch, taken) = (batch.slice(some, batch.num_rows() - some), taken - some);
            }
            self.held.retain(|batch| batch.num_rows() > 0);
            if table.layout.rows > 0 {
                return Ok(Some(Arc::new(table)));
            }
        }
    }

    /// Whether it has ended with the mark for that. The format lets a sender leave it out, and so does a crash.
    pub fn has_end_mark(&self) -> bool {
        self.reader.get_ref().1 == 0xffff_ffff_0000_0000
    }

    /// One copy lets the reader of files serve here too.
    fn encode_held(&self) -> std::result::Result<Source, ArrowError> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.reader.schema())?;
        self.held.iter().try_for_each(|batch| writer.write(batch))?;
        Ok(Source::Memory(Arc::new(writer.into_inner()?)))
    }
}
