//! Storm's Flux files: a topology in YAML.
//!
//! There is no JVM. The Java classes that Flux files usually name are translated to Gale's components, and any other
//! is refused by name.

mod build;
mod elpaco;
mod file;
mod java;
mod kafka;
mod object;
mod outline;
mod stock;
mod substitute;
mod text;

use std::path::PathBuf;

use gale_elpaco::{Limits, PreparedJob};
use gale_engine::{Config, Registry, Topology};
use serde::{Deserialize, Serialize};

pub use self::file::Flux;
pub use self::substitute::Substitutions;
pub use self::text::{open_text, read_text};

/// What is wrong with a Flux file: the place, the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Settings by their keys.
pub type Conf = serde_json::Map<String, serde_json::Value>;

/// The settings that bear on how a file is built.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// In place of the file's name for the topology.
    #[serde(rename = "topology.name")]
    pub name: Option<String>,
    /// The most tasks of any component.
    #[serde(rename = "topology.max.task.parallelism")]
    pub tasks_max: Option<usize>,
    /// Only Storm's usual one, for JSON, can be had.
    #[serde(rename = "topology.multilang.serializer")]
    pub serializer: Option<String>,
}

/// All that a file is built with.
pub struct Surroundings {
    /// Every setting, the file's own included. Children are sent these.
    pub conf: Conf,
    /// The engine's, among those.
    pub engine: Config,
    /// A selection's.
    pub limits: Limits,
    /// Where children run, if not in the file's `resources` or beside it.
    pub resources: Option<PathBuf>,
    /// The classes that it may name, apart from the translated ones.
    pub registry: Registry,
}

/// All that a file may name, but for a selection's components: Gale's classes, and `more`.
pub fn registry(more: Registry) -> Registry {
    let mut registry = Registry::default();
    gale_multilang::register(&mut registry);
    gale_connectors::register(&mut registry);
    stock::register(&mut registry);
    registry.extend(more);
    registry
}

/// A file that is ready to run.
pub enum Built {
    /// The engine runs it.
    Plain(Box<(Topology, Registry)>),
    /// It has a selection, whose job runs it.
    Job(Box<PreparedJob>),
}

impl Built {
    /// What will run.
    pub fn topology(&mut self) -> &mut Topology {
        self.parts().0
    }

    /// That, and the code of its components.
    pub fn parts(&mut self) -> (&mut Topology, &Registry) {
        match self {
            Self::Plain(plain) => (&mut plain.0, &plain.1),
            Self::Job(job) => (&mut job.topology, &job.registry),
        }
    }
}
