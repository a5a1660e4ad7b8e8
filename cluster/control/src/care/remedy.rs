//! What may be done against a failure, without losing state that the engine cannot restore.

use gale_cluster::protocol::{Outline, Request, Shape, TopologyView, WorkerView};
use gale_engine::{Renewal, TaskMetrics};

use super::features::Crew;
use super::settings::Cause;

/// A subject that is failing or about to.
pub(super) struct Case<'a> {
    pub view: &'a TopologyView,
    pub outline: &'a Outline,
    pub restartable: &'a [String],
    pub worker: &'a WorkerView,
    /// Unless the subject is the worker.
    pub component: Option<(&'a Shape, &'a Crew<'a>)>,
    pub cause: Cause,
}

/// An order with what it does, or why there is only an alert.
pub(super) type Remedy = Result<(Request, &'static str), String>;

impl Case<'_> {
    fn check(&self, shape: &Shape, keeps_keyed_state: bool) -> Result<(), String> {
        let is_safe = (shape.is_keyed && keeps_keyed_state) || self.restartable.contains(&shape.id);
        let way_out = if shape.is_keyed {
            "give it a gale.state.dir"
        } else {
            "if it loses nothing in a restart, name it in gale.restartable"
        };
        is_safe
            .then_some(())
            .ok_or_else(|| format!("{} may have state that the engine cannot restore; {way_out}", shape.id))
    }

    fn replace_worker(&self, how: Renewal, shuns_node: bool, action: &'static str) -> Remedy {
        if self.worker.member.port == 0 {
            return Err("that would take a new worker, which only a cluster can start".to_owned());
        }
        // A worker that is short of memory may be killed while it hands its state over.
        let keeps_keyed_state = shuns_node || self.outline.config.state_dir.is_some();
        let is_hit = |other: &&WorkerView| {
            other.member.id == self.worker.member.id || (shuns_node && other.member.node == self.worker.member.node)
        };
        let is_moved =
            |shape: &&Shape| self.view.workers.iter().filter(is_hit).any(|worker| worker.tasks.contains_key(&shape.id));
        let mut own = self.outline.components.iter().filter(is_moved);
        own.try_for_each(|shape| self.check(shape, keeps_keyed_state))?;
        Ok((Request::Replace { id: self.view.id, worker: self.worker.member.id, how, shuns_node }, action))
    }

    /// There is none yet, or none at all since the subject is not the culprit.
    pub fn remedy(&self) -> Option<Remedy> {
        let renew = |shape, tasks: &[&TaskMetrics], how, action| {
            self.check(shape, true)
                .map(|()| (Request::Renew(self.view.id, tasks.iter().map(|task| task.id).collect(), how), action))
        };
        Some(match (self.component, self.cause) {
            (_, Cause::Latency | Cause::Crash) => return None,
            (None, Cause::Slowdown) => {
                self.replace_worker(Renewal::Drained, true, "its tasks are drained, and move to other nodes")
            }
            (None, _) => self.replace_worker(Renewal::Drained, false, "it is drained and restarted"),
            (Some((shape, crew)), Cause::Stall) => {
                // A call may just be long, so it is cut short only when its tuples have timed out anyway.
                let patience =
                    self.outline.config.message_timeouts.then_some(self.outline.config.message_timeout_secs)?;
                let stuck = Vec::from_iter(crew.tasks.iter().copied().filter(|task| task.stalled_seconds > patience));
                match stuck.first()?.child {
                    Some(_) => renew(shape, &stuck, Renewal::AtOnce, "its process is killed and restarted"),
                    None => self.replace_worker(Renewal::AtOnce, false, "its worker is killed and restarted"),
                }
            }
            (Some((shape, crew)), _) => renew(shape, &crew.tasks, Renewal::Drained, "it is drained and restarted"),
        })
    }
}
