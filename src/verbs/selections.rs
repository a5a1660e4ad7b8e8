//! `gale selections`: the selections that come with Gale.

use gale_elpaco::{READY_SELECTIONS, Selections};
use serde_json::json;

use crate::terminal;
use crate::text::table;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gale selections dstar-d0-pi > mine.yaml")]
pub(crate) struct Args {
    /// The one whose file to print
    name: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    if let Some(name) = args.name {
        let file = Selections::ready_text(&name)?;
        return terminal::print(&json!({"name": name, "file": file}), args.json, |_| file.to_owned());
    }
    let about = |file: &'static str| file.lines().next().unwrap_or_default().trim_start_matches("# ");
    let listed =
        Vec::from_iter(READY_SELECTIONS.iter().map(|&(name, file)| json!({"name": name, "about": about(file)})));
    terminal::print(&json!({"selections": listed}), args.json, |_| {
        let rows = READY_SELECTIONS.iter().map(|&(name, file)| vec![name.to_owned(), about(file).to_owned()]);
        format!("Run one with gale select NAME INPUT, or print it with gale selections NAME.\n\n{}", table(rows, 2))
    })
}
