//! Keeps a topology running for a search, apart from its real run.

use std::time::Duration;

use gale_cluster::protocol::Outline;
use gale_engine::{Knob, Registry, Topology};
use gale_scheduler::tuner::Config;

use super::live::{PATIENCE_SECS, WINDOW};
use super::{Look, Running, Stage, Subject, Window, changes, workers};

/// Queues hold up to a tenth of a second of work, and fill at the start.
const SETTLING: Duration = Duration::from_millis(250);
/// A component that loses more of its executors would take too long over its queues.
const SHRINKAGE_MAX: usize = 2;

/// It starts again whenever its input ends.
pub struct Rehearsal {
    topology: Topology,
    registry: Registry,
    secrets: Vec<String>,
    stage: Box<dyn Stage>,
    config: Config,
    /// While it runs.
    last: Option<Look>,
}

impl Rehearsal {
    /// It keeps no state on disk, and hides the `secrets` in its errors.
    pub fn new(mut topology: Topology, registry: Registry, secrets: Vec<String>, stage: Box<dyn Stage>) -> Self {
        topology.config.state_dir = None;
        Self { topology, registry, secrets, stage, config: Config::new(), last: None }
    }

    /// Children take a while to start, and until they have, the queues only fill.
    fn is_at_work(&self) -> bool {
        self.last.as_ref().is_none_or(|Look { metrics, .. }| {
            let mut tasks = metrics.components.iter().flat_map(|it| &it.tasks);
            metrics.components.iter().any(|it| it.counts.emitted > 0)
                && tasks.all(|it| it.queue_bytes == 0 || it.counts.acked + it.counts.executed > 0)
        })
    }
}

impl Subject for Rehearsal {
    fn set(&mut self, config: &Config) -> Result<(), String> {
        let (knobs, mut may_stay) = (changes(config), self.last.is_some());
        for knob in &knobs {
            self.topology.config.apply(knob);
            if let Knob::Parallelism(id, executors) = knob {
                let component = self.topology.component_mut(id).map_err(|error| error.to_string())?;
                let before = std::mem::replace(&mut component.parallelism, *executors);
                let is_like_a_start = self.registry.is_elastic(component) || component.tasks.is_some();
                may_stay &= before == *executors || (is_like_a_start && before <= SHRINKAGE_MAX * executors);
            }
        }
        self.config = config.clone();
        if !(may_stay && self.stage.change(&knobs, workers(config))) {
            self.last = None;
        }
        let mut window = Window::default();
        while window.seconds == 0.0 || (!self.is_at_work() && window.seconds < PATIENCE_SECS) {
            self.watch(WINDOW / 2, &mut window)?;
        }
        self.watch(SETTLING, &mut window)
    }

    fn watch(&mut self, time: Duration, window: &mut Window) -> Result<(), String> {
        let mut watch = || {
            let before = self
                .last
                .take()
                .map_or_else(|| self.stage.start(&self.topology, &self.registry, workers(&self.config)), Ok)?;
            let (after, has_ended) = self.stage.look(&before, time)?;
            // The workers that are there now may all be younger.
            if after.metrics.seconds > before.metrics.seconds {
                window.add(&Outline::of(&self.topology, &self.registry), &before, &after);
            }
            self.last = (!has_ended).then_some(after);
            anyhow::Ok(())
        };
        watch().map_err(|error| gale_cluster::redact(&format!("{error:#}"), &self.secrets))
    }

    fn reset(&mut self) {
        self.last = None;
    }

    fn running(&self) -> Option<Running> {
        self.stage.running()
    }
}
