//! `gale inspect`: what a file holds, and how `select` would read it.

use std::path::{Path, PathBuf};

use gale_elpaco::{EventLayout, InputSpec, Inspection, RowsAre};
use gale_physics::Units;
use indicatif::HumanBytes;

use super::InputArgs;
use crate::terminal;
use crate::text::{counted, printable, summary, table};

const NOTE_CHARS_MAX: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to look at
    file: PathBuf,
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let mut spec = InputSpec::default();
    args.input.apply(&mut spec);
    let inspection = gale_elpaco::inspect(&args.file, &spec)?;
    terminal::print(&inspection, args.json, |inspection| describe(&args.file, inspection, spec.events))
}

fn describe(
    path: &Path,
    Inspection { file: layout, layout: rows_are, mapping, units, problem }: &Inspection,
    events: EventLayout,
) -> String {
    let (name, size) = (printable(&path.to_string_lossy()), HumanBytes(layout.bytes));
    let (rows, stripes) = (counted(layout.rows, "row"), counted(layout.stripes as u64, "part"));
    let format = printable(
        &[Some(&layout.format), layout.tree.as_ref()].into_iter().flatten().cloned().collect::<Vec<_>>().join(" "),
    );
    let mut text = format!("{name}: {format}, compression {}, {size}, {rows} in {stripes}\n\n", layout.compression);
    text += &table(layout.fields.iter().map(|field| vec![field.name.clone(), field.type_name.clone()]), 2);
    if !layout.metadata.is_empty() {
        let notes =
            layout.metadata.iter().map(|(name, note)| vec![name.clone(), note.chars().take(NOTE_CHARS_MAX).collect()]);
        text += &format!("\nNotes:\n{}", table(notes, 2));
    }
    let Some(rows_are) = rows_are else {
        return text + &format!("\nselect cannot read it: {}", printable(problem.as_deref().unwrap_or_default()));
    };
    let events = match events {
        _ if *rows_are != RowsAre::Tracks => "each row on its own",
        _ if mapping.iter().any(|column| column.role == "eventSize") => "eventSize rows with one number, in any order",
        EventLayout::Scattered => "all rows with one number",
        _ => "adjacent rows with one number",
    };
    let units = match units {
        Some(Units::MeV) => "the momenta look like MeV",
        Some(Units::GeV) => "the momenta look like GeV, so pass --units GeV",
        None => "unknown",
    };
    let reading = [["columns", &summary::mapping(mapping)], ["an event", events], ["units", units]];
    text + &format!("\nselect reads {rows_are}:\n") + &table(reading.map(|row| row.map(String::from).to_vec()), 2)
}
