//! Why a file cannot be read. The caller adds the file's name.

use std::cell::Cell;
use std::fmt::Display;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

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
    /// A ROOT file has these trees, and none was chosen.
    #[error("it holds several trees; pick one with --tree NAME: {}", .0.join(", "))]
    SeveralTrees(Vec<String>),
}

impl ReadError {
    #[cold]
    pub(crate) fn damaged(what: impl Display) -> Self {
        Self::Damaged(what.to_string())
    }

    /// A decompressor reports bad bytes as it reports a refused read, but without the system's error number.
    #[cold]
    pub(crate) fn from_decoder(error: io::Error) -> Self {
        match error.kind() {
            _ if error.raw_os_error().is_some() => Self::Io(error),
            io::ErrorKind::UnexpectedEof => Self::damaged("it ends too early, as if truncated"),
            _ => Self::damaged(error),
        }
    }

    /// Says where in the file this happened.
    #[cold]
    pub(crate) fn at(self, place: impl Display) -> Self {
        match self {
            Self::Io(error) => Self::Io(io::Error::new(error.kind(), format!("{place}: {error}"))),
            Self::Damaged(what) => Self::Damaged(format!("{place}: {what}")),
            Self::Unusable(what) => Self::Unusable(format!("{place}: {what}")),
            several => several,
        }
    }

    /// The file is no longer what it was when it was opened.
    pub fn changed() -> Self {
        Self::Unusable("it changed during the run; start again once it is complete".to_owned())
    }

    #[cold]
    pub(crate) fn ends_early() -> Self {
        Self::damaged("its data ends too early")
    }
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Calls a library that may panic on damaged bytes, and turns the panic into an error that is printed once.
pub(crate) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic)
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(was_guarded);
    result.unwrap_or_else(|_| Err(ReadError::damaged("it is garbled")))
}

pub(crate) type Result<T> = std::result::Result<T, ReadError>;
