//! Empties the mailbox of a task that runs elsewhere, and holds its senders back while that task is behind.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use super::{NOWHERE, Parcel, Room};
use crate::acking::Anchor;
use crate::route::rest_of;
use crate::runtime::{Shared, Task};

/// A sender that has been held back ends its step first. Past this much, its messages wait in the mailbox.
const BURST_BYTES: usize = 8 << 20;

/// A shuffle that has overflowed into a worker with work of its own stays near for this long.
const FAR_PAUSE: Duration = Duration::from_secs(1);

/// What has been sent to one task, and not credited yet.
#[derive(Default)]
pub(crate) struct Window {
    bytes: AtomicUsize,
    /// The bytes and the rows for each input. They are apart, since a join may hold back one and wait for another.
    pub(super) inputs: Mutex<Vec<(usize, usize)>>,
}

impl Window {
    pub fn bytes(&self) -> usize {
        self.bytes.load(SeqCst)
    }
}

/// Stands for a parcel's room in its task's window, until it is dropped.
pub struct Receipt {
    shared: Arc<Shared>,
    task: Arc<Task>,
    source: Arc<Task>,
    input: usize,
    size: (usize, usize),
}

impl Receipt {
    /// Notes what the parcel takes on the wire.
    pub fn count_bytes(&self, bytes: usize) {
        self.source.wire_bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// Gives the room back, with what [`Site::poll_room`](super::Site::poll_room) has said at the other end.
    pub fn credit(self, Room { cost, is_fed }: Room) {
        let crew = &self.shared.crews[self.task.component];
        crew.note_cost(cost.as_nanos() as u64);
        if is_fed {
            crew.keeps_near_until.store((self.shared.clock.now() + FAR_PAUSE).as_millis() as u64, Relaxed);
        }
    }

    fn account(&self, change: fn(usize, usize) -> usize) {
        let (Task { window, mailbox, .. }, capacity) = (&*self.task, self.shared.capacity(&self.task));
        let inputs = &mut *window.inputs.lock();
        inputs.resize(inputs.len().max(self.input + 1), (0, 0));
        let (bytes, rows) = &mut inputs[self.input];
        (*bytes, *rows) = (change(*bytes, self.size.0), change(*rows, self.size.1));
        window.bytes.store(change(window.bytes(), self.size.0), SeqCst);
        if self.task.is_away() {
            mailbox.hold_back(self.input, *bytes >= capacity.bytes || *rows >= capacity.rows);
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.account(usize::wrapping_sub);
        if self.task.mailbox.bytes() > 0 {
            self.shared.wake(self.task.id);
        }
    }
}

pub(crate) fn forward(task: &Arc<Task>, shared: &Arc<Shared>) {
    let (Some(remote), host, capacity) = (&shared.remote, task.host.load(SeqCst), shared.capacity(task)) else {
        return;
    };
    let has_room =
        || task.window.inputs.lock().iter().all(|&(bytes, _)| bytes < capacity.bytes.saturating_add(BURST_BYTES));
    while let Some(message) =
        (host != NOWHERE && host != super::HERE && has_room()).then(|| task.mailbox.pop()).flatten()
    {
        let message = rest_of(message);
        let (source, size) = (shared.task(message.source_task).clone(), (message.bytes(), message.len()));
        let receipt = Receipt { shared: shared.clone(), task: task.clone(), source, input: message.input, size };
        receipt.account(usize::wrapping_add);
        task.mailbox.done(None, capacity);
        let lineage = Arc::unwrap_or_clone(message.lineage);
        let parcel = Parcel {
            component: task.component,
            index: task.index,
            tasks: shared.crews[task.component].size(),
            input: message.input,
            source_task: message.source_task,
            batch: message.batch,
            spans: lineage.spans,
            anchors: lineage.anchors.into_iter().map(Anchor::into_words).collect(),
        };
        remote.activity.fetch_add(1, SeqCst);
        remote.network.send(host, parcel, receipt);
    }
}
