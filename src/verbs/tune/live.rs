//! A search whose trials run a topology or a selection.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use gale_cluster::protocol::Topic;
use gale_control::tuning::{Live, METRICS, Running};
use gale_engine::{Registry, suggestion};
use gale_flux::Conf;
use gale_hw::energy::Coverage;
use gale_scheduler::tuner::{Anatomy, Config, Goal, Objective, Outcome, Space, Strategy, Target};
use serde_json::json;

use super::subject::{self, Rig};
use super::{Args, Search};
use crate::oversight::Oversight;
use crate::{Usage, terminal};

/// That of the default search in this process. Its last trial may overrun it.
const TIME_LIMIT: Duration = Duration::from_secs(27);
/// The dashboard gets the last so many.
const TRIALS_SHOWN: usize = 300;

fn rig(args: Args, search: &mut Search, conf: Conf, own: Registry) -> anyhow::Result<Rig> {
    let mut rig = if args.inputs.is_empty() {
        let programs = args.cluster.then(|| args.binaries.programs(&own)).transpose()?;
        subject::topology(&args.topology, conf, own, programs)?
    } else {
        subject::selection(
            args.topology,
            args.inputs.into_iter().map(PathBuf::from).collect(),
            args.input,
            &conf,
            args.cluster,
        )?
    };
    args.knobs.into_iter().try_for_each(|(name, domain)| rig.knobs.narrow(&name, domain)).map_err(Usage)?;
    search.trainee = args.train.then(|| rig.knobs.name.clone());
    Ok(rig)
}

/// Its settings, and what one trial of those shows.
pub(super) fn dissect(args: Args, search: &mut Search, conf: Conf, own: Registry) -> anyhow::Result<(Config, Anatomy)> {
    let Rig { subject, knobs, .. } = rig(args, search, conf, own)?;
    let objective = Objective { goals: Vec::<Goal>::new(), limits: Vec::new() };
    let (first, mut live) =
        (knobs.first.clone(), Live::new(subject, knobs, &objective, Box::new(|_| ControlFlow::Continue(()))));
    live.measure(&first, None).map_err(|cause| anyhow!("its trial has failed: {cause}"))?;
    Ok((first, live.anatomy().context("it has had no trial")?.clone()))
}

pub(super) fn search(args: Args, search: &mut Search, conf: Conf, own: Registry) -> anyhow::Result<Outcome> {
    if let Some(unknown) = search.objective.names().find(|name| !METRICS.contains(&&name[..])) {
        return Err(Usage(format!("a topology has no metric {unknown}; {}", suggestion(unknown, METRICS))).into());
    }
    let needs_workers = args.ui || search.objective.names().any(|name| ["cpu", "memory_mb"].contains(&&name[..]));
    if needs_workers && args.cluster && !args.inputs.is_empty() {
        return Err(Usage(
            "a selection on a cluster is measured only as it ends; do without --ui, cpu and memory_mb".to_owned(),
        )
        .into());
    }
    let (has_dashboard, is_on_cluster, constraints) = (args.ui, args.cluster, args.constraints.clone());
    let is_timed = args.strategy == Strategy::Auto && args.trials.is_none() && !is_on_cluster;
    let (Rig { subject, knobs, settings, secrets }, search) = (rig(args, search, conf, own)?, &*search);
    let space = Space::new(knobs.domains.clone(), constraints).map_err(Usage)?;
    let meter = || {
        let meter = crate::energy::recorder(&settings, &settings.machine, is_on_cluster)?;
        Coverage::of(meter.first(), None).map(|_| meter)
    };
    let meter = search
        .objective
        .names()
        .any(|name| name == "tuples_per_joule")
        .then(meter)
        .transpose()
        .context("tuples_per_joule needs a meter")?;
    let mut oversight = Oversight::open(has_dashboard, Default::default(), &settings, is_on_cluster, None, &secrets)?;
    let is_interrupted = terminal::interruption()?;
    let audience = move |running| {
        let is_killed = match running {
            Some(Running::Here(run)) => oversight.show(&run),
            Some(Running::There(id)) => (oversight.follow(id), false).1,
            None => false,
        };
        let (trials, goals) = (search.trials.borrow(), &search.objective.goals);
        let skipped = trials.len().saturating_sub(TRIALS_SHOWN);
        oversight
            .publish(Topic::Tuning, || Some(json!({"goals": goals, "skipped": skipped, "trials": trials[skipped..]})));
        if is_killed {
            terminal::interrupt();
        }
        if is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut live = Live::new(subject, knobs, &search.objective, Box::new(audience));
    (live.time_limit, live.meter) = ((is_timed && meter.is_none()).then_some(TIME_LIMIT), meter);
    search.run(&space, &mut live)
}
