//! `--cluster`: runs a topology there, and waits for it as for one in this process.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use gale_cluster::protocol::{Logged, Phase, Request, Topic, TopologyId, TopologyView};
use gale_cluster::{Client, Line};
use gale_elpaco::{PreparedJob, Progress, Summary};
use gale_engine::Snapshot;

use crate::energy::Metering;
use crate::oversight::{self, Oversight};
use crate::shipping::{Shipment, Venue};
use crate::text::printable;

const PAUSE_MIN: Duration = Duration::from_millis(2);
const PAUSE_MAX: Duration = Duration::from_millis(200);

/// Asks about one topology, soon at first and less often later, and tells the user what is new.
pub(crate) struct Follower<'a> {
    client: &'a Client,
    id: TopologyId,
    since: Instant,
    reason: Option<String>,
    /// Those that have been shown, if this process is the topology's own client.
    errors: Option<BTreeSet<Logged>>,
}

impl<'a> Follower<'a> {
    pub fn new(client: &'a Client, id: TopologyId, is_its_client: bool) -> Self {
        Self { client, id, since: Instant::now(), reason: None, errors: is_its_client.then(BTreeSet::new) }
    }

    pub fn pause(&self) -> Duration {
        (self.since.elapsed() / 10).clamp(PAUSE_MIN, PAUSE_MAX)
    }

    /// `None` once it is gone.
    pub fn look(&mut self) -> anyhow::Result<Option<TopologyView>> {
        let Some(view) = self.client.view(&if self.errors.is_some() {
            Request::Attend(self.id)
        } else {
            Request::Describe(self.id)
        })?
        else {
            return Ok(None);
        };
        if let Some(shown) = &mut self.errors {
            let new = view.errors.iter().filter(|error| !shown.contains(error));
            new.for_each(|Logged { node, message, .. }| tracing::warn!("{}", printable(&format!("{node}: {message}"))));
            *shown = view.errors.iter().cloned().collect();
            if std::mem::replace(&mut self.reason, view.reason.clone()) != view.reason && view.failure.is_none() {
                view.reason.iter().for_each(|reason| tracing::warn!("{} waits: {}", view.name, printable(reason)));
            }
        }
        Ok(Some(view))
    }

    /// Returns the first view that `is_awaited`, or `None` once it is gone.
    pub fn until(&mut self, mut is_awaited: impl FnMut(&TopologyView) -> bool) -> anyhow::Result<Option<TopologyView>> {
        loop {
            match self.look()? {
                Some(view) if !is_awaited(&view) => std::thread::sleep(self.pause()),
                view => return Ok(view),
            }
        }
    }

    /// Waits for the end of its streams, which it brings about as soon as it `must_finish`.
    fn end(&mut self, mut must_finish: impl FnMut(&TopologyView) -> bool) -> anyhow::Result<Snapshot> {
        let (mut is_finishing, is_interrupted) = (false, crate::terminal::interruption()?);
        loop {
            let view = match self.look() {
                Err(error) if !(is_finishing || is_interrupted()) => {
                    tracing::warn!("{error}");
                    std::thread::sleep(Duration::from_secs(1));
                    continue;
                }
                view => view?.ok_or_else(|| anyhow!("it has been killed"))?,
            };
            match view {
                TopologyView { failure: Some(failure), .. } => bail!("{failure}"),
                // Only the leader that has seen it end has its metrics.
                TopologyView { status: Phase::Finished, metrics, uptime_secs: seconds, .. } => {
                    return Ok(metrics.unwrap_or(Snapshot { seconds, components: Vec::new() }));
                }
                _ if !is_finishing && must_finish(&view) => {
                    self.client.order(&Request::Finish(self.id))?;
                    (is_finishing, self.since) = (true, Instant::now());
                }
                _ if is_finishing && view.status == Phase::Waiting => {
                    bail!("it was stopped while it waited: {}", view.reason.unwrap_or_default())
                }
                _ => {}
            }
            std::thread::sleep(self.pause());
        }
    }
}

/// Removes a topology that this process has waited for. If that fails, nimbus does when it misses this process.
struct Removal<'a>(&'a Client, TopologyId);

