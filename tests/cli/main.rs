//! The `gale` command, as its users call it.

mod bad_input;
mod bolt;
mod children;
mod cluster;
mod connectors;
mod energy;
mod flux;
mod forecast;
mod formats;
mod harness;
#[cfg(feature = "kafka")]
mod kafka;
mod layers;
mod live;
mod long_runs;
mod machine;
mod meters;
mod multilang;
mod operating;
mod outputs;
mod predict;
mod release;
mod report;
mod run;
mod select;
mod sweep;
mod tune;
