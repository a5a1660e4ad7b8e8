//! From a file's components and streams to a topology that has been checked.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use gale_engine::{Component, DEFAULT_STREAM, Grouping, Kind, Topology, suggestion};
use serde::Deserialize;

use crate::file::{GroupingDef, GroupingType, Placed, StreamDef};
use crate::java::Translator;
use crate::object::{Object, Objects};
use crate::{Built, Error, Flux, Options, Surroundings, elpaco};

/// Storm's classes for a shuffle.
pub(crate) const SHUFFLES: [&str; 2] = ["ShuffleGrouping", "LoadAwareShuffleGrouping"];

impl Flux {
    /// Makes its topology, and checks all that can be checked without running it.
    pub fn build(&self, surroundings: Surroundings) -> Result<Built, Error> {
        let in_file = |problem: &dyn std::fmt::Display| Error(format!("{}: {problem}", self.path.display()));
        let options = Options::deserialize(&surroundings.conf).map_err(|error| in_file(&error))?;
        if let Some(class) = options.serializer.filter(|class| !class.ends_with(".JsonSerializer")) {
            return Err(in_file(&format!("the Java class {class} cannot run here; have the children speak JSON")));
        }
        let (objects, mut registry) = (Objects(&self.components), crate::registry(surroundings.registry.clone()));

        let mut selections = self.spouts.iter().filter(|spout| spout.it.class_name == elpaco::SPOUT);
        let (first, second) = (selections.next(), selections.next());
        second.map_or(Ok(()), |spout| {
            Err(spout.error("a topology has one ReadTracks; list several selections in its file"))
        })?;
        let fed = self.fed();
        let fed = Vec::from_iter(self.bolts.iter().map(|bolt| &bolt.it).filter(|bolt| fed.contains(&bolt.id)));
        let job = first
            .map(|spout| {
                elpaco::prepare(&spout.it, &fed, objects, &surroundings).map_err(|problem| blame(spout, &problem))
            })
            .transpose()?;
        let mut topology = job.as_ref().map_or_else(
            || Topology { config: surroundings.engine.clone(), ..Topology::new("") },
            |job| job.topology.clone(),
        );
        let stem = || self.path.file_stem().unwrap_or_default().to_string_lossy().replace(['.', ':', '\\'], "-");
        topology.name = options.name.or(self.name.clone()).unwrap_or_else(stem);

        let beside = std::path::absolute(&self.path).map_err(|error| in_file(&error))?.with_file_name("");
        let folder = surroundings
            .resources
            .or(Some(beside.join("resources")).filter(|folder| folder.is_dir()))
            .unwrap_or(beside);
        let translator = Translator {
            objects,
            registry: &registry,
            conf: &surroundings.conf,
            folder: Path::new(&folder),
            tasks_max: options.tasks_max,
        };
        self.wire(&mut topology, &translator)?;
        if let Some(job) = &job {
            registry.extend(job.registry.clone());
        }
        if let Err(error) = topology.validate().and_then(|()| registry.check(&topology)) {
            let (problem, mut all) = (error.to_string(), self.spouts.iter().chain(&self.bolts));
            let culprit = all.find(|object| problem.starts_with(&format!("component {:?}:", object.it.id)));
            return Err(culprit.map_or_else(|| in_file(&problem), |object| object.error(&problem)));
        }
        Ok(match job {
            Some(mut job) => {
                (job.topology, job.registry) = (topology, registry);
                Built::Job(Box::new(job))
            }
            None => Built::Plain(Box::new((topology, registry))),
        })
    }

    /// The ids that a stream goes to.
    fn fed(&self) -> HashSet<&String> {
        self.streams.iter().map(|stream| &stream.it.to).collect()
    }

