//! Decay selection over columns of tracks.
//!
//! A [`Selection`] is a decay descriptor and its cuts, compiled into one [`Vertex`] for each step of the decay.
//! [`combine`] finds a vertex's candidates in a block of [`Events`].
//!
//! Invariant: no threads, files or clocks, and nothing of the engine, so a result depends on its input alone. Cuts
//! are decided in `f64`, in a fixed order of operations, so every processor gives the same bits. Units are MeV.

mod combine;
mod cut;
mod descriptor;
mod error;
mod events;
mod histogram;
mod momenta;
mod ntuple;
mod particle;
mod selection;
mod toy;
mod units;

pub use combine::{Candidates, CombineSink, EventTooLarge, combine};
pub use cut::is_identification;
pub use descriptor::Decay;
pub use error::{SelectionError, SyntaxError};
pub use events::{Events, Numbers};
pub use histogram::Histogram;
pub use ntuple::{NtupleColumn, Values};
pub use particle::Particle;
pub use selection::{CutLine, Passed, Selection, Vertex};
pub use toy::{ToyGenerator, ToyTracks};
pub use units::Units;
