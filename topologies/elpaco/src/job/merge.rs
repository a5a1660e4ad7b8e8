//! Joins shards. Their journals are collected as if one job had run them all, so the results are that job's.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::record::JobRecord;
use super::resume::Journals;
use super::{Job, PreparedJob, check_is_no_input};
use crate::error::Result;
use crate::ledger::JournalReader;
use crate::output::{SELECTION_NOTE, SHARD_NOTE, is_companion, notes_of, shard_path};
use crate::{Error, Shard};

const LISTED_MAX: usize = 12;

/// Shards to join.
#[derive(Debug, Clone, Default)]
pub struct Merge {
    /// The output of each, or the `.shard` file beside it.
    pub shards: Vec<PathBuf>,
    /// What to write, and the settings. The selections and the inputs are the shards' own.
    pub job: Job,
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::in_file(path, format!("{error}; check the name and its permissions"))
}

/// The journal that `name` stands for, and which part of its shard `name` is.
fn journal_of(name: &Path) -> Result<(PathBuf, Option<Shard>, String)> {
    if name.extension().is_some_and(|extension| extension == "shard") {
        return Ok((name.to_owned(), None, String::new()));
    }
    let not_a_shard = || {
        Error::in_file(name, "this is not the output of a shard; name the files that select --shard wrote with --out")
    };
    let notes = name.metadata().map_err(|error| unreadable(name, error)).and_then(|_| {
        notes_of(name).map_err(|error| {
            if gale_formats::Format::of_name(name).is_some() { Error::in_file(name, error) } else { not_a_shard() }
        })
    })?;
    let (shard, noted) = notes.get(SHARD_NOTE).and_then(|note| note.split_once(' ')).ok_or_else(not_a_shard)?;
    // It may have been renamed together with the output.
    let journal = Some(shard_path(name)).filter(|path| path.exists()).unwrap_or_else(|| name.with_file_name(noted));
    Ok((journal, shard.parse().ok(), notes.get(SELECTION_NOTE).cloned().unwrap_or_default()))
}

impl Merge {
    /// Checks that the shards are all of one job, each once.
    pub fn prepare(self) -> Result<PreparedJob> {
        let (mut journals, mut named, mut first) =
            (BTreeMap::<u32, JournalReader>::new(), HashMap::new(), None::<(&Path, JobRecord)>);
        for name in self
            .shards
            .iter()
            .filter(|name| !(is_companion(name) && name.extension().is_some_and(|ending| ending == "json")))
        {
            let (path, noted, part) = journal_of(name)?;
            let opened = JournalReader::open::<JobRecord>(&path).map_err(|error| {
                Error::in_file(&path, format!("{error}; each shard's .shard file must be beside its output"))
            })?;
            let (journal, record) = opened.ok_or_else(|| {
                Error::in_file(&path, "it is damaged, or from another version of Gale; run that shard again")
            })?;
            let shard = record.shard.filter(|&shard| noted.is_none_or(|noted| noted == shard));
            let shard = shard.ok_or_else(|| {
                Error::in_file(&path, format!("it does not belong to {}; run that shard again", name.display()))
            })?;
            if let Some((other, what)) =
                first.as_ref().and_then(|(other, known)| Some((other, known.difference(&record)?)))
            {
                return Err(Error::in_file(
                    name,
                    format!("it differs from {} in {what}; merge the shards of one job only", other.display()),
                ));
            }
            let twin = journals
                .insert(shard.index, journal)
                .map(|known| known.path)
                .filter(|known| known.canonicalize().ok() != path.canonicalize().ok());
            if let Some(other) = named.insert((shard.index, part), name).or(twin.as_ref()) {
                return Err(Error::in_file(
                    name,
                    format!("shard {shard} is repeated: {} is that too; name each once", other.display()),
                ));
            }
            first.get_or_insert((name, record));
        }
        let (name, record) = first.ok_or_else(|| Error::Usage("name the shards to merge".to_owned()))?;
        let count = record.shard.map_or(0, |shard| shard.count);
        let missing =
            Vec::from_iter((0..count).filter(|index| !journals.contains_key(index)).map(|index| match index {
                0 => format!("0/{count} (or {count}/{count})"),
                _ => format!("{index}/{count}"),
            }));
        if !missing.is_empty() {
            let (listed, more) = (
                missing[..missing.len().min(LISTED_MAX)].join(", "),
                if missing.len() > LISTED_MAX { ", ..." } else { "" },
            );
            return Err(Error::Failed(format!(
                "{} of the {count} shards are missing: {listed}{more}; run them, and name them too",
                missing.len()
            )));
        }
        if record.version != env!("CARGO_PKG_VERSION") {
            tracing::warn!("{} is from Gale {}", name.display(), record.version);
        }
        if self.job.skim.is_some() && !record.args.skims {
            return Err(Error::Usage(
                "the shards ran without --skim, so they did not note which events passed; drop it".into(),
            ));
        }
        for out in [&self.job.out, &self.job.skim].into_iter().flatten() {
            check_is_no_input(&out.path, self.shards.iter().map(PathBuf::as_path))?;
        }
        let mut prepared = Job { shard: None, ..self.job }.plan(record.args.clone())?;
        (prepared.inputs, prepared.splits) = record.inputs_and_splits();
        prepared.job.check_outputs(&prepared.surveyor.plan, &prepared.inputs)?;
        let paths: BTreeMap<_, _> = journals.iter().map(|(&index, journal)| (index, journal.path.clone())).collect();
        prepared.journals = Journals::of_shards(journals.into_values().collect());
        match (0..).zip(&prepared.splits).find(|(number, _)| prepared.journals.find(*number).is_none()) {
            Some((_, split)) => Err(Error::in_file(
                &paths[&Shard::index_of(split, prepared.inputs.rows, count)],
                "it is cut short or damaged; copy it again, or run that shard again",
            )),
            None => Ok(prepared),
        }
    }
}
