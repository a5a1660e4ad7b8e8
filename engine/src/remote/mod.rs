//! What a cluster needs to run one topology in several processes.
//!
//! Every worker knows every task. The mailbox of one that runs elsewhere is emptied into a [`Network`], as far as the
//! credits of that task allow, so senders and back-pressure work as they do within a process.

mod forward;
mod layout;
mod moves;
mod parcel;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::forward::Receipt;
pub(crate) use self::forward::{Window, forward};
pub use self::layout::{Hosts, Layout};
pub use self::parcel::{News, Parcel};
use crate::acking::{Report, Reports};
use crate::route::reroute;
use crate::runtime::{Shared, Supply};
use crate::state::Claimant;
pub use crate::state::Departed;
use crate::transport::Transport;
use crate::{Error, Failure, Registry, Run, Snapshot, SystemClock, TaskId, Topology};

/// Names a worker of a topology. They count from 1.
pub type WorkerId = u32;

/// The host of a task that runs in this process.
pub(crate) const HERE: WorkerId = 0;
/// That of one which its component no longer has.
pub(crate) const NOWHERE: WorkerId = WorkerId::MAX;

/// Carries what tasks send to other workers. What goes to one worker keeps its order, and no method blocks.
///
/// Whenever something may have been lost, [`Site::lose`] must be called. For [`News`] that is at the receiving end, and
/// before any later news.
pub trait Network: Send + Sync {
    /// Passes `parcel` to [`Site::deliver`] in another worker, and keeps `receipt` until that has room again.
    fn send(&self, to: WorkerId, parcel: Parcel, receipt: Receipt);

    /// Passes `news` to [`Site::hear`]. It must not wait behind parcels.
    fn report(&self, to: WorkerId, news: News);
}

pub(crate) struct Remote {
    network: Box<dyn Network>,
    own: WorkerId,
    /// Counts all that comes and goes, from a random start.
    activity: AtomicU64,
    /// Under the last layout.
    claimant: Mutex<Claimant>,
    /// While tasks are being paused, no emit waits for room: that room may be in a worker which waits for this one.
    pub is_moving: AtomicBool,
}

impl Remote {
    pub fn report(&self, host: WorkerId, spout: TaskId, report: Report) {
        if host != NOWHERE {
            self.activity.fetch_add(1, SeqCst);
            self.network.report(host, News::new(spout, report));
        }
    }
}

/// How the spouts of one worker stand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// Whether any may still emit.
    pub is_open: bool,
    /// Whether any has trees that are not complete.
    pub has_pending: bool,
    /// The tuples that they have emitted.
    pub emitted: u64,
}

/// Where a parcel has been queued.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    task: TaskId,
    input: usize,
    /// Around a cycle, nothing waits for room.
    is_backward: bool,
}

/// What a sender learns with each credit.
#[derive(Debug, Clone, Copy)]
pub struct Room {
    /// What a tuple costs its bolt.
    pub cost: Duration,
    /// Whether that worker's own spouts could keep it busy.
    pub is_fed: bool,
}

/// One worker's share of a topology.
#[derive(Clone)]
pub struct Site(Arc<Shared>);

impl Site {
    /// Starts a run that has no tasks of its own until [`Site::release`] and [`Site::adopt`] give it some, and that ends
    /// only in an error or when it is stopped.
    pub fn join(
        topology: Topology,
        registry: &Registry,
        layout: &Layout,
        own: WorkerId,
        network: Box<dyn Network>,
    ) -> Result<(Run, Self), Error> {
        let remote = Remote {
            network,
            own,
            activity: fastrand::u64(..).into(),
            claimant: Mutex::default(),
            is_moving: false.into(),
        };
        let run = Run::launch(topology, registry, Arc::new(SystemClock::default()), Some((remote, layout)))?;
        let site = Self(run.shared.clone());
        Ok((run, site))
    }

    fn remote(&self) -> &Remote {
        self.0.remote.as_ref().expect("it has joined")
    }

