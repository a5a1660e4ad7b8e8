//! The `gale` command, as its users call it.

mod bad_input;
mod formats;
mod harness;
mod live;
mod long_runs;
mod outputs;
mod report;
mod run;
mod select;
