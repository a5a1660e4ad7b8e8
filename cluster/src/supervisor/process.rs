//! The life of one worker process.
//!
//! Its standard input is its listening socket, and its standard output a line to the supervisor, with a JSON value on
//! each line. It ends when that does, so no worker outlives its supervisor.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use gale_engine::Error;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::WatchStream;

use super::Site;
use super::log::Log;
use crate::bundle::{self, Manifest, PROGRAMS};
use crate::daemon::private_folder;
use crate::protocol::{Action, Event, Order, Pulse};
use crate::security::redact;
use crate::worker::Launch;

const LOG_LINE_BYTES_MAX: u64 = 1 << 20;
/// Its children may keep its log open after it has ended.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(50);

type Events = mpsc::Sender<(u16, Event)>;

pub(super) fn start(site: Arc<Site>, order: Order, events: Events) -> mpsc::UnboundedSender<Action> {
    let ((control, mut actions), port) = (mpsc::unbounded_channel(), order.member().port);
    tokio::spawn(async move {
        let (mut launching, mut latest) = (std::pin::pin!(launch(&site, &order)), order.clone());
        let last = loop {
            tokio::select! {
                launched = &mut launching => break match launched {
                    Ok(process) => Event::Exited(process.attend(latest, actions, &events).await),
                    Err(error) => Event::CannotStart(format!("{error:#}")),
                },
                action = actions.recv() => match action {
                    Some(Action::Tell(order)) => latest = order,
                    _ => break Event::Exited("it never began".to_owned()),
                },
            }
        };
        if let Event::Exited(how) | Event::CannotStart(how) = &last {
            tracing::info!("the worker of {} on port {port} has ended: {how}", order.name);
        }
        _ = events.send((port, last)).await;
    });
    control
}

pub(super) fn remove_bundles_but(site: &Site, wanted: &BTreeSet<String>) {
    let entries = site.folder.join("bundles").read_dir().into_iter().flatten().flatten();
    let is_wanted = |name: &str| wanted.contains(name) || (name.starts_with('.') && !wanted.is_empty());
    entries.filter(|entry| !is_wanted(&entry.file_name().to_string_lossy())).for_each(|entry| {
        _ = std::fs::remove_dir_all(entry.path()).or_else(|_| std::fs::remove_file(entry.path()));
    });
}

