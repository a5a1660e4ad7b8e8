//! Times the work that no reader or writer of an ORC file can avoid, and prints the seconds of the best pass.
//!
//! `gale-floor decompress THREADS COLUMN,... FILE...` reads those columns' blocks and decompresses them. Where
//! the blocks are is known beforehand.
//!
//! `gale-floor encode FILE OUT` encodes and syncs a table that is in memory beforehand.

use std::fs::File;
use std::hint::black_box;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use gale_engine::Column;
use gale_formats::{Compression, Format, OrcFile, Schema, Table, Writer};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PASSES: usize = 3;
const READ_BYTES: u64 = 192 << 10;
/// The block size of Apache's Java writer, which has the largest.
const BLOCK_BYTES_MAX: usize = (256 << 10) + 3;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let seconds = match &args[..] {
        [verb, threads, columns, files @ ..] if verb == "decompress" => decompress(threads.parse()?, columns, files)?,
        [verb, file, out] if verb == "encode" => encode(file, out)?,
        _ => bail!("usage: gale-floor decompress THREADS COLUMN,... FILE... | encode FILE OUT"),
    };
    println!("{seconds}");
    Ok(())
}

fn best(mut pass: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..PASSES).try_fold(f64::INFINITY, |best, _| Ok(best.min(pass()?)))
}

/// Some whole blocks that are read at once.
struct Span<'a> {
    file: &'a File,
    bytes: Range<u64>,
}

/// The size of the block at the start of `bytes` with its header, and whether it is stored as it is.
fn header(bytes: &[u8]) -> (usize, bool) {
    let header = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) as usize;
    (3 + (header >> 1), header & 1 == 1)
}

fn spans<'a>(file: &'a File, columns: &str, spans: &mut Vec<Span<'a>>) -> Result<String> {
    let orc = OrcFile::open(file.try_clone()?)?;
    for name in columns.split(',') {
        let field = orc.layout().fields.iter().position(|field| field.name == name).context("no such column")?;
        for Range { mut start, end: stream_end } in orc.byte_ranges(field)? {
            while start < stream_end {
                let (wanted, mut end, mut bytes) = (stream_end.min(start + READ_BYTES), start, [0; 3]);
                while end < wanted && orc.layout().compression != "none" {
                    file.read_exact_at(&mut bytes, end)?;
                    end += header(&bytes).0 as u64;
                }
                spans.push(Span { file, bytes: start..end.max(wanted) });
                start = end.max(wanted);
            }
        }
    }
    Ok(orc.layout().compression.clone())
}

fn decompress(threads: usize, columns: &str, paths: &[String]) -> Result<f64> {
    let (files, mut all, mut codec) =
        (paths.iter().map(File::open).collect::<Result<Vec<_>, _>>()?, Vec::new(), String::new());
    for file in &files {
        codec = spans(file, columns, &mut all)?;
    }
    best(|| {
        let (next, start) = (AtomicUsize::new(0), Instant::now());
        let work = || {
            let (mut zstd, mut deflate) = (zstd::bulk::Decompressor::new()?, libdeflater::Decompressor::new());
            let (mut packed, mut out) = (vec![0; READ_BYTES as usize + BLOCK_BYTES_MAX], vec![0; BLOCK_BYTES_MAX]);
            while let Some(Span { file, bytes }) = all.get(next.fetch_add(1, Ordering::Relaxed)) {
                let packed = &mut packed[..(bytes.end - bytes.start) as usize];
                file.read_exact_at(packed, bytes.start)?;
                let mut rest = if codec == "none" { &[][..] } else { packed };
                while !rest.is_empty() {
                    let (size, is_stored) = header(rest);
                    black_box(match codec.as_str() {
                        _ if is_stored => size,
                        "zstd" => zstd.decompress_to_buffer(&rest[3..size], &mut out[..])?,
                        "zlib" => deflate.deflate_decompress(&rest[3..size], &mut out)?,
                        other => bail!("there is no floor for {other}"),
                    });
                    rest = &rest[size..];
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("no panic"))
        })?;
        Ok(start.elapsed().as_secs_f64())
    })
}

fn encode(path: &str, out: &str) -> Result<f64> {
    let table = gale_formats::open(path.as_ref(), None)?;
    let mut fields = Vec::new();
    for (index, field) in table.layout().fields.iter().enumerate() {
        let column = field.read(&mut *table.clone().cursor(index, 0)?, table.layout().rows as usize)?;
        fields.push((field.name.clone(), column));
    }
    let columns: Vec<Column> = fields.iter().map(|(_, column)| column.clone()).collect();
    let schema = [Schema { name: String::new(), fields }];
    best(|| {
        let (file, start) = (File::options().read(true).write(true).create_new(true).open(out)?, Instant::now());
        let mut writer = Writer::new(file.try_clone()?, Format::Orc, Compression::None, &schema, 1)?;
        writer.write(0, &columns)?;
        writer.finish(&[Default::default()])?;
        file.sync_data()?;
        let seconds = start.elapsed().as_secs_f64();
        std::fs::remove_file(out)?;
        Ok(seconds)
    })
}
