//! The ELPACO topology: finds particle decays in files of tracks.
//!
//! `read-tracks` → `group-events` → one combiner for each vertex of the decay → `write-candidates`. A [`Job`] builds
//! it from some [`SelectionSpec`]s, runs it on the engine with acking on, and collects its results exactly once.
//!
//! Invariant: this crate knows of other processes only as streams of bytes, and no decay channel has code of its own.

mod collect;
mod components;
mod error;
mod input;
mod job;
mod ledger;
mod output;
mod plan;
mod spec;
mod spread;
mod summary;
mod toy;
mod wiring;

pub use error::Error;
pub use input::{ColumnMapping, Inspection, RowsAre, inspect};
pub use job::{Job, Limits, Merge, PreparedJob, Progress, Shard};
pub use output::{Destination, OutputFile, SUMMARY_NOTE};
pub use spec::{EventLayout, InputSpec, READY_SELECTIONS, SelectionSpec, Selections};
pub use spread::{Branch, Dealer, Share};
pub use summary::{CutFlowLine, SelectionSummary, Splits, Summary, TruthSummary};
pub use toy::{ToyOptions, write_toy_tracks};
pub use wiring::Wiring;