    /// Queues a parcel, whose sender's layout must be no newer than the one that was last released.
    pub fn deliver(&self, parcel: Parcel) -> Arrival {
        let (shared, &Parcel { component, index, tasks, input, .. }) = (&*self.0, &parcel);
        let (from, edge) = &shared.graph.inputs[component][input];
        let is_backward =
            shared.graph.edges[*from].iter().any(|out| out.backward && (out.to, out.input) == (component, input));
        let (mut messages, mut last) = (vec![(index, tasks, parcel.into_message())], 1);
        self.remote().activity.fetch_add(1, SeqCst);
        while let Some((index, routed_among, message)) = messages.pop() {
            match shared.crews[component].member(index, routed_among) {
                Ok((task, epoch)) => {
                    last = task;
                    messages
                        .extend(shared.send(task, epoch, message).err().map(|message| (index, routed_among, message)));
                }
                Err(size) => {
                    let again = reroute(message, edge, index, size, shared);
                    messages.extend(again.into_iter().map(|(index, message)| (index, size, message)));
                }
            }
        }
        Arrival { task: last, input, is_backward }
    }

    /// `None` while its queue is full. `waker` is then woken when it has room.
    pub fn poll_room(&self, &Arrival { task, input, is_backward }: &Arrival, waker: &Waker) -> Option<Room> {
        (is_backward || self.0.poll_room(task, input, waker)).then(|| Room {
            cost: self.0.cost(self.0.task(task).component),
            is_fed: self.0.spout_tasks().any(|spout| spout.is_eager.load(SeqCst)),
        })
    }

    /// Returns `None` if it is damaged.
    pub fn hear(&self, news: News) -> Option<()> {
        self.remote().activity.fetch_add(1, SeqCst);
        let (spout, mut report) = (news.spout, news.into_report()?);
        // A spout that has moved starts afresh, so news of its old trees need not follow it.
        if !self.0.task(spout).is_away() {
            self.0.report(spout, &mut report);
        }
        Some(())
    }

    /// Fails every pending tree of these `spouts`, wherever they are, or else of all that are here.
    pub fn lose(&self, spouts: Option<&BTreeSet<TaskId>>, cause: &str) {
        let own = || self.0.spout_tasks().map(|task| task.id).collect();
        for spout in spouts.cloned().unwrap_or_else(own) {
            self.0
                .report(spout, &mut Report { lost: Some(Failure::Lost { reason: cause.into() }), ..Report::default() });
        }
    }

    /// With [`timeout_only_stalled`](crate::Config::timeout_only_stalled), call it several times in each timeout. It
    /// spares the trees that are queued here, which their spouts cannot see.
    pub fn vouch_for_queued(&self) {
        let (shared, mut reports) = (&*self.0, Reports::default());
        let timeout = shared.topology.config.message_timeout().filter(|_| shared.topology.config.timeout_only_stalled);
        if timeout.is_some_and(|timeout| shared.last_progress() + timeout / 2 > shared.clock.now()) {
            for task in shared.all_tasks().filter(|task| !task.is_away()) {
                task.mailbox.visit_roots(|root, is_queued| {
                    if is_queued && shared.task(root.task()).is_away() {
                        reports.about(root).resets.push(root);
                    }
                });
            }
            reports.send(shared);
        }
    }

    /// How its spouts stand now.
    pub fn standing(&self) -> Standing {
        Standing {
            is_open: self.0.spout_tasks().any(|task| task.supply() == Supply::Open),
            has_pending: self.0.spout_tasks().any(|task| task.has_pending.load(SeqCst)),
            emitted: self.0.spout_tasks().map(|task| task.counts().emitted).sum(),
        }
    }

    /// If it has nothing to do and all its parcels are credited: a number that changes with all that comes or goes.
    pub fn rest(&self) -> Option<u64> {
        let activity = || self.remote().activity.load(SeqCst);
        let before = activity();
        (self.0.is_at_rest() && activity() == before).then_some(before)
    }

    /// Ends the stream for its tasks of the component that a [`Drain`](crate::Drain) has just told.
    pub fn finish_component(&self, told: usize) {
        self.0.finish_component(told);
    }

    /// The [`stalled_seconds`](crate::TaskMetrics::stalled_seconds) of each task, which cost far less than all metrics.
    pub fn stalls(&self) -> impl Iterator<Item = f64> {
        let now = self.0.clock.now();
        self.0.all_tasks().map(move |task| self.0.stalled(task, now))
    }

    /// Those of the tasks that are or were here.
    pub fn metrics(&self) -> Snapshot {
        self.0.snapshot()
    }
}
