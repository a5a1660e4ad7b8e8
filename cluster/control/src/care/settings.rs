//! What the user says about failures, and about what may be done to each component.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use gale_cluster::protocol::Outline;
use gale_engine::suggestion;
use gale_scheduler::Condition;
use gale_scheduler::forecast::HORIZON_SECS;
use serde::{Deserialize, Serialize};

use super::features::{NAMES, WORKER};

/// What a failure comes of, as far as its predicate tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Memory,
    Stall,
    Slowdown,
    Latency,
    Crash,
    /// The predicate is the user's.
    Own,
}

const USUAL: [(Cause, &str); 5] = [
    (Cause::Memory, "memory_mb > 0.95 * memory_limit_mb"),
    (Cause::Stall, "stall_secs > stall_limit_secs"),
    (Cause::Slowdown, "slowdown > 5"),
    (Cause::Latency, "latency_ms > 0.5 * latency_limit_ms"),
    (Cause::Crash, "restarts > 0"),
];

/// A predicate, and the one subject that it is for, if it is not for all.
pub(super) struct Predicate {
    pub subject: Option<String>,
    pub cause: Cause,
    pub condition: Condition,
}

/// Those of the forecaster and the autotuner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Comparisons of features, each perhaps after a component and a colon.
    #[serde(rename = "gale.forecast.failures")]
    pub failures: Vec<String>,
    /// Whether Gale's own predicates hold too.
    #[serde(rename = "gale.forecast.defaults")]
    pub has_defaults: bool,
    /// See [`HORIZON_SECS`].
    #[serde(rename = "gale.forecast.horizon.secs")]
    pub horizon_secs: f64,
    /// The components that lose nothing in a restart.
    #[serde(rename = "gale.restartable")]
    pub restartable: Vec<String>,
    /// Those that give the same results with any number of tasks. They are restartable too.
    #[serde(rename = "gale.stateless")]
    pub stateless: Vec<String>,
    /// The least time between two actions for one subject.
    #[serde(rename = "gale.forecast.pause.secs")]
    pub pause_secs: f64,
    /// Where it keeps what it has learnt.
    #[serde(rename = "gale.forecast.file")]
    pub file: Option<PathBuf>,
    /// A new file for all its samples.
    #[serde(rename = "gale.forecast.record")]
    pub record: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        let (failures, restartable, stateless, file, record) = Default::default();
        Self {
            failures,
            has_defaults: true,
            horizon_secs: HORIZON_SECS,
            restartable,
            stateless,
            pause_secs: 10.0,
            file,
            record,
        }
    }
}

fn check(id: &str, outline: &Outline) -> anyhow::Result<()> {
    let ids = || outline.components.iter().map(|shape| &shape.id[..]);
    ensure!(ids().any(|known| known == id), "no component {id:?}; {}", suggestion(id, ids()));
    Ok(())
}

impl Settings {
    pub(super) fn check_components(&self, outline: &Outline) -> anyhow::Result<()> {
        let lists = [("gale.restartable", &self.restartable), ("gale.stateless", &self.stateless)];
        lists.into_iter().try_for_each(|(key, ids)| ids.iter().try_for_each(|id| check(id, outline)).context(key))
    }

    /// Checks all of them against the topology that they are for.
    pub(super) fn predicates(&self, outline: &Outline) -> anyhow::Result<Vec<Predicate>> {
        ensure!((1.0..=1e7).contains(&self.horizon_secs), "give gale.forecast.horizon.secs a number from 1 to 1e7");
        self.check_components(outline)?;
        let parse = |cause, text: &str| {
            let (subject, text) =
                text.rsplit_once(':').map_or((None, text), |(subject, text)| (Some(subject.trim()), text));
            subject.filter(|&subject| subject != WORKER).map(|id| check(id, outline)).transpose()?;
            let condition: Condition = text.parse().map_err(|problem: String| anyhow!(problem))?;
            if let Some(unknown) = condition.names().iter().find(|name| !NAMES.contains(&&name[..])) {
                bail!("there is no feature {unknown}; {}", suggestion(unknown, NAMES));
            }
            Ok(Predicate { subject: subject.map(String::from), cause, condition })
        };
        let all = USUAL
            .into_iter()
            .filter(|_| self.has_defaults)
            .chain(self.failures.iter().map(|text| (Cause::Own, &text[..])));
        all.map(|(cause, text)| {
            parse(cause, text).map_err(|error| error.context(format!("gale.forecast.failures: {text:?}")))
        })
        .collect()
    }

    /// The usual one is in the user's folder for state, under the topology's name.
    pub(super) fn file(&self, topology: &str) -> Option<PathBuf> {
        let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let folder = given.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let name = String::from_iter(form_urlencoded::byte_serialize(topology.as_bytes()));
        self.file.clone().or_else(|| Some(folder?.join(format!("gale/forecast/{name}.json"))))
    }
}
