//! The conversation with one child, as far as spouts and bolts have it alike.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gale_engine::{ComponentError, Context, Outlook, Result, TaskId, Value};
use gale_hw::Child;
use serde::Deserialize;

use crate::framing::{END, Frames, MESSAGE_BYTES_MAX, excerpt};
use crate::message::{Emitted, Message, Outlets};
use crate::pipes::Pipes;
use crate::times::Times;
use crate::watchdog::Watchdog;
use crate::{Options, Shell};

/// A child gets this long to end by itself once its input has.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// At the end of a run, this is how long a child may keep it waiting without getting anything done.
pub(crate) const END_PATIENCE: Duration = Duration::from_secs(5);
const UNWRITTEN_BYTES_MAX: usize = 2 * MESSAGE_BYTES_MAX;
const METRICS_MAX: usize = 1000;

/// What a spout or a bolt does with the messages that are its own.
pub(crate) trait Listener {
    /// Returns the tasks that get it, if the child needs those.
    fn emit(&mut self, message: &Message, emitted: Emitted) -> Result<Option<Vec<TaskId>>>;
    /// Takes any other command, and says whether that finished something.
    fn command(&mut self, message: &Message) -> Result<bool>;
}

pub(crate) struct Link {
    // The child goes first, so that the last of its standard error is logged.
    child: Child,
    times: Times,
    pipes: Pipes,
    _pid_folder: tempfile::TempDir,
    pub context: Context,
    pub options: Options,
    pub program: String,
    /// For the log, and for errors.
    name: String,
    command: String,
    outlets: Outlets,
    frames: Frames,
    watchdog: Watchdog,
    metrics: HashMap<String, i64>,
    /// The messages that are being composed.
    outgoing: Vec<u8>,
    pub has_greeted: bool,
    /// Whether it waits for, or at least wants, answers to its emits.
    pub needs_task_ids: bool,
    /// Its messages since it last finished something, and its lines of standard error before that.
    unfinished: (u64, u64),
    has_more: bool,
    has_failed: bool,
}

impl Link {
    pub fn new(context: &Context) -> Result<Self> {
        let Shell { command: words, folder, environment, conf } = context.args()?;
        let options = Options::deserialize(&conf).map_err(ComponentError::fatal)?;
        let (program, arguments) = words.split_first().ok_or_else(|| ComponentError::fatal("its command is empty"))?;
        let (mut command, name) =
            (Command::new(program), format!("{} (task {})", context.component().id, context.task_id()));
        command.args(arguments).envs(options.environment.iter().flatten()).envs(environment);
        folder.iter().for_each(|folder| _ = command.current_dir(folder));
        let mut child = Child::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
            .map_err(|error| {
                let place = folder.map(|folder| format!(" in {}", folder.display())).unwrap_or_default();
                ComponentError::fatal(format!("cannot start `{program}`{place}: {error}; check its name and the PATH"))
            })?;
        let times = Times::new(child.family(), context);
        let (pipes, pid_folder) =
            (Pipes::new(&mut child.process, name.clone(), context.waker())?, tempfile::tempdir()?);
        let mut outgoing = serde_json::to_vec(&crate::handshake::handshake(context, &conf, pid_folder.path())?)?;
        outgoing.extend(END);
        Ok(Self {
            child,
            times,
            pipes,
            _pid_folder: pid_folder,
            context: context.clone(),
            watchdog: Watchdog::new(&options),
            options,
            program: program.clone(),
            name,
            command: excerpt(words.join(" ").as_bytes()),
            outlets: Outlets::new(context)?,
            frames: Frames::default(),
            metrics: HashMap::new(),
            outgoing,
            has_greeted: false,
            needs_task_ids: false,
            unfinished: (0, 0),
            has_more: false,
            has_failed: false,
        })
    }

    /// Queues the message that `write` composes.
    pub fn send(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.outgoing.len();
        write(&mut self.outgoing);
        if self.options.debug {
            tracing::info!("{} gets {}", self.name, String::from_utf8_lossy(&self.outgoing[start..]));
        }
        self.outgoing.extend_from_slice(END);
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.outgoing.len() + self.pipes.unwritten.len()
    }

    /// Names the child in an error that ends it.
    fn blame(&mut self, error: ComponentError) -> ComponentError {
        self.has_failed = true;
        let text = format!("{} {error}", self.command);
        if error.is_fatal() { ComponentError::fatal(text) } else { ComponentError::retry(text) }
    }

    fn death(&mut self) -> ComponentError {
        let status = self.child.wait(Duration::from_millis(200));
        let ended = status.map_or("closed its output".to_owned(), |status| format!("ended with {status}"));
        let words =
            [("its last words were", self.pipes.stop().into_bytes()), ("it printed", self.frames.rest().to_vec())];
        let words = words.iter().find(|(_, text)| !text.trim_ascii().is_empty());
        ComponentError::retry(
            ended + &words.map(|(what, text)| format!("; {what} {}", excerpt(text))).unwrap_or_default(),
        )
    }

    /// Gives `listener` what the child has said.
    pub fn listen(&mut self, listener: &mut impl Listener) -> Result {
        self.read(listener).map_err(|error| self.blame(error))
    }

