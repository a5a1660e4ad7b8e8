//! A Flux file as it is written, joined with those that it includes.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::object::Object;
use crate::{Conf, Error, Substitutions};

/// Some part of a file, and where it is.
pub(crate) struct Placed<T> {
    pub place: String,
    pub it: T,
}

impl<T> Placed<T> {
    fn new(spanned: Spanned<T>, file: &Path) -> Self {
        Self { place: format!("{}:{}", file.display(), spanned.referenced.line()), it: spanned.value }
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error(format!("{}: {problem}", self.place))
    }
}

type List<T> = Option<Vec<Spanned<T>>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    name: Option<String>,
    config: Option<BTreeMap<String, Spanned<Value>>>,
    includes: List<Include>,
    components: List<Object>,
    spouts: List<Object>,
    bolts: List<Object>,
    streams: List<StreamDef>,
    worker_hooks: List<Object>,
    topology_source: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Include {
    file: String,
    #[serde(default)]
    resource: bool,
    #[serde(default)]
    r#override: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StreamDef {
    #[serde(rename = "name")]
    _name: Option<String>,
    pub from: String,
    pub to: String,
    pub grouping: GroupingDef,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct GroupingDef {
    pub r#type: GroupingType,
    pub stream_id: Option<String>,
    pub args: Option<Vec<String>>,
    pub custom_class: Option<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum GroupingType {
    Shuffle,
    LocalOrShuffle,
    Fields,
    All,
    Global,
    None,
    Direct,
    Custom,
}

/// A Flux file, with those that it includes.
pub struct Flux {
    pub(crate) path: PathBuf,
    pub(crate) name: Option<String>,
    config: BTreeMap<String, Placed<Value>>,
    pub(crate) components: Vec<Placed<Object>>,
    pub(crate) spouts: Vec<Placed<Object>>,
    pub(crate) bolts: Vec<Placed<Object>>,
    pub(crate) streams: Vec<Placed<StreamDef>>,
}

impl Flux {
    /// Reads one.
    pub fn read(path: &Path, substitutions: &Substitutions) -> Result<Self, Error> {
        let (mut flux, includes) = Self::read_one(path, substitutions)?;
        for include in includes {
            let found = Self::read_one(&locate(&include.it, path), substitutions);
            let (more, deeper) = found.map_err(|error| include.error(error))?;
            deeper.iter().for_each(|deeper| {
                tracing::warn!("{}: this has no effect, since includes go one level deep", deeper.place)
            });
            flux.include(more, include.it.r#override);
        }
        Ok(flux)
    }

    fn read_one(path: &Path, substitutions: &Substitutions) -> Result<(Self, Vec<Placed<Include>>), Error> {
        // Otherwise a field that is called `y` or `n` would be a truth value.
        let options = serde_saphyr::options! { strict_booleans: true };
        let written: Option<Written> = serde_saphyr::from_str_with_options(&substitutions.apply(path)?, options)
            .map_err(|error| {
                let problem = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
                Error(format!("{}{line}: {problem}", path.display()))
            })?;
        let Written { name, config, includes, components, spouts, bolts, streams, worker_hooks, topology_source } =
            written.unwrap_or_default();
        fn placed<T>(list: List<T>, path: &Path) -> Vec<Placed<T>> {
            list.into_iter().flatten().map(|spanned| Placed::new(spanned, path)).collect()
        }
        if let Some(source) = topology_source.map(|source| Placed::new(source, path)) {
            let class = source.it["className"].as_str().unwrap_or_default();
            return Err(source.error(format!("the Java class {class} cannot run here; write the spouts, bolts and streams that it builds in this file")));
        }
        if let Some(hook) = placed(worker_hooks, path).first() {
            return Err(hook.error(format!(
                "the Java class {} cannot run here; do a hook's work before and after gale run",
                hook.it.class_name
            )));
        }
        let config = config.into_iter().flatten().map(|(key, value)| (key, Placed::new(value, path))).collect();
        let [components, spouts, bolts] = [components, spouts, bolts].map(|objects| placed(objects, path));
        for objects in [&components, &spouts, &bolts] {
            let mut ids = HashSet::new();
            if let Some(object) = objects.iter().find(|object| object.it.id.is_empty() || !ids.insert(&object.it.id)) {
                return Err(object.error(format!("its id, {:?}, is missing or taken; give each its own", object.it.id)));
            }
        }
        let flux =
            Self { path: path.to_owned(), name, config, components, spouts, bolts, streams: placed(streams, path) };
        Ok((flux, placed(includes, path)))
    }

    fn include(&mut self, other: Self, overrides: bool) {
        self.name = if overrides { other.name.or(self.name.take()) } else { self.name.take().or(other.name) };
        for (key, value) in other.config {
            if overrides || !self.config.contains_key(&key) {
                self.config.insert(key, value);
            }
        }
        for (ours, theirs) in
            [(&mut self.components, other.components), (&mut self.spouts, other.spouts), (&mut self.bolts, other.bolts)]
        {
            for object in theirs {
                match ours.iter_mut().find(|known| known.it.id == object.it.id) {
                    Some(known) if overrides => *known = object,
                    Some(_) => {}
                    None => ours.push(object),
                }
            }
        }
        self.streams.extend(other.streams);
    }

    /// Its `config`.
    pub fn conf(&self) -> Conf {
        self.config.iter().map(|(key, value)| (key.clone(), value.it.clone())).collect()
    }

    /// The file and the line at which `key` has this `value`, if it does.
    pub fn place_of(&self, key: &str, value: &Value) -> Option<&str> {
        self.config.get(key).filter(|written| written.it == *value).map(|written| &written.place[..])
    }

    /// Whether it has child processes, which may read any setting.
    pub fn has_children(&self) -> bool {
        self.spouts.iter().chain(&self.bolts).any(|object| crate::java::is_shell(&object.it))
    }
}

/// Flux looks for a file from the current folder, and for a resource from the top of the jar.
fn locate(Include { file, resource, .. }: &Include, includer: &Path) -> PathBuf {
    let (name, includer) = (
        Path::new(if *resource { file.trim_start_matches('/') } else { file }),
        std::path::absolute(includer).unwrap_or_default(),
    );
    let folders = includer.ancestors().skip(1).take(if *resource { usize::MAX } else { 1 });
    let mut places = (!resource).then(|| name.to_owned()).into_iter().chain(folders.map(|folder| folder.join(name)));
    places.find(|place| place.exists()).unwrap_or_else(|| name.to_owned())
}
