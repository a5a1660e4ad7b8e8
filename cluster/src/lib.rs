//! Runs topologies on many machines.
//!
//! One [`nimbus`] leads, and stores every decision in ZooKeeper before anyone hears of it. A [`supervisor`] on each
//! node keeps the [`worker`]s that it is ordered to, and those pass batches, acks and state straight to each other.
//! The decisions themselves are in [`protocol`], which has no I/O.
//!
//! Invariant: this crate knows no physics, and no particular component.

mod attachments;
pub mod bundle;
mod checkup;
mod client;
mod daemon;
pub mod dev;
mod line;
pub mod nimbus;
mod placement;
mod poll;
pub mod protocol;
mod security;
mod settings;
mod store;
pub mod supervisor;
mod transport;
pub mod worker;

#[allow(missing_docs, clippy::all, reason = "it is generated")]
mod wire {
    tonic::include_proto!("gale");
}

pub use attachments::Attachments;
pub use checkup::{Checkup, Finding, Verdict, examine_cluster};
pub use client::{Client, Refusal};
pub use line::Line;
pub use placement::Placement;
pub use security::{new_token, redact, redact_values, secrets_in, write_certificates};
pub use settings::{Settings, user_name};
