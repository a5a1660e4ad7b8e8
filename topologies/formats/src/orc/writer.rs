//! Writes tables as ORC.
//!
//! orc-rust 0.9 has a writer, but its integer encoder overflows on sequences such as unsorted event numbers. This one
//! uses the format's first run-length encoding, which is short and which every reader knows.

use std::fs::File;
use std::io::{self, Write};

use gale_engine::Column;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{
    self, ColumnEncoding, CompressionKind, Footer, PostScript, StripeFooter, StripeInformation, UserMetadataItem,
};
use prost::Message;

use super::file::MAGIC;
use crate::codec::Encoder;
use crate::write::{Group, GroupWriter, bytes, items, lengths};
use crate::{Compression, Notes, Schema};

const BLOCK_BYTES: usize = 64 << 10;
/// The format's number for a writer that it does not know.
const UNKNOWN_WRITER: u32 = u32::MAX;

/// A group is a stripe. There is no row index, so that is the unit of parallel reading.
pub(crate) struct OrcWriter {
    file: File,
    compression: Compression,
    encoder: Encoder,
    footer: Footer,
    /// The stripe so far. One large write lets the system use large pages.
    stripe: Vec<u8>,
    room: Vec<u8>,
}

fn kind(column: &Column) -> Kind {
    match column {
        Column::I8(_) => Kind::Byte,
        Column::I32(_) => Kind::Int,
        Column::I64(_) => Kind::Long,
        Column::F32(_) => Kind::Float,
        Column::F64(_) => Kind::Double,
        _ => Kind::List,
    }
}

/// A group is up to 128 literals, or 3 to 130 values with a constant step. For bytes that step is zero.
fn encode_integers(integers: &[i64], kind: Kind, out: &mut Vec<u8>) {
    let is_byte = kind == Kind::Byte;
    let put = |out: &mut Vec<u8>, value: i64| match kind {
        Kind::Byte => out.push(value as u8),
        Kind::List => prost::encoding::encode_varint(value as u64, out),
        _ => prost::encoding::encode_varint(((value << 1) ^ (value >> 63)) as u64, out),
    };
    let step = |pair: &[i64]| {
        pair[1].checked_sub(pair[0]).and_then(|step| i8::try_from(step).ok()).filter(|&step| step == 0 || !is_byte)
    };
    let starts_run = |three: &[i64]| step(three).is_some_and(|first| step(&three[1..]) == Some(first));
    let mut rest = integers;
    while !rest.is_empty() {
        let literals = rest.windows(3).take(128).position(starts_run).unwrap_or(rest.len().min(128));
        if literals > 0 {
            out.push((literals as u8).wrapping_neg());
            rest[..literals].iter().for_each(|&value| put(out, value));
            rest = &rest[literals..];
        } else {
            let first = step(rest);
            let count = 1 + rest.windows(2).take(129).take_while(|pair| step(pair) == first).count();
            out.push(count as u8 - 3);
            out.extend(first.filter(|_| !is_byte).map(|step| step as u8));
            put(out, rest[0]);
            rest = &rest[count..];
        }
    }
}

fn encode_values(parts: &[Column], out: &mut Vec<u8>) {
    let mut integers = Vec::new();
    for part in parts.iter().map(items) {
        match part {
            Column::I8(values) => integers.extend(values.iter().map(|&value| i64::from(value))),
            Column::I32(values) => integers.extend(values.iter().map(|&value| i64::from(value))),
            Column::I64(values) => integers.extend_from_slice(values),
            reals => out.extend_from_slice(bytes(reals).0),
        }
    }
    encode_integers(&integers, kind(items(&parts[0])), out);
}

