//! What a search has found.

use serde::Serialize;

use super::space::Point;
use super::surrogate::Surrogate;
use super::{Config, Metrics, Screening, Study, Trial, auto};

const SAMPLES: usize = 200;
const FITS: usize = 4;

/// A configuration, with the means of its trials.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Finding {
    pub config: Config,
    pub metrics: Metrics,
    pub trials: usize,
}

/// Of a whole search.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Outcome {
    /// There is none if every trial has failed, or broken a limit.
    pub best: Option<Finding>,
    /// With several goals: those that no other beats in all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub front: Vec<Finding>,
    /// An estimate of each setting's share in how the goals vary, from the highest down. It needs two trials for each setting.
    pub importance: Vec<(String, f64)>,
    /// If it has had classifiers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classifiers: Option<Screening>,
    /// In the order in which they were made.
    pub trials: Vec<Trial>,
}

impl Study<'_> {
    /// By how much the surrogate changes when one setting alone is drawn anew, which is Jansen's total effect.
    fn importance(&mut self) -> Option<Vec<(String, f64)>> {
        let (known, space) = (auto::known(self), self.space);
        (self.tried.iter().filter(|it| it.means.is_some()).count() > (2 * space.names.len()).min(40)).then_some(())?;
        let values = auto::values(self, &known, &vec![1.0; self.objective.goals.len()]);
        let (points, model) =
            (Vec::from_iter(known.iter().map(|&at| &self.tried[at].point)), Surrogate::new(space, 2.0));
        let mut effects = vec![0.0; space.names.len()];
        // The chain starts far from where it settles.
        (0..FITS).for_each(|_| _ = model.sample(&points, &values, &mut self.random));
        for _ in 0..FITS {
            let fit = model.sample(&points, &values, &mut self.random)?;
            let [here, there] =
                [0, 1].map(|_| Vec::from_iter((0..SAMPLES).map_while(|_| space.draw(&mut self.random))));
            let before = fit.predict(&here);
            for (at, effect) in effects.iter_mut().enumerate() {
                let moved = |(here, there): (&Point, &Point)| [&here[..at], &there[at..=at], &here[at + 1..]].concat();
                let after = fit.predict(&Vec::from_iter(here.iter().zip(&there).map(moved)));
                *effect += before.iter().zip(after).map(|(before, after)| (before.0 - after.0).powi(2)).sum::<f64>();
            }
        }
        let sum = Some(effects.iter().sum::<f64>()).filter(|sum| sum.is_normal())?;
        let mut shares = Vec::from_iter(space.names.iter().cloned().zip(effects.iter().map(|effect| effect / sum)));
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        Some(shares)
    }

    /// Ends it.
    pub fn outcome(mut self) -> Outcome {
        let finding = |at: usize| {
            let tried = &self.tried[at];
            Some(Finding {
                config: self.space.config(&tried.point),
                metrics: tried.means.clone()?,
                trials: tried.merits.len(),
            })
        };
        let ranked = Vec::from_iter(self.ranked().into_iter().filter_map(finding));
        let is_unbeaten =
            |it: &&Finding| !ranked.iter().any(|other| self.objective.dominates(&other.metrics, &it.metrics));
        let front = ranked.iter().filter(|_| self.objective.goals.len() > 1).filter(is_unbeaten).cloned().collect();
        Outcome {
            best: ranked.into_iter().next(),
            front,
            importance: self.importance().unwrap_or_default(),
            classifiers: self.screening(),
            trials: self.trials,
        }
    }
}
