//! Compares two files of candidates: the shapes of their columns, and the shares that pass each cut.

use std::path::Path;
use std::sync::Arc;

use gale_elpaco::{CutFlowLine, Error, SUMMARY_NOTE, TruthSummary};
use gale_formats::{FieldKind, ReadError, Table};
use gale_physics::{CutLine, Estimate, Numbers};
use serde::{Deserialize, Serialize};

const BINS: usize = 40;
/// The range of a column is taken from a sample of about this many rows, and leaves out this share at each end.
const SAMPLE_ROWS: u64 = 20_000;
const TAIL: f64 = 0.005;
const STEP_ROWS: u64 = 1 << 14;
const WEIGHT: &str = "weight";
/// Columns that are compared only if they are asked for.
const DULL_ENDINGS: [&str; 4] = ["_PX", "_PY", "_PZ", "_PE"];

/// Two files side by side.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// The first.
    pub data: Sample,
    /// The second.
    pub simulation: Sample,
    /// Those that both have, and that vary.
    pub columns: Vec<ColumnComparison>,
    /// The lines that both cut flows have.
    pub cuts: Vec<CutComparison>,
}

/// One of the two files.
#[derive(Debug, Clone, Serialize)]
pub struct Sample {
    /// Its name.
    pub file: String,
    /// Its rows.
    pub candidates: u64,
    /// Whether it has a column `weight`, which is then used.
    pub is_weighted: bool,
    /// If its selection had a truth.
    pub truth: Option<TruthSummary>,
}

/// One column in both files. Each spectrum sums to 1.
#[derive(Debug, Clone, Serialize)]
pub struct ColumnComparison {
    /// Its name.
    pub name: String,
    /// The bounds of the bins.
    pub range: [f64; 2],
    /// Of all its values in the data, and in the simulation.
    pub means: [Estimate; 2],
    /// The share in each bin.
    pub data: Vec<Estimate>,
    /// The same.
    pub simulation: Vec<Estimate>,
    /// The one over the other, where there is any simulation.
    pub ratio: Vec<Option<Estimate>>,
    /// Of the hypothesis that both have one shape.
    pub chi2: f64,
    /// Its degrees of freedom.
    pub ndf: usize,
}

/// The share of what reached one cut that passed it, without weights.
#[derive(Debug, Clone, Serialize)]
pub struct CutComparison {
    /// The cut.
    #[serde(flatten)]
    pub line: CutLine,
    /// `None` if nothing reached it.
    pub data: Option<Estimate>,
    /// The same.
    pub simulation: Option<Estimate>,
    /// The one over the other.
    pub ratio: Option<Estimate>,
}

#[derive(Default, Deserialize)]
struct Noted {
    cut_flow: Vec<CutFlowLine>,
    truth: Option<TruthSummary>,
}

struct Side<'a> {
    path: &'a Path,
    table: Arc<dyn Table>,
    noted: Noted,
}

/// Sums of weights and of their squares in each bin, and what the mean needs.
#[derive(Clone)]
struct Spectrum {
    bins: [[f64; 2]; BINS],
    /// Of the weights and their squares, each times the zeroth, first and second power of the distance from the range.
    moments: [[f64; 3]; 2],
}

impl<'a> Side<'a> {
    fn open(path: &'a Path, tree: Option<&str>) -> Result<Self, Error> {
        let table = gale_formats::open(path, tree).map_err(|error| failed(path, error))?;
        let noted = table.layout().metadata.get(SUMMARY_NOTE).and_then(|note| serde_json::from_str(note).ok());
        Ok(Self { path, table, noted: noted.unwrap_or_default() })
    }

    fn field(&self, name: &str) -> Option<usize> {
        self.table
            .layout()
            .fields
            .iter()
            .position(|field| field.name == name && field.kind != FieldKind::Other && !field.is_list)
    }