    /// Adds the file's components and streams to `topology`, which has a selection's chain or nothing.
    fn wire(&self, topology: &mut Topology, translator: &Translator) -> Result<(), Error> {
        let (chain, fed) = (topology.clone(), self.fed());
        let mut positions = HashMap::<_, _>::from_iter(chain.components.iter().map(|component| &component.id).zip(0..));
        let all = self
            .spouts
            .iter()
            .map(|spout| (spout, Kind::Spout))
            .chain(self.bolts.iter().map(|bolt| (bolt, Kind::Bolt)));
        for (placed @ Placed { it: object, .. }, kind) in all {
            if let Some(id) = elpaco::member(&chain, object) {
                let position = positions[&id];
                object.parallelism.inspect(|&tasks| topology.components[position].parallelism = tasks.get());
                positions.insert(&object.id, position);
            } else if kind == Kind::Bolt && !fed.contains(&object.id) {
                tracing::warn!("{}: no stream goes to {}, so it is left out", placed.place, object.id);
            } else {
                positions.insert(&object.id, topology.components.len());
                let add = if kind == Kind::Spout { Topology::spout } else { Topology::bolt };
                translator
                    .translate(object, add(topology, &object.id, &object.class_name))
                    .map_err(|problem| blame(placed, &problem))?;
            }
        }
        for stream @ Placed { it: StreamDef { from, to, grouping, .. }, .. } in &self.streams {
            let find = |id: &String| {
                let known = || topology.components.iter().map(|component| &component.id);
                positions.get(id).copied().ok_or_else(|| {
                    stream.error(format!(
                        "no spout, and no bolt with an input, is called {id:?}; {}",
                        suggestion(id, known())
                    ))
                })
            };
            let (source, target) = (find(from)?, find(to)?);
            let from = topology.components[source].id.clone();
            match chain.components.get(target) {
                Some(member) if member.inputs.iter().any(|input| input.from == from) => continue,
                Some(_) => return Err(stream.error(format!("{to} is wired by its selection; remove this stream"))),
                None => {}
            }
            let (name, grouping) = (
                grouping.stream_id.as_deref().unwrap_or(DEFAULT_STREAM),
                resolve(grouping, translator).map_err(|problem| stream.error(problem))?,
            );
            // Storm's default key is the first field.
            let first =
                || topology.components[source].streams.iter().find(|stream| stream.name == name)?.fields.first();
            let grouping =
                if grouping == Grouping::PartialKey(Vec::new()) { Grouping::partial_key(first()) } else { grouping };
            topology.components[target].input_stream(&from, name, grouping);
            check_last_input(&topology.components[source], &topology.components[target])
                .map_err(|error| stream.error(error))?;
        }
        Ok(())
    }
}

fn blame(object: &Placed<Object>, problem: &str) -> Error {
    object.error(format!("{}: {problem}", object.it.id))
}

/// Checks one stream alone, so that an error can have its line.
fn check_last_input(source: &Component, target: &Component) -> Result<(), gale_engine::Error> {
    let mut pair = Topology::new("pair");
    pair.spout(&source.id, "").streams = source.streams.clone();
    let bolt = pair.bolt(if source.id == target.id { format!("{} ", target.id) } else { target.id.clone() }, "");
    (bolt.kind, bolt.inputs) = (target.kind, Vec::from_iter(target.inputs.last().cloned()));
    pair.validate()
}

fn resolve(grouping: &GroupingDef, Translator { objects, registry, .. }: &Translator) -> Result<Grouping, String> {
    Ok(match (&grouping.r#type, &grouping.custom_class) {
        (GroupingType::Shuffle, _) => Grouping::Shuffle,
        (GroupingType::LocalOrShuffle, _) => Grouping::LocalOrShuffle,
        (GroupingType::Fields, _) => {
            Grouping::Fields(grouping.args.clone().ok_or("a FIELDS grouping needs its fields, as in args: [word]")?)
        }
        (GroupingType::All, _) => Grouping::All,
        (GroupingType::Global, _) => Grouping::Global,
        (GroupingType::None, _) => Grouping::None,
        (GroupingType::Direct, _) => Grouping::Direct,
        (GroupingType::Custom, None) => return Err("a CUSTOM grouping needs its customClass".to_owned()),
        (GroupingType::Custom, Some(custom)) => match (custom.storm_class(), objects.native_arguments(custom)?) {
            (_, args) if registry.has_grouping(&custom.class_name) => {
                Grouping::Custom { class: custom.class_name.clone(), args }
            }
            (Some("PartialKeyGrouping"), serde_json::Value::Null) => Grouping::PartialKey(Vec::new()),
            (Some("PartialKeyGrouping"), fields) => {
                Grouping::PartialKey(Vec::deserialize(fields).map_err(|error| format!("its fields: {error}"))?)
            }
            (Some(class), _) if SHUFFLES.contains(&class) => Grouping::Shuffle,
            _ => {
                return Err(
                    custom.cannot_run("use a DIRECT grouping and choose the task when you emit, or port it to Rust")
                );
            }
        },
    })
}
