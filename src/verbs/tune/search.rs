//! One search, with its progress, its history and its classifiers.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Context;
use gale_control::store;
use gale_control::tuning::History;
use gale_scheduler::tuner::{Classifiers, Objective, Outcome, Space, Strategy, Study, Target, Trial};

use crate::terminal::Progress;
use crate::text;

const CLASSIFIERS: &str = "classifiers";

/// How a search is made, whatever it is of.
pub(super) struct Search {
    pub objective: Objective,
    pub strategy: Strategy,
    pub budget: usize,
    pub seed: u64,
    pub history: Option<PathBuf>,
    pub classifiers: Option<PathBuf>,
    /// The name of a topology that is to get a classifier of its own.
    pub trainee: Option<String>,
    /// Those that it has made so far.
    pub trials: RefCell<Vec<Trial>>,
}

impl Search {
    pub fn run(&self, space: &Space, target: &mut dyn Target) -> anyhow::Result<Outcome> {
        let named = || self.history.iter().map(|path| path.display().to_string()).collect::<String>();
        let (mut history, earlier) =
            self.history.as_deref().map(History::open).transpose().with_context(named)?.unzip();
        let mut classifiers =
            self.classifiers.as_deref().map(|path| store::load::<Classifiers>(path, CLASSIFIERS)).transpose()?;
        let (mut progress, mut loss, done) = (Progress::new("trials")?, None, std::cell::Cell::new(0));
        let mut observe = |trial: &Trial| {
            let flow = progress.update(done.replace(done.get() + 1) + 1, self.budget as u64);
            if flow.is_continue() || trial.failure.is_none() {
                trial.failure.iter().for_each(|cause| progress.say(&text::tuning::failure(trial, cause), true));
                self.trials.borrow_mut().push(trial.clone());
                loss = history.as_mut().and_then(|history| history.note(trial).err());
            }
            if loss.is_some() { ControlFlow::Break(()) } else { flow }
        };
        let mut study = Study::new(space, &self.objective, target, &mut observe, self.budget, self.seed);
        if let Some(classifiers) = &mut classifiers {
            self.trainee.iter().for_each(|name| classifiers.admit(name));
            study.screen_with(classifiers);
        }
        // If nothing has ever worked, the cause was not in the settings, and may have been mended.
        if let Some(earlier) = earlier.filter(|earlier| earlier.iter().any(|trial| !trial.metrics.is_empty())) {
            let count = earlier.len();
            done.set(earlier.into_iter().map(|trial| u64::from(study.resume(trial))).sum());
            tracing::info!("{} has {count} trials, and {} of them count for this search", named(), done.get());
        }
        self.strategy.search(&mut study);
        let outcome = study.outcome();
        loss.into_iter().for_each(|loss| tracing::error!("{}: {loss}, so the search has ended early", named()));
        let saved =
            self.classifiers.iter().zip(&classifiers).try_for_each(|(path, it)| store::save(path, CLASSIFIERS, it));
        saved.unwrap_or_else(|error| tracing::error!("what the classifiers have learnt is lost: {error:#}"));
        Ok(outcome)
    }
}
