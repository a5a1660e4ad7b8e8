//! The limits that a container, a batch system or systemd has put on this process.

use std::path::{Path, PathBuf};

use crate::sysfs::{field, number, text};

/// The control groups of one process, of either version.
pub(crate) struct Groups {
    mount: PathBuf,
    /// As in `/proc/PID/cgroup`.
    membership: String,
}

impl Groups {
    pub fn own(sysfs: &Path) -> Self {
        Self { mount: sysfs.join("fs/cgroup"), membership: text("/proc/self/cgroup".as_ref()).unwrap_or_default() }
    }

    /// The limit of any group above it holds too. In a container, only the top one may be there.
    fn folders(&self, controller: &str) -> impl Iterator<Item = PathBuf> {
        let groups = self.membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        groups.filter(move |(names, _)| names.is_empty() || names.split(',').any(|name| name == controller)).flat_map(
            move |(names, path)| {
                Path::new(path.trim_start_matches('/')).ancestors().map(move |path| self.mount.join(names).join(path))
            },
        )
    }

    /// Each group that has one, with that in bytes.
    fn memory_limits(&self) -> impl Iterator<Item = (PathBuf, f64)> {
        self.folders("memory").filter_map(|folder| {
            let limits = ["memory.max", "memory.high", "memory.limit_in_bytes"].map(|file| number(&folder.join(file)));
            Some((folder, limits.into_iter().flatten().reduce(f64::min)?))
        })
    }

    /// In bytes.
    pub fn memory_limit(&self) -> Option<f64> {
        self.memory_limits().map(|(_, limit)| limit).reduce(f64::min)
    }

    /// The bytes until a limit is reached. The page cache gives way, and so does not count.
    pub fn memory_left(&self) -> Option<f64> {
        let left = |(folder, limit): (PathBuf, f64)| {
            let table = text(&folder.join("memory.stat")).ok()?;
            let sum = |[own, shared]: [&str; 2]| Some(field(&table, own)? + field(&table, shared).unwrap_or(0.0));
            Some(limit - sum(["total_rss ", "total_shmem "]).or_else(|| sum(["anon ", "shmem "]))?)
        };
        self.memory_limits().filter_map(left).reduce(f64::min)
    }

    /// In cores.
    pub fn processor_limit(&self) -> Option<f64> {
        let quota = |folder: PathBuf| {
            let [both, quota, period] =
                ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"].map(|file| text(&folder.join(file)).ok());
            let both = both.or_else(|| Some(format!("{} {}", quota?, period?)))?;
            let (quota, period) = both.split_once(' ')?;
            Some(quota.parse::<u64>().ok()? as f64 / period.parse::<f64>().ok()?)
        };
        self.folders("cpu").filter_map(quota).reduce(f64::min)
    }

    /// How often that limit has held it back.
    pub fn times_throttled(&self) -> f64 {
        let count = |folder: PathBuf| field(&text(&folder.join("cpu.stat")).ok()?, "nr_throttled ");
        self.folders("cpu").filter_map(count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_above_a_process_holds() {
        let folder = crate::sysfs::tree([
            ("slurm/memory.max", "4000"),
            ("slurm/memory.stat", "anon 3000\nfile 900\nshmem 200"),
            ("slurm/job/memory.stat", "anon 1000"),
            ("memory/memory.stat", "rss 5\nshmem 0\ntotal_rss 500\ntotal_shmem 100"),
            ("slurm/job/memory.max", "max"),
            ("slurm/job/memory.high", "3000"),
            ("slurm/job/cpu.max", "150000 100000"),
            ("slurm/job/step/cpu.max", "max 100000"),
            ("other/memory.max", "1"),
            ("memory/memory.limit_in_bytes", "2000"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000"),
            ("cpu,cpuacct/a/cpu.cfs_quota_us", "50000"),
            ("cpu,cpuacct/a/cpu.cfs_period_us", "100000"),
        ]);
        let limits = |membership: &str| {
            let groups = Groups { mount: folder.path().to_owned(), membership: membership.to_owned() };
            (groups.memory_limit(), groups.memory_left(), groups.processor_limit())
        };
        assert_eq!(limits("0::/slurm/job/step"), (Some(3000.0), Some(800.0), Some(1.5)));
        assert_eq!(
            limits("4:memory:/docker/unseen\n3:cpu,cpuacct:/a\n2:cpuset:/other\n0::/"),
            (Some(2000.0), Some(1400.0), Some(0.5))
        );
        assert_eq!(limits("0::/"), (None, None, None));
    }
}
