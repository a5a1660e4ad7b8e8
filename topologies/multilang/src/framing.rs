//! Cuts a stream into messages, each of which ends with a line `end`.

use std::io::{self, Read};
use std::ops::Range;

pub(crate) const END: &[u8] = b"\nend\n";
pub(crate) const MESSAGE_BYTES_MAX: usize = 64 << 20;
const READ_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Frames {
    buffer: Vec<u8>,
    /// The bytes that have been read and not taken.
    unread: Range<usize>,
    /// The first line that has not been looked at starts here, and has no break before `searched`.
    line: usize,
    searched: usize,
}

impl Frames {
    /// Reads once. Returns whether more may be waiting, or `None` at the end of the stream.
    pub fn fill(&mut self, mut source: impl Read) -> io::Result<Option<bool>> {
        let Range { start, end } = self.unread;
        if start > 0 {
            self.buffer.copy_within(start..end, 0);
            (self.unread, self.line, self.searched) = (0..end - start, self.line - start, self.searched - start);
        }
        self.buffer.resize(self.unread.end + READ_BYTES, 0);
        let read = source.read(&mut self.buffer[self.unread.end..])?;
        self.unread.end += read;
        Ok((read > 0).then_some(read == READ_BYTES))
    }

    /// The next whole message.
    pub fn next(&mut self) -> Option<&[u8]> {
        while let Some(length) = memchr::memchr(b'\n', &self.buffer[self.searched..self.unread.end]) {
            self.searched += length + 1;
            let line = std::mem::replace(&mut self.line, self.searched);
            if matches!(&self.buffer[line..self.line], b"end\n" | b"end\r\n") {
                return Some(&self.buffer[std::mem::replace(&mut self.unread.start, self.line)..line]);
            }
        }
        self.searched = self.unread.end;
        None
    }

    /// The start of a message that is not whole yet.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }
}

/// The start of some text, for a message.
pub(crate) fn excerpt(text: &[u8]) -> String {
    const BYTES: usize = 200;
    let start = String::from_utf8_lossy(text[..text.len().min(BYTES)].trim_ascii());
    format!("`{}{}`", start.replace(char::is_control, " "), if text.len() > BYTES { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_the_same_however_the_stream_is_cut() {
        let stream = b"{\"a\":\n\"end\"}\nend\n\n[1]\r\nend\r\nend\n{\"b";
        for size in 1..stream.len() {
            let (mut frames, mut messages) = (Frames::default(), Vec::new());
            for part in stream.chunks(size) {
                frames.fill(part).unwrap();
                messages.extend(std::iter::from_fn(|| frames.next().map(<[u8]>::to_vec)));
            }
            assert_eq!(messages, [&b"{\"a\":\n\"end\"}\n"[..], b"\n[1]\r\n", b""]);
            assert_eq!(frames.rest(), b"{\"b");
        }
    }
}
