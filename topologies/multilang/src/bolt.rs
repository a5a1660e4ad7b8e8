//! A bolt that is a child process.
//!
//! Everything that it is sent has the next number as its id. An ack, or the answer to a heartbeat, then shows how far it
//! has read, and it is never sent more than it can read in a moment.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gale_engine::{AsyncBolt, Bolt, ComponentError, Context, Held, Outlook, Output, Result, TaskId, Tuple, ValueRef};
use serde_json::value::RawValue;

use crate::framing::excerpt;
use crate::link::{END_PATIENCE, Link, Listener};
use crate::message::{Emitted, Few, Message};
use crate::pace::Pace;
use crate::serial::SerialMap;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// The work that waits in its pipe.
const BACKLOG: Duration = Duration::from_millis(60);
const UNWRITTEN_BYTES_MAX: usize = 1 << 20;
/// The tuples that it may have read and not settled.
const HELD_MAX: usize = 1 << 18;

pub(crate) struct ShellBolt {
    link: Link,
    inputs: Inputs,
    pace: Pace,
    tick_secs: f64,
    last_tick: u64,
    /// The id and the time of the last heartbeat.
    heartbeat: (u64, Instant),
    /// After this long, a tuple's trees have timed out for certain.
    lifetime: Option<Duration>,
    /// Once its input has ended: how many it held when it last settled one, and when that was.
    ending: Option<(u64, Instant)>,
}

#[derive(Default)]
struct Inputs {
    held: SerialMap<(Held, Duration)>,
    /// The last id that was sent, that is known to be read, and that was forgotten.
    sent: u64,
    read: u64,
    forgotten: u64,
    /// No id below this one is held.
    oldest: u64,
    /// The ids of the heartbeats that are not answered.
    heartbeats: VecDeque<u64>,
}

impl Inputs {
    fn id(&self, json: &RawValue) -> Result<u64> {
        let id = json.get().trim_matches('"').parse().ok().filter(|id| (1..=self.sent).contains(id));
        id.ok_or_else(|| {
            ComponentError::fatal(format!(
                "named the tuple {}, which it was never sent",
                excerpt(json.get().as_bytes())
            ))
        })
    }

    fn anchor(&self, json: &RawValue) -> Result<Option<&Held>> {
        let id = self.id(json)?;
        match self.held.get(&id) {
            None if id > self.forgotten && !self.heartbeats.contains(&id) => {
                Err(ComponentError::retry("anchored to a tuple that it had acked or failed; emit first"))
            }
            held => Ok(held.map(|(held, _)| held)),
        }
    }
}

impl Listener for (&mut Inputs, &mut Output) {
    fn emit(
        &mut self,
        message: &Message,
        Emitted { stream, task, values, needs_task_ids }: Emitted,
    ) -> Result<Option<Vec<TaskId>>> {
        let ids: Few<&RawValue> = match message.anchors {
            Some(list) if list.get().starts_with('[') => serde_json::from_str(list.get())?,
            one => Few::from_iter(one),
        };
        let anchors = ids.into_iter().map(|id| self.0.anchor(id)).collect::<Result<Few<_>>>()?;
        let emit = self.1.to(stream).anchored(anchors.into_iter().flatten());
        match task {
            _ if needs_task_ids => return Ok(Some(emit.emit_and_tell(&values[..]))),
            Some(task) => emit.task(task).emit(&values[..]),
            None => emit.emit(&values[..]),
        }
        Ok(None)
    }

    fn command(&mut self, message: &Message) -> Result<bool> {
        let (inputs, out) = self;
        let id = match (&*message.command, message.id) {
            ("sync", _) => inputs.heartbeats.pop_front(),
            ("ack" | "fail", Some(id)) => Some(inputs.id(id)?),
            // Storm passes over commands that it does not know.
            _ => None,
        };
        let Some(id) = id else { return Ok(false) };
        let (held, is_news) = (inputs.held.remove(&id), id > inputs.read || message.command == "sync");
        inputs.read = inputs.read.max(id);
        // Older libraries ack a heartbeat like any tuple.
        inputs.heartbeats.pop_front_if(|heartbeat| *heartbeat == id);
        match held {
            Some((held, _)) if message.command == "ack" => out.ack(held),
            Some((held, _)) => out.fail(held, "its process failed the tuple"),
            None => return Ok(is_news),
        }
        Ok(true)
    }
}

impl ShellBolt {
    pub fn new(context: &Context) -> Result<Self> {
        let config = &context.topology().config;
        Ok(Self {
            link: Link::new(context)?,
            inputs: Inputs::default(),
            pace: Pace::default(),
            tick_secs: context.component().tick_secs.or(config.tick_secs).unwrap_or(0.0),
            last_tick: 0,
            heartbeat: (0, Instant::now()),
            lifetime: config.message_timeouts.then(|| Duration::from_secs_f64(2.0 * config.message_timeout_secs)),
            ending: None,
        })
    }

