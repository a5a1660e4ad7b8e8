//! One topology in several workers, which are threads of this process here.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use gale_engine::remote::{Hosts, Layout, Network, News, Parcel, Receipt, Site, WorkerId};
use gale_engine::*;
use gale_test_support::for_seeds;

use crate::fixture::*;
use crate::state::{counting, each, restore};

enum Frame {
    Parcel(Parcel, Receipt),
    News(News),
}

/// Each frame has the version of the newest layout, which is at least its sender's.
#[derive(Clone)]
struct Wires(Vec<Sender<(u64, Frame)>>, Arc<AtomicU64>);

impl Network for Wires {
    fn send(&self, to: WorkerId, parcel: Parcel, receipt: Receipt) {
        _ = self.0[to as usize - 1].send((self.1.load(SeqCst), Frame::Parcel(parcel, receipt)));
    }

    fn report(&self, to: WorkerId, news: News) {
        _ = self.0[to as usize - 1].send((self.1.load(SeqCst), Frame::News(news)));
    }
}

fn receive(site: &Site, frames: &Receiver<(u64, Frame)>, released: &Weak<AtomicU64>) {
    let mut waiting = Vec::new();
    while let Some(released) = released.upgrade() {
        match frames.recv_timeout(Duration::from_micros(300)) {
            Ok((version, frame)) => {
                eventually(|| released.load(SeqCst) >= version);
                match frame {
                    Frame::Parcel(parcel, receipt) => waiting.push((site.deliver(parcel), receipt)),
                    Frame::News(news) => site.hear(news).unwrap(),
                }
            }
            Err(error) => assert_eq!(error, RecvTimeoutError::Timeout),
        }
        for (arrival, receipt) in std::mem::take(&mut waiting) {
            match site.poll_room(&arrival, Waker::noop()) {
                Some(cost) => receipt.credit(cost),
                None => waiting.push((arrival, receipt)),
            }
        }
    }
}

struct Crowd {
    workers: Vec<(Run, Site)>,
    ids: Vec<String>,
    layout: Layout,
    newest: Arc<AtomicU64>,
    released: Arc<AtomicU64>,
}

impl Crowd {
    /// `hosts` has the worker of each task of each component.
    fn start(rig: &Rig, workers: WorkerId, hosts: &[&[WorkerId]]) -> Self {
        let ids = rig.topology.components.iter().map(|component| component.id.clone()).collect();
        let mut crowd = Self {
            workers: Vec::new(),
            ids,
            layout: Layout::of_run(fastrand::u64(..)),
            newest: Arc::default(),
            released: Arc::default(),
        };
        let ((senders, receivers), first): ((Vec<_>, Vec<_>), _) =
            ((0..workers).map(|_| channel()).unzip(), crowd.next(hosts));
        for (id, frames) in (1..).zip(receivers) {
            let wires = Box::new(Wires(senders.clone(), crowd.newest.clone()));
            let (run, site) = Site::join(rig.topology.clone(), &rig.registry, &first, id, wires).unwrap();
            let (theirs, released) = (site.clone(), Arc::downgrade(&crowd.released));
            std::thread::spawn(move || receive(&theirs, &frames, &released));
            crowd.workers.push((run, site));
        }
        crowd.apply(first);
        crowd
    }

    fn next(&self, hosts: &[&[WorkerId]]) -> Layout {
        let hosts = hosts.iter().map(|workers| Hosts { workers: workers.to_vec(), executors: workers.len() });
        self.layout.next(&Vec::from_iter(self.ids.iter().map(String::as_str)), hosts.collect())
    }

    fn sites(&self) -> impl Iterator<Item = &Site> {
        self.workers.iter().map(|(_, site)| site)
    }

    fn apply(&mut self, layout: Layout) {
        self.newest.store(layout.version, SeqCst);
        let gains = Vec::from_iter(self.sites().map(|site| site.release(&layout).unwrap()));
        self.released.store(layout.version, SeqCst);
        for (site, gains) in self.sites().zip(gains) {
            for (component, group) in gains
                .into_iter()
                .flat_map(|(component, groups)| groups.into_iter().map(move |group| (component, group)))
            {
                self.sites().for_each(|donor| {
                    donor
                        .hand_over(component, group)
                        .into_iter()
                        .for_each(|copy| site.take_over(component, group, copy))
                });
            }
            site.adopt().unwrap();
        }
        self.layout = layout;
    }

    fn rest(&self) {
        let wave = || {
            self.sites()
                .map(|site| site.rest().filter(|_| !site.standing().is_open && !site.standing().has_pending))
                .collect::<Option<Vec<_>>>()
        };
        eventually(|| wave().is_some_and(|first| wave() == Some(first)));
    }

    fn finish(self) -> Snapshot {
        for component in 0..self.ids.len() {
            self.rest();
            self.sites().for_each(|site| site.finish_component(component));
        }
        self.rest();
        self.sites().map(Site::metrics).reduce(Snapshot::merge).unwrap()
    }
}

