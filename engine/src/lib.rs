//! Runs a topology of spouts and bolts in one process.
//!
//! A [`Topology`] is plain data. A [`Registry`] turns its component names into code, and [`Run::start`] executes it
//! on one thread per core, with Storm's at-least-once acking and back-pressure that is bounded in bytes.
//!
//! Invariant: this crate knows nothing of physics, file formats, sockets or async runtimes. It reaches time through
//! [`Clock`] and other tasks through one transport trait.

mod acking;
mod clock;
mod component;
mod config;
mod data;
mod error;
mod metrics;
mod output;
mod registry;
mod route;
mod runtime;
mod topology;
mod transport;

pub use acking::{Failure, Held, MessageId};
pub use arrow_buffer::ScalarBuffer;
pub use clock::{Clock, SystemClock};
pub use component::{BatchBolt, Context, Input, Next, Spout, TaskId};
pub use config::Config;
pub use data::{Batch, Column, Element};
pub use error::{ComponentError, Error, Result, suggestion};
pub use metrics::{ComponentMetrics, Counts, Snapshot, TaskMetrics};
pub use output::{Output, SpoutOutput, Stream};
pub use registry::Registry;
pub use runtime::Run;
pub use topology::{Component, DEFAULT_STREAM, Grouping, Kind, StreamSchema, Subscription, Topology};
