//! A tuple for each line of some files or of standard input, as text or as JSON.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::Waker;

use gale_engine::{Component, ComponentError, Context, Failure, MessageId, Next, Result, Spout, SpoutOutput, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::arguments::{self, is_standard};
use crate::replays::{ATTEMPTS_MAX, Replays};

pub(crate) const LINES: &str = "ReadLines";
pub(crate) const JSON_LINES: &str = "ReadJsonLines";
const LINE_BYTES_MAX: u64 = 16 << 20;
const READ_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Args {
    path: String,
    fields: Option<Vec<String>>,
}

pub(crate) fn describe(component: &mut Component) -> Result<(), String> {
    let Args { path, fields } = arguments::parse(component)?;
    arguments::files(&path)?;
    let fields = match (&component.class[..], fields) {
        (LINES, None) => vec!["line".to_owned()],
        (LINES, Some(fields)) if fields.len() != 1 => {
            return Err("a line is one value; give one name in `fields`".into());
        }
        (_, None) => return Err("say which of each line's keys to emit, as in `fields: [name, age]`".into()),
        (_, Some(fields)) => fields,
    };
    component.fields(fields);
    Ok(())
}

struct Line {
    values: Vec<Value>,
    file: Arc<Path>,
    number: u64,
}

pub(crate) struct ReadLines {
    /// A pipe may keep its reader waiting, so that has a thread of its own.
    chunks: Receiver<Result<Vec<Line>>>,
    lines: std::vec::IntoIter<Line>,
    replays: Replays<Line>,
}

struct Reader {
    /// The keys to take, if the lines are JSON.
    keys: Option<Vec<String>>,
    chunks: SyncSender<Result<Vec<Line>>>,
    waker: Waker,
}

impl Reader {
    fn values(&self, line: Vec<u8>) -> Result<Option<Vec<Value>>, String> {
        let mut line = String::from_utf8(line).map_err(|_| "this is not UTF-8; save the file as that")?;
        line.truncate(line.strip_suffix('\n').map_or(&line[..], |line| line.strip_suffix('\r').unwrap_or(line)).len());
        let Some(keys) = &self.keys else { return Ok(Some(vec![Value::Str(line)])) };
        if line.trim().is_empty() {
            return Ok(None);
        }
        let parse = || -> serde_json::Result<_> {
            let object: HashMap<std::borrow::Cow<str>, &RawValue> = serde_json::from_str(&line)?;
            keys.iter().map(|key| object.get(&key[..]).map_or(Ok(Value::Null), |json| Value::from_json(json))).collect()
        };
        parse().map(Some).map_err(|error| {
            let cause = error.to_string().replace(" at line 1", " at");
            format!("{cause}; write one JSON object on each line")
        })
    }

    /// Returns whether the spout is still there.
    fn send(&self, chunk: Result<Vec<Line>>) -> bool {
        self.chunks.send(chunk).inspect(|()| self.waker.wake_by_ref()).is_ok()
    }

    fn read(&self, path: &Path) -> Result<bool> {
        let (file, source): (Arc<Path>, Box<dyn Read>) = match is_standard(path) {
            true => (Path::new("standard input").into(), Box::new(io::stdin())),
            false => (path.into(), Box::new(File::open(path).map_err(|error| arguments::in_file(path, error))?)),
        };
        let mut text = BufReader::with_capacity(READ_BYTES, encoding_rs_io::DecodeReaderBytes::new(source));
        let mut chunk = Vec::new();
        for number in 1.. {
            let (mut line, at_fault) =
                (Vec::new(), |problem| ComponentError::fatal(format!("{}:{number}: {problem}", file.display())));
            match text
                .by_ref()
                .take(LINE_BYTES_MAX)
                .read_until(b'\n', &mut line)
                .map_err(|error| at_fault(error.to_string()))? as u64
            {
                0 => break,
                LINE_BYTES_MAX => {
                    return Err(at_fault(format!("it is over the limit of {} MiB; break it up", LINE_BYTES_MAX >> 20)));
                }
                _ => chunk.extend(self.values(line).map_err(at_fault)?.map(|values| Line {
                    values,
                    file: file.clone(),
                    number,
                })),
            }
            // The next line may be long in coming.
            if !text.buffer().contains(&b'\n') && !self.send(Ok(std::mem::take(&mut chunk))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_all(self, files: Vec<PathBuf>) {
        if let Some(Err(error)) = files.iter().map(|path| self.read(path)).find(|outcome| !matches!(outcome, Ok(true)))
        {
            self.send(Err(error));
        }
        drop(self.chunks);
        self.waker.wake();
    }
}

impl ReadLines {
    pub fn new(context: &Context) -> Result<Self> {
        let (Args { path, fields }, (sender, chunks)) = (arguments::of(context)?, sync_channel(2));
        let (files, keys) =
            (arguments::own_files(&path, context)?, fields.filter(|_| context.component().class == JSON_LINES));
        let reader = Reader { keys, chunks: sender, waker: context.waker() };
        std::thread::Builder::new().name("gale-lines".into()).spawn(move || reader.read_all(files))?;
        Ok(Self { chunks, lines: Vec::new().into_iter(), replays: Replays::new() })
    }
}

impl Spout for ReadLines {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if let Some((id, line)) = self.replays.next_due() {
            out.id(id).emit(&line.values[..]);
        } else if !self.replays.has_room() {
            return Ok(self.replays.next_or(Next::Wait));
        } else if let Some(line) = self.lines.next() {
            let bytes = line.values.iter().map(Value::bytes).sum();
            let (id, line) = self.replays.add(line, bytes);
            out.id(id).emit(&line.values[..]);
        } else {
            match self.chunks.try_recv() {
                Ok(lines) => self.lines = lines?.into_iter(),
                Err(TryRecvError::Empty) => return Ok(self.replays.next_or(Next::Wait)),
                Err(TryRecvError::Disconnected) => return Ok(self.replays.next_or(Next::Done)),
            }
        }
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: MessageId) -> Result {
        self.replays.ack(id);
        Ok(())
    }

    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        match self.replays.fail(id) {
            Some((Line { file, number, .. }, ATTEMPTS_MAX)) => Err(ComponentError::fatal(format!(
                "{}:{number}: this line failed {ATTEMPTS_MAX} times; the last time, {cause}",
                file.display()
            ))),
            _ => Ok(()),
        }
    }
}
