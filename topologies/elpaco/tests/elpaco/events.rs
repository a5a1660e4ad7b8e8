//! Which rows make an event, and events that are too large.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use gale_elpaco::{Error, EventLayout};
use gale_test_support::for_seeds;

use crate::fixture::{Track, job, random_events, run, shaken, write_files, write_tracks};

const PAIRS: &str = "KS0 -> pi+ pi-";

fn pairs(events: &[Vec<Track>]) -> u64 {
    let count = |event: &[Track], charge| event.iter().filter(|track| track.charge == charge).count() as u64;
    events.iter().map(|event| count(event, 1) * count(event, -1)).sum()
}

/// The events and the candidates.
fn count(inputs: &[PathBuf], layout: EventLayout, random: &mut Rng) -> Result<(u64, u64), String> {
    let mut job = job(PAIRS, &[], inputs.to_vec());
    job.selections.input.events = layout;
    run(shaken(job, random))
        .map(|summary| (summary.events, summary.selections[0].candidates))
        .map_err(|error| error.to_string())
}

fn for_events(test: impl Fn(&mut Rng, &Path, Vec<Vec<Track>>)) {
    for_seeds(25, |seed| {
        let mut random = Rng::with_seed(seed);
        let events = random_events(&mut random, 60, 8);
        test(&mut random, tempfile::tempdir().unwrap().path(), events);
    });
}

#[test]
fn whole_events_with_sizes_stay_apart_when_their_numbers_repeat() {
    for_events(|random, folder, mut events| {
        let numbers = random.i64(1..4);
        for event in &mut events {
            let number = random.i64(0..numbers);
            event.iter_mut().for_each(|track| track.event = number);
        }
        let inputs = [write_tracks(&folder.join("a.orc"), &events.concat(), true)];
        assert_eq!(count(&inputs, EventLayout::Auto, random), Ok((60, pairs(&events))));
    });
}

#[test]
fn without_sizes_events_may_come_in_any_order_but_not_come_back() {
    for_events(|random, folder, mut events| {
        if random.bool() {
            random.shuffle(&mut events);
        }
        let inputs = [write_tracks(&folder.join("a.orc"), &events.concat(), false)];
        assert_eq!(count(&inputs, EventLayout::Auto, random), Ok((60, pairs(&events))));

        let (home, away) = (random.usize(..20), random.usize(22..=60));
        let (stray, mut joined) = (vec![events[home][0]], events.clone());
        joined[home].extend(&stray);
        events.insert(away, stray);
        write_tracks(&inputs[0], &events.concat(), false);
        let error = count(&inputs, EventLayout::Auto, random).unwrap_err();
        let place = format!("a.orc: row {}: event {} comes back", events[..away].concat().len(), events[home][0].event);
        assert!(error.contains(&place) && error.contains("--events scattered"), "{error}");
        assert_eq!(count(&inputs, EventLayout::Adjacent, random), Ok((61, pairs(&events))));
        assert_eq!(count(&inputs, EventLayout::Scattered, random), Ok((60, pairs(&joined))));
    });
}

#[test]
fn without_sizes_an_event_may_not_run_on_into_the_next_file() {
    for_events(|random, folder, events| {
        let rows = events.concat();
        let cut = (random.usize(1..rows.len() / 2)..).find(|&row| rows[row - 1].event == rows[row].event).unwrap();
        let parts = [("a.orc", &rows[..cut]), ("empty.orc", &[]), ("b.orc", &rows[cut..])];
        let inputs = parts.map(|(name, rows)| write_tracks(&folder.join(name), rows, false));
        let error = count(&inputs, EventLayout::Auto, random).unwrap_err();
        assert!(error.contains("b.orc: row 0") && error.contains("a.orc; pass --events scattered"), "{error}");
        assert_eq!(count(&inputs, EventLayout::Scattered, random), Ok((60, pairs(&events))));
        let stranger = write_tracks(&folder.join("c.orc"), &[Track { event: 1, ..rows[0] }], false);
        let error = count(&[inputs[2].clone(), stranger, inputs[0].clone()], EventLayout::Auto, random).unwrap_err();
        assert!(error.contains(&format!("a.orc: row {}", cut - 1)) && error.contains("also starts"), "{error}");
    });
}

#[test]
fn an_incomplete_event_is_an_error_unless_sizes_are_ignored() {
    for_events(|random, folder, mut events| {
        let event = (random.usize(..30)..).find(|&event| events[event].len() > 1).unwrap();
        let lost = events[event].pop().unwrap();
        let error = count(&write_files(folder, &events.concat(), true, random), EventLayout::Auto, random).unwrap_err();
        let cause = format!("event {} is incomplete: its eventSize is {}", lost.event, lost.size);
        assert!(error.contains(".orc: row ") && error.contains(&cause) && error.contains("eventSize=none"), "{error}");
        let mut job = job(PAIRS, &[], vec![write_tracks(&folder.join("a.orc"), &events.concat(), true)]);
        job.selections.input.set_column("eventSize".into(), "none".into());
        assert_eq!(run(job).unwrap().selections[0].candidates, pairs(&events));
    });
}

#[test]
fn a_crowded_event_is_combined_whole_or_refused_by_name() {
    let (folder, random) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(1));
    let mut events = random_events(random, 3, 5);
    let crowd = |size: i32, random: &mut Rng| {
        Vec::from_iter(random_events(random, size as usize, 1).concat().into_iter().map(|track| Track {
            event: 7,
            size,
            ..track
        }))
    };
    let attempt = |decay, events: &[Vec<Track>]| {
        run(job(decay, &[], vec![write_tracks(&folder.path().join("a.orc"), &events.concat(), true)]))
    };
    events.insert(1, crowd(1900, random));
    assert_eq!(attempt(PAIRS, &events).unwrap().selections[0].candidates, pairs(&events));
    let place = format!("a.orc: row {}: event 7: ", events[0].len());
    for (decay, cause) in
        [("D+ -> K- pi+ pi+", "more candidates for D+ than the limit"), ("D0 -> K- pi+ pi+ pi-", "combinations for D0")]
    {
        let Err(Error::Failed(error)) = attempt(decay, &events) else { panic!("{decay} should be refused") };
        assert!(error.contains(&place) && error.contains(cause) && error.contains("tighten the cuts"), "{error}");
    }
    events[1] = crowd(100_001, random);
    assert!(attempt(PAIRS, &events).unwrap_err().to_string().contains("must be from 1 to 100000"));
}
