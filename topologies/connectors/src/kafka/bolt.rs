//! A producer, which acks a tuple once Kafka has its record.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;

use gale_engine::{
    AsyncBolt, Bolt, Component, ComponentError, Context, Held, Outlook, Output, Result, Tuple, ValueRef, setting_text,
};
use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};

use super::BoltArgs;
use super::client::{self, Complaints};
use crate::arguments;

/// What may be on its way.
const RECORDS_MAX: usize = 50_000;
const BYTES_MAX: usize = 32 << 20;
/// With it, librdkafka takes a batch as stored once a later one is. That is wrong for a producer's first to a partition.
const IDEMPOTENCE: &str = "enable.idempotence";

pub(super) fn describe(component: &mut Component) -> Result<(), String> {
    let BoltArgs { topic, properties, .. } = arguments::parse(component)?;
    client::check(&component.id, &properties, &["bootstrap.servers"])?;
    if properties.get(IDEMPOTENCE).is_some_and(|value| setting_text(value).eq_ignore_ascii_case("true")) {
        tracing::warn!(
            "{}: {IDEMPOTENCE} stays off, since records could be lost with it; a retry may repeat some",
            component.id
        );
    }
    if topic.is_empty() { Err("it needs its `topic`".to_owned()) } else { Ok(()) }
}

struct Courier {
    complaints: Complaints,
    receipts: Sender<(usize, Option<KafkaError>)>,
    waker: Waker,
}

impl ClientContext for Courier {
    fn error(&self, _: KafkaError, reason: &str) {
        self.complaints.log(&reason);
    }
}

impl ProducerContext for Courier {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, record: usize) {
        _ = self.receipts.send((record, result.as_ref().err().map(|(error, _)| error.clone())));
        self.waker.wake_by_ref();
    }
}

pub(super) struct KafkaBolt {
    producer: ThreadedProducer<Courier>,
    args: BoltArgs,
    receipts: Receiver<(usize, Option<KafkaError>)>,
    /// By the number of its record, with its size.
    held: HashMap<usize, (Held, usize)>,
    records: usize,
    bytes: usize,
}

impl KafkaBolt {
    pub fn new(context: &Context) -> Result<Self> {
        let (args, (sender, receipts)) = (arguments::of::<BoltArgs>(context)?, channel());
        let timeout =
            ((1000.0 * context.topology().config.message_timeout_secs) as u64).clamp(1000, 300_000).to_string();
        // Java's client deals keys out by this hash.
        let defaults = [("partitioner", "murmur2_random"), ("message.timeout.ms", &timeout), ("max.in.flight", "5")];
        let mut config = client::config(&defaults, &args.properties);
        config.set(IDEMPOTENCE, "false");
        let complaints = Complaints(context.component().id.clone(), Default::default());
        let producer = config.create_with_context(Courier { complaints, receipts: sender, waker: context.waker() });
        Ok(Self {
            producer: producer.map_err(ComponentError::fatal)?,
            args,
            receipts,
            held: HashMap::new(),
            records: 0,
            bytes: 0,
        })
    }
}

/// Text as it is, and any other value as JSON.
fn bytes(value: ValueRef) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    match value {
        ValueRef::Null => return None,
        ValueRef::Str(text) => bytes.extend_from_slice(text.as_bytes()),
        other => other.write_json(&mut bytes),
    }
    Some(bytes)
}

impl Bolt for KafkaBolt {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        let key = tuple.fields().iter().position(|field| *field == self.args.key).map(|field| tuple.value(field));
        let (key, payload) = (key.transpose()?.and_then(bytes), bytes(tuple.value(&self.args.message[..])?));
        self.records += 1;
        let record = BaseRecord {
            key: key.as_ref(),
            payload: payload.as_ref(),
            ..BaseRecord::with_opaque_to(&self.args.topic, self.records)
        };
        self.producer
            .send(record)
            .map_err(|(error, _)| error)
            .inspect_err(|error| self.producer.context().complaints.log(error))?;
        let size = key.iter().chain(&payload).map(Vec::len).sum();
        self.held.insert(self.records, (out.hold(), size));
        self.bytes += size;
        Ok(())
    }
}

impl AsyncBolt for KafkaBolt {
    fn room(&self) -> usize {
        if self.bytes < BYTES_MAX { (RECORDS_MAX - self.held.len()).min(1024) } else { 0 }
    }

    fn poll(&mut self, out: &mut Output) -> Result<Outlook> {
        for (record, error) in self.receipts.try_iter() {
            let (held, size) = self.held.remove(&record).expect("each record has one receipt");
            self.bytes -= size;
            match error.inspect(|error| self.producer.context().complaints.log(error)) {
                Some(error) => out.fail(held, error),
                None => out.ack(held),
            }
        }
        Ok(Outlook { is_busy: !self.held.is_empty(), again: None })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use gale_engine::{Grouping, Next, Registry, Run, Spout, SpoutOutput, Topology};
    use rdkafka::ClientConfig;
    use rdkafka::consumer::{BaseConsumer, Consumer};
    use rdkafka::mocking::MockCluster;
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
    use serde_json::json;

    const RECORDS: u64 = 10;

    struct Numbers(std::ops::Range<u64>);

    impl Spout for Numbers {
        fn next(&mut self, out: &mut SpoutOutput) -> gale_engine::Result<Next> {
            Ok(self.0.next().map(|number| out.id(number).emit([number as i64])).map_or(Next::Done, |()| Next::Ready))
        }
    }

    /// A broker does that while a topic is being made, or its leader changes.
    #[test]
    fn a_first_batch_that_is_refused_is_sent_again_although_the_next_is_taken() {
        for mut properties in [json!({}), json!({"enable.idempotence": true})] {
            let kafka = MockCluster::new(1).unwrap();
            kafka.create_topic("out", 1, 1).unwrap();
            kafka.broker_round_trip_time(1, Duration::from_millis(20)).unwrap();
            kafka.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION]);
            properties["bootstrap.servers"] = kafka.bootstrap_servers().into();
            properties["batch.num.messages"] = 1.into();
            let (mut registry, mut topology) = (Registry::default(), Topology::new("numbers"));
            registry.spout("Numbers", |_| Ok(Numbers(0..RECORDS)));
            crate::register(&mut registry);
            topology.spout("in", "Numbers").fields(["message"]);
            topology.bolt("out", "KafkaBolt").input("in", Grouping::Shuffle).args =
                json!({"topic": "out", "properties": properties});
            let acked = Run::start(topology, &registry).unwrap().wait().unwrap().components[0].counts.acked;
            let reader: BaseConsumer =
                ClientConfig::new().set("bootstrap.servers", kafka.bootstrap_servers()).create().unwrap();
            let (_, stored) = reader.fetch_watermarks("out", 0, Duration::from_secs(60)).unwrap();
            assert_eq!([acked, stored as u64], [RECORDS; 2], "{properties}");
        }
    }
}
