//! The cut language, descriptors, spectra and fits.

mod cuts;
mod descriptors;
mod fits;
mod fixture;
mod functors;
mod fuzz;
mod histogram;
