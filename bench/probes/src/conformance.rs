//! Runs a scenario that Storm runs too (peers/jvm/storm, Conformance.java), and returns what was observed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use gale_engine::{
    Bolt, ComponentError, EventTime, Extent, Failure, Grouping, Held, MessageId, Next, Output, Registry, Run, Spout,
    SpoutOutput, Topology, Tuple, Window, WindowSpec, WindowedBolt,
};
use serde_json::{Value, json};

/// Lines of text, by the name of the component that observed them.
type Log = Arc<Mutex<BTreeMap<String, Vec<String>>>>;

struct Observer(Log, String);

impl Observer {
    fn note(&self, line: String) {
        self.0.lock().expect("no panic").entry(self.1.clone()).or_default().push(line);
    }
}

/// Emits each of its numbers once, with its position, and then stays open as Storm's spouts do.
struct Numbers(Observer, std::iter::Enumerate<std::vec::IntoIter<i64>>);

impl Spout for Numbers {
    fn next(&mut self, out: &mut SpoutOutput) -> gale_engine::Result<Next> {
        let Some((id, number)) = self.1.next() else { return Ok(Next::Wait) };
        out.id(id as u64).emit((id, number));
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: MessageId) -> gale_engine::Result {
        self.0.note(format!("ack {id}"));
        Ok(())
    }

    fn fail(&mut self, id: MessageId, _: &Failure) -> gale_engine::Result {
        self.0.note(format!("fail {id}"));
        Ok(())
    }
}

impl WindowedBolt for Observer {
    fn execute(&mut self, window: &Window, _: &mut Output) -> gale_engine::Result {
        let ids = |tuples: &[Tuple]| {
            let mut ids = tuples.iter().map(|tuple| tuple.int(0)).collect::<gale_engine::Result<Vec<_>>>()?;
            ids.sort_unstable();
            gale_engine::Result::<_>::Ok(ids)
        };
        let bounds = window.start.map_or(String::new(), |start| format!("{start}..{} ", window.end));
        self.note(format!(
            "{bounds}{:?} new {:?} expired {:?}",
            ids(window.tuples)?,
            ids(window.new)?,
            ids(window.expired)?
        ));
        Ok(())
    }
}

/// Emits up to three children, of which a fifth are not anchored.
struct Fan;

impl Bolt for Fan {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> gale_engine::Result {
        let number = tuple.int(1)?;
        for child in (0..number % 4).map(|child| number / 4 + child) {
            if child % 5 == 0 { out.anchored([]).emit((0, child)) } else { out.emit((0, child)) }
        }
        Ok(())
    }
}

/// Emits the sum of each two tuples, anchored to both.
struct Pair(Option<(i64, Held)>);

impl Bolt for Pair {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> gale_engine::Result {
        let (number, held) = (tuple.int(1)?, out.hold());
        let Some((first, first_held)) = self.0.take() else {
            self.0 = Some((number, held));
            return Ok(());
        };
        out.anchored([&first_held, &held]).emit((0, first + number));
        [first_held, held].into_iter().for_each(|held| out.ack(held));
        Ok(())
    }
}

/// Fails some tuples, and forgets some so that they time out.
struct Judge;

impl Bolt for Judge {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> gale_engine::Result {
        match tuple.int(1)? % 13 {
            0 => return Err(ComponentError::retry("unlucky")),
            1 => drop(out.hold()),
            _ => {}
        }
        Ok(())
    }
}

pub fn run(scenario: &Value) -> Result<Value> {
    let (log, mut registry) = (Log::default(), Registry::default());
    let observer = {
        let log = log.clone();
        move |context: &gale_engine::Context| Observer(log.clone(), context.component().id.clone())
    };
    let for_spouts = observer.clone();
    registry.spout("Numbers", move |context| {
        Ok(Numbers(for_spouts(context), context.args::<Vec<i64>>()?.into_iter().enumerate()))
    });
    registry.windowed_bolt("Observer", move |context| Ok(observer(context)));
    registry.bolt("Fan", |_| Ok(Fan)).bolt("Pair", |_| Ok(Pair(None))).bolt("Judge", |_| Ok(Judge));

    let mut trees = Topology::new("trees");
    trees.config.message_timeout_secs = scenario["timeout_secs"].as_f64().unwrap_or_default();
    trees.spout("trees", "Numbers").args(&scenario["trees"]).fields(["id", "number"]);
    trees.bolt("fan", "Fan").input("trees", Grouping::Shuffle).fields(["id", "number"]);
    trees.bolt("pair", "Pair").input("fan", Grouping::Global).fields(["id", "number"]);
    trees.bolt("judge", "Judge").parallelism(3).input("pair", Grouping::fields(["number"]));

    let mut windows = Topology::new("windows");
    for (index, case) in scenario["windows"].as_array().into_iter().flatten().enumerate() {
        let extent = |name: &str| serde_json::from_value::<Extent>(case[name].clone());
        let lag = case["lag"].as_u64().map(Duration::from_millis);
        let event_time =
            lag.map(|lag| EventTime::of_field("number").lag(lag).watermark_every(Duration::from_millis(100)));
        let source = format!("source{index}");
        windows.spout(&source, "Numbers").args(&case["times"]).fields(["id", "number"]);
        let spec = WindowSpec { length: extent("length")?, slide: extent("slide")?, event_time };
        windows.bolt(format!("window{index}"), "Observer").window(spec).input(&source, Grouping::Shuffle);
    }
    let _runs = [Run::start(trees, &registry)?, Run::start(windows, &registry)?];
    std::thread::sleep(Duration::from_secs_f64(2.0 * scenario["timeout_secs"].as_f64().unwrap_or_default()));
    Ok(json!(*log.lock().expect("no panic")))
}
