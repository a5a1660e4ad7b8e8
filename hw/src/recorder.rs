//! Reads meters while something runs, and gives the energy between two moments of it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};

use crate::meter::{MeterSpec, Reading, Source};

/// There is no figure from fewer updates of a meter.
const UPDATES_MIN: u32 = 10;
/// Nor from one that was not heard for more than this share of the time.
const MISSING_MAX: f64 = 0.01;

/// What one meter has given so far.
#[derive(Clone, Default)]
struct Tally {
    seconds: f64,
    joules: f64,
    updates: u32,
    /// The part of the seconds whose energy is not known, and why that was last so.
    missing: f64,
    cause: String,
    watts: Option<f64>,
}

impl Tally {
    fn add(&mut self, seconds: f64, reading: anyhow::Result<Reading>, interval: Duration) {
        let before = self.watts.take();
        match reading {
            Ok(Reading::Joules(joules)) => self.joules += joules,
            Ok(Reading::Watts(watts)) if seconds <= 3.0 * interval.as_secs_f64() + 1.0 => {
                (self.joules, self.watts) =
                    (self.joules + seconds * (watts + before.unwrap_or(watts)) / 2.0, Some(watts));
            }
            Ok(_) => (self.missing, self.cause) = (self.missing + seconds, format!("it was silent for {seconds:.1} s")),
            Err(error) => (self.missing, self.cause) = (self.missing + seconds, format!("{error:#}")),
        }
        self.seconds += seconds;
    }

    /// The mean since `start`.
    fn watts_since(&self, start: &Self) -> Result<f64, String> {
        let (seconds, missing, updates) =
            (self.seconds - start.seconds, self.missing - start.missing, self.updates - start.updates);
        if missing > MISSING_MAX * seconds {
            Err(format!("is incomplete, lacking {missing:.1} of {seconds:.1} s: {}", self.cause))
        } else if updates < UPDATES_MIN {
            Err(format!(
                "had {updates} of the {UPDATES_MIN} updates that a figure needs; run for longer, or repeat the run with gale energy"
            ))
        } else {
            Some((self.joules - start.joules) / (seconds - missing))
                .filter(|&watts| watts > 0.0)
                .ok_or("does not move".to_owned())
        }
    }
}

/// Returns the tally at each mark.
fn follow(Source { mut meter, interval, .. }: Source, marks: Receiver<()>, fresh: &AtomicU32) -> Vec<Tally> {
    // What it has counted since it was opened belongs to no span.
    _ = meter.read();
    let (mut tally, mut at_marks, mut last) = (Tally::default(), Vec::new(), Instant::now());
    let mut due = last + interval;
    loop {
        let mark = marks.recv_timeout(due.saturating_duration_since(Instant::now()));
        if mark == Err(RecvTimeoutError::Disconnected) {
            return at_marks;
        }
        let (reading, now) = (meter.read(), Instant::now());
        tally.add((now - std::mem::replace(&mut last, now)).as_secs_f64(), reading, interval);
        match mark {
            Ok(()) => at_marks.push(tally.clone()),
            // Only these count as updates, since a meter has nothing new for one that comes between them.
            Err(_) => {
                (tally.updates, due) = (tally.updates + 1, (due + interval).max(now));
                fresh.fetch_add(1, Relaxed);
            }
        }
    }
}

/// Where a meter's marks go, its updates since the last of them, and its thread.
type Follower = (Sender<()>, Arc<AtomicU32>, JoinHandle<Vec<Tally>>);

/// A moment of a recording.
#[derive(Debug, Clone, Copy)]
pub struct Mark(usize, Instant);

/// Reads each of its meters on a thread of its own.
pub struct Recorder {
    /// What the meters are.
    pub source: String,
    /// What they cover.
    pub scope: String,
    meters: Vec<Follower>,
    marks: usize,
}

