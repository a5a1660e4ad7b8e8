//! What the machine has, how fast it is, how it fares, and what power it takes.
//!
//! Invariant: this crate knows no other of Gale's.

mod cgroup;
mod child;
pub mod energy;
mod machine;
mod meter;
mod monitor;
mod page_cache;
mod pinning;
mod processes;
mod profile;
mod settings;
mod speed;
mod sysfs;
mod throttling;

pub use self::child::Child;
pub use self::machine::{Cache, Core, Machine, cache_bytes_per_thread, cores_available, host_name, memory_mb};
pub use self::meter::Tally;
pub use self::monitor::{Monitor, Vitals};
pub use self::page_cache::evict;
pub use self::processes::{Family, Footprint, Usage, cpu_seconds};
pub use self::profile::{Description, NodeKind, Profile};
pub use self::settings::Settings;
pub use self::speed::speed;
