//! The selections that come with Gale.

use gale_engine::suggestion;

use super::Selections;
use crate::Error;
use crate::error::Result;

macro_rules! ready {
    ($($name:literal)*) => {
        /// Each ready selection's name and its file, whose first line is a comment that says what it finds.
        pub const READY_SELECTIONS: &[(&str, &str)] =
            &[$(($name, include_str!(concat!("../../selections/", $name, ".yaml")))),*];
    };
}

ready!("ds-phi-pi" "d0-k-pi" "d0-k-k" "d0-k-pi-pi-pi" "dplus-k-pi-pi" "dstar-d0-pi" "lambdac-p-k-pi" "phi-k-k"
    "ks-pi-pi" "lambda-p-pi" "jpsi-mu-mu" "upsilon-mu-mu" "z-mu-mu" "bplus-jpsi-k" "bs-jpsi-phi" "bplus-k-k-k");

impl Selections {
    /// The file of the ready selection of this name.
    pub fn ready_text(name: &str) -> Result<&'static str> {
        let found = READY_SELECTIONS.iter().find(|ready| ready.0.eq_ignore_ascii_case(name.trim()));
        found.map(|ready| ready.1).ok_or_else(|| {
            let hint = suggestion(name, READY_SELECTIONS.iter().map(|ready| ready.0));
            Error::Failed(format!("there is no ready selection {name:?}; {hint}"))
        })
    }

    /// The ready selection of this name.
    pub fn ready(name: &str) -> Result<Self> {
        Self::parse(Self::ready_text(name)?.as_bytes(), name, &name.trim().to_lowercase())
    }
}
