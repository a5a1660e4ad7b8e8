//! Fuzzes every reader with seeded changes to good files. `GALE_CASES=1000000` makes a long campaign of it.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use gale_formats::{FieldKind, Format, ReadError, Writer};
use gale_test_support::{for_seeds, python, root_python, shared};

use crate::check::{CODECS, sample, write};
use crate::peers::{MODULES, files};

fn read_everything(path: &Path) -> Result<(), ReadError> {
    let table = gale_formats::open(path, None)?;
    let starts: Vec<u64> = [0].into_iter().chain(table.seek_points().into_iter().take(1)).collect();
    for (number, field) in table.layout().fields.iter().enumerate().filter(|(_, field)| field.kind != FieldKind::Other)
    {
        for &start in &starts {
            let (mut cursor, mut count) =
                (table.clone().cursor(number, start)?, (table.layout().rows - start).min(5000) as usize);
            if field.is_list {
                let mut lengths = Vec::new();
                cursor.lengths(count, &mut lengths)?;
                count = lengths.iter().map(|&length| length as usize).sum::<usize>().min(100_000);
            }
            cursor.numbers(count)?;
        }
    }
    Ok(())
}

/// Where the words of a file's metadata are, which is where damage is most telling.
fn places_of_text(bytes: &[u8]) -> Vec<usize> {
    let is_word = |window: &[u8]| window.iter().all(u8::is_ascii_alphabetic);
    bytes.windows(6).enumerate().filter(|(_, window)| is_word(window)).map(|(at, _)| at).collect()
}

fn fuzz(originals: &[std::path::PathBuf], cases: u64) {
    let folder = tempfile::tempdir().unwrap();
    let originals = Vec::from_iter(originals.iter().map(|path| {
        let bytes = fs::read(path).unwrap();
        (folder.path().join(path.file_name().unwrap()), places_of_text(&bytes), bytes)
    }));
    for_seeds(cases, |seed| {
        let mut random = Rng::with_seed(seed);
        let (path, words, bytes) = &originals[random.usize(..originals.len())];
        // Text and streams have no end to miss.
        if seed % 10 == 0
            && !path.extension().is_some_and(|ending| ending == "csv" || ending == "gz" || ending == "arrows")
        {
            fs::write(path, &bytes[..random.usize(..bytes.len())]).unwrap();
            return assert!(
                matches!(read_everything(path), Err(ReadError::Damaged(_) | ReadError::Unusable(_))),
                "{path:?}"
            );
        }
        let mut bytes = bytes.clone();
        for _ in 0..random.usize(1..4) {
            let most = [bytes.len(), 200, 4000][random.usize(..3)].min(bytes.len());
            let reach = random.usize(..most);
            let at = match (random.u8(..4), random.choice(words)) {
                (0 | 1, Some(word)) => (word + random.usize(..120)).saturating_sub(50).min(bytes.len() - 1),
                (2, _) => reach,
                _ => bytes.len() - 1 - reach,
            };
            let value = [0xff, 0, 0x7f, 0x80, bytes[at] ^ 1, random.u8(..)][random.usize(..6)];
            bytes[at..].iter_mut().take([1, 1, 2, 4, 8][random.usize(..5)]).for_each(|byte| *byte = value);
        }
        fs::write(path, &bytes).unwrap();
        assert!(!matches!(read_everything(path), Err(ReadError::Io(_))), "damage is not the system's fault: {path:?}");
    });
}

#[test]
fn damage_to_gales_own_files_never_panics_and_truncation_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    for (format, ending) in
        [(Format::Root, "root"), (Format::Parquet, "parquet"), (Format::Orc, "orc"), (Format::Csv, "csv")]
    {
        for (number, codec) in
            CODECS.into_iter().enumerate().filter(|&(_, codec)| Writer::objection(format, codec, &[]).is_none())
        {
            let path = folder.path().join(format!("{number}.{ending}"));
            write(&path, format, codec, &sample(500, format != Format::Csv), &mut Rng::with_seed(3));
        }
    }
    fuzz(&files(folder.path()), 4000);
}

#[test]
fn damage_to_apaches_orc_examples_never_panics() {
    let names = ["TestVectorOrcFile.testLzo", "TestOrcFile.test1", "nulls-at-end-snappy", "orc_split_elim_new"];
    let Some(folder) = shared("orc-examples") else { return };
    fuzz(&names.map(|name| folder.join(format!("{name}.orc"))), 700);
}

#[test]
fn damage_to_the_files_of_pyarrow_and_uproot_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = python("write_columns.py", MODULES, &[&folder.path()]) else { return };
    fs::remove_file(folder.path().join("uproot-long.root")).unwrap();
    fuzz(&files(folder.path()), 1500);
}

#[test]
fn damage_to_roots_own_files_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = root_python("write_with_root.py", &[&folder.path()]) else { return };
    // Without compression, damage reaches the parsers and not only the codecs.
    fuzz(
        &["tree-none", "tree-none", "ntuple-none", "tree-embedded", "tree-lz4", "ntuple-zstd"]
            .map(|name| folder.path().join(format!("{name}.root"))),
        2000,
    );
}
