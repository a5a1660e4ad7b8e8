//! The Poisson likelihood of a spectrum, its minimum, and the errors there.
//!
//! Steps come from the expected information, damped as Levenberg and Marquardt do. That needs only first derivatives
//! and takes a handful of steps, where a general minimiser takes hundreds.

use super::Estimate;
use super::shapes::{Grid, Layout};
use crate::{Bin, Histogram};

const STEPS_MAX: usize = 60;
/// The search ends when the next step would gain less than this. One error away from the minimum is 0.5.
const GAIN_MIN: f64 = 1e-7;
/// A parameter moves by this share of its scale for a derivative.
const NUDGE: f64 = 1e-5;

type Matrix = Vec<Vec<f64>>;

pub(super) struct Likelihood {
    bins: Vec<Bin>,
    grid: Grid,
    is_weighted: bool,
}

pub(super) struct Minimum {
    pub values: Vec<f64>,
    errors: Vec<f64>,
}

impl Minimum {
    pub fn estimate(&self, parameter: usize) -> Estimate {
        Estimate { value: self.values[parameter], error: self.errors[parameter] }
    }
}

/// The signed root of the deviance, which is near to normal even for a few candidates.
pub(super) fn pull(found: f64, expected: f64) -> f64 {
    let deviance = 2.0 * (expected - found + if found > 0.0 { found * libm::log(found / expected) } else { 0.0 });
    if deviance.is_finite() { deviance.max(0.0).sqrt().copysign(found - expected) } else { 0.0 }
}

/// The inverse of a symmetric matrix, unless that is not positive definite.
fn invert(mut matrix: Matrix) -> Option<Matrix> {
    let diagonal = Vec::from_iter((0..matrix.len()).map(|at| matrix[at][at]));
    for at in 0..matrix.len() {
        let pivot =
            Some(std::mem::replace(&mut matrix[at][at], 1.0)).filter(|&pivot| pivot > 1e-10 * diagonal[at].abs())?;
        matrix[at].iter_mut().for_each(|entry| *entry /= pivot);
        let pivots = matrix[at].clone();
        for (_, row) in matrix.iter_mut().enumerate().filter(|(number, _)| *number != at) {
            let factor = std::mem::take(&mut row[at]);
            row.iter_mut().zip(&pivots).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
    }
    Some(matrix)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn times(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, vector)).collect()
}

/// For each pair of `slopes`, the sum over the bins of their product with a `factor`.
fn products(slopes: &Matrix, factors: impl Iterator<Item = f64>) -> Matrix {
    let factors = Vec::from_iter(factors);
    let row = |slope: &Vec<f64>| {
        times(slopes, &Vec::from_iter(slope.iter().zip(&factors).map(|(slope, factor)| slope * factor)))
    };
    slopes.iter().map(row).collect()
}

impl Likelihood {
    pub fn new(histogram: &Histogram, range: [f64; 2], bins: usize) -> Self {
        Self {
            bins: histogram.rebinned(bins, 1.0).1,
            grid: Grid::new(range, bins),
            is_weighted: histogram.weights().is_some(),
        }
    }

    pub fn total(&self) -> f64 {
        self.bins.iter().map(|bin| bin.content).sum()
    }

    /// The content that one candidate's worth of variance goes with. Without weights it is 1.
    pub fn unit(&self) -> f64 {
        self.bins.iter().map(|bin| bin.variance).sum::<f64>() / self.total()
    }

    fn expected(&self, layout: &Layout, values: &[f64]) -> Option<Vec<f64>> {
        let add = |sum: Vec<f64>, more: Vec<f64>| sum.into_iter().zip(more).map(|(sum, more)| sum + more).collect();
        layout
            .components(values, self.grid)?
            .into_iter()
            .reduce(add)
            .filter(|all| all.iter().all(|&expected| expected > 0.0))
    }

    /// Minus its logarithm, less a constant that keeps the terms small.
    fn cost(&self, expected: &[f64]) -> f64 {
        let term = |(bin, &expected): (&Bin, &f64)| match bin.content {
            0.0 => expected,
            content => expected - content - content * libm::log(expected / content.abs()),
        };
        self.bins.iter().zip(expected).map(term).sum()
    }

    /// How the expected contents change with each of the `free` parameters, and how the cost does.
    fn slopes(&self, layout: &Layout, values: &[f64], free: &[usize], expected: &[f64]) -> Option<(Matrix, Vec<f64>)> {
        let scales = layout.scales(values, self.total());
        let slope = |&parameter: &usize| {
            let nudge = NUDGE * scales[parameter];
            let [up, down] = [nudge, -nudge].map(|by| self.expected(layout, &moved(values, &[parameter], &[by])));
            Some(up?.into_iter().zip(down?).map(|(up, down)| (up - down) / (2.0 * nudge)).collect())
        };
        let slopes = free.iter().map(slope).collect::<Option<Matrix>>()?;
        let gradient = times(
            &slopes,
            &Vec::from_iter(self.bins.iter().zip(expected).map(|(bin, expected)| 1.0 - bin.content / expected)),
        );
        Some((slopes, gradient))
    }

