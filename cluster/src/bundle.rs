//! What is shipped with a topology: a tar archive that is named by its SHA-256.
//!
//! It has `manifest.json`, perhaps `resources/`, and perhaps a program for each architecture in `programs/`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::{Stream, StreamExt};
use gale_engine::Topology;
use ring::digest;
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::transport::{CHUNK_BYTES, Transport};
use crate::wire::Chunk;
use crate::wire::nimbus_client::NimbusClient;

const FORMAT: u32 = 1;
const MANIFEST: &str = "manifest.json";
pub(crate) const RESOURCES: &str = "resources";
pub(crate) const PROGRAMS: &str = "programs";
const BYTES_MAX: u64 = 1 << 30;

/// What a worker builds its part of a topology from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// What runs.
    pub topology: Topology,
    /// The client's. Workers run there too if their node has it, so that relative names mean what they did.
    pub folder: PathBuf,
    /// What must not reach a log.
    pub secrets: Vec<String>,
    /// Whatever else the program needs to make the components.
    pub extra: serde_json::Value,
}

impl Manifest {
    /// For a client in the current folder.
    pub fn new(topology: Topology, secrets: Vec<String>, extra: serde_json::Value) -> io::Result<Self> {
        Ok(Self { format: FORMAT, topology, folder: std::env::current_dir()?, secrets, extra })
    }

    pub(crate) fn read(unpacked: &Path) -> anyhow::Result<Self> {
        let manifest: Self = serde_json::from_slice(&fs::read(unpacked.join(MANIFEST))?)?;
        ensure!(
            manifest.format == FORMAT,
            "its bundle has format version {}; use a newer Gale on this node",
            manifest.format
        );
        Ok(manifest)
    }
}

/// One that is ready to be sent.
pub struct Bundle {
    pub(crate) file: File,
    pub(crate) architectures: Vec<String>,
}

/// Stops an archive that has grown past the limit.
struct Bounded(File, u64);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 += bytes.len() as u64;
        if self.1 > BYTES_MAX {
            let way_out = "put what the children need in a folder of its own, and pass it as --resources";
            return Err(io::Error::other(format!(
                "the bundle is over the limit of {} MiB; {way_out}",
                BYTES_MAX >> 20
            )));
        }
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// From the header of an ELF file.
fn architecture(program: &Path) -> anyhow::Result<&'static str> {
    let mut header = [0; 20];
    File::open(program)?.read_exact_at(&mut header, 0)?;
    match (header.starts_with(b"\x7fELF"), u16::from_le_bytes([header[18], header[19]])) {
        (true, 62) => Ok("x86_64"),
        (true, 183) => Ok("aarch64"),
        _ => bail!("it is not a Linux program for x86_64 or aarch64"),
    }
}

/// Links are followed. Sockets and the like are left out.
fn append_folder(archive: &mut tar::Builder<Bounded>, name: &Path, folder: &Path) -> anyhow::Result<()> {
    ensure!(folder.is_dir(), "{}: it is no folder; name the one that has the children's files", folder.display());
    for entry in walkdir::WalkDir::new(folder).follow_links(true) {
        let entry = entry?;
        if entry.file_type().is_dir() || entry.file_type().is_file() {
            let (path, name) = (entry.path(), name.join(entry.path().strip_prefix(folder)?));
            archive.append_path_with_name(path, name).with_context(|| path.display().to_string())?;
        }
    }
    Ok(())
}

impl Bundle {
    /// Of several `programs` for one architecture, the first is taken.
    pub fn pack(manifest: &Manifest, resources: Option<&Path>, programs: &[PathBuf]) -> anyhow::Result<Self> {
        let (mut archive, mut header) = (tar::Builder::new(Bounded(tempfile::tempfile()?, 0)), tar::Header::new_gnu());
        let (json, mut architectures) = (serde_json::to_vec(manifest)?, Vec::new());
        header.set_size(json.len() as u64);
        header.set_mode(0o600);
        archive.sparse(false);
        archive.append_data(&mut header, MANIFEST, &json[..])?;
        resources.map_or(Ok(()), |folder| append_folder(&mut archive, Path::new(RESOURCES), folder))?;
        for program in programs {
            let architecture = architecture(program).with_context(|| program.display().to_string())?.to_owned();
            if !architectures.contains(&architecture) {
                archive.append_path_with_name(program, Path::new(PROGRAMS).join(&architecture))?;
                architectures.push(architecture);
            }
        }
        Ok(Self { file: archive.into_inner()?.0, architectures })
    }
}

