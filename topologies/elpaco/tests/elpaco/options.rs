//! Named daughters, event cuts, the best candidate, weights, truth and several selections, against plain loops.

use fastrand::Rng;
use gale_elpaco::{Job, SelectionSummary};
use gale_physics::Best;
use gale_test_support::for_seeds;

use crate::fixture::{Track, job, pairs, random_events, read_column, run, shaken, write_files, write_tracks, writing};

fn pt(track: &Track) -> f64 {
    f64::from(track.momentum[0]).hypot(track.momentum[1].into())
}

/// Each set of a kaon and two pions of the other charge, with the pions in the order of the event.
fn triples(event: &[Track]) -> Vec<[&Track; 3]> {
    let pions =
        (0..event.len()).flat_map(|first| (first + 1..event.len()).map(move |second| [&event[first], &event[second]]));
    let with_kaons = pions.flat_map(|[first, second]| event.iter().map(move |kaon| [kaon, first, second]));
    with_kaons.filter(|[kaon, first, second]| first.charge == second.charge && kaon.charge != first.charge).collect()
}

fn for_jobs(
    test: impl Fn(&[Vec<Track>], &dyn Fn(&str, &[(&str, &str)]) -> Job, &mut dyn FnMut(Job) -> Vec<SelectionSummary>),
) {
    for_seeds(20, |seed| {
        let (random, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let events = random_events(random, 80, 9);
        let inputs = write_files(folder.path(), &events.concat(), true, random);
        test(&events, &|decay, cuts| job(decay, cuts, inputs.clone()), &mut |job| {
            run(shaken(job, random)).unwrap().selections
        });
    });
}

#[test]
fn daughters_of_one_species_may_have_their_own_cuts_and_each_set_of_tracks_counts_once() {
    for_jobs(|events, job, run| {
        let fits = |hard: &Track, other: &Track| pt(hard) > 600.0 && other.quality > 0.5;
        let expected =
            events.iter().flat_map(|event| triples(event)).filter(|[_, a, b]| fits(a, b) || fits(b, a)).count() as u64;
        let marked = job("[D+ -> K- ${hard}pi+ pi+]CC", &[("hard", "PT > 600 MeV"), ("pi+", "quality > 0.5")]);
        let numbered = job("[D+ -> K- pi+ pi+]CC", &[("piplus0", "PT > 600 MeV"), ("piplus", "quality > 0.5")]);
        assert_eq!([run(marked)[0].candidates, run(numbered)[0].candidates], [expected; 2]);

        let on_head = job("[D+ -> K- pi+ pi+]CC", &[("D+", "CHILD(2, PT) > 600 MeV & CHILD(3, quality) > 0.5")]);
        assert_eq!(run(on_head)[0].candidates, expected);
        let mut with_truth = job("[D+ -> K- ${hard}pi+ pi+]CC", &[]);
        with_truth.selections.list[0].recipe.truth = pairs(&[("hard", "PT > 600 MeV"), ("pi+", "quality > 0.5")]);
        assert_eq!(run(with_truth).remove(0).truth.unwrap().selected, expected);

        let opposite =
            events.iter().flat_map(|event| event.iter().flat_map(move |a| event.iter().map(move |b| (a, b))));
        let expected = opposite.filter(|(a, b)| a.charge > b.charge && (fits(a, b) || fits(b, a))).count() as u64;
        let either = job("[J/psi -> ${tag}mu+ ${probe}mu-]CC", &[("tag", "PT > 600 MeV"), ("probe", "quality > 0.5")]);
        assert_eq!(run(either)[0].candidates, expected);
    });
}

#[test]
fn event_cuts_weights_and_the_best_candidate_are_what_a_loop_finds() {
    for_jobs(|events, job, run| {
        let mut job = job("[D+ -> K- pi+ pi+]CC", &[("event", "eventSize < 8 & SUM(quality > 0.5) >= 2")]);
        let recipe = &mut job.selections.list[0].recipe;
        (recipe.weight, recipe.best) =
            (Some("CHILD(1, quality) * NTRACKS".into()), Some(Best::Max("SUM(PT) + CHILD(1, PT)".into())));
        let passing = events
            .iter()
            .filter(|event| event.len() < 8 && event.iter().filter(|track| track.quality > 0.5).count() >= 2);
        let rank = |tracks: &[&Track; 3]| 2.0 * pt(tracks[0]) + pt(tracks[1]) + pt(tracks[2]);
        let best = passing.filter_map(|event| triples(event).into_iter().max_by(|a, b| rank(a).total_cmp(&rank(b))));
        let weights = Vec::from_iter(best.map(|[kaon, ..]| f64::from(kaon.quality) * f64::from(kaon.size)));
        let found = run(job.clone()).remove(0);
        let (sum, squares) = (found.sum_of_weights.unwrap(), weights.iter().map(|weight| weight * weight).sum::<f64>());
        assert_eq!(found.candidates as usize, weights.len());
        assert!((sum.value - weights.iter().sum::<f64>()).abs() < 1e-9 && (sum.error - squares.sqrt()).abs() < 1e-9);
        job.selections.list[0].recipe.best = Some(Best::Random);
        let (once, again) = (run(job.clone()), run(job));
        assert!(once == again && once[0].candidates == found.candidates && once[0].histogram != found.histogram);
    });
}

#[test]
fn efficiencies_follow_the_true_candidates_through_each_cut() {
    for_jobs(|events, job, run| {
        let cuts =
            [("event", "NTRACKS < 9"), ("K-", "PT > 400 MeV"), ("pi+", "PT > 300 MeV"), ("D+", "SUM(PT) > 1.8 GeV")];
        let true_ones = Vec::from_iter(
            events
                .iter()
                .flat_map(|event| triples(event))
                .filter(|tracks| tracks.iter().all(|track| track.quality > 0.2)),
        );
        let passes: [fn(&[&Track; 3]) -> bool; 4] = [
            |tracks| tracks[0].size < 9,
            |tracks| pt(tracks[0]) > 400.0,
            |tracks| pt(tracks[1]).min(pt(tracks[2])) > 300.0,
            |tracks| tracks.iter().map(|track| pt(track)).sum::<f64>() > 1800.0,
        ];
        let left =
            |cuts: usize| true_ones.iter().filter(move |tracks| passes[..cuts].iter().all(|passes| passes(tracks)));
        let weight = |cuts: usize| left(cuts).map(|tracks| f64::from(tracks[0].quality)).sum::<f64>();
        for truth in [&[("", "MIN(quality) > 0.2")][..], &[("K-", "quality > 0.2"), ("pi+", "quality > 0.2")]] {
            let mut job = job("[D+ -> K- pi+ pi+]CC", &cuts);
            (job.selections.list[0].recipe.truth, job.selections.list[0].recipe.weight) =
                (pairs(truth), Some("CHILD(1, quality)".into()));
            let truth = run(job).remove(0).truth.unwrap();
            assert_eq!(
                [truth.in_input, truth.selected, truth.efficiencies.len() as u64],
                [left(0).count(), left(4).count(), 4].map(|count| count as u64)
            );
            for (cuts, line) in (1..).zip(&truth.efficiencies) {
                assert_eq!(line.passed as usize, left(cuts).count());
                assert!((line.efficiency.unwrap().value - weight(cuts) / weight(cuts - 1)).abs() < 1e-12);
                assert!((line.cumulative.unwrap().value - weight(cuts) / weight(0)).abs() < 1e-12);
            }
        }
    });
}

#[test]
fn selections_give_together_what_they_give_apart_and_share_their_steps() {
    let (kaon, d0) = (("K-", "quality > 0.3"), ("D0", "M < 1.5 GeV"));
    let lines: [(&str, &[(&str, &str)]); 6] = [
        ("[D0 -> K- pi+]CC", &[kaon, d0]),
        ("[D*+ -> (D0 -> K- pi+) pi+]CC", &[kaon, d0]),
        ("[B- -> (D0 -> K- pi+) K-]CC", &[kaon, d0, ("B-", "PT > 500 MeV")]),
        ("phi -> K+ K-", &[("K+", "quality > 0.3 & PT > 300 MeV")]),
        ("[D+ -> K- pi+ pi+]CC", &[kaon, ("event", "NTRACKS > 4")]),
        ("B_s0 -> (J/psi -> mu+ mu-) (phi -> K+ K-)", &[kaon, ("J/psi", "M > 1 GeV")]),
    ];
    for_jobs(|_, job, run| {
        let mut together = job(lines[0].0, lines[0].1);
        lines[1..].iter().for_each(|(decay, cuts)| together.selections.join(job(decay, cuts).selections).unwrap());
        let components = Vec::from_iter(
            together.clone().prepare().unwrap().topology.components.into_iter().map(|component| component.id),
        );
        assert_eq!(components[2..7], ["CombineTracks", "AddTracks", "CombineKaonPions", "CombineKaons", "MakeB_s0"]);
        let apart = Vec::from_iter(lines.iter().flat_map(|(decay, cuts)| run(job(decay, cuts))));
        assert!(run(together) == apart && apart.iter().all(|selection| selection.candidates > 20));
    });
}

#[test]
fn extra_columns_the_weight_and_the_truth_are_written_and_a_missing_weight_is_an_error() {
    let (random, folder) = (&mut Rng::with_seed(1), tempfile::tempdir().unwrap());
    let (mut tracks, out) = (random_events(random, 50, 6).concat(), folder.path().join("out.root"));
    let mut job = writing(
        job(
            "[D0 -> K- pi+]CC",
            &[("K-", "quality >= 0")],
            vec![write_tracks(&folder.path().join("a.orc"), &tracks, true)],
        ),
        &out,
    );
    let recipe = &mut job.selections.list[0].recipe;
    (recipe.weight, recipe.truth) = (Some("2 * CHILD(2, quality)".into()), pairs(&[("K-", "quality > 0.5")]));
    recipe.output = pairs(&[("sumPT", "SUM(PT) / GeV"), ("pionQuality", "CHILD(piplus, quality)")]);
    run(job.clone()).unwrap();
    let column = |wanted: &str| read_column(&out, |name| name == wanted);
    assert_eq!(column("weight"), Vec::from_iter(column("pionQuality").iter().map(|quality| 2.0 * quality)));
    assert_eq!(
        column("isTrue"),
        Vec::from_iter(column("Kminus_quality").iter().map(|&quality| f64::from(u8::from(quality > 0.5))))
    );
    let sums = column("Kminus_PT").into_iter().zip(column("piplus_PT")).map(|(kaon, pion)| (kaon + pion) / 1000.0);
    assert!(column("sumPT").len() > 100 && sums.eq(column("sumPT")));
    tracks[40..60].iter_mut().step_by(2).for_each(|track| track.quality = f32::NAN);
    write_tracks(&job.inputs[0], &tracks, true);
    assert!(run(job).unwrap_err().to_string().contains("its weight is null, NaN or infinite"));
}

#[test]
fn a_random_best_candidate_favours_no_charge() {
    let (random, folder) = (&mut Rng::with_seed(1), tempfile::tempdir().unwrap());
    let (tracks, out) = (random_events(random, 1000, 6).concat(), folder.path().join("out.orc"));
    let mut job = job("[D0 -> K- K+]CC", &[], vec![write_tracks(&folder.path().join("a.orc"), &tracks, true)]);
    job.selections.list[0].recipe.best = Some(Best::Random);
    run(writing(job, &out)).unwrap();
    let ids = read_column(&out, |name| name == "D0_ID");
    assert!(ids.len() > 500 && (ids.iter().sum::<f64>() / 421.0).abs() < 4.0 * (ids.len() as f64).sqrt());
}
