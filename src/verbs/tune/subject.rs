//! The topologies and selections that `gale tune` runs, apart from their real outputs.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use gale_cluster::Client;
use gale_cluster::protocol::Outline;
use gale_control::tuning::{
    Ground, Here, Knobs, Look, Rehearsal, Running, Stage, Subject, There, Window, changes, workers,
};
use gale_elpaco::{Job, Selections};
use gale_engine::{Handle, Knob, Registry, Snapshot, Topology};
use gale_flux::{Built, Conf};
use gale_hw::Footprint;
use gale_scheduler::tuner::Config;

use crate::settings::Settings;
use crate::shipping::{Shipment, Venue};
use crate::topology::{Loaded, TopologyArgs};
use crate::verbs::InputArgs;
use crate::{Usage, attached};

/// A subject with all that goes with it.
pub(super) struct Rig {
    pub subject: Box<dyn Subject>,
    pub knobs: Knobs,
    pub settings: Settings,
    pub secrets: Vec<String>,
}

fn ground(settings: &Settings, is_on_cluster: bool) -> anyhow::Result<Ground> {
    if is_on_cluster { Ground::of(&Client::new(&settings.cluster)?.list()?) } else { Ok(Ground::own()) }
}

/// A selection starts in a millisecond or two, so each look at it is a run of its own.
struct Selecting {
    job: Job,
    outline: Outline,
    venue: Option<Venue>,
    last: Option<Handle>,
}

impl Subject for Selecting {
    fn set(&mut self, config: &Config) -> Result<(), String> {
        self.job.parallelism.clear();
        for knob in changes(config) {
            self.job.config.apply(&knob);
            if let Knob::Parallelism(id, tasks) = knob {
                self.job.parallelism.push((id, tasks));
            }
        }
        self.venue.iter_mut().for_each(|venue| venue.settings.placement.workers = workers(config));
        Ok(())
    }

    fn watch(&mut self, time: Duration, window: &mut Window) -> Result<(), String> {
        // Its first pieces are all on their way at once, so what is done counts only from the first look on.
        let (mut looks, is_here) = (Vec::<Look>::new(), self.venue.is_none());
        let (start, job) =
            (Look::start(is_here.then(Footprint::own)), self.job.clone().prepare().map_err(|error| error.to_string())?);
        let ended =
            attached::run_job(job, self.venue.clone(), &mut Default::default(), &mut Default::default(), |now| {
                // A cluster tells its counts only at the end.
                if !is_here {
                    let is_interrupted = crate::terminal::interruption().is_ok_and(|is_interrupted| is_interrupted());
                    return if is_interrupted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
                }
                self.last = Some(now.run.clone());
                looks.push(Look::own(now.run.snapshot()));
                let is_over = looks[looks.len() - 1].metrics.seconds - looks[0].metrics.seconds >= time.as_secs_f64();
                if is_over && !now.has_ended { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        match (ended, &looks[..]) {
            (Ok(summary), _) => {
                let metrics = Snapshot { seconds: summary.seconds, components: summary.components };
                window.add(&self.outline, &start, &Look::own(metrics));
            }
            (Err(error), [first, .., last])
                if matches!(error.downcast_ref(), Some(gale_elpaco::Error::Interrupted { .. })) =>
            {
                window.add(&self.outline, first, last);
            }
            (Err(error), _) => return Err(format!("{error:#}")),
        }
        Ok(())
    }

    fn running(&self) -> Option<Running> {
        self.last.clone().map(Running::Here)
    }
}

pub(super) fn selection(
    args: TopologyArgs,
    inputs: Vec<PathBuf>,
    input: InputArgs,
    conf: &Conf,
    is_on_cluster: bool,
) -> anyhow::Result<Rig> {
    if inputs.iter().any(|name| gale_connectors::is_stream(name)) {
        return Err(Usage("trials read their input again and again; name files".to_owned()).into());
    }
    let (mut selections, settings) =
        (Selections::find(&args.topology.to_string_lossy())?, Settings::new(conf, None, is_on_cluster)?);
    input.apply(&mut selections.input);
    let job = args.engine.configure(Job { selections, inputs, ..Job::default() }, settings.clone());
    let prepared = job.clone().prepare()?;
    let (topology, registry) = (&prepared.topology, &prepared.registry);
    let venue = is_on_cluster.then(|| Venue {
        settings: settings.clone(),
        per_thread: Vec::new(),
        secrets: Vec::new(),
        programs: Vec::new(),
    });
    // On a cluster, the last component has a task beside each reader.
    let fixed = Vec::from_iter(topology.components.last().filter(|_| is_on_cluster).map(|it| it.id.clone()));
    let subject = Box::new(Selecting { job, outline: Outline::of(topology, registry), venue, last: None });
    Ok(Rig {
        subject,
        knobs: Knobs::of(topology, registry, &fixed, ground(&settings, is_on_cluster)?),
        settings,
        secrets: Vec::new(),
    })
}

/// It runs on the cluster if it has `programs` for that.
pub(super) fn topology(
    args: &TopologyArgs,
    conf: Conf,
    own: Registry,
    programs: Option<Vec<PathBuf>>,
) -> anyhow::Result<Rig> {
    let Loaded { built: Built::Plain(plain), settings, secrets, .. } = args.load(conf, own, programs.is_some())? else {
        return Err(Usage("it has a selection; give that and its inputs, as for gale select".to_owned()).into());
    };
    let (mut topology, registry) = *plain;
    let mut writers = Vec::new();
    for component in &mut topology.components {
        if gale_connectors::check_for_trials(component).map_err(|problem| anyhow!("{}: {problem}", component.id))? {
            tracing::info!("{} writes nothing during the trials, and keeps its parallelism", component.id);
            (component.class, component.args) = ("Null".to_owned(), serde_json::Value::Null);
            writers.push(component.id.clone());
        }
    }
    let knobs = Knobs::of(&topology, &registry, &writers, ground(&settings, programs.is_some())?);
    let stage: Box<dyn Stage> = match programs {
        None => Box::new(Here::default()),
        Some(programs) => {
            let venue =
                Venue { settings: settings.clone(), per_thread: Vec::new(), secrets: secrets.clone(), programs };
            let submit = move |client: &Client, topology: Topology, registry: &Registry, workers| {
                let mut venue = venue.clone();
                venue.settings.placement.workers = workers;
                Shipment { topology, registry, share: None, venue }.submit(client, None, true)
            };
            Box::new(There::new(Client::new(&settings.cluster)?, Box::new(submit)))
        }
    };
    Ok(Rig { subject: Box::new(Rehearsal::new(topology, registry, secrets.clone(), stage)), knobs, settings, secrets })
}
