//! The results of a selection: its cut flow, its mass spectrum and its totals.

use gale_elpaco::{ColumnMapping, CutFlowLine, SelectionSummary, Summary};

use super::{count, counted, histogram, printable, table};

/// `marks` are names and masses to point out in the spectrum, by ascending mass.
pub(crate) fn describe(summary: &Summary, marks: &[(String, f64)]) -> String {
    let Summary { tracks, events, files, seconds, columns, selections, .. } = summary;
    let (rate, files) = (*tracks as f64 / seconds / 1e6, counted(*files as u64, "file"));
    let (tracks, events) = (counted(*tracks, "track"), counted(*events, "event"));
    let read = format!("Read {tracks} in {events} from {files} in {seconds:.3} s ({rate:.1} million tracks/s)");
    let selections = selections.iter().map(|selection| describe_selection(selection, marks));
    format!("{read}\nColumns: {}\n{}", mapping(columns), selections.collect::<String>())
}

/// Each role, with the column's own name where that differs.
pub(crate) fn mapping(columns: &[ColumnMapping]) -> String {
    let describe =
        |ColumnMapping { role, column }: &_| if role == column { role.clone() } else { format!("{role}={column}") };
    printable(&columns.iter().map(describe).collect::<Vec<_>>().join(", "))
}

fn describe_selection(selection: &SelectionSummary, marks: &[(String, f64)]) -> String {
    let SelectionSummary { name, decay, candidates, events_with_candidates, mean_mass, cut_flow, histogram } =
        selection;
    let title = printable(&if name == decay { name.clone() } else { format!("{name}: {decay}") });
    let header = ["cut flow", "", "reached", "passed", ""].map(String::from).to_vec();
    // Of the checks for missing values, the first shows the number of tracks, and the others only matter if they bite.
    let is_shown = |(at, line): &(usize, &CutFlowLine)| {
        *at == 0 || line.line.particle != "tracks" || line.counts.passed < line.counts.reached
    };
    let rows = cut_flow.iter().enumerate().filter(is_shown).map(|(_, CutFlowLine { line, counts })| {
        let share =
            (counts.reached > 0).then(|| format!("{:.1}%", 100.0 * counts.passed as f64 / counts.reached as f64));
        vec![
            line.particle.clone(),
            line.cut.clone(),
            count(counts.reached),
            count(counts.passed),
            share.unwrap_or_default(),
        ]
    });
    let result = match mean_mass {
        Some(mean) => {
            let (candidates, events) = (counted(*candidates, "candidate"), counted(*events_with_candidates, "event"));
            format!("{}\n{candidates} in {events}, mean mass {mean:.3} MeV", histogram::draw(histogram, marks))
        }
        None => "No candidates. The cut flow shows where they were lost.".to_owned(),
    };
    format!("\n{title}\n\n{}\n{result}\n", table([header].into_iter().chain(rows), 2))
}
