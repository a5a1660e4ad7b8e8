//! Which node reads a meter that several have. All try it, and the first for which it works then reads it alone.

use std::collections::BTreeMap;

use gale_hw::Vitals;

/// The node of each meter. It keeps the job, since a figure needs one reading from its start to its end.
#[derive(Default)]
pub(super) struct Readers(BTreeMap<String, String>);

impl Readers {
    pub fn hear(&mut self, node: &str, vitals: &Vitals) {
        let works = |meter: &String| vitals.tallies.get(meter).is_some_and(|tally| tally.scope.is_some());
        self.0.retain(|meter, reader| reader != node || works(meter));
        for meter in vitals.meters.iter().filter(|meter| works(meter)) {
            self.0.entry(meter.clone()).or_insert_with(|| node.to_owned());
        }
    }

    pub fn keep(&mut self, is_alive: impl Fn(&String) -> bool) {
        self.0.retain(|_, reader| is_alive(reader));
    }

    pub fn is_for(&self, meter: &str, node: &str) -> bool {
        self.0.get(meter).is_none_or(|reader| reader == node)
    }
}

#[cfg(test)]
mod tests {
    use gale_hw::Tally;

    use super::*;

    #[test]
    fn a_reader_keeps_its_meter_while_it_lives_and_reads() {
        let mut tally = Tally::default();
        tally.scope = Some("wall".into());
        let idle = Vitals { meters: vec!["plug".into()], ..Vitals::default() };
        let (reading, mut readers) =
            (Vitals { tallies: [("plug".into(), tally)].into(), ..idle.clone() }, Readers::default());
        let chosen = |readers: &Readers| ["a", "b"].map(|node| readers.is_for("plug", node));
        readers.hear("b", &reading);
        readers.hear("a", &reading);
        readers.hear("a", &idle);
        assert_eq!(chosen(&readers), [false, true]);
        readers.hear("b", &idle);
        assert_eq!(chosen(&readers), [true, true]);
        readers.hear("a", &reading);
        assert_eq!(chosen(&readers), [true, false]);
        readers.keep(|node| node == "b");
        assert_eq!(chosen(&readers), [true, true]);
    }
}
