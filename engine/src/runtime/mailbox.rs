//! A task's queue of batches, bounded in bytes.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use parking_lot::Mutex;

use crate::acking::Root;
use crate::transport::{Fill, Message};

#[derive(Debug)]
pub(crate) struct Mailbox {
    capacity: usize,
    /// Changes only under the lock. Shuffles and metrics read it without.
    bytes: AtomicUsize,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    messages: VecDeque<Message>,
    /// Senders that found it full.
    waiting: Vec<Waker>,
    /// The trees of the message being executed.
    in_hand: Vec<Root>,
}

impl Mailbox {
    pub fn new(capacity: usize) -> Self {
        Self { capacity: capacity.max(1), bytes: AtomicUsize::new(0), queue: Mutex::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn fill(&self) -> f64 {
        self.bytes() as f64 / self.capacity as f64
    }

    pub fn push(&self, message: Message) -> Fill {
        let mut queue = self.queue.lock();
        let before = self.bytes();
        let after = before + message.bytes();
        self.bytes.store(after, Relaxed);
        queue.messages.push_back(message);
        // A batch or two above the capacity pass without blocking a thread, however large they are.
        if before / 2 >= self.capacity && queue.messages.len() > 2 {
            Fill::Overfull
        } else if after >= self.capacity {
            Fill::Full
        } else {
            Fill::Room
        }
    }

    /// Takes the oldest message, which stays in hand until [`Mailbox::done`].
    pub fn pop(&self) -> Option<Message> {
        let mut queue = self.queue.lock();
        let message = queue.messages.pop_front()?;
        let left = self.bytes() - message.bytes();
        self.bytes.store(left, Relaxed);
        queue.in_hand.extend(message.anchors.iter().map(|anchor| anchor.root));
        // Waiting until half is free lets a sender do more than one batch for each wake-up.
        let woken = if left <= self.capacity / 2 { std::mem::take(&mut queue.waiting) } else { Vec::new() };
        drop(queue);
        woken.into_iter().for_each(Waker::wake);
        Some(message)
    }

    /// Ends the work on the message in hand, and returns whether more are queued.
    pub fn done(&self) -> bool {
        let mut queue = self.queue.lock();
        queue.in_hand.clear();
        !queue.messages.is_empty()
    }

    pub fn poll_room(&self, waker: &Waker) -> bool {
        let mut queue = self.queue.lock();
        let has_room = self.bytes() < self.capacity;
        if !has_room && !queue.waiting.iter().any(|waiting| waiting.will_wake(waker)) {
            queue.waiting.push(waker.clone());
        }
        has_room
    }

    /// Calls `visit` with each tree that is here, and whether it is still queued.
    pub fn visit_roots(&self, mut visit: impl FnMut(Root, bool)) {
        let queue = self.queue.lock();
        queue.messages.iter().flat_map(|message| &message.anchors).for_each(|anchor| visit(anchor.root, true));
        queue.in_hand.iter().for_each(|&root| visit(root, false));
    }

    /// Drops every message and releases the senders.
    pub fn close(&self) {
        let Queue { waiting, .. } = std::mem::take(&mut *self.queue.lock());
        waiting.into_iter().for_each(Waker::wake);
    }
}
