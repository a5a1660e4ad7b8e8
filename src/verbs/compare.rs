//! `gale compare`: data beside simulation.

use std::path::PathBuf;

use gale_elpaco::Destination;
use gale_formats::Compression;

use crate::{terminal, text};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gale compare data.root sim.root --report compare.html")]
pub(crate) struct Args {
    /// Candidates that select wrote
    data: PathBuf,
    /// Those of the same decay in simulation; a column `weight` in either is used
    #[arg(value_name = "SIM")]
    simulation: PathBuf,
    /// A column to compare (repeatable) [default: masses, momenta, stored and extra columns]
    #[arg(long, value_name = "NAME")]
    column: Vec<String>,
    /// The selection, in ROOT files that have several
    #[arg(long, value_name = "NAME")]
    tree: Option<String>,
    /// Write a page with each overlay and its ratio
    #[arg(long, value_name = "FILE.html", value_parser = super::page_name)]
    report: Option<PathBuf>,
    /// Replace the report if it exists
    #[arg(long)]
    force: bool,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let report = args.report.map(|path| Destination { path, replace: args.force, compression: Compression::None });
    report.iter().try_for_each(Destination::check)?;
    let comparison = gale_report::compare(&args.data, &args.simulation, args.tree.as_deref(), &args.column)?;
    report.iter().try_for_each(|page| page.write(gale_report::comparison_page(&comparison).as_bytes()))?;
    terminal::print(&comparison, args.json, |comparison| {
        let last = report.map_or("For the plots, add --report FILE.html".to_owned(), |page| {
            format!("Wrote {}", page.path.display())
        });
        format!("{}\n{}", text::comparison::describe(comparison), text::printable(&last))
    })
}
