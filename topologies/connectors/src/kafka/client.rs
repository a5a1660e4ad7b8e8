//! What the consumer and the producer share: their settings, and their log.

use std::time::{Duration, Instant};

use gale_engine::setting_text;
use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::Properties;

/// While a broker is away, the client complains many times a second.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

/// Other names of a property, Java's among them. The client would apply two names of one in any order.
const ALIASES: [(&str, &str); 4] = [
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("max.request.size", "message.max.bytes"),
    ("request.required.acks", "acks"),
];

fn usual_name(key: &str) -> &str {
    ALIASES.iter().find(|alias| alias.0 == key).map_or(key, |alias| alias.1)
}

fn is_unknown(key: &str, value: &serde_json::Value) -> bool {
    let outcome = ClientConfig::new().set(usual_name(key), setting_text(value)).create_native_config();
    key.ends_with("serializer")
        || matches!(outcome, Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)))
}

/// `properties` over the `defaults` and under the `fixed`, without those that only Java's client has.
pub(super) fn config(defaults: &[(&str, &str)], properties: &Properties, fixed: &[(&str, &str)]) -> ClientConfig {
    let own = properties
        .iter()
        .filter(|(key, value)| !is_unknown(key, value))
        .map(|(key, value)| (usual_name(key).to_owned(), setting_text(value)));
    let owned = |&(key, value): &(&str, &str)| (key.to_owned(), value.to_owned());
    defaults.iter().map(owned).chain(own).chain(fixed.iter().map(owned)).collect()
}

/// Refuses `properties` that cannot work, and warns of those that have no effect.
pub(super) fn check(
    id: &str,
    properties: &Properties,
    required: &[&str],
    fixed: &[(&str, &str)],
) -> Result<(), String> {
    if let Some(key) = required.iter().find(|&&key| !properties.contains_key(key)) {
        return Err(format!("it needs Kafka's property {key}"));
    }
    for &(key, value) in fixed {
        if properties.get(key).is_some_and(|given| !setting_text(given).eq_ignore_ascii_case(value)) {
            tracing::warn!("{id}: Kafka's property {key} stays {value}, since records could be lost otherwise");
        }
    }
    for (key, value) in properties.iter().filter(|(key, value)| is_unknown(key, value)) {
        if !key.ends_with("serializer") {
            tracing::warn!("{id}: Kafka's property {key} has no effect; see librdkafka's list of properties");
        } else if !setting_text(value).contains(".serialization.String") {
            return Err(format!(
                "the Java class {} cannot run here; keys and values are text, so decode them in a bolt",
                setting_text(value)
            ));
        }
    }
    // The library's own words would repeat the value, which may be a password.
    config(&[], properties, fixed).create_native_config().map(drop).map_err(|error| match error {
        KafkaError::ClientConfig(_, cause, key, _) => format!("Kafka's property {key}: {cause}"),
        other => other.to_string(),
    })
}

/// Logs a client's troubles, now and then.
pub(super) struct Complaints(pub String, pub Mutex<Option<Instant>>);

impl Complaints {
    pub fn log(&self, trouble: &dyn std::fmt::Display) {
        let mut last = self.1.lock();
        if last.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{}: Kafka: {trouble}", self.0);
        }
    }
}
