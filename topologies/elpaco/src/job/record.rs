//! What a journal says of its job, and how the splits are dealt to shards.

use std::fmt;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::PreparedJob;
use crate::ColumnMapping;
use crate::input::{InputFile, Inputs, Split};
use crate::plan::PlanArgs;

const SHARDS_MAX: u32 = 1_000_000;

/// One of several equal shares of an input, each of adjacent splits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0. The user's `N/N` is `0/N`, so that jobs may be numbered from either.
    pub(super) index: u32,
    pub(super) count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse::<u32>().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some((index, count @ 1..=SHARDS_MAX)) if index <= count => Ok(Self { index: index % count, count }),
            _ => Err(format!("write I/N, with I from 0 to N-1 or from 1 to N, and N at most {SHARDS_MAX}")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// The index of the shard of `count` that has the middle of `split`, among all the `rows` of the input.
    pub(super) fn index_of(split: &Split, rows: u64, count: u32) -> u32 {
        let middle = split.file.first_row + split.rows.start.midpoint(split.rows.end);
        (u128::from(middle) * u128::from(count) / u128::from(rows)) as u32
    }
}

/// Enough of a job to see whether another is the same, and to finish it without its command line.
#[derive(Serialize, Deserialize)]
pub(super) struct JobRecord {
    pub version: String,
    pub args: PlanArgs,
    pub shard: Option<Shard>,
    files: Vec<InputFile>,
    described: Vec<ColumnMapping>,
    /// For each file: when it last changed, and for a shard a hash of its two ends.
    stamps: Vec<Stamp>,
    /// Each a file's number and its rows.
    splits: Vec<(usize, Range<u64>)>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stamp {
    changed: (i64, i64),
    hash: u64,
}

impl Stamp {
    fn of(path: &Path, with_hash: bool) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let mut ends = [0, 1].map(|_| vec![0; if with_hash { metadata.len().min(16 << 10) as usize } else { 0 }]);
        if with_hash {
            let (file, last) = (File::open(path)?, metadata.len() - ends[1].len() as u64);
            file.read_exact_at(&mut ends[0], 0).and_then(|()| file.read_exact_at(&mut ends[1], last))?;
        }
        Ok(Self {
            changed: (metadata.mtime(), metadata.mtime_nsec()),
            hash: xxhash_rust::xxh3::xxh3_64(&ends.concat()),
        })
    }
}

impl JobRecord {
    pub fn of(job: &PreparedJob) -> Self {
        let (files, shard) = (&job.inputs.files, job.job.shard);
        let number = |split: &Split| files.partition_point(|file| file.first_row <= split.file.first_row) - 1;
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            args: job.surveyor.plan.args.clone(),
            shard,
            files: files.iter().map(|file| InputFile { kept: None, ..InputFile::clone(file) }).collect(),
            described: job.inputs.described.clone(),
            // A file that has gone is reported when it is read.
            stamps: files.iter().map(|file| Stamp::of(&file.path, shard.is_some()).unwrap_or_default()).collect(),
            splits: job.splits.iter().map(|split| (number(split), split.rows.clone())).collect(),
        }
    }

    /// The first thing in which `other` differs, as shards of one job may not. They may see the files in other folders.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let files = |record: &Self| {
            let each = record.files.iter().zip(&record.stamps);
            Vec::from_iter(each.map(|(file, stamp)| {
                (file.path.file_name().map(ToOwned::to_owned), file.tree.clone(), file.rows, file.bytes, stamp.hash)
            }))
        };
        let differences = [
            (self.version != other.version, "the version of Gale"),
            (self.args.selections != other.args.selections, "the selections or the options for the input"),
            (self.args != other.args, "whether there is an --out or a --skim"),
            (files(self) != files(other), "the inputs"),
            (self.splits != other.splits, "the size of the splits"),
            (self.shard.map(|shard| shard.count) != other.shard.map(|shard| shard.count), "the number of shards"),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map(|(_, what)| what)
    }

    /// The same, as a run and the one that resumes it may not.
    pub fn difference_for_resuming(&self, other: &Self) -> Option<&'static str> {
        let touched = (self.stamps != other.stamps).then_some("the inputs");
        self.difference(other).or(touched).or((self.shard != other.shard).then_some("the shard"))
    }

    pub fn inputs_and_splits(&self) -> (Inputs, Vec<Split>) {
        let files = Vec::from_iter(self.files.iter().cloned().map(Arc::new));
        let splits =
            self.splits.iter().map(|(file, rows)| Split { file: files[*file].clone(), rows: rows.clone() }).collect();
        (Inputs { rows: files.iter().map(|file| file.rows).sum(), files, described: self.described.clone() }, splits)
    }
}
