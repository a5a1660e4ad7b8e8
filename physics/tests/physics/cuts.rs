use gale_physics::{Columns, Events, Numbers, Recipe, Selection, StoredMomenta, Units};

use crate::fixture::{candidates, recipe};

fn compile(particle: &str, cut: &str, units: Units) -> Result<(Selection, Columns), String> {
    let (recipe, mut columns): (Recipe, _) = (recipe("phi -> K+ K-", &[(particle, cut)]), Columns::default());
    Selection::new(&recipe, units, &mut columns)
        .map(|selection| (selection, columns))
        .map_err(|error| error.to_string())
}

/// Whether the one pair of an event passes. Both kaons have a PT of 500 MeV and a P of 1300 MeV.
/// The event is repeated, so that both the vector loops and their remainders see it.
fn passes(particle: &str, cut: &str, units: Units) -> bool {
    const EVENTS: usize = 75;
    let (selection, columns) = compile(particle, cut, units).unwrap();
    let column = |values: [f64; 2], scale: f64| values.map(|value| value / scale).repeat(EVENTS);
    let momentum = [[300.0, 400.0], [400.0, 300.0], [1200.0; 2]].map(|values| column(values, units.mev()));
    let stored = columns.of_tracks.iter().map(|name| match name.as_str() {
        "probNNk" => column([0.5; 2], 1.0),
        "energy" => column([2000.0; 2], units.mev()),
        "flag" | "odd name" => column([1.0; 2], 1.0),
        _ => column([f64::NAN; 2], 1.0),
    });
    let (stored, offsets) = (Vec::from_iter(stored), Vec::from_iter((0..=EVENTS as u32).map(|event| 2 * event)));
    let (of_events, collisions) = (vec![7.0; EVENTS], Vec::from_iter(0..EVENTS as i64));
    let events = Events {
        offsets: &offsets,
        momentum: StoredMomenta {
            axes: momentum.each_ref().map(|axis| Numbers::F64(axis)),
            is_polar: false,
            scale: units.mev(),
        },
        charge: &[1, -1].repeat(EVENTS),
        of_tracks: stored.iter().map(|column| Numbers::F64(column)).collect(),
        of_events: columns.of_events.iter().map(|_| Numbers::F64(&of_events)).collect(),
        collisions: &collisions,
    };
    let count = candidates(&selection, &events).len();
    assert!(count.is_multiple_of(EVENTS), "{cut}");
    count > 0
}

#[test]
fn cuts_mean_what_they_say_in_either_unit() {
    let track_cuts = [
        ("PT >= 500 MeV & PT <= 0.5*GeV & PT == 500000 keV", true),
        ("PT > 500 MeV", false),
        ("500 MeV > F.PT", false),
        ("PT != 500MeV", false),
        ("in_range(1.3 GeV, P, 1.3 GeV)", true),
        ("1 GeV < P < 1.3 GeV", false),
        ("~(1 GeV < P < 1.3 GeV)", true),
        ("PT > 0 & PZ - P < 0 & -PX < 0", true),
        ("PT > 1 GeV | P > 1 GeV & PROBNN_K > 0.4", true),
        ("(PT > 1 GeV or P > 1 GeV) and not PROBNNk > 0.4", false),
        ("in_range(1.609, ETA, 1.610) && in_range(600 mrad, PHI, 1 rad) && in_range(1.304, Y, 1.306)", true),
        ("abs(E**2 - P^2 - M*M) < 0.001 MeV*MeV & sqrt(PX*PX + PY*PY) > 499 MeV", true),
        ("log10(PT / MeV) > 2.69 & max(PX, PY) >= 400 MeV & min(PX, PY) <= 300 MeV", true),
        ("ABSID == 'K+' & abs(Q) == 1 & ALL", true),
        ("PT^2 > 0.24 GeV^2 & PT**2 < 0.26 GeV**2 & PT^2 > (0.49 GeV)^2 & PT^2 < (0.51 GeV)^2", true),
        ("PT > 499 MeV/c & PT < 0.501 GeV/c & M > 493 MeV/c^2 & M < 494 MeV/c2 & M < 494 MeV/c²", true),
        ("PT * probNNk == 250 MeV", true),
        ("Q > 0", false),
        ("energy > 1.9 GeV & energy < 2.1 GeV & in_range(0.24, PT / energy, 0.26) & energy - P < 701 MeV", true),
        ("flag & `odd name` == 1", true),
        ("~flag", false),
        ("missing > 0", false),
        ("~(missing > 0)", false),
        ("missing != 0", false),
        ("max(missing, 1) > 0", false),
        ("missing > 0 | PT > 0", true),
    ];
    // The pair's mass is 997.43 MeV.
    let mother_cuts = [
        ("in_range(997.4 MeV, M, 997.5 MeV) & Q == 0", true),
        ("M > 997.5 MeV", false),
        ("M < 0", false),
        ("ADMASS('phi(1020)') < 22.1 MeV & DMASS(1 GeV) < 0", true),
        ("ADAMASS('phi') < 22 MeV", false),
        ("ADAMASS('phi') > 22 MeV", true),
        ("M < 900 MeV | M > 990 MeV", true),
        ("PT > 989 MeV & PT < 990 MeV", true),
        (
            "CHILD(1, PX) == 300 MeV & CHILD(PX, 2) == 400 MeV & F.CHILD('K-', PY) == 300 MeV & CHILD(Kplus, Q) == 1",
            true,
        ),
        ("SUM(PT) == 1 GeV & MIN(PX) == 300 MeV & MAX(PX) == 400 MeV & MINTREE(PROBNN_K) == 0.5", true),
        ("SUM(PX > 350 MeV) == 1 & CHILD(2, PX > 350 MeV) & ~CHILD(1, PX > 350 MeV) & CHILD(1, flag)", true),
        ("~CHILD(1, missing > 0)", false),
        ("MAX(missing) > 0 | SUM(missing) < 0", false),
        ("SUM(energy) == 4 GeV & nPV == 7 & NTRACKS == 2 & abs(M12 - M) < 1 eV & M1 == 493.677 MeV", true),
    ];
    let event_cuts = [
        ("NTRACKS == 2 & nPV > 6 & SUM(Q) == 0 & SUM(PT) == 1 GeV & MAX(PX) == 400 MeV", true),
        ("SUM(PX > 350 MeV & PROBNN_K > 0.3) >= 2", false),
        ("nPV < 7", false),
    ];
    for units in [Units::MeV, Units::GeV] {
        for (particle, cuts) in [("K+", &track_cuts[..]), ("phi", &mother_cuts[..]), ("event", &event_cuts[..])] {
            cuts.iter()
                .for_each(|&(cut, expected)| assert_eq!(passes(particle, cut, units), expected, "{cut} in {units}"));
        }
    }
}

