//! The files that a job writes. Each appears under its name only when it is whole.

mod candidates;
mod destination;
mod file;
mod skim;

use std::path::{Path, PathBuf};

use gale_formats::{Format, Notes, ReadError};

pub(crate) use self::candidates::CandidateFiles;
pub use self::destination::Destination;
pub(crate) use self::destination::{claim, hidden_beside};
pub use self::file::OutputFile;
pub(crate) use self::skim::Skim;

/// The note in a file of candidates that holds the version of its layout.
pub(crate) const CANDIDATES_NOTE: &str = "gale.candidates.format";
/// The note that holds its selection, as JSON.
pub(crate) const SELECTION_NOTE: &str = "gale.selection";
/// The note that holds that selection's results, as `--json` gives them.
pub const SUMMARY_NOTE: &str = "gale.summary";
const INPUTS_NOTE: &str = "gale.inputs";
const SKIM_NOTE: &str = "gale.skim.format";
pub(crate) const SHARD_NOTE: &str = "gale.shard";
const SHARD_EXTENSION: &str = "shard";

/// Where a shard keeps what `gale merge` needs.
pub(crate) fn shard_path(out: &Path) -> PathBuf {
    out.with_added_extension(SHARD_EXTENSION)
}

/// Whether it is a file that Gale writes beside an output.
pub(crate) fn is_companion(path: &Path) -> bool {
    let beside = Format::of_name(&path.with_extension(""));
    let ends_in = |ending: &str| path.extension().is_some_and(|extension| extension == ending);
    (beside.is_some() && ends_in(SHARD_EXTENSION)) || (beside == Some(Format::Csv) && ends_in("json"))
}

pub(crate) fn marks_own_output(notes: &Notes) -> bool {
    notes.contains_key(CANDIDATES_NOTE) || notes.contains_key(SKIM_NOTE)
}

/// The notes of a file, or of its first tree.
pub(crate) fn notes_of(path: &Path) -> Result<Notes, ReadError> {
    let table = match gale_formats::open(path, None) {
        Err(ReadError::SeveralTrees(trees)) => gale_formats::open(path, Some(&trees[0])),
        other => other,
    };
    Ok(table?.layout().metadata.clone())
}

pub(crate) fn is_own_output(path: &Path) -> bool {
    notes_of(path).is_ok_and(|notes| marks_own_output(&notes))
}
