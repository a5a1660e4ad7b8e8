//! The plots of one selection.

use gale_elpaco::SelectionSummary;
use gale_physics::{Bin, Estimate, Fit};

use crate::figures::rounded;
use crate::page::plain;
use crate::plot::{Lower, Marks, Plot, Series};

const BINS: usize = 96;
/// Without a mass window, a long tail would squeeze everything else into a few bins.
const SHARE_SHOWN: f64 = 0.98;

fn spectrum(selection: &SelectionSummary, of: &str, range: [f64; 2], bins: &[Bin]) -> Plot {
    let points =
        bins.iter().map(|bin| (bin.entries > 0).then(|| Estimate { value: bin.content, error: bin.variance.sqrt() }));
    let (head, what) =
        (selection.head(), if selection.sum_of_weights.is_some() { "Weighted candidates" } else { "Candidates" });
    let quantity = plain(&if of == "M" { format!("Mass of {head}") } else { of.to_owned() });
    Plot {
        title: plain(&format!("{}: {quantity}", selection.name)),
        range,
        x_label: format!("{quantity} (MeV)"),
        y_label: format!("{what} per {} MeV", rounded((range[1] - range[0]) / bins.len() as f64)),
        series: vec![Series { name: what.to_owned(), marks: Marks::Points(points.collect()), colour: 0 }],
        lower: None,
    }
}

fn fitted(selection: &SelectionSummary, fit: &Fit) -> Plot {
    let mut plot = spectrum(selection, &fit.of, fit.range, &fit.curves.bins);
    let Some((background, peaks)) = fit.curves.components.split_first() else { return plot };
    let total =
        (0..background.len()).map(|at| fit.curves.components.iter().map(|component| component[at]).sum()).collect();
    let peaks = fit.peaks.iter().zip(peaks).zip(3..).map(|((peak, curve), colour)| Series {
        name: plain(&peak.name),
        marks: Marks::Dashes(curve.clone()),
        colour,
    });
    let background = fit.background_yield.map(|_| Series {
        name: "Background".to_owned(),
        marks: Marks::Dashes(background.clone()),
        colour: 2,
    });
    let curves = [Series { name: "Fit".to_owned(), marks: Marks::Curve(total), colour: 1 }]
        .into_iter()
        .chain(peaks)
        .chain(background);
    plot.series.extend(Vec::from_iter(curves));
    plot.series.reverse();
    let pulls = Series { name: String::new(), marks: Marks::Bars(fit.pulls.clone()), colour: 1 };
    Plot {
        lower: Some(Lower { label: "Pull", bounds: [-5.0, 5.0], guides: vec![-3.0, 0.0, 3.0], series: pulls }),
        ..plot
    }
}

/// The fit, and then the whole mass spectrum if that shows more.
pub(crate) fn plots(selection: &SelectionSummary) -> Vec<Plot> {
    let ((width, bins), low) = (selection.histogram.rebinned(BINS, SHARE_SHOWN), selection.histogram.low());
    let whole = spectrum(selection, "M", [low, low + width * BINS as f64], &bins);
    let Some(fit) = selection.fit.as_ref().filter(|fit| fit.curves.bins.iter().any(|bin| bin.entries > 0)) else {
        return vec![whole];
    };
    let shows_all = fit.of == "M" && fit.curves.bins.iter().map(|bin| bin.entries).sum::<u64>() == selection.candidates;
    [fitted(selection, fit)].into_iter().chain((!shows_all).then_some(whole)).collect()
}

/// A selection's main plot as a file of its own.
pub fn spectrum_svg(selection: &SelectionSummary) -> String {
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", plots(selection)[0].svg().into_string())
}
