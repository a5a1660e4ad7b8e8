//! Components that are written with real multilang libraries, on Gale and on Storm.

use gale_test_support::{class_path, has_node, has_python, root};
use serde_json::{Value, json};

use crate::harness::{BRIEF_JAVA, Folder, GALE, Running, component, signal};

const MESSAGES: u64 = 60;
const WORDS: [&str; 6] = ["Größe", "φ→K⁺K⁻", "😀", "a\"b\\c", "end", "two\nend\nlines"];

/// One run of `tests/multilang/tour.yaml`, whose children note what happens to them.
struct Tour {
    folder: Folder,
    /// The large integer of the first message.
    large: u128,
    is_direct: bool,
}

/// A Flux file on Storm's `LocalCluster`, with the properties in `folder`.
pub fn storm(folder: &Folder, file: &str) -> Option<Running> {
    let class_path = class_path("bench/peers/jvm/storm")?;
    let scratch = format!("-Djava.io.tmpdir={}", folder.path("").display());
    let own = [&scratch, "-cp", &class_path, "gale.bench.RunFlux", file, "properties"];
    Some(folder.start("java", &[&BRIEF_JAVA[..], &own].concat()))
}

fn file(name: &str) -> String {
    root().join("tests/multilang").join(name).display().to_string()
}

impl Tour {
    fn python(crashes: bool, is_direct: bool) -> Option<Self> {
        has_python("pystorm").map(|()| Self::new("python3", "tour.py", 1 << 64, crashes, is_direct))
    }

    fn node(crashes: bool, is_direct: bool) -> Option<Self> {
        has_node("tests/multilang", "node-storm")
            .map(|()| Self::new("node", "tour.js", (1 << 53) - 100, crashes, is_direct))
    }

    fn new(program: &str, script: &str, large: u128, crashes: bool, is_direct: bool) -> Self {
        let (folder, script) = (Folder::new(), file(&format!("resources/{script}")));
        std::fs::create_dir(folder.path("notes")).unwrap();
        let notes = folder.path("notes").display().to_string();
        let properties =
            format!("notes={notes}\ncrash={crashes}\ndirect={is_direct}\ncommand=[\"{program}\", \"{script}\"]\n");
        folder.write("properties", properties);
        Self { folder, large, is_direct }
    }

    /// The metrics, and the log.
    fn on_gale(&self) -> (Value, String) {
        let mut gale = self.folder.start(GALE, &["run", &file("tour.yaml"), "--filter", "properties", "--json"]);
        gale.until(|| self.folder.path("notes/done").exists());
        signal(&gale.child, "INT");
        (gale.results(), gale.log())
    }

    /// What the tasks of one component have noted of one `kind`: each with the task's index in front.
    fn notes(&self, component: &str, kind: &str) -> Vec<(u64, Vec<Value>)> {
        let files = self.folder.path("notes").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let all =
            files.flat_map(|file| self.folder.json_lines(file)).filter(|note| note[0] == component && note[2] == kind);
        all.map(|note| (note[1].as_u64().unwrap(), note.as_array().unwrap()[3..].to_vec())).collect()
    }

    fn check_facts(&self, component: &str, kind: &str, expected: impl IntoIterator<Item = Value>) {
        let mut facts =
            Vec::from_iter(self.notes(component, kind).into_iter().map(|(_, facts)| json!(facts).to_string()));
        let mut expected = Vec::from_iter(expected.into_iter().map(|facts| facts.to_string()));
        facts.sort();
        expected.sort();
        assert_eq!(facts, expected, "{component}: {kind}");
    }

