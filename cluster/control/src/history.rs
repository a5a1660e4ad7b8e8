//! What each topology has counted over time. Its totals only grow, although a worker that restarts counts from zero.

use std::collections::{BTreeMap, VecDeque};

use gale_cluster::protocol::{ClusterView, TopologyId, TopologyView};
use gale_engine::{ComponentMetrics, Counts, Kind, Snapshot, TaskId};
use gale_scheduler::model::Prediction;
use serde::Serialize;

use crate::mean_millis;
use crate::power::Power;

/// A sample is taken each second. These are the seconds between those that are kept for windows, and how many are.
const TIERS: [(f64, usize); 2] = [(10.0, 61), (300.0, 289)];
const POINTS: usize = 600;
/// The present rates are over this many samples.
const RECENT: usize = 3;

/// The spouts together, in one second.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Point {
    /// The topology's uptime.
    time: f64,
    emitted: f64,
    acked: f64,
    failed: f64,
    latency_ms: Option<f64>,
    /// Of its nodes.
    watts: Option<f64>,
    tuples_per_joule: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Track {
    /// The last few snapshots, with the uptime of each.
    recent: VecDeque<(f64, Snapshot)>,
    /// For each component, at the last of those.
    totals: Vec<Counts>,
    /// Each task as it was last seen.
    tasks: BTreeMap<TaskId, Counts>,
    tiers: [VecDeque<(f64, Vec<Counts>)>; 2],
    pub points: VecDeque<Point>,
    pub power: Power,
    /// What the model says of it, if it has one.
    pub prediction: Option<Result<Prediction, String>>,
}

/// The sum of the `counts` of the spouts.
pub(crate) fn of_spouts(metrics: &Snapshot, counts: &[Counts]) -> Counts {
    let mut sum = Counts::default();
    metrics
        .components
        .iter()
        .zip(counts)
        .filter(|(component, _)| component.kind == Kind::Spout)
        .for_each(|(_, counts)| sum += *counts);
    sum
}

impl Track {
    /// What a component has counted since the last sample. Its own totals serve unless a worker has restarted, or has
    /// been missing from that sample.
    fn growth(&self, now: &ComponentMetrics, before: &ComponentMetrics) -> Counts {
        let known = now.tasks.iter().filter(|task| self.tasks.contains_key(&task.id)).count();
        now.counts.since(&before.counts).filter(|_| known <= before.tasks.len()).unwrap_or_else(|| {
            let mut sum = Counts::default();
            for task in &now.tasks {
                sum += self.tasks.get(&task.id).and_then(|earlier| task.counts.since(earlier)).unwrap_or(task.counts);
            }
            sum
        })
    }

    fn growth_until(&self, time: f64, metrics: &Snapshot) -> Vec<Counts> {
        let grown = |(position, now): (usize, &ComponentMetrics)| match self.recent.back() {
            None => now.counts,
            // It has been overtaken by a sample, and must not pass for a restart.
            Some((last, _)) if time < *last => Counts::default(),
            Some((_, last)) => self.growth(now, &last.components[position]),
        };
        metrics.components.iter().enumerate().map(grown).collect()
    }

    fn add(&mut self, time: f64, metrics: Snapshot) {
        let grown = self.growth_until(time, &metrics);
        self.tasks.extend(
            metrics.components.iter().flat_map(|component| &component.tasks).map(|task| (task.id, task.counts)),
        );
        if let Some(seconds) = self.recent.back().map(|(last, _)| time - last).filter(|&seconds| seconds > 0.0) {
            let Counts { emitted, acked, failed, latency_seconds, .. } = of_spouts(&metrics, &grown);
            let latency_ms = (latency_seconds > 0.0).then(|| mean_millis(latency_seconds, acked));
            let [emitted, acked, failed] = [emitted, acked, failed].map(|count| count as f64 / seconds);
            let (watts, fresh) = (self.power.watts, (emitted - failed).max(0.0));
            let tuples_per_joule = watts.map(|watts| fresh / watts);
            self.points.push_back(Point { time, emitted, acked, failed, latency_ms, watts, tuples_per_joule });
            self.points.drain(..self.points.len().saturating_sub(POINTS));
        }
        self.totals.resize(grown.len(), Counts::default());
        self.totals.iter_mut().zip(grown).for_each(|(total, more)| *total += more);
        for (samples, (interval, kept)) in self.tiers.iter_mut().zip(TIERS) {
            samples.extend(
                samples.back().is_none_or(|(last, _)| time >= last + interval).then(|| (time, self.totals.clone())),
            );
            samples.drain(..samples.len().saturating_sub(kept));
        }
        self.recent.push_back((time, metrics));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
    }

