//! Placement, the performance model, the tuner and the forecaster.

mod fixture;
mod forecast;
mod forecaster;
mod governor;
mod patterns;
mod placement;
mod queues;
mod tuner;