#[test]
fn keyed_state_is_exact_when_its_tasks_move_and_multiply_under_load() {
    for_seeds(12, |seed| {
        let (rng, folder, is_durable) =
            (&mut fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap(), seed % 2 == 0);
        let (mut rig, totals) = counting(folder.path(), 200_000, 5000, 1);
        rig.topology.config.state_dir.take_if(|_| !is_durable);
        rig.topology.config.max_spout_pending = std::num::NonZeroUsize::new(3000);
        rig.relay("relay").input("numbers", Grouping::Shuffle);
        rig.topology.components[1].inputs[0].from = "relay".into();
        let mut anywhere = || Vec::from_iter((0..rng.usize(1..7)).map(|_| rng.u32(1..=3)));
        let mut crowd = Crowd::start(&rig, 3, &[&[1], &anywhere(), &anywhere()]);
        for _ in 0..8 {
            std::thread::sleep(Duration::from_millis(seed % 5));
            crowd.apply(crowd.next(&[&[1], &anywhere(), &anywhere()]));
        }
        assert_eq!(counts(&crowd.finish(), "my count").executed, 200_000);
        assert_eq!((rig.acked().len(), rig.failures()), (200_000, vec![]));
        assert!(totals.sorted() == Vec::from_iter(each(5000, 40)));
        assert!(!is_durable || restore(folder.path(), 2).unwrap() == each(5000, 40));
    });
}

#[test]
fn checkpoints_pass_between_one_process_and_several() {
    let folder = tempfile::tempdir().unwrap();
    let rig = || counting(folder.path(), 3000, 3000, 2).0;
    rig().run().unwrap();
    for hosts in [&[1, 2, 2][..], &[2, 1], &[2, 1]] {
        Crowd::start(&rig(), 2, &[&[1], hosts]).finish();
    }
    assert_eq!(folder.path().join("test/my%20count.parts").read_dir().unwrap().count(), 6);
    assert_eq!(restore(folder.path(), 3).unwrap(), each(3000, 4));
}

#[test]
fn a_worker_that_has_been_replaced_acks_nothing_that_its_successor_lacks() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (counting(folder.path(), u64::MAX, 1, 1).0, counting(folder.path(), 0, 1, 1).0);
    let mut zombie = Crowd::start(&old, 1, &[&[1], &[1]]);
    let acked = |crowd: &Crowd| counts(&crowd.workers[0].1.metrics(), "numbers").acked;
    eventually(|| acked(&zombie) > 0);
    Crowd::start(&new, 1, &[&[1], &[1]]).finish();
    let (run, _) = &mut zombie.workers[0];
    let error = run.wait_for(gale_test_support::PATIENCE).unwrap().unwrap_err();
    assert!(error.to_string().contains("another worker has taken over"), "{error}");
    let acked = acked(&zombie);
    drop(zombie);
    assert!(restore(folder.path(), 1).unwrap()["[0]"] >= acked);
}

#[test]
fn a_shuffle_stays_in_its_worker_unless_a_task_has_no_other_source() {
    for (grouping, sinks, reached) in [
        (Grouping::Shuffle, [1, 3], [true, true]),
        (Grouping::LocalOrShuffle, [1, 3], [true, false]),
        (Grouping::LocalOrShuffle, [2, 3], [true, true]),
        (Grouping::Origin, [3, 1], [true, false]),
    ] {
        let mut rig = Rig::new(50_000, 1, false);
        let (seen, sink) = rig.sink("sink");
        sink.input("numbers", grouping.clone());
        Crowd::start(&rig, 3, &[&[1], &sinks]).finish();
        assert_eq!([0, 1].map(|index| seen.all().iter().any(|&(task, _)| task == index)), reached, "{grouping:?}");
        assert_eq!(rig.acked().len(), 50_000);
    }
}

#[test]
fn a_stalled_task_holds_back_a_spout_in_another_worker_and_a_loss_fails_its_trees_at_once() {
    let (mut rig, gate) = (Rig::new(u64::MAX, 1, false), Arc::new(AtomicUsize::new(0)));
    let passed = gate.clone();
    let stall = move |_: &Context, _: &Tuple, _: &mut Output| {
        Ok(if passed.fetch_add(1, SeqCst) == 100_000 {
            eventually(|| passed.load(SeqCst) == 0)
        })
    };
    rig.bolt("stall", stall).input("numbers", Grouping::Shuffle);
    let crowd = Crowd::start(&rig, 2, &[&[1], &[2]]);
    let spout = || counts(&crowd.workers[0].1.metrics(), "numbers");
    eventually(|| {
        let before = spout().emitted;
        std::thread::sleep(Duration::from_millis(200));
        gate.load(SeqCst) > 100_000 && spout().emitted == before
    });
    assert!(spout().emitted < 400_000, "{:?}", spout());
    crowd.workers[0].1.lose(None, "a test");
    eventually(|| spout().acked + spout().failed == spout().emitted);
    assert!(rig.failures().iter().all(|(_, cause)| cause == "a test") && spout().failed > 0);
    gate.store(0, SeqCst);
}
