use std::sync::{Arc, Mutex};
use std::time::Duration;

use gale_engine::*;
use gale_test_support::for_seeds;

use crate::fixture::*;

#[test]
fn a_tree_fails_exactly_if_one_of_its_anchored_tuples_does() {
    for_seeds(40, |seed| {
        let (mut rig, mut random) = (Rig::new(3000, 7, false), fastrand::Rng::with_seed(seed));
        rig.topology.config.batch_size = random.usize(1..300).try_into().unwrap();
        let groupings = [
            Grouping::Shuffle,
            Grouping::fields(["number"]),
            Grouping::All,
            Grouping::None,
            Grouping::partial_key(["key"]),
        ];
        let mut grouping = || groupings[random.usize(..5)].clone();
        let fan = |_: &Context, tuple: &Tuple, out: &mut Output| {
            let number = tuple.int(0)?;
            (0..number % 4).for_each(|child| out.emit((number * 4 + child, 0)));
            out.anchored([]).emit((0, 0));
            Ok(())
        };
        rig.bolt("fan", fan).parallelism(1 + seed as usize % 3).input("numbers", grouping());
        rig.relay("relay").parallelism(1 + seed as usize % 7).input("fan", grouping());
        let judge = |_: &Context, tuple: &Tuple, _: &mut Output| {
            if tuple.int(0)? % 11 == 0 { Err(ComponentError::retry("no")) } else { Ok(()) }
        };
        rig.bolt("judge", judge).parallelism(1 + seed as usize % 5).input("relay", grouping());
        let end = rig.run().unwrap();
        let (failing, passing): (Vec<u64>, Vec<u64>) =
            (0..3000).partition(|number| (0..number % 4).any(|child| (number * 4 + child) % 11 == 0));
        assert_eq!(
            rig.failures(),
            Vec::from_iter(failing.into_iter().map(|id| (id, "judge failed it: no".to_owned())))
        );
        assert_eq!(rig.acked(), passing);
        let judged = counts(&end, "judge");
        assert_eq!([judged.executed, judged.acked + judged.failed], [counts(&end, "relay").transferred; 2]);
    });
}

#[test]
fn a_tuple_with_several_anchors_decides_all_their_trees() {
    let (mut rig, first) = (Rig::new(1000, 1, false), Arc::new(Mutex::new(None)));
    let pair = move |_: &Context, tuple: &Tuple, out: &mut Output| {
        let (held, mut first) = (out.hold(), first.lock().unwrap());
        match first.take() {
            None => *first = Some(held),
            Some(first) => {
                out.anchored([&first, &held]).emit((tuple.int(0)? / 2, 0));
                [first, held].into_iter().for_each(|held| out.ack(held));
            }
        }
        Ok(())
    };
    rig.bolt("pair", pair).input("numbers", Grouping::Global);
    let judge = |_: &Context, tuple: &Tuple, out: &mut Output| {
        let held = out.hold();
        if tuple.int(0)? % 3 == 0 {
            out.fail(held, "no")
        } else {
            out.ack(held)
        }
        Ok(())
    };
    rig.bolt("judge", judge).parallelism(3).input("pair", Grouping::fields(["number"]));
    rig.run().unwrap();
    assert_eq!(rig.acked(), Vec::from_iter((0..1000).filter(|number| number / 2 % 3 != 0)));
    assert_eq!(rig.failures().len(), 334);
}

#[test]
fn a_timeout_names_the_bolt_that_held_the_tuple_and_a_reset_puts_it_off() {
    let mut rig = Rig::new(3, 1, false);
    rig.topology.config.message_timeout_secs = 0.5;
    rig.relay("relay").input("numbers", Grouping::Shuffle);
    let forgetful = |_: &Context, tuple: &Tuple, out: &mut Output| {
        match tuple.int(0)? {
            1 => drop(out.hold()),
            2 => (0..120).for_each(|_| {
                std::thread::sleep(Duration::from_millis(10));
                out.reset_timeout();
            }),
            _ => {}
        }
        Ok(())
    };
    rig.bolt("forgetful", forgetful).input("relay", Grouping::Shuffle);
    rig.run().unwrap();
    assert_eq!((rig.acked(), rig.failures()), (vec![0, 2], vec![(1, "it timed out in forgetful".to_owned())]));
}

#[test]
fn the_pending_cap_stops_the_spout_and_zero_ackers_ack_at_once() {
    for (ackers, emitted, acked) in [(1, 10, 0), (0, 500, 500)] {
        let mut rig = Rig::new(500, 1, false);
        (rig.topology.config.ackers, rig.topology.config.max_spout_pending) = (Some(ackers), 10.try_into().ok());
        rig.bolt("hoarder", |_, _, out| Ok(drop(out.hold()))).input("numbers", Grouping::Shuffle);
        let run = rig.start();
        eventually(|| counts(&run.snapshot(), "hoarder").executed >= emitted);
        std::thread::sleep(Duration::from_millis(30));
        assert_eq!((counts(&run.snapshot(), "numbers").emitted, rig.acked().len()), (emitted, acked));
    }
}

struct Doubling(Stream);

impl BatchBolt for Doubling {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        let batch = input.batch.compact();
        let doubled = Vec::from_iter(batch.columns()[0].values::<i64>().unwrap().iter().map(|number| 2 * number));
        out.to(self.0).emit_batch(&Batch::new([doubled.into(), batch.columns()[1].clone()]));
        Ok(())
    }
}

#[test]
fn batches_and_tuples_mix() {
    let mut rig = Rig::new(20_000, 5, false);
    rig.registry.batch_bolt("double", |context| context.stream(DEFAULT_STREAM).map(Doubling));
    rig.topology
        .bolt("double", "double")
        .parallelism(3)
        .input("numbers", Grouping::fields(["key"]))
        .fields(["number", "key"]);
    let (seen, sink) = rig.sink("sink");
    sink.parallelism(6).input("double", Grouping::fields(["number"]));
    rig.run().unwrap();
    let mut numbers = Vec::from_iter(seen.all().into_iter().map(|(_, number)| number));
    numbers.sort();
    assert_eq!((numbers, rig.acked().len()), (Vec::from_iter((0..40_000).step_by(2)), 20_000));
}
