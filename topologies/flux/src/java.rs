//! One spout or bolt of a file, as a component: Storm's own classes are translated, and Gale's are taken as they are.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use gale_engine::{Component, DEFAULT_STREAM, EventTime, Extent, Kind, Registry, WindowSpec, suggestion};
use gale_multilang::{SHELL_BOLT, SHELL_SPOUT, Shell};
use serde::Deserialize;
use serde_json::Value;

use crate::object::{Method, Object, Objects};
use crate::{Conf, kafka, stock};

const METHODS: [&str; 11] = [
    "setDefaultStream",
    "setNamedStream",
    "addComponentConfig",
    "setEnv",
    "changeChildCWD",
    "withWindow",
    "withTumblingWindow",
    "withTimestampField",
    "withLag",
    "withWatermarkInterval",
    "withLateTupleStream",
];

pub(crate) fn is_shell(object: &Object) -> bool {
    matches!(
        object.storm_class().unwrap_or(&object.class_name),
        "FluxShellSpout" | "FluxShellBolt" | SHELL_SPOUT | SHELL_BOLT
    )
}

/// The settings that a component may have for itself, apart from those of its child.
#[derive(Deserialize)]
struct Own {
    #[serde(rename = "topology.tick.tuple.freq.secs")]
    tick_secs: Option<f64>,
    #[serde(rename = "topology.max.spout.pending")]
    max_pending: Option<NonZeroUsize>,
    #[serde(rename = "topology.tasks")]
    tasks: Option<usize>,
    #[serde(rename = "topology.max.task.parallelism")]
    tasks_max: Option<usize>,
    #[serde(flatten)]
    others: Conf,
}

pub(crate) struct Translator<'a> {
    pub objects: Objects<'a>,
    pub registry: &'a Registry,
    pub conf: &'a Conf,
    /// Where children run.
    pub folder: &'a Path,
    pub tasks_max: Option<usize>,
}

/// A component while its methods are being called.
struct Draft<'a> {
    component: &'a mut Component,
    shell: Option<Shell>,
    conf: Conf,
    streams: BTreeMap<String, Vec<String>>,
    window: Option<WindowSpec>,
    event_time: Option<EventTime>,
}

