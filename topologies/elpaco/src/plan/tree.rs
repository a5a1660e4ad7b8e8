//! Merges the selections' chains of steps into a tree, so that a step which several start with is run once.

use std::ops::Range;

use gale_physics::{Selection, Step};

/// One step, for all the selections that have it after the same steps.
#[derive(Debug)]
pub(crate) struct Node {
    pub step: Step,
    pub lines: Range<usize>,
    /// The selections that end here.
    pub uses: Vec<Use>,
    /// The stage that takes the events in which it finds something.
    pub next: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Use {
    Candidates(usize),
    /// Those that the selection's truth finds without its cuts.
    TrueCandidates(usize),
}

/// One combiner bolt. Its nodes see the same events, and so share their lists of tracks.
#[derive(Debug, Default)]
pub(crate) struct Stage {
    pub name: String,
    /// The nodes that its events have passed.
    pub after: Vec<usize>,
    pub nodes: Vec<usize>,
}

pub(super) struct Tree {
    nodes: Vec<Node>,
    stages: Vec<Stage>,
    line_count: usize,
}

impl Tree {
    pub fn new(first_line: usize) -> Self {
        Self { nodes: Vec::new(), stages: vec![Stage::default()], line_count: first_line }
    }

    fn take_lines(&mut self, count: usize) -> Range<usize> {
        self.line_count += count;
        self.line_count - count..self.line_count
    }

    /// Returns the lines of its steps, and then those of its finishing.
    pub fn add_selection(&mut self, number: usize, selection: &Selection) -> Vec<Range<usize>> {
        let chain = self.add_chain(selection.steps(), Use::Candidates(number));
        selection.truth().map(|truth| self.add_chain(truth.steps(), Use::TrueCandidates(number)));
        let finishing = self.take_lines(selection.finishing_lines());
        chain.into_iter().map(|node| self.nodes[node].lines.clone()).chain([finishing]).collect()
    }

    fn add_chain(&mut self, steps: &[Step], end: Use) -> Vec<usize> {
        let mut chain: Vec<usize> = Vec::new();
        for step in steps {
            let stage = chain.last().map_or(0, |&last| *self.nodes[last].next.get_or_insert(self.stages.len()));
            if stage == self.stages.len() {
                self.stages.push(Stage { after: chain.clone(), ..Stage::default() });
            }
            let known = self.stages[stage].nodes.iter().copied().find(|&node| self.nodes[node].step == *step);
            chain.push(known.unwrap_or(self.nodes.len()));
            if known.is_none() {
                let lines = self.take_lines(step.lines);
                self.stages[stage].nodes.push(self.nodes.len());
                self.nodes.push(Node { step: step.clone(), lines, uses: Vec::new(), next: None });
            }
        }
        self.nodes[*chain.last().expect("a decay has a vertex")].uses.push(end);
        chain
    }

    /// Names each stage after its steps, and returns the number of lines too.
    pub fn finish(mut self) -> (Vec<Node>, Vec<Stage>, usize) {
        let mut repeats = std::collections::HashMap::new();
        for Stage { name, after, nodes } in &mut self.stages {
            let first = &self.nodes[nodes[0]].step.name;
            let plain = match (nodes.iter().all(|&node| self.nodes[node].step.name == *first), after.is_empty()) {
                (true, _) => first,
                (false, true) => "CombineTracks",
                (false, false) => "AddTracks",
            };
            let count = repeats.entry(plain).and_modify(|count| *count += 1).or_insert(1);
            *name = if *count == 1 { plain.to_owned() } else { format!("{plain}-{count}") };
        }
        (self.nodes, self.stages, self.line_count)
    }
}
