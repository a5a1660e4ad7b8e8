//! The energy that a run takes, on one machine or on many.

mod coverage;
mod figures;
mod recorder;
mod repeat;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

pub use self::coverage::Coverage;
pub(crate) use self::coverage::ESTIMATE;
pub use self::figures::{Energy, Figures};
pub use self::recorder::{Mark, Recorder};
pub use self::repeat::{Repeats, Series};
pub use self::trace::Trace;
use crate::{Monitor, Vitals};

/// Some nodes at one time, by name.
pub type Moment = BTreeMap<String, Vitals>;

/// The nodes that have taken part. `None` is all of them.
pub type Nodes<'a> = Option<&'a BTreeSet<String>>;

/// This machine, or a cluster.
pub trait Probe: Send + Sync {
    /// See [`Monitor::vitals`].
    fn moment(&self, is_fresh: bool) -> anyhow::Result<Moment>;

    /// Has each node [`evict`](crate::evict) these files and folders, whose names are absolute.
    fn evict(&self, paths: &[String]) -> anyhow::Result<()>;
}

impl Probe for Monitor {
    fn moment(&self, is_fresh: bool) -> anyhow::Result<Moment> {
        Ok([(crate::host_name().unwrap_or_default(), self.vitals(is_fresh))].into())
    }

    fn evict(&self, paths: &[String]) -> anyhow::Result<()> {
        paths.iter().try_for_each(|path| crate::evict(path.as_ref()))
    }
}
