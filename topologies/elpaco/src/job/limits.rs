//! A job's own settings.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The sizes that a job works in. None of them changes its results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The tracks in a unit of work and of replay. Starting one costs a block of each column, so it spans many.
    #[serde(rename = "gale.select.split.rows")]
    pub split_rows: NonZeroU64,
    /// The tracks that go through the topology together. Their columns should fit in a core's share of the cache.
    #[serde(rename = "gale.select.piece.rows")]
    pub piece_rows: NonZeroUsize,
    /// The attempts at one split after which the job fails.
    #[serde(rename = "gale.select.attempts")]
    pub attempts: NonZeroU32,
    /// The bytes of candidates and fragments that wait in memory. More wait in scratch files.
    #[serde(rename = "gale.select.staging.bytes")]
    pub staging_bytes: usize,
    /// Where scratch files go. The default is the output's folder or, without an output, the system's temporary one.
    #[serde(rename = "gale.select.scratch.dir")]
    pub scratch_dir: Option<PathBuf>,
    /// Finished splits are recorded, so that the job can resume, once it has run for this many seconds.
    #[serde(rename = "gale.select.resume.after.secs")]
    pub resume_after_secs: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            split_rows: const { NonZeroU64::new(1 << 20).unwrap() },
            piece_rows: const { NonZeroUsize::new(1 << 16).unwrap() },
            attempts: const { NonZeroU32::new(8).unwrap() },
            staging_bytes: 16 << 20,
            scratch_dir: None,
            resume_after_secs: 0.25,
        }
    }
}
