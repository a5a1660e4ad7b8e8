use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use arrow_schema::DataType;
use fastrand::Rng;
use gale_formats::{Compression, Field, FieldKind, Format};
use gale_test_support::{for_seeds, python, shared};
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;

use crate::check::{CODECS, Cell, compare, sample, write};

fn cell(array: &dyn Array, row: usize) -> Cell {
    let integer = |value: i64| (value as f64, Some(value));
    array.is_valid(row).then(|| match array.data_type() {
        DataType::Boolean => integer(array.as_boolean().value(row).into()),
        DataType::Int8 => integer(array.as_primitive::<Int8Type>().value(row).into()),
        DataType::Int16 => integer(array.as_primitive::<Int16Type>().value(row).into()),
        DataType::Int32 => integer(array.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => (array.as_primitive::<Float32Type>().value(row).into(), None),
        _ => (array.as_primitive::<Float64Type>().value(row), None),
    })
}

fn read_with_orc_rust(path: &Path, column: &str) -> Vec<Cell> {
    // orc-rust insists on a length of the stripe statistics, which the oldest files lack. A later one overrides this.
    let mut bytes = fs::read(path).unwrap();
    let length = bytes.pop().unwrap();
    let postscript = bytes.split_off(bytes.len() - usize::from(length));
    bytes.extend([&[0x28, 0], &postscript[..], &[length + 2]].concat());
    let builder = ArrowReaderBuilder::try_new(prost::bytes::Bytes::from(bytes)).unwrap();
    let projection = ProjectionMask::named_roots(builder.file_metadata().root_data_type(), &[column]);
    let batches = builder.with_projection(projection).build().map(Result::unwrap);
    batches.flat_map(|batch| Vec::from_iter((0..batch.num_rows()).map(|row| cell(batch.column(0), row)))).collect()
}

/// Returns the number of values compared.
fn compare_with_orc_rust(path: &Path) -> usize {
    let table = gale_formats::open(path, None).unwrap();
    let is_plain = |field: &Field| field.kind != FieldKind::Other && !field.is_list && !field.name.contains('.');
    let fields = table.layout().fields.iter().enumerate().filter(|(_, field)| is_plain(field));
    fields.map(|(index, field)| compare(path, &table, index, None, &read_with_orc_rust(path, &field.name))).sum()
}

fn orc_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "orc")).collect()
}

#[test]
fn apaches_examples_decode_as_orc_rust_decodes_them() {
    let Some(folder) = shared("orc-examples") else { return };
    let compared: Vec<usize> = orc_files(&folder).iter().map(|path| compare_with_orc_rust(path)).collect();
    assert!(compared.iter().filter(|&&values| values > 0).count() >= 14, "{compared:?}");
}

#[test]
fn every_codec_version_and_type_of_the_cpp_writer_decodes_as_orc_rust_decodes_it() {
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = python("write_orc.py", "numpy, pyarrow", &[&folder.path()]) else { return };
    let paths = orc_files(folder.path());
    assert_eq!(paths.len(), 10);
    assert!(paths.iter().all(|path| compare_with_orc_rust(path) > 1_000_000));
}

#[test]
fn orc_rust_reads_what_gale_writes() {
    let path = tempfile::NamedTempFile::new().unwrap();
    for compression in CODECS {
        write(path.path(), Format::Orc, compression, &sample(200_000, false), &mut Rng::with_seed(2));
        assert!(compare_with_orc_rust(path.path()) >= 1_000_000);
    }
}

#[test]
fn integers_of_any_pattern_survive_writing() {
    for_seeds(500, |seed| {
        let (mut random, mut values) = (Rng::with_seed(seed), Vec::new());
        while values.len() < 1500 {
            let any = |random: &mut Rng| random.i64(..) >> random.u32(..64);
            let (mut value, wide, bits, kind) = (any(&mut random), any(&mut random), random.u32(1..40), random.u8(..5));
            for _ in 0..random.usize(1..600) {
                let small = random.i64(0..1 << bits);
                values.push(match kind {
                    0 => value,
                    1 => value.wrapping_add(small),
                    2 => value.wrapping_add(if random.u8(..30) == 0 { wide } else { small }),
                    _ => value,
                });
                value = value.wrapping_add([0, 0, 0, small, -small][usize::from(kind)]);
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path(), Format::Orc, Compression::None, &[values.clone().into()], &mut random);
        let mut runs = Vec::new();
        gale_formats::open(file.path(), None).unwrap().cursor(0, 0).unwrap().runs(values.len(), &mut runs).unwrap();
        assert!(runs.iter().flat_map(|run| std::iter::repeat_n(run.value, run.rows as usize)).eq(values));
    });
}
