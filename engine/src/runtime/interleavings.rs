//! Shuttle runs the real pool and mailboxes under many thread schedules. A lost wake-up shows as a deadlock.

use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use shuttle::rand::Rng;
use shuttle::sync::mpsc::{Sender, channel};

use super::mailbox::{Capacity, Mailbox};
use super::pool::{Job, JobState, Pool, Step};
use super::sync::atomic::Ordering::SeqCst;
use super::sync::atomic::{AtomicBool, AtomicUsize};
use super::sync::{Mutex, thread};
use crate::Batch;
use crate::transport::{Fill, Message};

const SCHEDULES: usize = 3000;
const MESSAGES: usize = 5;
/// Any message fills it.
const TINY: Capacity = Capacity { bytes: 1, rows: 2 };

type Work = Box<dyn FnMut(&Waker) -> bool + Send>;

struct TestJob {
    this: Weak<TestJob>,
    pool: Arc<Pool>,
    state: JobState,
    home: Option<usize>,
    is_running: AtomicBool,
    work: Mutex<Option<Work>>,
}

impl TestJob {
    fn new(pool: &Arc<Pool>, work: impl FnMut(&Waker) -> bool + Send + 'static) -> Arc<Self> {
        let (pool, state, is_running, slot) =
            (pool.clone(), JobState::default(), AtomicBool::new(false), Mutex::default());
        *slot.lock() = Some(Box::new(work) as Work);
        let home = shuttle::rand::thread_rng().gen_range(0..3usize).checked_sub(1);
        Arc::new_cyclic(|this| Self { this: this.clone(), pool, state, home, is_running, work: slot })
    }
}

impl Job for TestJob {
    fn state(&self) -> &JobState {
        &self.state
    }

    fn id(&self) -> u32 {
        1
    }

    fn home(&self) -> Option<usize> {
        self.home
    }

    fn step(&self) -> Step {
        assert!(!self.is_running.swap(true, SeqCst), "a job runs on one thread at a time");
        let again = self.work.lock().as_mut().unwrap()(&self.this.upgrade().unwrap().into());
        self.is_running.store(false, SeqCst);
        Step { again, took: Duration::from_millis(1) }
    }
}

impl Wake for TestJob {
    fn wake(self: Arc<Self>) {
        self.pool.wake(&self);
    }
}

fn check(test: impl Fn() + Clone + Send + Sync + 'static) {
    shuttle::Runner::new(shuttle::scheduler::RandomScheduler::new_from_seed(1, SCHEDULES), Default::default())
        .run(test);
}

/// Checks that each sender's messages come in order, and reports when all have.
fn consumer(pool: &Arc<Pool>, mailbox: Arc<Mailbox>, senders: usize, done: Sender<()>) -> Arc<TestJob> {
    let mut received = vec![0; senders];
    TestJob::new(pool, move |_| {
        let Some(Message { input, source_task, .. }) = mailbox.pop() else { return false };
        assert_eq!(source_task as usize, received[input]);
        received[input] += 1;
        if received.iter().all(|&count| count == MESSAGES) {
            done.send(()).unwrap();
        }
        mailbox.done(None, TINY)
    })
}

fn send(mailbox: &Mailbox, consumer: &Arc<TestJob>, input: usize, number: usize) -> Fill {
    let message = Message::new(number as u32, input, Batch::new([vec![1i8].into()]), Default::default());
    let fill = mailbox.push(message, 0, TINY).unwrap();
    consumer.pool.wake(consumer);
    fill
}

#[test]
fn senders_that_yield_or_block_at_a_full_queue_are_always_woken() {
    for cores in [1, 2] {
        check(move || {
            let (pool, mailbox, (done, finished)) = (Pool::new(cores, || ()), Arc::new(Mailbox::default()), channel());
            let consumer = consumer(&pool, mailbox.clone(), 2, done);
            let (queue, to, mut sent) = (mailbox.clone(), consumer.clone(), 0);
            let polite = TestJob::new(&pool, move |waker| {
                let goes_on = sent < MESSAGES && queue.poll_room(0, waker, TINY);
                if goes_on {
                    send(&queue, &to, 0, sent);
                    sent += 1;
                }
                goes_on
            });
            let greedy = TestJob::new(&pool, move |_| {
                for number in 0..MESSAGES {
                    if send(&mailbox, &consumer, 1, number) == Fill::Overfull {
                        consumer.pool.block_until(&mut |waker| mailbox.poll_room(1, waker, TINY));
                    }
                }
                false
            });
            pool.wake(&polite);
            pool.wake(&greedy);
            finished.recv().unwrap();
            pool.stop();
        });
    }
}

#[test]
fn no_wake_up_is_lost_while_cores_are_taken_away_and_the_pool_ends_quiet() {
    check(|| {
        let main = thread::current();
        let (pool, wanted, seen) =
            (Pool::new(2, move || main.unpark()), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (from, to) = (wanted.clone(), seen.clone());
        let second = TestJob::new(&pool, move |_| to.swap(from.load(SeqCst), SeqCst) == usize::MAX);
        let first = TestJob::new(&pool, move |_| {
            second.pool.wake(&second);
            false
        });
        let meddler = pool.clone();
        let meddler = thread::spawn(move || {
            meddler.workers.iter().for_each(|(_, worker)| meddler.lend(worker, worker.phase()));
            meddler.set_cores(1);
            meddler.workers.iter().for_each(|(_, worker)| meddler.lend(worker, worker.phase()));
        });
        for _ in 0..3 {
            wanted.fetch_add(1, SeqCst);
            pool.wake(&first);
        }
        meddler.join().unwrap();
        while !pool.is_quiet() {
            thread::park();
        }
        assert_eq!(seen.load(SeqCst), 3);
        pool.stop();
    });
}
