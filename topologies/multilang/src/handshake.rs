//! The first message to a child: its settings, and its place in the topology.

use std::path::Path;

use gale_engine::{Context, Grouping, Result};
use serde_json::{Map, Value, json};

fn describe(grouping: &Grouping) -> Value {
    let kind = match grouping {
        Grouping::Fields(fields) => return json!({"type": "FIELDS", "fields": fields}),
        Grouping::Global => return json!({"type": "FIELDS", "fields": []}),
        Grouping::Shuffle => "SHUFFLE",
        Grouping::LocalOrShuffle => "LOCAL_OR_SHUFFLE",
        Grouping::All => "ALL",
        Grouping::None => "NONE",
        Grouping::Direct => "DIRECT",
        Grouping::PartialKey(_) | Grouping::Origin | Grouping::Custom { .. } => "CUSTOM_SERIALIZED",
    };
    json!({"type": kind})
}

pub(crate) fn handshake(context: &Context, conf: &Map<String, Value>, pid_folder: &Path) -> Result<Value> {
    let (topology, own) = (context.topology(), context.component());
    let mut all = serde_json::to_value(&topology.config)?;
    // Storm's are whole numbers, and a child may count on that.
    for value in all.as_object_mut().into_iter().flat_map(Map::values_mut) {
        if let Some(whole) = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0) {
            *value = json!(whole as i64);
        }
    }
    conf.iter().for_each(|(key, value)| all[key] = value.clone());
    (all["topology.name"], all["storm.id"]) = (json!(topology.name), json!(topology.name));

    let [mut owners, mut outputs, mut targets, mut groupings, mut fields] = [(); 5].map(|()| json!({}));
    own.streams.iter().for_each(|stream| outputs[&stream.name] = json!(stream.fields));
    for other in &topology.components {
        context.tasks_of(&other.id)?.into_iter().for_each(|task| owners[task.to_string()] = json!(other.id));
        for input in other.inputs.iter().filter(|input| input.from == own.id) {
            targets[&input.stream][&other.id] = describe(&input.grouping);
        }
        for input in own.inputs.iter().filter(|input| input.from == other.id) {
            groupings[&other.id][&input.stream] = describe(&input.grouping);
            let stream = other.streams.iter().find(|stream| stream.name == input.stream);
            fields[&other.id][&input.stream] = json!(stream.map(|stream| &stream.fields));
        }
    }
    // A task that a rescale is adding is not a member yet.
    owners[context.task_id().to_string()] = json!(own.id);
    Ok(json!({
        "conf": all,
        "pidDir": pid_folder.to_string_lossy(),
        "context": {
            "taskid": context.task_id(),
            "componentid": own.id,
            "task->component": owners,
            "streams": Vec::from_iter(own.streams.iter().map(|stream| &stream.name)),
            "stream->outputfields": outputs,
            "stream->target->grouping": targets,
            "source->stream->grouping": groupings,
            "source->stream->fields": fields,
        },
    }))
}
