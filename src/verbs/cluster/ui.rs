//! `gale ui`: the dashboard, Storm's REST API and Prometheus's endpoint for a cluster.

use std::sync::Arc;

use gale_cluster::Client;
use gale_control::http::Server;

use crate::settings::Settings;
use crate::terminal;

pub(crate) fn run(settings: &Settings) -> anyhow::Result<()> {
    let (client, is_interrupted) = (Client::new(&settings.cluster)?.impatient(), terminal::interruption()?);
    let server = Server::bind(settings.control.clone(), false)?;
    let link = server.link()?;
    server.start(Arc::new(client), settings.shown())?;
    terminal::say(&format!("The dashboard is at {link}"))?;
    terminal::wait_until(is_interrupted);
    Ok(())
}
