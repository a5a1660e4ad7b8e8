//! A spout's executor: settles its trees, times them out, and asks for more while there is room.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;
use std::time::Duration;

use super::Shared;
use super::instance::{Instance, catch};
use super::task::{Alarm, Executor, Outcome, Supply, Task};
use crate::acking::{Report, Root};
use crate::clock::Pacer;
use crate::metrics::Flows;
use crate::output::SpoutState;
use crate::{Counts, Failure, Next, Outlook, Renewal, Result, Spout, SpoutOutput};

/// A tree fails at most this fraction of the timeout late.
const CHECKS_PER_TIMEOUT: u32 = 4;
/// An idle spout is asked again after a power of two of milliseconds, up to this one.
const IDLE_DOUBLINGS_MAX: u32 = 7;

pub(crate) struct SpoutExecutor {
    instance: Instance<dyn Spout>,
    driver: Driver,
}

/// Everything but the spout itself, so that both can be borrowed at once.
struct Driver {
    out: SpoutOutput,
    waker: Waker,
    report: Report,
    is_activated: bool,
    /// What the spout last asked for, and when any pause that it asked for ends.
    wish: Next,
    rested_at: Option<Duration>,
    idle_doublings: u32,
    /// Kept only while costs are recorded.
    resting_since: Option<Duration>,
    /// When to look for overdue trees.
    check_at: Option<Duration>,
    alarm: Alarm,
    is_starved: bool,
    /// The failures that no emit has followed yet. A retired task is asked only for that many tuples.
    replays_owed: u64,
}

impl SpoutExecutor {
    pub fn new(instance: Instance<dyn Spout>, out: SpoutOutput, waker: Waker) -> Self {
        let (report, is_activated, rested_at, idle_doublings, check_at, alarm, is_starved, replays_owed) =
            Default::default();
        let wish = Next::Ready;
        let driver = Driver {
            out,
            waker,
            report,
            is_activated,
            wish,
            rested_at,
            idle_doublings,
            resting_since: None,
            check_at,
            alarm,
            is_starved,
            replays_owed,
        };
        Self { instance, driver }
    }
}

impl Executor for SpoutExecutor {
    fn step(&mut self, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome> {
        let driver = &mut self.driver;
        if task.is_away() {
            self.instance.discard();
            driver.out.state.lock().emitter.flush_without_waiting();
            driver.forget_spout(&mut driver.out.state.clone().lock());
            [&task.is_busy, &task.has_pending, &task.is_eager].into_iter().for_each(|flag| flag.store(false, SeqCst));
            task.set_supply(Supply::Open, shared);
            return Ok(Outcome::Idle);
        }
        let Some(spout) = self.instance.get(shared, now)? else { return Ok(Outcome::Idle) };
        let before = driver.out.state.lock().emitter.counts();
        let result =
            catch(|| driver.drive(spout, task, shared, now).and_then(|outcome| driver.poll(spout, outcome))).flatten();
        let (result, outlook) =
            result.map_or_else(|error| (Err(error), Outlook::default()), |(outcome, outlook)| (Ok(outcome), outlook));
        task.is_busy.store(outlook.is_busy, SeqCst);
        let lock = driver.out.state.clone();
        let (end, mut state) = (shared.clock.now(), lock.lock());
        state.emitter.end_step(matches!(result, Ok(Outcome::Progressed)), end, &shared.knobs);
        state.pending.end_step(end.as_nanos() as u64);
        let emitted = state.emitter.counts().emitted - before.emitted;
        match result {
            Ok(_) if emitted > 0 => self.instance.succeeded(),
            Ok(_) => {}
            Err(ref error) => {
                driver.forget_spout(&mut state);
                self.instance.crashed(error.clone(), shared)?;
            }
        }
        let is_drained = state.pending.len() == 0 && !outlook.is_busy && driver.replays_owed <= emitted;
        // A new spout would start over.
        let is_renewed = task.renewal.lock().take_if(|how| is_drained || *how == Renewal::AtOnce).is_some()
            && driver.wish != Next::Done;
        if is_renewed {
            driver.forget_spout(&mut state);
        }
        let pending = state.pending.len();
        drop(state);
        if is_renewed {
            self.instance.discard();
            shared.wake(task.id);
        }
        task.has_pending.store(pending > 0, Relaxed);
        task.is_eager.store(driver.wish == Next::Ready && driver.is_activated, Relaxed);
        driver.replays_owed = driver.replays_owed.saturating_sub(emitted);
        if shared.topology.config.records_costs {
            let resting_since = driver.resting_since.take();
            task.costs.lock().rested_seconds +=
                resting_since.map_or(0.0, |since| now.saturating_sub(since).as_secs_f64());
            driver.resting_since = matches!(driver.wish, Next::After(_) | Next::Idle).then_some(end);
        }
        driver.plan_wake_up(pending, emitted > 0, end, shared);
        let times = [driver.rested_at, driver.check_at, outlook.again.map(|delay| end + delay)];
        driver.alarm.set(times.into_iter().flatten().min(), now, task, shared);
        let is_over = driver.wish == Next::Done
            || shared.is_finishing()
            || (task.is_retired.load(SeqCst) && driver.replays_owed == 0);
        task.set_supply(
            if !is_over {
                Supply::Open
            } else if pending > 0 {
                Supply::Exhausted
            } else {
                Supply::Settled
            },
            shared,
        );
        if std::mem::replace(&mut driver.is_starved, pending >= driver.out.allowance) != driver.is_starved {
            shared.set_starved(driver.is_starved);
        }
        Ok(result.unwrap_or(Outcome::Idle))
    }

    fn counts(&self, flows: &mut Flows) -> Counts {
        let emitter = &self.driver.out.state.lock().emitter;
        flows.outputs.splice(.., emitter.flows());
        Counts { restarts: self.instance.restarts, ..emitter.counts() }
    }
}

impl Driver {
    /// The next spout knows nothing of this one's messages, so it gets neither acks nor fails for them.
    fn forget_spout(&mut self, state: &mut SpoutState) {
        state.pending.clear();
        state.complete.clear();
        (self.wish, self.is_activated, self.replays_owed) = (Next::Ready, false, 0);
    }

