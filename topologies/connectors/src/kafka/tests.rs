//! What brokers seldom do, from librdkafka's own mock of them.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use gale_engine::{Bolt, Grouping, Next, Output, Registry, Result, Run, Spout, SpoutOutput, Topology, Tuple};
use gale_test_support::{PATIENCE, eventually};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::{Value, json};

use super::{BOLT, SPOUT};

const TOPIC: &str = "words";

struct Words(std::vec::IntoIter<String>);

impl Spout for Words {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let id = self.0.len() as u64;
        Ok(self.0.next().map(|word| out.id(id).emit([word])).map_or(Next::Done, |()| Next::Ready))
    }
}

struct Tell(Sender<String>);

impl Bolt for Tell {
    fn execute(&mut self, tuple: &Tuple, _: &mut Output) -> Result {
        Ok(self.0.send(tuple.str("value")?.to_owned())?)
    }
}

struct Kafka(MockCluster<'static, DefaultProducerContext>);

impl Kafka {
    fn new() -> Self {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic(TOPIC, 1, 1).unwrap();
        Self(mock)
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).clone()
    }

    fn send(&self, word: &str) {
        let producer: BaseProducer = self.config().create().unwrap();
        producer.send(BaseRecord::<(), _>::to(TOPIC).payload(word)).unwrap();
        producer.flush(PATIENCE).unwrap();
    }

    fn reader(&self) -> BaseConsumer {
        self.config().set("group.id", "group").create().unwrap()
    }

    fn await_commit(&self, offset: i64) {
        let (reader, mut list) = (self.reader(), TopicPartitionList::new());
        list.add_partition(TOPIC, 0);
        eventually(|| {
            reader.committed_offsets(list.clone(), PATIENCE).unwrap().elements()[0].offset() == Offset::Offset(offset)
        });
    }

    /// The words that the bolt has acked, and those that the broker has.
    fn write(&self, words: Vec<String>, mut properties: Value) -> [u64; 2] {
        properties["bootstrap.servers"] = self.0.bootstrap_servers().into();
        let (mut registry, mut topology) = (Registry::default(), Topology::new("write"));
        crate::register(registry.spout("Words", move |_| Ok(Words(words.clone().into_iter()))));
        topology.spout("in", "Words").fields(["message"]);
        topology
            .bolt("out", BOLT)
            .input("in", Grouping::Shuffle)
            .args(json!({"topic": TOPIC, "properties": properties}));
        let acked = Run::start(topology, &registry).unwrap().wait().unwrap().components[0].counts.acked;
        [acked, self.reader().fetch_watermarks(TOPIC, 0, PATIENCE).unwrap().1 as u64]
    }

    /// As it is submitted.
    fn topology(&self, start: &str) -> Topology {
        let properties = json!({
            "bootstrap.servers": self.0.bootstrap_servers(), "group.id": "group", "auto.offset.reset": "latest",
            "session.timeout.ms": 4000, "heartbeat.interval.ms": 200, "auto.commit.interval.ms": 50,
        });
        let mut topology = Topology::new("read");
        let args = json!({"topics": [TOPIC], "properties": properties, "start": start});
        super::spout::describe(topology.spout("in", SPOUT).args(args)).unwrap();
        topology.bolt("out", "Tell").input("in", Grouping::Shuffle);
        topology
    }
}

/// Runs a topology as a new process would, for as long as `watch` takes.
fn in_worker(topology: &Topology, watch: impl FnOnce(&Receiver<String>)) {
    let (mut registry, (sender, words)) = (Registry::default(), channel());
    crate::register(registry.bolt("Tell", move |_| Ok(Tell(sender.clone()))));
    let run = Run::start(topology.clone(), &registry).unwrap();
    watch(&words);
    run.finish();
    run.wait().unwrap();
}

fn starts_with(topology: &Topology, word: &str) {
    in_worker(topology, |words| assert_eq!(words.recv_timeout(PATIENCE).unwrap(), word));
}

/// A broker does that while a topic is being made, or its leader changes.
#[test]
fn a_first_batch_that_is_refused_is_sent_again_although_the_next_is_taken() {
    for properties in [json!({"batch.num.messages": 1}), json!({"batch.num.messages": 1, "enable.idempotence": true})] {
        let kafka = Kafka::new();
        kafka.0.broker_round_trip_time(1, Duration::from_millis(20)).unwrap();
        kafka.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION]);
        assert_eq!(kafka.write(vec!["word".to_owned(); 10], properties), [10, 10]);
    }
}

#[test]
fn a_record_may_be_as_large_as_in_java() {
    assert_eq!(Kafka::new().write(vec!["x".repeat(1_040_000)], json!({})), [1, 1]);
    assert_eq!(Kafka::new().write(vec!["x".repeat(2_000_000)], json!({"max.request.size": 3_000_000})), [1, 1]);
}

#[test]
fn a_bolt_that_would_hear_no_answer_is_refused() {
    for key in ["acks", "request.required.acks"] {
        let args = json!({"topic": TOPIC, "properties": {"bootstrap.servers": "127.0.0.1:1", key: 0}});
        let refusal = super::bolt::describe(Topology::new("write").bolt("out", BOLT).args(args)).unwrap_err();
        assert!(refusal.contains("acks at 0"), "{refusal}");
    }
}

#[test]
fn what_comes_while_a_worker_is_away_is_not_skipped() {
    for start in ["LATEST", "UNCOMMITTED_LATEST"] {
        let kafka = Kafka::new();
        let topology = kafka.topology(start);
        kafka.send("before");
        in_worker(&topology, |_| kafka.await_commit(1));
        kafka.send("meanwhile");
        starts_with(&topology, "meanwhile");
    }
}

#[test]
fn only_a_new_run_goes_back_to_the_beginning() {
    let kafka = Kafka::new();
    let topology = kafka.topology("EARLIEST");
    kafka.send("first");
    in_worker(&topology, |_| kafka.await_commit(1));
    kafka.send("second");
    starts_with(&topology, "second");
    starts_with(&kafka.topology("EARLIEST"), "first");
}

#[test]
fn a_partition_is_read_although_the_coordinator_has_moved() {
    let kafka = Kafka::new();
    kafka.send("first");
    kafka.0.request_errors(RDKafkaApiKey::OffsetFetch, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_COORDINATOR]);
    starts_with(&kafka.topology("UNCOMMITTED_EARLIEST"), "first");
}
