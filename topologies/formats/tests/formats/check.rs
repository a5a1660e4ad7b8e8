//! Compares a column with what it should hold, and writes sample tables.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use gale_engine::Column;
use gale_formats::{Compression, Format, Schema, Table, Writer};

pub const CODECS: [Compression; 5] =
    [Compression::None, Compression::Zlib, Compression::Zstd, Compression::Snappy, Compression::Lz4];

/// A value as a real number and, if the column holds integers, exactly.
pub type Cell = Option<(f64, Option<i64>)>;

pub fn reals(column: &Column) -> Vec<f64> {
    let singles = || column.values::<f32>().unwrap().iter().map(|&value| value.into()).collect();
    column.values().map_or_else(singles, <[f64]>::to_vec)
}

/// Reads a field from the start and from other rows, in steps of random size and in all three forms.
/// Returns the number of values compared.
pub fn compare(path: &Path, table: &Arc<dyn Table>, field: usize, lengths: Option<&[u32]>, cells: &[Cell]) -> usize {
    let (mut random, mut compared, rows) = (Rng::with_seed(field as u64), 0, table.layout().rows as usize);
    let (name, is_list) = (&table.layout().fields[field].name, table.layout().fields[field].is_list);
    let mut offsets = vec![0];
    (0..rows).for_each(|row| offsets.push(offsets[row] + lengths.map_or(1, |lengths| lengths[row] as usize)));
    assert_eq!((offsets[rows], is_list), (cells.len(), lengths.is_some()), "{}: {name}", path.display());
    let anywhere = [(); 2].map(|()| random.u64(..=rows as u64));
    let starts = [0].into_iter().chain(anywhere).chain(random.choose_multiple(table.seek_points(), 4));
    for start in starts.map(|start| start as usize).filter(|&start| start < rows) {
        let (mut cursor, mut row) = (table.clone().cursor(field, start as u64).unwrap(), start);
        let end = if start == 0 { rows } else { rows.min(start + 30_000) };
        while row < end {
            let longest = [10, 700, 20_000][random.usize(..3)];
            let some = row..end.min(row + random.usize(1..longest));
            let place = format!("{}: {name} from row {row}, after a start at {start}", path.display());
            if let Some(lengths) = lengths {
                let mut read = Vec::new();
                cursor.lengths(some.len(), &mut read).expect(&place);
                assert_eq!(read, lengths[some.clone()], "{place}");
            }
            let wanted = &cells[offsets[some.start]..offsets[some.end]];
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
                    let signs = cursor.signs(wanted.len()).expect(&place).into_iter();
                    assert!(signs.eq(numbers.map(|x| i8::from(x > 0.0) - i8::from(x < 0.0))), "{place}");
                }
                _ => {
                    let read = reals(&cursor.numbers(wanted.len()).expect(&place));
                    assert!(read.iter().map(|x| x.to_bits()).eq(numbers.map(f64::to_bits)), "{place}");
                }
            }
            (row, compared) = (some.end, compared + wanted.len());
        }
    }
    compared
}

/// A column of each type, and perhaps a list of each too.
pub fn sample(rows: usize, with_lists: bool) -> Vec<Column> {
    let plain = |rows: usize| -> Vec<Column> {
        vec![
            Vec::from_iter((0..rows as i64).map(|row| (1 << 40) + row / 37 * 11)).into(),
            Vec::from_iter((0..rows as i32).map(|row| row.wrapping_mul(row) % 1000)).into(),
            Vec::from_iter((0..rows).map(|row| if row * row % 7 < 3 { 1i8 } else { -1 })).into(),
            Vec::from_iter((0..rows).map(|row| row as f32 / 3.0)).into(),
            Vec::from_iter((0..rows).map(|row| (row as f64).sqrt())).into(),
        ]
    };
    let offsets = Vec::from_iter((0..=rows as u32).map(|row| row / 4 * 9 + [0, 0, 1, 6][row as usize % 4]));
    let lists = plain(offsets[rows] as usize).into_iter().map(|items| Column::list(offsets.clone().into(), items));
    plain(rows).into_iter().chain(lists.filter(|_| with_lists)).collect()
}

/// Names the columns `a`, `b` and so on, and hands them over in steps of random size.
pub fn write(path: &Path, format: Format, compression: Compression, columns: &[Column], random: &mut Rng) {
    let fields = ('a'..).map(String::from).zip(columns.iter().cloned()).collect();
    let (schema, rows) = (Schema { name: "line/DecayTree".to_owned(), fields }, columns[0].len() as u32);
    let (mut writer, mut row) =
        (Writer::new(File::create(path).unwrap(), format, compression, &[schema], 1).unwrap(), 0);
    while row < rows {
        let some = [row..(row + random.u32(1..30_000)).min(rows); 1];
        writer.write(0, &Vec::from_iter(columns.iter().map(|column| column.take(&some)))).unwrap();
        row = some[0].end;
    }
    writer.finish(&[[("gale.version".to_owned(), "é".repeat(300))].into()]).unwrap();
}
