//! Files of JSON in which Gale keeps what it has learnt.

use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const FORMAT: u64 = 1;
const BYTES_MAX: u64 = 512 << 20;

/// What was saved under the name `kind`, or the default if there is no such file.
pub fn load<T: DeserializeOwned + Default>(path: &Path, kind: &str) -> anyhow::Result<T> {
    let read = || {
        let file = match std::fs::File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
            file => BufReader::new(file?.take(BYTES_MAX)),
        };
        let mut all = serde_json::from_reader(file).unwrap_or(Value::Null);
        let format = all[format!("gale_{kind}")]
            .as_u64()
            .with_context(|| format!("it is no whole file of Gale's {kind}; name another, or delete it"))?;
        ensure!(format == FORMAT, "it has format {format}, and this Gale knows {FORMAT}; use a newer one");
        T::deserialize(all[kind].take()).context("it is damaged; delete it")
    };
    read().with_context(|| path.display().to_string())
}

/// A crash leaves the old file or the new one.
pub fn save(path: &Path, kind: &str, contents: &impl Serialize) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&file, json!({format!("gale_{kind}"): FORMAT, kind: contents}).to_string())?;
        file.as_file().sync_data()?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| path.display().to_string())
}
