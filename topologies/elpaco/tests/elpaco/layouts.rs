//! The same tracks in every layout, cut into splits and pieces anywhere.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use gale_elpaco::{Destination, Job};
use gale_engine::Column;
use gale_formats::Compression;
use gale_physics::Best;
use gale_test_support::for_seeds;

use crate::fixture::{
    Track, job, random_events, read_column, run, shaken, write_files, write_table, write_tracks, writing,
};

const DECAY: &str = "[D+ -> K- pi+ pi+]CC";
const CUTS: [(&str, &str); 2] = [("K-", "quality > 0.3"), ("D+", "M < 1.9 GeV")];

fn columns_of<'a>(tracks: impl Iterator<Item = &'a Track> + Clone) -> Vec<(&'static str, Column)> {
    let axis = |axis: usize| Vec::from_iter(tracks.clone().map(|track| track.momentum[axis])).into();
    let (charge, quality) = (tracks.clone().map(|track| track.charge), tracks.clone().map(|track| track.quality));
    vec![
        ("PX", axis(0)),
        ("PY", axis(1)),
        ("PZ", axis(2)),
        ("Q", Vec::from_iter(charge).into()),
        ("quality", Vec::from_iter(quality).into()),
    ]
}

/// Deals each event's tracks to some collections, in order.
fn write_lists(path: &Path, events: &[Vec<Track>], names: &[&str]) -> PathBuf {
    let mut fields = vec![(
        "event".to_owned(),
        Vec::from_iter(events.iter().map(|event| event.first().map_or(0, |track| track.event))).into(),
    )];
    for (number, name) in names.iter().enumerate() {
        let shares = Vec::from_iter(
            events
                .iter()
                .map(|event| &event[event.len() * number / names.len()..event.len() * (number + 1) / names.len()]),
        );
        let offsets = Vec::from_iter(
            (0..=events.len()).map(|end| shares[..end].iter().map(|share| share.len() as u32).sum::<u32>()),
        );
        let columns = columns_of(shares.iter().copied().flatten());
        fields.extend(
            columns
                .into_iter()
                .map(|(role, items)| (format!("{name}_{role}"), Column::list(offsets.clone().into(), items))),
        );
    }
    write_table(path, fields)
}

fn write_tuple(path: &Path, rows: &[Vec<Track>], ids: Option<[i32; 3]>) -> PathBuf {
    let mut fields = vec![("eventNumber".to_owned(), Vec::from_iter(rows.iter().map(|row| row[0].event)).into())];
    for place in 0..3 {
        let id = ids
            .map(|ids| ("ID", Vec::from_iter(rows.iter().map(|row| ids[place] * i32::from(row[place].charge))).into()));
        let columns = columns_of(rows.iter().map(|row| &row[place])).into_iter().chain(id);
        fields.extend(columns.map(|(role, column)| (format!("h{place}_{role}"), column)));
    }
    write_table(path, fields)
}

fn triples(random: &mut Rng, rows: usize) -> Vec<Vec<Track>> {
    let tracks = random_events(random, 3 * rows, 1).concat();
    tracks
        .chunks(3)
        .map(|row| row.iter().map(|track| Track { event: row[0].event, size: 3, ..*track }).collect())
        .collect()
}

/// Each candidate's event, mass and kaon.
fn found(job: Job, random: &mut Rng) -> [Vec<f64>; 3] {
    let out = tempfile::Builder::new().suffix(".parquet").tempfile().unwrap();
    run(shaken(writing(job, out.path()), random)).unwrap();
    ["eventNumber", "Dplus_M", "Kminus_quality"].map(|column| read_column(out.path(), |name| name == column))
}

#[test]
fn rows_of_tracks_of_events_and_of_candidates_give_the_same_candidates() {
    for_seeds(40, |seed| {
        let (random, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let name = |stem: &str| folder.path().join(format!("{stem}.{}", ["root", "parquet", "orc"][seed as usize % 3]));
        let mut events = random_events(random, 150, 9);
        (0..20).for_each(|_| events[random.usize(..150)].clear());
        let expected = found(job(DECAY, &CUTS, vec![write_tracks(&name("tracks"), &events.concat(), true)]), random);
        for names in [&["Track"][..], &["Long", "Down"]] {
            let mut lists = job(DECAY, &CUTS, vec![write_lists(&name("lists"), &events, names)]);
            lists.selections.input.collection = names.iter().map(|&name| name.to_owned()).collect();
            assert_eq!(run(lists.clone()).unwrap().events, 150);
            assert!(found(lists, random) == expected && expected[0].len() > 100, "{names:?}");
        }
        let rows = triples(random, 400);
        let expected = found(job(DECAY, &CUTS, vec![write_tracks(&name("tracks"), &rows.concat(), false)]), random);
        assert!(
            found(job(DECAY, &CUTS, vec![write_tuple(&name("tuple"), &rows, None)]), random) == expected
                && expected[0].len() > 50
        );
    });
}

#[test]
fn an_id_or_a_collections_name_fixes_the_species_unless_tracks_are_recombined() {
    let (random, folder) = (&mut Rng::with_seed(1), tempfile::tempdir().unwrap());
    let rows = triples(random, 500);
    let count = |decay, input: &PathBuf, collection: &[&str], recombine| {
        let mut job = job(decay, &[], vec![input.clone()]);
        (job.selections.input.collection, job.selections.input.recombine) =
            (collection.iter().map(|&name| name.into()).collect(), recombine);
        run(job).unwrap().selections[0].candidates as usize
    };
    let tuple = write_tuple(&folder.path().join("tuple.root"), &rows, Some([211, 321, 211]));
    let is_odd =
        |row: &[Track], odd: usize| (0..3).all(|place| (row[place].charge == row[odd].charge) == (place == odd));
    assert_eq!(count(DECAY, &tuple, &[], false), rows.iter().filter(|row| is_odd(row, 1)).count());
    assert_eq!(count(DECAY, &tuple, &[], true), rows.iter().filter(|row| (0..3).any(|odd| is_odd(row, odd))).count());
    let lists = write_lists(&folder.path().join("lists.root"), &rows, &["Electron", "Muons", "Other"]);
    let opposite = |a: usize, b: usize| rows.iter().filter(|row| row[a].charge != row[b].charge).count();
    assert_eq!(count("[Z0 -> e+ mu-]CC", &lists, &["Electron", "Muons"], false), opposite(0, 1));
    assert_eq!(count("Z0 -> mu+ mu-", &lists, &["Electron", "Muons", "Other"], false), opposite(1, 2));
    assert_eq!(count("Z0 -> mu+ mu-", &lists, &["Electron", "Muons"], true), opposite(0, 1));
}

#[test]
fn the_best_row_of_a_tuple_is_chosen_among_all_the_rows_of_its_event() {
    for_seeds(30, |seed| {
        let (random, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (mut rows, mut event) = (triples(random, 300), 0);
        for row in &mut rows {
            event += i64::from(random.u8(..4) == 0);
            row[0].event = event;
        }
        let mut job = job(DECAY, &CUTS, vec![write_tuple(&folder.path().join("tuple.orc"), &rows, None)]);
        let [events, masses, _] = found(job.clone(), random);
        let all = Vec::from_iter(events.into_iter().zip(masses));
        let heaviest = all.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|pair| pair.1).fold(0.0, f64::max));
        job.selections.list[0].recipe.best = Some(Best::Max("M".into()));
        assert_eq!(found(job, random)[1], Vec::from_iter(heaviest));
    });
}