    fn drive(&mut self, spout: &mut dyn Spout, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome> {
        let is_retired = task.is_retired.load(SeqCst);
        let is_wanted = shared.is_active() && !is_retired;
        if std::mem::replace(&mut self.is_activated, is_wanted) != is_wanted {
            self.wish = Next::Ready;
            if is_wanted { spout.activate()? } else { spout.deactivate()? }
        }
        let lock = self.out.state.clone();
        let mut state = lock.lock();
        state.emitter.begin_step(now, &shared.knobs);
        state.pending.begin_step(now.as_nanos() as u64);
        state.acking = shared.knobs.acking();
        let (open, failed) = (state.pending.len(), state.emitter.counts.failed);
        self.report.absorb(&mut task.report.lock());
        apply_report(&mut self.report, &mut state, spout, task, now.as_nanos() as u64)?;
        if self.check_at.take_if(|at| *at <= now).is_some() {
            expire(&mut state, spout, task, shared, now)?;
        }
        state.pending.trim();
        self.replays_owed += state.emitter.counts.failed - failed;
        if task.nudged.swap(false, SeqCst)
            | self.rested_at.take_if(|at| *at <= now).is_some()
            | (state.pending.len() < open)
        {
            self.wish = Next::Ready;
        }
        let own_cap = shared.topology.components[task.component].max_pending;
        self.out.allowance = own_cap.map_or_else(|| shared.knobs.max_pending(), std::num::NonZeroUsize::get);
        let is_ending = is_retired || task.renewal.lock().is_some();
        let may_emit =
            shared.is_active() && (!is_ending || self.replays_owed > 0) && state.pending.len() < self.out.allowance;
        if self.wish != Next::Ready || !may_emit {
            return Ok(Outcome::Idle);
        }
        if !state.emitter.poll_room(&self.waker) {
            return Ok(Outcome::NeedsRoom);
        }
        drop(state);
        self.ask(spout, is_ending, Pacer::new(&*shared.clock, now))
    }

    fn ask(&mut self, spout: &mut dyn Spout, only_once: bool, mut pacer: Pacer) -> Result<Outcome> {
        (self.out.needs_attention, self.rested_at) = (only_once, None);
        self.wish = loop {
            match spout.next(&mut self.out)? {
                Next::Ready if !self.out.needs_attention && pacer.has_time() => {}
                wish => break wish,
            }
        };
        self.ack_untracked(spout)?;
        // A spout that has nothing, and has had nothing for a while, does not replay its failures.
        if self.wish == Next::Done || (self.wish == Next::Idle && self.idle_doublings == IDLE_DOUBLINGS_MAX) {
            self.replays_owed = 0;
        }
        Ok(if self.wish == Next::Ready { Outcome::Progressed } else { Outcome::Idle })
    }

    /// Returns whether there were any.
    fn ack_untracked(&mut self, spout: &mut dyn Spout) -> Result<bool> {
        let SpoutState { complete, emitter, .. } = &mut *self.out.state.lock();
        let has_any = !complete.is_empty();
        for (id, tuples) in complete.drain(..) {
            emitter.counts.acked += u64::from(tuples);
            spout.ack(id)?;
            self.wish = Next::Ready;
        }
        Ok(has_any)
    }

    fn poll(&mut self, spout: &mut dyn Spout, outcome: Outcome) -> Result<(Outcome, Outlook)> {
        if outcome == Outcome::NeedsRoom || !self.out.state.lock().emitter.poll_room(&self.waker) {
            return Ok((Outcome::NeedsRoom, Outlook { is_busy: true, again: None }));
        }
        let outlook = spout.poll(&mut self.out)?;
        let goes_on = self.ack_untracked(spout)? || outlook.again == Some(Duration::ZERO);
        Ok((if goes_on { Outcome::Progressed } else { outcome }, outlook))
    }

    fn plan_wake_up(&mut self, pending: usize, has_emitted: bool, now: Duration, shared: &Shared) {
        self.idle_doublings = if has_emitted { 0 } else { self.idle_doublings };
        self.rested_at = self.rested_at.or_else(|| match self.wish {
            Next::After(delay) => now.checked_add(delay),
            Next::Idle => {
                // Whole multiples make idle spouts wake together.
                let millis = 1 << self.idle_doublings;
                self.idle_doublings = (self.idle_doublings + 1).min(IDLE_DOUBLINGS_MAX);
                Some(Duration::from_millis((now.as_millis() as u64 + 1).next_multiple_of(millis)))
            }
            _ => None,
        });
        let timeout = shared.topology.config.message_timeout().filter(|_| pending > 0);
        self.check_at = self.check_at.or(timeout.map(|timeout| now + timeout / CHECKS_PER_TIMEOUT));
    }
}

fn fail(state: &mut SpoutState, spout: &mut dyn Spout, root: Root, cause: &Failure) -> Result {
    let Some(tree) = state.pending.settle(root) else { return Ok(()) };
    state.emitter.counts.failed += u64::from(tree.tuples);
    spout.fail(tree.id, cause)
}

fn apply_report(report: &mut Report, state: &mut SpoutState, spout: &mut dyn Spout, task: &Task, now: u64) -> Result {
    if let Some(cause) = report.lost.take() {
        state.pending.older_than(u64::MAX).into_iter().try_for_each(|root| fail(state, spout, root, &cause))?;
    }
    report.resets.drain(..).for_each(|root| state.pending.restart_timeout(root, now));
    report.holds.drain(..).for_each(|(root, task, change)| state.pending.note_hold(root, task, change));
    report.failures.drain(..).try_for_each(|(root, cause)| fail(state, spout, root, &cause))?;
    for (task, cause) in report.crashes.drain(..) {
        state.pending.held_by(task).into_iter().try_for_each(|root| fail(state, spout, root, &cause))?;
    }
    // The trees of one step have one age, so they are counted as runs.
    let (counts, mut run) = (&mut state.emitter.counts, (0, 0));
    let mut count = |(since, tuples): (u64, u64)| {
        if tuples > 0 {
            counts.acked += tuples;
            counts.latency_seconds += now.saturating_sub(since) as f64 * tuples as f64 * 1e-9;
            task.latencies.lock().record(now.saturating_sub(since), tuples);
        }
    };
    let result = report.edges.drain(..).filter_map(|anchor| state.pending.xor(anchor)).try_for_each(|tree| {
        if tree.since != run.0 {
            count(std::mem::replace(&mut run, (tree.since, 0)));
        }
        run.1 += u64::from(tree.tuples);
        spout.ack(tree.id)
    });
    count(run);
    result
}

fn expire(state: &mut SpoutState, spout: &mut dyn Spout, task: &Task, shared: &Shared, now: Duration) -> Result {
    let config = &shared.topology.config;
    let Some(limit) = config.message_timeout().and_then(|timeout| now.checked_sub(timeout)) else { return Ok(()) };
    let overdue = state.pending.older_than(limit.as_nanos() as u64);
    let (spare_queued, mut timed_out) =
        (config.timeout_only_stalled && shared.last_progress() > limit, BTreeMap::new());
    for (&root, place) in overdue.iter().zip(shared.locate(&overdue)) {
        if spare_queued && place.is_some_and(|place| place.is_queued) {
            state.pending.restart_timeout(root, now.as_nanos() as u64);
            continue;
        }
        let holder =
            state.pending.holder(root).or(place.map(|place| place.task)).map(|task| shared.task(task).component);
        let held_by = || holder.map(|component| shared.topology.components[component].id.as_str().into());
        let (count, cause) = timed_out.entry(holder).or_insert_with(|| (0, Failure::TimedOut { held_by: held_by() }));
        *count += 1;
        fail(state, spout, root, cause)?;
    }
    for (count, cause) in timed_out.into_values() {
        tracing::warn!("{}: {count} of its messages failed: {cause}", shared.topology.components[task.component].id);
    }
    Ok(())
}
