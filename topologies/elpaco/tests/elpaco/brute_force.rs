//! Random decays and cuts, against a combiner that tries every assignment of tracks and shares no code with Gale.

use std::cell::Cell;
use std::collections::BTreeMap;

use fastrand::Rng;
use gale_test_support::for_seeds;

use crate::fixture::{Track, job, random_events, read_column, run, shaken, write_files, writing};

/// Name, antiparticle, charge and mass.
const TRACKS: [(&str, &str, i8, f64); 4] = [
    ("pi+", "pi-", 1, 139.57039),
    ("K+", "K-", 1, 493.677),
    ("mu-", "mu+", -1, 105.6583755),
    ("p+", "p~-", 1, 938.272089),
];
const COMPOSITES: [(&str, &str); 4] =
    [("phi(1020)", "phi(1020)"), ("D0", "D~0"), ("K*(892)0", "K*(892)~0"), ("B+", "B-")];

#[derive(Debug, Clone)]
struct Node {
    name: &'static str,
    daughters: Vec<Node>,
}

fn anti(name: &str) -> &'static str {
    let mut pairs = TRACKS.iter().map(|track| (track.0, track.1)).chain(COMPOSITES);
    pairs.find_map(|(a, b)| if a == name { Some(b) } else { (b == name).then_some(a) }).unwrap()
}

impl Node {
    fn random(random: &mut Rng, tracks: usize, species: usize) -> Self {
        let name = if tracks == 1 { TRACKS[random.usize(..species)].0 } else { COMPOSITES[random.usize(..species)].0 };
        let (mut daughters, mut left) = (Vec::<Node>::new(), if tracks == 1 { 0 } else { tracks });
        while left > 0 {
            // Repeating a daughter in another order tests identical and conjugate sub-decays.
            let twin = daughters.last().filter(|last| last.tracks() <= left && random.u8(..3) == 0).cloned();
            let size = random.usize(1..=left.min(tracks - 1));
            let mut daughter = twin.unwrap_or_else(|| Self::random(random, size, species));
            daughter.daughters.reverse();
            left -= daughter.tracks();
            daughters.push(if random.bool() { daughter.conjugate() } else { daughter });
        }
        Self { name, daughters }
    }

    fn tracks(&self) -> usize {
        self.daughters.iter().map(Self::tracks).sum::<usize>().max(1)
    }

    fn conjugate(&self) -> Self {
        Self { name: anti(self.name), daughters: self.daughters.iter().map(Self::conjugate).collect() }
    }

    fn text(&self) -> String {
        let daughters = Vec::from_iter(self.daughters.iter().map(Self::text)).join(" ");
        if daughters.is_empty() { self.name.to_owned() } else { format!("({} -> {daughters})", self.name) }
    }

    fn all(&self) -> Vec<&Node> {
        [self].into_iter().chain(self.daughters.iter().flat_map(Self::all)).collect()
    }
}

