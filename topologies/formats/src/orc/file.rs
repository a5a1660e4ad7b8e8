//! An ORC file's tail: its schema and its stripes.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, StripeFooter, StripeInformation};
use parking_lot::Mutex;
use prost::Message;
use prost::bytes::Bytes;

use super::codec::Codec;
use super::cursor::OrcCursor;
use super::lists::list_cursor;
use super::stream::Stream;
use super::stripe::{ColumnStreams, StripeColumn};
use crate::error::Result;
use crate::source::Source;
use crate::{Cursor, Field, FieldKind, Layout, ReadError, Table};

pub(super) const MAGIC: &str = "ORC";
/// A block's header has 23 bits for its length.
const BLOCK_BYTES_MAX: u64 = 1 << 23;
const BLOCK_BYTES_DEFAULT: u64 = 256 << 10;
/// Enough for the footer of a file with a million stripes.
const METADATA_BYTES_MAX: usize = 64 << 20;
/// Beyond what any writer puts in one stripe, and in one file.
const STRIPE_ROWS_MAX: u64 = 1 << 32;
const ROWS_MAX: u64 = 1 << 40;
/// Key columns are read a little ahead of the others, so the cursors of one reader span a few stripes.
const STRIPES_CACHED: usize = 8;

/// An open ORC file.
pub struct OrcFile {
    file: Source,
    pub(super) codec: Codec,
    pub(super) layout: Layout,
    /// Zero if there is no row index.
    pub(super) index_stride: u64,
    pub(super) places: Vec<Place>,
    /// Each stripe that has rows, after its first row.
    stripes: Vec<(u64, StripeInformation)>,
    recent_stripes: Mutex<Vec<(usize, Arc<[ColumnStreams]>)>>,
}

/// The postscript of a file, and where it starts.
fn read_postscript(file: &Source) -> Result<(PostScript, u64)> {
    let size = file.size();
    let mut tail = vec![0; size.min(256) as usize];
    file.read_into(size - tail.len() as u64, &mut tail)?;
    let (&length, before) = tail.split_last().ok_or_else(ReadError::ends_early)?;
    let postscript =
        before.len().checked_sub(length.into()).and_then(|start| PostScript::decode(&before[start..]).ok());
    let mut head = vec![0; size.min(MAGIC.len() as u64) as usize];
    if postscript.as_ref().is_none_or(|postscript| postscript.magic() != MAGIC) {
        file.read_into(0, &mut head)?;
    }
    match postscript {
        // The first version of the format has the magic word only at the start of the file.
        Some(postscript)
            if postscript.footer_length() > 0
                && postscript.magic.as_ref().map_or(&head[..], |m| m.as_bytes()) == MAGIC.as_bytes() =>
        {
            Ok((postscript, size - 1 - u64::from(length)))
        }
        _ if head == MAGIC.as_bytes() => {
            Err(ReadError::damaged(format!("it ends at byte {size} without a footer, as if truncated")))
        }
        _ => Err(ReadError::Unusable(
            "this is not ORC, whatever its name says; copy it again, or leave it out".to_owned(),
        )),
    }
}

fn decode<M: Message + Default>(stream: Stream, what: &str) -> Result<M> {
    let bytes = stream.read_to_end(METADATA_BYTES_MAX).map_err(|error| error.at(what))?;
    M::decode(Bytes::from(bytes)).map_err(|_| ReadError::damaged(format!("its {what} is garbled")))
}

fn codec(postscript: &PostScript) -> Result<Codec> {
    let kind = CompressionKind::try_from(postscript.compression.unwrap_or(0)).map_err(|unknown| {
        ReadError::Unusable(format!(
            "its codec, number {}, is not supported; write it with zstd, zlib, Snappy or LZ4",
            unknown.0
        ))
    })?;
    match postscript.compression_block_size.unwrap_or(BLOCK_BYTES_DEFAULT) {
        bytes if bytes > BLOCK_BYTES_MAX && kind != CompressionKind::None => {
            Err(ReadError::damaged(format!("it declares blocks of {bytes} bytes, more than the format allows")))
        }
        bytes => Ok(Codec { kind, block_bytes: bytes as usize }),
    }
}

/// Where a field's values are.
#[derive(Debug, Clone, Default)]
pub(super) struct Place {
    /// The ids of the structs that it is in, and of the list.
    pub structs: Vec<usize>,
    pub list: Option<usize>,
    pub id: usize,
    pub kind: Kind,
}

