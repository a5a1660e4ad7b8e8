//! Storm-style settings, from `--config` and `-c`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow};
use gale_elpaco::Limits;
use gale_engine::{Config, suggestion};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Usage;

pub(crate) struct Settings {
    pub engine: Config,
    pub select: Limits,
    pub reference: gale_reference::Options,
}

/// Parses `NAME=VALUE`.
pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl Settings {
    pub fn new(file: Option<&Path>, overrides: &[(String, String)]) -> anyhow::Result<Self> {
        let mut map = file.map(read).transpose()?.unwrap_or_default();
        for (key, value) in overrides {
            // As in Storm, a value is JSON if it can be, and else text.
            map.insert(key.clone(), serde_json::from_str(value).unwrap_or_else(|_| value.as_str().into()));
        }
        let mut known = Vec::new();
        let settings = Self {
            engine: section(&map, &mut known)?,
            select: section(&map, &mut known)?,
            reference: section(&map, &mut known)?,
        };
        for key in map.keys().filter(|key| !known.contains(key)) {
            // A Storm file has many keys for things that Gale does not need, but Gale's own are all known.
            let problem = format!("the setting {key} has no effect; {}", suggestion(key, &known));
            if key.starts_with("gale.") {
                return Err(Usage(problem).into());
            }
            tracing::warn!("{problem}");
        }
        Ok(settings)
    }
}

fn read(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let read = || {
        let map: Option<_> = serde_saphyr::from_reader(File::open(path)?).map_err(|error| {
            let problem = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            anyhow!("{problem}; write one `key: value` on each line")
        })?;
        anyhow::Ok(map.unwrap_or_default())
    };
    read().with_context(|| path.display().to_string())
}

/// The settings that `T` has, whose keys are added to `known`.
fn section<T: Default + Serialize + DeserializeOwned>(
    map: &Map<String, Value>,
    known: &mut Vec<String>,
) -> anyhow::Result<T> {
    known.extend(
        serde_json::from_value::<Map<_, _>>(serde_json::to_value(T::default())?)?.into_iter().map(|(key, _)| key),
    );
    // One at a time, so that the error can name its key.
    for (key, value) in map {
        T::deserialize(&Map::from_iter([(key.clone(), value.clone())]))
            .map_err(|error| Usage(format!("{key}: {error}")))?;
    }
    Ok(T::deserialize(map)?)
}
