//! The bundles that one nimbus has. Clients give each nimbus its own copy, and one that has missed it asks the others.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use tempfile::NamedTempFile;
use tonic::Streaming;

use crate::bundle;
use crate::transport::Transport;
use crate::wire::Chunk;

/// A bundle that no topology has is kept this long, since its submission may still be on its way.
const GRACE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(super) struct Shelf(PathBuf);

impl Shelf {
    pub fn new(folder: PathBuf) -> std::io::Result<Self> {
        crate::daemon::private_folder(&folder).map(|()| Self(folder))
    }

    pub fn open(&self, name: &str) -> Option<File> {
        bundle::is_name(name).then(|| File::open(self.0.join(name)).ok())?
    }

    async fn store(&self, file: NamedTempFile, name: &str) -> anyhow::Result<()> {
        let path = self.0.join(name);
        Ok(tokio::task::spawn_blocking(move || {
            file.as_file().sync_data().and_then(|()| Ok(file.persist(path).map(drop)?))
        })
        .await??)
    }

    pub async fn add(&self, chunks: Streaming<Chunk>) -> anyhow::Result<String> {
        let add = async {
            let mut file = NamedTempFile::new_in(&self.0)?;
            let name = bundle::receive(chunks, file.as_file_mut()).await?;
            self.store(file, &name).await.map(|()| name)
        };
        add.await.with_context(|| format!("storing the bundle in {}", self.0.display()))
    }

    /// Fetches those of the `wanted` that it lacks from `others`, and removes old ones that are not.
    pub async fn keep(&self, wanted: &BTreeSet<String>, transport: &Transport, others: &[String]) {
        for entry in self.0.read_dir().into_iter().flatten().flatten() {
            let age =
                entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
            if age > Some(GRACE) && !wanted.contains(&*entry.file_name().to_string_lossy()) {
                _ = std::fs::remove_file(entry.path());
            }
        }
        for name in wanted.iter().filter(|name| self.open(name).is_none()) {
            if let Ok(file) = bundle::download(transport, others, name, &self.0).await {
                _ = self.store(file, name).await;
            }
        }
    }
}
