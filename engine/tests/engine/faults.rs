use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use gale_engine::*;

use crate::fixture::*;

#[test]
fn a_panic_restarts_one_bolt_and_replays_only_the_tuple_and_what_the_bolt_held() {
    let (mut rig, struck) = (Rig::new(2000, 1, true), Arc::new(Mutex::new(HashSet::new())));
    rig.topology.config.message_timeouts = false;
    rig.relay("relay").input("numbers", Grouping::Shuffle);
    let fragile = move |_: &Context, tuple: &Tuple, out: &mut Output| {
        let number = tuple.int(0)?;
        let is_first = struck.lock().unwrap().insert(number);
        match number % 500 {
            7 if is_first => drop(out.hold()),
            100 if is_first => crash(),
            _ => {}
        }
        Ok(())
    };
    rig.bolt("fragile", fragile).input("relay", Grouping::Shuffle);
    let end = rig.run().unwrap();
    assert_eq!(rig.acked(), Vec::from_iter(0..2000));
    let failed =
        [7, 100, 507, 600, 1007, 1100, 1507, 1600].map(|id| (id, "fragile failed it: panicked: crashed".to_owned()));
    assert_eq!(rig.failures(), failed);
    assert_eq!(["numbers", "relay", "fragile"].map(|component| counts(&end, component).restarts), [0, 0, 4]);
}

#[test]
fn a_component_that_keeps_failing_or_is_fatal_stops_the_run_with_its_error() {
    type Work = fn(&Context, &Tuple, &mut Output) -> Result;
    let cases: [(Work, &str); 4] = [
        (|_, _, _| crash(), "bad: panicked: crashed (4 times in a row)"),
        (|_, _, _| Err(ComponentError::fatal("no disk")), "bad: no disk"),
        (
            |_, tuple, _| tuple.str("number").map(drop),
            "bad: field \"number\" should hold text, but numbers emitted {number: 0, key: 0}",
        ),
        (
            |_, _, out| Ok(out.emit([1])),
            "bad: panicked: stream \"default\" has the fields [\"number\", \"key\"], but 1 values",
        ),
    ];
    for (work, words) in cases {
        let mut rig = Rig::new(100, 1, true);
        rig.topology.config.restarts_max = 3;
        rig.bolt("bad", work).input("numbers", Grouping::Shuffle);
        let error = rig.run().unwrap_err().to_string();
        assert!(error.starts_with(words), "{error}");
    }
}

#[test]
fn a_spout_that_fails_is_constructed_anew() {
    let (mut rig, lives) = (Rig::new(0, 1, false), Log::new());
    rig.registry.spout("numbers", move |_| {
        lives.push(());
        let (life, mut has_emitted) = (lives.all().len(), false);
        Ok(FnSpout(move |out: &mut SpoutOutput| match (life, std::mem::replace(&mut has_emitted, true)) {
            (_, false) => {
                out.id(0).emit((life, 0));
                Ok(Next::Ready)
            }
            (1, _) => crash(),
            (2, _) => Err(std::io::Error::other("gone").into()),
            _ => Ok(Next::Done),
        }))
    });
    let (seen, sink) = rig.sink("sink");
    sink.input("numbers", Grouping::Shuffle);
    assert_eq!((counts(&rig.run().unwrap(), "numbers").restarts, seen.all()), (2, vec![(0, 1), (0, 2), (0, 3)]));
}

#[test]
fn a_bolt_that_succeeds_between_its_panics_runs_on() {
    let (mut rig, struck) = (Rig::new(3000, 1, true), Arc::new(Mutex::new(HashSet::new())));
    let fragile = move |_: &Context, tuple: &Tuple, _: &mut Output| {
        let number = tuple.int(0)?;
        if number % 100 == 99 && struck.lock().unwrap().insert(number) { crash() } else { Ok(()) }
    };
    rig.bolt("fragile", fragile).input("numbers", Grouping::Shuffle);
    assert_eq!((counts(&rig.run().unwrap(), "fragile").restarts, rig.acked().len()), (30, 3000));
}

struct Broken(bool);

impl Bolt for Broken {
    fn execute(&mut self, _: &Tuple, _: &mut Output) -> Result {
        self.0 = true;
        Ok(())
    }

    fn finish(&mut self, _: &mut Output) -> Result {
        if self.0 { Err(ComponentError::retry("cannot flush")) } else { Ok(()) }
    }
}

impl WindowedBolt for Broken {
    fn execute(&mut self, _: &Window, _: &mut Output) -> Result {
        crash()
    }
}

#[test]
fn an_error_in_finish_stops_the_run() {
    let mut rig = Rig::new(10, 1, true);
    rig.registry.bolt("sink", |_| Ok(Broken(false)));
    rig.topology.bolt("sink", "sink").input("numbers", Grouping::Shuffle);
    assert_eq!(rig.run().unwrap_err().to_string(), "sink: cannot flush");
}

#[test]
fn a_window_that_panics_at_every_firing_stops_the_run() {
    let (mut rig, span) = (Rig::new(u64::MAX, 1, true), std::time::Duration::from_millis(10));
    (rig.topology.config.restarts_max, rig.topology.config.max_spout_pending) = (3, 100.try_into().ok());
    rig.registry.windowed_bolt("window", |_| Ok(Broken(false)));
    rig.topology.bolt("window", "window").input("numbers", Grouping::Shuffle).window(WindowSpec::sliding(span, span));
    assert_eq!(rig.run().unwrap_err().to_string(), "window: panicked: crashed (4 times in a row)");
}
