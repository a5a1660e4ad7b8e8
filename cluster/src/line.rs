//! A stream of bytes each way between a waiting client and one worker, for threads that may block.

use std::io::{self, Read, Write};

use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::transport::CHUNK_BYTES;
use crate::wire::Chunk;

const CHUNKS_QUEUED: usize = 4;

/// One end. When the other is lost, reading ends and writing fails.
pub struct Line {
    /// What the other end has written.
    pub reader: Box<dyn Read + Send>,
    /// It sends when it is flushed, or has much.
    pub writer: Box<dyn Write + Send>,
}

struct Reader(mpsc::Receiver<Bytes>, Bytes);

impl Read for Reader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.1.is_empty() {
            self.1 = self.0.blocking_recv().unwrap_or_default();
        }
        (&mut self.1).reader().read(into)
    }
}

struct Writer(mpsc::Sender<Chunk>);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let some = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.0.blocking_send(Chunk { data: Bytes::copy_from_slice(some) }).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(some.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What feeds a line's reader.
pub(crate) struct Inlet(mpsc::Sender<Bytes>);

impl Inlet {
    pub async fn feed(self, mut chunks: Streaming<Chunk>) {
        while let Some(Ok(Chunk { data })) = chunks.next().await
            && (data.is_empty() || self.0.send(data).await.is_ok())
        {}
    }
}

impl Line {
    /// With what feeds it, and what is written to it.
    pub(crate) fn new() -> (Self, Inlet, impl Stream<Item = Chunk> + Send) {
        let ((inlet, incoming), (outgoing, written)) = (mpsc::channel(CHUNKS_QUEUED), mpsc::channel(CHUNKS_QUEUED));
        let writer = Box::new(io::BufWriter::with_capacity(CHUNK_BYTES, Writer(outgoing)));
        (Self { reader: Box::new(Reader(incoming, Bytes::new())), writer }, Inlet(inlet), ReceiverStream::new(written))
    }
}
