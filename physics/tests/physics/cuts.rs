use gale_physics::{Candidates, CombineSink, Events, Numbers, Passed, Selection, Units, combine};

struct Count(usize);

impl CombineSink for Count {
    fn candidates(&mut self, found: &Candidates) {
        self.0 += found.len();
    }
}

fn compile(particle: &str, cut: &str, units: Units) -> Result<Selection, String> {
    Selection::new("phi -> K+ K-", &[&[(particle.into(), cut.into())]], units).map_err(|error| error.to_string())
}

/// Whether the one pair of an event passes. Both kaons have a PT of 500 MeV and a P of 1300 MeV.
/// The event is repeated, so that both the vector loops and their remainders see it.
fn passes(particle: &str, cut: &str, units: Units) -> bool {
    const EVENTS: usize = 75;
    let selection = compile(particle, cut, units).unwrap();
    let column = |values: [f64; 2], scale: f64| values.map(|value| value / scale).repeat(EVENTS);
    let momentum = [[300.0, 400.0], [400.0, 300.0], [1200.0; 2]].map(|values| column(values, units.mev()));
    let stored = selection.columns().iter().map(|name| match name.as_str() {
        "probNNk" => column([0.5; 2], 1.0),
        "energy" => column([2000.0; 2], units.mev()),
        "flag" | "odd name" => column([1.0; 2], 1.0),
        _ => column([f64::NAN; 2], 1.0),
    });
    let (stored, offsets) = (Vec::from_iter(stored), Vec::from_iter((0..=EVENTS as u32).map(|event| 2 * event)));
    let events = Events {
        offsets: &offsets,
        momentum: momentum.each_ref().map(|axis| Numbers::F64(axis)),
        scale: units.mev(),
        charge: &[1, -1].repeat(EVENTS),
        stored: stored.iter().map(|column| Numbers::F64(column)).collect(),
    };
    let mut count = Count(0);
    combine(&selection, &events, &[], &mut vec![Passed::default(); selection.lines().len()], &mut count).unwrap();
    assert!(count.0.is_multiple_of(EVENTS), "{cut}");
    count.0 > 0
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
    ];
    for units in [Units::MeV, Units::GeV] {
        for (particle, cuts) in [("K+", &track_cuts[..]), ("phi", &mother_cuts[..])] {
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
        ("phi", "mass > 1 GeV", "»mass«", "did you mean MASS?"),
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