async fn fetch(site: &Site, name: &str) -> anyhow::Result<PathBuf> {
    anyhow::ensure!(bundle::is_name(name), "{name:?} is not the name of a bundle");
    let (bundles, nimbuses) = (site.folder.join("bundles"), site.nimbuses.borrow().clone());
    let unpacked = bundles.join(name);
    if !unpacked.exists() {
        private_folder(&bundles).with_context(|| bundles.display().to_string())?;
        let (archive, folder) = (bundle::download(&site.transport, &nimbuses, name, &bundles).await?, bundles.clone());
        let unpack = move || {
            let partial = tempfile::tempdir_in(folder)?;
            bundle::unpack(std::io::BufReader::new(archive), partial.path()).map(|()| partial)
        };
        let partial = tokio::task::spawn_blocking(unpack)
            .await?
            .with_context(|| format!("unpacking into {}", bundles.display()))?;
        // Another worker of the topology may have been quicker.
        std::fs::rename(partial.path(), &unpacked)
            .or_else(|error| if unpacked.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(unpacked)
}

struct Process {
    child: Child,
    line: tokio::net::UnixStream,
    launch: Launch,
    log: Log,
}

async fn launch(site: &Site, order: &Order) -> anyhow::Result<Process> {
    let (bundle, port) = (fetch(site, &order.bundle).await?, order.member().port);
    let Manifest { mut secrets, .. } = Manifest::read(&bundle)?;
    secrets.push(site.transport.credentials.token.text().to_owned());
    let own = bundle.join(PROGRAMS).join(std::env::consts::ARCH);
    // By this name it is the supervisor's own program, even once that has been replaced on the disk.
    let mut command = match (site.settings.launcher.split_first(), own.exists()) {
        (None, has_own) => Command::new(if has_own { own } else { "/proc/self/exe".into() }),
        (Some((launcher, arguments)), has_own) => {
            let mut command = Command::new(launcher);
            command.args(arguments).arg(if has_own { own } else { std::env::current_exe()? });
            command
        }
    };
    if site.settings.launcher.is_empty() {
        command.arg0("gale");
    }
    // Workers that each have a few threads would all take the first cores.
    let has_all_cores = order.member().threads >= gale_hw::cores_available();
    let (logs, work) = (site.folder.join("logs"), site.folder.join("work").join(super::plain_name(order)));
    let folder = private_folder(&work).map_or_else(|_| site.folder.clone(), |()| work);
    _ = private_folder(&logs);
    let ((ours, theirs), listener) = (UnixStream::pair()?, site.listeners.get(&port).context("it has no such port")?);
    command
        .arg("worker")
        .args((site.machine.pins_threads && has_all_cores).then_some("-cgale.threads.pinned=true"))
        .args(["--", &order.name, &port.to_string()])
        // It is told its settings, and a relative name would mean nothing in its folder.
        .env_remove("GALE_CONFIG")
        .current_dir(folder)
        .process_group(0)
        .kill_on_drop(true);
    command.stdin(OwnedFd::from(listener.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    let (child, ()) = (command.spawn().context("running its program")?, ours.set_nonblocking(true)?);
    let absolute = |path: PathBuf| std::path::absolute(path).ok();
    let (token_file, tls_folder) =
        (absolute(site.settings.token_path()), site.settings.tls_folder.clone().and_then(absolute));
    let launch = Launch { settings: crate::Settings { token_file, tls_folder, ..site.settings.clone() }, bundle };
    let log = Log::new(site.log_path(order), secrets);
    Ok(Process { child, line: tokio::net::UnixStream::from_std(ours)?, launch, log })
}

impl Process {
    /// Returns how it has ended.
    async fn attend(self, order: Order, mut actions: mpsc::UnboundedReceiver<Action>, events: &Events) -> String {
        let Self { mut child, line, launch, mut log } = self;
        let (port, secrets, (reader, mut writer)) = (order.member().port, log.secrets.clone(), line.into_split());
        let tell = async |event| _ = events.send((port, event)).await;
        tracing::info!("the worker of {} on port {port} starts", order.name);
        tell(Event::Launched(child.id().unwrap_or_default())).await;
        let ((orders, latest), mut stderr) =
            (watch::channel(order), BufReader::new(child.stderr.take().expect("it is piped")));
        let mut orders = Some(orders);
        tokio::spawn(async move {
            let orders = WatchStream::new(latest).map(|order| serde_json::to_string(&order));
            let mut lines = futures_util::stream::iter([serde_json::to_string(&launch)]).chain(orders);
            while let Some(Ok(line)) = lines.next().await
                && writer.write_all((line + "\n").as_bytes()).await.is_ok()
            {}
        });
        let hear = async {
            let mut lines = BufReader::new(reader).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                let Ok(mut pulse) = serde_json::from_str::<Box<Pulse>>(&line) else { continue };
                if let Some(Error::Invalid(reason) | Error::Component { reason, .. }) = &mut pulse.failure {
                    *reason = redact(reason, &secrets);
                }
                tell(Event::Pulse(pulse)).await;
            }
        };
        let record = async {
            let mut line = Vec::new();
            while (&mut stderr).take(LOG_LINE_BYTES_MAX).read_until(b'\n', &mut line).await.is_ok_and(|bytes| bytes > 0)
            {
                futures_util::future::OptionFuture::from(
                    log.write(&std::mem::take(&mut line)).map(Event::Logged).map(tell),
                )
                .await;
            }
        };
        let mut listen = std::pin::pin!(futures_util::future::maybe_done(futures_util::future::join(hear, record)));
        let (mut is_heard_out, mut was_killed) = (false, false);
        let status = loop {
            tokio::select! {
                status = child.wait() => break status,
                () = &mut listen, if !is_heard_out => is_heard_out = true,
                Some(action) = actions.recv() => match action {
                    Action::Tell(order) => orders.iter().for_each(|orders| _ = orders.send(order.clone())),
                    Action::Stop => orders = None,
                    _ => was_killed = child.start_kill().is_ok(),
                },
            }
        };
        _ = tokio::time::timeout(LAST_WORDS_PATIENCE, listen).await;
        match status {
            _ if was_killed => "it did not answer, and was killed".to_owned(),
            status => status.map_or_else(|error| error.to_string(), |status| status.to_string()),
        }
    }
}
