//! A line for each tuple, as text or as JSON, at the end of a file or on standard output.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use gale_engine::{BatchBolt, Component, Context, Input, Output, Result, ValueRef};
use serde::Deserialize;

use crate::arguments::{self, in_file, is_standard};

pub(crate) const LINES: &str = "WriteLines";
pub(crate) const JSON_LINES: &str = "WriteJsonLines";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Args {
    path: PathBuf,
}

pub(crate) fn describe(component: &mut Component) -> Result<(), String> {
    arguments::parse::<Args>(component).map(drop)
}

pub(crate) struct WriteLines {
    path: PathBuf,
    /// `None` for standard output.
    file: Option<File>,
    /// For JSON, the fields of each input.
    fields: Option<HashMap<(String, String), Vec<String>>>,
    text: Vec<u8>,
}

/// The fields of each of the component's inputs, by its source and its stream.
pub(crate) fn input_fields(context: &Context) -> HashMap<(String, String), Vec<String>> {
    let inputs = context.component().inputs.iter().filter_map(|input| {
        let source = context.topology().components.iter().find(|source| source.id == input.from)?;
        let stream = source.streams.iter().find(|stream| stream.name == input.stream)?;
        Some(((input.from.clone(), input.stream.clone()), stream.fields.clone()))
    });
    inputs.collect()
}

impl WriteLines {
    pub fn new(context: &Context) -> Result<Self> {
        let Args { path } = arguments::of(context)?;
        let open = || {
            // If it could read a pipe too, it would never learn that the other reader has left.
            let (mut file, mut last) = (File::options().append(true).create(true).open(&path)?, *b"\n");
            // A crash may have cut the last line short, and the next must not be joined to it.
            if let (Some(end), 0) = (file.metadata()?.len().checked_sub(1), context.task_index()) {
                File::open(&path)?.read_exact_at(&mut last, end)?;
            }
            file.write_all(if last == *b"\n" { b"" } else { b"\n" }).map(|()| file)
        };
        let file = (!is_standard(&path)).then(open).transpose().map_err(|error: io::Error| in_file(&path, error))?;
        let fields = (context.component().class == JSON_LINES).then(|| input_fields(context));
        Ok(Self { path, file, fields, text: Vec::new() })
    }
}

impl BatchBolt for WriteLines {
    fn execute(&mut self, Input { batch, source, .. }: &Input, _: &mut Output) -> Result {
        let (names, text) =
            (self.fields.as_ref().map(|all| &all[&(source.from.clone(), source.stream.clone())]), &mut self.text);
        text.clear();
        for row in batch.ranges().iter().cloned().flatten() {
            let values = batch.columns().iter().map(|column| column.get(row as usize));
            match names {
                Some(names) => ValueRef::write_json_map(names.iter().map(String::as_str).zip(values), text),
                None => values.enumerate().for_each(|(position, value)| {
                    text.extend((position > 0).then_some(b'\t'));
                    match value {
                        // Text that would pass for more lines or values is quoted.
                        ValueRef::Str(plain)
                            if !plain.contains(|c| c == '\n' || (c == '\t' && batch.columns().len() > 1)) =>
                        {
                            text.extend_from_slice(plain.as_bytes())
                        }
                        other => other.write_json(text),
                    }
                }),
            }
            text.push(b'\n');
        }
        // One write keeps the lines of several tasks apart.
        let written = match &mut self.file {
            Some(file) => file.write_all(text),
            None => io::stdout().write_all(text),
        };
        written.map_err(|error| in_file(&self.path, format!("cannot write it: {error}")))
    }

    fn finish(&mut self, _: &mut Output) -> Result {
        let regular = self.file.as_ref().filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file()));
        regular
            .map_or(Ok(()), File::sync_data)
            .map_err(|error| in_file(&self.path, format!("cannot write it: {error}")))
    }
}
