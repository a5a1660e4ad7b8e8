//! What a source has emitted and may have to emit again.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::{Duration, Instant};

use gale_engine::{MessageId, Next};

/// A source reads no more while this much is not acked.
const BYTES_MAX: usize = 64 << 20;
/// The pause before a replay starts at a millisecond, and doubles up to this.
const PAUSE_MAX: Duration = Duration::from_secs(1);
/// With those pauses, this many attempts take a minute.
pub(crate) const ATTEMPTS_MAX: u32 = 70;

pub(crate) struct Replays<T> {
    /// Each with its size, and the number of its failures.
    pending: HashMap<MessageId, (T, usize, u32)>,
    due: BinaryHeap<Reverse<(Instant, MessageId)>>,
    last_id: MessageId,
    bytes: usize,
}

impl<T> Replays<T> {
    pub fn new() -> Self {
        Self { pending: HashMap::new(), due: BinaryHeap::new(), last_id: 0, bytes: 0 }
    }

    pub fn has_room(&self) -> bool {
        self.bytes < BYTES_MAX
    }

    /// Keeps `message`, which has about `bytes` elsewhere, and gives it an id.
    pub fn add(&mut self, message: T, bytes: usize) -> (MessageId, &T) {
        let bytes = bytes + 2 * size_of::<(MessageId, T, usize, u32)>();
        (self.last_id, self.bytes) = (self.last_id + 1, self.bytes + bytes);
        (self.last_id, &self.pending.entry(self.last_id).or_insert((message, bytes, 0)).0)
    }

    pub fn ack(&mut self, id: MessageId) -> Option<T> {
        let (message, bytes, _) = self.pending.remove(&id)?;
        self.bytes -= bytes;
        Some(message)
    }

    /// Plans its replay. Returns it, and how often it has failed.
    pub fn fail(&mut self, id: MessageId) -> Option<(&T, u32)> {
        let (message, _, failures) = self.pending.get_mut(&id)?;
        let pause = Duration::from_millis(1 << (*failures).min(16)).min(PAUSE_MAX);
        *failures = failures.saturating_add(1);
        self.due.push(Reverse((Instant::now() + pause, id)));
        Some((message, *failures))
    }

    /// One whose replay is due.
    pub fn next_due(&mut self) -> Option<(MessageId, &T)> {
        self.due.peek().filter(|Reverse((time, _))| *time <= Instant::now())?;
        let Reverse((_, id)) = self.due.pop()?;
        Some((id, &self.pending.get(&id)?.0))
    }

    #[cfg(feature = "kafka")]
    pub fn get(&self, id: MessageId) -> Option<&T> {
        self.pending.get(&id).map(|(message, ..)| message)
    }

    /// When to be asked again, if that is not `otherwise`.
    pub fn next_or(&self, otherwise: Next) -> Next {
        self.due
            .peek()
            .map_or(otherwise, |Reverse((time, _))| Next::After(time.saturating_duration_since(Instant::now())))
    }
}