impl OrcWriter {
    pub fn new(mut file: File, table: &Schema, compression: Compression) -> io::Result<Self> {
        file.write_all(MAGIC.as_bytes())?;
        let of_kind = |kind: Kind| proto::Type { kind: Some(kind.into()), ..Default::default() };
        let mut types = vec![of_kind(Kind::Struct)];
        for (name, example) in &table.fields {
            let id = types.len() as u32;
            types[0].field_names.push(name.clone());
            types[0].subtypes.push(id);
            types.extend(example.as_list().map(|_| proto::Type { subtypes: vec![id + 1], ..of_kind(Kind::List) }));
            types.push(of_kind(kind(items(example))));
        }
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(MAGIC.len() as u64),
            types,
            number_of_rows: Some(0),
            row_index_stride: Some(0),
            writer: Some(UNKNOWN_WRITER),
            ..Footer::default()
        };
        let encoder = Encoder::new(compression, false);
        Ok(Self { file, compression, encoder, footer, stripe: Vec::new(), room: Vec::new() })
    }

    /// Adds the blocks of the stream that `encode` appends, and returns their length.
    fn stream(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> io::Result<u64> {
        let start = self.stripe.len();
        encode(&mut self.stripe);
        if self.compression != Compression::None {
            for block in self.stripe.split_off(start).chunks(BLOCK_BYTES) {
                let packed = self.encoder.compress(block, &mut self.room)?;
                let (bytes, is_stored) = packed.map_or((block, 1), |packed| (packed, 0));
                self.stripe.extend(&((bytes.len() as u32) << 1 | is_stored).to_le_bytes()[..3]);
                self.stripe.extend(bytes);
            }
        }
        Ok((self.stripe.len() - start) as u64)
    }
}

impl GroupWriter for OrcWriter {
    fn write(&mut self, _: usize, group: &Group) -> io::Result<()> {
        let direct = ColumnEncoding { kind: Some(proto::column_encoding::Kind::Direct.into()), ..Default::default() };
        let mut streams = Vec::new();
        for parts in &group.columns {
            if parts[0].as_list().is_some() {
                let lengths = Vec::from_iter(lengths(parts).map(i64::from));
                streams.push((
                    proto::stream::Kind::Length,
                    self.stream(|out| encode_integers(&lengths, Kind::List, out))?,
                ));
            }
            streams.push((proto::stream::Kind::Data, self.stream(|out| encode_values(parts, out))?));
        }
        let streams = (1..).zip(streams).map(|(id, (kind, length))| proto::Stream {
            kind: Some(kind.into()),
            column: Some(id),
            length: Some(length),
        });
        let columns = vec![direct; self.footer.types.len()];
        let footer = StripeFooter { columns, streams: streams.collect(), ..StripeFooter::default() };
        let (offset, data_length) = (self.footer.content_length(), self.stripe.len() as u64);
        let footer_length = self.stream(|out| out.extend(footer.encode_to_vec()))?;
        self.file.write_all(&self.stripe)?;
        self.stripe.clear();
        self.footer.stripes.push(StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length: Some(data_length),
            footer_length: Some(footer_length),
            number_of_rows: Some(group.rows as u64),
            ..Default::default()
        });
        self.footer.content_length = Some(offset + data_length + footer_length);
        self.footer.number_of_rows = Some(self.footer.number_of_rows() + group.rows as u64);
        Ok(())
    }

    fn finish(mut self: Box<Self>, notes: &[Notes]) -> io::Result<()> {
        let note = |(name, text): (&String, &String)| UserMetadataItem {
            name: Some(name.clone()),
            value: Some(text.clone().into()),
        };
        self.footer.metadata = notes[0].iter().map(note).collect();
        let footer = self.footer.encode_to_vec();
        let compression = match self.compression {
            Compression::None => CompressionKind::None,
            Compression::Zlib => CompressionKind::Zlib,
            Compression::Zstd => CompressionKind::Zstd,
            Compression::Snappy => CompressionKind::Snappy,
            Compression::Lz4 => CompressionKind::Lz4,
        };
        let postscript = PostScript {
            footer_length: Some(self.stream(|out| out.extend(footer))?),
            compression: Some(compression.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            // The first version that the format gives to writers other than Apache's.
            writer_version: Some(6),
            magic: Some(MAGIC.to_owned()),
            ..PostScript::default()
        };
        self.stripe.extend(postscript.encode_to_vec());
        self.stripe.push(postscript.encoded_len() as u8);
        self.file.write_all(&self.stripe)
    }
}
