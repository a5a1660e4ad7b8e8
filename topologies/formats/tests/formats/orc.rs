use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use arrow_schema::DataType;
use fastrand::Rng;
use gale_engine::Column;
use gale_formats::{Compression, FieldKind, OrcWriter, ReadError, TableWriter};
use gale_test_support::{for_seeds, python, shared};
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;

/// A value as a real number and, if the column holds integers, exactly.
type Cell = Option<(f64, Option<i64>)>;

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

fn reals(column: &Column) -> Vec<f64> {
    column
        .values::<f64>()
        .map_or_else(|| column.values::<f32>().unwrap().iter().map(|&x| x.into()).collect(), <[_]>::to_vec)
}

/// Reads every numeric column from the start and from other rows, in steps of random size and in all three forms.
/// Returns the number of values compared.
fn compare_with_orc_rust(path: &Path) -> usize {
    let (table, mut random, mut compared) = (gale_formats::open(path).unwrap(), Rng::with_seed(1), 0);
    let seek_points: Vec<u64> = table.seek_points().collect();
    for (index, field) in table.layout().fields.iter().enumerate().filter(|(_, field)| field.kind != FieldKind::Other) {
        let expected = read_with_orc_rust(path, &field.name);
        assert_eq!(expected.len() as u64, table.layout().rows);
        let anywhere = [(); 2].map(|()| random.u64(..=table.layout().rows));
        let starts = [0].into_iter().chain(anywhere).chain(random.choose_multiple(seek_points.iter().copied(), 4));
        for start in Vec::from_iter(starts).into_iter().map(|start| start as usize) {
            let (mut cursor, mut row) = (table.clone().cursor(index, start as u64).unwrap(), start);
            let end = if start == 0 { expected.len() } else { expected.len().min(start + 30_000) };
            while row < end {
                let longest = [10, 700, 20_000][random.usize(..3)];
                let wanted = &expected[row..end.min(row + random.usize(1..longest))];
                let place = format!("{}: {} from row {row}, after a start at {start}", path.display(), field.name);
                let numbers = wanted.iter().map(|cell| cell.map_or(f64::NAN, |cell| cell.0));
                match (random.u8(..3), wanted.iter().map(|cell| (*cell)?.1).collect::<Option<Vec<i64>>>()) {
                    (0, Some(integers)) => {
                        let mut runs = Vec::new();
                        cursor.runs(wanted.len(), &mut runs).expect(&place);
                        assert!(runs.windows(2).all(|pair| pair[0].value != pair[1].value), "{place}");
                        let read = runs.iter().flat_map(|run| std::iter::repeat_n(run.value, run.rows as usize));
                        assert!(read.eq(integers), "{place}");
                    }
                    (1, _) => {
                        let signs = cursor.signs(wanted.len()).expect(&place).into_iter().map(i8::signum);
                        assert!(signs.eq(numbers.map(|x| i8::from(x > 0.0) - i8::from(x < 0.0))), "{place}");
                    }
                    _ => {
                        let read = reals(&cursor.numbers(wanted.len()).expect(&place));
                        assert!(read.iter().map(|x| x.to_bits()).eq(numbers.map(f64::to_bits)), "{place}");
                    }
                }
                (row, compared) = (row + wanted.len(), compared + wanted.len());
            }
        }
    }
    compared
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

fn write(path: &Path, compression: Compression, rows: usize, random: &mut Rng) -> Vec<Column> {
    let columns: Vec<Column> = vec![
        Vec::from_iter((0..rows as i64).map(|row| (1 << 40) + row / 37 * 11)).into(),
        Vec::from_iter((0..rows as i32).map(|row| row.wrapping_mul(row) % 1000)).into(),
        Vec::from_iter((0..rows).map(|row| if row * row % 7 < 3 { 1i8 } else { -1 })).into(),
        Vec::from_iter((0..rows).map(|row| row as f32 / 3.0)).into(),
        Vec::from_iter((0..rows).map(|row| (row as f64).sqrt())).into(),
    ];
    let fields: Vec<_> = ["a", "b", "c", "d", "e"].map(String::from).into_iter().zip(columns.clone()).collect();
    let file = File::options().read(true).write(true).create(true).truncate(true).open(path).unwrap();
    let notes = [("long".to_owned(), "é".repeat(rows / 2))];
    let (mut writer, mut row) = (Box::new(OrcWriter::new(file, &fields, compression, notes.into()).unwrap()), 0);
    while row < rows as u32 {
        let some = [row..(row + random.u32(1..30_000)).min(rows as u32); 1];
        writer.write(&Vec::from_iter(columns.iter().map(|column| column.take(&some)))).unwrap();
        row = some[0].end;
    }
    writer.finish().unwrap();
    columns
}

const CODECS: [Compression; 5] =
    [Compression::None, Compression::Zlib, Compression::Zstd, Compression::Snappy, Compression::Lz4];

#[test]
fn written_files_read_back_and_do_not_depend_on_how_rows_were_handed_over() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let (path, again) = (folder.path().join("a.orc"), folder.path().join("b.orc"));
    for compression in CODECS {
        let columns = write(&path, compression, 200_000, &mut random);
        write(&again, compression, 200_000, &mut random);
        assert!(fs::read(&path).unwrap() == fs::read(&again).unwrap());
        let table = gale_formats::open(&path).unwrap();
        assert_eq!((table.layout().stripes, table.layout().metadata["long"].len()), (2, 200_000));
        assert_eq!(table.cursor(4, 0).unwrap().numbers(200_000).unwrap(), columns[4]);
        assert!(compare_with_orc_rust(&path) >= 1_000_000);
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
        let (file, fields) =
            (tempfile::NamedTempFile::new().unwrap(), [("a".to_owned(), Column::from(values.clone()))]);
        let mut writer =
            Box::new(OrcWriter::new(file.reopen().unwrap(), &fields, Compression::None, Default::default()).unwrap());
        writer.write(&[values.clone().into()]).unwrap();
        writer.finish().unwrap();
        let mut runs = Vec::new();
        gale_formats::open(file.path()).unwrap().cursor(0, 0).unwrap().runs(values.len(), &mut runs).unwrap();
        assert!(runs.iter().flat_map(|run| std::iter::repeat_n(run.value, run.rows as usize)).eq(values));
    });
}

