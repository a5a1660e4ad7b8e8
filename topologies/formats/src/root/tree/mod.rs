//! A TTree as a table.

mod baskets;
mod branch;

use std::sync::Arc;

use self::baskets::BranchPages;
use self::branch::{Branch, read_tree};
use super::directory::Key;
use crate::error::Result;
use crate::paged::PagedCursor;
use crate::source::Source;
use crate::{Cursor, Layout, ReadError, Table};

struct Tree {
    source: Source,
    layout: Layout,
    branches: Vec<Branch>,
    /// The tree's own bytes, which hold any baskets that were not written by themselves.
    object: arrow_buffer::Buffer,
}

pub(super) fn open(source: Source, key: &Key, layout: Layout) -> Result<Arc<dyn Table>> {
    let object = key.object(&source)?;
    let (rows, branches) = read_tree(&object, key)?;
    let (fields, branches): (_, Vec<Branch>) = branches.into_iter().unzip();
    let compression = super::codec_name(branches.first().map_or(0, |branch| branch.compression));
    let layout = Layout { format: "ROOT TTree".to_owned(), compression, rows, fields, ..layout };
    let mut tree = Tree { source, layout, branches, object };
    tree.layout.stripes = usize::from(rows > 0) + tree.seek_points().len();
    Ok(Arc::new(tree))
}

impl Table for Tree {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Where all branches start a basket. Failing such clusters, where the branch with the most baskets does.
    fn seek_points(&self) -> Vec<u64> {
        let readable = || self.branches.iter().filter(|branch| branch.values.is_some());
        let mut busiest =
            readable().max_by_key(|branch| branch.starts.len()).map_or(Vec::new(), |branch| branch.starts.clone());
        busiest.retain(|row| (1..self.layout.rows).contains(row));
        busiest.dedup();
        let mut clusters = busiest.clone();
        readable().for_each(|branch| clusters.retain(|row| branch.starts.binary_search(row).is_ok()));
        // A cluster of many baskets is entered at little cost, and may be a whole file.
        if busiest.len() > 16 * (clusters.len() + 1) { busiest } else { clusters }
    }

    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>> {
        let cursor = |&number: &usize| {
            let (field, entries) = (&self.layout.fields[number], self.branches[number].entries);
            field.check_numeric()?;
            if entries != self.layout.rows {
                let (name, rows) = (&field.name, self.layout.rows);
                let problem = format!("column {name:?} has {entries} entries, but its tree has {rows}");
                return Err(ReadError::Unusable(format!("{problem}; fill all branches alike")));
            }
            Ok(PagedCursor::boxed(BranchPages::new(self.clone(), number, row), field, row, 0))
        };
        fields.iter().map(cursor).collect()
    }
}
