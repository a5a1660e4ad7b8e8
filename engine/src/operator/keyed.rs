//! Runs a [`KeyedBolt`]: finds each tuple's state, and checkpoints what has changed.

use std::sync::Arc;
use std::time::Duration;

use super::{Operator, Work};
use crate::acking::Reports;
use crate::state::Home;
use crate::{Context, KeyedBolt, Output, Result, States};

/// So many withheld acks start a checkpoint before its time, which bounds the trees that wait for it.
const WITHHELD_MAX: usize = 1 << 16;

#[repr(align(128))]
pub(crate) struct Keyed<B: KeyedBolt> {
    bolt: B,
    context: Context,
    home: Arc<Home>,
    /// `None` while they are back home.
    states: Option<States<B::State>>,
    /// The next group of the checkpoint under way, and the acks that it covers.
    pass: Option<(usize, Reports)>,
    /// When the next checkpoint starts, once there is something for it.
    due: Option<Duration>,
}

impl<B: KeyedBolt> Keyed<B> {
    pub fn new(bolt: B, context: &Context) -> Self {
        let home = context.shared.crews[context.component].home.clone().expect("a keyed bolt has a home");
        Self { bolt, context: context.clone(), home, states: None, pass: None, due: None }
    }

    fn parts(&mut self) -> Result<(&mut B, &mut States<B::State>)> {
        if self.states.is_none() {
            self.states = Some(self.home.lend(self.context.index)?);
        }
        Ok((&mut self.bolt, self.states.as_mut().expect("just lent")))
    }
}

impl<B: KeyedBolt> Operator for Keyed<B> {
    fn process(&mut self, work: Work, out: &mut Output) -> Result {
        let (bolt, states) = self.parts()?;
        let mut warm = 0;
        work.each_tuple(
            out,
            #[inline(always)]
            |tuple, out| {
                if warm == 0 {
                    warm = states.warm_up(tuple.hashes);
                }
                warm = warm.saturating_sub(1);
                states.update(
                    tuple,
                    B::is_spent,
                    #[inline(always)]
                    |state| bolt.execute(tuple, state, out),
                )
            },
        )
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.parts().and_then(|(bolt, states)| bolt.tick(states, out))
    }

    fn settle(&mut self, _: &mut Output) -> Result {
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        self.due = Some(Duration::ZERO);
        self.parts().and_then(|(bolt, states)| bolt.finish(states, out))
    }

    /// A checkpoint takes a few groups in each step, so that it pauses no key for long.
    fn maintain(&mut self, now: Duration, is_idle: bool, out: &mut Output) -> Result<Option<Duration>> {
        let Some(withheld) = &mut out.withheld else { return Ok(None) };
        self.parts()?;
        let (states, shared, index) =
            (self.states.as_mut().expect("just lent"), &self.context.shared, self.context.index);
        if self.pass.is_none() {
            let (waiting, is_owed) = (withheld.edges(), self.home.awaits(index));
            if waiting == 0 && !is_owed && !states.has_changes() {
                self.due = None;
                return Ok(None);
            }
            let due = *self.due.get_or_insert(now + Duration::from_millis(shared.topology.config.checkpoint_millis));
            let is_urgent =
                is_owed || waiting >= WITHHELD_MAX || (waiting > 0 && is_idle && shared.has_starved_spouts());
            if !is_urgent && now < due {
                return Ok(Some(due));
            }
            // The writer wakes this task when it has caught up.
            if self.home.is_writing_for(index) {
                shared.task(self.context.task).mailbox.hold_back_all(waiting >= 16 * WITHHELD_MAX);
                return Ok(None);
            }
            shared.task(self.context.task).mailbox.hold_back_all(false);
            (self.pass, self.due) = (Some((0, std::mem::take(withheld))), None);
        }
        let (next_group, _) = self.pass.as_mut().expect("just begun");
        let (changes, is_last) = states.take_changes(next_group)?;
        let acks = self.pass.take_if(|_| is_last).map(|(_, acks)| acks);
        // The edges of the tuples' children must reach their spouts before these acks can.
        out.send_reports();
        self.home.write(index, self.context.task, changes, acks);
        Ok(Some(now))
    }

    fn let_go(&mut self) {
        self.states.take().into_iter().for_each(|states| self.home.take_back(states));
        self.pass.take().into_iter().for_each(|(_, acks)| self.home.park(acks));
    }
}

/// The state outlives a bolt that crashes.
impl<B: KeyedBolt> Drop for Keyed<B> {
    fn drop(&mut self) {
        // In this order, so that no sibling releases the acks that it parks.
        self.home.await_task(self.context.index);
        self.let_go();
    }
}
