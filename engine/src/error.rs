//! What can go wrong in a run, and in a component.

use std::fmt::{self, Display};

/// Why a topology did not start, or did not reach its end.
#[derive(Debug, Clone, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Error {
    /// The topology or its configuration is wrong. Nothing was run.
    #[error("{0}")]
    Invalid(String),
    /// A component gave a fatal error, or kept failing.
    #[error("{component}: {reason}")]
    Component {
        /// The component's id.
        component: String,
        /// The component's own words.
        reason: String,
        /// See [`ComponentError::about`].
        subject: Option<u64>,
    },
    /// Keyed state cannot be stored. All that was acked has been.
    #[error("{0}")]
    Checkpoint(String),
}

/// What a component's methods return.
pub type Result<T = (), E = ComponentError> = std::result::Result<T, E>;

/// An error inside a spout or bolt.
///
/// `?` turns any error into one that may pass: a bolt's input is failed so that it replays, and a spout is restarted.
/// [`ComponentError::fatal`] stops the run.
#[derive(Debug, Clone)]
pub struct ComponentError(Box<Details>);

/// Boxed, so that a result fits in a register.
#[derive(Debug, Clone)]
struct Details {
    reason: String,
    fatal: bool,
    subject: Option<u64>,
}

impl ComponentError {
    /// An error that a replay may not meet again.
    pub fn retry(reason: impl Display) -> Self {
        Self(Box::new(Details { reason: reason.to_string(), fatal: false, subject: None }))
    }

    /// An error that no replay can cure, such as a damaged input.
    pub fn fatal(reason: impl Display) -> Self {
        Self::retry(reason).into_fatal()
    }

    /// Attaches a number, such as the row of the input at fault, for whoever started the run to make sense of.
    pub fn about(self, subject: u64) -> Self {
        Self(Box::new(Details { subject: Some(subject), ..*self.0 }))
    }

    pub(crate) fn into_fatal(mut self) -> Self {
        self.0.fatal = true;
        self
    }

    /// For an error whose input has been failed already.
    pub(crate) fn unless_fatal(self) -> Result {
        if self.0.fatal { Err(self) } else { Ok(()) }
    }

    pub(crate) fn stops(self, component: &str) -> Error {
        Error::Component { component: component.to_owned(), reason: self.0.reason, subject: self.0.subject }
    }

    /// Whether this error stops the run.
    pub fn is_fatal(&self) -> bool {
        self.0.fatal
    }
}

impl Display for ComponentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl<E: std::error::Error> From<E> for ComponentError {
    fn from(error: E) -> Self {
        Self::retry(error)
    }
}

/// The end of a message about an unknown name: the nearest of the `known` ones or, if none is near, a list of them.
pub fn suggestion(unknown: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const LISTED_MAX: usize = 20;
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let unknown = unknown.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let contained = unknown.len() > 1 && name.contains(&unknown);
        strsim::normalized_damerau_levenshtein(&unknown, &name).max(if contained { 0.6 } else { 0.0 })
    };
    match known.iter().map(|name| (likeness(name), name)).min_by(|a, b| b.0.total_cmp(&a.0)) {
        None => "there are none".to_owned(),
        Some((likeness, name)) if likeness >= 0.6 => format!("did you mean {name:?}?"),
        Some(_) => {
            let listed: Vec<_> = known.iter().take(LISTED_MAX).map(|name| name.escape_debug().to_string()).collect();
            format!("the choices are {}{}", listed.join(", "), if known.len() > LISTED_MAX { ", ..." } else { "" })
        }
    }
}
