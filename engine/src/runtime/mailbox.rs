//! A task's queue of batches, bounded in bytes and in the time that it takes to work off.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use super::sync::Mutex;
use super::sync::atomic::AtomicUsize;
use super::sync::atomic::Ordering::SeqCst;
use crate::acking::{Lineage, Root};
use crate::transport::{Fill, Message};

/// What a mailbox may hold now.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Capacity {
    pub bytes: usize,
    pub rows: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    /// Changes only under the lock. Shuffles and metrics read it without.
    bytes: AtomicUsize,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    epoch: u64,
    messages: VecDeque<Message>,
    rows: usize,
    /// Senders that found it full.
    waiting: Vec<Waker>,
    /// The inputs whose senders must wait whatever the room, or all of them.
    held_back: Vec<usize>,
    all_held_back: bool,
    /// The trees of the message being executed.
    in_hand: Option<Arc<Lineage>>,
}

impl Queue {
    fn holds_back(&self, input: usize) -> bool {
        self.all_held_back || self.held_back.contains(&input)
    }
}

impl Mailbox {
    pub fn bytes(&self) -> usize {
        self.bytes.load(SeqCst)
    }

    /// Runs `change`, and then lets the waiting senders look again if it returns true.
    fn release_if(&self, change: impl FnOnce(&mut Queue) -> bool) {
        let mut queue = self.queue.lock();
        let woken = if change(&mut queue) { std::mem::take(&mut queue.waiting) } else { Vec::new() };
        drop(queue);
        woken.into_iter().for_each(Waker::wake);
    }

    pub fn push(&self, message: Message, epoch: u64, capacity: Capacity) -> Result<Fill, Message> {
        let mut queue = self.queue.lock();
        if epoch != queue.epoch {
            return Err(message);
        }
        let before = self.bytes();
        let (after, is_held_back) = (before + message.bytes(), queue.holds_back(message.input));
        self.bytes.store(after, SeqCst);
        queue.rows += message.rows_left();
        queue.messages.push_back(message);
        // A batch or two above the capacity pass without blocking a thread, however large they are.
        Ok(if before / 2 >= capacity.bytes && queue.messages.len() > 2 {
            Fill::Overfull
        } else if after >= capacity.bytes || queue.rows >= capacity.rows || is_held_back {
            Fill::Full
        } else {
            Fill::Room
        })
    }

    /// Takes the oldest message, which stays in hand until [`Mailbox::done`].
    pub fn pop(&self) -> Option<Message> {
        let mut queue = self.queue.lock();
        let message = queue.messages.pop_front()?;
        self.bytes.store(self.bytes() - message.bytes(), SeqCst);
        queue.rows -= message.rows_left();
        queue.in_hand = Some(message.lineage.clone());
        Some(message)
    }

    /// Ends the work on the message in hand, of which `rest` is still to do. Returns whether any work is queued.
    pub fn done(&self, rest: Option<Message>, capacity: Capacity) -> bool {
        let mut has_more = false;
        self.release_if(|queue| {
            if let Some(rest) = rest {
                self.bytes.store(self.bytes() + rest.bytes(), SeqCst);
                queue.rows += rest.rows_left();
                queue.messages.push_front(rest);
            }
            (queue.in_hand, has_more) = (None, !queue.messages.is_empty());
            // Waiting until half is free lets a sender do more than one batch for each wake-up.
            self.bytes() <= capacity.bytes / 2 && queue.rows <= capacity.rows / 2
        });
        has_more
    }

    pub fn poll_room(&self, input: usize, waker: &Waker, capacity: Capacity) -> bool {
        let mut queue = self.queue.lock();
        let has_room = self.bytes() < capacity.bytes && queue.rows < capacity.rows && !queue.holds_back(input);
        if !has_room && !queue.waiting.iter().any(|waiting| waiting.will_wake(waker)) {
            queue.waiting.push(waker.clone());
        }
        has_room
    }

    pub fn hold_back(&self, input: usize, held_back: bool) {
        self.release_if(|queue| {
            queue.held_back.retain(|&known| known != input);
            queue.held_back.extend(held_back.then_some(input));
            !held_back
        });
    }

    pub fn hold_back_all(&self, held_back: bool) {
        self.release_if(|queue| std::mem::replace(&mut queue.all_held_back, held_back) && !held_back);
    }

    pub fn wake_senders(&self) {
        self.release_if(|_| true);
    }

    pub fn hold_nothing_back(&self) {
        self.release_if(|queue| {
            (queue.held_back, queue.all_held_back) = (Vec::new(), false);
            true
        });
    }

    /// Refuses what was routed before `epoch` from now on, and keeps what is queued.
    pub fn set_epoch(&self, epoch: u64) {
        let queue = &mut *self.queue.lock();
        queue.epoch = queue.epoch.max(epoch);
    }

    /// Calls `visit` with each tree that is here, and whether it is still queued.
    pub fn visit_roots(&self, mut visit: impl FnMut(Root, bool)) {
        let queue = self.queue.lock();
        queue.messages.iter().flat_map(Message::anchors_left).for_each(|anchor| visit(anchor.root, true));
        queue.in_hand.iter().flat_map(|lineage| &lineage.anchors).for_each(|anchor| visit(anchor.root, false));
    }

    /// Refuses what was routed before `epoch` from now on, releases the senders, and returns what was queued.
    pub fn begin_epoch(&self, epoch: u64) -> VecDeque<Message> {
        let mut messages = VecDeque::new();
        self.release_if(|queue| {
            (messages, queue.epoch, queue.rows, queue.all_held_back) =
                (std::mem::take(&mut queue.messages), epoch, 0, false);
            self.bytes.store(0, SeqCst);
            true
        });
        messages
    }
}
