//! Descriptors, cuts and spectra. The combiner is checked against brute force through the whole topology.

mod cuts;
mod descriptors;
mod histogram;
