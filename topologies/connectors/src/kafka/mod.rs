//! Kafka's spout and bolt. They need the feature `kafka`, but their arguments do not.

#[cfg(feature = "kafka")]
mod bolt;
#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod spout;
#[cfg(feature = "kafka")]
mod start;
#[cfg(all(test, feature = "kafka"))]
mod tests;

use std::collections::BTreeMap;

use gale_engine::Registry;
use serde::{Deserialize, Serialize};

/// The spout's class.
pub const SPOUT: &str = "KafkaSpout";
/// The bolt's.
pub const BOLT: &str = "KafkaBolt";

/// A client's settings, under the names of Kafka's Java client or of librdkafka.
pub type Properties = BTreeMap<String, serde_json::Value>;

/// The spout's arguments.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpoutArgs {
    /// Names, or patterns that start with `^`.
    pub topics: Vec<String>,
    /// They must have `bootstrap.servers` and `group.id`.
    pub properties: Properties,
    /// Where it starts in a partition.
    pub start: Start,
    /// Which of `topic`, `partition`, `offset`, `key` and `value` it emits. The default is all.
    pub fields: Vec<Part>,
    /// Whether it emits records without a value.
    pub nulls: bool,
    /// Tells its commits from those of earlier runs. [`Registry::complete`] draws it.
    pub run: Option<String>,
}

/// Storm's `FirstPollOffsetStrategy`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Start {
    /// At the beginning, in each new run.
    Earliest,
    /// At the end, in each new run.
    Latest,
    /// Where the group left off, or else at the beginning.
    #[default]
    UncommittedEarliest,
    /// Where the group left off, or else at the end.
    UncommittedLatest,
}

/// A part of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "they are what their names say")]
pub enum Part {
    Topic,
    Partition,
    Offset,
    Key,
    Value,
}

/// The bolt's arguments.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoltArgs {
    /// Where it sends.
    pub topic: String,
    /// They must have `bootstrap.servers`.
    pub properties: Properties,
    /// The field that has a record's key, if the tuple has such a field.
    pub key: String,
    /// The field that has its value.
    pub message: String,
}

impl Default for BoltArgs {
    fn default() -> Self {
        Self {
            topic: String::new(),
            properties: Properties::new(),
            key: "key".to_owned(),
            message: "message".to_owned(),
        }
    }
}

#[cfg(feature = "kafka")]
pub(crate) fn register(registry: &mut Registry) {
    let run = spout::new_run();
    registry.spout(SPOUT, move |context| spout::KafkaSpout::new(context, &run)).describe(SPOUT, spout::describe);
    registry.async_bolt(BOLT, bolt::KafkaBolt::new).describe(BOLT, bolt::describe);
}

#[cfg(not(feature = "kafka"))]
pub(crate) fn register(registry: &mut Registry) {
    for class in [SPOUT, BOLT] {
        registry
            .describe(class, |_| Err("this gale was built without Kafka; install it with --features kafka".to_owned()));
    }
}
