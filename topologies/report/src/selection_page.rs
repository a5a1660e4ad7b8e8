//! The report of a job.

use gale_elpaco::{CutFlowLine, SelectionSummary, Summary, TruthSummary};
use gale_physics::{Fit, FittedPeak};
use maud::{Html, html};

use crate::figures::{count, percent, rounded, with_error};
use crate::page::{code, page, table, text};
use crate::spectrum::plots;

const INPUTS_LISTED_MAX: usize = 1000;

/// One page with every selection's spectrum, fit and cut flow.
pub fn selection_page(summary: &Summary) -> String {
    let Summary { tracks, events, files, selections, inputs, columns, .. } = summary;
    let title =
        if let [only] = &selections[..] { only.name.clone() } else { format!("{} selections", selections.len()) };
    let overview = selections.iter().enumerate().map(|(number, selection)| {
        let peaks = selection
            .fit
            .iter()
            .flat_map(|fit| &fit.peaks)
            .map(|peak| format!("{}: {}", peak.name, with_error(peak.size)));
        let link = html! { a href={"#selection-" (number)} { (selection.name) } };
        vec![
            link,
            code(&selection.decay),
            text(count(selection.candidates)),
            html! { @for peak in peaks { div { (peak) } } },
        ]
    });
    let body = html! {
        p.note { (count(*tracks)) " tracks in " (count(*events)) " events, from " (count(*files as u64)) @if *files == 1 { " file" } @else { " files" } }
        @if selections.len() > 1 { (table(&["Selection", "Decay", "Candidates", "Yields"], 2, overview)) }
        @for (number, selection) in selections.iter().enumerate() {
            section id={"selection-" (number)} {
                @if selections.len() > 1 { h2 { (selection.name) } }
                (describe(selection))
            }
        }
        details {
            summary { "Inputs" }
            pre { @for name in inputs.iter().take(INPUTS_LISTED_MAX) { (name) "\n" } @if inputs.len() > INPUTS_LISTED_MAX { "…" } }
            (table(&["Read as", "Column"], 2, columns.iter().map(|column| vec![text(&column.role), code(&column.column)])))
        }
    };
    page(&title, body)
}

fn describe(selection: &SelectionSummary) -> Html {
    let lines =
        selection.cut_flow.iter().filter(|line| line.is_worth_showing()).map(|whole @ CutFlowLine { line, counts }| {
            let share = html! { @if let Some(share) = whole.share().map(|share| format!("{:.1}", 100.0 * share)) {
                (share) " %" span.bar { span style={"width:" (share) "%"} {} }
            } };
            vec![text(&line.particle), code(&line.cut), text(count(counts.reached)), text(count(counts.passed)), share]
        });
    html! {
        p { (code(&selection.decay)) }
        p {
            strong { (count(selection.candidates)) } " candidates in " (count(selection.events_with_candidates)) " events"
            @if let Some(sum) = selection.sum_of_weights { ", with weights that sum to " (with_error(sum)) }
        }
        @if selection.candidates == 0 { p.problem { "The cut flow shows where they were lost." } }
        div.columns {
            div { @for plot in plots(selection) { figure { (plot.svg()) } } }
            div { @if let Some(fit) = &selection.fit { (describe_fit(fit)) } }
        }
        h3 { "Cut flow" }
        (table(&["Of", "Cut", "Reached", "Passed", "Share"], 2, lines))
        @if let Some(truth) = &selection.truth { (describe_truth(truth)) }
        details { summary { "Selection" } pre { (format!("{:#}", serde_json::json!(selection.spec))) } }
    }
}

fn describe_fit(fit: &Fit) -> Html {
    let peaks = fit.peaks.iter().map(|FittedPeak { name, size, mean, width, is_tied, .. }| {
        let name = format!("{name}{}", if *is_tied { " *" } else { "" });
        vec![text(name), html! { strong { (with_error(*size)) } }, text(with_error(*mean)), text(with_error(*width))]
    });
    let background =
        fit.background_yield.map(|size| vec![text("Background"), text(with_error(size)), text(""), text("")]);
    html! {
        h3 { "Fit" }
        @if let Some(problem) = &fit.problem {
            p.problem { "The fit did not converge, so there is no yield: " (problem) "." }
        } @else {
            (table(&["Peak", "Yield", "Mean (MeV)", "Width (MeV)"], 1, peaks.chain(background)))
            @if let Some((chi2, ndf)) = fit.chi2.zip(fit.ndf) {
                p.problem[fit.is_poor] {
                    "χ² is " (rounded(chi2)) " for " (ndf) " degrees of freedom."
                    @if fit.is_poor { " The model does not describe the spectrum, so the yields may be off by more than their errors." }
                }
            }
            p.note {
                "Extended maximum likelihood from " (rounded(fit.range[0])) " to " (rounded(fit.range[1])) " MeV. "
                (fit.model()) ". Errors are statistical."
                @if fit.peaks.iter().any(|peak| peak.is_tied) { " * Too weak for a shape of its own: it has the shift and the width of the strongest peak." }
            }
        }
    }
}

pub(crate) fn describe_truth(truth: &TruthSummary) -> Html {
    let rows = truth.efficiencies.iter().map(|cut| {
        vec![
            text(&cut.line.particle),
            code(&cut.line.cut),
            text(count(cut.passed)),
            text(percent(cut.efficiency)),
            text(percent(cut.cumulative)),
        ]
    });
    html! {
        h3 { "Efficiency" }
        p { (count(truth.selected)) " of the " (count(truth.in_input)) " true candidates are selected." }
        (table(&["Of", "Cut", "True ones left", "This cut", "So far"], 2, rows))
    }
}
