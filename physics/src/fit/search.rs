//! Finds the fullest model that has a true minimum.

use super::likelihood::{Likelihood, Minimum};
use super::shapes::Layout;
use super::spec::{Background, FitModel};
use crate::Histogram;
use crate::histogram::BINS;

/// Fewer candidates than this say nothing of a shape.
const ENTRIES_MIN: u64 = 10;
/// The search for starting values works in this many bins.
const COARSE_BINS: usize = 240;
/// A peak with a yield of fewer errors than this cannot say where it is, or how wide.
const SIGNIFICANCE_MIN: f64 = 3.0;
/// Costs that differ by less than this, three errors' worth, do not tell one model from another.
const COST_MARGIN: f64 = 4.5;

struct Search {
    coarse: Likelihood,
    fine: Likelihood,
    /// The least cost that any try has reached, at a minimum or at a bound.
    least_cost: f64,
    /// That of the background alone. Broad peaks on a plainer one can mimic it.
    cost_without_peaks: f64,
}

/// Simulated signal has no background to fix a slope by, and a peak without tails has none to fix their size by. So
/// the model that was asked for is followed by plainer ones.
pub(super) fn search(model: &FitModel, histogram: &Histogram) -> Result<(Layout, Minimum), String> {
    if let Some(problem) = &model.problem {
        return Err(problem.clone());
    }
    if histogram.entries() < ENTRIES_MIN {
        return Err(format!("the range has {} candidates, and a fit needs {ENTRIES_MIN}", histogram.entries()));
    }
    let [coarse, fine] = [COARSE_BINS, BINS].map(|bins| Likelihood::new(histogram, model.range, bins));
    let alone = Layout::tied(Vec::new(), model.background.max(Background::Flat), 0);
    let cost_without_peaks =
        coarse.minimise(&alone, alone.start(coarse.total(), 0.0), &alone.all()).map_or(f64::INFINITY, |best| best.0);
    let mut search = Search { coarse, fine, least_cost: f64::INFINITY, cost_without_peaks };
    let mut shapes = [model.clone(), model.without_tails()].to_vec();
    shapes.dedup();
    let plainer = [Background::Flat, Background::None].into_iter().filter(|&plainer| plainer < model.background);
    let backgrounds = Vec::from_iter([model.background].into_iter().chain(plainer));
    let mut tries = shapes.iter().flat_map(|shapes| backgrounds.iter().map(move |&background| (shapes, background)));
    let found = tries.find_map(|(shapes, background)| search.tied(shapes, background));
    found.and_then(|(layout, minimum)| search.freed(layout, minimum)).ok_or_else(|| {
        let (width, bins) = histogram.rebinned(BINS, 1.0);
        if bins.windows(2).any(|pair| 2 * (pair[0].entries + pair[1].entries) > histogram.entries()) {
            let way_out = "narrow the range, or count the candidates of a sample without resolution";
            return format!(
                "most candidates are within {:.3} MeV, which is too narrow a peak to fit; {way_out}",
                2.0 * width
            );
        }
        let names = Vec::from_iter(model.peaks().map(|(name, _)| name)).join(", ");
        let way_out = "tighten the cuts, or choose other shapes or another range";
        format!("no peak of {SIGNIFICANCE_MIN} errors or more was found at the mass of {names}; {way_out}")
    })
}

impl Search {
    /// Fits with all peaks tied to the strongest.
    fn tied(&mut self, model: &FitModel, background: Background) -> Option<(Layout, Minimum)> {
        let (layout, start) = self.starting_point(model, background)?;
        // A peak without candidates or background has its best yield at 0, which is a bound.
        let without_empty =
            layout.without_empty_peaks(&start, self.coarse.unit()).filter(|_| background <= Background::Flat);
        [(layout, start)].into_iter().chain(without_empty).find_map(|(layout, start)| {
            let (cost, near) = self.coarse.minimise(&layout, start, &layout.all())?;
            self.least_cost = self.least_cost.min(cost);
            let margin = COST_MARGIN * self.coarse.unit();
            let is_enough = background == model.background
                || cost < self.least_cost + margin && self.coarse.leaves_little_out(&layout, &near);
            (is_enough && cost < self.cost_without_peaks - margin)
                .then(|| self.fine.solve(&layout, near))?
                .map(|minimum| (layout, minimum))
        })
    }

    /// Sets free the peaks that are strong enough, if there are any.
    fn freed(&self, layout: Layout, minimum: Minimum) -> Option<(Layout, Minimum)> {
        let is_strong = |peak: usize| {
            let size = minimum.estimate(layout.size(peak));
            size.value > SIGNIFICANCE_MIN * size.error
        };
        (0..layout.peaks().len()).find(|&peak| is_strong(peak))?;
        let (freed, start) = layout.freed(&minimum.values, is_strong);
        let better = (start.len() > minimum.values.len()).then(|| self.fine.solve(&freed, start)).flatten();
        Some(better.map_or((layout, minimum), |better| (freed, better)))
    }

    /// Tries widths over the whole plausible span, fitting only the yields and the background for each.
    fn starting_point(&self, model: &FitModel, background: Background) -> Option<(Layout, Vec<f64>)> {
        let layout = Layout::tied(model.peaks.clone(), background, 0);
        let widths = (1..=7).map(|halvings| (model.range[1] - model.range[0]) / f64::from(2 << halvings));
        let tries = widths.filter_map(|width| {
            self.coarse.minimise(&layout, layout.start(self.coarse.total(), width), &layout.without_shapes())
        });
        let (_, best) = tries.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let strongest =
            (0..model.peaks.len()).max_by(|&a, &b| best[layout.size(a)].total_cmp(&best[layout.size(b)]))?;
        Some(layout.led_by(strongest, &best))
    }
}
