//! A topology as a drawing: a tree from each spout, with a line for each stream.

use std::collections::HashSet;

use gale_engine::{Component, DEFAULT_STREAM, Kind, Subscription, Topology};

use super::{counted, printable};

/// A longer chain is not indented any further.
const DEPTH_MAX: usize = 30;

fn label(component: &Component) -> String {
    let words =
        component.args["command"].as_array().map(|words| Vec::from_iter(words.iter().filter_map(|word| word.as_str())));
    let tasks = counted(component.tasks.unwrap_or(component.parallelism) as u64, "task");
    format!("{}  ({}, {tasks})", component.id, words.map_or(component.class.clone(), |words| words.join(" ")))
}

fn edge(Subscription { stream, grouping, .. }: &Subscription) -> String {
    if stream == DEFAULT_STREAM { grouping.to_string() } else { format!("{stream}: {grouping}") }
}

pub(crate) fn describe(topology: &Topology) -> String {
    let (mut text, mut seen) = (format!("{} is valid.\n\n", printable(&topology.name)), HashSet::new());
    let spouts = topology.components.iter().filter(|component| component.kind == Kind::Spout);
    // Each with what comes before its label, and before the lines below it.
    let mut stack = Vec::from_iter(spouts.rev().map(|spout| (spout, String::new(), String::new())));
    while let Some((component, start, indent)) = stack.pop() {
        let is_new = seen.insert(&component.id);
        text += &printable(&format!(
            "{start}{}",
            if is_new { label(component) } else { format!("{}, as above", component.id) }
        ));
        text.push('\n');
        let inputs = topology.components.iter().flat_map(|bolt| bolt.inputs.iter().map(move |input| (bolt, input)));
        for (from_last, (bolt, input)) in
            inputs.filter(|(_, input)| is_new && input.from == component.id).rev().enumerate()
        {
            let [branch, below] = if from_last == 0 { ["└─", "   "] } else { ["├─", "│  "] };
            let below = if indent.chars().count() < 3 * DEPTH_MAX { below } else { "" };
            stack.push((bolt, format!("{indent}{branch} {} → ", edge(input)), format!("{indent}{below}")));
        }
    }
    text
}
