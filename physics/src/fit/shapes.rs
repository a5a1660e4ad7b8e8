//! The expected contents of the bins, from a list of parameters.

use std::f64::consts::SQRT_2;

use errorfunctions::ComplexErrorFunctions;
use num_complex::Complex64;

use super::spec::{Background, Peak, Shape};

/// The power of a Crystal Ball's tail. Data seldom tells it from where the tail starts.
const TAIL_POWER: f64 = 3.0;

/// The centres of equal bins.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    low: f64,
    step: f64,
    bins: usize,
}

impl Grid {
    pub fn new([low, high]: [f64; 2], bins: usize) -> Self {
        Self { low, step: (high - low) / bins as f64, bins }
    }

    fn centres(self) -> impl Iterator<Item = f64> {
        (0..self.bins).map(move |bin| self.low + self.step * (bin as f64 + 0.5))
    }

    /// The same, with the range taken as 0 to 1.
    fn shares(self) -> impl Iterator<Item = f64> {
        Self::new([0.0, 1.0], self.bins).centres()
    }
}

fn bell(z: f64) -> f64 {
    // The floor keeps a stray candidate from making the likelihood zero.
    if z.abs() < 9.0 { libm::exp(-0.5 * z * z) } else { 2.6e-18 }
}

impl Shape {
    /// Where the parameters after the shift and the width start.
    fn usual_extras(self) -> &'static [f64] {
        match self {
            Self::DoubleGaussian => &[0.7, 2.2],
            Self::CrystalBall => &[1.8],
            _ => &[],
        }
    }
}

impl Peak {
    /// Its heights at any scale, or `None` for parameters that make no such peak.
    fn heights(&self, parameters: &[f64], grid: Grid) -> Option<Vec<f64>> {
        let (&[shift, width], extras) = parameters.split_first_chunk()?;
        let span = grid.step * grid.bins as f64;
        // A bump far from the table's mass is not this particle.
        let is_near = shift.abs() < 2.0 * width + self.natural_width + 0.005 * self.mass.abs();
        // One that does not fall off within the range would pass for background.
        let is_inside = (grid.low..grid.low + span).contains(&(self.mass + shift));
        let widest = span / if self.shape == Shape::BreitWigner { 2.0 } else { 4.0 };
        if !(is_near && is_inside && width > 0.0 && width < widest) {
            return None;
        }
        let each = |height: &dyn Fn(f64) -> f64| {
            Some(grid.centres().map(|x| height((x - self.mass - shift) / width)).collect())
        };
        match (self.shape, extras) {
            // A wider second Gaussian would pass for background.
            (Shape::DoubleGaussian, &[core @ 0.0..1.0, ratio @ 1.0..10.0]) if ratio * width < span / 5.0 => {
                each(&|z| core * bell(z) + (1.0 - core) / ratio * bell(z / ratio))
            }
            (Shape::CrystalBall, &[start @ 0.1..6.0]) => {
                let (level, reach) = (bell(start), TAIL_POWER / start);
                each(&|z| {
                    if z > -start { bell(z) } else { level * (reach / (reach - start - z)).powi(TAIL_POWER as i32) }
                })
            }
            (Shape::Gaussian, _) => each(&bell),
            (Shape::BreitWigner, _) => each(&|z| 1.0 / (z * z + 0.25)),
            (Shape::Voigtian, _) => each(&|z| (Complex64::new(z, 0.5 * self.natural_width / width) / SQRT_2).w().re),
            _ => None,
        }
    }
}

impl Background {
    fn usual_parameters(self) -> &'static [f64] {
        match self {
            Self::None | Self::Flat => &[],
            Self::Exponential | Self::Linear => &[0.0],
            Self::Quadratic => &[0.0; 2],
            Self::Cubic => &[0.0; 3],
            Self::Threshold => &[0.5, 0.0],
        }
    }

    fn heights(self, parameters: &[f64], grid: Grid) -> Option<Vec<f64>> {
        let heights: Vec<f64> = match (self, parameters) {
            (Self::Exponential, &[slope @ -50.0..50.0]) => {
                let factor = libm::exp(slope / grid.bins as f64);
                std::iter::successors(Some(1.0), |height| Some(height * factor)).take(grid.bins).collect()
            }
            (Self::Threshold, &[power @ -0.5..20.0, slope]) => {
                grid.shares().map(|u| libm::exp(power * libm::log(u) + slope * u)).collect()
            }
            (Self::Exponential | Self::Threshold, _) => return None,
            _ => {
                let chebyshev = |x: f64| [x, 2.0 * x * x - 1.0, (4.0 * x * x - 3.0) * x];
                let height = |u: f64| {
                    1.0 + chebyshev(2.0 * u - 1.0)
                        .iter()
                        .zip(parameters)
                        .map(|(term, factor)| term * factor)
                        .sum::<f64>()
                };
                grid.shares().map(height).collect()
            }
        };
        heights.iter().all(|&height| height > 0.0).then_some(heights)
    }
}

/// Which parameter is which: the peaks' yields, the background's yield and shape, and then the peaks' shapes.
#[derive(Debug, Clone)]
pub(super) struct Layout {
    peaks: Vec<Peak>,
    pub background: Background,
    /// For each peak, the one whose shift and width it has.
    leaders: Vec<usize>,
    /// The peaks whose yield is fixed at 0.
    empty: Vec<usize>,
}

impl Layout {
    /// Every peak of the `leader`'s shape follows it, and any other is on its own.
    pub fn tied(peaks: Vec<Peak>, background: Background, leader: usize) -> Self {
        let follows = |peak: usize| if peaks[peak].shape == peaks[leader].shape { leader } else { peak };
        Self { leaders: (0..peaks.len()).map(follows).collect(), peaks, background, empty: Vec::new() }
    }

