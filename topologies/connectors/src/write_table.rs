//! A row for each tuple, in any format that `select` writes. The file appears when the streams end.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use gale_elpaco::{Destination, OutputFile};
use gale_engine::{
    Batch, BatchBolt, Column, Component, ComponentError, Context, Input, Output, Result, ToValue, Value, ValueRef,
};
use gale_formats::Schema;
use serde::Deserialize;

use crate::arguments::{self, in_file};
use crate::read_table::Rows;
use crate::write_lines::input_fields;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Args {
    path: PathBuf,
    #[serde(default)]
    replace: bool,
    /// Fields that have fractions, although their first value may have none.
    #[serde(default)]
    reals: Vec<String>,
}

impl Args {
    fn destination(&self) -> Destination {
        Destination::plain(self.path.clone(), self.replace)
    }
}

pub(crate) fn describe(component: &mut Component) -> Result<(), String> {
    let checked = arguments::parse::<Args>(component)?.destination().check_table(&[]);
    if component.tasks.unwrap_or(component.parallelism) != 1 {
        return Err("one file has one writer; give it a parallelism of 1".to_owned());
    }
    component.tasks(1);
    checked.map(drop).map_err(|error| error.to_string().replace("pass --force", "add `replace: true`"))
}

pub(crate) struct WriteTable {
    destination: Destination,
    /// Each field's name, and once a tuple has come, an empty column of its type.
    names: Vec<String>,
    reals: Vec<String>,
    types: Option<Vec<Column>>,
    file: Option<OutputFile>,
    is_written: bool,
}

/// An empty column of the type that suits the first `value` of `column`.
fn type_of(column: &Column, value: ValueRef, is_real: bool) -> Column {
    let plain = |value: ValueRef| match value {
        ValueRef::Int(_) | ValueRef::Bool(_) if !is_real => Column::from(Vec::<i64>::new()),
        _ => Vec::<f64>::new().into(),
    };
    let list = |items| Column::list(vec![0].into(), items);
    match (column, value) {
        (Column::F32(_), _) => Vec::<f32>::new().into(),
        (_, ValueRef::Items(column, row)) => list(plain(column.items(row).next().unwrap_or(ValueRef::Null))),
        (_, ValueRef::List(items)) => list(plain(items.first().map_or(ValueRef::Null, Value::to_value))),
        _ => plain(value),
    }
}

/// The `values` as a column like `example`, or else the first that does not fit.
fn convert<'a>(values: &mut dyn Iterator<Item = ValueRef<'a>>, example: &Column) -> Result<Column, ValueRef<'a>> {
    let real = |value| match value {
        ValueRef::Float(number) => Ok(number),
        ValueRef::Int(number) => Ok(number as f64),
        ValueRef::Null => Ok(f64::NAN),
        other => Err(other),
    };
    let integer = |value| match value {
        ValueRef::Int(number) => Ok(number),
        ValueRef::Bool(truth) => Ok(truth.into()),
        other => Err(other),
    };
    Ok(match example {
        Column::List { values: example, .. } => {
            let (mut offsets, mut items) = (vec![0], Vec::new());
            for value in values {
                match value {
                    ValueRef::Items(column, row) => items.extend(column.items(row)),
                    ValueRef::List(list) => items.extend(list.iter().map(Value::to_value)),
                    other => return Err(other),
                }
                offsets.push(items.len() as u32);
            }
            Column::list(offsets.into(), convert(&mut items.into_iter(), example)?)
        }
        Column::I64(_) => values.map(integer).collect::<Result<Vec<_>, _>>()?.into(),
        Column::F32(_) => {
            values.map(|value| real(value).map(|number| number as f32)).collect::<Result<Vec<_>, _>>()?.into()
        }
        _ => values.map(real).collect::<Result<Vec<_>, _>>()?.into(),
    })
}

impl WriteTable {
    pub fn new(context: &Context) -> Result<Self> {
        let (args, mut inputs) = (
            arguments::of::<Args>(context)?,
            Vec::from_iter(HashSet::<Vec<String>>::from_iter(input_fields(context).into_values())),
        );
        if inputs.len() > 1 {
            return Err(in_file(&args.path, "its inputs have different fields; write each to a file of its own"));
        }
        if is_fed_by(context, crate::kafka::SPOUT) {
            let problem = "it is whole only at the end, so a crash would lose what Kafka has been told is done";
            return Err(in_file(&args.path, format!("{problem}; use WriteJsonLines")));
        }
        Ok(Self {
            destination: args.destination(),
            names: inputs.pop().unwrap_or_default(),
            reals: args.reals,
            types: None,
            file: None,
            is_written: false,
        })
    }

    fn write(&mut self, batch: &Batch) -> Result {
        let typed = |(column, name): (&Column, &String)| type_of(column, column.get(0), self.reals.contains(name));
        let types = self.types.get_or_insert_with(|| batch.columns().iter().zip(&self.names).map(typed).collect());
        let columns = batch.columns().iter().zip(&*types).zip(&self.names).map(|((column, example), name)| {
            convert(&mut (0..batch.len()).map(|row| column.get(row)), example).map_err(|value| {
                let way_out = match value {
                    ValueRef::Float(_) | ValueRef::Null => "but its first value was whole; list it in `reals`",
                    _ => "but a table holds numbers, or lists of them, of one kind; use WriteJsonLines",
                };
                in_file(
                    &self.destination.path,
                    format!("the field {name:?} holds {:.60}, {way_out}", value.to_owned().to_string()),
                )
            })
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        self.file()?.write(0, &columns).map_err(ComponentError::fatal)
    }

    fn file(&mut self) -> Result<&mut OutputFile> {
        if self.file.is_none() {
            let types = self.types.clone().unwrap_or_else(|| vec![Vec::<f64>::new().into(); self.names.len()]);
            let schema = Schema { name: "Events".to_owned(), fields: self.names.iter().cloned().zip(types).collect() };
            self.file = Some(OutputFile::create(&self.destination, &[schema], 1).map_err(ComponentError::fatal)?);
            // A replay has brought more after the end, so the file starts again with what it had.
            let mut earlier = self.is_written.then(|| Rows::open(&self.destination.path, None, None)).transpose()?;
            while let Some(columns) = earlier.as_mut().map(Rows::next).transpose()?.flatten() {
                self.write(&Batch::new(columns))?;
            }
        }
        Ok(self.file.as_mut().expect("it was just created"))
    }
}

/// Whether a component of this class is anywhere upstream.
fn is_fed_by(context: &Context, class: &str) -> bool {
    let (mut unseen, mut next) =
        (BTreeMap::from_iter(context.topology().components.iter().map(|it| (&it.id, it))), vec![context.component()]);
    while let Some(component) = next.pop() {
        if component.class == class {
            return true;
        }
        next.extend(component.inputs.iter().filter_map(|input| unseen.remove(&input.from)));
    }
    false
}

impl BatchBolt for WriteTable {
    fn execute(&mut self, input: &Input, _: &mut Output) -> Result {
        self.write(&input.batch.compact())
    }

    fn finish(&mut self, _: &mut Output) -> Result {
        if self.file.is_some() || !self.is_written {
            self.file()?;
            self.file.take().expect("it is there").finish(vec![Default::default()]).map_err(ComponentError::fatal)?;
            (self.is_written, self.destination.replace) = (true, true);
        }
        Ok(())
    }
}