/// Adds the fields within column `place.id`.
fn add_fields(footer: &Footer, name: &str, mut place: Place, fields: &mut Vec<(Field, Place)>) -> Result<()> {
    const NESTING_MAX: usize = 8;
    let garbled = || ReadError::damaged("its schema is garbled");
    // Each type belongs to one field, so a schema that has more refers to some twice.
    let column = footer.types.get(place.id).filter(|_| fields.len() < footer.types.len()).ok_or_else(garbled)?;
    let (known, id) = (Kind::try_from(column.kind.unwrap_or(0)).ok(), place.id);
    let kind = match (known, &column.subtypes[..]) {
        (Some(Kind::Struct), [_, ..]) if place.structs.len() < NESTING_MAX => {
            place.structs.push(id);
            if column.subtypes.len() != column.field_names.len() {
                return Err(garbled());
            }
            return column.field_names.iter().zip(&column.subtypes).try_for_each(|(member, &inner)| {
                let name = if id == 0 { member.clone() } else { format!("{name}.{member}") };
                add_fields(footer, &name, Place { id: inner as usize, ..place.clone() }, fields)
            });
        }
        (Some(Kind::Struct), []) if id == 0 => return Ok(()),
        _ if id == 0 => return Err(ReadError::Unusable("it is not a table of named columns; write one".to_owned())),
        (Some(Kind::List), &[items]) if place.list.is_none() => {
            return add_fields(footer, name, Place { list: Some(id), id: items as usize, ..place }, fields);
        }
        (Some(Kind::Boolean), _) => FieldKind::Flag,
        (Some(Kind::Byte), _) => FieldKind::Integer(1),
        (Some(Kind::Short | Kind::Int), _) => FieldKind::Integer(4),
        (Some(Kind::Long), _) => FieldKind::Integer(8),
        (Some(Kind::Float), _) => FieldKind::Real(4),
        (Some(Kind::Double), _) => FieldKind::Real(8),
        _ => FieldKind::Other,
    };
    let type_name = known.map_or("unknown", |kind| kind.as_str_name()).to_lowercase();
    let field = Field::new(name.to_owned(), &type_name, kind, place.list.is_some());
    fields.push((field, Place { kind: column.kind(), ..place }));
    Ok(())
}

/// The stripes that have rows, each after its first row, once they are seen to fit the file.
fn stripes(footer: &Footer, footer_start: u64) -> Result<Vec<(u64, StripeInformation)>> {
    let (mut stripes, mut rows, mut last_end) = (Vec::new(), 0, 0);
    for (number, stripe) in footer.stripes.iter().enumerate() {
        let parts = [stripe.offset(), stripe.index_length(), stripe.data_length(), stripe.footer_length()];
        let end = parts.into_iter().fold(0, u64::saturating_add);
        if stripe.offset() < last_end || end > footer_start || stripe.number_of_rows() > STRIPE_ROWS_MAX {
            return Err(ReadError::damaged(format!("stripe {number} does not fit in the file")));
        }
        stripes.extend((stripe.number_of_rows() > 0).then(|| (rows, stripe.clone())));
        (rows, last_end) = (rows + stripe.number_of_rows(), end);
    }
    if rows != footer.number_of_rows() || rows > ROWS_MAX {
        return Err(ReadError::damaged(format!(
            "its footer counts {} rows, but its stripes {rows}",
            footer.number_of_rows()
        )));
    }
    Ok(stripes)
}

impl OrcFile {
    /// Reads the file's tail.
    pub fn open(file: File) -> Result<Arc<Self>> {
        Self::new(Source::new(file)?)
    }

    pub(crate) fn new(file: Source) -> Result<Arc<Self>> {
        let (bytes, (postscript, footer_end)) = (file.size(), read_postscript(&file)?);
        let codec = codec(&postscript)?;
        let footer_start = footer_end.checked_sub(postscript.footer_length());
        let footer_start = footer_start.ok_or_else(|| ReadError::damaged("its footer is longer than the file"))?;
        let footer: Footer = decode(Stream::new(file.clone(), codec, footer_start..footer_end), "footer")?;
        let mut fields = Vec::new();
        add_fields(&footer, "", Place::default(), &mut fields)?;
        let ((fields, places), stripes) = (fields.into_iter().unzip(), stripes(&footer, footer_start)?);
        let format = match postscript.version[..] {
            [] => "ORC 0.11".to_owned(),
            [0, minor] => format!("ORC 0.{minor}"),
            _ => return Err(ReadError::Unusable("it has an unreleased version of ORC; write version 0.12".to_owned())),
        };
        let notes =
            footer.metadata.iter().map(|note| (note.name().to_owned(), String::from_utf8_lossy(note.value()).into()));
        let (compression, rows) = (codec.name(), footer.number_of_rows());
        let layout = Layout {
            format,
            compression,
            bytes,
            tree: None,
            rows,
            stripes: footer.stripes.len(),
            fields,
            metadata: notes.collect(),
        };
        let index_stride = footer.row_index_stride().into();
        Ok(Arc::new(Self { file, codec, layout, index_stride, places, stripes, recent_stripes: Mutex::default() }))
    }

