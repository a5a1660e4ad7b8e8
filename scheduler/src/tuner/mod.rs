//! Searches for the settings that make something perform best.
//!
//! A [`Strategy`] spends the trials of a [`Study`] on a [`Target`], within a [`Space`] and towards an [`Objective`].

mod anatomy;
mod auto;
mod classifiers;
mod forest;
mod genetic;
mod governor;
mod objective;
mod outcome;
mod sizing;
mod space;
mod study;
mod surrogate;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

pub use self::anatomy::{Anatomy, BATCH_SIZE, PARALLELISM, Place, THREADS};
pub use self::classifiers::{Classifiers, Screening};
pub use self::governor::{Glance, Governor, Motive};
pub use self::objective::{Goal, Objective};
pub use self::outcome::{Finding, Outcome};
pub use self::sizing::{Load, sized};
pub use self::space::{Domain, Space};
pub use self::study::Study;

/// The value of each setting, by name.
pub type Config = serde_json::Map<String, serde_json::Value>;

/// What has been measured, by name.
pub type Metrics = BTreeMap<String, f64>;

/// One configuration that has been tried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// It.
    pub config: Config,
    /// What it has given.
    pub metrics: Metrics,
    /// Why it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// What is tuned.
pub trait Target {
    /// Measures it with `config`, or says why that has failed. The `best` so far may let it stop early.
    fn measure(&mut self, config: &Config, best: Option<&Metrics>) -> Result<Metrics, String>;

    /// Whether a second trial of a configuration can differ from the first.
    fn is_noisy(&self) -> bool {
        true
    }

    /// Before any trial, the configuration that it has. After one, what that suggests trying next.
    fn advice(&self) -> Option<Config> {
        None
    }

    /// If it is a topology that has had a trial.
    fn anatomy(&self) -> Option<&Anatomy> {
        None
    }

    /// Those that it has time for.
    fn trials_left(&self) -> usize {
        usize::MAX
    }
}

/// Hears of each new trial, and may end the search. A failed trial that ends it is not counted.
pub type Observer<'a> = &'a mut dyn FnMut(&Trial) -> ControlFlow<()>;

/// How the trials are chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// The target's own advice, and then a Gaussian process.
    #[default]
    Auto,
    /// Forecaster's rules of thumb.
    Baseline,
    /// Its genetic algorithm.
    Genetic,
    /// The deployment optimizer: random forests, and recursive random search on their predictions.
    Forest,
    /// The same with a multi-task network.
    Network,
    /// By chance.
    Random,
}

impl Strategy {
    /// Those that it gets unless the user says otherwise.
    pub fn usual_trials(self) -> usize {
        if self == Self::Auto { 30 } else { 300 }
    }

    /// Returns when the trials are spent, or nothing is left to try.
    pub fn search(self, study: &mut Study) {
        _ = match self {
            Self::Auto => auto::search(study),
            Self::Genetic => genetic::search(study),
            Self::Baseline => genetic::baseline(study).map(drop),
            Self::Forest => forest::search(study, forest::Learner::Forests),
            Self::Network => forest::search(study, forest::Learner::Network),
            Self::Random => study.explore(usize::MAX).map(drop),
        };
        _ = (self != Self::Baseline).then(|| study.confirm());
    }
}
