//! Quantities of several daughters, against explicit boosts and sums.

use gale_physics::{Columns, Events, Numbers, Recipe, Selection, StoredMomenta, Units};
use gale_test_support::for_seeds;

use crate::fixture::{candidates, recipe};

type Vector = [f64; 4];
const KAON: f64 = 493.677;
const PION: f64 = 139.57039;
const PROTON: f64 = 938.272089;

fn with_mass([x, y, z]: [f64; 3], mass: f64) -> Vector {
    [x, y, z, (x * x + y * y + z * z + mass * mass).sqrt()]
}

fn sum(vectors: &[Vector]) -> Vector {
    std::array::from_fn(|axis| vectors.iter().map(|vector| vector[axis]).sum())
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn mass(vector: Vector) -> f64 {
    (vector[3] * vector[3] - dot(vector, vector)).sqrt()
}

fn cosine(a: Vector, b: Vector) -> f64 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn in_frame_of(frame: Vector, vector: Vector) -> Vector {
    let (gamma, along) = (frame[3] / mass(frame), dot(frame, vector) / frame[3]);
    let push = gamma * gamma / (gamma + 1.0) * along - gamma * vector[3];
    std::array::from_fn(|axis| {
        if axis < 3 { vector[axis] + push * frame[axis] / frame[3] } else { gamma * (vector[3] - along) }
    })
}

#[test]
fn daughters_masses_and_angles_are_those_of_the_decay_as_written_in_either_coordinates() {
    for_seeds(200, |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let polar =
            [(); 3].map(|()| [300.0 + 2000.0 * random.f64(), 2.0 * random.f64() - 0.5, 6.0 * random.f64() - 3.0]);
        let tracks = polar.map(|[pt, eta, phi]| [pt * phi.cos(), pt * phi.sin(), pt * eta.sinh()]);
        // Only the first track can be the kaon, and only the second the slow pion.
        let (kaon, slow, pion) = (with_mass(tracks[0], KAON), with_mass(tracks[1], PION), with_mass(tracks[2], PION));
        let (d0, head, pt) =
            (sum(&[kaon, pion]), sum(&[kaon, pion, slow]), |vector: Vector| vector[0].hypot(vector[1]));
        let expected = [
            ("M - CHILD(2, M)", mass(head) - mass(d0)),
            ("M - M2", mass(head) - mass(d0)),
            (
                "CHILD(2, 1, PT) + 2 * CHILD(slow, PT) + 4 * CHILD(CHILD(PT, 2), 2)",
                pt(pion) + 2.0 * pt(slow) + 4.0 * pt(kaon),
            ),
            ("SUM(PT)", pt(d0) + pt(slow)),
            ("SUMTREE(PT)", pt(kaon) + pt(pion) + pt(slow)),
            (
                "MINTREE(ETA) + MAX(E) / GeV",
                polar.iter().map(|track| track[1]).fold(9.0, f64::min) + d0[3].max(slow[3]) / 1e3,
            ),
            ("CHILD('K-', PHI)", polar[0][2]),
            ("MASS('K-', slow)", mass(sum(&[kaon, slow]))),
            (
                "WM('p+', 'K+', 'pi-')",
                mass(sum(&[with_mass(tracks[1], PROTON), with_mass(tracks[2], KAON), with_mass(tracks[0], PION)])),
            ),
            ("WITH('K-', 'p+', CHILD(D0, M))", mass(sum(&[with_mass(tracks[0], PROTON), pion]))),
            ("ANGLE('K-', slow)", cosine(kaon, slow).acos()),
            ("ALV(1, 2)", cosine(slow, d0)),
            ("COSHEL('K-')", -cosine(in_frame_of(d0, kaon), in_frame_of(d0, head))),
            ("COSHEL(slow)", cosine(in_frame_of(head, slow), head)),
            ("CHILD(2, COSHEL(2))", -cosine(in_frame_of(d0, kaon), in_frame_of(d0, head))),
        ];
        let output =
            expected.iter().enumerate().map(|(number, (text, _))| (format!("x{number}"), text.to_string())).collect();
        let decay = "[D*(2010)+ -> ${slow}pi+ (D0 -> pi+ K-)]CC";
        let recipe =
            Recipe { output, ..recipe(decay, &[("K-", "tag == 0"), ("slow", "tag == 1"), ("pi+", "tag == 2")]) };
        let selection = Selection::new(&recipe, Units::MeV, &mut Columns::default()).unwrap();
        let (is_polar, sign) = (seed % 2 == 0, if seed % 4 < 2 { 1 } else { -1 });
        let axes = [0, 1, 2].map(|axis| if is_polar { polar } else { tracks }.map(|track| track[axis]));
        let events = Events {
            offsets: &[0, 3],
            momentum: StoredMomenta { axes: axes.each_ref().map(|axis| Numbers::F64(axis)), is_polar, scale: 1.0 },
            charge: &[-sign, sign, sign],
            of_tracks: vec![Numbers::F64(&[0.0, 1.0, 2.0])],
            of_events: Vec::new(),
            collisions: &[0],
        };
        let found = candidates(&selection, &events);
        assert_eq!(found.len(), 1);
        for ((text, expected), values) in expected.iter().zip(selection.extras(&events, &found)) {
            assert!(
                (values[0] - expected).abs() < 1e-8 * expected.abs().max(1.0),
                "{text}: {} for {expected}",
                values[0]
            );
        }
    });
}

