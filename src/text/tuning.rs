//! What a search has found, as tables.

use gale_engine::setting_text;
use gale_report::findings;
use gale_scheduler::tuner::{Outcome, Trial};

use super::{counted, printable, table};

pub(crate) fn failure(trial: &Trial, cause: &str) -> String {
    let settings = Vec::from_iter(trial.config.iter().map(|(name, value)| format!("{name}={}", setting_text(value))));
    printable(&format!("The trial of {} has failed: {cause}", settings.join(" ")))
}

pub(crate) fn describe(outcome: &Outcome) -> String {
    let failed = outcome.trials.iter().filter(|trial| trial.failure.is_some()).count();
    let tables =
        String::from_iter(findings(outcome).into_iter().map(|(title, rows)| format!("{title}\n{}\n", table(rows, 1))));
    let spared = outcome
        .classifiers
        .iter()
        .map(|it| format!(" The classifiers have discarded {}.", counted(it.discarded as u64, "candidate")));
    let spared = String::from_iter(spared);
    format!("{tables}{}, of which {failed} failed.{spared}", counted(outcome.trials.len() as u64, "trial"))
}