    /// Returns its id.
    fn send<'a>(&mut self, from: ValueRef, stream: &str, task: i64, values: impl Iterator<Item = ValueRef<'a>>) -> u64 {
        self.inputs.sent += 1;
        self.link.send(|out| {
            out.extend(br#"{"id":""#);
            out.extend(itoa::Buffer::new().format(self.inputs.sent).bytes());
            out.extend(br#"","task":"#);
            out.extend(itoa::Buffer::new().format(task).bytes());
            out.extend(br#","comp":"#);
            from.write_json(out);
            out.extend(br#","stream":"#);
            ValueRef::Str(stream).write_json(out);
            out.extend(br#","tuple":"#);
            ValueRef::write_json_list(values, out);
            out.push(b'}');
        });
        self.inputs.sent
    }

    fn unread(&self) -> u64 {
        self.inputs.sent - self.inputs.read
    }

    fn unread_max(&self) -> u64 {
        self.pace.items_in(BACKLOG).max(2).min(self.link.options.unread_max.get() as u64)
    }

    /// A bolt need not ack, so what nobody can be waiting for is let go.
    fn forget_old_tuples(&mut self, out: &mut Output) {
        let (Inputs { held, read, forgotten, oldest, .. }, now) = (&mut self.inputs, self.link.context.now());
        while *oldest <= *read {
            if let Some((tuple, since)) = held.get(oldest) {
                let has_expired = self.lifetime.is_some_and(|lifetime| now - *since > lifetime);
                if !(has_expired || (held.len() >= HELD_MAX && !tuple.is_tracked())) {
                    break;
                }
                *forgotten = *oldest;
                if let Some((tuple, _)) = held.remove(oldest).filter(|(tuple, _)| tuple.is_tracked()) {
                    out.fail(tuple, "its process neither acked nor failed the tuple");
                }
            }
            *oldest += 1;
        }
    }

    /// How much longer the end of the run waits for it to settle what it holds, as one that batches does at a tick.
    fn patience_left(&mut self, now: Instant) -> Option<Duration> {
        let (before, since) = self.ending.as_mut()?;
        let holding =
            Some(self.inputs.held.values().map(|(held, _)| held.tuples()).sum()).filter(|&tuples| tuples > 0)?;
        *since = if std::mem::replace(before, holding) == holding { *since } else { now };
        END_PATIENCE.max(Duration::from_secs_f64((3.0 * self.tick_secs).min(60.0))).checked_sub(now - *since)
    }
}

impl Bolt for ShellBolt {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        let id = self.send(
            ValueRef::Str(tuple.source_component()),
            tuple.stream(),
            tuple.source_task().into(),
            tuple.values(),
        );
        self.inputs.held.insert(id, (out.hold(), self.link.context.now()));
        self.ending = None;
        Ok(())
    }

    fn tick(&mut self, _: &mut Output) -> Result {
        if self.link.has_greeted && self.inputs.read >= self.last_tick {
            let secs = self.tick_secs;
            let interval = if secs.fract() == 0.0 { ValueRef::Int(secs as i64) } else { ValueRef::Float(secs) };
            self.last_tick = self.send(ValueRef::Str("__system"), "__tick", -1, [interval].into_iter());
            self.inputs.held.insert(self.last_tick, (Held::default(), self.link.context.now()));
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Output) -> Result {
        self.ending.get_or_insert((0, Instant::now()));
        Ok(())
    }
}

impl AsyncBolt for ShellBolt {
    fn room(&self) -> usize {
        let has_room = self.link.has_greeted && self.link.unwritten_bytes() < UNWRITTEN_BYTES_MAX;
        let room = self.unread_max().saturating_sub(self.unread()) as usize;
        if has_room { room.min(HELD_MAX.saturating_sub(self.inputs.held.len())) } else { 0 }
    }

    fn poll(&mut self, out: &mut Output) -> Result<Outlook> {
        let before = self.inputs.read;
        self.link.listen(&mut (&mut self.inputs, &mut *out))?;
        self.forget_old_tuples(out);
        let (now, (last, since)) = (Instant::now(), self.heartbeat);
        // A bolt that keeps its tuples shows by heartbeats alone how far it has read.
        let is_far_behind = self.inputs.sent - last.max(self.inputs.read) >= self.unread_max().max(2) * 3 / 4;
        let is_due = now - since >= HEARTBEAT_INTERVAL || is_far_behind;
        if self.link.has_greeted && is_due && self.inputs.read >= last {
            self.heartbeat = (self.send(ValueRef::Null, "__heartbeat", -1, std::iter::empty()), now);
            self.inputs.heartbeats.push_back(self.heartbeat.0);
        }
        self.pace.note(self.inputs.read - before, self.unread(), now);
        let outlook = self.link.rest(self.unread() > 0, self.pace.pause(self.unread()), now)?;
        let patience = self.patience_left(now);
        let again = [outlook.again, patience, Some(HEARTBEAT_INTERVAL)].into_iter().flatten().min();
        Ok(Outlook { is_busy: outlook.is_busy || patience.is_some(), again })
    }
}
