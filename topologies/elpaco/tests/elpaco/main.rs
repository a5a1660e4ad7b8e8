//! The whole topology, from files of tracks to a file of candidates.

mod brute_force;
mod events;
mod faults;
mod fixture;
mod layouts;
mod long_runs;
mod options;
