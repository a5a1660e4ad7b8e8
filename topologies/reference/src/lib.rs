//! The topologies that Storm is usually measured with, written with the per-tuple API.
//!
//! Invariant: they use only the engine's public interface, as a user's would.

mod faulty;
mod petri;
mod relay;
mod sliding;
mod text;
mod words;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use gale_engine::{Config, Error, EventTime, Grouping, Registry, Topology, WindowSpec, suggestion};
use serde::{Deserialize, Serialize};

pub use self::faulty::Fault;
pub use self::text::{SENTENCES, sentences};

/// The names that [`topology`] knows.
pub const NAMES: [&str; 10] = [
    "wordcount",
    "sol",
    "rolling-count",
    "const-null",
    "const-id-null",
    "resource-aware-wordcount",
    "sliding-tuple-ts",
    "throughput-vs-latency",
    "join-and-merge",
    "faulty",
];
const LEVELS_MAX: usize = 10_000;
const MESSAGE_BYTES_MAX: usize = 1 << 20;

/// The settings that these topologies have of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// For `sol`: the components in the chain, the spout included.
    #[serde(rename = "topology.level")]
    pub levels: usize,
    /// For `sol`: the bytes in a message.
    #[serde(rename = "message.size")]
    pub message_bytes: usize,
    /// For `rolling-count`: the seconds that a count covers.
    #[serde(rename = "window.length")]
    pub window_secs: NonZeroU32,
    /// For `rolling-count`: the seconds between two reports.
    #[serde(rename = "emit.frequency")]
    pub report_secs: NonZeroU32,
    /// For `throughput-vs-latency`: sentences a second.
    #[serde(rename = "gale.rate")]
    pub rate: NonZeroUsize,
    /// For `join-and-merge`: between two tuples of a spout's task.
    #[serde(rename = "gale.period.ms")]
    pub period_millis: f64,
    /// And of a firing of each bolt.
    #[serde(rename = "gale.demands.ms")]
    pub demand_millis: [f64; 3],
    /// For `faulty`: the seconds and the tuples a second of each phase of its load.
    #[serde(rename = "gale.load")]
    pub load: Vec<(f64, f64)>,
    /// The power of a uniform number that gives a key. Above 1, the first keys are hot.
    #[serde(rename = "gale.skew")]
    pub skew: f64,
    /// For which a call of each bolt sleeps.
    #[serde(rename = "gale.waits.ms")]
    pub wait_millis: [f64; 2],
    /// If it is to have one.
    #[serde(rename = "gale.fault")]
    pub fault: Option<Fault>,
}

impl Default for Options {
    fn default() -> Self {
        let [window_secs, report_secs] = [300, 60].map(|secs| NonZeroU32::new(secs).expect("not zero"));
        Self {
            levels: 2,
            message_bytes: 100,
            period_millis: 20.0,
            demand_millis: [20.0, 30.0, 40.0],
            load: vec![(1.0, 200.0)],
            skew: 1.0,
            wait_millis: [1.0, 1.0],
            fault: None,
            window_secs,
            report_secs,
            rate: const { NonZeroUsize::new(500).unwrap() },
        }
    }
}

/// Adds the components of these topologies to `registry`.
pub fn register(registry: &mut Registry) {
    registry.spout("Sentences", words::Sentences::new).spout("PacedSentences", words::PacedSentences::new);
    registry.bolt("SplitSentence", |_| Ok(words::Split)).keyed_bolt("CountWords", |_| Ok(words::Count));
    registry.keyed_bolt("RollingCount", |context| context.args().map(|slots| words::RollingCount { slots }));
    registry.spout("Constant", |_| Ok(relay::Messages::constant())).spout("RandomMessages", relay::Messages::random);
    registry.bolt("Relay", |_| Ok(relay::Relay)).bolt("Null", |_| Ok(relay::Null)).bolt("Log", |_| Ok(relay::Log));
    registry.spout("RandomIntegers", |_| Ok(sliding::RandomIntegers::default()));
    registry.windowed_bolt("SlidingSum", |_| Ok(sliding::Sum));
    registry
        .spout("Ticks", petri::Ticks::new)
        .join_bolt("JoinAndPause", petri::Pause::new)
        .bolt("MergeAndPause", petri::Pause::new);
    registry
        .spout("ScheduledKeys", faulty::ScheduledKeys::new)
        .bolt("Faulty", faulty::Faulty::new)
        .keyed_bolt("FaultyCount", faulty::Faulty::counting);
    registry.emits("ScheduledKeys", ["key"]).emits("Faulty", ["key"]);
    registry.emits("Sentences", ["sentence"]).emits("PacedSentences", ["sentence"]).emits("SplitSentence", ["word"]);
    registry.emits("CountWords", ["word", "count"]).emits("RollingCount", ["word", "count"]);
    registry.emits("Constant", ["message"]).emits("RandomMessages", ["message"]).emits("Relay", ["message"]);
    registry.emits("RandomIntegers", ["value", "ts", "msgid"]).emits("SlidingSum", ["sum"]);
}

