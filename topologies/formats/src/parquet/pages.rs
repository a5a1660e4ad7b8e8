//! One column's pages through all the row groups of a file.

use std::sync::Arc;

use arrow_buffer::Buffer;
use gale_engine::Column;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{self, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{DataType, Int32Type, Int64Type};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use prost::bytes::Bytes;

use super::file::{ParquetFile, number_types};
use super::hybrid::Hybrid;
use crate::ReadError;
use crate::codec::ZSTD;
use crate::error::{Result, guarded};
use crate::page::{Order, Page, Stored};
use crate::paged::{Decoded, Pages, Want};
use crate::source::Source;
use crate::spare::Reused;

/// Writers end a page at about a megabyte, which runs of one value can stretch to some millions.
const PAGE_VALUES_MAX: u32 = 1 << 27;

pub(super) struct ColumnPages {
    file: Arc<ParquetFile>,
    column: usize,
    schema: ColumnDescPtr,
    stored: Stored,
    next_group: usize,
    chunk: Option<Chunk>,
}

/// The column within one row group.
struct Chunk {
    reader: SerializedPageReader<Source>,
    /// Whether the reader leaves its pages packed. It would make a context for each chunk, which then misses the cache.
    is_zstd: bool,
    dictionary: Option<Page>,
    /// The rows that have not started yet.
    rows_left: u64,
    /// The length so far of the last list, which the next page may go on with.
    open_list: Option<u32>,
}

fn garbled(what: &str) -> ReadError {
    ReadError::damaged(format!("its {what} are garbled"))
}

impl Chunk {
    fn unpacked(&self, bytes: Bytes) -> Result<Bytes> {
        if !self.is_zstd {
            return Ok(bytes);
        }
        let size =
            zstd::zstd_safe::decompress_bound(&bytes).ok().filter(|&size| size <= 8 * u64::from(PAGE_VALUES_MAX));
        let mut page = Reused::with_room(size.ok_or_else(|| garbled("zstd pages"))? as usize);
        ZSTD.with_borrow_mut(|codec| codec.decompress_to_buffer(&bytes, &mut page.0))
            .map_err(|_| garbled("zstd pages"))?;
        Ok(Bytes::from_owner(page))
    }

    fn start_rows(&mut self, rows: usize) -> Result<()> {
        let left = self.rows_left.checked_sub(rows as u64);
        self.rows_left = left.ok_or_else(|| ReadError::damaged("it has more values than its row group has rows"))?;
        Ok(())
    }

    /// Takes a page's levels. Where `is_item` says so, a level stands for an item and not for an empty list.
    fn lists(&mut self, repetitions: &[u8], is_item: impl Fn(usize) -> bool, into: &mut Decoded) -> Result<()> {
        let (mut last, mut rows) = (0, 0);
        for start in memchr::memchr_iter(0, repetitions).chain([repetitions.len()]) {
            match &mut self.open_list {
                Some(length) => *length = length.saturating_add((start - last) as u32),
                None if start > last => return Err(garbled("lists")),
                None => {}
            }
            if start < repetitions.len() {
                into.lengths.extend(self.open_list.replace(is_item(start).into()));
                (last, rows) = (start + 1, rows + 1);
            }
        }
        self.start_rows(rows)
    }
}

impl ColumnPages {
    /// Starts at `row` or before it, and says where.
    pub fn open(file: Arc<ParquetFile>, column: usize, row: u64) -> Result<(Self, u64)> {
        let schema = file.metadata.file_metadata().schema_descr().column(column);
        let (stored, _) = number_types(&schema).expect("the field is numeric");
        let group = file.starts.partition_point(|&start| start <= row) - 1;
        let (mut first_row, is_list) = (file.starts[group], schema.max_rep_level() > 0);
        let mut pages = Self { file, column, schema, stored, next_group: group, chunk: None };
        guarded(|| {
            while first_row < row && !is_list {
                let chunk = pages.chunk()?;
                match chunk.reader.peek_next_page()? {
                    Some(PageMetadata { is_dict: true, .. }) => pages.step(&mut Decoded::default())?,
                    Some(PageMetadata { num_levels: Some(rows), .. })
                        if first_row.saturating_add(rows as u64) <= row =>
                    {
                        chunk.start_rows(rows)?;
                        chunk.reader.skip_next_page()?;
                        first_row += rows as u64;
                    }
                    _ => break,
                }
            }
            Ok(())
        })?;
        Ok((pages, first_row))
    }

    fn chunk(&mut self) -> Result<&mut Chunk> {
        if self.chunk.is_none() {
            let group = self.file.metadata.row_groups().get(self.next_group).ok_or_else(ReadError::ends_early)?;
            let rows = group.num_rows() as usize;
            let mut column = group.column(self.column).clone();
            let is_zstd = matches!(column.compression(), Compression::ZSTD(_));
            if is_zstd {
                column = column.into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
            }
            let reader = SerializedPageReader::new(self.file.source.clone(), &column, rows, None)?;
            self.chunk = Some(Chunk { reader, is_zstd, dictionary: None, rows_left: rows as u64, open_list: None });
            self.next_group += 1;
        }
        Ok(self.chunk.as_mut().expect("it was just opened"))
    }

    fn step(&mut self, into: &mut Decoded) -> Result<()> {
        let (stored, levels) = (self.stored, [self.schema.max_rep_level(), self.schema.max_def_level()]);
        let chunk = self.chunk()?;
        let (bytes, count, encoding, level_bytes) = match chunk.reader.get_next_page()? {
            None if chunk.rows_left > 0 => return Err(ReadError::ends_early()),
            None => {
                into.lengths.extend(chunk.open_list);
                self.chunk = None;
                return Ok(());
            }
            Some(page::Page::DictionaryPage { buf, num_values, .. }) => {
                chunk.dictionary = Some(
                    Page::new(chunk.unpacked(buf)?, stored, Order::Little, num_values as usize)?.into_dictionary(),
                );
                return Ok(());
            }
            Some(page::Page::DataPage {
                mut buf,
                num_values,
                encoding,
                def_level_encoding,
                rep_level_encoding,
                ..
            }) => {
                buf = chunk.unpacked(buf)?;
                let mut take = |most: i16, encoding: Encoding| match (most, encoding) {
                    (0, _) => Ok(Bytes::new()),
                    (_, Encoding::RLE) => with_length(&mut buf),
                    _ => Err(unusual(encoding)),
                };
                let level_bytes = [take(levels[0], rep_level_encoding)?, take(levels[1], def_level_encoding)?];
                (buf, num_values, encoding, level_bytes)
            }
            Some(page::Page::DataPageV2 {
                mut buf,
                num_values,
                encoding,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed,
                ..
            }) => {
                let level_bytes = [split(&mut buf, rep_levels_byte_len)?, split(&mut buf, def_levels_byte_len)?];
                (if is_compressed { chunk.unpacked(buf)? } else { buf }, num_values, encoding, level_bytes)
            }
        };
        if count > PAGE_VALUES_MAX {
            return Err(ReadError::damaged(format!("a page has {count} values, and the limit is {PAGE_VALUES_MAX}")));
        }
        let [repetitions, definitions] = [0, 1].map(|kind| {
            let width = (i16::BITS - levels[kind].leading_zeros()) as usize;
            Hybrid { bytes: &level_bytes[kind], width, count: count as usize }
        });
        self.data_page(repetitions, definitions, bytes, encoding, into)
    }

    fn data_page(
        &mut self,
        repetitions: Hybrid,
        definitions: Hybrid,
        bytes: Bytes,
        encoding: Encoding,
        into: &mut Decoded,
    ) -> Result<()> {
        let (full, item) = (self.schema.max_def_level() as u8, self.schema.repeated_ancestor_def_level() as u8);
        let (chunk, count) = (self.chunk.as_mut().expect("a page was read"), definitions.count);
        let is_full = definitions.constant() == Some(full.into());
        let definitions = if is_full { Vec::new() } else { definitions.decode::<u8>()? };
        if repetitions.width == 0 {
            chunk.start_rows(count)?;
        } else {
            chunk.lists(&repetitions.decode()?, |level| is_full || definitions[level] >= item, into)?;
        }
        let counted =
            |least: u8| if is_full { count } else { definitions.iter().filter(|&&level| level >= least).count() };
        let (items, values) = (counted(item), counted(full));
        let mut page = self.values(bytes, encoding, values)?;
        if values < items {
            page = page.spread(
                definitions.iter().filter(|&&level| level >= item).map(|&level| (level >= full).into()).collect(),
            );
        }
        into.pages.push_back(page);
        Ok(())
    }

    fn values(&self, mut bytes: Bytes, encoding: Encoding, count: usize) -> Result<Page> {
        match (encoding, self.stored) {
            _ if count == 0 => Page::new(Buffer::default(), self.stored, Order::Little, 0),
            (Encoding::PLAIN, Stored::Flag) => Page::of_bits(&bytes, 0, count),
            (Encoding::PLAIN, stored) => Page::new(bytes, stored, Order::Little, count),
            (Encoding::BYTE_STREAM_SPLIT, stored) => Page::new(bytes, stored, Order::Split, count),
            (Encoding::RLE, Stored::Flag) => {
                let flags = Hybrid { bytes: &with_length(&mut bytes)?, width: 1, count }.decode::<u8>()?;
                Page::new(flags, Stored::Flag, Order::Little, count)
            }
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => {
                let dictionary = self.chunk.as_ref().and_then(|chunk| chunk.dictionary.as_ref());
                let (Some(dictionary), Some((&width @ ..=32, bytes))) = (dictionary, bytes.split_first()) else {
                    return Err(garbled("dictionary indexes"));
                };
                let indexes = Hybrid { bytes, width: width.into(), count };
                let page = match indexes.constant() {
                    Some(index) => dictionary.repeat(index as usize, count),
                    None if width <= 8 => dictionary.look_up(&indexes.decode::<u8>()?),
                    None => dictionary.look_up(&indexes.decode::<u32>()?),
                };
                page.ok_or_else(|| garbled("dictionary indexes"))
            }
            (Encoding::DELTA_BINARY_PACKED, Stored::I32 | Stored::U32) => self.deltas::<Int32Type>(bytes, count),
            (Encoding::DELTA_BINARY_PACKED, Stored::I64 | Stored::U64) => self.deltas::<Int64Type>(bytes, count),
            _ => Err(unusual(encoding)),
        }
    }

    /// Lets the library decode the values, as the only page of a column without levels.
    fn deltas<T: DataType<T: gale_engine::Element>>(&self, buf: Bytes, count: usize) -> Result<Page> {
        let page = page::Page::DataPage {
            buf,
            num_values: count as u32,
            encoding: Encoding::DELTA_BINARY_PACKED,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let flat = ColumnDescriptor::new(self.schema.self_type_ptr(), 0, 0, self.schema.path().clone());
        let (mut reader, mut values) =
            (ColumnReaderImpl::<T>::new(flat.into(), Box::new(OnePage(Some(page)))), Vec::new());
        reader.read_records(count, None, None, &mut values)?;
        Page::new(crate::write::bytes(&Column::from(values)).0, self.stored, Order::Little, count)
    }
}

fn unusual(encoding: Encoding) -> ReadError {
    ReadError::Unusable(format!("its encoding, {encoding}, is not supported; write it with the usual settings"))
}

fn split(bytes: &mut Bytes, length: u32) -> Result<Bytes> {
    if length as usize > bytes.len() { Err(ReadError::ends_early()) } else { Ok(bytes.split_to(length as usize)) }
}

fn with_length(bytes: &mut Bytes) -> Result<Bytes> {
    let length = bytemuck::pod_read_unaligned(&split(bytes, 4)?);
    split(bytes, length)
}

impl Pages for ColumnPages {
    fn decode(&mut self, _: Want, into: &mut Decoded) -> Result<()> {
        guarded(|| self.step(into))
    }
}

struct OnePage(Option<page::Page>);

impl Iterator for OnePage {
    type Item = parquet::errors::Result<page::Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> parquet::errors::Result<Option<page::Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> parquet::errors::Result<Option<PageMetadata>> {
        Ok(self.0.as_ref().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> parquet::errors::Result<()> {
        self.get_next_page().map(drop)
    }
}
