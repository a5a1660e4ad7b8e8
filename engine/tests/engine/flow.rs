//! Blocking, back-pressure, cycles, ticks and the life of a run.

use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use gale_engine::*;

use crate::fixture::*;

#[test]
fn bolts_that_block_run_side_by_side_on_one_thread() {
    // The barrier opens only if all eight tasks are inside `execute` at once.
    let (mut rig, barrier) = (Rig::new(1, 1, false), Arc::new(Barrier::new(8)));
    rig.topology.config.threads = 1.try_into().ok();
    rig.bolt("waiter", move |_, _, _| Ok(_ = barrier.wait())).parallelism(8).input("numbers", Grouping::All);
    rig.run().unwrap();
    assert_eq!(rig.acked(), [0]);
}

#[test]
fn what_a_spout_emitted_before_it_blocked_is_delivered() {
    let (mut rig, (lines, input)) = (Rig::new(0, 1, false), channel::<i64>());
    let input = Arc::new(Mutex::new(input));
    rig.topology.config.threads = 1.try_into().ok();
    rig.registry.spout("numbers", move |_| {
        let input = input.clone();
        Ok(FnSpout(move |out: &mut SpoutOutput| {
            Ok(input.lock().unwrap().recv().map(|line| out.emit((line, 0))).map_or(Next::Done, |()| Next::Ready))
        }))
    });
    let (seen, sink) = rig.sink("sink");
    sink.input("numbers", Grouping::Shuffle);
    let run = rig.start();
    for burst in 1..=3 {
        (0..5000).for_each(|line| lines.send(line).unwrap());
        eventually(|| seen.all().len() == burst * 5000);
    }
    drop(lines);
    end(run).unwrap();
}

#[test]
fn a_stalled_sink_stops_the_spout_with_bounded_queues_and_loses_nothing() {
    let (mut rig, gate) = (Rig::new(u64::MAX, 50, false), Arc::new(Mutex::new(())));
    rig.topology.config.queue_bytes = 200_000.try_into().unwrap();
    let amplify = |_: &Context, tuple: &Tuple, out: &mut Output| {
        Ok((0..if tuple.int(0)? == 3000 { 1_000_000 } else { 10 }).for_each(|_| out.emit(tuple)))
    };
    rig.bolt("amplify", amplify).input("numbers", Grouping::Shuffle);
    let (closed, barrier) = (gate.lock().unwrap(), gate.clone());
    let sink =
        move |_: &Context, tuple: &Tuple, _: &mut Output| Ok(drop((tuple.int(0)? == 3000).then(|| barrier.lock())));
    rig.bolt("sink", sink).parallelism(2).input("amplify", Grouping::fields(["key"]));
    let (run, mut emitted) = (rig.start(), 0);
    eventually(|| {
        std::thread::sleep(Duration::from_millis(100));
        emitted > 3000 && emitted == counts(&run.snapshot(), "numbers").emitted
            || std::mem::replace(&mut emitted, counts(&run.snapshot(), "numbers").emitted) == u64::MAX
    });
    let queued: usize =
        run.snapshot().components.iter().flat_map(|component| &component.tasks).map(|task| task.queue_bytes).sum();
    assert!(queued < 3_000_000, "{queued}");
    drop(closed);
    run.finish();
    let end = end(run).unwrap();
    assert_eq!(counts(&end, "sink").executed, 10 * counts(&end, "numbers").acked + 999_990);
}

#[test]
fn a_cycle_with_tiny_queues_ends() {
    let mut rig = Rig::new(300, 1, false);
    rig.topology.config.queue_bytes = 1.try_into().unwrap();
    let count_down = |_: &Context, tuple: &Tuple, out: &mut Output| {
        let number = tuple.int(0)?;
        (number > 0).then(|| out.emit((number - 1, 0)));
        Ok(())
    };
    rig.bolt("down", count_down)
        .parallelism(2)
        .input("numbers", Grouping::Shuffle)
        .input("back", Grouping::fields(["number"]));
    rig.relay("back").input("down", Grouping::Shuffle);
    assert_eq!((counts(&rig.run().unwrap(), "down").executed, rig.acked().len()), (300 * 301 / 2, 300));
}

/// Sums its input, and emits the sum at each tick and at the end.
struct Total(i64, Counter, Gauge, Distribution);

impl Bolt for Total {
    fn execute(&mut self, tuple: &Tuple, _: &mut Output) -> Result {
        self.0 += tuple.int(0)?;
        self.2.set(1.5);
        self.3.record(tuple.int(0)? as u64);
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.1.add(1);
        self.finish(out)
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        out.emit((std::mem::take(&mut self.0), 0));
        Ok(())
    }
}