#[test]
fn a_cut_on_a_stored_pt_or_eta_is_exact() {
    let phis = Vec::from_iter((0..400).map(|track| track as f32 / 70.0 - 3.0));
    let (offsets, collisions) = (Vec::from_iter((0..=200).map(|event| 2 * event)), Vec::from_iter(0..200));
    let events = Events {
        offsets: &offsets,
        momentum: StoredMomenta {
            axes: [&[20.0; 400][..], &[2.5; 400], &phis].map(Numbers::F32),
            is_polar: true,
            scale: 1000.0,
        },
        charge: &[1, -1].repeat(200),
        of_tracks: Vec::new(),
        of_events: Vec::new(),
        collisions: &collisions,
    };
    let count = |cuts: &[(&str, &str)]| candidates(&crate::fixture::compiled("Z0 -> mu+ mu-", cuts), &events).len();
    assert_eq!(count(&[("mu+", "PT >= 20 GeV & ETA <= 2.5"), ("Z0", "MIN(PT) == 20 GeV")]), 200);
    assert_eq!([count(&[("mu+", "PT > 20 GeV")]), count(&[("mu+", "ETA < 2.5")])], [0, 0]);
}

#[test]
fn cuts_that_would_be_wrong_for_a_conjugate_or_in_the_wrong_frame_are_refused() {
    let compile = |cuts: &[(&str, &str)]| {
        let recipe = recipe("[D_s+ -> (phi -> K+ K-) pi+]CC", cuts);
        Selection::new(&recipe, Units::MeV, &mut Columns::default()).map(drop).map_err(|error| error.to_string())
    };
    for cut in [("pi+", "TRUEID == 'pi+'"), ("K-", "TRUEID == -321"), ("D_s+", "CHILD(2, MC_MOTHER_ID) == 431")] {
        assert!(compile(&[cut]).is_err_and(|error| error.contains("compare with ID")), "{cut:?}");
    }
    assert!(compile(&[("phi", "COSHEL(1) > 0")]).is_err_and(|error| error.contains("cut of the decay's head")));
    let fine =
        [("pi+", "TRUEID == ID & abs(MOTHER_ID) == 'D_s+'"), ("K+", "TRUEID == 'K+'"), ("K-", "MOTHER_ID == 333")];
    assert_eq!(compile(&fine), Ok(()));
}