    /// Gives `visit` each finite value of the `names`, in every `stride`th row: its column, itself and its weight.
    fn scan(&self, names: &[String], stride: usize, mut visit: impl FnMut(usize, f64, f64)) -> Result<(), Error> {
        let (weight, rows) = (self.field(WEIGHT), self.table.layout().rows);
        let fields = Vec::from_iter(names.iter().filter_map(|name| self.field(name)).chain(weight));
        let mut scan = || -> Result<(), ReadError> {
            let mut cursors = self.table.clone().cursors(&fields, 0)?;
            for count in (0..rows).step_by(STEP_ROWS as usize).map(|start| (rows - start).min(STEP_ROWS) as usize) {
                let columns = cursors.iter_mut().map(|cursor| cursor.numbers(count)).collect::<Result<Vec<_>, _>>()?;
                let columns = Vec::from_iter(columns.iter().map(|column| {
                    column.values().map_or_else(|| Numbers::F64(column.values().unwrap_or_default()), Numbers::F32)
                }));
                for (number, column) in columns[..names.len()].iter().enumerate() {
                    let values = (0..count)
                        .step_by(stride)
                        .map(|row| (column.get(row), weight.map_or(1.0, |_| columns[names.len()].get(row))));
                    values
                        .filter(|(value, weight)| (value * weight).is_finite())
                        .for_each(|(value, weight)| visit(number, value, weight));
                }
            }
            Ok(())
        };
        scan().map_err(|error| failed(self.path, error))
    }

    fn spectra(&self, names: &[String], ranges: &[[f64; 2]]) -> Result<Vec<Spectrum>, Error> {
        let mut spectra = vec![Spectrum { bins: [[0.0; 2]; BINS], moments: [[0.0; 3]; 2] }; names.len()];
        self.scan(names, 1, |number, value, weight| {
            let ([low, high], Spectrum { bins, moments }) = (ranges[number], &mut spectra[number]);
            let (distance, bin) = (value - low, (((value - low) / (high - low) * BINS as f64) as usize).min(BINS - 1));
            for (power, factor) in [weight, weight * weight].into_iter().enumerate() {
                bins[bin][power] += if (low..=high).contains(&value) { factor } else { 0.0 };
                moments[power]
                    .iter_mut()
                    .zip([1.0, distance, distance * distance])
                    .for_each(|(sum, term)| *sum += factor * term);
            }
        })?;
        Ok(spectra)
    }

    fn describe(self) -> Sample {
        let (file, candidates) = (self.path.to_string_lossy().into_owned(), self.table.layout().rows);
        Sample { file, candidates, is_weighted: self.field(WEIGHT).is_some(), truth: self.noted.truth }
    }
}

fn failed(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Failed(format!("{}: {problem}", path.display()))
}

fn ratio(top: Estimate, bottom: Estimate) -> Option<Estimate> {
    let value = top.value / bottom.value;
    value.is_finite().then(|| Estimate { value, error: top.error.hypot(value * bottom.error) / bottom.value.abs() })
}

impl Spectrum {
    /// The sum of the weights in all bins, and of their squares.
    fn totals(&self) -> [f64; 2] {
        [0, 1].map(|power| self.bins.iter().map(|bin| bin[power]).sum())
    }

    fn shares(&self) -> Vec<Estimate> {
        let [total, _] = self.totals();
        self.bins
            .iter()
            .map(|[sum, squares]| Estimate { value: sum / total, error: squares.sqrt() / total.abs() })
            .collect()
    }

    fn mean(&self, low: f64) -> Estimate {
        let [[total, first, _], [zeroth_squared, first_squared, second_squared]] = self.moments;
        let mean = first / total;
        let variance = second_squared - 2.0 * mean * first_squared + mean * mean * zeroth_squared;
        Estimate { value: low + mean, error: variance.max(0.0).sqrt() / total.abs() }
    }
}

fn compare_column(name: &str, range: [f64; 2], spectra: [&Spectrum; 2]) -> Option<ColumnComparison> {
    let [data, simulation] = spectra.map(Spectrum::shares);
    // The candidates without weights that each sample is worth. Errors from the pooled share hold in sparse bins too.
    let [ours, theirs] = spectra.map(Spectrum::totals).map(|[sum, squares]| sum * sum / squares);
    let term = |(data, simulation): (&Estimate, &Estimate)| {
        let pooled = (ours * data.value + theirs * simulation.value) / (ours + theirs);
        (pooled > 0.0).then(|| (data.value - simulation.value).powi(2) / (pooled * (1.0 / ours + 1.0 / theirs)))
    };
    let terms = Vec::from_iter(data.iter().zip(&simulation).filter_map(term));
    let ratio = data.iter().zip(&simulation).map(|(&data, &simulation)| ratio(data, simulation)).collect();
    let (name, means) = (name.to_owned(), spectra.map(|spectrum| spectrum.mean(range[0])));
    Some(ColumnComparison {
        name,
        range,
        means,
        ratio,
        chi2: terms.iter().sum(),
        ndf: terms.len().checked_sub(1)?,
        data,
        simulation,
    })
}

