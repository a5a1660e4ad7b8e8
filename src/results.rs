//! Runs a job for the terminal: its progress, its live results, its report and its summary.

use gale_elpaco::{Destination, PreparedJob, SelectionSpec, Summary};

use crate::attached;
use crate::energy::Metering;
use crate::oversight::Oversight;
use crate::profile::Recorder;
use crate::shipping::Venue;
use crate::terminal::{self, Progress};
use crate::text;

/// What an option adds to the results of a run.
pub(crate) struct Annex {
    pub key: &'static str,
    pub json: serde_json::Value,
    pub text: String,
}

/// `results` with their `annexes`, as one JSON object or as `describe` has them.
pub(crate) fn render<T: serde::Serialize>(
    results: &T,
    annexes: Vec<Annex>,
    is_json: bool,
    describe: impl FnOnce(&T) -> String,
) -> anyhow::Result<String> {
    if !is_json {
        let texts = Vec::from_iter([describe(results)].into_iter().chain(annexes.into_iter().map(|annex| annex.text)));
        return Ok(
            Vec::from_iter(texts.iter().map(|text| text.trim_end()).filter(|text| !text.is_empty())).join("\n\n")
        );
    }
    #[derive(serde::Serialize)]
    struct All<'a, T> {
        #[serde(flatten)]
        results: &'a T,
        #[serde(flatten)]
        annexes: serde_json::Map<String, serde_json::Value>,
    }
    let annexes = annexes.into_iter().map(|annex| (annex.key.to_owned(), annex.json)).collect();
    Ok(serde_json::to_string(&All { results, annexes })?)
}

/// How the results of a job are shown.
pub(crate) struct Presentation {
    pub json: bool,
    pub report: Option<Destination>,
    /// If it runs on a cluster.
    pub venue: Option<Venue>,
    pub oversight: Oversight,
    pub metering: Metering,
    pub recorder: Recorder,
}

/// The page, and then the plot of each selection.
fn report_files(page: &Destination, specs: &[SelectionSpec]) -> Vec<Destination> {
    let plot = page.beside(page.path.with_extension("svg"));
    let plots = specs.iter().map(|spec| if specs.len() == 1 { plot.clone() } else { plot.labelled(&spec.label()) });
    [page.clone()].into_iter().chain(plots).collect()
}

/// Once they are written, they are this run's own to replace.
fn write_report(files: &mut [Destination], summary: &Summary) -> Result<(), gale_elpaco::Error> {
    let texts = std::iter::once_with(|| gale_report::selection_page(summary))
        .chain(summary.selections.iter().map(gale_report::spectrum_svg));
    files.iter_mut().zip(texts).try_for_each(|(file, text)| file.write(text.as_bytes()).map(|()| file.replace = true))
}

impl Presentation {
    pub fn run(mut self, job: PreparedJob) -> anyhow::Result<()> {
        let mut report = self.report.map(|page| report_files(&page, job.specs())).unwrap_or_default();
        report.iter().try_for_each(Destination::check)?;
        for (decay, twin) in job.selections().iter().filter_map(gale_physics::Selection::indistinguishable) {
            tracing::warn!(
                "{decay} and {twin} have the same tracks, so each set of them makes two candidates; drop the CC for one"
            );
        }
        let mut progress = Progress::new("rows")?;
        let mut summary = attached::run_job(job, self.venue, &mut self.oversight, &mut self.metering, |now| {
            self.recorder.observe(now.run, now.has_ended);
            if let Some(results) = now.results.filter(|_| now.total.is_none()) {
                progress.say(&text::summary::one_line(results), self.json);
                write_report(&mut report, results).unwrap_or_else(|error| tracing::warn!("{error}"));
            }
            if let Some(total) = now.total { progress.update(now.done, total) } else { progress.count(|| now.done) }
        })?;
        drop(progress);
        write_report(&mut report, &summary)?;
        let annexes =
            self.metering.stop(crate::energy::tracks(&summary)).into_iter().chain(self.oversight.annexes()).collect();
        summary.outputs.extend(report.iter().map(|file| file.path.to_string_lossy().into_owned()));
        terminal::say(&render(&summary, annexes, self.json, text::summary::describe)?)?;
        self.recorder.finish()?;
        self.oversight.linger(Some(&summary))
    }
}
