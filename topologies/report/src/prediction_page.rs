//! The predictions of a model as one of its figures changes.

use gale_physics::Estimate;
use gale_scheduler::model::{Figures, Prediction};
use maud::{Html, html};
use serde::Serialize;

use crate::figures::{rounded, scaled};
use crate::page::{page, plain, table, text};
use crate::plot::{Marks, Series, figure};
use crate::sweep::csv;

/// Of more components, only the busiest are drawn.
const LINES_MAX: usize = 6;

/// Its name, and its point for a prediction.
type Line<'a> = (&'a str, Box<dyn Fn(&Prediction) -> Option<Estimate>>);

/// A model's predictions for some values.
#[derive(Debug, Clone, Serialize)]
pub struct PredictionSweep {
    /// Its file.
    pub model: String,
    /// What changes.
    pub name: String,
    /// Each value, from the lowest up, with its prediction.
    pub points: Vec<(f64, Prediction)>,
}

impl PredictionSweep {
    /// The positions of the components that are drawn.
    fn busiest(&self) -> Vec<usize> {
        let most =
            |position: usize| self.points.iter().map(|(_, it)| it.components[position].utilisation).fold(0.0, f64::max);
        let mut all = Vec::from_iter((0..self.points[0].1.components.len()).filter(|&position| most(position) > 0.0));
        all.sort_by(|&a, &b| most(b).total_cmp(&most(a)));
        all.truncate(LINES_MAX);
        all.sort();
        all
    }

    /// What limits the figures of any value.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.points.iter().flat_map(|(value, it)| it.notes.iter().map(move |note| format!("at {value}: {note}")))
    }

    /// A header, and a row for each value.
    pub fn summary(&self) -> (Vec<String>, Vec<Vec<String>>) {
        let (busiest, first) = (self.busiest(), &self.points[0].1);
        let header = [&self.name[..], "bottleneck", "spout tuples/s", "at most"].map(String::from);
        let row = |(value, it): &(f64, Prediction)| {
            let limit = it
                .bottleneck
                .as_ref()
                .map(|limit| format!("{}{}", limit.component, if it.unstable.is_empty() { "" } else { ", unstable" }));
            let own = [
                value.to_string(),
                limit.unwrap_or_default(),
                rounded(it.rate),
                it.rate_max.map(rounded).unwrap_or_default(),
            ];
            own.into_iter()
                .chain(busiest.iter().map(|&position| format!("{:.1}", 100.0 * it.components[position].utilisation)))
                .collect()
        };
        (
            header
                .into_iter()
                .chain(busiest.iter().map(|&position| format!("{}, %", first.components[position].id)))
                .collect(),
            self.points.iter().map(row).collect(),
        )
    }

    /// A row for each value, and each component and host.
    pub fn table(&self) -> Vec<u8> {
        let rows = self.points.iter().flat_map(|(value, prediction)| {
            prediction.figures().enumerate().map(move |(position, it)| {
                let id = gale_engine::cell_text(&it.id);
                let numbers = [
                    Some(it.utilisation),
                    it.utilisation_margin,
                    Some(it.throughput),
                    it.throughput_margin,
                    it.response_secs,
                    it.response_margin,
                    prediction.rate_max,
                ];
                let names = [
                    value.to_string(),
                    if position < prediction.components.len() { "component" } else { "host" }.to_owned(),
                    id,
                ];
                names
                    .into_iter()
                    .chain(numbers.map(|number| number.map(|number| number.to_string()).unwrap_or_default()))
                    .collect()
            })
        });
        csv("value kind id utilisation utilisation_margin throughput throughput_margin response_secs response_margin rate_max".split(' ').collect(), rows)
    }

    fn plot(&self, title: &str, unit: &str, lines: Vec<Line>) -> Html {
        let most = lines
            .iter()
            .flat_map(|(_, of)| self.points.iter().filter_map(|(_, it)| of(it)))
            .fold(0.0, |most: f64, it| most.max(it.value));
        let ((scale, label), [low, high]) =
            (scaled(unit, most), [self.points[0].0, self.points[self.points.len() - 1].0]);
        let (x_scale, x_label) = scaled(&plain(&self.name), high);
        let line = |(colour, (name, of)): (usize, &Line)| {
            let mark = |(at, it): &(f64, Prediction)| {
                of(it).map(|it| (x_scale * at, Estimate { value: scale * it.value, error: scale * it.error }))
            };
            Series {
                name: plain(name),
                marks: Marks::Line(self.points.iter().filter_map(mark).collect()),
                colour: 1 + colour,
            }
        };
        let border = if high > low { 0.04 * (high - low) } else { 1.0 };
        figure(
            title,
            [low - border, high + border].map(|end| x_scale * end),
            [&x_label, &label],
            lines.iter().enumerate().map(line).rev().collect(),
        )
    }

    fn of_components(
        &self,
        title: &str,
        unit: &str,
        scale: f64,
        of: fn(&Figures) -> (Option<f64>, Option<f64>),
    ) -> Html {
        let line = |position: usize| -> Line {
            let estimate = move |it: &Prediction| {
                let (value, margin) = of(&it.components[position]);
                value.map(|value| Estimate { value: scale * value, error: scale * margin.unwrap_or(0.0) })
            };
            (&self.points[0].1.components[position].id, Box::new(estimate))
        };
        self.plot(title, unit, self.busiest().into_iter().map(line).collect())
    }
}

/// One page with its plots and its figures.
pub fn prediction_page(sweep: &PredictionSweep) -> String {
    let ((header, rows), exact) = (sweep.summary(), |value| Estimate { value, error: 0.0 });
    let rates: Vec<Line> = vec![
        ("Predicted", Box::new(move |it| Some(exact(it.rate)))),
        ("Highest sustainable", Box::new(move |it| it.rate_max.map(exact))),
    ];
    let body = html! {
        p.note { "Predictions, and not measurements. Any error bars are the simulation's, at 99% confidence. A queue that grows without end has no response time." }
        @for note in sweep.notes() { p.note { (plain(&note)) } }
        div.columns {
            (sweep.plot("Rate", "Spout tuples a second", rates))
            (sweep.of_components("Utilisation", "Percent", 100.0, |it| (Some(it.utilisation), it.utilisation_margin)))
            (sweep.of_components("Throughput", "Firings a second", 1.0, |it| (Some(it.throughput), it.throughput_margin)))
            (sweep.of_components("Response time", "Milliseconds", 1e3, |it| (it.response_secs, it.response_margin)))
        }
        h2 { "Figures" }
        (table(&Vec::from_iter(header.iter().map(String::as_str)), 2, rows.into_iter().map(|row| row.into_iter().map(text).collect())))
    };
    page(&plain(&format!("{} by {}", sweep.model, sweep.name)), body)
}
