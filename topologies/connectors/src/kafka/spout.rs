//! A member of a consumer group, which commits an offset only when all before it are acked.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use gale_engine::{Component, ComponentError, Context, Failure, MessageId, Next, Result, Spout, SpoutOutput, Value};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientContext, Message, TopicPartitionList};

use super::client::{self, Complaints};
use super::start::Starter;
use super::{Part, SpoutArgs};
use crate::arguments;
use crate::replays::Replays;

const ALL_PARTS: [Part; 5] = [Part::Topic, Part::Partition, Part::Offset, Part::Key, Part::Value];
/// Offsets are handed to the client this often at least, and it commits them by itself.
const STORE_RECORDS: usize = 1024;

/// A topic, and a partition's number in it.
type Place = (String, i32);
/// If retention has overtaken its offset, it reads all that is left.
const FIXED: [(&str, &str); 1] = [("auto.offset.reset", "earliest")];

pub(super) fn new_run() -> String {
    format!("gale-{:016x}", fastrand::u64(..))
}

pub(super) fn describe(component: &mut Component) -> Result<(), String> {
    let args: SpoutArgs = arguments::parse(component)?;
    let SpoutArgs { topics, properties, fields, run, .. } = &args;
    client::check(&component.id, properties, &["bootstrap.servers", "group.id"], &FIXED)?;
    component.args(SpoutArgs { run: run.clone().or_else(|| Some(new_run())), ..args.clone() });
    if let Some(key) =
        ["enable.auto.commit", "enable.auto.offset.store"].into_iter().find(|&key| properties.contains_key(key))
    {
        return Err(format!("it commits what is acked by itself; remove the property {key}"));
    }
    let parts = if fields.is_empty() { &ALL_PARTS[..] } else { fields };
    component.fields(parts.iter().map(|part| format!("{part:?}").to_lowercase()));
    if topics.is_empty() { Err("it needs its `topics`".to_owned()) } else { Ok(()) }
}

/// One partition, for as long as it is this task's.
#[derive(Default)]
struct Progress {
    /// Tells this time from an earlier one, whose acks no longer count.
    lease: u64,
    unacked: BTreeSet<i64>,
    /// The offset after the last that was read, and the last that was stored.
    next: i64,
    stored: i64,
}

struct Member {
    complaints: Complaints,
    partitions: Mutex<HashMap<Place, Progress>>,
    starter: Starter,
    /// Why it does not know where to start in some partition. It must then read nothing.
    lost: Mutex<Option<KafkaError>>,
}

impl ClientContext for Member {
    fn error(&self, _: KafkaError, reason: &str) {
        self.complaints.log(&reason);
    }
}

impl Member {
    fn store(&self, consumer: &BaseConsumer<Self>) {
        let mut list = TopicPartitionList::new();
        for ((topic, partition), progress) in self.partitions.lock().iter_mut() {
            let done = progress.unacked.first().copied().unwrap_or(progress.next);
            if std::mem::replace(&mut progress.stored, done) != done {
                self.starter.add_commit(&mut list, topic, *partition, done);
            }
        }
        // If a partition has just gone to another member, that one reads some records again.
        if list.count() > 0 {
            _ = consumer.store_offsets(&list);
        }
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        self.store(consumer);
        let (Rebalance::Assign(list) | Rebalance::Revoke(list)) = rebalance else { return };
        for element in list.elements() {
            self.partitions.lock().remove(&(element.topic().to_owned(), element.partition()));
        }
        if let Rebalance::Assign(list) = rebalance
            && let Err(error) = self.starter.place(consumer, list)
        {
            *self.lost.lock() = Some(error);
        }
    }
}

struct Record {
    values: Vec<Value>,
    place: Place,
    lease: u64,
    offset: i64,
}

pub(super) struct KafkaSpout {
    consumer: BaseConsumer<Member>,
    parts: Vec<Part>,
    emits_nulls: bool,
    replays: Replays<Record>,
    leases: u64,
    unstored: usize,
}

