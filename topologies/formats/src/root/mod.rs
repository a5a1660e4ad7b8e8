//! ROOT files: TTrees and RNTuples of numbers, and of lists of numbers.
//!
//! The reader is narrow. It knows the layout of ROOT's own tree classes since ROOT 5.12, and interprets no other class.

mod buffer;
mod directory;
mod payload;
mod rntuple;
mod tree;
mod write;

use std::sync::Arc;

use self::directory::{Contents, Key};
pub(crate) use self::write::RootWriter;
use crate::error::Result;
use crate::source::Source;
use crate::{Layout, ReadError, Table};

const TREES: [&str; 3] = ["TTree", "TNtuple", "TNtupleD"];
const RNTUPLE: &str = "ROOT::RNTuple";
const RNTUPLE_PRERELEASE: &str = "ROOT::Experimental::RNTuple";

/// `wanted` is a tree's path, or its name or its directory if that is enough.
fn choose<'a>(contents: &'a Contents, wanted: Option<&str>) -> Result<(&'a String, &'a Key)> {
    let is_table = |class: &str| TREES.contains(&class) || [RNTUPLE, RNTUPLE_PRERELEASE].contains(&class);
    let mut trees = Vec::from_iter(contents.keys.iter().filter(|(_, key)| is_table(&key.class)));
    let paths = |trees: &[(&String, &Key)]| Vec::from_iter(trees.iter().map(|(path, _)| path.to_string()));
    if trees.is_empty() {
        return Err(ReadError::Unusable("it holds no TTree or RNTuple; name a file that does".to_owned()));
    }
    if let Some(wanted) = wanted.map(|wanted| wanted.split(';').next().unwrap_or(wanted).trim_matches('/')) {
        let (all, is_exact) = (paths(&trees), trees.iter().any(|(path, _)| *path == wanted));
        trees.retain(|(path, _)| if is_exact { *path == wanted } else { path.split('/').any(|part| part == wanted) });
        if trees.is_empty() {
            return Err(ReadError::Unusable(format!(
                "it has no tree {wanted:?}; pick one with --tree: {}",
                all.join(", ")
            )));
        }
    }
    if let [only] = trees[..] { Ok(only) } else { Err(ReadError::SeveralTrees(paths(&trees))) }
}

pub(crate) fn open(source: Source, wanted: Option<&str>) -> Result<Arc<dyn Table>> {
    let contents = Contents::read(&source)?;
    let (path, key) = choose(&contents, wanted)?;
    let metadata = contents.notes(&source, path)?;
    let layout = Layout { bytes: source.size(), tree: Some(path.clone()), metadata, ..Layout::default() };
    match &key.class[..] {
        RNTUPLE => rntuple::open(source, key, layout),
        RNTUPLE_PRERELEASE => Err(ReadError::Unusable("its RNTuple is from before ROOT 6.34; write it again".into())),
        _ => tree::open(source, key, layout),
    }
    .map_err(|error| error.at(path))
}

/// The name of the codec in a ROOT compression setting, which is a hundred times the codec plus the level.
fn codec_name(setting: u32) -> String {
    let name = ["zlib", "zlib", "lzma", "zlib", "lz4", "zstd"].get(setting as usize / 100).unwrap_or(&"unknown");
    if setting.is_multiple_of(100) { "none" } else { name }.to_owned()
}
