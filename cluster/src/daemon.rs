//! What every long-lived process of a cluster needs.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

/// One thread does all of a process's networking.
pub(crate) fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Ends at Ctrl-C, or when the process is told to.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

/// The time since 1970, which never goes back. It does jump ahead, as when a board has learnt the time.
pub(crate) struct Clock(Duration, Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Duration::ZERO, Instant::now())
    }

    pub fn now(&mut self) -> Duration {
        let instant = Instant::now();
        *self = Self((self.0 + (instant - self.1)).max(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()), instant);
        self.0
    }
}

pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A folder that only this process uses, for as long as it keeps the file.
pub(crate) fn claim_folder(path: PathBuf) -> anyhow::Result<(PathBuf, File)> {
    let lock = private_folder(&path)
        .and_then(|()| File::create(path.join("lock")))
        .with_context(|| path.display().to_string())?;
    lock.try_lock()
        .map_err(|_| anyhow!("{}: another daemon is using it; give each its own storm.local.dir", path.display()))?;
    Ok((std::path::absolute(path)?, lock))
}

/// Says something once, however often it happens in a row.
#[derive(Default)]
pub(crate) struct Complaint(String);

impl Complaint {
    pub fn make(&mut self, message: String) {
        if self.0 != message {
            tracing::warn!("{message}");
            self.0 = message;
        }
    }
}
