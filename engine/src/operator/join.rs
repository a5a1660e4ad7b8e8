//! Runs a [`JoinBolt`].

use std::collections::VecDeque;
use std::time::Duration;

use super::{Operator, Work};
use crate::{ComponentError, Context, Held, JoinBolt, Output, Result, Tuple};

/// An input may be this many times a queue's bytes ahead of the others before its senders must wait.
const LEAD_QUEUES: usize = 4;

pub(crate) struct Joining<B> {
    bolt: B,
    context: Context,
    sides: Vec<Side>,
    joined: Vec<Vec<Tuple<'static>>>,
    holds: Vec<Held>,
    /// Since when an input has been held back with nothing joined.
    stuck_since: Option<Duration>,
}

#[derive(Default)]
struct Side {
    weight: usize,
    waiting: VecDeque<(Tuple<'static>, Held)>,
    bytes: usize,
    held_back: bool,
}

impl<B: JoinBolt> Joining<B> {
    pub fn new(bolt: B, context: &Context) -> Self {
        let inputs = &context.component().inputs;
        let sides = inputs.iter().map(|input| Side { weight: input.weight, ..Side::default() }).collect();
        Self {
            bolt,
            context: context.clone(),
            sides,
            joined: vec![Vec::new(); inputs.len()],
            holds: Vec::new(),
            stuck_since: None,
        }
    }

    fn join(&mut self, out: &mut Output) -> Result {
        for (side, joined) in self.sides.iter_mut().zip(&mut self.joined) {
            joined.clear();
            for (tuple, held) in side.waiting.drain(..side.weight) {
                side.bytes -= tuple.bytes() + size_of::<Held>();
                joined.push(tuple);
                self.holds.push(held);
            }
        }
        self.stuck_since = None;
        let result =
            out.with_anchors(self.holds.iter().flat_map(Held::roots), |out| self.bolt.execute(&self.joined, out));
        for held in self.holds.drain(..) {
            match &result {
                Ok(()) => out.ack(held),
                Err(error) => out.fail(held, error),
            }
        }
        result.or_else(ComponentError::unless_fatal)
    }
}

impl<B> Joining<B> {
    fn hold_back(&mut self, input: usize, held_back: bool) {
        if std::mem::replace(&mut self.sides[input].held_back, held_back) != held_back {
            self.context.shared.task(self.context.task).mailbox.hold_back(input, held_back);
        }
    }
}

impl<B> Drop for Joining<B> {
    fn drop(&mut self) {
        (0..self.sides.len()).for_each(|input| self.hold_back(input, false));
    }
}

impl<B: JoinBolt> Operator for Joining<B> {
    fn process(&mut self, work: Work, out: &mut Output) -> Result {
        work.each_tuple(out, |tuple, out| {
            let (side, tuple) = (&mut self.sides[tuple.origin.input], tuple.to_owned());
            side.bytes += tuple.bytes() + size_of::<Held>();
            side.waiting.push_back((tuple, out.hold()));
            if self.sides.iter().all(|side| side.waiting.len() >= side.weight) { self.join(out) } else { Ok(()) }
        })
    }

    /// Tuples without partners are acked, since a replay would find none either.
    fn settle(&mut self, _: &mut Output) -> Result {
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        let unjoined = self.context.counter("unjoined_tuples")?;
        for side in &mut self.sides {
            unjoined.add(side.waiting.len() as u64);
            side.waiting.drain(..).for_each(|(_, held)| out.ack(held));
            side.bytes = 0;
        }
        Ok(())
    }

    fn maintain(&mut self, now: Duration, is_idle: bool, _: &mut Output) -> Result<Option<Duration>> {
        let limit = self.context.shared.knobs.queue_bytes().saturating_mul(LEAD_QUEUES);
        for input in 0..self.sides.len() {
            let Side { weight, ref waiting, bytes, held_back } = self.sides[input];
            self.hold_back(input, waiting.len() >= weight && bytes > if held_back { limit / 2 } else { limit });
        }
        let ahead = self.sides.iter().position(|side| side.held_back);
        let (Some(ahead), Some(timeout)) = (ahead, self.context.topology().config.message_timeout()) else {
            self.stuck_since = None;
            return Ok(None);
        };
        if !self.context.shared.is_active() && !self.context.shared.is_finishing() {
            self.stuck_since = None;
        }
        let deadline = *self.stuck_since.get_or_insert(now) + timeout;
        // After a wait for room downstream, the partners may be in the queue.
        if now < deadline || !is_idle {
            return Ok(Some(deadline));
        }
        let (from, waiting) = (&self.context.component().inputs[ahead].from, self.sides[ahead].waiting.len());
        let way_out = "match the weights to the inputs' rates, or raise gale.queue.bytes or the message timeout";
        Err(ComponentError::fatal(format!(
            "{waiting} tuples from {from} have found no partner in {timeout:?}; {way_out}"
        )))
    }
}
