//! An RNTuple as a table, after version 1 of its specification.

mod envelope;
mod pages;
mod schema;

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use self::envelope::{Link, Reader};
use self::pages::FieldPages;
use self::schema::{ColumnType, Description, Place};
use super::buffer::{Buffer, garbled};
use super::directory::Key;
use crate::error::Result;
use crate::paged::PagedCursor;
use crate::source::Source;
use crate::{Cursor, Layout, ReadError, Table};

const ROWS_MAX: u64 = 1 << 40;
/// A cluster can be entered anywhere, at the cost of a page of each column. Offers are this many pages apart.
const PAGES_PER_ENTRY: usize = 12;

struct Ntuple {
    source: Source,
    layout: Layout,
    places: Vec<Place>,
    columns: Vec<ColumnType>,
    /// Those that have rows.
    clusters: Vec<Cluster>,
}

struct Cluster {
    rows: std::ops::Range<u64>,
    /// The pages of each column, unless another representation of its field stands in for it here.
    columns: Vec<Option<Vec<PageEntry>>>,
}

#[derive(Debug, Clone, Copy)]
struct PageEntry {
    elements: u32,
    has_checksum: bool,
    seek: u64,
    bytes: u64,
}

/// Where the header and the footer are.
fn read_anchor(bytes: &[u8]) -> Result<(String, [Link; 2])> {
    let anchor = &mut Buffer::new(bytes, 0);
    let ((_, end), start) = (anchor.class()?, anchor.at);
    if bytes.get(end..end + 8).is_none_or(|sum| sum != xxh3_64(&bytes[start..end]).to_be_bytes()) {
        return Err(ReadError::damaged("the checksum of its anchor is wrong"));
    }
    let (epoch, major, _) = (anchor.u16()?, anchor.u16()?, anchor.u32()?);
    if epoch != 1 {
        return Err(envelope::too_new());
    }
    let mut link = || -> Result<_> { Ok(Link { seek: anchor.u64()?, bytes: anchor.u64()?, length: anchor.u64()? }) };
    Ok((format!("ROOT RNTuple {epoch}.{major}"), [link()?, link()?]))
}

fn read_pages(mut list: Reader, count: u32, compression: &mut u32) -> Result<Option<Vec<PageEntry>>> {
    let mut page = |_| {
        let (elements, (seek, bytes)) = (list.i32()?, list.locator()?);
        Ok(PageEntry { elements: elements.unsigned_abs(), has_checksum: elements < 0, seek, bytes })
    };
    let pages = (0..count).map(&mut page).collect::<Result<Vec<_>>>()?;
    if list.i64()? < 0 {
        return Ok(None);
    }
    *compression = list.u32()?;
    Ok(Some(pages))
}

/// Adds the clusters of one page list.
fn read_clusters(mut list: Reader, clusters: &mut Vec<Cluster>, compression: &mut u32) -> Result<()> {
    let (_header_checksum, summaries, locations) = (list.u64()?, list.frames()?, list.frames()?);
    if summaries.len() != locations.len() {
        return Err(garbled());
    }
    for ((mut summary, _), (mut columns, count)) in summaries.into_iter().zip(locations) {
        const SHARDED: u64 = 1 << 56;
        let (first, rows) = (summary.u64()?, summary.u64()?);
        if rows & SHARDED != 0 {
            return Err(envelope::too_new());
        }
        let rows = first..first.saturating_add(rows & (SHARDED - 1));
        if rows.start != clusters.last().map_or(0, |last| last.rows.end) || rows.end > ROWS_MAX {
            return Err(garbled());
        }
        let column = |_| columns.frame().and_then(|(pages, count)| read_pages(pages, count, compression));
        let columns = (0..count).map(column).collect::<Result<_>>()?;
        clusters.extend((!rows.is_empty()).then_some(Cluster { rows, columns }));
    }
    Ok(())
}

pub(super) fn open(source: Source, key: &Key, layout: Layout) -> Result<Arc<dyn Table>> {
    let (format, [header, footer]) = read_anchor(&key.object(&source)?)?;
    let (header, footer) = (header.read(&source)?, footer.read(&source)?);
    let (mut header, mut footer, mut description) =
        (Reader::new(&header), Reader::new(&footer), Description::default());
    header.check_features()?;
    // Its name, its description and its writer.
    (0..3).try_for_each(|_| header.string().map(drop))?;
    description.extend(header)?;
    footer.check_features()?;
    let (_header_checksum, (extension, _)) = (footer.u64()?, footer.frame()?);
    description.extend(extension)?;
    let (mut clusters, mut compression) = (Vec::new(), 0);
    for (mut group, _) in footer.frames()? {
        let (_rows, length, (seek, bytes)) = (group.take(20)?, group.u64()?, group.locator()?);
        read_clusters(Reader::new(&Link { seek, bytes, length }.read(&source)?), &mut clusters, &mut compression)?;
    }
    let ((fields, places), rows) =
        (description.fields().into_iter().unzip(), clusters.last().map_or(0, |last| last.rows.end));
    let layout =
        Layout { format, compression: super::codec_name(compression), rows, stripes: clusters.len(), fields, ..layout };
    Ok(Arc::new(Ntuple { source, layout, places, columns: description.columns, clusters }))
}

impl Table for Ntuple {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn seek_points(&self) -> Vec<u64> {
        let points = self.clusters.iter().flat_map(|Cluster { rows, columns }| {
            let entries = (columns.iter().flatten().map(Vec::len).max().unwrap_or(0) / PAGES_PER_ENTRY).max(1);
            rows.clone().step_by((rows.end - rows.start).div_ceil(entries as u64) as usize)
        });
        points.skip(1).collect()
    }

    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>> {
        let cursor = |&number: &usize| {
            let field = &self.layout.fields[number];
            field
                .check_numeric()
                .map(|()| PagedCursor::boxed(FieldPages::new(self.clone(), number, row), field, row, 0))
        };
        fields.iter().map(cursor).collect()
    }
}
