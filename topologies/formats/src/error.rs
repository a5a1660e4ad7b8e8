//! Why a file cannot be read. The caller adds the file's name.

use std::fmt::Display;
use std::io;

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system refused. It may not refuse again.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The bytes are not what the format allows.
    #[error("{0}; the file is damaged, so copy or write it again")]
    Damaged(String),
    /// The file is whole, but does not hold what is needed. The text names the way out.
    #[error("{0}")]
    Unusable(String),
}

impl ReadError {
    #[cold]
    pub(crate) fn damaged(what: impl Display) -> Self {
        Self::Damaged(what.to_string())
    }

    /// Says where in the file this happened.
    #[cold]
    pub(crate) fn at(self, place: impl Display) -> Self {
        match self {
            Self::Io(error) => Self::Io(io::Error::new(error.kind(), format!("{place}: {error}"))),
            Self::Damaged(what) => Self::Damaged(format!("{place}: {what}")),
            Self::Unusable(what) => Self::Unusable(format!("{place}: {what}")),
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, ReadError>;
