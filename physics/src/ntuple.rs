//! Candidates as a table with DecayTreeTuple's column names.

use std::ops::Range;

use crate::combine::gather;
use crate::cut::{Number, quantity};
use crate::momenta::Momenta;
use crate::{Candidates, Decay, Events, Numbers, Selection, StoredMomenta};

const KINEMATICS: [&str; 7] = ["PX", "PY", "PZ", "PE", "P", "PT", "M"];

/// One column of the candidates' table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NtupleColumn {
    /// Such as `Kplus_PT`.
    pub name: String,
    /// Whether its values are [`Values::Integers`].
    pub is_integer: bool,
}

/// The values of one column.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// PDG ids.
    Integers(Vec<i32>),
    /// Numbers that were stored in single precision.
    Singles(Vec<f32>),
    /// Any other numbers. Momenta and masses are in MeV.
    Doubles(Vec<f64>),
}

impl Selection {
    /// The columns of [`Selection::ntuple`]. A conjugate candidate keeps the names, so its charge shows in `_ID`.
    pub fn ntuple_columns(&self) -> Vec<NtupleColumn> {
        let mut columns = Vec::new();
        for (prefix, stored) in self.places.names.iter().zip(&self.columns_by_place) {
            let stored = stored.iter().map(|(_, name)| match name.strip_prefix("probNN") {
                Some(species) => format!("ProbNN{species}"),
                None => name.clone(),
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

    /// The names of the columns of [`Selection::ingredients`].
    pub fn ingredient_names(&self) -> Vec<String> {
        let prefixes = &self.places.names;
        let tracks = self.decays[0].nodes().into_iter().enumerate().filter(|(_, node)| node.is_track());
        let names = tracks.flat_map(|(position, _)| {
            let stored = self.columns_by_place[position].iter().map(|(_, name)| format!("stored.{name}"));
            let (prefix, names) = (&prefixes[position], ["px", "py", "pz"].map(String::from).into_iter().chain(stored));
            names.map(move |name| format!("{prefix}.{name}"))
        });
        names.collect()
    }

    /// What the table of `some` of the last step's candidates is made from: the values of their tracks, as stored.
    /// It is a quarter of the table's size, so this is what waits to be written.
    pub fn ingredients(&self, events: &Events, found: &Candidates, some: Range<usize>) -> Vec<Values> {
        let orders: Vec<Vec<usize>> = self.decays.iter().map(|decay| decay.canonical().1).collect();
        let mut as_written = vec![vec![0; some.len()]; found.tracks.len()];
        for (track, rows) in found.tracks.iter().enumerate() {
            for (index, (&variant, &row)) in found.variants[some.clone()].iter().zip(&rows[some.clone()]).enumerate() {
                as_written[orders[usize::from(variant)][track]][index] = row;
            }
        }
        let tracks = self.decays[0].nodes().into_iter().zip(&self.columns_by_place).filter(|(node, _)| node.is_track());
        let columns = tracks.zip(&as_written).flat_map(|((_, stored), rows)| {
            let columns =
                events.momentum.axes.into_iter().chain(stored.iter().map(|&(column, _)| events.of_tracks[column]));
            columns.map(|column| match column {
                Numbers::F32(values) => Values::Singles(gather(values, rows)),
                Numbers::F64(values) => Values::Doubles(gather(values, rows)),
            })
        });
        columns.collect()
    }

    /// The table of some candidates. The `ingredients`' momenta are in `scale` MeV, and may be pt, eta and phi.
    pub fn ntuple(
        &self,
        variants: &[u8],
        masses: &[f64],
        ingredients: &[Numbers],
        scale: f64,
        is_polar: bool,
    ) -> Vec<Values> {
        let rows = Vec::from_iter(0..variants.len() as u32);
        let mut table = Table { selection: self, ingredients, scale, is_polar, rows, nodes: Vec::new() };
        table.describe(&self.decays[0]);
        // The very number that was cut on, though it was summed in another order.
        table.nodes[0][KINEMATICS.len() - 1].copy_from_slice(masses);
        let nodes: Vec<Vec<&Decay>> = self.decays.iter().map(Decay::nodes).collect();
        let columns = table.nodes.into_iter().enumerate().flat_map(|(position, reals)| {
            let ids: Vec<i32> = nodes.iter().map(|nodes| nodes[position].particle.id()).collect();
            let ids = Values::Integers(variants.iter().map(|&variant| ids[usize::from(variant)]).collect());
            [ids].into_iter().chain(reals.into_iter().map(Values::Doubles))
        });
        columns.collect()
    }
}

struct Table<'a> {
    selection: &'a Selection,
    /// Those of the tracks that are still to be described.
    ingredients: &'a [Numbers<'a>],
    scale: f64,
    is_polar: bool,
    /// Every row of the table.
    rows: Vec<u32>,
    /// For each particle, before its daughters: its kinematics and its stored columns.
    nodes: Vec<Vec<Vec<f64>>>,
}

impl Table<'_> {
    /// Fills in `node` and its daughters, and returns its momenta.
    fn describe(&mut self, node: &Decay) -> Momenta {
        let (position, mut stored) = (self.nodes.len(), &[][..]);
        self.nodes.push(Vec::new());
        let sum = node.daughters.iter().map(|daughter| self.describe(daughter)).reduce(|sum, daughter| sum + &daughter);
        let momenta = sum.unwrap_or_else(|| {
            let own = self.ingredients.split_off(..3 + self.selection.columns_by_place[position].len());
            let (&axes, rest) = own.and_then(<[_]>::split_first_chunk).expect("each track has its ingredients");
            stored = rest;
            Momenta::of_tracks(
                StoredMomenta { axes, is_polar: self.is_polar, scale: self.scale },
                &self.rows,
                node.particle.mass(),
            )
        });
        let kinematics = KINEMATICS.map(|name| match name {
            "M" if node.is_track() => vec![node.particle.mass(); self.rows.len()],
            _ => quantity(name, Number::Primitive).expect("a known functor").0.evaluate(&momenta, &self.rows),
        });
        self.nodes[position] =
            kinematics.into_iter().chain(stored.iter().map(|column| column.gather(&self.rows, 1.0))).collect();
        momenta
    }
}