impl Translator<'_> {
    pub fn translate(&self, object: &Object, component: &mut Component) -> Result<(), String> {
        let (conf, (shell, streams, window, event_time)) =
            (object.config.clone().unwrap_or_default(), Default::default());
        let mut draft = Draft { component, shell, conf, streams, window, event_time };
        self.construct(object, &mut draft)?.iter().try_for_each(|method| self.call(method, &mut draft))?;
        let Draft { component, shell, conf, streams, window, event_time } = draft;
        let own = Own::deserialize(&conf).map_err(|error| format!("its config: {error}"))?;
        object.size(component, own.tasks, own.tasks_max.or(self.tasks_max));
        (component.tick_secs, component.max_pending) = (own.tick_secs, own.max_pending);
        let memory =
            [object.on_heap_memory_load, object.off_heap_memory_load].into_iter().flatten().reduce(|on, off| on + off);
        if object.cpu_load.or(memory).is_some() {
            component.resources(object.cpu_load.unwrap_or(10.0), memory.unwrap_or(128.0));
        }
        window.map(|window| component.window(WindowSpec { event_time, ..window }));
        match shell {
            Some(shell) => {
                // A meter's address may have its password.
                let conf = self
                    .conf
                    .clone()
                    .into_iter()
                    .chain(conf)
                    .filter(|(key, value)| !value.is_null() && key != "gale.meters")
                    .collect();
                gale_multilang::Options::deserialize(&conf).map_err(|error| format!("its config: {error}"))?;
                component.args(Shell { conf, ..shell });
            }
            None => own
                .others
                .keys()
                .for_each(|key| tracing::warn!("{}: the setting {key} has no effect on one component", component.id)),
        }
        self.registry.complete(component)?;
        // The file may give other names to what a class emits.
        component.streams.retain(|stream| !streams.contains_key(&stream.name));
        streams.into_iter().for_each(|(name, fields)| _ = component.stream(&name, fields));
        Ok(())
    }

    /// Sets its class and its arguments, and returns the calls that are left to make.
    fn construct(&self, object: &Object, draft: &mut Draft) -> Result<Vec<Method>, String> {
        let (classes, component) = (self.registry.classes(draft.component.kind), &mut *draft.component);
        let is_spout = component.kind == Kind::Spout;
        match (object.storm_class().unwrap_or(&object.class_name), is_spout) {
            // A program may register its own port of a Java class.
            _ if classes.contains(&&object.class_name[..]) && !is_shell(object) => {
                component.args = self.objects.native_arguments(object)?;
                return Ok(object.methods().collect());
            }
            ("FluxShellSpout" | SHELL_SPOUT, true) | ("FluxShellBolt" | SHELL_BOLT, false) => {
                let lists: Vec<Vec<Value>> = object.take(r#"[["python3", "split.py"], ["word"]]"#)?;
                let mut lists = lists.iter().map(|list| Vec::from_iter(list.iter().map(gale_engine::setting_text)));
                let command =
                    lists.next().filter(|command| !command.is_empty()).ok_or("give its command in constructorArgs")?;
                draft.streams.extend(lists.next().map(|fields| (DEFAULT_STREAM.to_owned(), fields)));
                draft.shell = Some(Shell { command, folder: Some(self.folder.to_owned()), ..Shell::default() });
                component.class = if is_spout { SHELL_SPOUT } else { SHELL_BOLT }.to_owned();
            }
            ("KafkaSpout", true) if object.storm_class().is_some() => {
                return kafka::spout(object, self.objects, component).map(|()| Vec::new());
            }
            ("KafkaBolt", false) if object.storm_class().is_some() => {
                return kafka::bolt(object, self, component).map(|()| Vec::new());
            }
            (class @ (stock::LOG_INFO | stock::WORD_COUNTER), false) | (class @ stock::WORD_SPOUT, true) => {
                component.class = class.to_owned()
            }
            _ => {
                // A class that this build lacks says so itself.
                self.registry.complete(component)?;
                let (kind, wrapper) = if is_spout { ("spout", "FluxShellSpout") } else { ("bolt", "FluxShellBolt") };
                return Err(match object.class_name.rsplit_once('.') {
                    Some((_, name)) if object.storm_class().is_some() && name.starts_with("FluxShell") => {
                        format!("{} is no {kind}; write {wrapper}", object.class_name)
                    }
                    Some(_) => object.cannot_run(&format!(
                        "run it as a process with {wrapper}, port it to Rust, or use one of {}",
                        classes.join(", ")
                    )),
                    None => {
                        format!("no {kind} class {:?}; {}", object.class_name, suggestion(&object.class_name, classes))
                    }
                });
            }
        }
        Ok(object.calls().collect())
    }

    fn call(&self, method: &Method, draft: &mut Draft) -> Result<(), String> {
        let extents = || method.args.iter().map(|argument| self.extent(argument)).collect::<Result<Vec<_>, _>>();
        let millis = || match extents()?[..] {
            [Extent::Millis(millis)] => Ok(millis),
            _ => Err(format!("{} takes one Duration", method.name)),
        };
        let plain = || self.objects.plain_call(method);
        match (&method.name[..], &mut draft.shell, &mut draft.event_time) {
            ("setDefaultStream", ..) => {
                _ = draft.streams.insert(DEFAULT_STREAM.to_owned(), plain()?.take::<(_,)>("[[word, count]]")?.0)
            }
            ("setNamedStream", ..) => draft.streams.extend([plain()?.take::<(String, _)>("[errors, [line, cause]]")?]),
            ("addComponentConfig", ..) => draft.conf.extend([plain()?.take::<(String, _)>("[key, value]")?]),
            ("setEnv", Some(shell), _) => (shell.environment,) = plain()?.take("[{NAME: \"value\"}]")?,
            ("changeChildCWD", Some(shell), _) => {
                shell.folder = method.take::<(bool,)>("[false]")?.0.then(|| self.folder.to_owned())
            }
            ("withWindow" | "withTumblingWindow", ..) => {
                draft.window = Some(match (&method.name[..], &extents()?[..]) {
                    ("withWindow", &[length, slide]) => WindowSpec::sliding(length, slide),
                    ("withWindow", &[length]) => WindowSpec::sliding(length, 1),
                    (_, &[length]) => WindowSpec::tumbling(length),
                    _ => return Err(format!("{}: give a length, and for withWindow perhaps a slide", method.name)),
                })
            }
            ("withTimestampField", _, time) => {
                *time = Some(EventTime::of_field(&method.take::<(String,)>("[time]")?.0))
            }
            ("withLag", _, Some(time)) => time.lag_millis = millis()?,
            ("withWatermarkInterval", _, Some(time)) => time.watermark_millis = millis()?,
            ("withLateTupleStream", _, Some(time)) => time.late_stream = Some(method.take::<(String,)>("[late]")?.0),
            ("withLag" | "withWatermarkInterval" | "withLateTupleStream", ..) => {
                return Err(format!("call withTimestampField before {}", method.name));
            }
            _ => return Err(method.unknown(&METHODS)),
        }
        Ok(())
    }

    /// One of `BaseWindowedBolt`'s `Count` and `Duration`.
    fn extent(&self, reference: &Value) -> Result<Extent, String> {
        const UNITS: [(&str, u64); 5] =
            [("MILLISECONDS", 1), ("SECONDS", 1000), ("MINUTES", 60_000), ("HOURS", 3_600_000), ("DAYS", 86_400_000)];
        let object = self.objects.find(reference)?;
        let (amount, unit): (u64, String) = match (object.storm_class(), object.factory.as_deref()) {
            (Some("BaseWindowedBolt$Count"), _) => return object.take("[5]").map(|(tuples,)| Extent::Tuples(tuples)),
            (Some("BaseWindowedBolt$Duration"), None) => object.take("[5, SECONDS]")?,
            (Some("BaseWindowedBolt$Duration"), Some(unit)) => {
                (object.take::<(_,)>("[5]")?.0, unit.replace("of", "milliseconds"))
            }
            _ => return Err(object.cannot_run("a window takes BaseWindowedBolt$Count and BaseWindowedBolt$Duration")),
        };
        let known = UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&unit));
        known
            .map(|(_, millis)| Extent::Millis(amount.saturating_mul(millis)))
            .ok_or_else(|| format!("no unit {unit}; {}", suggestion(&unit, UNITS.map(|unit| unit.0))))
    }
}
