//! A job whose topology runs in other processes.
//!
//! The ledger stays with the caller. Each worker has a [`Branch`] of it, which asks for a split whenever a reader is
//! free, stages the results itself, and sends them when they are complete. A split's results come together in the
//! worker that read it, by [`Grouping::Origin`], so losing any other worker loses nothing that has been acked.

mod branch;
mod dealer;

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use gale_engine::{Grouping, Topology};
use serde::{Deserialize, Serialize};

pub use self::branch::Branch;
pub use self::dealer::Dealer;
use crate::components::{READ_TRACKS, WRITE_CANDIDATES};
use crate::input::InputFile;
use crate::job::room::{READER_MEMORY_MB, TASK_MEMORY_MB};
use crate::plan::{Attempt, PlanArgs};
use crate::{Limits, Wiring};

/// What a worker needs to know of a job.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Share {
    pub(crate) args: PlanArgs,
    pub(crate) wiring: Wiring,
    pub(crate) limits: Limits,
    /// Each input, with its size.
    pub(crate) files: Vec<(OsString, u64)>,
}

impl Share {
    /// Whether its topology has only the job's own components, whose work is done when its splits are.
    pub fn is_alone(&self) -> bool {
        !self.args.publishes
    }
}

/// From the dealer, as MessagePack.
#[derive(Serialize, Deserialize)]
struct Grant {
    attempt: Attempt,
    file: Arc<InputFile>,
    rows: Range<u64>,
}

/// To the dealer.
#[derive(Serialize, Deserialize)]
enum Call {
    Want,
    /// Its part follows.
    Commit(Attempt),
    GiveBack(Attempt, bool),
    Abandon(Attempt, String),
    Fail(String),
}

fn put(line: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    rmp_serde::encode::write_named(line, message).map_err(io::Error::other)
}

/// Makes a job's topology fit for several workers. `chain` has the job's own components.
pub(crate) fn adapt(topology: &mut Topology, chain: &Topology) {
    for component in topology.components.iter_mut().take(chain.components.len()) {
        let is_reader = component.id == READ_TRACKS;
        component
            .resources(if is_reader { 50.0 } else { 10.0 }, if is_reader { READER_MEMORY_MB } else { TASK_MEMORY_MB });
        if component.id == WRITE_CANDIDATES {
            component.inputs.iter_mut().for_each(|input| input.grouping = Grouping::Origin);
        }
    }
}
