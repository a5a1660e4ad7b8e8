//! What a selection does with the candidates of its last step: drops some, and works out more of the others.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Best, CutLine, Passed, Recipe, Selection, tidy};
use crate::cut::{Combinations, Interval, Number, Scope, compile_number};
use crate::descriptor::is_name;
use crate::{BadEvent, Candidates, Columns, Decay, Events, Section, SelectionError, SyntaxError, Units};

/// An expression, compiled for each variant of the head.
type Formula = Vec<Number>;

#[derive(Debug, Clone, Default)]
pub(crate) struct Finishing {
    /// Whether one set of tracks can be found twice, because daughters of one kind have different cuts.
    pub has_twins: bool,
    /// What to rank by, and whether the greatest wins. Without a formula, the rank is random.
    best: Option<(Option<Formula>, bool)>,
    weight: Option<Formula>,
    /// What is fitted, if that is not the mass.
    fitted: Option<Formula>,
    extras: Vec<(String, Formula)>,
}

/// The candidates that a selection keeps.
#[derive(Debug, Clone)]
pub struct Finished<'a> {
    /// In the order of their events.
    pub found: Cow<'a, Candidates>,
    /// If the selection has a weight.
    pub weights: Option<Vec<f64>>,
    /// Whether each is true, as 1 or 0, if the selection has a truth.
    pub truths: Option<Vec<i8>>,
    /// What is fitted, if that is not the mass.
    pub fitted: Option<Vec<f64>>,
}

impl Finishing {
    /// Adds its lines to those of `selection`.
    pub fn new(
        recipe: &Recipe,
        selection: &mut Selection,
        units: Units,
        columns: &mut Columns,
    ) -> Result<Self, SelectionError> {
        let mut formula = |text: &str, is_mass: bool| {
            let compile = |decay| {
                compile_number(text, Scope { subject: Some((decay, 0, &selection.places)), units, columns }, is_mass)
            };
            selection.decays.iter().map(compile).collect::<Result<Formula, _>>()
        };
        let mut optional = |text: Option<&String>, section| {
            text.map(|text| formula(text, section == Section::Fit)).transpose().map_err(SelectionError::of(section))
        };
        let (rank, choice) = match &recipe.best {
            Some(Best::Min(text)) => (Some(text), format!("the least {text}")),
            Some(Best::Max(text)) => (Some(text), format!("the greatest {text}")),
            _ => (None, "at random".to_owned()),
        };
        let rank = optional(rank, Section::Best)?;
        let best = recipe.best.as_ref().map(|best| (rank, matches!(best, Best::Max(_))));
        let weight = optional(recipe.weight.as_ref(), Section::Weight)?;
        let fitted = optional(recipe.fit.as_ref().and_then(|fit| fit.of.as_ref()), Section::Fit)?;
        let mut taken = Vec::from_iter(selection.ntuple_columns().into_iter().map(|column| column.name));
        taken.extend(["runNumber", "eventNumber", "nCandidate", "totCandidates"].map(String::from));
        taken.extend(
            [("weight", weight.is_some()), ("isTrue", !recipe.truth.is_empty())]
                .into_iter()
                .filter(|own| own.1)
                .map(|own| own.0.into()),
        );
        let extra = |(index, (name, text)): (usize, &(String, String))| {
            let at_fault = |error| SelectionError { section: Section::Output, index, key: name.clone(), error };
            if !is_name(name) || taken.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                let problem = "choose a name that the output does not have yet, in letters, digits and underscores";
                return Err(at_fault(SyntaxError::new(name, 0..name.len(), problem)));
            }
            taken.push(name.clone());
            Ok((name.clone(), formula(text, false).map_err(at_fault)?))
        };
        let extras = recipe.output.iter().enumerate().map(extra).collect::<Result<_, _>>()?;
        let has_twins = has_twins(&selection.decays);
        let cuts = [
            has_twins.then(|| "each set of tracks once".to_owned()),
            best.as_ref().map(|_| format!("one in each event, {choice}")),
        ];
        let particle = selection.decays[0].particle;
        selection.lines.extend(cuts.into_iter().flatten().map(|cut| CutLine { particle: particle.to_string(), cut }));
        Ok(Self { has_twins, best, weight, fitted, extras })
    }

    pub fn has_best(&self) -> bool {
        self.best.is_some()
    }
}

/// Whether two variants, or two daughters of one mother, differ only in what is set apart.
fn has_twins(decays: &[Decay]) -> bool {
    let among = |decays: &[Decay]| {
        let forms = Vec::from_iter(decays.iter().map(|decay| (decay.canonical().0, decay.alike().canonical().0)));
        forms.iter().any(|(own, alike)| forms.iter().any(|other| other.0 != *own && other.1 == *alike))
    };
    among(decays) || decays.iter().flat_map(Decay::nodes).any(|node| among(&node.daughters))
}

/// The same for two candidates that differ only by a swap of daughters of one kind.
fn identity(decay: &Decay, tracks: &mut impl Iterator<Item = u32>) -> Vec<u32> {
    let mut daughters = Vec::from_iter(decay.daughters.iter().map(|daughter| identity(daughter, tracks)));
    daughters.sort_unstable();
    let own = if decay.is_track() { tracks.next() } else { Some(daughters.len() as u32) };
    [decay.particle.id() as u32].into_iter().chain(own).chain(daughters.concat()).collect()
}

/// Scrambles the bits of a mass and a variant, so that neither any range of masses nor any charge is favoured.
fn scrambled((mass, &variant): (&f64, &u8)) -> f64 {
    fastrand::Rng::with_seed(mass.to_bits() ^ u64::from(variant) << 56).f64()
}