#[derive(Debug)]
enum Cut {
    Above(&'static str, f64),
    MassIn(f64, f64),
    Not(Box<Cut>),
    Both(Box<[Cut; 2]>),
    Either(Box<[Cut; 2]>),
}

struct Found {
    /// The same for two assignments that differ only by swapping identical daughters.
    identity: String,
    tracks: Vec<usize>,
    momentum: [f64; 4],
    quality: f64,
}

impl Found {
    fn get(&self, quantity: &str) -> f64 {
        let [x, y, z, e] = self.momentum;
        match quantity {
            "PT" => x.hypot(y),
            "P" => x.hypot(y).hypot(z),
            "ETA" => -(x.hypot(y).atan2(z) / 2.0).tan().ln(),
            "M" => (e * e - x * x - y * y - z * z).sqrt(),
            _ => self.quality,
        }
    }
}

impl Cut {
    fn random(random: &mut Rng, tracks: usize, depth: u32) -> Self {
        let size = tracks as f64;
        let pair = |random: &mut Rng| Box::new([(); 2].map(|()| Self::random(random, tracks, depth + 1)));
        match random.u8(..if depth < 2 { 9 } else { 5 }) {
            0 => Self::Above("PT", 500.0 * random.f64()),
            1 => Self::Above("P", 2500.0 * size * random.f64()),
            2 => Self::Above("ETA", 2.2 * random.f64()),
            3 | 4 if tracks == 1 => Self::Above("quality", 0.5 * random.f64()),
            3 | 4 => Self::MassIn(size * (200.0 + 400.0 * random.f64()), size * (600.0 + 400.0 * random.f64())),
            5 => Self::Not(Box::new(Self::random(random, tracks, depth + 1))),
            6 => Self::Either(pair(random)),
            _ => Self::Both(pair(random)),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Above(quantity @ ("PT" | "P"), bound) => format!("{quantity} > {bound} MeV"),
            Self::Above(quantity, bound) => format!("{bound} < {quantity}"),
            Self::MassIn(low, high) => format!("in_range({low} MeV, M, {high} MeV)"),
            Self::Not(cut) => format!("~({})", cut.text()),
            Self::Both(cuts) => format!("({} & {})", cuts[0].text(), cuts[1].text()),
            Self::Either(cuts) => format!("({} | {})", cuts[0].text(), cuts[1].text()),
        }
    }

