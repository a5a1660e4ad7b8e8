//! From a submitted jar and `StormTopology` to a folder with a Flux file.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value as Json, json};

use super::value::Value;

pub(super) const JAR_BYTES_MAX: u64 = 1 << 30;

/// Puts the jar's `resources/` into `folder`.
pub(super) fn unpack(jar: &File, folder: &Path) -> anyhow::Result<()> {
    let (mut archive, mut room) = (zip::ZipArchive::new(jar).context("its jar")?, JAR_BYTES_MAX);
    std::fs::create_dir(folder.join("resources"))?;
    for position in 0..archive.len() {
        let entry = archive.by_index(position).context("its jar")?;
        let (name, mode) = (entry.name().context("its jar")?.into_owned(), entry.unix_mode().unwrap_or(0));
        if name.starts_with("resources/") && !entry.is_dir() {
            ensure!(!entry.is_symlink(), "{name:?} in its jar is not a plain file");
            let written =
                gale_cluster::bundle::write_within(folder, Path::new(&name), mode, std::io::Read::take(entry, room))?;
            room = room
                .checked_sub(written + 1)
                .with_context(|| format!("its jar unpacks to over {} MiB", JAR_BYTES_MAX >> 20))?;
        }
    }
    Ok(())
}

fn conf(json: &Value) -> anyhow::Result<Map<String, Json>> {
    Ok(if json.bytes().is_empty() { None } else { serde_json::from_slice(json.bytes()).context("its settings")? }
        .unwrap_or_default())
}

fn names(list: &Value) -> Vec<String> {
    list.items().iter().map(Value::text).collect()
}

fn component((id, spec): &(Value, Value), class: &str) -> anyhow::Result<Json> {
    let (id, shell, common) = (id.text(), &spec[1][2], &spec[2]);
    let java =
        Some(spec[1][3][1].text()).filter(|class| !class.is_empty()).unwrap_or("a serialised Java object".to_owned());
    ensure!(shell.is_present(), "{id}: {java} cannot run here, since there is no JVM; run it as a multilang child");
    let streams = common[2]
        .entries()
        .iter()
        .map(|(name, info)| json!({"name": "setNamedStream", "args": [name.text(), names(&info[1])]}));
    let settings = conf(&common[4])
        .context(id.clone())?
        .into_iter()
        .map(|(key, value)| json!({"name": "addComponentConfig", "args": [key, value]}));
    Ok(json!({
        "id": id, "className": format!("org.apache.storm.flux.wrappers.{class}"), "constructorArgs": [[shell[1].text(), shell[2].text()]],
        "configMethods": Vec::from_iter(streams.chain(settings)), "parallelism": common[3].count().unwrap_or(1).max(1),
    }))
}

fn stream(to: &Value, (source, grouping): &(Value, Value)) -> anyhow::Result<Json> {
    let kinds = [(1, "FIELDS"), (2, "SHUFFLE"), (3, "ALL"), (4, "NONE"), (5, "DIRECT"), (8, "LOCAL_OR_SHUFFLE")];
    let Some((_, kind)) = kinds.iter().find(|(field, _)| grouping[*field].is_present()) else {
        bail!("{}: a custom grouping cannot run here, since there is no JVM; use a direct one", to.text())
    };
    Ok(
        json!({"from": source[1].text(), "to": to.text(), "grouping": {"type": kind, "streamId": source[2].text(), "args": names(&grouping[1])}}),
    )
}

pub(super) fn flux(name: &str, settings: &Value, topology: &Value) -> anyhow::Result<Json> {
    ensure!(topology[4].items().is_empty(), "a worker hook cannot run here, since there is no JVM");
    let all = |field: i16, class| {
        topology[field].entries().iter().map(|entry| component(entry, class)).collect::<anyhow::Result<Vec<_>>>()
    };
    let streams =
        topology[2].entries().iter().flat_map(|(to, bolt)| bolt[2][1].entries().iter().map(|input| stream(to, input)));
    let mut config = conf(settings)?;
    // These would have nimbus use its own rights for something else than running the topology.
    config.retain(|key, _| !gale_cluster::Settings::is_of_installation(key));
    config.remove("topology.name");
    Ok(json!({
        "name": name, "config": config, "spouts": all(1, "spouts.FluxShellSpout")?, "bolts": all(2, "bolts.FluxShellBolt")?,
        "streams": streams.collect::<anyhow::Result<Vec<_>>>()?,
    }))
}
