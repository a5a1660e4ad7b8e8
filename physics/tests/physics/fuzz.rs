//! Fuzzes the parsers of descriptors and cuts, and runs whatever compiles. `GALE_CASES` makes a long campaign of it.

use fastrand::Rng;
use gale_physics::{Best, Columns, Events, FitSpec, Numbers, Passed, Recipe, Selection, StoredMomenta, Units};
use gale_test_support::for_seeds;

use crate::fixture::{candidates, recipe};

const WORDS: &str = "D0 K+ K- pi+ phi(1020) [ ] ]CC ( ) ( ) -> -> ^ ${a} ${ } é \0 PT M E Y ETA Q ID NTRACKS M12 AM9 250 0 1 2 \
    1e308 MeV GeV > < == != & | ~ - * / ** , ' ` in_range( abs( sqrt( min( ADMASS( CHILD( SUM( MAXTREE( MASS( WM( WITH( \
    ANGLE( COSHEL( 'D0' 'K-' a PROBNN_K x . F.";
const DECAYS: [&str; 4] = [
    "[D*(2010)+ -> (D0 -> K- pi+) ${a}pi+]CC",
    "[D0 -> K- ${a}pi+ pi+ pi-]cc",
    "B_s0 -> (D0 -> K- pi+) ${a}(D0 -> pi+ K-)",
    "[D0 -> [K-]cc ${a}[pi+]cc]CC",
];
const CUTS: [&str; 7] = [
    "PT > 250 MeV & ~(PROBNN_K < 0.3 | x == 2) & in_range(2, ETA, 5)",
    "ADMASS('D0') < 1 GeV & PT^2 / M > 1e-3*GeV",
    "M - CHILD(1, M) < 2 GeV | SUM(PT > 1 GeV) >= 1",
    "WITH('K-', 'p+', MASS(1, 2)) > 0 & ANGLE(1, 2) > 0.5 mrad",
    "abs(COSHEL(1)) < 0.9 & CHILD(2, ~(MAXTREE(x) > 1))",
    "SUM(Q) != 0 | NTRACKS < 250 & x",
    "CHILD(a, PT) / min(P, 1 GeV)",
];

fn mutated(text: &str, words: &[&str], random: &mut Rng) -> String {
    let mut chars = Vec::from_iter(text.chars());
    for _ in 0..random.usize(..4) {
        let start = random.usize(..=chars.len());
        let some = start..chars.len().min(start + random.usize(..9));
        let new = match random.u8(..4) {
            0 => Vec::new(),
            1 => chars[some.clone()].repeat(random.usize(2..4)),
            _ => words[random.usize(..words.len())].chars().collect(),
        };
        chars.splice(some, new);
    }
    String::from_iter(chars)
}

fn run(selection: &Selection, columns: &Columns) {
    let axis = [300.0, -700.0, 0.0, 1500.0, 20.0, -90.0];
    let stored = [0.5, f64::NAN, 2.0, -1.0, 0.0, f64::INFINITY];
    let events = Events {
        offsets: &[0, 6],
        momentum: StoredMomenta { axes: [Numbers::F64(&axis); 3], is_polar: false, scale: 1.0 },
        charge: &[1, -1, 1, -1, 1, 0],
        of_tracks: vec![Numbers::F64(&stored); columns.of_tracks.len()],
        of_events: vec![Numbers::F64(&[1.0]); columns.of_events.len()],
        collisions: &[0],
    };
    let found = candidates(selection, &events);
    if let Ok(finished) = selection.finish(&events, &found, &mut vec![Passed::default(); selection.finishing_lines()]) {
        assert!(finished.found.len() <= found.len());
        selection.extras(&events, &finished.found);
    }
    selection.truth().map(|truth| selection.judge_true(&events, &candidates(truth, &events)));
}

#[test]
fn no_text_makes_the_parsers_or_the_kernels_panic() {
    let (words, compiled) = (Vec::from_iter(WORDS.split_whitespace()), std::cell::Cell::new(0));
    let tried = std::cell::Cell::new(0);
    for_seeds(30_000, |seed| {
        tried.set(tried.get() + 1);
        let random = &mut Rng::with_seed(seed);
        let soup = Vec::from_iter((0..random.usize(1..9)).map(|_| words[random.usize(..words.len())])).join(" ");
        let (decay, cut) = (DECAYS[random.usize(..DECAYS.len())], CUTS[random.usize(..CUTS.len())]);
        let (decay, cut) = match seed % 6 {
            0 => (soup, cut.to_owned()),
            1 => (decay.to_owned(), soup),
            2 => (mutated(decay, &words, random), "ALL".to_owned()),
            _ => (decay.to_owned(), mutated(cut, &words, random)),
        };
        let (key, plain) = (["K-", "D0", "a", "", "event"][random.usize(..5)], recipe(&decay, &[]));
        let recipe = match random.u8(..8) {
            0 => Recipe { truth: vec![(key.to_owned(), cut)], ..plain },
            1 => Recipe { best: Some(Best::Max(cut.clone())), weight: Some(cut), ..plain },
            2 => Recipe { output: vec![("extra".to_owned(), cut)], ..plain },
            3 => {
                Recipe { fit: Some(FitSpec { range: Some([cut, "2 GeV".to_owned()]), ..FitSpec::default() }), ..plain }
            }
            _ => Recipe { cuts: vec![(key.to_owned(), cut)], ..plain },
        };
        let mut columns = Columns::default();
        match Selection::new(&recipe, Units::GeV, &mut columns) {
            Ok(selection) => {
                run(&selection, &columns);
                compiled.set(compiled.get() + 1);
            }
            Err(error) => assert!(error.to_string().contains('»')),
        }
    });
    assert!(compiled.get() > tried.get() / 30 || tried.get() == 1, "only {} compiled", compiled.get());
}

#[test]
fn nested_sums_are_refused_before_they_explode() {
    let decay = (0..30).fold("K+ K-".to_owned(), |inner, _| format!("(D0 -> {inner}) pi+"));
    let cut = format!("{} > 0", ["SUMTREE(PT + PT + PT + PT + PT + PT + PT + PT)"; 100].join(" + "));
    let error =
        Selection::new(&recipe(&format!("B0 -> {decay}"), &[("B0", &cut)]), Units::MeV, &mut Columns::default());
    assert!(error.unwrap_err().to_string().contains("terms"));
}