impl Drop for Removal<'_> {
    fn drop(&mut self) {
        _ = self.0.order(&Request::Kill { id: self.1, wait_secs: Some(0.0) });
    }
}

/// `watch` is told how long it has run, and may end its streams.
pub(crate) fn run_plain(
    shipment: Shipment,
    oversight: &mut Oversight,
    mut watch: impl FnMut(Duration, &TopologyView) -> ControlFlow<()>,
) -> anyhow::Result<Snapshot> {
    let (client, mut started) = (Client::new(&shipment.venue.settings.cluster)?, None);
    let removal = Removal(&client, shipment.submit(&client, None, true)?);
    oversight.follow(removal.1);
    Follower::new(&client, removal.1, true).end(|view| {
        started = started.or((view.status == Phase::Active).then(Instant::now));
        watch(started.map_or(Duration::ZERO, |started| started.elapsed()), view).is_break()
    })
}

/// As [`PreparedJob::run`], on the cluster if there is a `venue`.
pub(crate) fn run_job(
    mut job: PreparedJob,
    venue: Option<Venue>,
    oversight: &mut Oversight,
    metering: &mut Metering,
    mut watch: impl FnMut(Progress) -> ControlFlow<()>,
) -> anyhow::Result<Summary> {
    let shown = |now: &Progress| {
        now.results
            .map(|results| oversight::results(results, now.total.map(|total| now.done as f64 / total.max(1) as f64)))
    };
    job.is_watched = venue.is_some() || oversight.has_dashboard;
    let Some(venue) = venue else {
        metering.begin_processing();
        return Ok(job.run(|now| {
            let is_killed = oversight.show(now.run);
            oversight.publish(Topic::Results, || shown(&now));
            if is_killed { ControlFlow::Break(()) } else { watch(now) }
        })?);
    };
    let (client, registry, (topology, share, dealer)) =
        (Client::new(&venue.settings.cluster)?, job.registry.clone(), job.spread());
    let has_subscribers = !share.is_alone();
    let shipment = Shipment { topology, registry: &registry, share: Some(share), venue };
    let (removal, (done, is_done), serving) =
        (Removal(&client, shipment.submit(&client, None, true)?), channel(), dealer.clone());
    let mut attachments =
        client.attach(removal.1, move |Line { reader, writer }, node| serving.serve(reader, writer, node));
    oversight.follow(removal.1);
    let mut follower = Follower::new(&client, removal.1, true);
    let mut summary = std::thread::scope(|scope| {
        let (follower, attachments, dealer, metering) = (&mut follower, &mut attachments, &dealer, &mut *metering);
        scope.spawn(move || {
            loop {
                match follower.look() {
                    Ok(Some(TopologyView { failure: Some(failure), .. })) => dealer.fail(failure),
                    Ok(Some(view)) if view.status != Phase::Killed => {
                        metering.follow(&view);
                        attachments.follow(&view);
                    }
                    Ok(_) => dealer.fail(gale_engine::Error::Invalid("it has been killed".to_owned())),
                    // The workers go on without a leader.
                    Err(_) => {}
                }
                match is_done.recv_timeout(follower.pause()) {
                    Ok(results) => {
                        _ = follower.client.order(&Request::Publish(
                            follower.id,
                            Topic::Results,
                            is_done.try_iter().last().unwrap_or(results),
                        ))
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        job.run(move |now| {
            shown(&now).map(|results| done.send(results));
            watch(now)
        })
    })?;
    // This process has read what only it had, such as joined fragments. Its tasks are none of the cluster's.
    summary.components.iter_mut().for_each(|component| component.tasks.clear());
    let own = Snapshot { seconds: summary.seconds, components: summary.components.clone() };
    match follower.end(|view| (metering.follow(view), true).1) {
        Ok(metrics) => summary.components = metrics.merge(own).components,
        Err(error) if has_subscribers => return Err(error),
        Err(error) => tracing::warn!("the results are whole, but the cluster has given no metrics: {error}"),
    }
    Ok(summary)
}
