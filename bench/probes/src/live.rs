//! How the engine behaves when it is rescaled, idle or stalled.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use gale_engine::{
    Bolt, Distribution, Grouping, KeyedBolt, Knob, Metric, Next, Output, Registry, Run, Spout, SpoutOutput, Topology,
    Tuple,
};

const KEYS: u64 = 1_000_000;
/// Every few tuples, the next of these extra keys comes round. They fall into most key groups, and each comes so
/// often that the longest wait between two of its tuples is the longest pause of its group.
const PROBES: u64 = 512;
const PROBE_EVERY: u64 = 8;

struct Keys(u64);

impl Spout for Keys {
    fn next(&mut self, out: &mut SpoutOutput) -> gale_engine::Result<Next> {
        self.0 += 1;
        let (round, is_probe) = (self.0 / PROBE_EVERY, self.0.is_multiple_of(PROBE_EVERY));
        out.id(self.0).emit([if is_probe { KEYS + round % PROBES } else { (self.0 - round) * 7919 % KEYS }]);
        Ok(Next::Ready)
    }
}

struct Count {
    origin: Instant,
    from: Duration,
    pause: Distribution,
}

impl KeyedBolt for Count {
    /// A count or, for a probe, the time of its last tuple.
    type State = u64;

    fn execute(&mut self, tuple: &Tuple, state: &mut u64, _: &mut Output) -> gale_engine::Result {
        let next = if (tuple.int(0)? as u64) < KEYS { *state + 1 } else { self.origin.elapsed().as_micros() as u64 };
        let last = std::mem::replace(state, next);
        if last > self.from.as_micros() as u64 {
            self.pause.record(next - last);
        }
        Ok(())
    }
}

/// The longest pause of any key while a counter with a million keys goes from 1 to 8 to 3 tasks under full load.
pub fn longest_pause_millis() -> Result<f64> {
    let (mut registry, mut topology, origin) = (Registry::default(), Topology::new("rescale"), Instant::now());
    let (from, settle) = (Duration::from_millis(900), Duration::from_millis(200));
    registry.spout("Keys", |_| Ok(Keys(0)));
    registry.keyed_bolt("Count", move |context| Ok(Count { origin, from, pause: context.distribution("pause")? }));
    topology.spout("keys", "Keys").fields(["key"]);
    topology.bolt("count", "Count").input("keys", Grouping::fields(["key"]));
    let run = Run::start(topology, &registry)?;
    sleep(from);
    ensure!(run.snapshot().components[1].counts.executed > 2 * KEYS, "not every key has a state yet");
    for tasks in [1, 8, 3] {
        run.set(Knob::Parallelism("count".into(), tasks))?;
        sleep(settle);
    }
    run.finish();
    let end = run.wait()?;
    ensure!(end.components[0].counts.acked == end.components[1].counts.executed, "tuples were lost or repeated");
    let Metric::Quantiles(pause) = end.components[1].metrics["pause"] else { unreachable!("it is a distribution") };
    Ok(pause.max as f64 / 1e3)
}

struct Silent;

impl Spout for Silent {
    fn next(&mut self, _: &mut SpoutOutput) -> gale_engine::Result<Next> {
        Ok(Next::Idle)
    }
}

fn cpu_time() -> Result<Duration> {
    let of_thread = |thread: std::io::Result<std::fs::DirEntry>| {
        let text = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(Duration::from_nanos(text.split(' ').next().context("it has the time")?.parse()?))
    };
    std::fs::read_dir("/proc/self/task")?.map(of_thread).sum()
}

/// The share of a core that 20 polling spouts and 180 bolts take while there are no tuples.
pub fn idle_percent(time: Duration) -> Result<f64> {
    let (mut registry, mut topology) = (Registry::default(), Topology::new("idle"));
    gale_reference::register(registry.spout("Silent", |_| Ok(Silent)));
    topology.spout("sentences", "Silent").parallelism(20).fields(["sentence"]);
    topology.bolt("split", "SplitSentence").parallelism(90).input("sentences", Grouping::Shuffle).fields(["word"]);
    topology
        .bolt("count", "CountWords")
        .parallelism(90)
        .input("split", Grouping::fields(["word"]))
        .fields(["word", "count"]);
    let _run = Run::start(topology, &registry)?;
    sleep(Duration::from_millis(500));
    let before = cpu_time()?;
    sleep(time);
    Ok(100.0 * (cpu_time()? - before).as_secs_f64() / time.as_secs_f64())
}

/// Takes a million tuples, so that queues have grown for a quick bolt, and then hangs.
struct Stall(u64);

impl Bolt for Stall {
    fn execute(&mut self, _: &Tuple, _: &mut Output) -> gale_engine::Result {
        self.0 += 1;
        if self.0 > 1_000_000 {
            sleep(Duration::MAX);
        }
        Ok(())
    }
}

/// The sentences that a word count has emitted some `time` after it started. The caller measures the memory.
pub fn tuples_before_a_stalled_sink(time: Duration) -> Result<u64> {
    let mut registry = Registry::default();
    gale_reference::register(registry.bolt("Stall", |_| Ok(Stall(0))));
    let mut topology = gale_reference::topology("wordcount", Default::default(), &Default::default())?;
    topology.bolt("sink", "Stall").input("count", Grouping::Shuffle);
    let run = Run::start(topology, &registry)?;
    sleep(time);
    Ok(run.snapshot().components[0].counts.emitted)
}
