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

pub(super) fn describe(component: &mut Component) -> Result<(), String> {
    let BoltArgs { topic, properties, .. } = arguments::parse(component)?;
    client::check(&component.id, &properties, &["bootstrap.servers"])?;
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
        if config.get("enable.idempotence").is_none()
            && config.get("acks").is_none_or(|acks| ["all", "-1"].contains(&acks))
        {
            config.set("enable.idempotence", "true");
        }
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
        // An idempotent producer that has lost its place must be made anew.
        match self.producer.client().fatal_error() {
            Some((_, reason)) => Err(ComponentError::retry(reason)),
            None => Ok(Outlook { is_busy: !self.held.is_empty(), again: None }),
        }
    }
}
