//! Candidates as a table with DecayTreeTuple's column names.

use std::ops::Range;

use crate::cut::quantity;
use crate::momenta::Momenta;
use crate::{Candidates, Decay, Events, Selection};

const KINEMATICS: [&str; 7] = ["PX", "PY", "PZ", "PE", "P", "PT", "M"];

/// One column of the candidates' table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NtupleColumn {
    /// Such as `Kplus_PT`.
    pub name: String,
    /// Whether its values are [`NtupleValues::Integers`].
    pub is_integer: bool,
}

/// The values of one [`NtupleColumn`].
#[derive(Debug, Clone, PartialEq)]
pub enum NtupleValues {
    /// Momenta and masses in MeV, or a stored column as it was stored.
    Reals(Vec<f64>),
    /// PDG ids.
    Integers(Vec<i32>),
}

impl Selection {
    /// The prefix of each particle's columns, each particle before its daughters. A repeat gets a number from 0.
    fn prefixes(&self) -> Vec<String> {
        let mut prefixes = Vec::new();
        for node in self.decays[0].nodes() {
            let plain = node.particle.column_prefix();
            let mut names = std::iter::once(plain.clone()).chain((0..).map(|number| format!("{plain}{number}")));
            prefixes.push(names.find(|name| !prefixes.contains(name)).expect("numbers do not run out"));
        }
        prefixes
    }

    /// The name of the column that holds the candidate's mass.
    pub fn mass_column(&self) -> String {
        format!("{}_M", self.prefixes()[0])
    }

    /// The columns of [`Selection::ntuple`]. A conjugate candidate keeps the names, so its charge shows in `_ID`.
    pub fn ntuple_columns(&self) -> Vec<NtupleColumn> {
        let mut columns = Vec::new();
        for (prefix, stored) in self.prefixes().iter().zip(&self.columns_by_node) {
            let stored = stored.iter().map(|&column| match self.columns()[column].strip_prefix("probNN") {
                Some(species) => format!("ProbNN{species}"),
                None => self.columns()[column].clone(),
            });
            for (position, suffix) in ["ID"].into_iter().chain(KINEMATICS).map(String::from).chain(stored).enumerate() {
                // Some readers ignore letter case, so a stored `pt` must not meet the computed `PT`.
                let mut name = format!("{prefix}_{suffix}");
                while columns.iter().any(|known: &NtupleColumn| known.name.eq_ignore_ascii_case(&name)) {
                    name.push_str("_stored");
                }
                columns.push(NtupleColumn { name, is_integer: position == 0 });
            }
        }
        columns
    }

    /// The table of `some` of the last vertex's candidates.
    pub fn ntuple(&self, events: &Events, found: &Candidates, some: Range<usize>) -> Vec<NtupleValues> {
        let orders: Vec<Vec<usize>> = self.decays.iter().map(|decay| decay.canonical().1).collect();
        let variants = &found.variants[some.clone()];
        let mut as_written = vec![vec![0; some.len()]; found.tracks.len()];
        for (track, rows) in found.tracks.iter().enumerate() {
            for (index, (&variant, &row)) in variants.iter().zip(&rows[some.clone()]).enumerate() {
                as_written[orders[usize::from(variant)][track]][index] = row;
            }
        }
        let rows = Vec::from_iter(0..some.len() as u32);
        let mut table = Table { events, rows, tracks: as_written.into_iter(), nodes: Vec::new() };
        table.describe(&self.decays[0]);
        let nodes: Vec<Vec<&Decay>> = self.decays.iter().map(Decay::nodes).collect();
        let mut columns = Vec::new();
        for (position, (mut kinematics, tracks)) in table.nodes.into_iter().enumerate() {
            if position == 0 {
                // The very number that was cut on, though it was summed in another order.
                kinematics[KINEMATICS.len() - 1] = found.masses[some.clone()].to_vec();
            }
            let ids: Vec<i32> = nodes.iter().map(|nodes| nodes[position].particle.id()).collect();
            columns.push(NtupleValues::Integers(variants.iter().map(|&variant| ids[usize::from(variant)]).collect()));
            let stored =
                self.columns_by_node[position].iter().map(|&column| events.stored[column].gather(&tracks, 1.0));
            columns.extend(kinematics.into_iter().chain(stored).map(NtupleValues::Reals));
        }
        columns
    }
}

struct Table<'a> {
    events: &'a Events<'a>,
    /// Every row of the table.
    rows: Vec<u32>,
    /// The rows of the tracks that are still to be described, in the order of the descriptor.
    tracks: std::vec::IntoIter<Vec<u32>>,
    /// For each particle, before its daughters: its kinematics and, for a track, its rows in the events.
    nodes: Vec<(Vec<Vec<f64>>, Vec<u32>)>,
}

impl Table<'_> {
    /// Fills in `node` and its daughters, and returns its momenta.
    fn describe(&mut self, node: &Decay) -> Momenta {
        let position = self.nodes.len();
        self.nodes.push(Default::default());
        let daughters = node.daughters.iter().map(|daughter| self.describe(daughter));
        let momenta = daughters.reduce(|sum, daughter| sum + &daughter).unwrap_or_else(|| {
            self.nodes[position].1 = self.tracks.next().expect("a column for each track");
            Momenta::of_tracks(self.events, &self.nodes[position].1, node.particle.mass())
        });
        let column = |name| quantity(name, node).expect("a known functor").0.evaluate(&momenta, &self.rows);
        self.nodes[position].0 = KINEMATICS.map(column).into();
        momenta
    }
}
