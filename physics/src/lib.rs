//! Decay selection over columns of tracks.
//!
//! A [`Selection`] is a decay descriptor and its cuts, compiled into one [`Step`] for each vertex of the decay. A
//! [`Combiner`] finds a step's candidates in a block of [`Events`], and a [`FitModel`] finds the yields in their spectrum.
//!
//! Invariant: no threads, files or clocks, and nothing of the engine, so a result depends on its input alone. Cuts
//! are decided in `f64`, in a fixed order of operations, so every processor gives the same bits. Units are MeV.

mod combine;
mod cut;
mod descriptor;
mod error;
mod events;
mod fit;
mod histogram;
mod momenta;
mod ntuple;
mod particle;
mod polar;
mod selection;
mod toy;
mod units;
mod weights;

pub use combine::{BadEvent, Candidates, CombineSink, Combiner};
pub use cut::{Columns, functor_like, is_identification};
pub use descriptor::Decay;
pub use error::{Section, SelectionError, SyntaxError};
pub use events::{Events, Numbers, StoredMomenta};
pub use fit::{Background, Curves, Estimate, Fit, FitModel, FitSpec, FittedPeak, PeakSpec, Shape};
pub use histogram::{Bin, Histogram};
pub use ntuple::{NtupleColumn, Values};
pub use particle::{Particle, charge_of_id, species_of_collection, species_of_id};
pub use selection::{Best, CutLine, Cuts, Efficiency, Finished, Passed, Recipe, Selection, Step, Survivors};
pub use toy::{ToyGenerator, ToyTracks};
pub use units::Units;
pub use weights::Weights;
