//! Where a topology is rehearsed: in this process, or on a cluster.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use gale_cluster::Client;
use gale_cluster::protocol::{Phase, Request, TopologyId};
use gale_engine::{Knob, Registry, Run, Topology};
use gale_hw::Footprint;

use super::{Look, Running};
use crate::{Error, whole_view};

const POLL: Duration = Duration::from_millis(50);
/// For a topology to get to work on a cluster.
const PATIENCE: Duration = Duration::from_secs(60);

/// It runs one topology at a time.
pub trait Stage {
    /// Stops any other.
    fn start(
        &mut self,
        topology: &Topology,
        registry: &Registry,
        workers: Option<NonZeroUsize>,
    ) -> anyhow::Result<Look>;

    /// Changes it as it runs, unless a new start is better.
    fn change(&mut self, knobs: &[Knob], workers: Option<NonZeroUsize>) -> bool;

    /// Lets it run for about so long after the `last` look. Says also whether it has ended.
    fn look(&mut self, last: &Look, time: Duration) -> anyhow::Result<(Look, bool)>;

    /// The one that it has.
    fn running(&self) -> Option<Running>;
}

/// This process.
#[derive(Default)]
pub struct Here(Option<Run>);

impl Stage for Here {
    fn start(&mut self, topology: &Topology, registry: &Registry, _: Option<NonZeroUsize>) -> anyhow::Result<Look> {
        self.0.take().into_iter().for_each(Run::stop);
        let look = Look::start(Some(Footprint::own()));
        self.0 = Some(Run::start(topology.clone(), registry)?);
        Ok(look)
    }

    /// Without children a start takes a millisecond, and unlike a change it leaves a spout no backlog to catch up on.
    fn change(&mut self, knobs: &[Knob], _: Option<NonZeroUsize>) -> bool {
        let has_children =
            |run: &&Run| run.snapshot().components.iter().flat_map(|it| &it.tasks).any(|task| task.child.is_some());
        self.0.as_ref().filter(has_children).is_some_and(|run| knobs.iter().all(|knob| run.set(knob.clone()).is_ok()))
    }

    fn look(&mut self, _: &Look, time: Duration) -> anyhow::Result<(Look, bool)> {
        let run = self.0.as_mut().context("it has not started")?;
        let end = run.wait_for(time).transpose()?;
        Ok((Look::own(end.clone().unwrap_or_else(|| run.snapshot())), end.is_some()))
    }

    fn running(&self) -> Option<Running> {
        self.0.as_deref().cloned().map(Running::Here)
    }
}

type Submit = Box<dyn Fn(&Client, Topology, &Registry, Option<NonZeroUsize>) -> anyhow::Result<TopologyId>>;

/// A cluster.
pub struct There {
    client: Client,
    submit: Submit,
    id: Option<TopologyId>,
}

impl There {
    /// `submit` gives it a topology that a client waits for.
    pub fn new(client: Client, submit: Submit) -> Self {
        Self { client, submit, id: None }
    }

    fn stop(&mut self) {
        self.id.take().into_iter().for_each(|id| _ = self.client.order(&Request::Kill { id, wait_secs: Some(0.0) }));
    }
}

impl Drop for There {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Stage for There {
    fn start(
        &mut self,
        topology: &Topology,
        registry: &Registry,
        workers: Option<NonZeroUsize>,
    ) -> anyhow::Result<Look> {
        self.stop();
        self.id = Some((self.submit)(&self.client, topology.clone(), registry, workers)?);
        Ok(Look::start(Some(Footprint::default())))
    }

    fn change(&mut self, knobs: &[Knob], workers: Option<NonZeroUsize>) -> bool {
        let (Some(id), mut executors, mut requests) = (self.id, Vec::new(), Vec::new()) else { return false };
        for knob in knobs.iter().cloned() {
            match knob {
                Knob::Parallelism(component, count) => executors.push((component, count)),
                knob => requests.push(Request::Set(id, knob)),
            }
        }
        requests.insert(0, Request::Rebalance { id, wait_secs: None, workers: workers.map(usize::from), executors });
        requests.iter().all(|request| self.client.order(request).is_ok())
    }

    fn look(&mut self, last: &Look, _: Duration) -> anyhow::Result<(Look, bool)> {
        let (id, since) = (self.id.context("it has not started")?, Instant::now());
        let ask = || self.client.view(&Request::Attend(id))?.ok_or(Error::Missing("it has been killed".to_owned()));
        loop {
            std::thread::sleep(POLL);
            let view = whole_view(ask, last.metrics.seconds).map_err(|error| anyhow::anyhow!("{error}"))?;
            match (view.status, Look::of(&view)) {
                (Phase::Finished, Some(look)) => return Ok((look, true)),
                (Phase::Active, Some(look)) if look.metrics.seconds != last.metrics.seconds => {
                    return Ok((look, false));
                }
                (status, _) if [Phase::Failed, Phase::Waiting].contains(&status) || since.elapsed() > PATIENCE => {
                    bail!("{}", view.reason.unwrap_or_else(|| format!("it is {status}")))
                }
                _ => {}
            }
        }
    }

    fn running(&self) -> Option<Running> {
        self.id.map(Running::There)
    }
}
