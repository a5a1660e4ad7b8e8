//! The governor, on a chain of bolts that is simulated as a fluid with a backlog.

use fastrand::Rng;
use gale_scheduler::tuner::{Glance, Governor, Load, Motive};
use gale_test_support::for_seeds;

struct Chain {
    /// Of each bolt's call.
    secs: Vec<f64>,
    executors: Vec<usize>,
    /// More calls than this at once only wait for each other.
    useful: usize,
    backlog: f64,
    governor: Governor,
    rng: Rng,
}

impl Chain {
    /// It is sized for 100 tuples a second.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let secs = Vec::from_iter((0..rng.usize(1..6)).map(|_| 0.003 + 0.04 * rng.f64()));
        let executors = secs.iter().map(|secs| (100.0 * secs / (0.4 + 0.3 * rng.f64())).ceil() as usize).collect();
        Self { secs, executors, useful: usize::MAX, backlog: 0.0, governor: Governor::default(), rng }
    }

    /// Returns the second and the motive of each change.
    fn run(&mut self, offered: f64, seconds: usize) -> Vec<(usize, Motive)> {
        let second = |second| {
            let times = Vec::from_iter(
                self.secs
                    .iter()
                    .zip(&self.executors)
                    .map(|(secs, &count)| secs * (count as f64 / self.useful as f64).max(1.0)),
            );
            self.backlog += offered * (0.9 + 0.2 * self.rng.f64());
            let rate = times
                .iter()
                .zip(&self.executors)
                .map(|(secs, &count)| count as f64 / secs)
                .fold(self.backlog, f64::min);
            self.backlog -= rate;
            let load = |(secs, &executors): (&f64, &usize)| {
                let busy = rate * secs;
                (
                    Load {
                        executors,
                        busy,
                        peak: busy / executors as f64,
                        cpu: busy / 1000.0,
                        waits: true,
                        memory_mb: 0.0,
                    },
                    Some(256),
                )
            };
            let glance = Glance { rate, threads: 4, loads: times.iter().zip(&self.executors).map(load).collect() };
            self.governor.look(glance).map(|(executors, motive)| (self.executors = executors, (second, motive)).1)
        };
        (0..seconds).filter_map(second).collect()
    }
}

#[test]
fn a_fourfold_step_takes_three_changes_at_most_and_steady_load_none() {
    for_seeds(500, |seed| {
        let mut chain = Chain::new(seed);
        assert_eq!(chain.run(100.0, 100), []);
        let changes = chain.run(400.0, 300);
        assert!(
            (1..=3).contains(&changes.len()) && changes.iter().all(|change| change.0 < 40) && chain.backlog < 100.0,
            "{changes:?}"
        );
        let (grown, changes) = (chain.executors.iter().sum::<usize>(), chain.run(50.0, 300));
        assert!(
            (1..=3).contains(&changes.len()) && changes.iter().all(|change| change.0 < 40) && chain.backlog < 100.0,
            "{changes:?}"
        );
        assert!(chain.executors.iter().sum::<usize>() < grown);
    });
}

#[test]
fn growth_that_does_not_pay_is_rolled_back_and_seldom_tried_again() {
    let mut chain = Chain { secs: vec![0.01], executors: vec![2], useful: 2, ..Chain::new(0) };
    let motives = Vec::from_iter(chain.run(400.0, 1800).into_iter().map(|change| change.1));
    assert_eq!((motives, chain.executors), ([Motive::Grow, Motive::RollBack].repeat(2), vec![2]));
}

#[test]
fn what_is_fixed_or_limited_by_the_cores_is_left_alone() {
    let saturated = Load { executors: 2, busy: 2.0, peak: 1.0, cpu: 0.1, waits: true, memory_mb: 0.0 };
    for load in [(saturated, None), (Load { cpu: 2.0, waits: false, ..saturated }, Some(64))] {
        let mut governor = Governor::default();
        assert!((0..50).all(|_| governor.look(Glance { rate: 100.0, threads: 2, loads: vec![load] }).is_none()));
    }
}