/// The topology called `name`. Those that run flat out have a task of each component for each thread.
pub fn topology(name: &str, config: Config, options: &Options) -> Result<Topology, Error> {
    if !(2..=LEVELS_MAX).contains(&options.levels) || options.message_bytes > MESSAGE_BYTES_MAX {
        return Err(Error::Invalid(format!(
            "give a topology.level from 2 to {LEVELS_MAX}, and a message.size up to {MESSAGE_BYTES_MAX}"
        )));
    }
    let mut tasks = config.thread_count();
    let mut topology = Topology { config, ..Topology::new(name) };
    match name {
        "wordcount" => word_count(&mut topology, "Sentences", "CountWords"),
        "rolling-count" => {
            word_count(&mut topology, "Sentences", "RollingCount");
            let slots = options.window_secs.get().div_ceil(options.report_secs.get());
            topology
                .component_mut("count")?
                .args(slots)
                .tick_every(Duration::from_secs(options.report_secs.get().into()));
        }
        "resource-aware-wordcount" => {
            word_count(&mut topology, "Sentences", "CountWords");
            for (component, (cpu_percent, memory_mb)) in
                topology.components.iter_mut().zip([(20.0, 16.0), (50.0, 16.0), (40.0, 100.0)])
            {
                component.resources(cpu_percent, memory_mb);
            }
        }
        "throughput-vs-latency" => {
            word_count(&mut topology, "PacedSentences", "CountWords");
            // One schedule is the whole rate.
            topology.component_mut("sentences")?.args(options.rate).tasks(1);
        }
        "sol" => {
            topology.spout("spout", "RandomMessages").args(options.message_bytes).fields(["message"]).elastic();
            for level in 1..options.levels {
                let before = topology.components[level - 1].id.clone();
                topology
                    .bolt(format!("bolt{level}"), "Relay")
                    .input(&before, Grouping::Shuffle)
                    .fields(["message"])
                    .elastic();
            }
        }
        "const-null" | "const-id-null" => {
            topology.spout("spout", "Constant").fields(["message"]).elastic();
            let last = if name == "const-null" { "spout" } else { "id" };
            if last == "id" {
                topology.bolt("id", "Relay").input("spout", Grouping::LocalOrShuffle).fields(["message"]).elastic();
            }
            topology.bolt("null", "Null").input(last, Grouping::LocalOrShuffle).elastic();
        }
        "sliding-tuple-ts" => {
            let [slide, length] = [3, 5].map(Duration::from_secs);
            let window = WindowSpec::sliding(length, slide).by(EventTime::of_field("ts").lag(length));
            topology.spout("integer", "RandomIntegers").fields(["value", "ts", "msgid"]);
            topology
                .bolt("slidingsum", "SlidingSum")
                .input("integer", Grouping::Shuffle)
                .window(window)
                .fields(["sum"]);
            topology.bolt("printer", "Log").input("slidingsum", Grouping::Shuffle);
            tasks = 1;
        }
        "join-and-merge" => {
            petri::wire(&mut topology, options.period_millis, options.demand_millis);
            tasks = 2;
        }
        "faulty" => {
            faulty::wire(&mut topology, options);
            tasks = 1;
        }
        _ => return Err(Error::Invalid(format!("no built-in topology {name:?}; {}", suggestion(name, NAMES)))),
    }
    topology.components.iter_mut().for_each(|component| component.parallelism = component.tasks.unwrap_or(tasks));
    Ok(topology)
}

fn word_count(topology: &mut Topology, source: &str, counter: &str) {
    topology.spout("sentences", source).fields(["sentence"]).elastic();
    topology.bolt("split", "SplitSentence").input("sentences", Grouping::Shuffle).fields(["word"]).elastic();
    topology.bolt("count", counter).input("split", Grouping::fields(["word"])).fields(["word", "count"]);
}
