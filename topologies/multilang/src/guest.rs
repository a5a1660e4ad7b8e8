//! The child's side: this process as a bolt of Storm's, or of anything else that speaks the protocol.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::framing::{END, Frames, MESSAGE_BYTES_MAX, excerpt};

/// A conversation with a host, after the handshake.
pub struct Guest<R, W> {
    input: R,
    output: W,
    frames: Frames,
}

/// A tuple from the host.
#[derive(Debug, Deserialize)]
pub struct Request {
    id: Value,
    stream: String,
    /// Its values.
    pub tuple: Vec<Value>,
}

impl<R: Read, W: Write> Guest<R, W> {
    /// Waits for the handshake, and answers it.
    pub fn greet(input: R, output: W) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Handshake {
            #[serde(rename = "pidDir")]
            pid_folder: PathBuf,
        }
        let mut guest = Self { input, output, frames: Frames::default() };
        let Handshake { pid_folder } =
            guest.receive()?.ok_or_else(|| io::Error::other("it ended before Storm's handshake"))?;
        std::fs::write(pid_folder.join(std::process::id().to_string()), "")?;
        guest.send(&json!({"pid": std::process::id()})).map(|()| guest)
    }

    fn receive<T: serde::de::DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            if let Some(text) = self.frames.next() {
                let garbled = |error| io::Error::other(format!("{} is no multilang message: {error}", excerpt(text)));
                return serde_json::from_slice(text).map_err(garbled);
            }
            if self.frames.rest().len() > MESSAGE_BYTES_MAX {
                return Err(io::Error::other(format!(
                    "a message is over the limit of {} MiB",
                    MESSAGE_BYTES_MAX >> 20
                )));
            }
            if self.frames.fill(&mut self.input)?.is_none() {
                return Ok(None);
            }
        }
    }

    fn send(&mut self, message: &Value) -> io::Result<()> {
        self.output.write_all(&[message.to_string().as_bytes(), END].concat()).and_then(|()| self.output.flush())
    }

    /// The next tuple that is no heartbeat and no tick, or `None` once the host has gone.
    pub fn next_request(&mut self) -> io::Result<Option<Request>> {
        while let Some(request) = self.receive::<Request>()? {
            match &request.stream[..] {
                "__heartbeat" => self.send(&json!({"command": "sync"}))?,
                "__tick" => self.ack(&request)?,
                _ => return Ok(Some(request)),
            }
        }
        Ok(None)
    }

    /// Logs at the level that is seldom shown. Any message tells the host that this is alive.
    pub fn trace(&mut self, text: &str) -> io::Result<()> {
        self.send(&json!({"command": "log", "msg": text, "level": 0}))
    }

    /// Emits to the default stream, anchored to `request`.
    pub fn emit(&mut self, request: &Request, tuple: &[Value]) -> io::Result<()> {
        self.send(&json!({"command": "emit", "anchors": [request.id], "tuple": tuple, "need_task_ids": false}))
    }

    /// Reports it as processed.
    pub fn ack(&mut self, request: &Request) -> io::Result<()> {
        self.send(&json!({"command": "ack", "id": request.id}))
    }

    /// Fails it, with a `reason` for the host's log and its UI.
    pub fn fail(&mut self, request: &Request, reason: &str) -> io::Result<()> {
        self.send(&json!({"command": "error", "msg": reason}))?;
        self.send(&json!({"command": "fail", "id": request.id}))
    }
}
