//! What the arguments of files' sources and sinks have in common.

use std::path::{Path, PathBuf};

use gale_engine::{Component, ComponentError, Context};
use serde::de::DeserializeOwned;
use serde_json::json;

/// Whether it names standard input or output.
pub fn is_standard(path: impl AsRef<Path>) -> bool {
    ["-", "/dev/stdin", "/dev/stdout"].iter().any(|name| path.as_ref() == Path::new(name))
}

/// The file that a source or a sink names.
pub(crate) fn path(component: &Component) -> Option<&str> {
    component.args.as_str().or(component.args["path"].as_str())
}

/// A lone text is the `path`.
pub(crate) fn parse<T: DeserializeOwned>(component: &Component) -> Result<T, String> {
    let args = match &component.args {
        path if path.is_string() => &json!({"path": path}),
        none if none.is_null() => &json!({}),
        others => others,
    };
    T::deserialize(args).map_err(|error| format!("its arguments: {error}"))
}

pub(crate) fn of<T: DeserializeOwned>(context: &Context) -> gale_engine::Result<T> {
    parse(context.component()).map_err(ComponentError::fatal)
}

/// The files that a name or a glob stands for.
pub(crate) fn files(path: &str) -> Result<Vec<PathBuf>, String> {
    if is_standard(path) || Path::new(path).exists() {
        return Ok(vec![path.into()]);
    }
    let found = glob::glob(path).map_err(|error| format!("{path}: {error}"))?.collect::<Result<Vec<_>, _>>();
    let found = found.map_err(|error| error.to_string())?;
    if found.is_empty() { Err(format!("{path}: there is no such file; check the name")) } else { Ok(found) }
}

/// This task's share of them.
pub(crate) fn own_files(path: &str, context: &Context) -> gale_engine::Result<Vec<PathBuf>> {
    let (all, tasks) = (files(path).map_err(ComponentError::fatal)?, context.tasks_of(&context.component().id)?.len());
    Ok(all.into_iter().skip(context.task_index()).step_by(tasks).collect())
}

/// An error with a file, which no replay would mend.
pub(crate) fn in_file(path: &Path, problem: impl std::fmt::Display) -> ComponentError {
    ComponentError::fatal(format!("{}: {problem}", path.display()))
}
