//! A topology's costs: `--record`, and the settings that give them.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use gale_control::model::Recording;
use gale_elpaco::Destination;
use gale_engine::{Handle, Registry, Topology};
use gale_scheduler::model::{Annotations, Design};
use serde::{Deserialize, Serialize};

/// Of a model, or of a table of measurements.
pub(crate) const FILE_BYTES_MAX: u64 = 32 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Costs {
    #[serde(rename = "gale.profile")]
    profile: Option<PathBuf>,
    #[serde(rename = "gale.model")]
    pub annotations: Annotations,
}

pub(crate) fn read(path: &Path) -> anyhow::Result<Design> {
    let parse = |text: String| {
        let format = serde_json::from_str::<serde_json::Value>(&text)?["format"]
            .as_u64()
            .context("it is no profile; make one with --record")?;
        ensure!(
            format == u64::from(Design::FORMAT),
            "it has format {format}, and this Gale knows {}; use a newer one",
            Design::FORMAT
        );
        anyhow::Ok(serde_json::from_str(&text)?)
    };
    parse(gale_flux::read_text(path, FILE_BYTES_MAX)?).with_context(|| path.display().to_string())
}

impl Costs {
    /// Gives `design` those that the settings have.
    pub fn apply(&self, mut design: Design) -> anyhow::Result<Design> {
        self.profile.as_deref().map(read).transpose()?.inspect(|profile| design.take_costs(profile));
        design.annotate(&self.annotations).map_err(|problem| anyhow!("gale.model: {problem}")).map(|()| design)
    }

    /// That of a topology that is about to run, if the settings have any costs.
    pub fn design(&self, topology: &Topology, registry: &Registry) -> anyhow::Result<Option<Box<Design>>> {
        let design = || self.apply(gale_control::model::design(topology, registry, &[])).map(Box::new);
        (self.profile.is_some() || !self.annotations.is_empty()).then(design).transpose()
    }
}

#[derive(clap::Args)]
pub(crate) struct RecordArgs {
    /// Write what each component costs to this file, for gale predict
    #[arg(long, value_name = "FILE.json", conflicts_with = "cluster")]
    record: Option<PathBuf>,
}

/// Without `--record` it does nothing.
#[derive(Default)]
pub(crate) struct Recorder(Option<(Destination, Recording)>);

impl Recorder {
    pub fn begin(
        args: RecordArgs,
        topology: &mut Topology,
        registry: &Registry,
        per_thread: &[String],
    ) -> anyhow::Result<Self> {
        let Some(path) = args.record else { return Ok(Self(None)) };
        ensure!(
            !path.exists() || read(&path).is_ok(),
            "{}: it exists, and is no profile; choose another name",
            path.display()
        );
        let file = Destination::plain(path, true);
        file.check()?;
        topology.config.records_costs = true;
        Ok(Self(Some((file, Recording::begin(gale_control::model::design(topology, registry, per_thread))))))
    }

    pub fn observe(&mut self, run: &Handle, is_last: bool) {
        self.0.iter_mut().for_each(|(_, recording)| recording.observe(run, is_last));
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let Some((file, recording)) = self.0 else { return Ok(()) };
        Ok(file.write(&serde_json::to_vec_pretty(&recording.finish().context("there is no profile")?)?)?)
    }
}
