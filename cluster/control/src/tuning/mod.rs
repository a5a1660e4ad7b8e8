//! What the tuner's trials are made on, and where they are kept.

mod command;
mod history;
mod knobs;
mod live;
mod rehearsal;
mod replay;
mod stage;

pub use self::command::Command;
pub use self::history::History;
pub use self::knobs::{Ground, Knobs, as_settings, changes, workers};
pub use self::live::{Live, Running, Subject};
pub use self::rehearsal::Rehearsal;
pub use self::replay::Replay;
pub use self::stage::{Here, Stage, There};
pub use crate::window::{Look, METRICS, Window};
