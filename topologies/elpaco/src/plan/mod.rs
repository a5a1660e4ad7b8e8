//! What every component of one job knows: the compiled selections, the steps that they share, and the streams.

mod columns;
mod streams;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use gale_engine::Context;
use gale_physics::{Columns, CutLine, Passed, Selection};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use self::columns::{column, list, numbers, runs, values};
pub(crate) use self::streams::*;
pub(crate) use self::tree::{Node, Stage, Use};
use crate::Selections;
use crate::error::Result;

/// In the cut flow's counts, this line has the events as reached and the input's rows as passed. It is not shown.
pub(crate) const EVENTS_LINE: usize = 0;
/// The first of the checks on the input, which every track reaches. Those on its stored columns follow.
pub(crate) const TRACKS_LINE: usize = 1;

/// The arguments of every ELPACO component.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlanArgs {
    pub selections: Selections,
    /// Whether candidates are written, or only counted.
    pub writes_candidates: bool,
    /// Whether they are also emitted as the rows of their table, for components that are not the job's.
    pub publishes: bool,
    /// Whether the events that have candidates are noted.
    pub skims: bool,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub args: PlanArgs,
    pub selections: Vec<Selection>,
    pub columns: Columns,
    pub nodes: Vec<Node>,
    /// The first takes the events from `group-events`.
    pub stages: Vec<Stage>,
    /// For each selection, the lines of its steps and then those of its finishing.
    lines: Vec<Vec<Range<usize>>>,
    line_count: usize,
}

impl Plan {
    pub fn new(args: PlanArgs) -> Result<Self> {
        let (selections, columns) = args.selections.compile()?;
        let mut tree = tree::Tree::new(TRACKS_LINE + 1 + columns.of_tracks.len() + columns.of_events.len());
        let lines =
            selections.iter().enumerate().map(|(number, selection)| tree.add_selection(number, selection)).collect();
        let (nodes, stages, line_count) = tree.finish();
        Ok(Self { args, selections, columns, nodes, stages, lines, line_count })
    }

    /// The stream on which a selection's candidates are published.
    pub fn public_stream(&self, selection: usize) -> String {
        match &self.args.selections.list[..] {
            [_] => gale_engine::DEFAULT_STREAM.to_owned(),
            all => format!("selection.{}", all[selection].label()),
        }
    }

    pub fn empty_flow(&self) -> Vec<Passed> {
        vec![Passed::default(); self.line_count]
    }

    pub fn finishing_lines(&self, selection: usize) -> Range<usize> {
        self.lines[selection].last().expect("the finishing has a range").clone()
    }

    /// The line that counts the events in which a selection finds something.
    pub fn head_line(&self, selection: usize) -> usize {
        self.lines[selection].iter().rev().nth(1).expect("a decay has a vertex").end - 1
    }

    /// A selection's lines with their counts: the checks on the input, and then its own.
    pub fn cut_flow(&self, selection: usize, flow: &[Passed]) -> Vec<(CutLine, Passed)> {
        let line = |particle: &str, cut: String| CutLine { particle: particle.to_owned(), cut };
        let usable = line("tracks", "momentum is not null or NaN, and charge is not null or 0".to_owned());
        let stored = [("tracks", &self.columns.of_tracks), ("events", &self.columns.of_events)];
        let stored = stored.into_iter().flat_map(|(what, names)| names.iter().map(move |name| (what, name)));
        let own = self.args.selections.list[selection].columns(self.args.selections.input.units);
        let stored = stored
            .zip(&flow[TRACKS_LINE + 1..])
            .filter(|((what, name), _)| if *what == "tracks" { &own.of_tracks } else { &own.of_events }.contains(name));
        let mut stored = Vec::from_iter(
            stored.map(|((what, name), &counts)| (line(what, format!("{name} is not null or NaN")), counts)),
        );
        stored.sort_by(|a, b| (&b.0.particle, &a.0.cut).cmp(&(&a.0.particle, &b.0.cut)));
        let counts = self.lines[selection].iter().flat_map(|lines| &flow[lines.clone()]).copied();
        [(usable, flow[TRACKS_LINE])]
            .into_iter()
            .chain(stored)
            .chain(self.selections[selection].lines().iter().cloned().zip(counts))
            .collect()
    }

    /// Whether the rows of a tuple that come from one collision must stay together.
    pub fn needs_collisions(&self) -> bool {
        self.args.selections.list.iter().any(|spec| spec.recipe.best.is_some())
    }
}

/// Compiles a plan once for all the tasks that have the same arguments.
pub(crate) struct PlanCache(Mutex<(serde_json::Value, Arc<Plan>)>);

impl PlanCache {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self(Mutex::new((serde_json::json!(plan.args), plan)))
    }

    pub fn get(&self, context: &Context) -> gale_engine::Result<Arc<Plan>> {
        let (mut cached, args) = (self.0.lock(), &context.component().args);
        if cached.0 != *args {
            *cached = (args.clone(), Arc::new(Plan::new(context.args()?).map_err(crate::Error::fatal)?));
        }
        Ok(cached.1.clone())
    }
}