    fn read(&mut self, listener: &mut impl Listener) -> Result {
        self.has_more = match self.frames.fill(&mut self.pipes.output) {
            Ok(Some(has_more)) => has_more,
            Err(error) if error.kind() == ErrorKind::WouldBlock => false,
            _ => return Err(self.death()),
        };
        let mut frames = std::mem::take(&mut self.frames);
        while let Some(text) = frames.next() {
            self.watchdog.heard();
            let has_finished = self.take(text, listener)?;
            self.unfinished =
                if has_finished { (0, self.pipes.error_lines()) } else { (self.unfinished.0 + 1, self.unfinished.1) };
        }
        self.frames = frames;
        let (rest, flood) = (self.frames.rest(), self.options.flood_messages);
        if rest.iter().take(100).find(|byte| !byte.is_ascii_whitespace()).is_some_and(|&first| first != b'{') {
            return Err(garbage(rest, &"it does not start with {"));
        }
        if rest.len() > MESSAGE_BYTES_MAX {
            let limit = MESSAGE_BYTES_MAX >> 20;
            return Err(ComponentError::fatal(format!(
                "sent a message over the limit of {limit} MiB, {}; end each with a line `end`",
                excerpt(rest)
            )));
        }
        if self.unfinished.0 + self.pipes.error_lines() - self.unfinished.1 > flood {
            let way_out = "if it is meant to, raise gale.subprocess.flood.messages";
            return Err(ComponentError::fatal(format!(
                "floods: it sent over {flood} messages and lines without finishing a tuple or a command; {way_out}"
            )));
        }
        Ok(())
    }

    /// Returns whether the message finished something.
    fn take(&mut self, text: &[u8], listener: &mut impl Listener) -> Result<bool> {
        let json = str::from_utf8(text).map_err(|error| garbage(text, &error))?;
        let message: Message = serde_json::from_str(json).map_err(|error| garbage(text, &error))?;
        match &*message.command {
            "" if message.pid.is_some() => return Ok(!std::mem::replace(&mut self.has_greeted, true)),
            "" => return Err(garbage(text, &"it has no `command`")),
            "log" | "error" => message.log(&self.name),
            "metrics" => message.metric().map_or(Ok(()), |(name, amount)| self.measure(name, amount))?,
            "emit" => {
                if self.options.debug {
                    tracing::info!("{} says {}", self.name, String::from_utf8_lossy(text.trim_ascii()));
                }
                if let Some(tasks) = listener.emit(&message, message.emitted(&self.outlets)?)? {
                    self.needs_task_ids = true;
                    self.send(|out| serde_json::to_writer(out, &tasks).expect("numbers are JSON"));
                }
            }
            _ => return listener.command(&message),
        }
        Ok(false)
    }

    /// Storm's usual shell metric adds up whole numbers. Any other number is a level.
    fn measure(&mut self, name: &str, amount: &Value) -> Result {
        if self.metrics.len() >= METRICS_MAX && !self.metrics.contains_key(name) {
            return Err(ComponentError::fatal(format!("reports over {METRICS_MAX} metrics; use fewer names")));
        }
        let total = self.metrics.entry(name.to_owned()).or_default();
        let level = match *amount {
            Value::Int(more) => {
                *total = total.saturating_add(more);
                *total as f64
            }
            Value::Float(level) => level,
            _ => return Ok(()),
        };
        self.context.gauge(name).map(|gauge| gauge.set(level))
    }

    /// Sends what is queued, and says when to listen again: after `pause` if there is one, or else when the child speaks.
    pub fn rest(&mut self, is_owed: bool, pause: Option<Duration>, now: Instant) -> Result<Outlook> {
        let (is_busy, pause) = (is_owed || !self.has_greeted, pause.filter(|_| !self.needs_task_ids));
        let mut rest = || {
            self.pipes.unwritten.extend(&self.outgoing);
            self.outgoing.clear();
            // If it is gone, its output ends too, after what it had to say.
            let is_deaf = self.pipes.flush().is_err();
            if self.pipes.unwritten.len() > UNWRITTEN_BYTES_MAX {
                return Err(ComponentError::fatal("emits without reading its input; have it return from each call"));
            }
            if self.has_more {
                return Ok(Some(Duration::ZERO));
            }
            if pause.is_none() {
                self.pipes.wake_on_output()?;
            }
            if !(is_busy || is_deaf) {
                self.watchdog.heard();
                return Ok(None);
            }
            let patience = self
                .watchdog
                .check(now, || Duration::from_secs_f64(self.times.now().cpu_seconds))
                .map_err(ComponentError::retry)?;
            // Standard error does not wake it, and may flood meanwhile.
            Ok(Some(patience.min(pause.unwrap_or(Duration::from_secs(1)))))
        };
        let again = rest();
        self.context.note_silence(self.watchdog.silence(now).filter(|_| self.has_greeted));
        again.map(|again| Outlook { is_busy, again }).map_err(|error| self.blame(error))
    }
}

fn garbage(text: &[u8], cause: &dyn std::fmt::Display) -> ComponentError {
    let way_out = "standard output is for the protocol, so print to standard error";
    ComponentError::retry(format!("printed {}, which is no multilang message ({cause}); {way_out}", excerpt(text)))
}

impl Drop for Link {
    fn drop(&mut self) {
        self.context.topology().config.records_costs.then(|| self.times.now());
        self.pipes.close_input();
        self.child.wait(if self.has_failed { Duration::ZERO } else { EXIT_PATIENCE });
    }
}
