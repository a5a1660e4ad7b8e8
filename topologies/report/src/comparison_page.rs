//! The report of a comparison.

use maud::html;

use crate::compare::{ColumnComparison, Comparison, Sample};
use crate::figures::{count, percent, rounded, with_error};
use crate::page::{code, page, plain, table, text};
use crate::plot::{Lower, Marks, Plot, Series};
use crate::selection_page::describe_truth;

fn overlay(column: &ColumnComparison) -> Plot {
    let series = |name: &str, marks, colour| Series { name: name.to_owned(), marks, colour };
    let simulation = series("Simulation", Marks::Bars(column.simulation.iter().map(|share| share.value).collect()), 1);
    let ratio = series("", Marks::Points(column.ratio.clone()), 0);
    // A point that is far off and sure of it must not leave the panel.
    let highest = column.ratio.iter().flatten().map(|ratio| ratio.value - ratio.error).fold(2.0, f64::max).ceil();
    let guides = if highest > 2.0 { vec![1.0, (0.75 * highest).round()] } else { vec![0.5, 1.0, 1.5] };
    Plot {
        title: plain(&column.name),
        range: column.range,
        x_label: plain(&column.name),
        y_label: "Share of the candidates".to_owned(),
        series: vec![simulation, series("Data", Marks::Points(column.data.iter().copied().map(Some).collect()), 0)],
        lower: Some(Lower { label: "Ratio", bounds: [0.0, highest], guides, series: ratio }),
    }
}

/// One page with each column's overlay and ratio, and the cuts' efficiencies.
pub fn comparison_page(Comparison { data, simulation, columns, cuts }: &Comparison) -> String {
    let sample = |role: &str, Sample { file, candidates, is_weighted, .. }: &Sample| {
        html! { p { (role) ": " (code(file)) ", " (count(*candidates)) " candidates" @if *is_weighted { " with weights" } } }
    };
    let cuts = Vec::from_iter(cuts.iter().map(|cut| {
        let ratio = cut.ratio.map(with_error).unwrap_or_default();
        vec![
            text(&cut.line.particle),
            code(&cut.line.cut),
            text(percent(cut.data)),
            text(percent(cut.simulation)),
            text(ratio),
        ]
    }));
    let body = html! {
        (sample("Data", data)) (sample("Simulation", simulation))
        div.columns {
            @for column in columns {
                figure {
                    (overlay(column).svg())
                    figcaption.note {
                        "Means " (with_error(column.means[0])) " and " (with_error(column.means[1])) ". χ² is "
                        (rounded(column.chi2)) " for " (column.ndf) " degrees of freedom."
                    }
                }
            }
        }
        @if !cuts.is_empty() {
            h2 { "Share that passes each cut" }
            (table(&["Of", "Cut", "Data", "Simulation", "Ratio"], 2, cuts))
        }
        @if let Some(truth) = &simulation.truth { (describe_truth(truth)) }
    };
    page("Data and simulation", body)
}
