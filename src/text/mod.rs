//! Results as text for a terminal.

pub(crate) mod care;
pub(crate) mod cluster;
pub(crate) mod comparison;
pub(crate) mod energy;
pub(crate) mod graph;
pub(crate) mod histogram;
pub(crate) mod metrics;
pub(crate) mod prediction;
pub(crate) mod summary;
pub(crate) mod tuning;

pub(crate) use gale_report::count;

/// Text from a file or a user, without the control characters that would break a line or drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A count and its noun, in the plural unless the count is one.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Aligned and indented columns. The first `left` are set to the left, and the others to the right.
pub(crate) fn table(rows: impl IntoIterator<Item = Vec<String>>, left: usize) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < left { format!("  {cell:width$}") } else { format!("  {cell:>width$}") }
        });
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table's header.
fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).to_vec()
}
