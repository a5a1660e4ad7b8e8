//! The data that moves between tasks.

mod batch;
mod builder;
mod column;
pub(crate) mod hash;
mod json;
mod text;
mod tuple;
mod value;

pub use batch::Batch;
pub(crate) use builder::Builder;
pub use column::{Column, Element};
pub use text::{cell_text, setting_text};
pub(crate) use tuple::Origin;
pub use tuple::{Field, Tuple};
pub use value::{ToValue, Value, ValueRef, Values};
