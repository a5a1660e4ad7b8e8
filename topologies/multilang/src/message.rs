//! What a child says.

use std::borrow::Cow;

use gale_engine::{ComponentError, Context, DEFAULT_STREAM, Grouping, Result, Stream, TaskId, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Most tuples have few values and few anchors, which then take no allocation.
pub(crate) type Few<T> = smallvec::SmallVec<T, 4>;

/// Any message. A null is the same as nothing.
#[derive(Deserialize)]
pub(crate) struct Message<'a> {
    #[serde(borrow, default)]
    pub command: Cow<'a, str>,
    pub pid: Option<u64>,
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub anchors: Option<&'a RawValue>,
    #[serde(borrow)]
    tuple: Option<Few<&'a RawValue>>,
    stream: Option<String>,
    task: Option<TaskId>,
    need_task_ids: Option<bool>,
    msg: Option<Box<Value>>,
    level: Option<i64>,
    name: Option<String>,
    params: Option<Box<Value>>,
}

/// An emit that fits its stream.
pub(crate) struct Emitted {
    pub stream: Stream,
    pub task: Option<TaskId>,
    pub values: Few<Value>,
    pub needs_task_ids: bool,
}

/// A component's streams, each with whether its subscribers take it directly, if it has any.
pub(crate) struct Outlets(Vec<(gale_engine::StreamSchema, Stream, Option<bool>)>);

impl Outlets {
    pub fn new(context: &Context) -> Result<Self> {
        let (own, inputs) = (context.component(), context.topology().components.iter().flat_map(|bolt| &bolt.inputs));
        let outlets = own.streams.iter().map(|schema| {
            let input = inputs.clone().find(|input| input.from == own.id && input.stream == schema.name);
            Ok((schema.clone(), context.stream(&schema.name)?, input.map(|input| input.grouping == Grouping::Direct)))
        });
        outlets.collect::<Result<_>>().map(Self)
    }
}

impl Message<'_> {
    /// No replay would mend an emit that does not fit, so that is fatal.
    pub fn emitted(&self, Outlets(outlets): &Outlets) -> Result<Emitted> {
        let (name, task) = (self.stream.as_deref().unwrap_or(DEFAULT_STREAM), self.task.filter(|&task| task != 0));
        let tuple = self.tuple.as_deref().ok_or_else(|| ComponentError::fatal("emitted without a `tuple`"))?;
        let problem = match outlets.iter().find(|(schema, ..)| schema.name == name) {
            None => "is not declared; give its fields with setDefaultStream or setNamedStream".to_owned(),
            Some((schema, ..)) if schema.fields.len() != tuple.len() => {
                format!("has the fields {:?}, but got {} values", schema.fields, tuple.len())
            }
            Some((.., Some(true))) if task.is_none() => {
                "has a direct grouping, so an emit must name its task".to_owned()
            }
            Some((.., Some(false))) if task.is_some() => {
                "has no direct grouping, so an emit cannot name a task".to_owned()
            }
            Some(&(_, stream, _)) => {
                let values = tuple.iter().map(|json| Value::from_json(json)).collect::<Result<_, _>>();
                let values = values.map_err(|error| ComponentError::retry(format!("emitted a bad value: {error}")))?;
                return Ok(Emitted {
                    stream,
                    task,
                    values,
                    needs_task_ids: self.need_task_ids != Some(false) && task.is_none(),
                });
            }
        };
        Err(ComponentError::fatal(format!("emitted to the stream {name:?}, which {problem}")))
    }

    /// Takes a `log` or an `error`.
    pub fn log(&self, name: &str) {
        let text = match self.msg.as_deref() {
            Some(Value::Str(text)) => Cow::Borrowed(text.trim_end()),
            other => Cow::Owned(other.cloned().unwrap_or_default().to_string()),
        };
        // Each line has the child's name, so that none can pass for Gale's own.
        for line in text.lines() {
            match if self.command == "error" { 4 } else { self.level.unwrap_or(2) } {
                0 => tracing::trace!("{name}: {line}"),
                1 => tracing::debug!("{name}: {line}"),
                3 => tracing::warn!("{name}: {line}"),
                4 => tracing::error!("{name}: {line}"),
                _ => tracing::info!("{name}: {line}"),
            }
        }
    }

    /// The name and the amount of a `metrics`. Whole numbers add up, and any other is a level.
    pub fn metric(&self) -> Option<(&str, &Value)> {
        self.name.as_deref().zip(self.params.as_deref())
    }
}
