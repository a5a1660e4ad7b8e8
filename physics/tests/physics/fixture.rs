//! Runs a selection on events in memory.

use gale_physics::{BadEvent, Candidates, Columns, CombineSink, Combiner, Events, Passed, Recipe, Selection, Units};

pub fn recipe(decay: &str, cuts: &[(&str, &str)]) -> Recipe {
    Recipe {
        decay: decay.into(),
        cuts: cuts.iter().map(|&(key, cut)| (key.into(), cut.into())).collect(),
        ..Recipe::default()
    }
}

pub fn compiled(decay: &str, cuts: &[(&str, &str)]) -> Selection {
    Selection::new(&recipe(decay, cuts), Units::MeV, &mut Columns::default()).unwrap()
}

struct Keep(Candidates);

impl CombineSink for Keep {
    fn candidates(&mut self, found: &Candidates) -> Result<(), BadEvent> {
        assert!(self.0.is_empty(), "these few come at once");
        self.0 = found.clone();
        Ok(())
    }
}

/// The events must all pass a cut on the event, or all fail it.
pub fn candidates(selection: &Selection, events: &Events) -> Candidates {
    let mut found: Vec<Candidates> = Vec::new();
    for step in selection.steps() {
        let mut sink = Keep(Candidates::new(step.tracks(), 0));
        if found.last().is_none_or(|before| !before.is_empty()) {
            Combiner::new(events, &found).run(step, &mut vec![Passed::default(); step.lines], &mut sink).unwrap();
        }
        found.push(sink.0);
    }
    found.pop().unwrap()
}
