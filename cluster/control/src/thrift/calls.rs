//! What each of Nimbus's calls does.

use std::collections::VecDeque;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use anyhow::Context;
use gale_cluster::protocol::Request;
use gale_engine::Topology;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::submission::{self, JAR_BYTES_MAX};
use super::value::{Value, fields, structs, text};
use super::{Server, Submission, views};
use crate::{Error, find};

/// A jar may be submitted again, so it is kept until this many later ones have come.
const UPLOADS_KEPT: usize = 16;

/// The exceptions that a call may declare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Throws {
    NotAlive,
    AlreadyAlive,
    InvalidTopology,
    Authorization,
    /// One that no call declares.
    Other,
}

pub(super) struct Exception(pub Throws, pub String);

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        match error {
            Error::Missing(cause) => Self(Throws::NotAlive, cause),
            Error::Refused(cause) => Self(Throws::InvalidTopology, cause),
            Error::Unavailable(cause) => Self(Throws::Other, cause),
        }
    }
}

impl From<anyhow::Error> for Exception {
    fn from(error: anyhow::Error) -> Self {
        Self(Throws::InvalidTopology, format!("{error:#}"))
    }
}

/// The jars that have come, each with its user.
#[derive(Default)]
pub(super) struct Uploads(Mutex<VecDeque<(String, NamedTempFile)>>);

impl Uploads {
    fn begin(&self, user: &str) -> anyhow::Result<String> {
        let (file, all) = (tempfile::Builder::new().prefix("gale-").suffix(".jar").tempfile()?, &mut *self.0.lock());
        let location = file.path().to_string_lossy().into_owned();
        all.push_back((user.to_owned(), file));
        all.drain(..all.len().saturating_sub(UPLOADS_KEPT));
        Ok(location)
    }

    /// A location is only a name here, and is never opened.
    fn with<T>(
        &self,
        location: &Value,
        user: &str,
        work: impl FnOnce(&mut NamedTempFile) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let all = &mut *self.0.lock();
        let found = all
            .iter_mut()
            .find(|(owner, file)| owner == user && file.path().as_os_str().as_encoded_bytes() == location.bytes());
        work(
            &mut found
                .with_context(|| format!("no jar has been uploaded to {:?}; upload it again", location.text()))?
                .1,
        )
    }
}

/// The exceptions of a call that is served, in the order of their fields.
pub(super) fn declared(call: &str) -> Option<&'static [Throws]> {
    use Throws::*;
    Some(match call {
        "submitTopology" | "submitTopologyWithOpts" => &[AlreadyAlive, InvalidTopology, Authorization],
        "rebalance" => &[NotAlive, InvalidTopology, Authorization],
        "killTopology"
        | "killTopologyWithOpts"
        | "activate"
        | "deactivate"
        | "getTopologyInfo"
        | "getTopologyInfoWithOpts"
        | "getTopologyInfoByName"
        | "getTopologyConf"
        | "getTopologySummary"
        | "getTopologySummaryByName" => &[NotAlive, Authorization],
        "beginFileUpload"
        | "uploadChunk"
        | "finishFileUpload"
        | "getNimbusConf"
        | "getClusterInfo"
        | "getLeader"
        | "isTopologyNameAllowed"
        | "getTopologySummaries" => &[Authorization],
        _ => return None,
    })
}

fn is_allowed(name: &str) -> bool {
    let mut topology = Topology::new(name);
    topology.spout("spout", "");
    topology.validate().is_ok()
}

fn submit(server: &Server, arguments: &Value, user: &str) -> Result<(), Exception> {
    let name = arguments[1].text();
    if server.control.list()?.topologies.iter().any(|topology| topology.name == name && !topology.status.is_over()) {
        return Err(Exception(Throws::AlreadyAlive, format!("{name} is running already; kill it first")));
    }
    let submit = || {
        // Its settings may have secrets.
        let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let flux = submission::flux(&name, &arguments[3], &arguments[4])?;
        submission::unpack(&server.uploads.with(&arguments[2], user, |jar| Ok(jar.reopen()?))?, folder.path())?;
        let file = folder.path().join("topology.yaml");
        // Flux would take a dollar sign for the start of a placeholder.
        std::fs::write(&file, flux.to_string().replace('$', r"\u0024"))?;
        let submitted =
            (server.submit)(Submission { flux: &file, owner: user, is_active: arguments[5][1].count() != Some(2) });
        submitted.map_err(|error| anyhow::anyhow!(format!("{error:#}").replace(&format!("{}:1: ", file.display()), "")))
    };
    Ok(submit()?)
}

/// Returns the value of the call, or nothing if it has none.
pub(super) fn call(server: &Server, call: &str, arguments: &Value, user: &str) -> Result<Value, Exception> {
    let (control, options) = (&*server.control, &arguments[2]);
    let (id, wait_secs) = (|| find(control, &arguments[1].text()), options[1].count().map(|secs| secs as f64));
    let done = |()| Value::Absent;
    Ok(match call {
        "submitTopology" | "submitTopologyWithOpts" => submit(server, arguments, user).map(done)?,
        "killTopology" | "killTopologyWithOpts" => control.order(Request::Kill { id: id()?, wait_secs }).map(done)?,
        "activate" | "deactivate" => control.order(Request::SetActive(id()?, call == "activate")).map(done)?,
        "rebalance" => {
            let executors = options[3]
                .entries()
                .iter()
                .map(|(component, count)| (component.text(), count.count().unwrap_or(0)))
                .collect();
            control
                .order(Request::Rebalance {
                    id: id()?,
                    wait_secs,
                    workers: options[2].count().filter(|&workers| workers > 0),
                    executors,
                })
                .map(done)?
        }
        "beginFileUpload" => text(&server.uploads.begin(user)?),
        "uploadChunk" | "finishFileUpload" => server.uploads.with(&arguments[1], user, |jar| {
            let size = jar.as_file().metadata()?.len() + options.bytes().len() as u64;
            anyhow::ensure!(size <= JAR_BYTES_MAX, "the jar is over the limit of {} MiB", JAR_BYTES_MAX >> 20);
            Ok(jar.write_all(options.bytes()).map(done)?)
        })?,
        "getNimbusConf" => text(&server.configuration.to_string()),
        "getClusterInfo" => views::cluster(&control.list()?, server.port),
        "getLeader" => control.list()?.nimbuses.first().map_or(fields([]), |leader| views::nimbus(leader, server.port)),
        "isTopologyNameAllowed" => Value::Bool(is_allowed(&arguments[1].text())),
        "getTopologySummaries" => structs(control.list()?.topologies.iter().map(views::summary)),
        "getTopologySummary" | "getTopologySummaryByName" => views::summary(&control.describe(id()?, false)?),
        "getTopologyConf" => text(&control.describe(id()?, false)?.configuration().to_string()),
        _ => views::info(&control.describe(id()?, false)?),
    })
}
