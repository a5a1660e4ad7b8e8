use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use gale_engine::*;
use gale_test_support::for_seeds;

use crate::fixture::*;

/// A key's numbers are `key`, `key + keys` and so on, so a gap, a repeat or a swap shows at once.
struct InOrder {
    keys: i64,
    totals: Log<u64>,
}

impl KeyedBolt for InOrder {
    type State = i64;

    fn execute(&mut self, tuple: &Tuple, count: &mut i64, out: &mut Output) -> Result {
        if tuple.int(0)? != *count * self.keys + tuple.int(1)? {
            return Err(ComponentError::fatal(format!("{tuple:?} came after {count} of its key")));
        }
        *count += 1;
        out.emit(tuple);
        Ok(())
    }

    fn finish(&mut self, states: &mut States<i64>, _: &mut Output) -> Result {
        self.totals.push(states.iter().map(|(_, &count)| count as u64).sum());
        Ok(())
    }
}

#[test]
fn a_thousand_random_changes_keep_counts_exact_and_keys_in_order() {
    for_seeds(3, |seed| {
        let (keys, folder, mut random) =
            ([5000, 3, 700][seed as usize % 3], tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let (mut rig, totals) = (Rig::new(u64::MAX, keys, false), [Log::new(), Log::new()]);
        rig.topology.config.state_dir = (seed % 3 == 2).then(|| folder.path().to_owned());
        for (id, from, totals) in [("first", "numbers", totals[0].clone()), ("second", "fixed", totals[1].clone())] {
            rig.registry.keyed_bolt(id, move |_| Ok(InOrder { keys: keys as i64, totals: totals.clone() }));
            rig.topology.bolt(id, id).input(from, Grouping::fields(["key"])).fields(["number", "key"]);
        }
        rig.relay("fixed").tasks(9).input("first", Grouping::fields(["key"]));
        rig.relay("shuffled").input("second", Grouping::Shuffle);
        rig.relay("everyone").elastic().input("shuffled", Grouping::All);
        let run = rig.start();
        for _ in 0..1000 {
            let mut number = |most: usize| random.usize(1..=most).try_into().unwrap();
            let knobs = [
                Knob::Threads(number(4)),
                Knob::Ackers(number(4).get() as u32 - 1),
                Knob::BatchSize(number(2000)),
                Knob::FlushDeadline(Duration::from_micros(number(3000).get() as u64)),
                Knob::QueueBytes(number(300_000)),
                Knob::MaxPending(Some(number(5000)).filter(|cap| cap.get() % 3 > 0)),
            ];
            let component = ["first", "second", "fixed", "shuffled", "everyone"][random.usize(..5)];
            let parallelism = Knob::Parallelism(component.into(), random.usize(1..=9));
            run.set(if random.bool() { parallelism } else { knobs[random.usize(..6)].clone() }).unwrap();
            std::thread::sleep(Duration::from_micros(random.u64(..400)));
        }
        run.finish();
        let end = end(run).unwrap();
        let Counts { emitted, acked, failed, .. } = counts(&end, "numbers");
        assert!(emitted > 10_000 && (acked, failed) == (emitted, 0), "{emitted} {acked} {failed}");
        assert_eq!(
            ["first", "fixed", "second", "shuffled"].map(|component| counts(&end, component).executed),
            [emitted; 4]
        );
        assert_eq!(totals.map(|totals| totals.all().iter().sum::<u64>()), [emitted; 2]);
    });
}

#[test]
fn a_bolt_with_hidden_state_keeps_its_tasks_and_changes_only_how_many_run() {
    let (mut rig, running, most) =
        (Rig::new(u64::MAX, 1000, false), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let slow = move |_: &Context, _: &Tuple, _: &mut Output| {
        peak.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(1));
        Ok(_ = running.fetch_sub(1, SeqCst))
    };
    rig.bolt("slow", slow).parallelism(2).tasks(6).input("numbers", Grouping::fields(["key"]));
    let run = rig.start();
    eventually(|| {
        run.snapshot().components[1].tasks.iter().all(|task| task.counts.executed > 20) && most.load(SeqCst) >= 2
    });
    assert_eq!(most.load(SeqCst), 2);
    run.set(Knob::Parallelism("slow".into(), 5)).unwrap();
    eventually(|| most.load(SeqCst) == 5);
    let error = run.set(Knob::Parallelism("slow".into(), 7)).unwrap_err().to_string();
    assert!(error.contains("keeps its 6 tasks") && error.contains("keyed bolt"), "{error}");
}

#[test]
fn elastic_spouts_come_and_go_and_replay_what_fails_after_they_went() {
    let (mut rig, struck) = (Rig::new(u64::MAX, 1, true), Arc::new(AtomicUsize::new(0)));
    rig.topology.component_mut("numbers").unwrap().elastic();
    let flaky = move |_: &Context, _: &Tuple, _: &mut Output| {
        if struck.fetch_add(1, SeqCst) % 5000 == 0 { Err(ComponentError::retry("no")) } else { Ok(()) }
    };
    rig.bolt("flaky", flaky).input("numbers", Grouping::Shuffle);
    let run = rig.start();
    run.set(Knob::Parallelism("numbers".into(), 4)).unwrap();
    eventually(|| run.snapshot().components[0].tasks.iter().filter(|task| task.counts.failed > 0).count() == 4);
    run.set(Knob::Parallelism("numbers".into(), 1)).unwrap();
    // Once the three that went have settled, only the first still emits.
    let others = || {
        run.snapshot().components.into_iter().next().map(|spout| spout.counts.emitted - spout.tasks[0].counts.emitted)
    };
    eventually(|| {
        let before = others();
        std::thread::sleep(Duration::from_millis(50));
        before == others()
    });
    run.finish();
    let Counts { emitted, acked, failed, .. } = counts(&end(run).unwrap(), "numbers");
    assert_eq!(emitted, acked + failed);
}

#[test]
fn a_spout_that_goes_still_replays_what_failed_before() {
    let (mut rig, gate) = (Rig::new(1, 1, true), Arc::new(AtomicUsize::new(0)));
    rig.topology.component_mut("numbers").unwrap().elastic().parallelism(2);
    let (phase, failures) = (gate.clone(), Arc::new(AtomicUsize::new(0)));
    let fail_two = move |_: &Context, _: &Tuple, _: &mut Output| {
        eventually(|| phase.load(SeqCst) > 0);
        if failures.fetch_add(1, SeqCst) < 2 { Err(ComponentError::retry("no")) } else { Ok(()) }
    };
    rig.bolt("flaky", fail_two).input("numbers", Grouping::Shuffle);
    rig.registry.spout("open", |_| Ok(FnSpout(|_: &mut SpoutOutput| Ok(Next::Idle))));
    rig.topology.spout("open", "open").fields(["nothing"]);
    let run = rig.start();
    eventually(|| counts(&run.snapshot(), "numbers").emitted == 2);
    run.deactivate();
    gate.store(1, SeqCst);
    eventually(|| rig.failures().len() == 2);
    run.set(Knob::Parallelism("numbers".into(), 1)).unwrap();
    run.activate();
    eventually(|| rig.acked() == [0, 0]);
}

#[test]
fn tasks_that_their_senders_name_cannot_come_and_go() {
    let mut rig = Rig::new(1, 1, false);
    rig.relay("named").elastic().input("numbers", Grouping::Direct);
    assert!(rig.topology.validate().unwrap_err().to_string().contains("cannot be elastic"));
}