    pub(super) fn stream(&self, range: Range<u64>) -> Stream {
        Stream::new(self.file.clone(), self.codec, range)
    }

    pub(super) fn message<M: Message + Default>(&self, range: Range<u64>, what: &str) -> Result<M> {
        decode(self.stream(range), what)
    }

    fn streams(&self, number: usize, id: usize) -> Result<ColumnStreams> {
        let mut recent = self.recent_stripes.lock();
        let position = recent.iter().position(|(known, _)| *known == number);
        let position = if let Some(position) = position {
            position
        } else {
            let stripe = &self.stripes[number].1;
            let start = stripe.offset() + stripe.index_length() + stripe.data_length();
            let footer: StripeFooter = self.message(start..start + stripe.footer_length(), "stripe footer")?;
            recent.insert(0, (number, ColumnStreams::of_stripe(stripe, &footer)?.into()));
            recent.truncate(STRIPES_CACHED);
            0
        };
        let streams = recent[position].1.get(id);
        streams.cloned().ok_or_else(|| ReadError::damaged("its stripe footer lacks this column"))
    }

    /// The streams of a field's values and of its list in the stripe that holds `row`, and the rows of that stripe.
    pub(super) fn streams_at(
        &self,
        field: usize,
        row: u64,
    ) -> Result<(ColumnStreams, Option<ColumnStreams>, Range<u64>)> {
        if row >= self.layout.rows {
            return Err(ReadError::ends_early());
        }
        let (number, place) = (self.stripes.partition_point(|(first, _)| *first <= row) - 1, &self.places[field]);
        let (first, stripe) = &self.stripes[number];
        for &id in &place.structs[1..] {
            if self.streams(number, id)?.present.is_some() {
                return Err(ReadError::Unusable("it is in a struct that has nulls; fill them in or drop them".into()));
            }
        }
        let list = place.list.map(|id| self.streams(number, id)).transpose()?;
        Ok((self.streams(number, place.id)?, list, *first..first + stripe.number_of_rows()))
    }

    /// Opens a plain field in the stripe that holds `row`, and returns the row after that stripe too.
    pub(super) fn open_column(&self, field: usize, row: u64) -> Result<(StripeColumn, u64)> {
        let (streams, _, rows) = self.streams_at(field, row)?;
        Ok((StripeColumn::open(self, &streams, self.places[field].kind, row - rows.start)?, rows.end))
    }

    /// The bytes of the file that hold a field's values, a range for each of its streams.
    pub fn byte_ranges(&self, field: usize) -> Result<Vec<Range<u64>>> {
        let streams = (0..self.stripes.len())
            .map(|number| self.streams(number, self.places[field].id))
            .collect::<Result<Vec<_>>>()?;
        Ok(streams.into_iter().flat_map(|streams| streams.present.into_iter().chain([streams.data])).collect())
    }
}

impl Table for OrcFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn seek_points(&self) -> Vec<u64> {
        let points = self.stripes.iter().flat_map(|(first, stripe)| {
            let indexed = stripe.index_length() > 0 && self.index_stride > 0;
            let stride = if indexed { self.index_stride } else { stripe.number_of_rows() };
            (*first..first + stripe.number_of_rows()).step_by(stride as usize)
        });
        points.skip(1).collect()
    }

    fn cursors(self: Arc<Self>, fields: &[usize], row: u64) -> Result<Vec<Box<dyn Cursor>>> {
        let cursor = |&field: &usize| {
            self.layout.fields[field].check_numeric()?;
            match self.places[field].list {
                Some(_) => list_cursor(self.clone(), field, row),
                None => Ok(Box::new(OrcCursor::new(self.clone(), field, row)) as _),
            }
        };
        fields.iter().map(cursor).collect()
    }
}
