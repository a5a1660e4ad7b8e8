//! Components that are constructed anew as they run, and the time for which one has stalled.

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gale_engine::*;
use gale_test_support::for_seeds;

use crate::fixture::{Log, Rig, counts, end, eventually};

/// Holds its tuples until it has seven, or is told to finish.
struct Batching(Vec<Held>);

impl Bolt for Batching {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        out.emit(tuple);
        self.0.push(out.hold());
        if self.0.len() == 7 { self.finish(out) } else { Ok(()) }
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        Ok(self.0.drain(..).for_each(|held| out.ack(held)))
    }
}

struct Counting(Log<u64>);

impl KeyedBolt for Counting {
    type State = u64;

    fn execute(&mut self, _: &Tuple, count: &mut u64, _: &mut Output) -> Result {
        Ok(*count += 1)
    }

    fn finish(&mut self, states: &mut States<u64>, _: &mut Output) -> Result {
        Ok(states.retain(|_, count| (self.0.push(*count), true).1))
    }
}

#[test]
fn a_drained_renewal_fails_no_tuple_and_keeps_keyed_state() {
    for_seeds(5, |seed| {
        let (mut rng, mut rig, made, totals) =
            (fastrand::Rng::with_seed(seed), Rig::new(u64::MAX, 50, false), Log::new(), Log::new());
        let (log, found) = (made.clone(), totals.clone());
        rig.registry.bolt("batch", move |_| Ok((log.push(()), Batching(Vec::new())).1));
        rig.registry.keyed_bolt("count", move |_| Ok(Counting(found.clone())));
        rig.topology
            .bolt("batch", "batch")
            .parallelism(2)
            .input("numbers", Grouping::Shuffle)
            .fields(["number", "key"]);
        rig.topology.bolt("count", "count").parallelism(2).input("batch", Grouping::fields(["key"]));
        let run = rig.start();
        eventually(|| (run.renew(rng.u32(1..=4), Renewal::Drained), made.all().len() > 12).1);
        run.finish();
        let numbers = counts(&end(run).unwrap(), "numbers");
        assert_eq!((numbers.failed, numbers.acked, totals.all().iter().sum()), (0, numbers.emitted, numbers.emitted));
    });
}

#[test]
fn only_the_bolt_that_is_in_a_long_call_has_stalled() {
    let (mut rig, (release, released)) = (Rig::new(u64::MAX, 1, false), channel::<()>());
    let released = Arc::new(Mutex::new(released));
    rig.bolt("flood", |_, tuple, out| Ok((0..1_000_000).for_each(|_| out.emit(tuple))))
        .input("numbers", Grouping::Shuffle);
    rig.bolt("stuck", move |_, _, _| Ok(_ = released.lock().unwrap().recv_timeout(Duration::from_secs(100))))
        .input("flood", Grouping::Shuffle);
    let run = rig.start();
    let stalls = || Vec::from_iter(run.snapshot().components.iter().map(|it| it.tasks[0].stalled_seconds));
    eventually(|| matches!(stalls()[..], [0.0, 0.0, stuck] if stuck > 0.3));
    drop(release);
    eventually(|| stalls()[2] < 0.3);
}
