//! The components of the word counts.

use std::collections::VecDeque;
use std::time::Duration;

use gale_engine::{
    Bolt, Context, Distribution, KeyedBolt, MessageId, Next, Output, Result, Spout, SpoutOutput, States, Tuple,
};

use crate::{SENTENCES, sentences};

/// Emits tracked sentences as fast as they are taken.
pub(crate) struct Sentences {
    all: &'static [String],
    emitted: usize,
}

impl Sentences {
    pub fn new(context: &Context) -> Result<Self> {
        // Each task starts elsewhere in the text.
        Ok(Self { all: sentences(), emitted: context.task_index() * 1009 })
    }
}

impl Spout for Sentences {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.emitted += 1;
        out.id(self.emitted as u64).emit([&self.all[self.emitted % SENTENCES]]);
        Ok(Next::Ready)
    }
}

/// Emits sentences on a schedule. Latency runs from when a sentence was due, so falling behind shows in it.
pub(crate) struct PacedSentences {
    context: Context,
    all: &'static [String],
    rate: f64,
    start: Duration,
    emitted: u64,
    latency: Distribution,
}

impl PacedSentences {
    pub fn new(context: &Context) -> Result<Self> {
        let (all, rate, latency) = (sentences(), context.args()?, context.distribution("latency_us")?);
        Ok(Self { context: context.clone(), all, rate, start: Duration::ZERO, emitted: 0, latency })
    }
}

impl Spout for PacedSentences {
    fn activate(&mut self) -> Result {
        (self.start, self.emitted) = (self.context.now(), 0);
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let due = self.start + Duration::from_secs_f64(self.emitted as f64 / self.rate);
        if let Some(early) = due.checked_sub(self.context.now()) {
            return Ok(Next::After(early));
        }
        out.id(due.as_nanos() as u64).emit([&self.all[self.emitted as usize % SENTENCES]]);
        self.emitted += 1;
        Ok(Next::Ready)
    }

    fn ack(&mut self, due: MessageId) -> Result {
        self.latency.record((self.context.now().as_nanos() as u64 - due) / 1000);
        Ok(())
    }
}

pub(crate) struct Split;

impl Bolt for Split {
    #[inline]
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        for word in tuple.str(0)?.split_ascii_whitespace() {
            out.emit([word]);
        }
        Ok(())
    }
}

pub(crate) struct Count;

impl KeyedBolt for Count {
    type State = u64;

    #[inline]
    fn execute(&mut self, tuple: &Tuple, count: &mut u64, out: &mut Output) -> Result {
        *count += 1;
        out.emit((tuple.str(0)?, *count));
        Ok(())
    }
}

/// At each tick, emits each word's count over the last `slots` ticks.
pub(crate) struct RollingCount {
    pub slots: usize,
}

impl KeyedBolt for RollingCount {
    /// The count since the last tick, and those of the earlier ticks, newest first.
    type State = (u64, VecDeque<u64>);

    fn execute(&mut self, _: &Tuple, (count, _): &mut Self::State, _: &mut Output) -> Result {
        *count += 1;
        Ok(())
    }

    fn tick(&mut self, states: &mut States<Self::State>, out: &mut Output) -> Result {
        states.retain(|word, (count, earlier)| {
            out.emit((&word.values()[0], *count + earlier.iter().sum::<u64>()));
            earlier.push_front(std::mem::take(count));
            earlier.truncate(self.slots - 1);
            earlier.iter().any(|&count| count > 0)
        });
        Ok(())
    }

    fn finish(&mut self, states: &mut States<Self::State>, out: &mut Output) -> Result {
        self.tick(states, out)
    }
}
