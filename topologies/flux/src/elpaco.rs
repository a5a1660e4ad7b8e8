//! A selection within a Flux file. Its spout brings the whole chain, which the file may name and subscribe to.

use std::path::PathBuf;

use gale_elpaco::{Destination, Job, PreparedJob, Selections};
use gale_engine::Topology;
use serde::Deserialize;

use crate::Surroundings;
use crate::object::{Object, Objects};

pub(crate) const SPOUT: &str = "ReadTracks";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Args {
    selection: String,
    inputs: Vec<PathBuf>,
    out: Option<PathBuf>,
    #[serde(default)]
    replace: bool,
    #[serde(default)]
    watch: bool,
}

/// `fed` are the bolts that a stream goes to. Candidates become tuples only if one of those is no link of the chain.
pub(crate) fn prepare(
    spout: &Object,
    fed: &[&Object],
    objects: Objects,
    surroundings: &Surroundings,
) -> Result<PreparedJob, String> {
    let example = "properties: [{name: selection, value: ds-phi-pi}, {name: inputs, value: [tracks/]}]";
    let args = Args::deserialize(objects.native_arguments(spout)?)
        .map_err(|error| format!("its arguments: {error}; write them as in {example}"))?;
    let Args { selection, inputs, out, replace, watch: watches } = args;
    let (out, config, limits) =
        (out.map(|path| Destination::plain(path, replace)), surroundings.engine.clone(), surroundings.limits.clone());
    let prepare = || {
        let selections = Selections::find(&selection)?;
        let chain = Job { selections: selections.clone(), ..Job::default() }.outline()?.topology;
        let publishes = fed.iter().any(|bolt| member(&chain, bolt).is_none());
        Job { selections, inputs, watches, out, publishes, config, limits, ..Job::default() }.prepare()
    };
    prepare().map_err(|error| error.to_string().replace("pass --force", "add `replace: true`"))
}

/// The id of the component of `chain` that a class such as `GroupEvents` or `AddPions` stands for.
pub(crate) fn member(chain: &Topology, object: &Object) -> Option<String> {
    let ids = chain.components.iter().map(|component| &component.id);
    ids.into_iter().find(|id| id.replace('-', "").eq_ignore_ascii_case(&object.class_name.replace('-', ""))).cloned()
}
