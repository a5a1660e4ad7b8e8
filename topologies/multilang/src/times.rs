//! Shows the engine what a child takes.

use std::sync::Arc;

use gale_engine::{ChildTimes, ChildUsage, Context};
use gale_hw::{Family, Usage};
use parking_lot::Mutex;

/// For as long as its child lives.
pub(crate) struct Times {
    family: Arc<Family>,
    /// Once the child has gone, these are the last that were asked for.
    last: Arc<Mutex<ChildTimes>>,
}

fn times(family: &Family, last: &Mutex<ChildTimes>) -> ChildTimes {
    let ((ready_seconds, sleeps), mut last) = (family.waits(), last.lock());
    if sleeps >= last.sleeps {
        *last = ChildTimes { cpu_seconds: family.usage().cpu_seconds, ready_seconds, sleeps };
    }
    *last
}

impl Times {
    pub fn new(family: Family, context: &Context) -> Self {
        let (family, last) = (Arc::new(family), Arc::<Mutex<_>>::default());
        let (counted, watched) = ((family.clone(), last.clone()), Arc::downgrade(&family));
        context.count_child(move || times(&counted.0, &counted.1));
        context.watch_child(move || {
            let Usage { cpu_seconds, memory_mb, room_mb } = watched.upgrade()?.usage();
            Some(ChildUsage { cpu_seconds, memory_mb, room_mb })
        });
        Self { family, last }
    }

    pub fn now(&self) -> ChildTimes {
        times(&self.family, &self.last)
    }
}
