//! Real daemons and a real ZooKeeper.

mod faults;
mod plan;
mod rig;
mod safety;
mod select;
mod topologies;
