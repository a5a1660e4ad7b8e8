//! Shows a running topology to the governor, and makes the changes that it wants.

use std::collections::BTreeMap;

use gale_cluster::protocol::{Outline, Phase, Request, Shape, TopologyView};
use gale_engine::ComponentMetrics;
use gale_scheduler::tuner::{Glance, Governor, Motive};
use serde::Serialize;

use super::Settings;
use crate::Control;
use crate::window::{Look, Window};

const WINDOW_SECS: f64 = 0.9;

/// One that has been made.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// The topology's uptime.
    pub time: f64,
    /// Why.
    pub motive: Motive,
    /// Those of each component that it is about, before and after.
    pub executors: BTreeMap<String, [usize; 2]>,
    /// The spout tuples a second just before.
    pub rate: f64,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let each =
            Vec::from_iter(self.executors.iter().map(|(id, [before, after])| format!("{id} from {before} to {after}")));
        let motive = match self.motive {
            Motive::Grow => "they are saturated",
            Motive::Shrink => "they are mostly idle",
            Motive::RollBack => "the last change has not paid",
        };
        write!(f, "the executors of {}, since {motive}", each.join(", "))
    }
}

/// It changes only executors whose number has no bearing on the results.
pub struct Autotuner {
    /// For each component: whether it may get more tasks or fewer.
    is_free: Vec<bool>,
    governor: Governor,
    last: Option<Look>,
    /// The last few.
    pub changes: Vec<Change>,
}

impl Autotuner {
    /// The engine cannot see whether a bolt has state of its own, so it must have been told that there is none.
    pub fn new(settings: &Settings, outline: &Outline) -> anyhow::Result<Self> {
        settings.check_components(outline)?;
        let is_free = |shape: &Shape| {
            let is_known = shape.is_keyed || shape.is_declared_elastic || settings.stateless.contains(&shape.id);
            if shape.is_elastic && shape.executors_max.is_some() && !is_known {
                tracing::info!(
                    "autotune leaves {} alone; if any number of its tasks gives the same results, name it in gale.stateless",
                    shape.id
                );
            }
            shape.is_elastic && is_known
        };
        Ok(Self {
            is_free: outline.components.iter().map(is_free).collect(),
            governor: Governor::default(),
            last: None,
            changes: Vec::new(),
        })
    }

    fn glance(&mut self, view: &TopologyView) -> Option<Glance> {
        self.last.take_if(|_| view.status != Phase::Active);
        let (now, outline) = (Look::of(view).filter(|_| view.status == Phase::Active)?, view.outline.as_ref()?);
        let (before, mut window) = (self.last.get_or_insert_with(|| now.clone()), Window::default());
        let seconds = Some(now.metrics.seconds - before.metrics.seconds)
            .filter(|seconds| !(0.0..WINDOW_SECS).contains(seconds))?;
        window.add(outline, &std::mem::replace(before, now.clone()), &now);
        let threads = view.workers.iter().map(|worker| worker.member.threads).sum();
        let most = |((shape, it), &is_free): ((&Shape, &ComponentMetrics), _)| {
            let most = crate::executors_max(shape, threads)?;
            // Fixed tasks that may all run are best left so.
            if is_free { Some(most) } else { Some(it.tasks.len()).filter(|&tasks| tasks > it.parallelism) }
        };
        let components = outline.components.iter().zip(&now.metrics.components).zip(&self.is_free);
        let loads = window.loads(threads).into_iter().zip(components.map(most));
        (seconds > 0.0).then(|| Glance { rate: window.tuples / seconds, threads, loads: loads.collect() })
    }

    pub(super) fn look(&mut self, control: &dyn Control, view: &TopologyView) {
        let Some((rate, Some((sizes, motive)))) =
            self.glance(view).map(|glance| (glance.rate, self.governor.look(glance)))
        else {
            return;
        };
        let changed = view
            .metrics
            .iter()
            .flat_map(|metrics| &metrics.components)
            .zip(sizes)
            .filter(|(it, size)| it.parallelism != *size);
        let change = Change {
            time: view.uptime_secs,
            motive,
            executors: changed.map(|(it, size)| (it.id.clone(), [it.parallelism, size])).collect(),
            rate,
        };
        let executors = change.executors.iter().map(|(id, [_, after])| (id.clone(), *after)).collect();
        match control.order(Request::Rebalance { id: view.id, wait_secs: None, workers: None, executors }) {
            Ok(()) => {
                tracing::info!("autotune has changed {change}");
                self.changes.push(change);
                super::keep_last(&mut self.changes);
            }
            Err(error) => {
                tracing::warn!("autotune could not change {change}: {error}");
                self.governor.withdraw();
            }
        }
        self.last = None;
    }
}
