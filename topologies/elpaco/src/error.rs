//! Why a job has no result.

use std::fmt::Display;
use std::path::Path;

use gale_engine::ComponentError;

/// Why a job has no result. Each is one line that names the place, the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An option is wrong.
    #[error("{0}")]
    Usage(String),
    /// The selection, an input or the output is at fault, or a component kept failing.
    #[error("{0}")]
    Failed(String),
    /// The caller stopped it.
    #[error("interrupted; nothing was written{}", if *.can_resume { " yet. Run the same command again to resume" } else { "" })]
    Interrupted {
        /// Whether the work so far is kept.
        can_resume: bool,
    },
}

impl Error {
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Failed(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn fatal(self) -> ComponentError {
        ComponentError::fatal(self)
    }
}

impl From<gale_engine::Error> for Error {
    fn from(error: gale_engine::Error) -> Self {
        match error {
            gale_engine::Error::Invalid(problem) => Self::Usage(problem),
            failure => Self::Failed(failure.to_string()),
        }
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;
