//! What the machine has, how fast it is, and what power it takes.
//!
//! Invariant: this crate knows no other of Gale's.

mod meter;
mod recorder;

use std::hint::black_box;
use std::time::{Duration, Instant};

use sysinfo::{MemoryRefreshKind, System};

pub use self::meter::{Endpoint, Meter, MeterSpec, Reading, Source};
pub use self::recorder::{Mark, Recorder, Recording};

/// Long enough to span a few periods of a container's processor quota.
const CALIBRATION: Duration = Duration::from_millis(300);

/// The machine's name.
pub fn host_name() -> Option<String> {
    System::host_name()
}

/// The megabytes of memory that this process and its children may use.
pub fn memory_mb() -> f64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as f64 / f64::from(1 << 20)
}

/// The millions of two-body masses that this many `threads` compute in a second. It takes a moment to measure.
pub fn speed(threads: usize) -> f64 {
    let start = Instant::now();
    let work = || {
        let (momenta, mut masses) = (Vec::from_iter((0..4096).map(f64::from)), 0);
        while start.elapsed() < CALIBRATION {
            let energy = |momentum: f64| (momentum * momentum + 1.0).sqrt();
            let mass =
                |pair: &[f64]| ((energy(pair[0]) + energy(pair[1])).powi(2) - (pair[0] + pair[1]).powi(2)).sqrt();
            black_box(black_box(&momenta).windows(2).map(mass).sum::<f64>());
            masses += momenta.len() - 1;
        }
        masses
    };
    let masses: usize = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        threads.into_iter().flat_map(|thread| thread.join()).sum()
    });
    masses.max(1) as f64 / start.elapsed().as_secs_f64() / 1e6
}
