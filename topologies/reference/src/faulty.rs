//! A topology whose load follows a schedule, and whose bolts can be given a fault. It exercises the tuner and the forecaster.

use std::collections::VecDeque;
use std::time::Duration;

use gale_engine::{
    Bolt, ComponentError, Context, Failure, Gauge, Grouping, KeyedBolt, MessageId, Next, Output, Result, Spout,
    SpoutOutput, States, Topology, Tuple,
};
use serde::{Deserialize, Serialize};

const KEYS: f64 = 1000.0;

/// What goes wrong in each task, so many seconds after it has started.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, tag = "kind", rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Fault {
    /// `work` loses memory, which only the end of its process gives back.
    Leak { after_secs: f64, mb_per_sec: f64 },
    /// It keeps some for each tuple, in a buffer that it never empties.
    Buffer { after_secs: f64, kb_per_tuple: f64 },
    /// A call of it never returns.
    Loop { after_secs: f64 },
    /// Both bolts take their time once more in each so many seconds, as on a node that overheats.
    Slow { after_secs: f64, each_secs: f64 },
}

pub(crate) fn wire(topology: &mut Topology, options: &crate::Options) {
    let ([work, tally], slowing) = (options.wait_millis, options.fault.filter(|it| matches!(it, Fault::Slow { .. })));
    topology.spout("load", "ScheduledKeys").args((&options.load, options.skew)).fields(["key"]).tasks(1);
    topology
        .bolt("work", "Faulty")
        .args((work, options.fault))
        .input("load", Grouping::Shuffle)
        .fields(["key"])
        .elastic();
    topology.bolt("tally", "FaultyCount").args((tally, slowing)).input("work", Grouping::fields(["key"]));
}

/// Emits tracked keys, and catches up when it has been held back.
pub(crate) struct ScheduledKeys {
    context: Context,
    /// The seconds and the rate of each phase. They repeat.
    phases: Vec<(f64, f64)>,
    skew: f64,
    /// When it started, and the seconds after that at which the next is due.
    start: Option<Duration>,
    due: f64,
    replays: VecDeque<MessageId>,
}

impl ScheduledKeys {
    pub fn new(context: &Context) -> Result<Self> {
        let (phases, skew): (Vec<(f64, f64)>, _) = context.args()?;
        if phases.is_empty()
            || !phases.iter().all(|phase| [phase.0, phase.1].iter().all(|it| (1e-3..=1e9).contains(it)))
        {
            return Err(ComponentError::fatal("give its load as [[SECONDS, RATE], ...], each from 0.001 to 1e9"));
        }
        Ok(Self { context: context.clone(), phases, skew, start: None, due: 0.0, replays: VecDeque::new() })
    }

    fn advance(&mut self) {
        let mut rest = self.due % self.phases.iter().map(|phase| phase.0).sum::<f64>();
        let phase = self.phases.iter().find(|phase| (rest -= phase.0, rest < 0.0).1).unwrap_or(&self.phases[0]);
        self.due += 1.0 / phase.1;
    }
}

impl Spout for ScheduledKeys {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let now = self.context.now();
        let early = self.due - (now - *self.start.get_or_insert(now)).as_secs_f64();
        let key = match self.replays.pop_front() {
            Some(key) => key,
            None if early > 0.0 => return Ok(Next::After(Duration::from_secs_f64(early))),
            None => (self.advance(), (KEYS * fastrand::f64().powf(self.skew)) as u64).1,
        };
        out.id(key).emit([key as i64]);
        Ok(Next::Ready)
    }

    fn fail(&mut self, key: MessageId, _: &Failure) -> Result {
        self.replays.push_back(key);
        Ok(())
    }
}

/// A call sleeps, and then has the fault.
pub(crate) struct Faulty {
    context: Context,
    wait: Duration,
    fault: Option<Fault>,
    start: Duration,
    lost_bytes: usize,
    buffer: Vec<Vec<u8>>,
    total: Gauge,
}

impl Faulty {
    pub fn new(context: &Context) -> Result<Self> {
        let (millis, fault): (f64, _) = context.args()?;
        let (wait, start, total) = (Duration::try_from_secs_f64(millis / 1e3)?, context.now(), Gauge::default());
        Ok(Self { context: context.clone(), wait, fault, start, lost_bytes: 0, buffer: Vec::new(), total })
    }

    /// One that keeps a count for each key, and at the end gives their sum as the metric `total`.
    pub fn counting(context: &Context) -> Result<Self> {
        Ok(Self { total: context.gauge("total")?, ..Self::new(context)? })
    }

    fn work(&mut self) -> Result {
        let (age, mut wait) = ((self.context.now() - self.start).as_secs_f64(), self.wait);
        match self.fault {
            Some(Fault::Leak { after_secs, mb_per_sec }) => {
                let due = ((age - after_secs) * mb_per_sec * f64::from(1 << 20)) as usize;
                std::hint::black_box(
                    vec![1_u8; due.saturating_sub(std::mem::replace(&mut self.lost_bytes, due))].leak(),
                );
            }
            Some(Fault::Buffer { after_secs, kb_per_tuple }) if age > after_secs => {
                self.buffer.push(vec![1; (1024.0 * kb_per_tuple) as usize])
            }
            Some(Fault::Loop { after_secs }) if age > after_secs => {
                // Or the run could never drain.
                while !self.context.is_finishing() {
                    std::hint::spin_loop();
                }
            }
            Some(Fault::Slow { after_secs, each_secs }) if age > after_secs => {
                wait = Duration::try_from_secs_f64(wait.as_secs_f64() * (1.0 + (age - after_secs) / each_secs))?;
            }
            _ => {}
        }
        std::thread::sleep(wait);
        Ok(())
    }
}

impl Bolt for Faulty {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        self.work().map(|()| out.emit(tuple))
    }
}

impl KeyedBolt for Faulty {
    type State = u64;

    fn execute(&mut self, _: &Tuple, count: &mut u64, _: &mut Output) -> Result {
        self.work().map(|()| *count += 1)
    }

    fn finish(&mut self, states: &mut States<u64>, _: &mut Output) -> Result {
        let mut total = 0;
        states.retain(|_, count| (total += *count, true).1);
        self.total.set(total as f64);
        Ok(())
    }
}
