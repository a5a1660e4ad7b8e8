//! Builds the topology for some selections.

use gale_engine::{Config, Grouping, Topology};

use crate::components::{
    BY_EVENT, COMBINER, EVENTS, FRAGMENTS, GROUP_EVENTS, PASSED, READ_TRACKS, TALLY, TRUE_CANDIDATES, WRITE_CANDIDATES,
    candidates_stream, found_stream,
};
use crate::plan::{Plan, Use, with_header};

/// How tracks get from `read-tracks` to `group-events`. The results are the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Wiring {
    /// Tracks stay together in cache-sized pieces. The ledger joins the fragments of events, wherever they went.
    #[default]
    Local,
    /// Every track is hashed by run and event, as in the ELPACO paper.
    Paper,
}

/// Each component gets a task for each thread, so that any thread can take a piece through the whole chain.
pub(crate) fn topology(plan: &Plan, wiring: Wiring, config: Config) -> Topology {
    let tasks = config.thread_count();
    let mut topology = Topology { config, ..Topology::new("elpaco") };
    let (tally, by_event) =
        (with_header(["line", "reached", "passed"]), Grouping::fields(["runNumber", "eventNumber"]));
    let spout = topology.spout(READ_TRACKS, READ_TRACKS).fields(plan.track_fields());
    spout.stream(BY_EVENT, plan.track_fields()).stream(EVENTS, plan.event_fields(0));
    topology
        .bolt(GROUP_EVENTS, GROUP_EVENTS)
        .input(READ_TRACKS, Grouping::LocalOrShuffle)
        .input_stream(READ_TRACKS, BY_EVENT, by_event.clone())
        .input_stream(READ_TRACKS, EVENTS, if wiring == Wiring::Paper { by_event } else { Grouping::LocalOrShuffle })
        .fields(plan.event_fields(0))
        .stream(FRAGMENTS, with_header(["records"]))
        .stream(TALLY, tally.clone());
    let mut results = vec![(GROUP_EVENTS, FRAGMENTS.to_owned()), (GROUP_EVENTS, TALLY.to_owned())];
    for (number, stage) in plan.stages.iter().enumerate() {
        let combiner = topology.bolt(&stage.name, COMBINER);
        match plan.stages.iter().find(|before| stage.after.last().is_some_and(|node| before.nodes.contains(node))) {
            Some(before) => combiner.input_stream(&before.name, &found_stream(number), Grouping::Shuffle),
            None => combiner.input(GROUP_EVENTS, Grouping::Shuffle),
        };
        let nodes = || stage.nodes.iter().map(|&node| &plan.nodes[node]);
        for next in nodes().filter_map(|node| node.next) {
            combiner.stream(&found_stream(next), plan.event_fields(stage.after.len() + 1));
        }
        let candidates = nodes().flat_map(|node| &node.uses).filter_map(|&purpose| match purpose {
            Use::Candidates(selection) => Some((candidates_stream(selection), plan.candidate_fields(selection))),
            Use::TrueCandidates(_) => None,
        });
        for &purpose in nodes().flat_map(|node| &node.uses).filter(|_| plan.args.publishes) {
            if let Use::Candidates(selection) = purpose {
                combiner.stream(
                    &plan.public_stream(selection),
                    plan.output_fields(selection).into_iter().map(|field| field.0),
                );
            }
        }
        let always = [
            (TALLY, tally.clone()),
            (PASSED, with_header(["row", "tracks"])),
            (TRUE_CANDIDATES, with_header(["selection", "failure", "weight"])),
        ];
        for (stream, fields) in always.map(|(stream, fields)| (stream.to_owned(), fields)).into_iter().chain(candidates)
        {
            combiner.stream(&stream, fields);
            results.push((&stage.name, stream));
        }
    }
    let writer = topology.bolt(WRITE_CANDIDATES, WRITE_CANDIDATES);
    for (component, stream) in results {
        writer.input_stream(component, &stream, Grouping::LocalOrShuffle);
    }
    for component in &mut topology.components {
        component.args(&plan.args).parallelism(tasks).elastic();
    }
    topology
}
