//! `gale bolt`: a selection as a multilang bolt in Apache Storm.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use gale_elpaco::{Destination, Job, Selections, Shard};
use gale_multilang::Guest;
use serde_json::{Value, json};

use super::{EngineArgs, InputArgs};
use crate::settings::Settings;

/// Storm takes silence for a hang.
const SIGN_OF_LIFE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "It takes (file, shard), where the shard is \"I/N\" or null, and for each selection emits
(file, shard, selection, events, candidates, results, outputs).

Example, in a Flux file:
  constructorArgs: [[gale, bolt, ds-phi-pi, --out, /data/parts/ds.root], [file, shard, selection, events, candidates, results, outputs]]")]
pub(crate) struct Args {
    /// As for select
    selection: String,
    /// Write each tuple's candidates to a file of its own, named after this one
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

/// `job` for one tuple. A replay writes the same file again.
fn job_for(job: &Job, tuple: &[Value]) -> anyhow::Result<Job> {
    let (file, shard): (&str, Option<Shard>) = match tuple {
        [Value::String(file)] | [Value::String(file), Value::Null] => (file, None),
        [Value::String(file), Value::String(shard)] => {
            (file, Some(shard.parse().map_err(|problem| anyhow!("shard {shard:?}: {problem}"))?))
        }
        _ => bail!("got the tuple {}; send a file's name, and a shard such as \"2/8\" or null", json!(tuple)),
    };
    if gale_connectors::is_standard(file) {
        bail!("standard input is Storm's; send a file's name");
    }
    // Files in different folders may have one name.
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let label = format!(
        "{:.60}-{:012x}",
        stem.replace(|c: char| !c.is_alphanumeric(), "_"),
        xxhash_rust::xxh3::xxh3_64(file.as_bytes()) >> 16
    );
    let label = shard.map_or(label.clone(), |shard| format!("{label}-{}", shard.to_string().replace('/', "of")));
    Ok(Job { inputs: vec![file.into()], shard, out: job.out.as_ref().map(|out| out.labelled(&label)), ..job.clone() })
}

pub(crate) fn run(args: Args, settings: Settings) -> anyhow::Result<()> {
    let mut selections = Selections::find(&args.selection)?;
    args.input.apply(&mut selections.input);
    let job = args.engine.configure(
        Job { selections, out: args.out.map(|path| Destination::plain(path, true)), ..Job::default() },
        settings,
    );
    let mut host = Guest::greet(std::io::stdin().lock(), std::io::stdout().lock()).context("standard input")?;
    while let Some(request) = host.next_request()? {
        let mut spoke = Instant::now();
        let watch = |_: gale_elpaco::Progress| {
            if spoke.elapsed() < SIGN_OF_LIFE {
                return ControlFlow::Continue(());
            }
            spoke = Instant::now();
            host.trace("working").map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        match job_for(&job, &request.tuple).and_then(|job| Ok(job.prepare()?.run(watch)?)) {
            Ok(summary) => {
                for results in &summary.selections {
                    let (file, shard) = (&request.tuple[0], request.tuple.get(1));
                    let row = json!([
                        file,
                        shard,
                        results.name,
                        summary.events,
                        results.candidates,
                        results,
                        summary.outputs
                    ]);
                    host.emit(&request, row.as_array().expect("it is a list"))?;
                }
                host.ack(&request)?;
            }
            Err(error) => host.fail(&request, &format!("{error:#}"))?,
        }
    }
    Ok(())
}