    /// Checks every note of a run without a crash against what the children's rules lead to.
    fn check(&self) {
        let fails_once = |number: &u64| number.is_multiple_of(7) || number % 5 == 3;
        self.check_facts("source", "fail", (0..MESSAGES).filter(fails_once).map(|number| json!([number, 1])));
        self.check_facts(
            "source",
            "ack",
            (0..MESSAGES).map(|number| json!([number, 1 + u64::from(fails_once(&number))])),
        );
        let attempts = (0..MESSAGES).flat_map(|number| [(number, 1), (number, 2)]);
        let split =
            attempts.filter(|(number, attempt)| if *attempt == 1 { number % 7 != 0 } else { fails_once(number) });
        let words = split.clone().flat_map(|(number, attempt)| {
            let large = (self.large + u128::from(number) + 1).to_string();
            [WORDS[number as usize % WORDS.len()].to_owned(), format!("w{}", number % 5)]
                .map(|word| json!(["split", "default", "split", number, attempt, word, large]))
        });
        self.check_facts("words", "got", words);

        // Each word has one owner, which is the task that its sender was told of.
        let (got, sent) = (self.notes("words", "got"), self.notes("split", "sent"));
        assert_eq!(got.len(), sent.len());
        for (index, facts) in &got {
            let mut told = sent.iter().filter(|(_, sent)| sent[0] == facts[5]).peekable();
            assert!(told.peek().is_some() && told.all(|(_, sent)| sent[1] == json!([["words", index]])), "{facts:?}");
        }

        let odd = split
            .clone()
            .filter(|(number, _)| number % 2 == 1)
            .map(|(number, attempt)| json!(["odd", number, attempt]));
        self.check_facts("batch", "got", odd.clone());
        self.check_facts("first", "got", odd.clone());
        self.check_facts("every", "got", odd.clone().chain(odd.clone()));
        assert!(self.notes("first", "got").iter().all(|(index, _)| *index == 0));
        assert_eq!(self.notes("every", "got").iter().filter(|(index, _)| *index == 0).count(), odd.count());
        let picked = split.filter(|_| self.is_direct).map(|(number, attempt)| json!(["picked", number, attempt]));
        self.check_facts("chosen", "got", picked);
        assert!(self.notes("chosen", "got").iter().all(|(index, facts)| facts[1].as_u64().unwrap() % 3 == *index));
    }
}

#[test]
fn pystorm_and_node_storm_get_all_of_the_protocol() {
    for tour in [Tour::python(false, true), Tour::node(false, true)].into_iter().flatten() {
        let (metrics, log) = tour.on_gale();
        tour.check();
        assert_eq!([&component(&metrics, "source")["acked"], &component(&metrics, "source")["failed"]], [60, 20]);
        assert!(log.contains("words starts") && log.contains("log: source: source:"), "{log:.2000}");
    }
}

#[test]
fn a_child_that_crashes_restarts_alone_and_its_tuples_are_replayed() {
    for tour in [Tour::python(true, true), Tour::node(true, true)].into_iter().flatten() {
        let (_, log) = tour.on_gale();
        let mut acked = Vec::from_iter(tour.notes("source", "ack").iter().map(|(_, facts)| facts[0].as_u64().unwrap()));
        acked.sort();
        assert_eq!(acked, Vec::from_iter(0..MESSAGES));
        assert!(tour.notes("source", "fail").iter().any(|(_, facts)| facts == &[13, 1]));
        let starts =
            |component: &str| log.lines().filter(|line| line.ends_with(&format!("): {component} starts"))).count();
        assert_eq!([starts("source"), starts("split"), starts("words")], [1, 3, 3], "{log:.2000}");
        assert!(log.contains("thirteen is unlucky"), "{log:.2000}");
    }
}

/// Storm 2.8 cannot read a child's direct emit: it takes the task's number for a `Long`, and gets an `Integer`.
#[test]
fn the_same_flux_file_gives_the_same_results_on_storm() {
    let Some((theirs, ours)) = Tour::python(false, false).zip(Tour::python(false, false)) else { return };
    let Some(mut storm) = storm(&theirs.folder, &file("tour.yaml")) else { return };
    storm.until(|| theirs.folder.path("notes/done").exists() && theirs.notes("batch", "got").len() >= 35);
    storm.wait();
    ours.on_gale();
    theirs.check();
    ours.check();
}
