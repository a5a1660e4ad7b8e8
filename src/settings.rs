//! Storm-style settings, from `--config`, `-c` and a Flux file.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow};
use gale_elpaco::Limits;
use gale_engine::Config;
use gale_flux::{Conf, Flux};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Usage;

/// Keys that start so are Storm's or Gale's, and not an application's own.
const SYSTEM_PREFIXES: [&str; 7] = ["gale.", "topology.", "storm.", "nimbus.", "supervisor.", "worker.", "ui."];
/// A key that is this like a known one is taken for a slip.
const SLIP_LIKENESS: f64 = 0.8;

/// What `--parallelism` does, for a file of settings.
#[derive(Clone, Default, serde::Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sizes {
    #[serde(rename = "gale.parallelism")]
    pub parallelism: std::collections::BTreeMap<String, usize>,
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub engine: Config,
    pub select: Limits,
    pub reference: gale_reference::Options,
    pub cluster: gale_cluster::Settings,
    pub placement: gale_cluster::Placement,
    pub control: gale_control::Settings,
    pub care: gale_control::care::Settings,
    pub machine: gale_hw::Settings,
    pub costs: crate::profile::Costs,
    pub sizes: Sizes,
    given: Conf,
}

/// Parses `NAME=VALUE`.
pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Those of the command line.
pub(crate) fn gather(file: Option<&Path>, overrides: &[(String, String)]) -> anyhow::Result<Conf> {
    let mut conf =
        file.map(|file| read::<Conf>(file, "write one `key: value` on each line")).transpose()?.unwrap_or_default();
    for (key, value) in overrides {
        // As in Storm, a value is JSON if it can be, and else text.
        conf.insert(key.clone(), serde_json::from_str(value).unwrap_or_else(|_| value.as_str().into()));
    }
    Ok(conf)
}

/// A YAML file, which may be empty.
pub(crate) fn read<T: Default + DeserializeOwned>(path: &Path, way_out: &str) -> anyhow::Result<T> {
    let read = || {
        let map: Option<_> = serde_saphyr::from_reader(File::open(path)?).map_err(|error| {
            let problem = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            anyhow!("{problem}; {way_out}")
        })?;
        anyhow::Ok(map.unwrap_or_default())
    };
    read().with_context(|| path.display().to_string())
}

/// A meter's address or command may have one, so the text that an error quotes is left out.
fn without_passwords(key: &str, mut problem: String) -> String {
    if let Some((first, last)) = problem.find('"').zip(problem.rfind('"')).filter(|_| key == "gale.meters") {
        problem.replace_range(first..=last, "\"...\"");
    }
    problem
}

struct Reader<'a> {
    conf: Conf,
    flux: Option<&'a Flux>,
    known: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(conf: &Conf, flux: Option<&'a Flux>) -> anyhow::Result<Self> {
        anyhow::ensure!(
            !conf.get("gale.meters").is_some_and(|meters| meters.is_string()),
            "gale.meters must be a list; after -c, write it as JSON"
        );
        Ok(Self {
            conf: conf.clone().into_iter().filter(|(_, value)| !value.is_null()).collect(),
            flux,
            known: Vec::new(),
        })
    }

    /// An error on the command line is one of usage.
    fn error(&self, key: &str, problem: String) -> anyhow::Error {
        match self.flux.and_then(|flux| flux.place_of(key, &self.conf[key])) {
            Some(place) => anyhow!("{place}: {problem}"),
            None => Usage(problem).into(),
        }
    }

    /// The settings that `T` has, whose keys are then known.
    fn section<T: Default + Serialize + DeserializeOwned>(&mut self) -> anyhow::Result<T> {
        self.known.extend(
            serde_json::from_value::<Conf>(serde_json::to_value(T::default())?)?.into_iter().map(|(key, _)| key),
        );
        // One at a time, so that the error can name its key.
        for (key, value) in &self.conf {
            T::deserialize(&Conf::from_iter([(key.clone(), value.clone())]))
                .map_err(|error| self.error(key, format!("{key}: {}", without_passwords(key, error.to_string()))))?;
        }
        Ok(T::deserialize(&self.conf)?)
    }

    /// A Storm file has many keys for things that Gale does not need, but Gale's own are all known.
    fn report_unknown_keys(&self) -> anyhow::Result<()> {
        for key in self.conf.keys().filter(|key| !self.known.contains(key)) {
            let likeness = |known: &&String| strsim::normalized_damerau_levenshtein(key, known);
            let (nearest, is_own) =
                (self.known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))), key.starts_with("gale."));
            let hint = nearest
                .filter(|nearest| is_own || likeness(nearest) >= SLIP_LIKENESS)
                .map(|nearest| format!("; did you mean {nearest:?}?"));
            let is_for_children = self.flux.is_some_and(Flux::has_children)
                && !SYSTEM_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
            let is_for_kafka = self.flux.is_some() && key == "topic";
            let problem =
                self.error(key, format!("the setting {key} has no effect{}", hint.as_deref().unwrap_or(" in Gale")));
            if is_own {
                return Err(problem);
            } else if hint.is_some() || !(is_for_children || is_for_kafka) {
                tracing::warn!("{problem}");
            }
        }
        Ok(())
    }
}

/// Keeps this process to its cores, and pins its threads if that is wanted. It must not have started any.
pub(crate) fn take_cores(conf: &Conf) -> anyhow::Result<()> {
    let machine = Reader::new(conf, None)?.section::<gale_hw::Settings>()?;
    machine.confine().map_err(|error| Usage(format!("{error:#}")))?;
    machine.pinning()?.into_iter().for_each(gale_engine::pin_threads);
    Ok(())
}

impl Settings {
    /// `conf` includes the settings of the Flux file, if there is one.
    pub fn new(conf: &Conf, flux: Option<&Flux>, is_for_cluster: bool) -> anyhow::Result<Self> {
        let mut reader = Reader::new(conf, flux)?;
        for key in ["gale.cores", "gale.threads.pinned"] {
            if let Some(place) = flux.zip(reader.conf.get(key)).and_then(|(flux, value)| flux.place_of(key, value)) {
                anyhow::bail!("{place}: {key} is a setting of the machine; give it with -c or --config");
            }
        }
        let (engine, select, cluster, control, machine) =
            (reader.section()?, reader.section()?, reader.section()?, reader.section()?, reader.section()?);
        let (care, costs, sizes) = (reader.section()?, reader.section()?, reader.section()?);
        let (before, placement) = (reader.known.len(), reader.section()?);
        for key in reader.known[before..].iter().filter(|&key| !is_for_cluster && reader.conf.contains_key(key)) {
            tracing::warn!("{}", reader.error(key, format!("the setting {key} has no effect without a cluster")));
        }
        let reference = if flux.is_none() { reader.section()? } else { Default::default() };
        if let Some(flux) = flux {
            reader.section::<gale_flux::Options>()?;
            flux.has_children().then(|| reader.section::<gale_multilang::Options>()).transpose()?;
        }
        reader.report_unknown_keys().map(|()| Self {
            engine,
            select,
            reference,
            cluster,
            placement,
            control,
            care,
            machine,
            costs,
            sizes,
            given: reader.conf,
        })
    }

    /// Those that the APIs show: Gale's and Storm's own that have a value, and no application's.
    pub fn shown(&self) -> serde_json::Value {
        let all = [json!(self.engine), json!(self.cluster), json!(self.control)]
            .into_iter()
            .filter_map(|section| Conf::deserialize(section).ok());
        all.flatten().filter(|(_, value)| !value.is_null()).collect()
    }

    /// Whether the user has set `key`.
    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }
}
