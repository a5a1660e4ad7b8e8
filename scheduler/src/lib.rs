//! Gale's decisions, as pure functions of data.
//!
//! Invariant: no I/O and no clock, so the same question always gets the same answer.

mod arithmetic;
mod condition;
pub mod forecast;
pub mod model;
mod network;
pub mod placement;
mod trees;
pub mod tuner;

pub use self::condition::Condition;
