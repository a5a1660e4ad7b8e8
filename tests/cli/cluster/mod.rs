//! Real daemons and a real ZooKeeper.

mod care;
mod doctor;
mod energy;
mod faults;
mod plan;
pub mod rig;
mod safety;
pub mod select;
mod topologies;
