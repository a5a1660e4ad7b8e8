//! The `gale` command, as its users call it.

mod bad_input;
mod harness;
mod run;
mod select;