impl KafkaSpout {
    pub fn new(context: &Context, own_run: &str) -> Result<Self> {
        let SpoutArgs { topics, properties, start, fields, nulls, run } = arguments::of(context)?;
        let defaults = [
            ("enable.auto.offset.store", "false"),
            ("auto.commit.interval.ms", "1000"),
            // After a crash, the group waits this long for the old member.
            ("session.timeout.ms", "10000"),
            ("queued.max.messages.kbytes", "16384"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        let complaints = Complaints(context.component().id.clone(), Mutex::default());
        let member = Member {
            complaints,
            partitions: Mutex::default(),
            starter: Starter { start, run: run.unwrap_or_else(|| own_run.to_owned()) },
            lost: Mutex::default(),
        };
        let mut consumer: BaseConsumer<_> = client::config(&defaults, &properties, &FIXED)
            .create_with_context(member)
            .map_err(ComponentError::fatal)?;
        let waker = context.waker();
        consumer.set_nonempty_callback(move || waker.wake_by_ref());
        consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str))).map_err(ComponentError::fatal)?;
        let parts = if fields.is_empty() { ALL_PARTS.to_vec() } else { fields };
        Ok(Self { consumer, parts, emits_nulls: nulls, replays: Replays::new(), leases: 0, unstored: 0 })
    }

    fn is_ours(&self, Record { place, lease, .. }: &Record) -> bool {
        self.consumer.context().partitions.lock().get(place).is_some_and(|progress| progress.lease == *lease)
    }
}

fn values(message: &BorrowedMessage, parts: &[Part]) -> Vec<Value> {
    // As Kafka's StringDeserializer does.
    let text = |bytes: Option<&[u8]>| {
        bytes.map_or(Value::Null, |bytes| Value::Str(String::from_utf8_lossy(bytes).into_owned()))
    };
    let value = |part: &Part| match part {
        Part::Topic => Value::Str(message.topic().to_owned()),
        Part::Partition => Value::Int(message.partition().into()),
        Part::Offset => Value::Int(message.offset()),
        Part::Key => text(message.key()),
        Part::Value => text(message.payload()),
    };
    parts.iter().map(value).collect()
}

impl Spout for KafkaSpout {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if let Some((id, _)) = self.replays.next_due() {
            match self.replays.get(id).filter(|record| self.is_ours(record)) {
                Some(record) => out.id(id).emit(&record.values[..]),
                None => drop(self.replays.ack(id)),
            }
            return Ok(Next::Ready);
        }
        let member = self.consumer.context();
        let polled = self.replays.has_room().then(|| self.consumer.poll(Duration::ZERO)).flatten();
        if let Some(error) = &*member.lost.lock() {
            return Err(ComponentError::retry(format!("Kafka has not said where to start: {error}")));
        }
        let message = match polled {
            Some(Ok(message)) => message,
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
            Some(Err(error)) => {
                member.complaints.log(&error);
                return Ok(Next::Ready);
            }
            None => {
                member.store(&self.consumer);
                return Ok(self.replays.next_or(Next::Idle));
            }
        };
        let (place, offset, mut partitions) =
            ((message.topic().to_owned(), message.partition()), message.offset(), member.partitions.lock());
        self.leases += 1;
        let progress = partitions.entry(place.clone()).or_insert_with(|| Progress {
            lease: self.leases,
            stored: -1,
            ..Progress::default()
        });
        progress.next = offset + 1;
        if message.payload().is_some() || self.emits_nulls {
            progress.unacked.insert(offset);
            let record = Record { values: values(&message, &self.parts), place, lease: progress.lease, offset };
            drop(partitions);
            let bytes = record.values.iter().map(Value::bytes).sum();
            let (id, record) = self.replays.add(record, bytes);
            out.id(id).emit(&record.values[..]);
        }
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: MessageId) -> Result {
        let (Some(Record { place, lease, offset, .. }), member) = (self.replays.ack(id), self.consumer.context())
        else {
            return Ok(());
        };
        if let Some(progress) = member.partitions.lock().get_mut(&place).filter(|progress| progress.lease == lease) {
            progress.unacked.remove(&offset);
        }
        self.unstored = (self.unstored + 1) % STORE_RECORDS;
        if self.unstored == 0 {
            member.store(&self.consumer);
        }
        Ok(())
    }

    /// A record is replayed for as long as it fails, as in Storm.
    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        if let Some((Record { place: (topic, partition), offset, .. }, failures @ 10..)) = self.replays.fail(id) {
            let trouble =
                format!("offset {offset} of {topic}/{partition} has failed {failures} times; the last time, {cause}");
            self.consumer.context().complaints.log(&trouble);
        }
        Ok(())
    }
}

/// Closing the consumer commits what is stored.
impl Drop for KafkaSpout {
    fn drop(&mut self) {
        self.consumer.context().store(&self.consumer);
    }
}
