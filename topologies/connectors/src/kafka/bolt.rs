//! A producer, which acks a tuple once Kafka has its record.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;

use gale_engine::{
    AsyncBolt, Bolt, Component, ComponentError, Context, Held, Outlook, Output, Result, Tuple, ValueRef,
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
/// With idempotence, librdkafka takes a batch as stored once a later one is. That is wrong for a producer's first to a partition.
const FIXED: [(&str, &str); 1] = [("enable.idempotence", "false")];

pub(super) fn describe(component: &mut Component) -> Result<(), String> {
    let BoltArgs { topic, properties, .. } = arguments::parse(component)?;
    client::check(&component.id, &properties, &["bootstrap.servers"], &FIXED)?;
    if client::config(&[], &properties, &[]).get("acks") == Some("0") {
        return Err("with Kafka's property acks at 0 it cannot tell what the broker has; write all, or 1".to_owned());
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
        let defaults = [
            ("message.timeout.ms", &timeout[..]),
            // These are as in Java's client.
            ("partitioner", "murmur2_random"),
            ("max.in.flight.requests.per.connection", "5"),
            ("message.max.bytes", "1048576"),
        ];
        let config = client::config(&defaults, &args.properties, &FIXED);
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
