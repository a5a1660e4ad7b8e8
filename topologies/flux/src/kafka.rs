//! The builders of storm-kafka-client, as the arguments of Gale's Kafka components.

use gale_connectors::kafka::{BOLT, BoltArgs, Part, Properties, SPOUT, SpoutArgs};
use gale_engine::Component;
use serde_json::{Value, json};

use crate::java::Translator;
use crate::object::{Method, Object, Objects};

/// These only tune Storm's own client.
const TUNING: [&str; 8] = [
    "setPollTimeoutMs",
    "setPartitionRefreshPeriodMs",
    "setMaxUncommittedOffsets",
    "setRetry",
    "setTupleTrackingEnforced",
    "setMetricsTimeBucketSizeInSecs",
    "setAsync",
    "setFireAndForget",
];

fn other_method(method: &Method, component: &Component, known: &[&str]) -> Result<(), String> {
    if !TUNING.contains(&&method.name[..]) {
        return Err(method.unknown(known));
    }
    tracing::warn!("{}: {} has no effect", component.id, method.name);
    Ok(())
}

/// The object that is the one argument, which must be of Storm's `class`.
fn only<'a>(arguments: &[Value], class: &str, objects: Objects<'a>) -> Result<&'a Object, String> {
    let [reference] = arguments else { return Err(format!("give it one argument, a ref to a {class}")) };
    let object = objects.find(reference)?;
    if object.storm_class() == Some(class) {
        Ok(object)
    } else {
        Err(object.cannot_run(&format!("use Storm's {class}")))
    }
}

pub(crate) fn spout(spout: &Object, objects: Objects, component: &mut Component) -> Result<(), String> {
    let config = only(spout.arguments(), "KafkaSpoutConfig", objects)?;
    let builder = only(config.arguments(), "KafkaSpoutConfig$Builder", objects)?;
    let (servers, topics) = builder.arguments().split_first().ok_or("give the builder its servers and its topics")?;
    let mut args =
        SpoutArgs { properties: [("bootstrap.servers".to_owned(), servers.clone())].into(), ..SpoutArgs::default() };
    for topic in topics {
        match (objects.plain(topic)?, objects.find(topic).is_ok_and(|object| object.class_name.ends_with("Pattern"))) {
            (Value::String(pattern), true) => args.topics.push(format!("^({})$", pattern.trim_start_matches('^'))),
            (Value::String(name), false) => args.topics.push(name),
            (names, _) => args
                .topics
                .extend(serde_json::from_value::<Vec<String>>(names).map_err(|error| format!("its topics: {error}"))?),
        }
    }
    for method in spout.calls().chain(config.calls()).chain(builder.calls()) {
        match (&method.name[..], &method.args[..]) {
            ("setProp", [_, _]) => args.properties.extend([method.take::<(String, Value)>("[key, value]")?]),
            ("setProp", _) => {
                args.properties.extend(objects.plain_call(&method)?.take::<(Properties,)>("[{key: value}]")?.0)
            }
            ("setGroupId" | "setConsumerGroupId", [id]) => {
                _ = args.properties.insert("group.id".to_owned(), id.clone())
            }
            ("setOffsetCommitPeriodMs", [millis]) => {
                _ = args.properties.insert("auto.commit.interval.ms".to_owned(), millis.clone())
            }
            ("setFirstPollOffsetStrategy", _) => (args.start,) = method.take("[UNCOMMITTED_EARLIEST]")?,
            ("setEmitNullTuples", _) => (args.nulls,) = method.take("[true]")?,
            ("setProcessingGuarantee", [guarantee])
                if ["AT_LEAST_ONCE", "NO_GUARANTEE"].map(|name| json!(name)).contains(guarantee) => {}
            ("setProcessingGuarantee", _) => {
                return Err("Gale's spout delivers at least once; write AT_LEAST_ONCE".to_owned());
            }
            ("setRecordTranslator", [translator]) => match objects.find(translator)? {
                known if known.storm_class() == Some("DefaultRecordTranslator") => {}
                known if known.storm_class() == Some("OnlyValueRecordTranslator") => args.fields = vec![Part::Value],
                other => return Err(other.cannot_run(
                    "without it the spout emits topic, partition, offset, key and value, so translate those in a bolt",
                )),
            },
            _ => other_method(
                &method,
                component,
                &["setProp", "setFirstPollOffsetStrategy", "setOffsetCommitPeriodMs", "setEmitNullTuples"],
            )?,
        }
    }
    component.args(args).class = SPOUT.to_owned();
    Ok(())
}

pub(crate) fn bolt(
    bolt: &Object,
    Translator { objects, conf, .. }: &Translator,
    component: &mut Component,
) -> Result<(), String> {
    let mut args = BoltArgs {
        topic: conf.get("topic").and_then(Value::as_str).unwrap_or_default().to_owned(),
        ..BoltArgs::default()
    };
    for method in bolt.calls() {
        match (&method.name[..], &method.args[..]) {
            ("withProducerProperties", _) => {
                (args.properties,) = objects.plain_call(&method)?.take("[{ref: properties}]")?
            }
            ("withTopicSelector", [Value::String(topic)]) => args.topic = topic.clone(),
            ("withTopicSelector", selector) => {
                (args.topic,) = only(selector, "DefaultTopicSelector", *objects)?.take("[topic]")?
            }
            ("withTupleToKafkaMapper", mapper) => match only(mapper, "FieldNameBasedTupleToKafkaMapper", *objects)? {
                usual if usual.arguments().is_empty() => {}
                mapper => (args.key, args.message) = mapper.take("[key, message]")?,
            },
            _ => other_method(
                &method,
                component,
                &["withProducerProperties", "withTopicSelector", "withTupleToKafkaMapper"],
            )?,
        }
    }
    component.args(args).class = BOLT.to_owned();
    Ok(())
}
