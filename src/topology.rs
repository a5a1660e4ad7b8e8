//! From a Flux file or a name on the command line to a topology.

use std::path::{Path, PathBuf};

use gale_engine::Registry;
use gale_flux::{Built, Conf, Flux, Substitutions, Surroundings};
use gale_scheduler::model::Design;

use crate::settings::Settings;
use crate::verbs::EngineArgs;

#[derive(clap::Args)]
#[command(after_help = format!("Built-in topologies:\n  {}", gale_reference::NAMES.join(", ")))]
pub(crate) struct TopologyArgs {
    /// A Flux file, or the name of a built-in topology
    pub topology: PathBuf,
    /// A Java properties file with the values of ${key}
    #[arg(long, short, value_name = "FILE", help_heading = "Flux")]
    filter: Option<PathBuf>,
    /// Take the value of ${ENV-NAME} from the environment
    #[arg(long, short, help_heading = "Flux")]
    env_filter: bool,
    /// Where child processes run [default: resources/ beside the file, or else the file's folder]
    #[arg(long, value_name = "DIR", help_heading = "Flux")]
    resources: Option<PathBuf>,
    #[command(flatten)]
    pub engine: EngineArgs,
}

/// A topology that has been checked.
pub(crate) struct Loaded {
    pub built: Built,
    pub settings: Settings,
    /// The components whose parallelism is only a default: a task for each thread.
    pub per_thread: Vec<String>,
    /// The values in it that must not be shown.
    pub secrets: Vec<String>,
}

/// Gale's reference components, and the program's `own`.
pub(crate) fn registry(own: Registry) -> Registry {
    let mut registry = Registry::default();
    gale_reference::register(&mut registry);
    registry.extend(own);
    registry
}

fn is_built_in(name: &Path) -> bool {
    name.extension().is_none() && !name.is_file() && name.components().count() == 1
}

impl TopologyArgs {
    /// A Flux file, without any options.
    pub fn of_file(topology: PathBuf) -> Self {
        let engine = EngineArgs { threads: None, parallelism: Vec::new() };
        Self { topology, filter: None, env_filter: false, resources: None, engine }
    }

    /// Its graph without costs, and its settings. The classes of a Flux file need not be ones that run here.
    pub fn design(&self, mut conf: Conf, own: Registry) -> anyhow::Result<(Design, Settings)> {
        if !is_built_in(&self.topology) {
            let flux = Flux::read(&self.topology, &Substitutions::new(self.filter.as_deref(), self.env_filter)?)?;
            conf = flux.conf().into_iter().chain(conf).collect();
            let settings = Settings::new(&conf, Some(&flux), true)?;
            let options: gale_flux::Options = serde::Deserialize::deserialize(&conf)?;
            if let Some(mut topology) = flux.outline(settings.engine.clone(), options.tasks_max)? {
                for (component, &executors) in &settings.sizes.parallelism {
                    topology.component_mut(component)?.parallelism(executors);
                }
                let mut design = gale_control::model::design(&topology, &own, &[]);
                design
                    .components
                    .iter_mut()
                    .zip(&topology.components)
                    .for_each(|(role, it)| role.child = it.class == gale_multilang::SHELL_BOLT);
                return Ok((design, settings));
            }
        }
        let Loaded { mut built, settings, per_thread, .. } = self.load(conf, own, true)?;
        let (topology, registry) = built.parts();
        Ok((gale_control::model::design(topology, registry, &per_thread), settings))
    }

    pub fn load(&self, mut conf: Conf, own: Registry, is_for_cluster: bool) -> anyhow::Result<Loaded> {
        let (registry, mut secrets) = (registry(own), Vec::new());
        conf.extend(self.engine.threads.map(|threads| ("gale.threads".to_owned(), threads.get().into())));
        let (mut built, settings, mut per_thread) = if is_built_in(&self.topology) {
            let settings = Settings::new(&conf, None, is_for_cluster)?;
            let topology = gale_reference::topology(
                &self.topology.to_string_lossy(),
                settings.engine.clone(),
                &settings.reference,
            )?;
            let ids = topology.components.iter().map(|component| component.id.clone()).collect();
            (Built::Plain(Box::new((topology, registry))), settings, ids)
        } else {
            let substitutions = Substitutions::new(self.filter.as_deref(), self.env_filter)?;
            let flux = Flux::read(&self.topology, &substitutions)?;
            let conf = flux.conf().into_iter().chain(conf).collect();
            let (settings, resources) = (Settings::new(&conf, Some(&flux), is_for_cluster)?, self.resources.clone());
            let built = flux.build(Surroundings {
                conf,
                engine: settings.engine.clone(),
                limits: settings.select.clone(),
                resources,
                registry,
            })?;
            secrets = gale_cluster::secrets_in(&serde_json::json!(substitutions.used()));
            let ids = if let Built::Job(job) = &built { job.per_thread() } else { Vec::new() };
            (built, settings, ids)
        };
        for (component, executors) in
            settings.sizes.parallelism.clone().into_iter().chain(self.engine.parallelism.clone())
        {
            built.topology().component_mut(&component)?.parallelism(executors);
            per_thread.retain(|id| *id != component);
        }
        built.topology().validate()?;
        secrets.extend(gale_cluster::secrets_in(&serde_json::json!(built.topology())));
        Ok(Loaded { built, settings, per_thread, secrets })
    }
}