    pub fn peaks(&self) -> &[Peak] {
        &self.peaks
    }

    pub fn size(&self, peak: usize) -> usize {
        peak
    }

    pub fn background_size(&self) -> Option<usize> {
        (self.background != Background::None).then_some(self.leaders.len())
    }

    fn first_shape(&self) -> usize {
        self.background_size().map_or(self.leaders.len(), |size| size + 1 + self.background.usual_parameters().len())
    }

    /// The peaks that have shapes of their own.
    fn free_peaks(&self) -> impl Iterator<Item = usize> {
        (0..self.leaders.len()).filter(|&peak| self.leaders[peak] == peak)
    }

    fn shape_length(&self, peak: usize) -> usize {
        2 + self.peaks[peak].shape.usual_extras().len()
    }

    /// The first parameter of a peak's shape, and whether that is another peak's.
    pub fn shape(&self, peak: usize) -> (usize, bool) {
        let before =
            self.free_peaks().take_while(|&other| other < self.leaders[peak]).map(|other| self.shape_length(other));
        (self.first_shape() + before.sum::<usize>(), self.leaders[peak] != peak)
    }

    fn shape_values<'v>(&self, peak: usize, values: &'v [f64]) -> &'v [f64] {
        &values[self.shape(peak).0..][..self.shape_length(peak)]
    }

    pub fn without_shapes(&self) -> Vec<usize> {
        (0..self.first_shape()).collect()
    }

    /// The parameters that are fitted.
    pub fn all(&self) -> Vec<usize> {
        let end = self.first_shape() + self.free_peaks().map(|peak| self.shape_length(peak)).sum::<usize>();
        (0..end).filter(|parameter| !self.empty.contains(parameter)).collect()
    }

    /// The same with the tied peaks that have less than half a candidate fixed at none, if there are such.
    pub fn without_empty_peaks(&self, values: &[f64], unit: f64) -> Option<(Self, Vec<f64>)> {
        let is_empty = |&peak: &usize| self.leaders[peak] != peak && values[self.size(peak)] < 0.5 * unit;
        let (empty, mut values) = (Vec::from_iter((0..self.peaks.len()).filter(is_empty)), values.to_vec());
        empty.iter().for_each(|&peak| values[self.size(peak)] = 0.0);
        (!empty.is_empty()).then(|| (Self { empty, ..self.clone() }, values))
    }

    /// Values to start from, for a spectrum with this `total`.
    pub fn start(&self, total: f64, width: f64) -> Vec<f64> {
        let share = if self.background == Background::None { 1.0 } else { 0.2 };
        let mut values = vec![share * total / self.leaders.len() as f64; self.leaders.len()];
        values.extend(self.background_size().map(|_| (1.0 - share) * total));
        values.extend(self.background.usual_parameters());
        values
            .extend(self.free_peaks().flat_map(|peak| [&[0.0, width], self.peaks[peak].shape.usual_extras()].concat()));
        values
    }

    /// `other` with the same shapes as `values` give here.
    fn carry_over(&self, values: &[f64], other: Self) -> (Self, Vec<f64>) {
        let shapes = other.free_peaks().flat_map(|peak| self.shape_values(peak, values));
        let values = values[..self.first_shape()].iter().chain(shapes).copied().collect();
        (other, values)
    }

    pub fn led_by(&self, leader: usize, values: &[f64]) -> (Self, Vec<f64>) {
        self.carry_over(values, Self::tied(self.peaks.clone(), self.background, leader))
    }

    pub fn freed(&self, values: &[f64], is_free: impl Fn(usize) -> bool) -> (Self, Vec<f64>) {
        let leaders = (0..self.leaders.len()).map(|peak| if is_free(peak) { peak } else { self.leaders[peak] });
        self.carry_over(values, Self { leaders: leaders.collect(), ..self.clone() })
    }

    /// How far each parameter must move to change the spectrum markedly.
    pub fn scales(&self, values: &[f64], total: f64) -> Vec<f64> {
        let mut scales = vec![1.0; values.len()];
        scales[..self.background_size().map_or(self.leaders.len(), |size| size + 1)].fill(total);
        self.free_peaks()
            .map(|peak| self.shape(peak).0)
            .for_each(|shift| scales[shift..shift + 2].fill(values[shift + 1]));
        scales
    }

    /// Whether each peak spans enough bins for their centres to stand for them.
    pub fn is_resolved(&self, values: &[f64], grid: Grid) -> bool {
        self.free_peaks()
            .all(|peak| self.shape_values(peak, values)[1] + self.peaks[peak].natural_width > 1.5 * grid.step)
    }

    /// The background and then each peak.
    pub fn components(&self, values: &[f64], grid: Grid) -> Option<Vec<Vec<f64>>> {
        let scaled = |mut heights: Vec<f64>, size: f64| {
            let factor = size / heights.iter().sum::<f64>();
            heights.iter_mut().for_each(|height| *height *= factor);
            heights
        };
        let background = match self.background_size() {
            Some(size) if values[size] <= 0.0 => return None,
            Some(size) => scaled(self.background.heights(&values[size + 1..self.first_shape()], grid)?, values[size]),
            None => vec![0.0; grid.bins],
        };
        let peak = |(number, peak): (usize, &Peak)| {
            Some(scaled(peak.heights(self.shape_values(number, values), grid)?, values[number]))
        };
        std::iter::once(Some(background)).chain(self.peaks.iter().enumerate().map(peak)).collect()
    }
}