fn read_everything(path: &Path) -> Result<(), ReadError> {
    let table = gale_formats::open(path)?;
    let starts: Vec<u64> = [0].into_iter().chain(table.seek_points().take(2)).collect();
    for field in (0..table.layout().fields.len()).filter(|&field| table.layout().fields[field].kind != FieldKind::Other)
    {
        for &start in &starts {
            table.clone().cursor(field, start)?.numbers((table.layout().rows - start).min(50_000) as usize)?;
        }
    }
    Ok(())
}

#[test]
fn damage_never_panics_and_truncation_is_always_reported() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.orc");
    let own = CODECS.map(|compression| {
        write(&path, compression, 1500, &mut Rng::with_seed(3));
        fs::read(&path).unwrap()
    });
    let examples =
        ["TestVectorOrcFile.testLzo", "TestOrcFile.columnProjection", "nulls-at-end-snappy", "orc_split_elim_new"];
    let examples = examples.iter().filter_map(|name| shared(&format!("orc-examples/{name}.orc")));
    let originals: Vec<Vec<u8>> = own.into_iter().chain(examples.map(|path| fs::read(path).unwrap())).collect();
    for_seeds(1500, |seed| {
        let mut random = Rng::with_seed(seed);
        let mut bytes = originals[random.usize(..originals.len())].clone();
        if seed % 10 == 0 {
            fs::write(&path, &bytes[..random.usize(..bytes.len())]).unwrap();
            return assert!(matches!(read_everything(&path), Err(ReadError::Damaged(_) | ReadError::Unusable(_))));
        }
        for _ in 0..random.usize(1..4) {
            // The ends of a file hold its indexes and its metadata.
            let reach = random.usize(..[bytes.len(), 200, 2000][seed as usize % 3].min(bytes.len()));
            let at = if random.bool() { reach } else { bytes.len() - 1 - reach };
            bytes[at] = if random.bool() { 0xff } else { random.u8(..) };
        }
        fs::write(&path, &bytes).unwrap();
        assert!(!matches!(read_everything(&path), Err(ReadError::Io(_))), "damage is not the system's fault");
    });
}
