//! A machine's cores, caches and memory.

use std::path::Path;

use serde::Serialize;

use crate::cgroup::Groups;
use crate::sysfs::{ROOT, cores_in, number, numbered, text};

const MEGABYTE: f64 = (1 << 20) as f64;
/// Cores whose capacities are nearer than this are of one kind. Those of some Xeons differ a little.
const ALIKE: f64 = 0.85;

/// One hardware thread.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Core {
    /// As the kernel numbers it.
    pub id: usize,
    /// As a share of the fastest's.
    pub capacity: f64,
    /// Whether it is of the slowest kind, on a machine that has several.
    pub is_little: bool,
    /// Whether one with a lower number is the same physical core.
    pub is_sibling: bool,
    /// Its NUMA node.
    pub node: usize,
}

/// A cache that holds data.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cache {
    /// From 1 up.
    pub level: usize,
    /// Its size.
    pub bytes: usize,
    /// The hardware threads that share it.
    pub threads: usize,
}

/// What a machine has. What its kernel does not say is left out.
#[derive(Debug, Clone, Serialize)]
pub struct Machine {
    /// What a board, or a server's maker, calls it.
    pub model: Option<String>,
    /// Those that are online.
    pub cores: Vec<Core>,
    /// Those of the first core.
    pub caches: Vec<Cache>,
    /// All that it has.
    pub memory_mb: f64,
    /// What a control group leaves this process of that.
    pub memory_limit_mb: Option<f64>,
    /// And how many cores' time.
    pub core_limit: Option<f64>,
}

pub(crate) fn model(sysfs: &Path) -> Option<String> {
    let files = ["firmware/devicetree/base/model", "class/dmi/id/product_name"];
    files.iter().find_map(|file| Some(text(&sysfs.join(file)).ok()?.trim_end_matches('\0').to_owned()))
}

pub(crate) fn cores(sysfs: &Path) -> Vec<Core> {
    let (system, folder) =
        (sysfs.join("devices/system"), |id: usize| sysfs.join(format!("devices/system/cpu/cpu{id}")));
    let ids = cores_in(&system.join("cpu/online"));
    // Older kernels give every core the same capacity, and only the clocks tell the kinds apart.
    let measures = ["cpu_capacity", "cpufreq/cpuinfo_max_freq"].into_iter().filter_map(|file| {
        ids.iter()
            .map(|&id| number(&folder(id).join(file)).ok().filter(|&measure| measure > 0.0))
            .collect::<Option<Vec<_>>>()
    });
    let measures =
        { measures }.find(|all| all.iter().any(|&measure| measure != all[0])).unwrap_or(vec![1.0; ids.len()]);
    let [least, most] = [f64::min, f64::max].map(|extreme| measures.iter().copied().reduce(extreme).unwrap_or(1.0));
    let nodes = Vec::from_iter(
        numbered(&system.join("node"), "node")
            .into_iter()
            .map(|(node, folder)| (node, cores_in(&folder.join("cpulist")))),
    );
    let core = |(&id, &measure): (&usize, &f64)| Core {
        id,
        capacity: measure / most,
        is_little: least < ALIKE * most && ALIKE * measure < least && measure < ALIKE * most,
        is_sibling: cores_in(&folder(id).join("topology/thread_siblings_list"))
            .first()
            .is_some_and(|&first| first < id),
        node: nodes.iter().find(|(_, cores)| cores.contains(&id)).map_or(0, |(node, _)| *node),
    };
    ids.iter().zip(&measures).map(core).collect()
}

fn cache(folder: &Path) -> Option<Cache> {
    text(&folder.join("type")).ok().filter(|kind| kind != "Instruction")?;
    Some(Cache {
        level: number(&folder.join("level")).ok()? as usize,
        bytes: text(&folder.join("size")).ok()?.strip_suffix('K')?.parse::<usize>().ok()? << 10,
        threads: cores_in(&folder.join("shared_cpu_list")).len().max(1),
    })
}

/// From the first level to the last.
fn caches(sysfs: &Path) -> impl DoubleEndedIterator<Item = Option<Cache>> {
    numbered(&sysfs.join("devices/system/cpu/cpu0/cache"), "index").into_iter().map(|(_, folder)| cache(&folder))
}

/// All of it, and any lower limit.
fn memory(groups: &Groups) -> (f64, Option<f64>) {
    let system = rustix::system::sysinfo();
    let whole = system.totalram as f64 * f64::from(system.mem_unit);
    (whole / MEGABYTE, groups.memory_limit().filter(|&limit| limit < whole).map(|limit| limit / MEGABYTE))
}

impl Machine {
    /// `sysfs` is where `/sys` is mounted.
    pub fn read(sysfs: &Path) -> Self {
        let groups = Groups::own(ROOT.as_ref());
        let ((memory_mb, memory_limit_mb), caches) = (memory(&groups), caches(sysfs).flatten().collect());
        Self {
            model: model(sysfs),
            cores: cores(sysfs),
            caches,
            memory_mb,
            memory_limit_mb,
            core_limit: groups.processor_limit(),
        }
    }
}

/// The machine's name.
pub fn host_name() -> Option<String> {
    rustix::system::uname().nodename().to_str().ok().map(str::to_owned)
}

/// The cores that this process may use.
pub fn cores_available() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The megabytes of memory that this process and its children may use.
pub fn memory_mb() -> f64 {
    let (whole, limit) = memory(&Groups::own(ROOT.as_ref()));
    limit.unwrap_or(whole)
}

/// One thread's share of the last level of cache, if the kernel knows its size.
pub fn cache_bytes_per_thread() -> Option<usize> {
    caches(ROOT.as_ref()).next_back()?.filter(|cache| cache.level > 1).map(|cache| cache.bytes / cache.threads)
}
