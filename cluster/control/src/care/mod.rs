//! Looks after a running topology through its [`Control`]: keeps it tuned, and forestalls its failures.

mod autotune;
mod features;
mod forecaster;
mod recording;
mod remedy;
mod report;
mod settings;

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use gale_cluster::protocol::{Request, Topic, TopologyId};

pub use self::autotune::{Autotuner, Change};
pub use self::forecaster::Forecaster;
pub use self::recording::replay;
pub use self::report::{Action, Alert, Failure, Forecast};
pub use self::settings::Settings;
use crate::{Control, Error, whole_view};

/// Between two looks, and between two at something that seems abnormal.
const INTERVAL: Duration = Duration::from_millis(500);
const UNEASY_INTERVAL: Duration = Duration::from_millis(100);
/// The last so many of each kind of event are kept.
const EVENTS_KEPT: usize = 100;

fn keep_last<T>(events: &mut Vec<T>) {
    events.drain(..events.len().saturating_sub(EVENTS_KEPT));
}

/// What is done for a topology.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Duties {
    pub autotuner: Option<Autotuner>,
    pub forecaster: Option<Forecaster>,
}

impl Duties {
    /// Whether there is any.
    pub fn is_empty(&self) -> bool {
        self.autotuner.is_none() && self.forecaster.is_none()
    }

    fn news(&self) -> Vec<(Topic, serde_json::Value)> {
        let changes = self.autotuner.iter().map(|it| (Topic::Autotune, serde_json::json!(it.changes)));
        changes.chain(self.forecaster.iter().map(|it| (Topic::Forecast, serde_json::json!(it.report())))).collect()
    }

    /// Until the topology is over, or `pause` says so.
    fn attend(mut self, control: &dyn Control, id: TopologyId, pause: impl Fn(Duration) -> bool) -> Self {
        let mut last_seconds = 0.0;
        while pause(if self.forecaster.as_ref().is_some_and(Forecaster::is_uneasy) {
            UNEASY_INTERVAL
        } else {
            INTERVAL
        }) {
            let view = match whole_view(|| control.describe(id, false), last_seconds) {
                Ok(view) if !view.status.is_over() => view,
                Err(Error::Unavailable(_)) => continue,
                _ => break,
            };
            last_seconds = view.metrics.as_ref().map_or(0.0, |metrics| metrics.seconds);
            self.autotuner.iter_mut().for_each(|autotuner| autotuner.look(control, &view));
            self.forecaster.iter_mut().for_each(|forecaster| forecaster.look(control, &view));
            for (topic, news) in self.news().into_iter().filter(|(topic, news)| view.published.get(topic) != Some(news))
            {
                _ = control.order(Request::Publish(id, topic, news));
            }
        }
        self.forecaster.iter_mut().for_each(Forecaster::save);
        self
    }
}

/// Does [`Duties`] on a thread of its own, which need not be on any of the topology's machines.
pub struct Caretaker {
    stop: Sender<()>,
    thread: JoinHandle<Duties>,
}

impl Caretaker {
    /// For the topology with this `id`.
    pub fn start(duties: Duties, control: Arc<dyn Control>, id: TopologyId) -> std::io::Result<Self> {
        let (stop, is_stopped) = channel();
        let attend = move || {
            duties.attend(&*control, id, |time| is_stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout))
        };
        Ok(Self { stop, thread: std::thread::Builder::new().name("gale-care".into()).spawn(attend)? })
    }

    /// Whether the topology is over.
    pub fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    /// Returns its duties with all that has come of them.
    pub fn stop(self) -> Duties {
        drop(self.stop);
        self.thread.join().unwrap_or_default()
    }
}
