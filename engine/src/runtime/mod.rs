//! Starting, watching, changing and ending a run.

mod bolt;
mod crew;
mod drain;
mod handle;
mod instance;
#[cfg(test)]
mod interleavings;
mod mailbox;
mod pinning;
mod pool;
mod progress;
mod rescale;
mod setup;
mod shared;
mod spout;
mod stalls;
mod supervisor;
mod sync;
mod task;
mod worker;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

pub use self::drain::Drain;
pub use self::handle::{Handle, Renewal};
pub use self::pinning::pin_threads;
pub(crate) use self::rescale::{pause, requeue};
pub(crate) use self::setup::{add_task, start_task};
pub(crate) use self::shared::Shared;
pub(crate) use self::task::{Supply, Task};
use crate::remote::{Layout, Remote};
use crate::{Clock, Error, Registry, Snapshot, SystemClock, Topology};

/// A running topology. Dropping it stops the run without draining.
pub struct Run {
    handle: Handle,
    result: Receiver<Result<Snapshot, Error>>,
}

impl Run {
    /// Validates `topology`, restores any checkpoints, and starts it.
    pub fn start(topology: Topology, registry: &Registry) -> Result<Self, Error> {
        Self::start_with_clock(topology, registry, Arc::new(SystemClock::default()))
    }

    /// As [`Run::start`], with timeouts, ticks, windows, back-off and metrics following `clock`.
    pub fn start_with_clock(topology: Topology, registry: &Registry, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        Self::launch(topology, registry, clock, None)
    }

    pub(crate) fn launch(
        topology: Topology,
        registry: &Registry,
        clock: Arc<dyn Clock>,
        remote: Option<(Remote, &Layout)>,
    ) -> Result<Self, Error> {
        let ((sender, result), shared) = (channel(), setup::build(topology, registry, clock, remote)?);
        let run = Self { handle: Handle { shared: shared.clone() }, result };
        let start = || {
            shared.crews.iter().flat_map(|crew| &crew.home).try_for_each(|home| home.start_writer(&shared))?;
            let supervise = move || sender.send(supervisor::supervise(&shared)).is_ok();
            std::thread::Builder::new().name("gale-supervisor".into()).spawn(supervise)
        };
        start().map(|_| run).map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))
    }

    /// Waits until the streams have ended and drained, and returns the final metrics.
    pub fn wait(self) -> Result<Snapshot, Error> {
        self.result.recv().expect("the run's result is taken once")
    }

    /// Stops it without draining, and waits until the components that are not in a call have been dropped.
    pub fn stop(self) {
        self.shared.abort(None);
        _ = self.result.recv();
    }

    /// As [`Run::wait`], but returns `None` if the run is still going after `patience`.
    pub fn wait_for(&mut self, patience: Duration) -> Option<Result<Snapshot, Error>> {
        match self.result.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => None,
            result => Some(result.expect("the run's result is taken once")),
        }
    }
}

impl std::ops::Deref for Run {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.shared.abort(None);
        // So that another run can open them at once.
        self.shared.crews.iter().flat_map(|crew| &crew.home).for_each(|home| home.close());
    }
}
