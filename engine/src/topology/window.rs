//! The description of a bolt's windows.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Config;

/// A window's length, or the step by which it slides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// A number of tuples.
    Tuples(u64),
    /// A duration.
    Millis(u64),
}

impl From<u64> for Extent {
    fn from(tuples: u64) -> Self {
        Self::Tuples(tuples)
    }
}

impl From<Duration> for Extent {
    fn from(duration: Duration) -> Self {
        Self::Millis(millis(duration))
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Each task of a bolt has one such window over all its input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WindowSpec {
    /// How much it holds.
    pub length: Extent,
    /// How far it moves between two firings.
    pub slide: Extent,
    /// Without this, time is the run's clock.
    pub event_time: Option<EventTime>,
}

/// Windows by a time that tuples carry. They hold the times in `(end - length, end]`, and each end is a multiple of
/// the slide. A window fires when the watermark reaches its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventTime {
    /// The field that holds the time, in milliseconds.
    pub field: String,
    /// The watermark is the least, over the inputs, of the greatest time seen, less this.
    pub lag_millis: u64,
    /// How often the watermark moves.
    pub watermark_millis: u64,
    /// Where tuples that are behind the watermark go, as the one field `late_tuple`. They are counted in any case.
    pub late_stream: Option<String>,
}

impl WindowSpec {
    /// Each extent is a number of tuples or a [`Duration`].
    pub fn sliding(length: impl Into<Extent>, slide: impl Into<Extent>) -> Self {
        Self { length: length.into(), slide: slide.into(), event_time: None }
    }

    /// Windows that do not overlap.
    pub fn tumbling(length: impl Into<Extent> + Copy) -> Self {
        Self::sliding(length, length)
    }

    /// Takes the time from the tuples.
    pub fn by(self, event_time: EventTime) -> Self {
        Self { event_time: Some(event_time), ..self }
    }

    /// The fewest pending trees with which it fills.
    pub fn pending_min(&self, config: &Config) -> u64 {
        let tuples =
            [self.length, self.slide].map(|extent| if let Extent::Tuples(tuples) = extent { tuples } else { 0 });
        if config.ackers == Some(0) { 0 } else { tuples.iter().sum() }
    }

    /// Tuples are acked only when they leave the window, which the timeout and the pending cap must allow.
    pub(super) fn check(&self, config: &Config) -> Result<(), String> {
        let mut duration = 0;
        for extent in [self.length, self.slide] {
            match extent {
                Extent::Tuples(1..=0xffff_ffff_ffff) | Extent::Millis(1..=0xffff_ffff_ffff) => {}
                _ => {
                    return Err(format!(
                        "its window has an extent of {extent:?}; give at least one tuple or millisecond, and below 2^48"
                    ));
                }
            }
            if let Extent::Millis(more) = extent {
                duration += more;
            }
        }
        if self.event_time.as_ref().is_some_and(|events| events.watermark_millis == 0) {
            return Err("its watermark would move every 0 ms; give at least 1".to_owned());
        }
        let (tracked, tuples, what) =
            (config.ackers != Some(0), self.pending_min(config), "its window's length and slide together are");
        match (config.message_timeout(), config.max_spout_pending) {
            (Some(timeout), _) if tracked && duration > millis(timeout) => {
                Err(format!("{what} {duration} ms, so its tuples would time out; raise topology.message.timeout.secs"))
            }
            (_, Some(cap)) if tuples > cap.get() as u64 => {
                Err(format!("{what} {tuples} tuples, so it would never fill; raise topology.max.spout.pending"))
            }
            _ => Ok(()),
        }
    }
}

impl EventTime {
    /// With no lag, and a watermark that moves each second.
    pub fn of_field(field: &str) -> Self {
        Self { field: field.to_owned(), lag_millis: 0, watermark_millis: 1000, late_stream: None }
    }

    /// See [`EventTime::lag_millis`].
    pub fn lag(self, lag: Duration) -> Self {
        Self { lag_millis: millis(lag), ..self }
    }

    /// See [`EventTime::watermark_millis`].
    pub fn watermark_every(self, interval: Duration) -> Self {
        Self { watermark_millis: millis(interval), ..self }
    }

    /// See [`EventTime::late_stream`]. [`Component::window`](crate::Component::window) declares it.
    pub fn late_stream(self, stream: &str) -> Self {
        Self { late_stream: Some(stream.to_owned()), ..self }
    }
}
