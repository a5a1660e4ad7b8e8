//! A compiled selection: the vertices that the combiner works through.

mod planner;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cut::{Interval, Test};
use crate::{Decay, Particle, SelectionError, Units};

/// A wider window is a bound that is not meant to be met, and its bins would hide every peak.
const WINDOW_MAX_MEV: f64 = 200_000.0;

/// A decay and its cuts, ready to run.
#[derive(Debug, Clone)]
pub struct Selection {
    /// What the descriptor stands for, as written. It parallels the variants of the last vertex.
    pub(crate) decays: Vec<Decay>,
    pub(crate) vertices: Vec<Vertex>,
    columns: Vec<String>,
    /// For each position in the descriptor, each before its daughters: the columns that its cuts read.
    pub(crate) columns_by_node: Vec<BTreeSet<usize>>,
    lines: Vec<CutLine>,
}

/// One line of the cut flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CutLine {
    /// What is counted: tracks under a hypothesis, or combinations for a particle.
    pub particle: String,
    /// The condition.
    pub cut: String,
}

/// The counts of one [`CutLine`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passed {
    /// How many it was applied to.
    pub reached: u64,
    /// How many of those it let through.
    pub passed: u64,
}

impl Passed {
    /// Counts one application of the line.
    pub fn add(&mut self, reached: usize, passed: usize) {
        self.reached += reached as u64;
        self.passed += passed as u64;
    }
}

/// One step of a decay, with its conjugate if there is one.
#[derive(Debug, Clone)]
pub struct Vertex {
    /// Unique in its selection, and made from its daughters: `CombineKaons`, `AddPions`.
    pub name: String,
    /// The line of the cut flow that counts the events which reach it, and those in which it finds something.
    pub events_line: usize,
    pub(crate) filters: Vec<TrackFilter>,
    pub(crate) sources: Vec<Source>,
    pub(crate) variants: Vec<Variant>,
}

/// A test and the line of the cut flow that counts it.
#[derive(Debug, Clone)]
pub(crate) struct Counted {
    pub test: Test,
    pub line: usize,
}

/// Picks the tracks of one species. Both charges share one pass when they share a cut.
#[derive(Debug, Clone)]
pub(crate) struct TrackFilter {
    pub mass: f64,
    pub tests: Vec<Counted>,
    /// The lines that count the positive and the negative tracks, for the charges that are wanted.
    pub charge_lines: [Option<usize>; 2],
}

/// Where the list of one kind of daughter comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// `side` is 0 for positive tracks and 1 for negative ones.
    Tracks {
        filter: usize,
        side: usize,
    },
    Candidates {
        vertex: usize,
        variant: usize,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Variant {
    /// In canonical order.
    pub decay: Decay,
    /// Each daughter's index in the vertex's sources.
    pub daughters: Vec<usize>,
    /// The masses that pass the first test, to within rounding.
    pub window: Interval,
    /// The tests on the mass come first, as one. There is always such a first test, if only an empty one.
    pub tests: Vec<Counted>,
    pub distinct_line: usize,
}

impl Vertex {
    /// The number of tracks in each of its candidates.
    pub fn tracks(&self) -> usize {
        self.variants[0].decay.tracks()
    }
}

impl Selection {
    /// Compiles `descriptor` with `cuts`, each a particle's name and an expression, for input in `units`.
    ///
    /// All the sets of cuts apply. Within a set, a cut on a particle serves its antiparticle too, unless that has its own.
    pub fn new(descriptor: &str, cuts: &[&[(String, String)]], units: Units) -> Result<Self, SelectionError> {
        planner::plan(descriptor, cuts, units)
    }

    /// The decays that are looked for: the one as written, then its conjugates.
    pub fn decays(&self) -> &[Decay] {
        &self.decays
    }

    /// Two of the decays that differ only in their head, as `[D0 -> K- K+]CC` gives. LHCb counts both, and so does this.
    pub fn indistinguishable(&self) -> Option<(Particle, Particle)> {
        let decays = || self.head().variants.iter().map(|variant| &variant.decay);
        let twin = |decay: &Decay| {
            decays().find(|other| other.particle != decay.particle && other.daughters == decay.daughters)
        };
        decays().find_map(|decay| Some((decay.particle, twin(decay)?.particle)))
    }

    /// The steps of the decay, each after those that make its daughters. The last makes the head.
    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices
    }

    /// The stored columns that the cuts read.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The lines of the cut flow, in the order in which they are applied.
    pub fn lines(&self) -> &[CutLine] {
        &self.lines
    }

    pub(crate) fn head(&self) -> &Vertex {
        self.vertices.last().expect("a decay has a vertex")
    }

    /// The least mass that a candidate can have, and the greatest if the cuts set one.
    pub fn mass_range(&self) -> (f64, Option<f64>) {
        let windows = || self.head().variants.iter().map(|variant| variant.window);
        let low = windows().map(|window| window.low).fold(f64::INFINITY, f64::min);
        let high = windows().map(|window| window.high).fold(f64::NEG_INFINITY, f64::max);
        // Rounding undoes the last-bit shifts that squaring a bound brings.
        let tidy = |mass: f64| (mass * 1e6).round() / 1e6;
        let low = tidy(if low > 0.0 && low.is_finite() { low } else { self.decays[0].threshold().floor() });
        (low, Some(tidy(high)).filter(|high| *high > low && *high - low <= WINDOW_MAX_MEV))
    }
}
