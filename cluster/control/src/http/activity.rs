//! What the dashboard says of a topology: each component's activity, the bottleneck, and the model beside them.

use gale_cluster::protocol::TopologyView;
use gale_engine::{ComponentMetrics, Counts, Kind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::history::Track;
use crate::{mean_millis, storm_id};

/// From this share of the time on, a component or the threads are taken to be at their limit.
const SATURATED: f64 = 0.85;
/// And from this one, a component is taken to be held up.
const HELD_UP: f64 = 0.1;

/// One component in the last seconds. Counts are for each second.
#[derive(Default, Serialize)]
struct Activity {
    tuples: f64,
    failed: f64,
    /// The threads that it has kept busy. One that blocks lends them out.
    load: f64,
    /// The shares of its executors' time.
    utilisation: f64,
    held_up: f64,
    queue_fill: f64,
    /// From emit to ack for a spout, and of a call for a bolt.
    latency_ms: Option<f64>,
    inputs: Vec<f64>,
}

impl Activity {
    fn new(now: &ComponentMetrics, before: &ComponentMetrics, seconds: f64) -> Self {
        let (Counts { emitted, executed, acked, failed, busy_seconds, wait_seconds, latency_seconds, .. }, executors) =
            (now.counts.since(&before.counts).unwrap_or_default(), now.parallelism.max(1) as f64);
        let (tuples, timed, time) = if now.kind == Kind::Spout {
            (emitted, acked, latency_seconds)
        } else {
            (executed, executed, busy_seconds)
        };
        Self {
            tuples: tuples as f64 / seconds,
            failed: failed as f64 / seconds,
            load: if now.blocks { 0.0 } else { busy_seconds / seconds },
            utilisation: (busy_seconds / seconds / executors).min(1.0),
            held_up: (wait_seconds / seconds / executors).min(1.0),
            queue_fill: now.tasks.iter().map(|task| task.queue_fill.min(1.0)).fold(0.0, f64::max),
            latency_ms: (timed > 0 && time > 0.0).then(|| mean_millis(time, timed)),
            inputs: now
                .inputs
                .iter()
                .zip(&before.inputs)
                .map(|(now, before)| now.executed.saturating_sub(before.executed) as f64 / seconds)
                .collect(),
        }
    }
}

/// The component that limits the rate, if anything but its input does, and why.
fn bottleneck(all: &[Activity], threads: usize) -> Option<(usize, &'static str)> {
    let most = |of: fn(&Activity) -> f64| all.iter().map(of).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
    let ((busiest, utilisation), (heaviest, _)) = most(|it| it.utilisation - it.held_up).zip(most(|it| it.load))?;
    if utilisation >= SATURATED {
        Some((busiest, "its executors are busy all the time; more of them may help"))
    } else if all.iter().map(|it| it.load).sum::<f64>() >= SATURATED * threads as f64 {
        Some((heaviest, "all threads are busy, and it takes the most of their time"))
    } else {
        all.iter().any(|it| it.held_up >= HELD_UP).then_some((busiest, "others are held up, and it is the busiest"))
    }
}

/// A firing of a join is several tuples, and the page counts those.
fn model(view: &TopologyView, track: &Track) -> Option<Value> {
    let prediction = match track.prediction.as_ref()? {
        Ok(prediction) => prediction,
        Err(problem) => return Some(json!({"problem": problem})),
    };
    let each =
        view.outline.as_ref()?.design.as_ref()?.components.iter().zip(&prediction.components).map(|(role, figures)| {
            let weights = role.inputs.iter().map(|feed| feed.weight as f64).sum::<f64>();
            let tuples = if role.join { weights } else { weights / role.inputs.len() as f64 }.max(1.0);
            json!({"tuples": tuples * figures.throughput, "utilisation": figures.utilisation})
        });
    Some(
        json!({"components": Vec::from_iter(each), "rate_max": prediction.rate_max, "bottleneck": prediction.bottleneck}),
    )
}

pub(super) fn describe(view: TopologyView, track: &Track) -> Value {
    let activity = track.lately().map(|(before, now, seconds)| {
        Vec::from_iter(
            now.components.iter().zip(&before.components).map(|(now, before)| Activity::new(now, before, seconds)),
        )
    });
    let (activity, totals) = (
        activity.filter(|_| view.workers.iter().any(|worker| worker.pid.is_some())).unwrap_or_default(),
        track.window(&view, f64::INFINITY).0,
    );
    let bottleneck = bottleneck(&activity, view.workers.iter().map(|worker| worker.member.threads).sum());
    let components = view.outline.iter().flat_map(|outline| &outline.components).enumerate().map(|(position, shape)| {
        let metrics = view.metrics.as_ref().and_then(|metrics| metrics.components.get(position));
        json!({
            "id": shape.id, "kind": shape.kind, "class": shape.class, "inputs": shape.inputs, "executors": metrics.map(|it| it.parallelism),
            "totals": totals.get(position), "now": activity.get(position), "bottleneck": bottleneck.filter(|it| it.0 == position).map(|it| it.1),
        })
    });
    json!({
        "id": storm_id(&view), "name": view.name, "status": view.status, "reason": view.reason, "owner": view.owner, "uptime_secs": view.uptime_secs,
        "components": Vec::from_iter(components), "points": track.points, "configuration": view.configuration(),
        "workers": view.workers, "errors": view.errors, "published": view.published, "power": track.power, "model": model(&view, track),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bottleneck_is_what_limits_the_rate() {
        let found = |all: &[(f64, f64, f64)], threads| {
            let all = Vec::from_iter(all.iter().map(|&(load, utilisation, held_up)| Activity {
                load,
                utilisation,
                held_up,
                ..Activity::default()
            }));
            bottleneck(&all, threads).map(|(position, _)| position)
        };
        assert_eq!(found(&[(0.1, 0.1, 0.9), (1.0, 1.0, 0.0), (2.0, 0.2, 0.0)], 8), Some(1));
        assert_eq!(found(&[(0.3, 0.3, 0.0), (0.6, 0.6, 0.0), (1.1, 0.1, 0.0)], 2), Some(2));
        assert_eq!(found(&[(0.9, 0.9, 0.8), (0.5, 0.5, 0.0)], 8), Some(1));
        assert_eq!(found(&[(0.1, 0.1, 0.0), (0.3, 0.3, 0.0)], 2), None);
    }
}
