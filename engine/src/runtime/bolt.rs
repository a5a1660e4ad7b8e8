//! A bolt's executor.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::Duration;

use super::Shared;
use super::instance::{Instance, catch};
use super::task::{Alarm, Executor, Outcome, Task};
use crate::clock::Pacer;
use crate::metrics::Flows;
use crate::operator::{Operator, Work};
use crate::{ComponentError, Counts, Output, Renewal, Result};

pub(crate) struct BoltExecutor {
    instance: Instance<dyn Operator>,
    out: Output,
    waker: Waker,
    /// The interval of its ticks, and the time of the next.
    ticks: Option<(Duration, Duration)>,
    alarm: Alarm,
    /// The nanoseconds and the tuples of the last few steps, with older ones weighing less.
    recent: (f64, f64),
    /// The end of the last step, if that left work under way elsewhere.
    away_since: Option<Duration>,
    /// That time before this step, and since a tuple was last executed.
    away: Duration,
    away_since_input: Duration,
    /// The tuples of each input, and their time.
    inputs: Vec<(u64, Duration)>,
    /// Whether it has been told that it is to be renewed.
    is_settling: bool,
}

impl BoltExecutor {
    pub fn new(instance: Instance<dyn Operator>, out: Output, waker: Waker) -> Self {
        let context = &instance.context;
        let interval =
            context.component().tick_secs.or(context.topology().config.tick_secs).map(Duration::from_secs_f64);
        let ticks = interval.map(|interval| (interval, context.now() + interval));
        let (alarm, recent, away_since, away, away_since_input) = Default::default();
        let inputs = vec![Default::default(); context.component().inputs.len()];
        Self {
            instance,
            out,
            waker,
            inputs,
            ticks,
            alarm,
            recent,
            away_since,
            away,
            away_since_input,
            is_settling: false,
        }
    }

    /// Drops the component, and fails what that has held.
    fn discard(&mut self, task: &Task, reason: &str) {
        if self.instance.is_live() {
            self.instance.discard();
            self.out.emitter.flush_without_waiting();
            self.out.fail_everything_held(&reason);
            self.out.send_reports();
        }
        task.is_busy.store(false, SeqCst);
        (self.is_settling, self.away_since, *task.renewal.lock()) = (false, None, None);
    }
}

