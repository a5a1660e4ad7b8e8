//! Builds the topology for a selection.

use gale_engine::{Config, Grouping, Topology};

use crate::components::{COMBINER, FRAGMENTS, GROUP_EVENTS, READ_TRACKS, SCATTERED, TALLY, WRITE_CANDIDATES};
use crate::plan::{ATTEMPT_FIELDS, Plan};

/// How tracks get from `read-tracks` to `group-events`. The results are the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Wiring {
    /// Whole events stay together in cache-sized pieces. Only fragments of events are hashed by run and event.
    #[default]
    Local,
    /// Every track is hashed by run and event, as in the ELPACO paper.
    Paper,
}

/// Each component gets a task for each thread, so that any thread can take a piece through the whole chain.
pub(crate) fn topology(plan: &Plan, config: Config) -> Topology {
    let tasks = config.thread_count();
    let mut topology = Topology { config, ..Topology::new("elpaco") };
    let after_attempt = |fields: &'static [&str]| ATTEMPT_FIELDS.iter().chain(fields).copied();
    let tally = after_attempt(&["line", "reached", "passed"]);
    topology.spout(READ_TRACKS, READ_TRACKS).fields(plan.track_fields()).stream(SCATTERED, plan.track_fields());
    topology
        .bolt(GROUP_EVENTS, GROUP_EVENTS)
        .input(READ_TRACKS, Grouping::LocalOrShuffle)
        .input_stream(READ_TRACKS, SCATTERED, Grouping::fields(["runNumber", "eventNumber"]))
        .fields(plan.event_fields(0))
        .stream(FRAGMENTS, after_attempt(&["records"]))
        .stream(TALLY, tally.clone());
    let (vertices, mut chain) = (plan.selection.vertices(), vec![GROUP_EVENTS]);
    for (done, vertex) in (1..).zip(vertices) {
        let fields = if done < vertices.len() { plan.event_fields(done) } else { plan.candidate_fields() };
        let combiner = topology.bolt(&vertex.name, COMBINER).input(chain[done - 1], Grouping::Shuffle);
        combiner.fields(fields).stream(TALLY, tally.clone());
        chain.push(&vertex.name);
    }
    let writer =
        topology.bolt(WRITE_CANDIDATES, WRITE_CANDIDATES).input(chain[vertices.len()], Grouping::LocalOrShuffle);
    writer.input_stream(GROUP_EVENTS, FRAGMENTS, Grouping::LocalOrShuffle);
    for component in chain {
        writer.input_stream(component, TALLY, Grouping::LocalOrShuffle);
    }
    for component in &mut topology.components {
        component.args(&plan.args).parallelism(tasks).elastic();
    }
    topology
}