    /// `None` if a missing value leaves it open.
    fn passes(&self, found: &Found) -> Option<bool> {
        let decided_by = |cuts: &[Cut; 2], decisive: bool| match cuts.each_ref().map(|cut| cut.passes(found)) {
            outcomes if outcomes.contains(&Some(decisive)) => Some(decisive),
            [a, b] => a.and(b),
        };
        match self {
            Self::Above(quantity, bound) => found.get(quantity).partial_cmp(bound).map(|order| order.is_gt()),
            Self::MassIn(low, high) => Some((low..=high).contains(&&found.get("M"))),
            Self::Not(cut) => cut.passes(found).map(|passes| !passes),
            Self::Both(cuts) => decided_by(cuts, false),
            Self::Either(cuts) => decided_by(cuts, true),
        }
    }
}

fn assignments(node: &Node, event: &[Track], cuts: &BTreeMap<&str, Cut>) -> Vec<Found> {
    let mut all = Vec::new();
    if let Some(&(name, _, charge, mass)) = TRACKS.iter().find(|track| [track.0, track.1].contains(&node.name)) {
        let charge = if name == node.name { charge } else { -charge };
        for (index, track) in event.iter().enumerate().filter(|(_, t)| t.charge == charge && t.momentum[0].is_finite())
        {
            let [x, y, z] = track.momentum.map(f64::from);
            let momentum = [x, y, z, (x * x + y * y + z * z + mass * mass).sqrt()];
            all.push(Found {
                identity: format!("{}#{index}", node.name),
                tracks: vec![index],
                momentum,
                quality: track.quality.into(),
            });
        }
    } else {
        let lists = Vec::from_iter(node.daughters.iter().map(|daughter| assignments(daughter, event, cuts)));
        let mut picks: Vec<Vec<&Found>> = vec![Vec::new()];
        for list in &lists {
            let is_free =
                |pick: &[&Found], next: &Found| pick.iter().all(|d| d.tracks.iter().all(|t| !next.tracks.contains(t)));
            let longer = picks.iter().flat_map(|pick| {
                list.iter().filter(|next| is_free(pick, next)).map(|next| [&pick[..], &[next]].concat())
            });
            picks = longer.collect();
        }
        for pick in picks {
            let mut identities = Vec::from_iter(pick.iter().map(|daughter| daughter.identity.as_str()));
            identities.sort();
            all.push(Found {
                identity: format!("{}{identities:?}", node.name),
                tracks: pick.iter().flat_map(|daughter| daughter.tracks.clone()).collect(),
                momentum: std::array::from_fn(|axis| pick.iter().map(|daughter| daughter.momentum[axis]).sum()),
                quality: f64::NAN,
            });
        }
    }
    let cut = cuts.get(node.name).or(cuts.get(anti(node.name)));
    all.retain(|found| cut.is_none_or(|cut| cut.passes(found) == Some(true)));
    all
}

#[test]
fn any_decay_cuts_splits_and_parallelism_agree_with_brute_force() {
    let cases_with_candidates = Cell::new(0);
    for_seeds(300, |seed| {
        let (random, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (tracks, species, with_conjugate) = (random.usize(2..=5), random.usize(1..=4), random.bool());
        let decay = Node::random(random, tracks, species);
        let cuts = decay.all().into_iter().map(|node| (node.name, Cut::random(random, node.tracks(), 0)));
        let mut cuts: BTreeMap<_, _> = cuts.collect();
        cuts.retain(|_, _| random.u8(..4) > 0);
        let mut events = random_events(random, 30, [70, 22, 12, 10][tracks - 2]);
        for track in events.iter_mut().flatten() {
            match random.u8(..60) {
                0 => track.quality = f32::NAN,
                1 => track.momentum[0] = [f32::NAN, f32::INFINITY][random.usize(..2)],
                2 => track.charge = 0,
                _ => {}
            }
        }

        let variants = [decay.clone(), decay.conjugate()];
        let masses = |event: &Vec<Track>| {
            let found =
                variants[..1 + usize::from(with_conjugate)].iter().flat_map(|decay| assignments(decay, event, &cuts));
            let distinct: BTreeMap<_, _> = found.map(|found| (found.identity.clone(), found.get("M"))).collect();
            Vec::from_iter(distinct.into_values().map(|mass| (event[0].event as f64, mass)))
        };
        let by_event = Vec::from_iter(events.iter().map(masses));

        let mut rows = events.concat();
        if seed % 3 == 0 {
            random.shuffle(&mut rows);
        }
        let descriptor = if with_conjugate { format!("[{}]CC", decay.text()) } else { decay.text() };
        let texts = Vec::from_iter(cuts.values().map(Cut::text));
        let cuts = Vec::from_iter(cuts.keys().copied().zip(texts.iter().map(String::as_str)));
        let (plain, out) =
            (job(&descriptor, &cuts, write_files(folder.path(), &rows, true, random)), folder.path().join("out.orc"));
        let summary = run(shaken(writing(plain.clone(), &out), random)).unwrap();

        let found = read_column(&out, |name| name == "eventNumber")
            .into_iter()
            .zip(read_column(&out, |name| name.ends_with("_M")));
        let [mut found, mut expected] = [found.collect(), by_event.concat()];
        for masses in [&mut found, &mut expected] {
            masses.sort_by(|a, b| a.partial_cmp(b).unwrap());
        }
        assert_eq!(found.len(), expected.len(), "{descriptor} {cuts:?}");
        assert!(
            found.iter().zip(&expected).all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() < 1e-6),
            "{descriptor} {cuts:?}"
        );
        let (selection, with_candidates) =
            (&summary.selections[0], by_event.iter().filter(|masses| !masses.is_empty()).count());
        assert_eq!([summary.tracks, summary.events], [rows.len() as u64, 30]);
        assert_eq!(
            [selection.candidates, selection.events_with_candidates],
            [found.len() as u64, with_candidates as u64]
        );
        let unusable = rows.iter().filter(|track| track.charge == 0 || !track.momentum[0].is_finite()).count();
        assert_eq!(selection.cut_flow[0].counts.passed as usize, rows.len() - unusable);

        let bytes = std::fs::read(&out).unwrap();
        assert_eq!(run(plain.clone()).unwrap().selections, summary.selections);
        run(writing(plain, &out)).unwrap();
        assert!(std::fs::read(&out).unwrap() == bytes, "the output depends on how the job was run");
        cases_with_candidates.set(cases_with_candidates.get() + i32::from(!found.is_empty()) * 2 - 1);
    });
    assert!(cases_with_candidates.get() > 0, "most cases should have candidates");
}