#[test]
fn a_broken_cut_is_pointed_at() {
    let (deep, long) = ("(".repeat(1000), format!("PT{} > 0", " + PT".repeat(100_000)));
    let cases = [
        ("K+", "PROBNN_K > 0.3 & PT > 250", "PT > »250«", "write 250 MeV or 250 GeV"),
        ("phi", "in_range(1000, M, 1040 MeV)", "»1000«", "needs its unit"),
        ("phi", "in_range(1040 MeV, M, 1000 MeV)", "»in_range", "lower bound first"),
        ("K+", "PT > 250 Mev", "»250 Mev«", "unknown unit"),
        ("K+", "PT * PT > 1 GeV", "»1 GeV«", "units differ"),
        ("K+", "PROBNN_K > 1 GeV", "»PROBNN_K«", "units differ"),
        ("K+", "log(PT) > 1", "»log(PT)«", "pure number"),
        ("K+", "PT >", ">»«", "expected a number"),
        ("K+", "(PT > 1 GeV", "»(«", "never closed"),
        ("K+", "PT > 1 GeV P > 2 GeV", "»P«", "operator"),
        ("K+", "PROBNN_K > 0,3", "»,«", "with a point"),
        ("K+", "PT = 1 GeV", "»=«", "write =="),
        ("K+", "PT", "»PT«", "not a condition"),
        ("K+", "PROBNN_K & PT > 0", "»PROBNN_K«", "not a condition"),
        ("K+", "PT * probNNk > 2", "»2«", "needs its unit"),
        ("K+", "inrange(0, ETA, 1)", "»inrange", "did you mean in_range?"),
        ("K+", "BPVIPCHI2() > 9", "»BPVIPCHI2()«", "vertex fit"),
        ("phi", "VFASPF(VCHI2) < 9", "»VFASPF(VCHI2)«", "cut on a stored column"),
        ("phi", "PROBNN_K > 0.3", "»PROBNN_K«", "MIN(PROBNN_K)"),
        ("phi", "CHILD(3, PT) > 0", "»3«", "has 2 daughters"),
        ("phi", "CHILD('pi+', PT) > 0", "»'pi+'«", "one of Kplus, Kminus"),
        ("phi", "CHILD(1) > 0", "»CHILD(1)«", "CHILD(1, PT)"),
        ("phi", "SUM(PT) > 2", "»2«", "needs its unit"),
        ("phi", "WM('pi+') > 0", "»WM('pi+')«", "a hypothesis for each"),
        ("phi", "MASS(1, 1) > 0", "»MASS(1, 1)«", "a track twice"),
        ("K+", "SUM(PT) > 0", "»SUM(PT)«", "a particle with daughters"),
        ("event", "PT > 0", "»PT«", "SUM(PT)"),
        ("slow", "PT > 0", "»slow«", "one of phi_1020, Kplus, Kminus"),
        ("phi", "ADMASS('fi') < 1 GeV", "»'fi'«", "unknown particle"),
        ("pi+", "PT > 0", "»pi+«", "its particles are K+, K-, phi(1020)"),
        ("K+", &deep, "»(«", "levels"),
        ("K+", &long, "»", "at most 2000"),
    ];
    for (particle, cut, place, cause) in cases {
        let message = compile(particle, cut, Units::MeV).unwrap_err();
        assert!(message.contains(place) && message.contains(cause) && message.len() < 400, "{message}");
    }
}
