//! The candidates of each selection: a tree of one ROOT file, or a file of its own in any other format.

use gale_engine::Column;
use gale_formats::{Format, Notes, Schema};
use serde_json::json;

use super::{CANDIDATES_NOTE, Destination, INPUTS_NOTE, OutputFile, SELECTION_NOTE, SUMMARY_NOTE};
use crate::Summary;
use crate::error::Result;
use crate::plan::Plan;

const CANDIDATES_FORMAT: &str = "1";

pub(crate) struct CandidateFiles {
    files: Vec<OutputFile>,
    tables_per_file: usize,
}

impl CandidateFiles {
    pub fn destinations(out: &Destination, plan: &Plan) -> Vec<Destination> {
        match &plan.args.selections.list[..] {
            [_, _, ..] if Format::of_name(&out.path).is_some_and(|format| format != Format::Root) => {
                plan.args.selections.list.iter().map(|spec| out.labelled(&spec.label())).collect()
            }
            _ => vec![out.clone()],
        }
    }

    pub fn create(out: &Destination, plan: &Plan) -> Result<Self> {
        let (specs, destinations) = (&plan.args.selections.list, Self::destinations(out, plan));
        let schema = |number: usize| Schema {
            name: format!("{}/DecayTree", specs[number].label()),
            fields: plan.output_fields(number),
        };
        let (schemas, tables_per_file) =
            (Vec::from_iter((0..specs.len()).map(schema)), specs.len() / destinations.len());
        let files = destinations
            .iter()
            .zip(schemas.chunks(tables_per_file))
            .map(|(out, tables)| OutputFile::create(out, tables, specs.len()));
        Ok(Self { files: files.collect::<Result<_>>()?, tables_per_file })
    }

    pub fn write(&mut self, selection: usize, columns: &[Column]) -> Result {
        self.files[selection / self.tables_per_file].write(selection % self.tables_per_file, columns)
    }

    /// Returns the files' names. Each gets the `common` notes too.
    pub fn finish(self, plan: &Plan, summary: &Summary, common: &Notes) -> Result<Vec<String>> {
        let mut notes = summary.selections.iter().map(|results| {
            let (mut selection, mut results) = (json!(results.spec), json!(results));
            selection["input"] = json!(plan.args.selections.input);
            (results["tracks"], results["events"]) = (json!(summary.tracks), json!(summary.events));
            let own = [
                (CANDIDATES_NOTE, CANDIDATES_FORMAT.to_owned()),
                (SELECTION_NOTE, selection.to_string()),
                (SUMMARY_NOTE, results.to_string()),
            ];
            let own = own.into_iter().chain([(INPUTS_NOTE, json!(summary.inputs).to_string())]);
            own.map(|(name, text)| (name.to_owned(), text)).chain(common.clone()).collect()
        });
        self.files.into_iter().map(|file| file.finish(notes.by_ref().take(self.tables_per_file).collect())).collect()
    }
}
