//! The results of some selections: their cut flows, their mass spectra, their fits and their totals.

use gale_elpaco::{ColumnMapping, CutFlowLine, SelectionSummary, Splits, Summary, TruthSummary};
use gale_physics::Fit;
use gale_report::{percent, rounded, with_error};

use super::{count, counted, histogram, printable, table, words};

/// With more selections than this, only the table of their totals is shown.
const IN_FULL_MAX: usize = 5;
const OUTPUTS_LISTED_MAX: usize = 6;

pub(crate) fn describe(summary: &Summary) -> String {
    let Summary { tracks, events, files, seconds, layout, columns, selections, outputs, .. } = summary;
    let (tracks, rate, events, files) = (
        counted(*tracks, "track"),
        *tracks as f64 / seconds / 1e6,
        counted(*events, "event"),
        counted(*files as u64, "file"),
    );
    let mut text = match summary.splits {
        Splits { reused: 0, .. } => {
            format!("Read {tracks} in {events} from {files} in {seconds:.3} s ({rate:.1} million tracks/s)\n")
        }
        Splits { reused, total } => {
            format!("Have {tracks} in {events} from {files}; {reused} of {total} splits were done already\n")
        }
    };
    text.extend(layout.map(|layout| format!("Columns, with {layout}: {}\n", mapping(columns))));
    text.extend(selections.iter().filter(|_| selections.len() <= IN_FULL_MAX).map(describe_selection));
    if selections.len() > 1 {
        let totals = selections.iter().map(|selection| {
            let first_yield =
                selection.fit.as_ref().and_then(|fit| Some(with_error(fit.peaks.first()?.size))).unwrap_or_default();
            vec![
                selection.name.clone(),
                count(selection.candidates),
                count(selection.events_with_candidates),
                first_yield,
            ]
        });
        text += &format!(
            "\n{}",
            table([words(["selection", "candidates", "events", "yield"])].into_iter().chain(totals), 1)
        );
        text.extend(
            (selections.len() > IN_FULL_MAX)
                .then_some("For each one's cut flow and spectrum, add --report FILE.html or --json\n"),
        );
    }
    match outputs.split_at_checked(OUTPUTS_LISTED_MAX).filter(|(_, more)| !more.is_empty()) {
        _ if outputs.is_empty() => text,
        Some((first, more)) => text + &printable(&format!("Wrote {} and {} more", first.join(", "), more.len())),
        None => text + &printable(&format!("Wrote {}", outputs.join(", "))),
    }
}

/// The results so far of live input.
pub(crate) fn one_line(Summary { events, files, selections, seconds, .. }: &Summary) -> String {
    let each = selections.iter().take(IN_FULL_MAX).map(|selection| {
        let peak = selection.fit.as_ref().and_then(|fit| fit.peaks.first());
        let size = peak.map(|peak| format!(", yield {}", with_error(peak.size))).unwrap_or_default();
        format!("{}: {}{size}", selection.name, counted(selection.candidates, "candidate"))
    });
    printable(&format!(
        "{seconds:.1} s: {} from {}. {}",
        counted(*events, "event"),
        counted(*files as u64, "file"),
        Vec::from_iter(each).join("; ")
    ))
}

/// Each role, with the columns' own names where they differ.
pub(crate) fn mapping(columns: &[ColumnMapping]) -> String {
    let is_first =
        |&(at, column): &(usize, &ColumnMapping)| columns[..at].iter().all(|before| before.role != column.role);
    let describe = |(_, ColumnMapping { role, .. }): (usize, &ColumnMapping)| {
        let mut names =
            Vec::from_iter(columns.iter().filter(|column| column.role == *role).map(|column| column.column.as_str()));
        names.dedup();
        if names == [role] { role.clone() } else { format!("{role}={}", names.join("|")) }
    };
    printable(&Vec::from_iter(columns.iter().enumerate().filter(is_first).map(describe)).join(", "))
}

fn describe_selection(selection: &SelectionSummary) -> String {
    let SelectionSummary { name, decay, candidates, events_with_candidates, mean_mass, cut_flow, histogram, .. } =
        selection;
    let title = printable(&if name == decay { name.clone() } else { format!("{name}: {decay}") });
    let rows = cut_flow.iter().filter(|line| line.is_worth_showing()).map(|whole @ CutFlowLine { line, counts }| {
        let share = whole.share().map(|share| format!("{:.1}%", 100.0 * share)).unwrap_or_default();
        vec![line.particle.clone(), line.cut.clone(), count(counts.reached), count(counts.passed), share]
    });
    let mut text = format!(
        "\n{title}\n\n{}",
        table([words(["cut flow", "", "reached", "passed", ""])].into_iter().chain(rows), 2)
    );
    text.extend(selection.truth.as_ref().map(describe_truth));
    let Some(mean) = mean_mass else { return text + "\nNo candidates. The cut flow shows where they were lost.\n" };
    let (candidates, events) = (counted(*candidates, "candidate"), counted(*events_with_candidates, "event"));
    text += &format!(
        "\n{}\n{candidates} in {events}, mean mass {mean:.3} MeV\n",
        histogram::draw(histogram, &selection.marks)
    );
    text.extend(selection.sum_of_weights.map(|sum| format!("Their weights sum to {}\n", with_error(sum))));
    text + &selection.fit.as_ref().map(describe_fit).unwrap_or_default()
}

pub(super) fn describe_truth(TruthSummary { in_input, selected, efficiencies }: &TruthSummary) -> String {
    let rows = efficiencies.iter().map(|cut| {
        vec![
            cut.line.particle.clone(),
            cut.line.cut.clone(),
            count(cut.passed),
            percent(cut.efficiency),
            percent(cut.cumulative),
        ]
    });
    let rows = table([words(["efficiency", "", "true ones left", "this cut", "so far"])].into_iter().chain(rows), 2);
    format!("\n{rows}  {} of the {} are selected\n", count(*selected), counted(*in_input, "true candidate"))
}

fn describe_fit(fit: &Fit) -> String {
    if let Some(problem) = &fit.problem {
        return format!("\nThe fit did not converge, so there is no yield: {}\n", printable(problem));
    }
    let peaks = fit.peaks.iter().map(|peak| {
        let name = format!("{}{}", peak.name, if peak.is_tied { " (shape tied)" } else { "" });
        vec![name, with_error(peak.size), with_error(peak.mean), with_error(peak.width)]
    });
    let background = fit.background_yield.map(|size| words(["background", &with_error(size), "", ""]));
    let header = words([&format!("fit of {}", fit.of), "yield", "mean, MeV", "width, MeV"]);
    let quality = fit
        .chi2
        .zip(fit.ndf)
        .map(|(chi2, ndf)| format!(". chi2 / ndf is {} / {ndf}", rounded(chi2)))
        .unwrap_or_default();
    let doubt =
        if fit.is_poor { ", so the model is poor and the yields may be off by more than their errors" } else { "" };
    format!("\n{}  {}{quality}{doubt}\n", table([header].into_iter().chain(peaks).chain(background), 1), fit.model())
}