/// The path of `name` in `folder`, which must have no links.
fn within(folder: &Path, name: &Path) -> anyhow::Result<PathBuf> {
    ensure!(
        name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
        "{name:?} would be outside its folder"
    );
    Ok(folder.join(name))
}

/// Writes a file of an archive into a `folder` that has no links, and returns its size. Only its user may use it.
pub fn write_within(folder: &Path, name: &Path, mode: u32, mut contents: impl Read) -> anyhow::Result<u64> {
    let path = within(folder, name)?;
    let mut file = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| File::create(&path))?;
    file.set_permissions(PermissionsExt::from_mode(0o600 | mode & 0o100))?;
    Ok(io::copy(&mut contents, &mut file)?)
}

/// Only plain files and folders are made, and only within `folder`, which is new.
pub(crate) fn unpack(archive: impl Read, folder: &Path) -> anyhow::Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        match (entry.path()?.into_owned(), entry.header().entry_type()) {
            (name, kind) if kind.is_dir() => fs::create_dir_all(within(folder, &name)?)?,
            (name, kind) if kind.is_file() => _ = write_within(folder, &name, entry.header().mode()?, entry)?,
            (name, _) => bail!("{name:?} in its bundle is not a plain file"),
        }
    }
    Ok(())
}

pub(crate) fn is_name(text: &str) -> bool {
    text.len() == 2 * digest::SHA256_OUTPUT_LEN && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn chunks(file: File) -> impl Stream<Item = io::Result<Chunk>> + Send {
    let mut offset = 0;
    futures_util::stream::iter(std::iter::from_fn(move || {
        let mut data = vec![0; CHUNK_BYTES];
        let read =
            file.read_at(&mut data, offset).inspect(|&length| (data.truncate(length), offset += length as u64).0);
        read.map(|length| (length > 0).then(|| Chunk { data: data.into() })).transpose()
    }))
}

/// Writes a bundle to `file`, and returns its name.
pub(crate) async fn receive(
    mut chunks: impl Stream<Item = Result<Chunk, Status>> + Unpin,
    file: &mut File,
) -> anyhow::Result<String> {
    let (mut hash, mut bounded) = (digest::Context::new(&digest::SHA256), Bounded(file.try_clone()?, 0));
    while let Some(Chunk { data }) =
        chunks.next().await.transpose().map_err(|status| anyhow!("{}", status.message()))?
    {
        hash.update(&data);
        bounded.write_all(&data)?;
    }
    file.rewind()?;
    Ok(hex::encode(hash.finish()))
}

/// Fetches the bundle called `name` into `folder`, from the first of the `nimbuses` that has it.
pub(crate) async fn download(
    transport: &Transport,
    nimbuses: &[String],
    name: &str,
    folder: &Path,
) -> anyhow::Result<tempfile::NamedTempFile> {
    let mut last_error = anyhow!("no nimbus is running");
    for address in nimbuses {
        let fetch = async {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            let call = NimbusClient::new(transport.connect(address).await?).download(Chunk::of(&name)).await;
            let chunks = call.map_err(|status| anyhow!("{}", status.message()))?.into_inner();
            ensure!(
                receive(chunks, file.as_file_mut()).await? == name,
                "its copy is damaged; submit the topology again"
            );
            Ok(file)
        };
        match fetch.await {
            Ok(file) => return Ok(file),
            Err(error) => {
                last_error = error.context(format!("fetching its bundle from {address} into {}", folder.display()))
            }
        }
    }
    Err(last_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_outside_the_folder() {
        let outside = tempfile::tempdir().unwrap();
        let absolute = format!("{}/escaped", outside.path().display());
        let (file, link, hard) = (tar::EntryType::Regular, tar::EntryType::Symlink, tar::EntryType::Link);
        for (name, kind, is_taken) in [
            ("a/b", file, true),
            ("../escaped", file, false),
            ("a/../../escaped", file, false),
            (&absolute, file, false),
            ("up", link, false),
            ("same", hard, false),
        ] {
            let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_link_name("..").unwrap();
            header.set_size(0);
            header.set_mode(0o4777);
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
            let folder = outside.path().join("bundle");
            assert_eq!(unpack(&archive.into_inner().unwrap()[..], &folder).is_ok(), is_taken, "{name}");
            assert_eq!(outside.path().read_dir().unwrap().count() + folder.read_dir().unwrap().count(), 2);
            assert_eq!(folder.join("a/b").metadata().unwrap().permissions().mode() & 0o7777, 0o700);
        }
    }
}
