//! How a worker comes by the keyed state of the tasks that it gains.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gale_engine::remote::WorkerId;
use gale_engine::{Error, Registry, Topology};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::links::Links;
use crate::protocol::{Deployment, Member, Order};
use crate::wire::{Group, Groups};

const RETRY_PAUSE: Duration = Duration::from_millis(50);

fn mark_of(folder: &Path) -> std::io::Result<String> {
    let path = folder.join("folder.mark");
    if !path.try_exists()? {
        let mut file = std::fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder))?;
        writeln!(file, "{:016x}", fastrand::u64(..))?;
        // Another worker may have been quicker.
        _ = file.persist_noclobber(&path);
    }
    std::fs::read_to_string(path)
}

/// The mark in the folder for checkpoints, if there are any. With a folder of its own, a node would lose all state that
/// moves to it.
pub(super) fn check_folder(topology: &Topology, registry: &Registry, order: &Order) -> Result<Option<String>, Error> {
    let has_state = topology.components.iter().any(|component| registry.is_keyed(component));
    let Some(folder) = topology.config.state_dir.as_ref().filter(|_| has_state) else { return Ok(None) };
    let invalid = |problem: &dyn std::fmt::Display| {
        Error::Invalid(format!("{} on {}: {problem}", folder.display(), order.member().node))
    };
    match mark_of(&folder.join(&topology.name)).map_err(|error| invalid(&error))? {
        mark if order.state_folder.as_ref().is_none_or(|known| *known == mark) => Ok(Some(mark)),
        _ => Err(invalid(&"it is not the gale.state.dir that the other nodes have; mount that")),
    }
}

/// Lets go of the tasks that leave, fetches the state of those that come, and starts them.
pub(super) async fn rearrange(
    links: &Arc<Links>,
    deployment: &Arc<Deployment>,
    orders: &watch::Receiver<Order>,
    released: &watch::Sender<u64>,
) -> anyhow::Result<()> {
    let (site, new) = (links.site().clone(), deployment.clone());
    let wanted = spawn_blocking(move || site.release(&new.layout)).await??;
    released.send_replace(deployment.layout.version);
    for (component, groups) in wanted {
        let groups =
            Groups { component: component as u32, groups: groups.into_iter().map(|group| group as u32).collect() };
        let donors = deployment.donors.get(component).into_iter().flatten().filter(|&&donor| donor != links.worker.1);
        let fetches = donors.filter_map(|&donor| deployment.member(donor)).map(|donor| async {
            tokio::select! {
                () = fetch(links, donor, &groups) => {}
                () = fenced(donor.id, orders.clone()) => tracing::warn!("any keyed state that {} had and no checkpoint has is lost", donor.node),
            }
        });
        futures_util::future::join_all(fetches).await;
    }
    let site = links.site().clone();
    Ok(spawn_blocking(move || site.adopt()).await??)
}

async fn fenced(worker: WorkerId, mut orders: watch::Receiver<Order>) {
    _ = orders.wait_for(|order| order.deployment.member(worker).is_none()).await;
}

/// A donor answers once it has let go. With checkpoints that is all that it does, since they hold the state.
async fn fetch(links: &Links, donor: &Member, groups: &Groups) {
    let attempt = async || {
        let mut copies = links
            .connect(donor)
            .await?
            .hand_over(links.greeting(donor.id, false).on(groups.clone()))
            .await?
            .into_inner();
        while let Some(Group { number, version, states }) = copies.message().await? {
            links.site().take_over(groups.component as usize, number as usize, (version, states.into()));
        }
        anyhow::Ok(())
    };
    while attempt().await.is_err() {
        links.note_failure(donor.id);
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    links.note_success(donor.id);
}