#[test]
fn a_skim_has_exactly_the_events_that_passed_and_gives_the_same_candidates() {
    for_seeds(30, |seed| {
        let (random, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (events, path) = (random_events(random, 120, 5), |name: &str| folder.path().join(name));
        let mut rows = events.concat();
        random.shuffle(&mut rows[100..200]);
        let inputs = match seed % 3 {
            0 => write_files(folder.path(), &rows, true, random),
            1 => vec![write_lists(&path("lists.parquet"), &events, &["Track"])],
            _ => vec![write_tuple(&path("tuple.root"), &triples(random, 200), None)],
        };
        let skim = Destination {
            path: path(["skim.root", "skim.orc"][seed as usize % 2]),
            replace: true,
            compression: Compression::Zstd,
        };
        let whole = run(shaken(Job { skim: Some(skim.clone()), ..job(DECAY, &CUTS, inputs) }, random)).unwrap();
        let again = run(job(DECAY, &CUTS, vec![skim.path])).unwrap();
        assert!(
            again.events == whole.selections[0].events_with_candidates && (10..whole.events).contains(&again.events)
        );
        assert_eq!(again.selections[0].histogram, whole.selections[0].histogram);
    });
}

#[test]
fn a_tuples_composites_and_flags_are_seen_through_and_its_copies_and_families_are_asked_about() {
    let (random, folder) = (&mut Rng::with_seed(1), tempfile::tempdir().unwrap());
    let rows = triples(random, 200);
    let group = |name: &str, place: usize| {
        let columns = columns_of(rows.iter().map(|row| &row[place])).into_iter();
        Vec::from_iter(columns.map(|(role, column)| (format!("{name}_{role}"), column)))
    };
    // The third track stands for a neutral daughter, and the fit of every fifth composite has failed.
    let sum = |(number, row): (usize, &Vec<Track>)| Track {
        momentum: [0, 1, 2]
            .map(|axis| row.iter().map(|track| track.momentum[axis]).sum::<f32>() / (number % 5).min(1) as f32),
        ..row[0]
    };
    let sums = Vec::from_iter(rows.iter().enumerate().map(sum));
    let composite =
        Vec::from_iter(columns_of(sums.iter()).into_iter().map(|(role, column)| (format!("B_{role}"), column)));
    let flags = ["mu1_id", "mu2_id"].map(|name| (name.to_owned(), Vec::from_iter((0..200).map(|row| row % 3)).into()));
    let select = |more: Vec<(String, Column)>, best| {
        let path = write_table(&folder.path().join("a.orc"), [group("mu1", 0), group("mu2", 1), more].concat());
        let mut job = job("Z0 -> mu+ mu-", &[], vec![path]);
        job.selections.list[0].recipe.best = best;
        run(job).map(|summary| summary.selections[0].candidates as usize).map_err(|error| error.to_string())
    };
    let opposite = Ok(rows.iter().filter(|row| row[0].charge != row[1].charge).count());
    assert_eq!(select(flags.into(), None), opposite);
    assert_eq!(select([composite, group("gamma", 2)[..3].to_vec()].concat(), None), opposite);
    for more in [["gen_mu1", "gen_mu2"], ["mu1_DTF", "mu2_DTF"], ["el1", "el2"]] {
        let error = select([group(more[0], 2), group(more[1], 2)].concat(), None).unwrap_err();
        assert!(error.contains("--collection mu1,mu2 ("), "{error}");
    }
    assert!(select(Vec::new(), Some(Best::Random)).unwrap_err().contains("--column eventNumber=NAME"));
    let events = ("event".to_owned(), Vec::from_iter((0..200).map(|row| row % 150)).into());
    assert!(select(vec![events], Some(Best::Random)).unwrap_err().contains("sort the rows by event"));
}
