//! The engine through its public interface.

#![allow(clippy::unit_arg, reason = "`Ok(out.emit(..))` keeps the many small bolts on one line")]

mod acking;
mod faults;
mod fixture;
mod flow;
mod groupings;
mod knobs;
mod renewal;
mod state;
mod windows;
mod workers;
