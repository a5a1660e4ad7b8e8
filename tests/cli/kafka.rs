//! Against a real broker, with Kafka's own tools at both ends.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::TcpStream;

use gale_cluster::dev::reserve_port;
use gale_test_support::{class_path, has_python};

use crate::harness::{BRIEF_JAVA, Folder, GALE, Running, component, signal};

const RECORDS: usize = 6000;

struct Kafka {
    folder: Folder,
    class_path: String,
    address: String,
}

impl Kafka {
    fn new() -> Option<Self> {
        let (class_path, folder) = (class_path("tests/kafka")?, Folder::new());
        let [address, controller] = [(); 2].map(|()| reserve_port([127, 0, 0, 1].into()).unwrap().to_string());
        let properties = format!(
            "process.roles=broker,controller\nnode.id=1\ncontroller.quorum.voters=1@{controller}
listeners=PLAINTEXT://{address},CONTROLLER://{controller}\ncontroller.listener.names=CONTROLLER\nlog.dirs=data
num.partitions=3\noffsets.topic.replication.factor=1\noffsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0\ngroup.min.session.timeout.ms=1000"
        );
        folder.write("server.properties", properties);
        let kafka = Self { folder, class_path, address };
        let format = ["format", "--config", "server.properties", "--cluster-id", "Z2FsZS10ZXN0LWNsdXN0ZQ"];
        assert!(kafka.java("kafka.tools.StorageTool", &format).wait().success());
        Some(kafka)
    }

    fn java(&self, class: &str, arguments: &[&str]) -> Running {
        let options = ["-Xmx512m", "-Dfile.encoding=UTF-8", "-cp", &self.class_path, class];
        self.folder.start("java", &[&BRIEF_JAVA[..], &options, arguments].concat())
    }

    fn broker(&self) -> Running {
        let mut broker = self.java("kafka.Kafka", &["server.properties"]);
        broker.until(|| TcpStream::connect(&self.address).is_ok());
        broker
    }

    fn tool(&self, class: &str, arguments: &[&str]) -> Running {
        self.java(
            &format!("org.apache.kafka.tools.{class}"),
            &[&["--bootstrap-server", &self.address], arguments].concat(),
        )
    }
}

/// It never settles the record that `hold` names, and fails every hundredth once.
const RELAY: &str = r#"import os, time, pystorm
class Relay(pystorm.Bolt):
    auto_ack, failed = False, set()
    def process(self, tup):
        time.sleep(0.0005)
        value = tup.values.value
        if value.endswith("00") and value not in self.failed:
            self.failed.add(value)
            self.fail(tup)
        elif value != os.environ.get("HOLD"):
            self.emit([value, value])
            self.ack(tup)
Relay().run()
"#;

/// As it is written for Storm.
const TOPOLOGY: &str = r#"name: relay
components:
  - id: builder
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ["${ENV-BROKER}", [in]]
    configMethods:
      - {name: setProp, args: [group.id, relay]}
      - {name: setProp, args: [session.timeout.ms, 3000]}
      - {name: setProp, args: [heartbeat.interval.ms, 500]}
      - {name: setOffsetCommitPeriodMs, args: [100]}
  - {id: spoutConfig, className: org.apache.storm.kafka.spout.KafkaSpoutConfig, constructorArgs: [{ref: builder}]}
  - id: producer
    className: java.util.Properties
    configMethods:
      - {name: put, args: [bootstrap.servers, "${ENV-BROKER}"]}
      - {name: put, args: [value.serializer, org.apache.kafka.common.serialization.StringSerializer]}
spouts:
  - {id: in, className: org.apache.storm.kafka.spout.KafkaSpout, constructorArgs: [{ref: spoutConfig}], parallelism: 2}
bolts:
  - {id: relay, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[python3, relay.py], [key, message]]}
  - {id: seen, className: WriteJsonLines, constructorArgs: [seen.jsonl]}
  - id: out
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {name: withProducerProperties, args: [{ref: producer}]}
      - {name: withTopicSelector, args: [out]}
streams:
  - {from: in, to: relay, grouping: {type: SHUFFLE}}
  - {from: relay, to: seen, grouping: {type: SHUFFLE}}
  - {from: relay, to: out, grouping: {type: SHUFFLE}}
"#;

#[test]
fn no_record_is_lost_when_gale_or_the_broker_is_killed() {
    let Some(kafka) = has_python("pystorm").and_then(|()| Kafka::new()) else { return };
    let (folder, broker) = (Folder::new(), kafka.broker());
    let all = BTreeSet::from_iter((0..RECORDS).map(|number| format!("φ{number}")));
    let mut producer = kafka.tool("ConsoleProducer", &["--topic", "in", "--reader-property", "parse.key=true"]);
    let records = String::from_iter((0..RECORDS).map(|number| format!("{number}\tφ{number}\n")));
    producer.child.stdin.as_ref().unwrap().write_all(records.as_bytes()).unwrap();
    assert!(producer.wait().success());

    folder.write("t.yaml", TOPOLOGY);
    folder.write("relay.py", RELAY);
    let start = |held: &str| {
        let mut command = folder.command(GALE, &["run", "t.yaml", "--env-filter", "--json"]);
        Running::start(command.env("BROKER", &kafka.address).env("HOLD", held))
    };
    let seen = || {
        let lines = folder.lines("seen.jsonl");
        let values = lines.iter().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        BTreeSet::from_iter(values.map(|line| line["message"].as_str().unwrap().to_owned()))
    };

    // Thousands of later records are acked while one is not, so a commit past it would lose it.
    let mut gale = start("φ501");
    gale.until(|| seen().len() >= RECORDS / 2);
    drop(gale);
    assert!(!seen().contains("φ501") && seen().len() < RECORDS - 1);

    let mut gale = start("");
    gale.until(|| seen().len() >= RECORDS * 2 / 3);
    drop(broker);
    let _broker = kafka.broker();
    gale.until(|| seen() == all);
    let mut consumer = kafka.tool("consumer.ConsoleConsumer", &["--topic", "out", "--from-beginning"]);
    let received = || BTreeSet::from_iter(consumer.output().lines().map(str::to_owned));
    let since = std::time::Instant::now();
    gale.until(|| received() == all || since.elapsed() > gale_test_support::PATIENCE * 9 / 10);
    assert_eq!(Vec::from_iter(received().symmetric_difference(&all)), Vec::<&String>::new());
    signal(&consumer.child, "TERM");
    consumer.wait();

    // In the end all is committed, as Kafka's own tool tells.
    gale.until(|| {
        let mut groups = kafka.tool("consumer.group.ConsumerGroupCommand", &["--describe", "--group", "relay"]);
        groups.wait();
        let committed = |line: &str| line.split_whitespace().nth(3)?.parse::<usize>().ok();
        groups.output().lines().filter_map(committed).sum::<usize>() == RECORDS
    });
    signal(&gale.child, "INT");
    assert!(component(&gale.results(), "in")["failed"] != 0);
}
