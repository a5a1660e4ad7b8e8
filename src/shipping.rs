//! What a topology takes with it to a cluster, and how a worker makes it whole again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use gale_cluster::bundle::{Bundle, Manifest};
use gale_cluster::protocol::{Spec, TopologyId};
use gale_cluster::worker::{Attendant, Program};
use gale_cluster::{Client, Line};
use gale_elpaco::{Branch, Share};
use gale_engine::{Error, Kind, Registry, Topology};

use crate::Usage;
use crate::settings::Settings;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ProgramArgs {
    /// This program, built for another architecture (repeatable)
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
}

/// Where a topology is to run, and what goes with it.
#[derive(Clone)]
pub(crate) struct Venue {
    pub settings: Settings,
    /// See [`Loaded`](crate::topology::Loaded).
    pub per_thread: Vec<String>,
    pub secrets: Vec<String>,
    pub programs: Vec<PathBuf>,
}

/// A topology on its way to a cluster.
pub(crate) struct Shipment<'a> {
    pub topology: Topology,
    pub registry: &'a Registry,
    /// If it is a selection's.
    pub share: Option<Share>,
    pub venue: Venue,
}

impl ProgramArgs {
    /// The nodes have Gale itself, but not a program with components of its `own`.
    pub fn programs(self, own: &Registry) -> std::io::Result<Vec<PathBuf>> {
        let is_own = [Kind::Spout, Kind::Bolt].iter().any(|&kind| !own.classes(kind).is_empty()) || own.has_groupings();
        let this = (is_own || !self.binary.is_empty()).then(std::env::current_exe).transpose()?;
        Ok(self.binary.into_iter().chain(this).collect())
    }
}

impl Shipment<'_> {
    pub fn spec(&self) -> anyhow::Result<Spec> {
        let Venue { settings, per_thread, .. } = &self.venue;
        let mut spec = settings
            .placement
            .spec(&self.topology, self.registry, &|component| per_thread.contains(&component.id))
            .map_err(Usage)?;
        (spec.strategy, spec.outline.design) =
            (settings.cluster.strategy, settings.costs.design(&self.topology, self.registry)?);
        Ok(spec)
    }

    /// With an `owner` it is left running. Otherwise this process waits for it, and it has a name that no other has.
    pub fn submit(mut self, client: &Client, owner: Option<String>, is_active: bool) -> anyhow::Result<TopologyId> {
        for component in &self.topology.components {
            gale_connectors::check_for_cluster(component).map_err(|problem| anyhow!("{}: {problem}", component.id))?;
        }
        let must_drain = !self.share.as_ref().is_some_and(Share::is_alone);
        let mut spec = Spec { is_attached: owner.is_none(), must_drain, ..self.spec()? };
        match owner {
            Some(owner) => spec.owner = owner,
            None => spec.name += &format!("-{:06x}", fastrand::u32(..1 << 24)),
        }
        let resources =
            gale_multilang::folders(&mut self.topology).find_map(|folder| folder.as_str().map(PathBuf::from));
        let manifest = Manifest::new(self.topology, self.venue.secrets, serde_json::to_value(self.share)?)?;
        client.submit(spec, Bundle::pack(&manifest, resources.as_deref(), &self.venue.programs)?, is_active)
    }
}

/// The other end of [`Shipment::submit`], in a worker.
pub(crate) fn unpack(
    Manifest { mut topology, extra, .. }: Manifest,
    resources: &Path,
    node: &str,
    own: Registry,
) -> Result<Program, Error> {
    let (mut registry, mut attendant) = (gale_flux::registry(crate::topology::registry(own)), None);
    gale_multilang::folders(&mut topology).for_each(|folder| *folder = resources.to_string_lossy().into());
    let share = serde_json::from_value::<Option<Share>>(extra);
    let share = share.map_err(|error| Error::Invalid(format!("{node} has another version of Gale: {error}")))?;
    // As in a run in one process, only the buffers of a selection gain from huge pages.
    _ = rustix::thread::disable_transparent_huge_pages(share.is_none());
    if let Some(share) = share {
        let (branch, components) = Branch::open(share, node).map_err(|error| Error::Invalid(error.to_string()))?;
        registry.extend(components);
        attendant = Some(Arc::new(move |Line { reader, writer }| branch.serve(reader, writer)) as Attendant);
    }
    Ok(Program { topology, registry, attendant })
}