impl Executor for BoltExecutor {
    fn step(&mut self, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome> {
        self.away = self.away_since.take().map_or(Duration::ZERO, |since| now.saturating_sub(since));
        self.away_since_input += self.away;
        let has_more_to_do = || task.must_finish.load(SeqCst) || task.is_busy.load(SeqCst);
        if task.is_retired.load(SeqCst) && !(has_more_to_do() && self.instance.is_live()) {
            task.must_finish.store(false, SeqCst);
            self.discard(task, "its task was retired");
            return Ok(Outcome::Idle);
        }
        let renewal = *task.renewal.lock();
        let is_settled = !self.instance.is_live() || (self.is_settling && !task.is_busy.load(SeqCst));
        if renewal.is_some_and(|how| how == Renewal::AtOnce || is_settled) {
            self.discard(task, "it was restarted");
            return Ok(Outcome::Progressed);
        }
        let (out, crew) = (&mut self.out, &shared.crews[task.component]);
        let Some(operator) = self.instance.get(shared, now)? else { return Ok(Outcome::Idle) };
        out.emitter.begin_step(now, &shared.knobs);
        if !out.emitter.poll_room(&self.waker) {
            out.emitter.flush_without_waiting();
            return Ok(Outcome::NeedsRoom);
        }
        let (mut message, Counts { executed, acked, .. }) = (None, out.emitter.counts);
        let result = catch(|| {
            if let Some((interval, due)) = self.ticks.as_mut().filter(|(_, due)| *due <= now) {
                // Ticks that were missed are not made up for.
                *due = (*due + *interval).max(now + *interval / 2);
                operator.tick(out)?;
            }
            operator.maintain(now, false, out)?;
            if renewal.is_some() {
                if !std::mem::replace(&mut self.is_settling, true) {
                    operator.settle(out)?;
                }
            } else if let Some(next) = (operator.has_room() && !task.is_away()).then(|| task.mailbox.pop()).flatten() {
                let message = message.insert(next);
                let (origin, pacer) = (&crew.origins[message.input], Pacer::new(&*shared.clock, now));
                if shared.topology.config.records_costs && message.rows_done == 0 {
                    task.costs.lock().note_message(message, &origin.key);
                }
                let anchors_done = out.begin_message(message);
                let result = catch(|| operator.process(Work { message, origin, pacer }, out));
                let result = result.flatten().inspect_err(|error| out.input_failed(error));
                out.end_message(message, anchors_done);
                result?;
            } else if task.must_finish.load(SeqCst) && operator.has_room() {
                // A new instance would finish well, but without what this one has gathered from acked tuples.
                catch(|| operator.finish(out)).flatten().map_err(ComponentError::into_fatal)?;
                task.must_finish.store(false, SeqCst);
            }
            let is_idle = task.mailbox.bytes() == 0 && message.as_ref().is_none_or(|message| message.rows_left() == 0);
            operator.maintain(now, is_idle, out)
        });
        let (result, end) = (result.flatten(), shared.clock.now());
        let (is_busy, has_room) = (result.is_ok() && operator.is_busy(), result.is_err() || operator.has_room());
        task.is_busy.store(is_busy, SeqCst);
        self.away_since = is_busy.then_some(end);
        if let Err(error) = &result {
            out.fail_everything_held(error);
            out.anchor_to([]);
        }
        if out.emitter.counts.executed > executed {
            let took = end - now + std::mem::take(&mut self.away_since_input);
            let (nanos, tuples) = (took.as_nanos() as f64, (out.emitter.counts.executed - executed) as f64);
            if let Some((count, time)) = message.as_ref().map(|message| &mut self.inputs[message.input]) {
                (*count, *time) = (*count + tuples as u64, *time + took);
            }
            self.recent = (0.75 * self.recent.0 + nanos, 0.75 * self.recent.1 + tuples);
            crew.note_cost((self.recent.0 / self.recent.1) as u64);
            shared.note_progress(end);
        }
        let rest = message.filter(|message| message.rows_left() > 0);
        let is_owed = rest.is_some();
        let is_queued = task.mailbox.done(rest, shared.capacity(task)) && (is_owed || !task.is_away());
        let has_input = is_queued || task.must_finish.load(SeqCst);
        let has_input = if renewal.is_some() { !is_busy } else { has_input && has_room };
        out.emitter.end_step(has_input && result.is_ok(), end, &shared.knobs);
        out.send_reports();
        if out.emitter.counts.acked > acked {
            self.instance.succeeded();
        }
        let wanted = match result {
            Ok(wanted) => wanted.into_iter().chain(self.ticks.map(|(_, due)| due)).min(),
            Err(error) => return self.instance.crashed(error, shared).map(|()| Outcome::Idle),
        };
        if has_input || wanted.is_some_and(|time| time <= now) || (task.is_retired.load(SeqCst) && !is_busy) {
            return Ok(Outcome::Progressed);
        }
        self.alarm.set(wanted, now, task, shared);
        Ok(Outcome::Idle)
    }

    fn counts(&self, flows: &mut Flows) -> Counts {
        flows.inputs.clone_from(&self.inputs);
        flows.outputs.splice(.., self.out.emitter.flows());
        Counts { restarts: self.instance.restarts, ..self.out.emitter.counts() }
    }

    fn busy_elsewhere(&self) -> Duration {
        self.away
    }

    fn let_go(&mut self, task: &Task, shared: &Shared) {
        // A key's old task must not keep output that the output of its new task could overtake.
        self.out.emitter.flush_without_waiting();
        self.instance.live().into_iter().for_each(Operator::let_go);
        if let (Some(home), Some(withheld)) = (&shared.crews[task.component].home, &mut self.out.withheld) {
            home.park(std::mem::take(withheld));
        }
    }
}
