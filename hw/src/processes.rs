//! What this process and its children take, and what is left for them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::cgroup::Groups;
use crate::sysfs::{ROOT, field, numbered, text};

/// A group's members are looked for, and its usage is read, no more often.
const SEARCH_INTERVAL: Duration = Duration::from_secs(2);
const READ_INTERVAL: Duration = Duration::from_millis(50);

fn table(folder: &Path, file: &str) -> String {
    text(&folder.join(file)).unwrap_or_default()
}

/// What is swapped out counts too, or a leak would seem to end when the memory is full.
fn memory_mb(status: &str) -> f64 {
    ["VmRSS:", "VmSwap:"].into_iter().filter_map(|name| field(status, name)).sum::<f64>() / 1024.0
}

/// The processor time of this process.
pub fn cpu_seconds() -> f64 {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default().as_secs_f64()
}

/// This process without its children, at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// Since it started.
    pub cpu_seconds: f64,
    /// What it holds.
    pub memory_mb: f64,
    /// What its machine, or its control group, can still give.
    pub free_mb: f64,
    /// Those that the machine has waited for or swapped out since it started.
    pub pages: f64,
}

impl Footprint {
    /// As it is now.
    pub fn own() -> Self {
        let [status, memory, paging] = ["self/status", "meminfo", "vmstat"].map(|file| table("/proc".as_ref(), file));
        let free = [field(&memory, "MemAvailable:").map(|kb| 1024.0 * kb), Groups::own(ROOT.as_ref()).memory_left()];
        Self {
            cpu_seconds: cpu_seconds(),
            memory_mb: memory_mb(&status),
            free_mb: free.into_iter().flatten().fold(1e15, f64::min) / f64::from(1 << 20),
            pages: ["pgmajfault ", "pswpout "].into_iter().filter_map(|name| field(&paging, name)).sum(),
        }
    }
}

/// That of a [`Family`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    /// Once its processes have gone, the last that was read.
    pub cpu_seconds: f64,
    /// What they hold.
    pub memory_mb: f64,
    /// The least that a limit on its address space leaves one of them.
    pub room_mb: Option<f64>,
}

/// The fields of a process's `stat` after its name, from its state on.
fn stat(folder: &Path) -> Vec<f64> {
    let all = table(folder, "stat");
    all.rsplit_once(')')
        .into_iter()
        .flat_map(|(_, rest)| rest.split_whitespace())
        .map(|field| field.parse().unwrap_or(0.0))
        .collect()
}

/// The group and the folder of each process that leads none, and when they were looked for. All families share it.
static CENSUS: Mutex<Option<(Instant, Vec<Member>)>> = Mutex::new(None);
type Member = (usize, PathBuf);

/// A [`Child`](crate::Child), with all that it has started.
pub struct Family {
    group: usize,
    born: Instant,
    usage: Mutex<Option<(Instant, Usage)>>,
}

impl Family {
    pub(crate) fn new(group: u32) -> Self {
        Self { group: group as usize, born: Instant::now(), usage: Mutex::default() }
    }

    /// The folders of all but the guard, which leads the group.
    fn members(&self) -> Vec<PathBuf> {
        let mut census = CENSUS.lock();
        census.take_if(|(at, _)| *at < self.born || at.elapsed() >= SEARCH_INTERVAL);
        let member = |(id, folder): Member| Some((*stat(&folder).get(2)? as usize, folder)).filter(|it| it.0 != id);
        let (_, all) = census.get_or_insert_with(|| {
            (Instant::now(), numbered("/proc".as_ref(), "").into_iter().filter_map(member).collect())
        });
        all.iter().filter(|it| it.0 == self.group).map(|it| it.1.clone()).collect()
    }

    /// As it has lately been.
    pub fn usage(&self) -> Usage {
        let mut known = self.usage.lock();
        if let Some((_, usage)) = known.filter(|(at, _)| at.elapsed() < READ_INTERVAL) {
            return usage;
        }
        let mut usage = Usage::default();
        for folder in self.members() {
            let [status, limits] = ["status", "limits"].map(|file| table(&folder, file));
            // Its own two times, and those of its dead children.
            usage.cpu_seconds +=
                stat(&folder).iter().skip(11).take(4).sum::<f64>() / rustix::param::clock_ticks_per_second() as f64;
            usage.memory_mb += memory_mb(&status);
            let room = field(&limits, "Max address space").zip(field(&status, "VmSize:"));
            usage.room_mb = room
                .map(|(bytes, kb)| (bytes / 1024.0 - kb) / 1024.0)
                .into_iter()
                .chain(usage.room_mb)
                .reduce(f64::min);
        }
        usage.cpu_seconds = known.map_or(0.0, |last| last.1.cpu_seconds).max(usage.cpu_seconds);
        known.insert((Instant::now(), usage)).1
    }

    /// The seconds that its threads have waited for a core, and how often they have gone to sleep.
    pub fn waits(&self) -> (f64, f64) {
        let threads = self.members().into_iter().flat_map(|folder| numbered(&folder.join("task"), ""));
        threads.fold((0.0, 0.0), |(seconds, sleeps), (_, thread)| {
            let nanos = table(&thread, "schedstat").split(' ').nth(1).and_then(|nanos| nanos.parse().ok());
            (
                seconds + nanos.unwrap_or(0.0) / 1e9,
                sleeps + field(&table(&thread, "status"), "voluntary_ctxt_switches:").unwrap_or(0.0),
            )
        })
    }
}
