//! A spout that is a child process.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use gale_engine::{ComponentError, Context, Failure, MessageId, Next, Outlook, Result, Spout, SpoutOutput, TaskId};
use serde_json::value::RawValue;

use crate::link::{END_PATIENCE, Link, Listener};
use crate::message::{Emitted, Message};
use crate::pace::Pace;

/// Storm waits for each answer before its next command. Python's libraries take one command at a time anyway, so they
/// can be sent many. JavaScript's would run them at once.
const PYTHON_PIPELINE: usize = 128;
/// If a spout begins to sleep, its acks wait behind the calls that it has been sent. So each takes this many that emitted.
const STREAK_PER_CALL: usize = 512;
/// The work that waits in its pipe.
const BACKLOG: Duration = Duration::from_millis(20);
/// One that has nothing is asked again after a power of two of milliseconds, up to this one.
const IDLE_DOUBLINGS_MAX: u32 = 4;

pub(crate) struct ShellSpout {
    link: Link,
    calls: Calls,
    pace: Pace,
    pipeline: usize,
    /// The commands other than `next` that wait for their turn, each with its id.
    queued: VecDeque<(&'static str, Option<Box<RawValue>>)>,
    is_active: bool,
    /// Once the run is finishing: since when it has owed answers.
    ending: Option<Instant>,
}

#[derive(Default)]
struct Calls {
    /// The child's own id of each pending message.
    ids: HashMap<MessageId, Box<RawValue>>,
    last_id: MessageId,
    /// For each command that is not answered, whether it is a `next`.
    unanswered: VecDeque<bool>,
    nexts: usize,
    answered: u64,
    /// Whether it has emitted since its last answer.
    has_emitted: bool,
    /// The calls of `next` in a row that have emitted, and that have not.
    streak: usize,
    dry_calls: u32,
    rests_until: Option<Instant>,
}

impl Listener for (&mut Calls, &mut SpoutOutput) {
    fn emit(
        &mut self,
        message: &Message,
        Emitted { stream, task, values, needs_task_ids }: Emitted,
    ) -> Result<Option<Vec<TaskId>>> {
        let (calls, mut emit) = (&mut *self.0, self.1.to(stream));
        calls.has_emitted = true;
        if let Some(id) = message.id {
            calls.last_id += 1;
            calls.ids.insert(calls.last_id, id.to_owned());
            emit = emit.id(calls.last_id);
        }
        match task {
            _ if needs_task_ids => return Ok(Some(emit.emit_and_tell(&values[..]))),
            Some(task) => emit.task(task).emit(&values[..]),
            None => emit.emit(&values[..]),
        }
        Ok(None)
    }

    fn command(&mut self, message: &Message) -> Result<bool> {
        let calls = &mut *self.0;
        if message.command != "sync" {
            return Err(ComponentError::fatal(format!(
                "sent the command {:?}, which a spout does not have",
                message.command
            )));
        }
        let Some(is_next) = calls.unanswered.pop_front() else { return Ok(false) };
        let has_emitted = std::mem::take(&mut calls.has_emitted);
        if is_next {
            let rest = Duration::from_millis(1 << calls.dry_calls.min(IDLE_DOUBLINGS_MAX));
            calls.rests_until = (!has_emitted).then(|| Instant::now() + rest);
            (calls.streak, calls.dry_calls) =
                if has_emitted { (calls.streak + 1, 0) } else { (0, calls.dry_calls.saturating_add(1)) };
        }
        (calls.nexts, calls.answered) = (calls.nexts - usize::from(is_next), calls.answered + 1);
        Ok(true)
    }
}

impl ShellSpout {
    pub fn new(context: &Context) -> Result<Self> {
        let link = Link::new(context)?;
        let program = Path::new(&link.program).file_name().unwrap_or_default().to_string_lossy();
        let is_python = program.starts_with("python") || program.ends_with(".py") || program == "streamparse_run";
        let pipeline = link.options.pipeline.map_or(if is_python { PYTHON_PIPELINE } else { 1 }, usize::from);
        let (calls, pace, queued, is_active, ending) = Default::default();
        Ok(Self { link, calls, pace, pipeline, queued, is_active, ending })
    }

    fn send(&mut self, command: &str, id: Option<&RawValue>) {
        let id = id.map_or("\"\"", RawValue::get);
        self.link.send(|out| _ = write!(out, r#"{{"command":"{command}","id":{id}}}"#));
        self.calls.unanswered.push_back(command == "next");
        self.calls.nexts += usize::from(command == "next");
    }

    fn may_send(&self) -> bool {
        self.link.has_greeted && (self.pipeline > 1 || self.calls.unanswered.is_empty())
    }

    fn send_what_is_due(&mut self, room: usize, now: Instant) {
        while self.may_send()
            && let Some((command, id)) = self.queued.pop_front()
        {
            self.send(command, id.as_deref());
        }
        self.calls.rests_until.take_if(|until| *until <= now);
        let depth =
            (self.calls.streak / STREAK_PER_CALL).min(self.pace.items_in(BACKLOG) as usize).clamp(1, self.pipeline);
        while self.is_active
            && self.may_send()
            && self.calls.rests_until.is_none()
            && self.calls.nexts < depth.min(room)
        {
            self.send("next", None);
        }
    }

    fn settle(&mut self, command: &'static str, id: MessageId) -> Result {
        self.queued.push_back((command, self.calls.ids.remove(&id)));
        self.calls.rests_until = None;
        Ok(())
    }
}

impl Spout for ShellSpout {
    /// The child answers in its own time, so [`Spout::poll`] does the asking.
    fn next(&mut self, _: &mut SpoutOutput) -> Result<Next> {
        Ok(Next::Wait)
    }

    fn ack(&mut self, id: MessageId) -> Result {
        self.settle("ack", id)
    }

    fn fail(&mut self, id: MessageId, _: &Failure) -> Result {
        self.settle("fail", id)
    }

    fn activate(&mut self) -> Result {
        self.is_active = true;
        self.queued.push_back(("activate", None));
        Ok(())
    }

    fn deactivate(&mut self) -> Result {
        self.is_active = false;
        self.queued.push_back(("deactivate", None));
        Ok(())
    }

    fn poll(&mut self, out: &mut SpoutOutput) -> Result<Outlook> {
        let (before, now) = (self.calls.answered, Instant::now());
        // Some never return from `next`.
        if self.ending.is_some_and(|since| now - since >= END_PATIENCE) {
            return Ok(Outlook::default());
        }
        self.link.listen(&mut (&mut self.calls, &mut *out))?;
        let has_caught_up = self.calls.unanswered.is_empty();
        self.send_what_is_due(out.room(), now);
        let backlog = self.calls.unanswered.len() as u64;
        self.pace.note(self.calls.answered - before, backlog, now);
        let since = self.ending.filter(|_| !has_caught_up).unwrap_or(now);
        self.ending = (backlog > 0 && self.link.context.is_finishing()).then_some(since);
        let outlook = self.link.rest(backlog > 0, self.pace.pause(backlog), now)?;
        let times = [self.calls.rests_until, self.ending.map(|since| since + END_PATIENCE)];
        Ok(Outlook { again: times.into_iter().flatten().map(|time| time - now).chain(outlook.again).min(), ..outlook })
    }
}
