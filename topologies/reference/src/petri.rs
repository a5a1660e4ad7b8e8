//! The topology of Requeno, Merseguer and Bernardi's paper, whose bolts only take time.

use std::time::Duration;

use gale_engine::{Bolt, Context, Grouping, JoinBolt, Next, Output, Result, Spout, SpoutOutput, Topology, Tuple};

/// The tuples that a firing takes from an input.
const WEIGHT: usize = 5;

pub(crate) fn wire(topology: &mut Topology, period_millis: f64, [first, second, third]: [f64; 3]) {
    for spout in ["spout_1", "spout_2"] {
        topology.spout(spout, "Ticks").args(period_millis).fields(["number"]);
    }
    topology
        .bolt("bolt_1", "JoinAndPause")
        .args(first)
        .fields(["number"])
        .input("spout_1", Grouping::All)
        .weight(WEIGHT)
        .input("spout_2", Grouping::All)
        .weight(WEIGHT);
    for (id, millis, inputs) in [("bolt_2", second, ["spout_1", "spout_2"]), ("bolt_3", third, ["bolt_1", "bolt_2"])] {
        topology
            .bolt(id, "MergeAndPause")
            .args(millis)
            .fields(["number"])
            .input(inputs[0], Grouping::Shuffle)
            .input(inputs[1], Grouping::Shuffle);
    }
}

fn time(context: &Context) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(context.args::<f64>()? / 1e3)?)
}

/// Each task emits once in each period.
pub(crate) struct Ticks {
    context: Context,
    period: Duration,
    due: Duration,
}

impl Ticks {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { context: context.clone(), period: time(context)?, due: context.now() })
    }
}

impl Spout for Ticks {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if let Some(early) = self.due.checked_sub(self.context.now()) {
            return Ok(Next::After(early));
        }
        out.emit([self.due.as_micros() as i64]);
        self.due += self.period;
        Ok(Next::Ready)
    }
}

/// A firing sleeps, so that the bolts have the paper's many cores on any machine.
pub(crate) struct Pause {
    time: Duration,
    /// Of each input, the tuples since its last firing.
    taken: Vec<(String, usize)>,
}

impl Pause {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            time: time(context)?,
            taken: context.component().inputs.iter().map(|input| (input.from.clone(), 0)).collect(),
        })
    }

    fn fire(&self, last: &Tuple, out: &mut Output) {
        std::thread::sleep(self.time);
        out.emit(last);
    }
}

impl JoinBolt for Pause {
    fn execute(&mut self, inputs: &[Vec<Tuple<'static>>], out: &mut Output) -> Result {
        self.fire(&inputs[0][0], out);
        Ok(())
    }
}

impl Bolt for Pause {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        let (_, taken) =
            self.taken.iter_mut().find(|(from, _)| from == tuple.source_component()).expect("it has subscribed");
        *taken = (*taken + 1) % WEIGHT;
        if *taken == 0 {
            self.fire(tuple, out);
        }
        Ok(())
    }
}
