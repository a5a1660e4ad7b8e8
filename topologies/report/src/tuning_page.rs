//! The course of the tuner's search, and what it has found.

use gale_engine::setting_text;
use gale_physics::Estimate;
use gale_scheduler::tuner::{Finding, Goal, Metrics, Objective, Outcome};
use maud::{Html, html};

use crate::figures::{rounded, scaled};
use crate::page::{page, plain, table, text};
use crate::plot::{Marks, Series, figure};

/// Tables with their titles. Each starts with its header.
pub fn findings(Outcome { best, front, importance, trials, .. }: &Outcome) -> Vec<(&'static str, Vec<Vec<String>>)> {
    let (Some(best), Some(first)) = (best, trials.first()) else { return Vec::new() };
    let share = |name: &String| {
        importance.iter().find(|it| it.0 == *name).map(|it| format!("{:.0}", 100.0 * it.1)).unwrap_or_default()
    };
    let settings = best
        .config
        .iter()
        .map(|(name, value)| vec![name.clone(), setting_text(&first.config[name]), setting_text(value), share(name)]);
    let of = |metrics: &Metrics, name| metrics.get(name).copied().map(rounded).unwrap_or_default();
    let metrics = best
        .metrics
        .keys()
        .map(|name| vec![name.clone(), of(&first.metrics, name), of(&best.metrics, name), String::new()]);
    let header = ["", "first", "best", "estimated effect, %"].map(String::from).to_vec();
    let mut tables = vec![("The best settings", [header].into_iter().chain(settings).chain(metrics).collect())];
    if !front.is_empty() {
        let row = |it: &Finding| {
            best.metrics.keys().map(|name| of(&it.metrics, name)).chain(it.config.values().map(setting_text)).collect()
        };
        let header = best.metrics.keys().chain(best.config.keys()).cloned().collect();
        tables.push((
            "Those that no other beats in every goal",
            [header].into_iter().chain(front.iter().map(row)).collect(),
        ));
    }
    tables
}

fn course(outcome: &Outcome, objective: &Objective, goal: &Goal) -> Html {
    let values = Vec::from_iter(outcome.trials.iter().map(|trial| trial.metrics.get(&goal.metric).copied()));
    let (scale, label) =
        scaled(&plain(&goal.metric), values.iter().flatten().fold(0.0, |most, value| value.abs().max(most)));
    let (exact, mut best) = (|value: f64| Estimate { value: scale * value, error: 0.0 }, None::<&Metrics>);
    let so_far = (1..).zip(&outcome.trials).filter_map(|(number, trial)| {
        let counts = trial.failure.is_none() && objective.allows(&trial.metrics);
        best = best
            .into_iter()
            .chain(counts.then_some(&trial.metrics))
            .max_by(|a, b| goal.gain(a).total_cmp(&goal.gain(b)));
        best.map(|best| (f64::from(number), exact(best[&goal.metric])))
    });
    let series = vec![
        Series { name: "Best so far".to_owned(), marks: Marks::Line(so_far.collect()), colour: 1 },
        Series {
            name: "Each trial".to_owned(),
            marks: Marks::Points(values.iter().map(|value| value.map(exact)).collect()),
            colour: 0,
        },
    ];
    figure(&plain(&goal.metric), [0.5, values.len().max(1) as f64 + 0.5], ["Trial", &label], series)
}

/// One page with a plot for each goal.
pub fn tuning_page(outcome: &Outcome, objective: &Objective) -> String {
    let body = html! {
        div.columns { @for goal in &objective.goals { (course(outcome, objective, goal)) } }
        @for (title, rows) in findings(outcome) {
            h2 { (title) }
            (table(&Vec::from_iter(rows[0].iter().map(String::as_str)), 1, rows[1..].iter().map(|row| row.iter().map(text).collect())))
        }
        p.note { "A knob's effect is its share in how the goals vary over all settings, by a model of these trials." }
    };
    page("Tuning", body)
}