    /// What each component has counted in the last so many `seconds`, and how many seconds that really covers.
    pub fn window(&self, view: &TopologyView, seconds: f64) -> (Vec<Counts>, f64) {
        let mut counts =
            view.metrics.as_ref().map(|metrics| self.growth_until(view.uptime_secs, metrics)).unwrap_or_default();
        counts.iter_mut().zip(&self.totals).for_each(|(counts, total)| *counts += *total);
        let (start, last) = (view.uptime_secs - seconds, self.recent.back().map(|(time, _)| (time, &self.totals)));
        let samples =
            self.tiers.iter().flatten().map(|(time, counts)| (time, counts)).chain(last).filter(|_| start > 0.0);
        let first = samples.min_by(|a, b| (a.0 - start).abs().total_cmp(&(b.0 - start).abs()));
        let Some((time, before)) = first else { return (counts, view.uptime_secs) };
        (
            counts.iter().zip(before).map(|(now, before)| now.since(before).unwrap_or_default()).collect(),
            view.uptime_secs - time,
        )
    }

    /// Two snapshots for the present rates, and the seconds between them.
    pub fn lately(&self) -> Option<(&Snapshot, &Snapshot, f64)> {
        let ((start, before), (end, now)) = self.recent.front().zip(self.recent.back())?;
        (end > start).then_some((before, now, end - start))
    }
}

#[derive(Default)]
pub(crate) struct History(BTreeMap<TopologyId, Track>);

impl History {
    /// `views` are of all the topologies that there are.
    pub fn sample(&mut self, views: Vec<TopologyView>, cluster: &ClusterView) {
        let moment = &crate::power::moment(cluster);
        self.0.retain(|id, _| views.iter().any(|view| view.id == *id));
        for view in views {
            let prediction = crate::model::predict(&view, cluster);
            let (power, TopologyView { id, uptime_secs, metrics, status, .. }) = (Power::of(&view, moment), view);
            let track = self.0.entry(id).or_default();
            (track.power, track.prediction) = (power, prediction);
            let has_ended = status.is_over() && track.recent.back().map(|last| &last.1) == metrics.as_ref();
            metrics.filter(|_| !has_ended).into_iter().for_each(|metrics| track.add(uptime_secs, metrics));
        }
    }

    pub fn track(&mut self, id: TopologyId) -> &Track {
        self.0.entry(id).or_default()
    }
}

#[cfg(test)]
mod tests {
    use gale_engine::TaskMetrics;

    use super::*;

    fn snapshot(emitted: [u64; 2]) -> Snapshot {
        let task = |(id, emitted)| TaskMetrics {
            id,
            counts: Counts { emitted, ..Counts::default() },
            ..TaskMetrics::default()
        };
        let (tasks, counts) =
            ((1..).zip(emitted).map(task).collect(), Counts { emitted: emitted.iter().sum(), ..Counts::default() });
        let (id, blocks, latencies, metrics, inputs, outputs) = Default::default();
        Snapshot {
            seconds: 0.0,
            components: vec![ComponentMetrics {
                id,
                kind: Kind::Spout,
                parallelism: 2,
                mean_parallelism: 2.0,
                blocks,
                latencies,
                counts,
                metrics,
                inputs,
                outputs,
                tasks,
            }],
        }
    }

    #[test]
    fn nothing_is_counted_twice_after_a_gap_or_in_a_late_view() {
        let (mut track, mut partial) = (Track::default(), snapshot([101, 0]));
        partial.components[0].tasks.pop();
        [(100.0, snapshot([100, 100])), (101.0, partial), (102.0, snapshot([102, 102]))]
            .into_iter()
            .for_each(|(time, metrics)| track.add(time, metrics));
        let emitted = |uptime_secs, each, window| {
            let view = TopologyView { uptime_secs, metrics: Some(snapshot([each; 2])), ..TopologyView::default() };
            track.window(&view, window).0[0].emitted
        };
        assert_eq!(
            [emitted(101.5, 101, f64::INFINITY), emitted(103.0, 103, f64::INFINITY), emitted(5000.0, 102, 600.0)],
            [204, 206, 0]
        );
    }

    #[test]
    fn windows_cover_their_time_and_totals_outlast_a_restart() {
        let (mut track, end) = (Track::default(), 20_000);
        // Each task emits one tuple a second, and the second has been restarted half way.
        let at = |second: u64| snapshot([second, if second > end / 2 { second - end / 2 } else { second }]);
        (0..=end).for_each(|second| track.add(second as f64, at(second)));
        let view = TopologyView { uptime_secs: end as f64, metrics: Some(at(end)), ..TopologyView::default() };
        for (window, covered) in [(600.0, 600), (10_800.0, 10_700), (86_400.0, end), (f64::INFINITY, end)] {
            let (counts, seconds) = track.window(&view, window);
            assert_eq!((counts[0].emitted, seconds), (2 * covered, covered as f64));
        }
        assert!(track.points.len() == POINTS && track.points.iter().all(|point| point.emitted == 2.0));
    }
}
