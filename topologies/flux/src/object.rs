//! Flux's description of a Java object: its class, its constructor's arguments, and the methods called on it.

use std::num::NonZeroUsize;

use gale_engine::suggestion;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Conf;
use crate::file::Placed;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Object {
    #[serde(default)]
    pub id: String,
    pub class_name: String,
    constructor_args: Option<Vec<Value>>,
    properties: Option<Vec<Property>>,
    config_methods: Option<Vec<Method>>,
    pub factory: Option<String>,
    factory_args: Option<Vec<Value>>,
    pub parallelism: Option<NonZeroUsize>,
    pub num_tasks: Option<i64>,
    pub cpu_load: Option<f64>,
    pub on_heap_memory_load: Option<f64>,
    pub off_heap_memory_load: Option<f64>,
    pub config: Option<Conf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Property {
    name: String,
    #[serde(default)]
    value: Value,
    r#ref: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Method {
    pub name: String,
    #[serde(default)]
    pub args: Vec<Value>,
}

impl Object {
    /// Gives its component its executors and its tasks, of which its settings may have a number and a limit.
    pub fn size(&self, component: &mut gale_engine::Component, tasks: Option<usize>, tasks_max: Option<usize>) {
        let own = self.num_tasks.and_then(|tasks| usize::try_from(tasks).ok()).filter(|&tasks| tasks > 0);
        let most = tasks_max.unwrap_or(usize::MAX);
        (component.tasks, component.parallelism_max) = (own.or(tasks).map(|tasks| tasks.min(most)), tasks_max);
        component.parallelism = self.parallelism.map_or(1, usize::from).min(component.tasks.unwrap_or(most));
    }

    /// Those of its constructor, or of its factory method.
    pub fn arguments(&self) -> &[Value] {
        self.factory_args.as_ref().or(self.constructor_args.as_ref()).map_or(&[], Vec::as_slice)
    }

    /// Its properties, each as its name and its value.
    pub fn properties(&self) -> impl Iterator<Item = (&str, Value)> {
        let value = |property: &Property| {
            property.r#ref.as_ref().map_or_else(|| property.value.clone(), |id| json!({"ref": id}))
        };
        self.properties.iter().flatten().map(move |property| (&property.name[..], value(property)))
    }

    pub fn methods(&self) -> impl Iterator<Item = Method> {
        self.config_methods.iter().flatten().cloned()
    }

    /// Its properties as calls of their setters, and then its methods.
    pub fn calls(&self) -> impl Iterator<Item = Method> {
        let setters = self.properties().map(|(name, value)| {
            let (first, rest) = name.split_at_checked(1).unwrap_or_default();
            Method { name: format!("set{}{rest}", first.to_uppercase()), args: vec![value] }
        });
        setters.chain(self.methods())
    }

    /// The name of its class within its package, if that is Storm's.
    pub fn storm_class(&self) -> Option<&str> {
        self.class_name.strip_prefix("org.apache.storm.")?.rsplit('.').next()
    }

    pub fn cannot_run(&self, way_out: &str) -> String {
        format!("the Java class {} cannot run here; {way_out}", self.class_name)
    }

    /// Its arguments as a tuple `T`, which is written as in `example`.
    pub fn take<T: DeserializeOwned>(&self, example: &str) -> Result<T, String> {
        Method { name: "constructorArgs".to_owned(), args: self.arguments().to_vec() }.take(example)
    }
}

impl Method {
    /// As [`Object::take`].
    pub fn take<T: DeserializeOwned>(&self, example: &str) -> Result<T, String> {
        T::deserialize(json!(self.args))
            .map_err(|error| format!("{}: {error}; write its arguments as in {example}", self.name))
    }

    pub fn unknown(&self, known: &[&str]) -> String {
        format!("it has no method {} here; {}", self.name, suggestion(&self.name, known))
    }
}

/// The objects under `components`.
#[derive(Clone, Copy)]
pub(crate) struct Objects<'a>(pub &'a [Placed<Object>]);

impl<'a> Objects<'a> {
    /// The one that `{ref: ID}` names.
    pub fn find(self, reference: &Value) -> Result<&'a Object, String> {
        let id = reference["ref"]
            .as_str()
            .ok_or_else(|| format!("{reference} must name one of the components, as in {{ref: ID}}"))?;
        let all = || self.0.iter().map(|object| &object.it);
        all()
            .find(|object| object.id == id)
            .ok_or_else(|| format!("no component {id:?}; {}", suggestion(id, all().map(|object| &object.id))))
    }

    /// An argument as plain data: as it is written, or what a list, a map or Storm's `Fields` that it names holds.
    pub fn plain(self, argument: &Value) -> Result<Value, String> {
        if let Some(ids) = argument["reflist"].as_array() {
            return ids.iter().map(|id| self.plain(&json!({"ref": id}))).collect();
        }
        if argument.get("ref").is_none() {
            return Ok(argument.clone());
        }
        let object = self.find(argument)?;
        match (&object.class_name[..], object.arguments()) {
            ("org.apache.storm.tuple.Fields", [names @ Value::Array(_)]) => Ok(names.clone()),
            ("org.apache.storm.tuple.Fields", names) => Ok(json!(names)),
            ("java.lang.String" | "java.util.regex.Pattern", [text]) => Ok(text.clone()),
            ("java.util.Properties" | "java.util.HashMap", []) => {
                let entry = |call: Method| match &call.name[..] {
                    "put" | "setProperty" => call.take::<(String, Value)>("[key, value]"),
                    _ => Err(call.unknown(&["put", "setProperty"])),
                };
                object.calls().map(entry).collect::<Result<Conf, _>>().map(Value::Object)
            }
            _ => Err(object.cannot_run("write the value itself in its place")),
        }
    }

    /// `method` with its arguments as plain data.
    pub fn plain_call(self, method: &Method) -> Result<Method, String> {
        Ok(Method {
            name: method.name.clone(),
            args: method.args.iter().map(|argument| self.plain(argument)).collect::<Result<_, _>>()?,
        })
    }

    /// What one of Gale's own classes is constructed with: its one argument, a list of several, or a map of its properties.
    pub fn native_arguments(self, object: &Object) -> Result<Value, String> {
        let mut all = object.arguments().iter().map(|argument| self.plain(argument)).collect::<Result<Vec<_>, _>>()?;
        let mut args = if all.len() > 1 { Value::Array(all) } else { all.pop().unwrap_or_default() };
        for (name, value) in object.properties() {
            if !(args.is_null() || args.is_object()) {
                return Err("give either `properties` or one map in `constructorArgs`".to_owned());
            }
            args[name] = self.plain(&value)?;
        }
        Ok(args)
    }
}