fn with_totals(count: u64) -> Rig {
    let mut rig = Rig::new(count, 1, false);
    rig.registry.bolt("total", |context| {
        Ok(Total(0, context.counter("ticks")?, context.gauge("level")?, context.distribution("sizes")?))
    });
    rig
}

#[test]
fn the_end_of_the_stream_passes_through_the_bolts_in_order() {
    let mut rig = with_totals(101);
    let (seen, sink) = rig.sink("sink");
    sink.input("second", Grouping::Shuffle);
    rig.topology.bolt("second", "total").input("first", Grouping::Global).fields(["number", "key"]);
    rig.topology
        .bolt("first", "total")
        .parallelism(3)
        .input("numbers", Grouping::fields(["number"]))
        .fields(["number", "key"]);
    let end = rig.run().unwrap();
    let metrics = &end.component("first").unwrap().metrics;
    assert_eq!(
        (seen.all(), metrics["ticks"], metrics["level"]),
        (vec![(0, 5050)], Metric::Count(0), Metric::Level(4.5))
    );
    assert!(
        matches!(metrics["sizes"], Metric::Quantiles(Quantiles { count: 101, p50: 50, max: 100, .. })),
        "{metrics:?}"
    );
    // As in Storm, ids follow the components' names.
    assert_eq!(Vec::from_iter(end.components.iter().map(|component| component.tasks[0].id)), [4, 6, 5, 1]);
}

#[test]
fn a_deactivated_topology_emits_nothing_but_still_ticks() {
    let mut rig = with_totals(u64::MAX);
    rig.topology
        .bolt("total", "total")
        .tick_every(Duration::from_millis(5))
        .input("numbers", Grouping::Shuffle)
        .fields(["number", "key"]);
    let run = rig.start();
    let (emitted, ticks) = (|| counts(&run.snapshot(), "numbers").emitted, || counts(&run.snapshot(), "total").emitted);
    let pass = |more: u64| {
        let goal = ticks() + more;
        eventually(|| ticks() >= goal);
    };
    eventually(|| emitted() > 0);
    run.deactivate();
    pass(20);
    let paused_at = emitted();
    pass(10);
    assert_eq!(emitted(), paused_at);
    run.activate();
    eventually(|| emitted() > paused_at);
}

/// Settles the tuples that it has, the last first, each time that it is polled with no room left.
struct Elsewhere {
    held: Vec<(i64, Held)>,
    is_ending: bool,
    told: Log<(i64, TaskId)>,
}

impl Bolt for Elsewhere {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        assert!(self.room() > 0);
        self.held.push((tuple.int(0)?, out.hold()));
        Ok(())
    }

    fn finish(&mut self, _: &mut Output) -> Result {
        self.is_ending = true;
        Ok(())
    }
}

impl AsyncBolt for Elsewhere {
    fn room(&self) -> usize {
        7 - self.held.len()
    }

    fn poll(&mut self, out: &mut Output) -> Result<Outlook> {
        if self.room() == 0 || self.is_ending {
            while let Some((number, held)) = self.held.pop() {
                let tasks = out.anchored([&held]).emit_and_tell((number, number % 5));
                tasks.into_iter().for_each(|task| self.told.push((number, task)));
                out.ack(held);
            }
        }
        Ok(Outlook::default())
    }
}

#[test]
fn an_async_bolt_gets_only_what_it_has_room_for_and_is_told_where_its_tuples_go() {
    for grouping in [Grouping::Shuffle, Grouping::fields(["key"]), Grouping::All, Grouping::None, Grouping::Global] {
        let (mut rig, told, got) = (Rig::new(1000, 1, false), Log::new(), Log::new());
        let (theirs, log) = (told.clone(), got.clone());
        rig.registry
            .async_bolt("away", move |_| Ok(Elsewhere { held: Vec::new(), is_ending: false, told: theirs.clone() }));
        rig.topology.bolt("away", "away").fields(["number", "key"]).input("numbers", Grouping::Shuffle);
        let note = move |context: &Context, tuple: &Tuple, _: &mut Output| {
            tuple.int(0).map(|number| log.push((number, context.task_id())))
        };
        rig.bolt("sink", note).parallelism(3).input("away", grouping);
        rig.run().unwrap();
        assert_eq!(rig.acked(), Vec::from_iter(0..1000));
        assert_eq!(told.sorted(), got.sorted());
    }
}
