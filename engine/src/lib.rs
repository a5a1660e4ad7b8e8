//! Runs a topology of spouts and bolts in one process.
//!
//! A [`Topology`] is plain data. A [`Registry`] turns its component names into code, and [`Run::start`] executes it
//! on one thread per core, with Storm's at-least-once acking and back-pressure that is bounded in bytes.
//!
//! Invariant: this crate knows nothing of physics, file formats, sockets or async runtimes. It reaches time through
//! [`Clock`] and other workers through [`remote::Network`].
#![doc = include_str!("../../docs/topologies.md")]

mod acking;
mod clock;
mod component;
mod config;
mod context;
mod data;
mod error;
mod knobs;
mod metrics;
mod operator;
mod output;
mod registry;
pub mod remote;
mod route;
mod runtime;
mod state;
mod topology;
mod transport;

pub use acking::{Failure, Held, MessageId};
pub use arrow_buffer::ScalarBuffer;
pub use clock::{Clock, SystemClock};
pub use component::{
    AsyncBolt, BatchBolt, Bolt, CustomGrouping, Input, JoinBolt, KeyedBolt, Next, Outlook, Spout, WindowedBolt,
};
pub use config::Config;
pub use context::{Context, TaskId};
pub use data::{Batch, Column, Element, Field, ToValue, Tuple, Value, ValueRef, Values, cell_text, setting_text};
pub use error::{ComponentError, Error, Result, suggestion};
pub use knobs::Knob;
pub use metrics::{
    ChildTimes, ChildUsage, ComponentMetrics, Costs, Counter, Counts, Distribution, Gauge, InputCosts, InputCounts,
    Latencies, Metric, OutputCounts, Quantiles, Snapshot, TaskMetrics,
};
pub use operator::Window;
pub use output::{Emit, Output, SpoutEmit, SpoutOutput, Stream};
pub use registry::{Make, Registry};
pub use runtime::{Drain, Handle, Renewal, Run, pin_threads};
pub use state::{Key, States};
pub use topology::{
    Component, DEFAULT_STREAM, EventTime, Extent, Grouping, Kind, Resources, StreamSchema, Subscription, Topology,
    WindowSpec,
};