impl Recorder {
    /// The figures are the sums of all `specs`. One that is named twice counts once.
    pub fn start(specs: &[MeterSpec], sysfs: &Path) -> anyhow::Result<Self> {
        let distinct = specs.iter().enumerate().filter(|&(position, spec)| !specs[..position].contains(spec));
        let sources = distinct.map(|(_, spec)| spec.open(sysfs)).collect::<anyhow::Result<Vec<_>>>()?;
        let scope = sources.first().ok_or_else(|| anyhow!("gale.meters is empty"))?.scope.clone();
        let mut kinds = Vec::from_iter(sources.iter().map(|source| source.kind.clone()));
        kinds.dedup();
        for other in &sources {
            ensure!(
                other.scope == scope,
                "meters of the scopes {scope} and {} cannot be added; keep one kind",
                other.scope
            );
        }
        let start = |source| {
            let ((marks, received), fresh) = (channel(), Arc::<AtomicU32>::default());
            Ok((
                marks,
                fresh.clone(),
                std::thread::Builder::new()
                    .name("gale-meter".into())
                    .spawn(move || follow(source, received, &fresh))?,
            ))
        };
        Ok(Self {
            source: kinds.join("+"),
            scope,
            meters: sources.into_iter().map(start).collect::<anyhow::Result<_>>()?,
            marks: 0,
        })
    }

    /// Has the meters read now, without waiting for them.
    pub fn mark(&mut self) -> Mark {
        for (marks, fresh, _) in &self.meters {
            _ = marks.send(());
            fresh.store(0, Relaxed);
        }
        self.marks += 1;
        Mark(self.marks - 1, Instant::now())
    }

    /// Whether the time since the last mark has the updates for a figure. One of them may have begun before the mark.
    pub fn has_enough(&self) -> bool {
        self.meters.iter().all(|(_, fresh, _)| fresh.load(Relaxed) > UPDATES_MIN)
    }

    /// Waits for the meters to answer the last mark.
    pub fn stop(self) -> Recording {
        let threads = Vec::from_iter(self.meters.into_iter().map(|(.., thread)| thread));
        Recording(threads.into_iter().map(|thread| thread.join().expect("reading a meter does not panic")).collect())
    }
}

/// Each meter's tally at each mark.
pub struct Recording(Vec<Vec<Tally>>);

impl Recording {
    /// The seconds and the mean watts between two marks, or why there is no figure.
    pub fn between(&self, from: Mark, to: Mark) -> anyhow::Result<(f64, f64)> {
        let watts = self.0.iter().map(|tallies| tallies[to.0].watts_since(&tallies[from.0])).sum::<Result<_, _>>();
        Ok(((to.1 - from.1).as_secs_f64(), watts.map_err(|problem| anyhow!("the meter {problem}"))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading covers half a second.
    fn mean(readings: impl IntoIterator<Item = Option<Reading>>) -> Result<f64, String> {
        let mut tally = Tally { watts: Some(10.0), ..Tally::default() };
        for reading in readings {
            tally.add(0.5, reading.ok_or_else(|| anyhow!("no answer")), Duration::from_millis(500));
            tally.updates += 1;
        }
        tally.watts_since(&Tally::default())
    }

    #[test]
    fn a_figure_is_right_or_missing() {
        let steady = |count, reading| std::iter::repeat_n(Some(reading), count);
        assert_eq!(mean((1..=20).map(|step| Some(Reading::Watts(10.0 + f64::from(step))))), Ok(20.0));
        assert_eq!(mean(steady(200, Reading::Joules(3.0)).chain([None])), Ok(6.0));
        assert!(
            mean(steady(50, Reading::Watts(10.0)).chain([None]))
                .unwrap_err()
                .contains("lacking 0.5 of 25.5 s: no answer")
        );
        assert!(mean(steady(9, Reading::Watts(10.0))).unwrap_err().contains("9 of the 10 updates"));
        assert_eq!(mean(steady(20, Reading::Joules(0.0))), Err("does not move".to_owned()));
    }
}
