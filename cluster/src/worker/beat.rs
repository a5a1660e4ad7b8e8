//! What a worker tells its supervisor.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use gale_engine::Error;
use gale_engine::remote::Site;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::watch;
use tokio::time::Instant;

use super::LOOK_INTERVAL;
use super::links::Links;
use crate::protocol::Pulse;
use crate::supervisor::heartbeat;

/// How often it looks whether it has come to rest, while the leader waits for that.
const PROBE_INTERVAL: Duration = Duration::from_millis(1);

/// While a task has stalled for so long, it reports at each look, so that an endless loop is noticed in time.
const STALLING_SECS: std::ops::Range<f64> = 1.0..2.0;

/// How far a worker has followed its orders.
#[derive(Clone, Default)]
pub(super) struct Progress {
    pub version: u64,
    pub probe: u64,
    pub is_leaving: bool,
    pub state_folder: Option<String>,
    pub failure: Option<Error>,
}

/// All workers count at the same moments, so that the sum of their counts gives true rates.
fn until_next(interval: Duration) -> Duration {
    interval
        - Duration::from_nanos(
            (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() % interval.as_nanos()) as u64,
        )
}

/// Tells the supervisor of each change, and now and then that there is none.
pub(super) async fn beat(
    links: &Links,
    mut progress: watch::Receiver<Progress>,
    mut line: OwnedWriteHalf,
) -> anyhow::Result<()> {
    let (mut last, mut due, life) = (Pulse::default(), Instant::now(), fastrand::u64(..));
    loop {
        let (now, site) = (progress.borrow_and_update().clone(), links.site.get());
        let is_asked = now.probe != 0 && last.rested.0 != now.probe;
        let rest = site.filter(|_| is_asked || now.is_leaving).and_then(Site::rest).filter(|_| links.is_idle());
        let pulse = Pulse {
            version: now.version,
            life,
            state_folder: now.state_folder,
            standing: site.map(Site::standing).unwrap_or_default(),
            rested: rest.filter(|_| is_asked).map_or(last.rested, |activity| (now.probe, activity)),
            is_idle: rest.is_some() && now.is_leaving,
            unreachable: links.unreachable(),
            metrics: None,
            footprint: None,
            failure: now.failure,
        };
        let gist = |pulse: &Pulse| {
            (
                pulse.version,
                pulse.standing.is_open,
                pulse.rested,
                pulse.is_idle,
                pulse.unreachable.len(),
                pulse.failure.is_some(),
            )
        };
        let is_stalling = site.is_some_and(|site| site.stalls().any(|secs| STALLING_SECS.contains(&secs)));
        if gist(&pulse) != gist(&last) || is_stalling || Instant::now() >= due {
            site.inspect(|site| site.vouch_for_queued());
            (last, due) = (
                Pulse {
                    metrics: site.map(|site| Arc::new(site.metrics())),
                    footprint: Some(gale_hw::Footprint::own()),
                    ..pulse
                },
                Instant::now() + until_next(heartbeat(links.transport.timeout)),
            );
            line.write_all((serde_json::to_string(&last)? + "\n").as_bytes()).await?;
        }
        let is_awaited = rest.is_none() && (is_asked || now.is_leaving);
        _ = tokio::time::timeout_at(
            due.min(Instant::now() + if is_awaited { PROBE_INTERVAL } else { LOOK_INTERVAL }),
            progress.changed(),
        )
        .await;
    }
}
