//! Files that Apache's writers, uproot and ROOT wrote, and files that they must read.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use gale_formats::{FieldKind, Format, Writer};
use gale_test_support::{python, root_python, shared};

use crate::check::{CODECS, Cell, compare, sample, write};

pub const MODULES: &str = "awkward, cramjam, numpy, pyarrow, uproot, xxhash";

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

/// Gale must offer the same numeric columns as uproot or pyarrow, with the same values. Returns how many there are.
fn compare_folder(folder: &Path) -> Option<usize> {
    let (expected, mut columns) = (tempfile::tempdir().unwrap(), 0);
    python("read_columns.py", MODULES, &[&folder, &expected.path()])?;
    for path in files(folder) {
        let table = gale_formats::open(&path, None).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let (fields, expected) = (&table.layout().fields, expected.path().join(path.file_name().unwrap()));
        let numeric = || fields.iter().enumerate().filter(|(_, field)| field.kind != FieldKind::Other);
        let mut names = Vec::from_iter(numeric().map(|(_, field)| expected.join(&field.name)));
        names.sort();
        assert_eq!(names, files(&expected));
        for (index, field) in numeric() {
            let words: Vec<i64> = bytemuck::pod_collect_to_vec(&fs::read(expected.join(&field.name)).unwrap());
            let (lengths, values) = words[2..].split_at(words[1] as usize);
            let lengths = Vec::from_iter(lengths.iter().map(|&length| length as u32));
            let cell = |pair: &[i64]| -> Cell {
                let value = if words[0] == 1 {
                    (pair[1] as f64, Some(pair[1]))
                } else {
                    (f64::from_bits(pair[1] as u64), None)
                };
                (pair[0] == 0).then_some(value)
            };
            let cells = Vec::from_iter(values.chunks(2).map(cell));
            compare(&path, &table, index, (words[1] > 0).then_some(&lengths), &cells);
            columns += 1;
        }
    }
    Some(columns)
}

#[test]
fn every_type_codec_and_encoding_of_apaches_writers_and_uproot_is_read_as_they_read_it() {
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = python("write_columns.py", MODULES, &[&folder.path()]) else { return };
    assert!(compare_folder(folder.path()).is_none_or(|columns| columns > 800));
}

#[test]
fn trees_and_rntuples_that_root_wrote_are_read_as_uproot_reads_them() {
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = root_python("write_with_root.py", &[&folder.path()]) else { return };
    assert!(compare_folder(folder.path()).is_none_or(|columns| columns > 200));
}

#[test]
fn real_files_are_read_as_uproot_and_pyarrow_read_them() {
    let (folder, Some(data)) = (tempfile::tempdir().unwrap(), shared("data")) else { return };
    for path in
        files(&data).into_iter().filter(|path| Format::of_name(path).is_some_and(|format| format != Format::Orc))
    {
        std::os::unix::fs::symlink(&path, folder.path().join(path.file_name().unwrap())).unwrap();
    }
    assert!(compare_folder(folder.path()).is_none_or(|columns| columns > 120));
}

#[test]
fn what_gale_writes_reads_back_in_gale_uproot_and_pyarrow() {
    let (folder, again, mut random) =
        (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap(), Rng::with_seed(2));
    for (format, ending) in [
        (Format::Root, "root"),
        (Format::Parquet, "parquet"),
        (Format::Orc, "orc"),
        (Format::Arrow, "arrow"),
        (Format::Csv, "csv"),
    ] {
        for (number, compression) in CODECS.into_iter().enumerate() {
            let with_lists = format != Format::Csv && number % 2 == 0;
            let (columns, zipped) =
                (sample(if with_lists { 60_000 } else { 200_000 }, with_lists), format == Format::Csv && number > 0);
            if Writer::objection(format, compression, &[]).is_some() {
                continue;
            }
            let path = folder.path().join(format!("{number}.{ending}{}", if zipped { ".gz" } else { "" }));
            write(&path, format, compression, &columns, &mut random);
            write(again.path(), format, compression, &columns, &mut random);
            assert!(
                with_lists || fs::read(&path).unwrap() == fs::read(again.path()).unwrap(),
                "{path:?} depends on its calls"
            );
            let table = gale_formats::open(&path, None).unwrap();
            if format != Format::Csv {
                assert_eq!(
                    (table.layout().stripes, table.layout().metadata["gale.version"].len()),
                    (2, 600),
                    "{path:?}"
                );
                let written = table.layout().fields.iter().enumerate().filter(|(_, field)| field.name.len() == 1);
                let read = written.map(|(index, field)| {
                    field.read(&mut *table.clone().cursor(index, 0).unwrap(), columns[0].len()).unwrap()
                });
                assert!(read.eq(columns.clone()), "{path:?}");
            }
        }
    }
    assert!(compare_folder(folder.path()).is_none_or(|columns| columns > 100));
}

#[test]
fn root_reads_and_updates_what_gale_writes() {
    let (file, columns) = (tempfile::Builder::new().suffix(".root").tempfile().unwrap(), sample(130_000, true));
    for compression in [CODECS[0], CODECS[4]] {
        write(file.path(), Format::Root, compression, &columns, &mut Rng::with_seed(1));
        let Some(read) = root_python("read_with_root.py", &[&file.path(), &"line/DecayTree"]) else { return };
        let read: serde_json::Value = serde_json::from_str(&read).unwrap();
        assert_eq!((read["entries"].as_u64(), read["note"].as_str().map(str::len)), (Some(130_000), Some(600)));
        for (name, column) in ('a'..).map(String::from).zip(&columns) {
            let items = column.as_list().map_or(column, |(_, items)| items);
            #[allow(clippy::unnecessary_cast, reason = "one of the types is f64")]
            let sum: f64 = gale_engine::with_numbers!(items, values => values.iter().map(|&value| value as f64).sum(), _ => panic!());
            assert!((read["sums"][&name].as_f64().unwrap() - sum).abs() <= 1e-9 * sum.abs(), "{name}");
        }
    }
}
