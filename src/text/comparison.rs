//! Two files of candidates, side by side.

use gale_report::{Comparison, Sample, percent, rounded, with_error};

use super::summary::describe_truth;
use super::{counted, printable, table, words};

pub(crate) fn describe(Comparison { data, simulation, columns, cuts }: &Comparison) -> String {
    let sample = |role: &str, Sample { file, candidates, is_weighted, .. }: &Sample| {
        format!(
            "{role}: {}, {}{}\n",
            printable(file),
            counted(*candidates, "candidate"),
            if *is_weighted { " with weights" } else { "" }
        )
    };
    let columns = columns.iter().map(|column| {
        let agreement = format!("{} / {}", rounded(column.chi2), column.ndf);
        vec![column.name.clone(), with_error(column.means[0]), with_error(column.means[1]), agreement]
    });
    let mut text = sample("Data", data) + &sample("Simulation", simulation) + "\n";
    text += &table([words(["column", "mean in data", "in simulation", "chi2 / ndf"])].into_iter().chain(columns), 1);
    if !cuts.is_empty() {
        let cuts = cuts.iter().map(|cut| {
            let ratio = cut.ratio.map(with_error).unwrap_or_default();
            vec![cut.line.particle.clone(), cut.line.cut.clone(), percent(cut.data), percent(cut.simulation), ratio]
        });
        text += &format!(
            "\n{}",
            table([words(["share passing", "", "data", "simulation", "ratio"])].into_iter().chain(cuts), 2)
        );
    }
    text + &simulation.truth.as_ref().map(describe_truth).unwrap_or_default()
}