    /// Moves the `free` parameters downhill as far as they go. Returns the cost there, and the values.
    pub fn minimise(&self, layout: &Layout, values: Vec<f64>, free: &[usize]) -> Option<(f64, Vec<f64>)> {
        self.descend(layout, values, free).map(|(cost, values, _)| (cost, values))
    }

    /// As [`Likelihood::minimise`], and says whether that is a minimum and not a bound.
    fn descend(&self, layout: &Layout, mut values: Vec<f64>, free: &[usize]) -> Option<(f64, Vec<f64>, bool)> {
        let unit = self.unit();
        let mut expected = self.expected(layout, &values).filter(|_| unit > 0.0)?;
        let (mut cost, mut damping) = (self.cost(&expected), 1e-3);
        for _ in 0..STEPS_MAX {
            let Some((slopes, gradient)) = self.slopes(layout, &values, free, &expected) else { break };
            let information = products(&slopes, expected.iter().map(|expected| expected.recip()));
            let step = |damping: f64| {
                let mut damped = information.clone();
                (0..free.len()).for_each(|at| damped[at][at] *= 1.0 + damping);
                invert(damped).map(|inverse| Vec::from_iter(times(&inverse, &gradient).into_iter().map(|along| -along)))
            };
            // Rounding hides gains below some parts in 10^15 of the total.
            let least = GAIN_MIN * unit + 1e-14 * self.total();
            if step(0.0).is_some_and(|step| -dot(&step, &gradient) < 2.0 * least) {
                return Some((cost, values, true));
            }
            let better = std::iter::successors(Some(damping), |damping| Some(damping * 8.0))
                .take_while(|&damping| damping < 1e7)
                .find_map(|damping| {
                    let tried = moved(&values, free, &step(damping)?);
                    let expected = self.expected(layout, &tried)?;
                    Some((self.cost(&expected), tried, expected, damping / 8.0)).filter(|better| better.0 < cost)
                });
            let Some(better) = better else { break };
            (cost, values, expected, damping) = better;
        }
        Some((cost, values, false))
    }

    /// The minimum in all parameters, if there is a true one.
    pub fn solve(&self, layout: &Layout, start: Vec<f64>) -> Option<Minimum> {
        let all = layout.all();
        let (_, values, _) = self
            .descend(layout, start, &all)
            .filter(|(_, values, is_minimum)| *is_minimum && layout.is_resolved(values, self.grid))?;
        let slopes_at = |values: &[f64]| self.slopes(layout, values, &all, &self.expected(layout, values)?);
        let (expected, (slopes, _)) = (self.expected(layout, &values)?, slopes_at(&values)?);
        let rough = invert(products(&slopes, expected.iter().map(|expected| expected.recip())))?;
        // The curvature that is really there, as Minuit's HESSE takes it, from a small part of an error to each side.
        let unit = self.unit();
        let curvature = |(at, &parameter): (usize, &usize)| {
            let nudge = 0.01 * (rough[at][at] * unit).sqrt();
            let [up, down] = [nudge, -nudge].map(|by| slopes_at(&moved(&values, &[parameter], &[by])));
            Some(up?.1.into_iter().zip(down?.1).map(|(up, down)| (up - down) / (2.0 * nudge)).collect())
        };
        let inverse = invert(all.iter().enumerate().map(curvature).collect::<Option<_>>()?)?;
        // With weights, the spread of the gradient comes from the sum of their squares.
        let spread = products(
            &slopes,
            self.bins.iter().zip(&expected).map(|(bin, expected)| bin.variance / (expected * expected)),
        );
        let variance = |at: usize| {
            if self.is_weighted { dot(&inverse[at], &times(&spread, &inverse[at])) } else { inverse[at][at] }
        };
        // A yield that is fixed at 0 has the error of one candidate.
        let mut errors = vec![unit; values.len()];
        all.iter().enumerate().for_each(|(at, &parameter)| errors[parameter] = variance(at).sqrt());
        Some(Minimum { errors, values })
    }

    /// Whether the model accounts for the shape of the spectrum, to within a twentieth of it and its noise.
    pub fn leaves_little_out(&self, layout: &Layout, values: &[f64]) -> bool {
        let (Some(expected), mut gap, mut widest) = (self.expected(layout, values), 0.0, 0.0f64) else { return false };
        for (bin, expected) in self.bins.iter().zip(expected) {
            gap += bin.content - expected;
            widest = widest.max(gap.abs());
        }
        widest < 0.05 * self.total() + (self.unit() * self.total()).sqrt()
    }
}

fn moved(values: &[f64], parameters: &[usize], by: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    parameters.iter().zip(by).for_each(|(&parameter, by)| values[parameter] += by);
    values
}
