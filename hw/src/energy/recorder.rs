//! Marks moments while something runs, and gives the energy between them.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};

use super::{Coverage, Energy, Figures, Moment, Nodes, Probe};
use crate::Tally;
use crate::meter::UPDATES_MIN;

/// A moment whose readings may still be on their way.
#[derive(Clone)]
pub struct Mark {
    /// When it was.
    pub at: Instant,
    moment: Arc<OnceLock<Result<Moment, String>>>,
}

impl Mark {
    /// Waits for the readings.
    pub fn moment(&self) -> anyhow::Result<&Moment> {
        self.moment.wait().as_ref().map_err(|cause| anyhow!("{cause}"))
    }
}

/// Those of the meters that have answered, each with its node and its name.
fn working(moment: &Moment) -> impl Iterator<Item = (&String, &String, &Tally)> {
    let all =
        moment.iter().flat_map(|(node, vitals)| vitals.tallies.iter().map(move |(name, tally)| (node, name, tally)));
    all.filter(|(.., tally)| tally.scope.is_some())
}

/// Meters this machine, or a cluster.
pub struct Recorder {
    /// Which.
    pub probe: Arc<dyn Probe>,
    first: Moment,
    idle: Option<[Mark; 2]>,
}

impl Recorder {
    /// It waits for a first answer of each meter, and fails only if the nodes cannot be asked.
    pub fn new(probe: Arc<dyn Probe>) -> anyhow::Result<Self> {
        Ok(Self { first: probe.moment(true)?, probe, idle: None })
    }

    /// The nodes as they were at the start.
    pub fn first(&self) -> &Moment {
        &self.first
    }

    /// Whether any meter works.
    pub fn has_meters(&self) -> bool {
        working(&self.first).next().is_some()
    }

    /// Does nothing for as long as the meters need.
    pub fn measure_idle(&mut self, is_interrupted: impl Fn() -> bool) {
        let start = self.mark();
        while !self.has_enough(&start) && !is_interrupted() {
            std::thread::sleep(Duration::from_millis(20));
        }
        let end = self.mark();
        _ = end.moment();
        self.idle = Some([start, end]);
    }

    /// Has the meters read now, without waiting for them.
    pub fn mark(&self) -> Mark {
        let mark = Mark { at: Instant::now(), moment: Arc::default() };
        let (probe, moment) = (self.probe.clone(), mark.moment.clone());
        let read = move || moment.set(probe.moment(true).map_err(|error| format!("{error:#}"))).is_ok();
        if let Err(error) = std::thread::Builder::new().name("gale-mark".into()).spawn(read) {
            _ = mark.moment.set(Err(error.to_string()));
        }
        mark
    }

    /// Whether a span of this length can have a figure of its own.
    pub fn resolves(&self, time: Duration) -> bool {
        working(&self.first).all(|(.., tally)| time >= UPDATES_MIN as u32 * tally.interval)
    }

    /// Whether waiting longer after `start` would not help to get a figure.
    pub fn has_enough(&self, start: &Mark) -> bool {
        if !self.has_meters() {
            return true;
        }
        // Asking a cluster takes a moment, which is not to be spent between all short runs.
        if !self.resolves(start.at.elapsed()) {
            return false;
        }
        let (Ok(before), Ok(now)) = (start.moment(), self.probe.moment(false)) else { return true };
        working(before).all(|(node, name, before)| {
            let now = now.get(node).and_then(|vitals| vitals.tallies.get(name));
            now.is_none_or(|now| {
                now.life != before.life || now.is_silent || now.updates >= before.updates + UPDATES_MIN
            })
        })
    }

    /// The figures of one of so many `runs`, which have taken up these `spans`.
    pub fn figures(
        &self,
        spans: &[[Mark; 2]],
        runs: u64,
        nodes: Nodes,
        tuples: Option<u64>,
    ) -> anyhow::Result<Figures> {
        let moments =
            spans.iter().map(|[from, to]| Ok([from.moment()?, to.moment()?])).collect::<anyhow::Result<Vec<_>>>()?;
        let (first, seconds) = (
            moments.first().map_or(&self.first, |[from, _]| from),
            spans.iter().map(|[from, to]| (to.at - from.at).as_secs_f64()).sum::<f64>(),
        );
        if let Some(node) = moments
            .iter()
            .flatten()
            .flat_map(|moment| moment.keys())
            .find(|&node| nodes.is_none() && !first.contains_key(node))
        {
            bail!("{node} is not metered: it was not there all the time");
        }
        let watts = Coverage::of(first, nodes)?.watts_over(&moments, seconds)?;
        Ok(Figures::new(seconds / runs as f64, watts, tuples))
    }

    /// As [`Recorder::figures`], with what goes with them.
    pub fn energy(&self, spans: &[[Mark; 2]], runs: u64, nodes: Nodes, tuples: Option<u64>) -> anyhow::Result<Energy> {
        let whole = self.figures(spans, runs, nodes, tuples)?;
        let coverage = Coverage::of(spans[0][0].moment()?, nodes)?;
        let (before, after) = (spans[0][0].moment()?, spans[spans.len() - 1][1].moment()?);
        let causes = |node: &String| {
            let (before, after) = (&before.get(node)?.times_throttled, &after.get(node)?.times_throttled);
            let causes = Vec::from_iter(
                after.iter().filter(|&(cause, times)| before.get(cause) != Some(times)).map(|(cause, _)| cause.clone()),
            );
            (!causes.is_empty()).then(|| (node.clone(), causes))
        };
        let throttled = coverage.nodes.iter().filter_map(causes).collect();
        let idle_watts = self.figures(self.idle.as_slice(), 1, nodes, None).ok().map(|idle| idle.watts);
        Ok(Energy { coverage, idle_watts, throttled, whole, processing: None })
    }
}
