//! The counts and the spectra of some splits.

use gale_physics::{Histogram, Passed, Selection, Survivors};
use serde::{Deserialize, Serialize};

use crate::plan::{Measures, Plan};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub flow: Vec<Passed>,
    /// For each selection.
    pub spectra: Vec<Spectra>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Spectra {
    pub masses: Histogram,
    /// Over the range of the fit, unless that is the same spectrum.
    pub fitted: Option<Histogram>,
    /// All the true candidates, and those among the selection's own.
    pub survivors: Survivors,
    pub kept: Survivors,
}

impl Spectra {
    pub fn fill(&mut self, selection: &Selection, &Measures { masses, weights, truths, fitted }: &Measures) {
        self.masses.fill(masses, weights);
        if let Some(histogram) = &mut self.fitted {
            selection.fit().fill(histogram, fitted.unwrap_or(masses), weights);
        }
        let true_ones = truths.unwrap_or_default().iter().enumerate().filter(|(_, truth)| **truth == 1);
        self.kept.add(true_ones.map(|(at, _)| (0, weights.map_or(1.0, |weights| weights[at]))));
    }
}

impl Tally {
    pub fn empty(plan: &Plan) -> Self {
        let spectra = |selection: &Selection| {
            let (low, high) = selection.mass_range();
            let masses = Histogram::new(low, high);
            let fitted =
                Some(selection.fit().histogram()).filter(|fitted| *fitted != masses || selection.fits_a_formula());
            Spectra { masses, fitted, survivors: Survivors::default(), kept: Survivors::default() }
        };
        Self { flow: plan.empty_flow(), spectra: plan.selections.iter().map(spectra).collect() }
    }

    pub fn merge(&mut self, other: Tally) {
        for (line, more) in self.flow.iter_mut().zip(other.flow) {
            line.add(more.reached as usize, more.passed as usize);
        }
        for (ours, theirs) in self.spectra.iter_mut().zip(other.spectra) {
            ours.masses.merge(theirs.masses);
            ours.fitted.iter_mut().zip(theirs.fitted).for_each(|(ours, theirs)| ours.merge(theirs));
            ours.survivors.merge(theirs.survivors);
            ours.kept.merge(theirs.kept);
        }
    }
}
