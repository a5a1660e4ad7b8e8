//! A spout's executor: settles its trees, times them out, and asks for more while there is room.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::Duration;

use super::instance::{Instance, catch};
use super::shared::Shared;
use super::task::{Executor, Outcome, Supply, Task};
use crate::acking::{Report, Tree};
use crate::{Counts, Failure, Next, Result, Spout, SpoutOutput};

/// A tree fails at most this fraction of the timeout late.
const CHECKS_PER_TIMEOUT: u32 = 4;

pub(crate) struct SpoutExecutor {
    instance: Instance<dyn Spout>,
    driver: Driver,
}

/// Everything but the spout itself, so that both can be borrowed at once.
struct Driver {
    out: SpoutOutput,
    waker: Waker,
    report: Report,
    /// What the spout last asked for, and when.
    wish: Next,
    wished_at: Duration,
    /// When to look for overdue trees. A timer is set while this is `Some`.
    check_at: Option<Duration>,
}

impl SpoutExecutor {
    pub fn new(instance: Instance<dyn Spout>, out: SpoutOutput, waker: Waker) -> Self {
        let (report, wished_at) = Default::default();
        Self { instance, driver: Driver { out, waker, report, wish: Next::Ready, wished_at, check_at: None } }
    }
}

impl Executor for SpoutExecutor {
    fn step(&mut self, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome> {
        let driver = &mut self.driver;
        let counts = &mut driver.out.emitter.counts;
        let emitted = counts.emitted;
        let Some(spout) = self.instance.get(shared, now, counts)? else { return Ok(Outcome::Idle) };
        let outcome = match catch(|| driver.drive(spout, task, shared, now)).flatten() {
            Ok(outcome) => {
                if driver.out.emitter.counts.emitted > emitted {
                    self.instance.succeeded();
                }
                outcome
            }
            Err(error) => {
                // The new spout knows nothing of the old one's messages, so it gets neither acks nor fails for them.
                driver.out.pending.clear();
                driver.out.complete.clear();
                driver.wish = Next::Ready;
                self.instance.crashed(error, shared, &mut driver.out.emitter.counts)?;
                Outcome::Idle
            }
        };
        let supply = match (driver.wish, driver.out.pending.len()) {
            (Next::Done, 0) => Supply::Settled,
            (Next::Done, _) => Supply::Exhausted,
            _ => Supply::Open,
        };
        task.set_supply(supply, shared);
        Ok(outcome)
    }

    fn counts(&mut self) -> &mut Counts {
        &mut self.driver.out.emitter.counts
    }
}

impl Driver {
    fn drive(&mut self, spout: &mut dyn Spout, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome> {
        self.out.emitter.now = now;
        let open = self.out.pending.len();
        self.apply_report(spout, task, now.as_nanos() as u64)?;
        if self.check_at.take_if(|at| *at <= now).is_some() {
            self.expire(spout, shared, now)?;
        }
        self.out.pending.trim();
        let rested = matches!(self.wish, Next::After(delay) if self.wished_at.saturating_add(delay) <= now);
        if task.nudged.swap(false, SeqCst) || rested || self.out.pending.len() < open {
            self.wish = Next::Ready;
        }
        let outcome = self.ask(spout, task, shared)?;
        if let Some(timeout) = shared.topology.config.message_timeout()
            && self.check_at.is_none()
            && self.out.pending.len() > 0
        {
            shared.wake_at(*self.check_at.insert(now + timeout / CHECKS_PER_TIMEOUT), task.id);
        }
        Ok(outcome)
    }

    fn ask(&mut self, spout: &mut dyn Spout, task: &Task, shared: &Shared) -> Result<Outcome> {
        let max_pending = shared.topology.config.max_spout_pending;
        if self.wish != Next::Ready || max_pending.is_some_and(|max| self.out.pending.len() >= max.get()) {
            return Ok(Outcome::Idle);
        }
        if !self.out.emitter.poll_room(&self.waker) {
            return Ok(Outcome::NeedsRoom);
        }
        self.wish = spout.next(&mut self.out)?;
        for (id, tuples) in self.out.complete.drain(..) {
            self.out.emitter.counts.acked += u64::from(tuples);
            spout.ack(id)?;
            self.wish = Next::Ready;
        }
        if let Next::After(delay) = self.wish {
            self.wished_at = shared.clock.now();
            shared.wake_at(self.wished_at.saturating_add(delay), task.id);
        }
        Ok(if self.wish == Next::Ready { Outcome::Progressed } else { Outcome::Idle })
    }

    fn apply_report(&mut self, spout: &mut dyn Spout, task: &Task, now: u64) -> Result {
        self.report.absorb(&mut task.report.lock());
        let SpoutOutput { pending, emitter, .. } = &mut self.out;
        for root in self.report.resets.drain(..) {
            pending.restart_timeout(root, now);
        }
        for (root, cause) in self.report.failures.drain(..) {
            if let Some(tree) = pending.settle(root) {
                emitter.counts.failed += u64::from(tree.tuples);
                spout.fail(tree.id, &cause)?;
            }
        }
        for anchor in self.report.edges.drain(..) {
            if let Some(Tree { id, tuples, since, .. }) = pending.xor(anchor) {
                emitter.counts.acked += u64::from(tuples);
                emitter.counts.latency_seconds += (now - since) as f64 * 1e-9 * f64::from(tuples);
                spout.ack(id)?;
            }
        }
        Ok(())
    }

    fn expire(&mut self, spout: &mut dyn Spout, shared: &Shared, now: Duration) -> Result {
        let config = &shared.topology.config;
        let Some(limit) = config.message_timeout().and_then(|timeout| now.checked_sub(timeout)) else { return Ok(()) };
        let overdue = self.out.pending.older_than(limit.as_nanos() as u64);
        let spare_queued = config.timeout_only_stalled && shared.last_progress() > limit;
        for (root, place) in overdue.iter().zip(shared.locate(&overdue)) {
            if spare_queued && place.as_ref().is_some_and(|place| place.queued) {
                self.out.pending.restart_timeout(*root, now.as_nanos() as u64);
            } else if let Some(tree) = self.out.pending.settle(*root) {
                self.out.emitter.counts.failed += u64::from(tree.tuples);
                spout.fail(tree.id, &Failure::TimedOut { held_by: place.map(|place| place.component) })?;
            }
        }
        Ok(())
    }
}
