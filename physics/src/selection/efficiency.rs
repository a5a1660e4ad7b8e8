//! How many of the true candidates get past each cut.

use serde::{Deserialize, Serialize};

use super::{CutLine, Selection, Source, Work};
use crate::cut::{Combinations, Test};
use crate::{BadEvent, Candidates, Estimate, Events, Weights};

/// The true candidates, by the first line of the cut flow that they fail. The last entry has those that fail none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Survivors(Vec<(u64, Weights)>);

impl Survivors {
    /// Adds those of other events.
    pub fn merge(&mut self, other: Self) {
        self.0.resize(self.0.len().max(other.0.len()), Default::default());
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours = (ours.0 + theirs.0, ours.1 + theirs.1));
    }

    /// Adds candidates, each with the line that it fails and its weight.
    pub fn add(&mut self, failures: impl IntoIterator<Item = (usize, f64)>) {
        for (line, weight) in failures {
            self.0.resize(self.0.len().max(line + 1), Default::default());
            self.0[line].0 += 1;
            self.0[line].1.push(weight);
        }
    }

    /// The number of them all.
    pub fn count(&self) -> u64 {
        self.reaching(0).0
    }

    /// Those that reach `line`.
    fn reaching(&self, line: usize) -> (u64, Weights) {
        let later = self.0.iter().skip(line);
        (later.clone().map(|entry| entry.0).sum(), later.map(|entry| entry.1).sum())
    }
}

/// What one cut does to the true candidates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// The cut.
    #[serde(flatten)]
    pub line: CutLine,
    /// The true candidates that passed all the cuts before it.
    pub reached: u64,
    /// Those that pass it too.
    pub passed: u64,
    /// The share of those that reached it, with their weights. `None` if none did.
    pub efficiency: Option<Estimate>,
    /// The share of all the true candidates that get this far.
    pub cumulative: Option<Estimate>,
}

/// With the binomial error, as it generalises to weights.
fn share(passed: Weights, all: Weights) -> Option<Estimate> {
    let value = passed.sum() / all.sum();
    let variance = (1.0 - value).powi(2) * passed.squares() + value.powi(2) * (all.squares() - passed.squares());
    value.is_finite().then(|| Estimate { value, error: variance.max(0.0).sqrt() / all.sum().abs() })
}

/// A test on some neighbouring tracks of a whole candidate.
struct Check<'a> {
    line: usize,
    test: &'a Test,
    first_track: usize,
    tracks: usize,
}

impl Selection {
    fn step_lines(&self, steps: usize) -> usize {
        self.steps[..steps].iter().map(|step| step.lines).sum()
    }

    /// Adds the tests of one variant of a step and of its daughters, whose tracks start at `first_track`.
    fn add_checks<'a>(&'a self, step: usize, variant: usize, first_track: usize, checks: &mut Vec<Check<'a>>) {
        let base = self.step_lines(step);
        let of = |tests: &'a [super::Counted], first_track, tracks| {
            tests.iter().map(move |counted| Check {
                line: base + counted.line,
                test: &counted.test,
                first_track,
                tracks,
            })
        };
        let vertex = match &self.steps[step].work {
            Work::Events(tests) => return checks.extend(of(tests, 0, 0)),
            Work::Vertex(vertex) => vertex,
        };
        let (variant, mut next) = (&vertex.variants[variant], first_track);
        for (&source, daughter) in variant.daughters.iter().zip(&variant.decay.daughters) {
            match vertex.sources[source] {
                Source::Tracks { filter, .. } => checks.extend(of(&vertex.filters[filter].tests, next, 1)),
                Source::Candidates { step, variant, .. } => self.add_checks(step, variant, next, checks),
            }
            next += daughter.tracks();
        }
        checks.extend(of(&variant.tests, first_track, variant.masses.len()));
    }

    /// Every test that a candidate of one variant must pass, in the order of the cut flow.
    fn checks(&self, variant: usize) -> Vec<Check<'_>> {
        let mut checks = Vec::new();
        if let Work::Events(_) = self.steps[0].work {
            self.add_checks(0, 0, 0, &mut checks);
        }
        self.add_checks(self.steps.len() - 1, variant, 0, &mut checks);
        checks.sort_by_key(|check| check.line);
        checks
    }

    /// The first line that each candidate fails, or else the line after those of the steps.
    fn first_failures(&self, events: &Events, found: &Candidates) -> Vec<usize> {
        let mut failures = vec![0; found.len()];
        for (number, variant) in self.head().iter().enumerate() {
            let mut rows = found.of_variant(number);
            for Check { line, test, first_track, tracks } in self.checks(number) {
                let (masses, tracks) =
                    (&variant.masses[first_track..][..tracks], &found.tracks[first_track..][..tracks]);
                rows.iter().for_each(|&row| failures[row as usize] = line);
                test.retain(
                    &Combinations { events, event_of: &found.events, tracks, masses, momenta: None },
                    &mut rows,
                );
            }
            rows.iter().for_each(|&row| failures[row as usize] = self.step_lines(self.steps.len()));
        }
        failures
    }

    /// 1 for each candidate that passes all of this selection's cuts, and else 0.
    pub(super) fn marks(&self, events: &Events, found: &Candidates) -> Vec<i8> {
        let end = self.step_lines(self.steps.len());
        self.first_failures(events, found).into_iter().map(|line| i8::from(line == end)).collect()
    }

    /// Takes candidates from the last step of [`Selection::truth`], and returns what [`Survivors::add`] needs of each.
    pub fn judge_true(&self, events: &Events, found: &Candidates) -> Result<Vec<(usize, f64)>, BadEvent> {
        let (failures, weights) = (self.first_failures(events, found), self.weights(events, found)?);
        let kept = if self.finishing.has_twins {
            self.distinct(found, &failures)
        } else {
            Vec::from_iter(0..found.len() as u32)
        };
        Ok(kept
            .into_iter()
            .map(|at| (failures[at as usize], weights.as_ref().map_or(1.0, |weights| weights[at as usize])))
            .collect())
    }

    /// A line for each cut. `kept` are the true ones among the candidates that were kept in the end.
    pub fn efficiencies(&self, survivors: &Survivors, kept: &Survivors) -> Vec<Efficiency> {
        let checks = (0..self.head().len()).flat_map(|variant| self.checks(variant));
        let mut lines =
            Vec::from_iter(checks.filter(|check| *check.test != Test::All(Vec::new())).map(|check| check.line));
        lines.sort_unstable();
        lines.dedup();
        let cuts = lines.into_iter().map(|line| (line, survivors.reaching(line), survivors.reaching(line + 1)));
        let best = self
            .finishing
            .has_best()
            .then(|| (self.lines.len() - 1, survivors.reaching(self.step_lines(self.steps.len())), kept.reaching(0)));
        let describe = |(line, reached, passed): (usize, (u64, Weights), (u64, Weights))| Efficiency {
            line: self.lines[line].clone(),
            reached: reached.0,
            passed: passed.0,
            efficiency: share(passed.1, reached.1),
            cumulative: share(passed.1, survivors.reaching(0).1),
        };
        cuts.chain(best).map(describe).collect()
    }
}