impl Selection {
    /// The number of lines that [`Selection::finish`] counts. They are the last.
    pub fn finishing_lines(&self) -> usize {
        usize::from(self.finishing.has_twins) + usize::from(self.finishing.has_best())
    }

    /// Whether its candidates have weights.
    pub fn is_weighted(&self) -> bool {
        self.finishing.weight.is_some()
    }

    /// Whether something other than the mass is fitted.
    pub fn fits_a_formula(&self) -> bool {
        self.finishing.fitted.is_some()
    }

    /// The values of that which the head's cuts let through, as far as they test that very expression.
    pub(crate) fn fitted_range(&self) -> [f64; 2] {
        let variants = self.head().iter().zip(self.finishing.fitted.iter().flatten());
        let each = variants.map(|(variant, fitted)| {
            variant.tests.iter().fold(Interval::ALL, |all, counted| all.intersect(counted.test.bounds_of(fitted)))
        });
        let widest =
            each.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], own| [low.min(own.low), high.max(own.high)]);
        widest.map(tidy)
    }

    /// The names of the columns of [`Selection::extras`].
    pub fn extra_names(&self) -> impl Iterator<Item = &str> {
        self.finishing.extras.iter().map(|(name, _)| name.as_str())
    }

    /// The extra columns of the output.
    pub fn extras(&self, events: &Events, found: &Candidates) -> Vec<Vec<f64>> {
        self.finishing.extras.iter().map(|(_, formula)| self.evaluate(formula, events, found)).collect()
    }

    /// Takes all the candidates of some collisions from the last step. `flow` has the finishing's own lines.
    pub fn finish<'a>(
        &self,
        events: &Events,
        found: &'a Candidates,
        flow: &mut [Passed],
    ) -> Result<Finished<'a>, BadEvent> {
        let (mut found, mut lines) = (Cow::Borrowed(found), flow.iter_mut());
        let mut keep = |found: &mut Cow<Candidates>, kept: Vec<u32>| {
            lines.next().expect("each choice has a line").add(found.len(), kept.len());
            *found = Cow::Owned(found.subset(&kept));
        };
        if self.finishing.has_twins {
            // Tracks are true if they are so in any assignment.
            let marks = self.truth().map_or_else(|| vec![0; found.len()], |truth| truth.marks(events, &found));
            let kept = self.distinct(&found, &marks);
            keep(&mut found, kept);
        }
        if let Some((rank, greatest_wins)) = &self.finishing.best {
            let kept = self.best(rank.as_ref(), *greatest_wins, events, &found);
            keep(&mut found, kept);
        }
        let truths = self.truth().map(|truth| truth.marks(events, &found));
        let fitted = self.finishing.fitted.as_ref().map(|formula| self.evaluate(formula, events, &found));
        Ok(Finished { weights: self.weights(events, &found)?, truths, fitted, found })
    }

    pub(super) fn weights(&self, events: &Events, found: &Candidates) -> Result<Option<Vec<f64>>, BadEvent> {
        let weights = self.finishing.weight.as_ref().map(|formula| self.evaluate(formula, events, found));
        match weights.iter().flatten().position(|weight| !(weight * weight).is_finite()) {
            Some(at) => Err(BadEvent {
                event: found.events[at] as usize,
                problem: "its weight is null, NaN or infinite; mend it, or drop such events with a cut on the event"
                    .into(),
            }),
            None => Ok(weights),
        }
    }

    fn evaluate(&self, formula: &Formula, events: &Events, found: &Candidates) -> Vec<f64> {
        let mut values = vec![0.0; found.len()];
        for (number, (variant, formula)) in self.head().iter().zip(formula).enumerate() {
            let rows = found.of_variant(number);
            let subject = Combinations {
                events,
                event_of: &found.events,
                tracks: &found.tracks,
                masses: &variant.masses,
                momenta: None,
            };
            formula
                .evaluate(&subject, &rows)
                .into_iter()
                .zip(rows)
                .for_each(|(value, row)| values[row as usize] = value);
        }
        values
    }

    /// Of the candidates that are one set of tracks, the first with the greatest `merit`.
    pub(super) fn distinct(&self, found: &Candidates, merits: &[impl Ord]) -> Vec<u32> {
        let mut kept = Vec::with_capacity(found.len());
        for (_, candidates) in found.by_event() {
            let mut firsts = HashMap::new();
            for at in candidates {
                let decay = &self.head()[usize::from(found.variants[at])].decay;
                let first = firsts.entry(identity(decay, &mut found.tracks.iter().map(|rows| rows[at]))).or_insert(at);
                *first = if merits[at] > merits[*first] { at } else { *first };
            }
            kept.extend(firsts.into_values().map(|at| at as u32));
        }
        kept.sort_unstable();
        kept
    }

    /// A missing rank loses, and of equals the first wins.
    fn best(&self, rank: Option<&Formula>, greatest_wins: bool, events: &Events, found: &Candidates) -> Vec<u32> {
        let ranks = rank.map_or_else(
            || found.masses.iter().zip(&found.variants).map(scrambled).collect(),
            |rank| self.evaluate(rank, events, found),
        );
        let beats = |ours: f64, theirs: f64| {
            (if greatest_wins { ours > theirs } else { ours < theirs }) || (theirs.is_nan() && !ours.is_nan())
        };
        let winners = found
            .by_collision(events.collisions)
            .filter_map(|all| all.reduce(|best, at| if beats(ranks[at], ranks[best]) { at } else { best }));
        winners.map(|at| at as u32).collect()
    }
}