fn compare_cuts(data: &[CutFlowLine], simulation: &[CutFlowLine]) -> Vec<CutComparison> {
    let share = |line: &CutFlowLine| {
        line.share().map(|value| Estimate { value, error: (value * (1.0 - value) / line.counts.reached as f64).sqrt() })
    };
    let mut unmatched = Vec::from_iter(simulation);
    let pair = |ours: &CutFlowLine| {
        let theirs = unmatched.remove(unmatched.iter().position(|theirs| theirs.line == ours.line)?);
        let (data, simulation) = (share(ours), share(theirs));
        let ratio = data.zip(simulation).and_then(|(data, simulation)| ratio(data, simulation));
        (ours.is_worth_showing() || theirs.is_worth_showing()).then(|| CutComparison {
            line: ours.line.clone(),
            data,
            simulation,
            ratio,
        })
    };
    data.iter().filter_map(pair).collect()
}

/// Compares the `wanted` columns of two files, or else those that a physicist would look at.
pub fn compare(data: &Path, simulation: &Path, tree: Option<&str>, wanted: &[String]) -> Result<Comparison, Error> {
    let sides = [Side::open(data, tree)?, Side::open(simulation, tree)?];
    for side in &sides {
        if side.table.layout().rows == 0 {
            return Err(failed(side.path, "it has no candidates to compare; loosen its cuts"));
        }
        if let Some(name) = wanted.iter().find(|name| side.field(name).is_none()) {
            let hint = gale_engine::suggestion(name, side.table.layout().fields.iter().map(|field| &field.name));
            return Err(failed(side.path, format!("no column {name:?} of single numbers; {hint}")));
        }
    }
    let reals = sides[0]
        .table
        .layout()
        .fields
        .iter()
        .filter(|field| matches!(field.kind, FieldKind::Real(_)))
        .map(|field| &field.name);
    let usual = reals.filter(|name| {
        sides.iter().all(|side| side.field(name).is_some())
            && *name != WEIGHT
            && !DULL_ENDINGS.iter().any(|dull| name.ends_with(dull))
    });
    let names = if wanted.is_empty() { usual.cloned().collect() } else { wanted.to_vec() };
    if names.is_empty() {
        return Err(failed(
            simulation,
            format!("it has no column in common with {}; compare two outputs of one decay", data.display()),
        ));
    }
    let mut ranges = vec![[f64::MAX, f64::MIN]; names.len()];
    for side in &sides {
        let mut samples = vec![Vec::new(); names.len()];
        side.scan(&names, side.table.layout().rows.div_ceil(SAMPLE_ROWS) as usize, |number, value, _| {
            samples[number].push(value)
        })?;
        for (mut sample, [low, high]) in samples.into_iter().zip(&mut ranges).filter(|(sample, _)| !sample.is_empty()) {
            sample.sort_by(f64::total_cmp);
            let tail = (TAIL * sample.len() as f64) as usize;
            (*low, *high) = (low.min(sample[tail]), high.max(sample[sample.len() - 1 - tail]));
        }
    }
    let (names, ranges): (Vec<_>, Vec<_>) = names.into_iter().zip(ranges).filter(|(_, [low, high])| low < high).unzip();
    let [ours, theirs] = [sides[0].spectra(&names, &ranges)?, sides[1].spectra(&names, &ranges)?];
    let columns =
        (0..names.len()).filter_map(|at| compare_column(&names[at], ranges[at], [&ours[at], &theirs[at]])).collect();
    let cuts = compare_cuts(&sides[0].noted.cut_flow, &sides[1].noted.cut_flow);
    let [data, simulation] = sides.map(Side::describe);
    Ok(Comparison { data, simulation, columns, cuts })
}
