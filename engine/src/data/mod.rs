//! The data that moves between tasks.

mod batch;
mod column;
pub(crate) mod hash;

pub use batch::Batch;
pub use column::{Column, Element};
