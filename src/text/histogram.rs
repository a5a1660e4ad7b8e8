//! A mass spectrum in block characters.

use gale_physics::{Bin, Histogram};
use gale_report::rounded;

use super::{count, printable};

const BINS: usize = 64;
const HEIGHT: u64 = 12;
const BINS_PER_TICK: usize = 16;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Without a mass window, a long tail would squeeze everything else into a few bins.
const SHARE_SHOWN: f64 = 0.98;

/// Draws `histogram`, with a label under each of the `marks` whose mass is in range.
pub(crate) fn draw(histogram: &Histogram, marks: &[(String, f64)]) -> String {
    let (width, bins) = histogram.rebinned(BINS, SHARE_SHOWN);
    let most = bins.iter().map(|bin| bin.content).fold(f64::MIN_POSITIVE, f64::max);
    let (top, what) = if histogram.weights().is_some() {
        (rounded(most), "weighted candidates")
    } else {
        (count(most as u64), "candidates")
    };
    let (margin, mut text) = (top.len() + 2, format!("  {what} per {width:.2} MeV\n"));
    for row in (0..HEIGHT).rev() {
        let bar = |bin: &Bin| {
            EIGHTHS[((bin.content / most * (HEIGHT * 8) as f64).ceil() as u64).saturating_sub(row * 8).min(8) as usize]
        };
        let (label, axis) = if row == HEIGHT - 1 { (top.clone(), '┤') } else { (String::new(), '│') };
        text += &format!("{label:>margin$} {axis}{}\n", bins.iter().map(bar).collect::<String>().trim_end());
    }
    let axis: String = (0..=BINS).map(|bin| if bin % BINS_PER_TICK == 0 { '┬' } else { '─' }).collect();
    text += &format!("{:>margin$} └{axis}\n", 0);
    let decimals = usize::from(width * (BINS_PER_TICK as f64) < 100.0);
    let ticks = (0..=BINS).step_by(BINS_PER_TICK).map(|bin| {
        let label =
            format!("{:.decimals$}{}", histogram.low() + width * bin as f64, if bin == BINS { " MeV" } else { "" });
        (margin + bin, label)
    });
    text += &labels(ticks);
    let marks = marks.iter().map(|(name, mass)| ((mass - histogram.low()) / width, name));
    let marks = marks.filter(|(bin, _)| (0.0..BINS as f64).contains(bin));
    text += &labels(marks.map(|(bin, name)| (margin + 2 + bin as usize, format!("↑ {}", printable(name)))));
    match histogram.entries() - bins.iter().map(|bin| bin.entries).sum::<u64>() {
        0 => text,
        beyond => text + &format!("  and {} heavier ones\n", count(beyond)),
    }
}

/// A line with each label at its column, or nothing if there are none. The columns ascend.
fn labels(labels: impl Iterator<Item = (usize, String)>) -> String {
    let line = labels.fold(String::new(), |line, (column, label)| format!("{:column$}{label}", line + " "));
    if line.is_empty() { line } else { line + "\n" }
}
