//! The report of a sweep.

use gale_physics::Estimate;
use maud::{Html, html};

use crate::figures::{count, rounded, scaled, with_error};
use crate::page::{code, page, table, text};
use crate::plot::{Marks, Series, figure};
use crate::{Sweep, SweepPoint};

const PHASES: [&str; 2] = ["Whole run", "Processing"];

impl Sweep {
    /// `value` gives that of one phase, and its margin as a share of it. There is no plot if it gives none.
    fn by_size(
        &self,
        title: &str,
        unit: &str,
        value: impl Fn(&SweepPoint, usize) -> Option<(f64, Option<f64>)>,
    ) -> Option<Html> {
        let most = self
            .points
            .iter()
            .flat_map(|point| [0, 1].map(|phase| value(point, phase)))
            .flatten()
            .map(|value| value.0)
            .reduce(f64::max)?;
        let (scale, label) = scaled(unit, most);
        let line = |phase: usize| {
            let mark = |point: &SweepPoint| {
                let (value, margin) = value(point, phase)?;
                Some((
                    point.size as f64,
                    Estimate {
                        value: scale * value,
                        error: scale * value * margin.filter(|_| phase == 0).unwrap_or(0.0),
                    },
                ))
            };
            let marks = Some(Vec::from_iter(self.points.iter().filter_map(mark))).filter(|marks| !marks.is_empty())?;
            Some(Series { name: PHASES[phase].to_owned(), marks: Marks::Line(marks), colour: 1 + phase })
        };
        let largest = self.points.last()?.size as f64;
        let x_label = self.unit[..1].to_uppercase() + &self.unit[1..];
        Some(figure(title, [0.0, 1.05 * largest], [&x_label, &label], [1, 0].into_iter().filter_map(line).collect()))
    }

    fn over_time(&self, point: &SweepPoint) -> Html {
        let starts = [0.0].into_iter().chain(point.utilisation.iter().map(|sample| sample[0]));
        let steps = Vec::from_iter(
            starts.zip(&point.utilisation).map(|(start, &[end, share])| [[start, 100.0 * share], [end, 100.0 * share]]),
        );
        let (before, after) = steps.split_at(steps.partition_point(|step| step[1][0] <= point.first_startup_seconds));
        let area = |name: &str, steps: &[[[f64; 2]; 2]], colour| Series {
            name: name.to_owned(),
            marks: Marks::Area(steps.as_flattened().to_vec()),
            colour,
        };
        let all = Series { name: "All cores".to_owned(), marks: Marks::Dashes(vec![100.0; 100]), colour: 0 };
        let title =
            format!("{} {}", point.size, self.unit.strip_suffix('s').filter(|_| point.size == 1).unwrap_or(self.unit));
        let end = point.utilisation.last().map_or(1.0, |last| last[0]);
        figure(
            &title,
            [0.0, end],
            ["Seconds", "Busy, %"],
            vec![all, area("Processing", after, 2), area("Start-up", before, 1)],
        )
    }

    /// One for each size and phase, under [`Sweep::header`].
    pub fn rows(&self) -> Vec<Vec<String>> {
        let with = |value, margin: Option<f64>| {
            margin.map_or_else(|| rounded(value), |error| with_error(Estimate { value, error }))
        };
        let row = |point: &SweepPoint, phase: usize| {
            let (is_whole, figures) = (phase == 0, point.figures()[phase]);
            let energy = figures.map(|it| {
                [
                    rounded(it.watts),
                    with(it.joules, point.joules_margin.filter(|_| is_whole)),
                    it.tuples_per_joule.map(rounded).unwrap_or_default(),
                    rounded(it.edp),
                ]
            });
            let times = [
                point.size.to_string(),
                PHASES[phase].to_lowercase(),
                count(point.runs),
                with([point.seconds, point.processing_seconds][phase], point.seconds_margin.filter(|_| is_whole)),
                rounded(point.rates()[phase]),
                if is_whole { rounded(point.cpu_seconds) } else { String::new() },
            ];
            times
                .into_iter()
                .chain(energy.unwrap_or_else(|| ["–"; 4].map(String::from)))
                .take(self.header().len())
                .collect()
        };
        self.points.iter().flat_map(|point| [0, 1].map(|phase| row(point, phase))).collect()
    }

    /// It has no columns for the energy if no size has any.
    pub fn header(&self) -> Vec<&'static str> {
        let energy = ["watts", "Joules", "tuples/J", "EDP, J s"]
            .into_iter()
            .filter(|_| self.points.iter().any(|point| point.energy.is_some()));
        [self.unit, "phase", "runs", "seconds", "tuples/s", "CPU-seconds"].into_iter().chain(energy).collect()
    }

    /// What each size's energy is of, or why it has none. Sizes with the same share a line.
    pub fn notes(&self) -> Vec<String> {
        let note = |point: &SweepPoint| {
            point.energy.as_ref().map_or_else(
                || format!("Energy unavailable: {}", point.unavailable.as_deref().unwrap_or_default()),
                ToString::to_string,
            )
        };
        let notes = Vec::from_iter(self.points.iter().map(|point| (point.size.to_string(), note(point))));
        let line = |same: &[(String, String)]| match same.len() == notes.len() {
            true => same[0].1.clone(),
            false => format!("At {}: {}", Vec::from_iter(same.iter().map(|note| &note.0[..])).join(", "), same[0].1),
        };
        notes.chunk_by(|a, b| a.1 == b.1).map(line).collect()
    }
}

/// One page with the ELPACO paper's figures 7 to 11.
pub fn sweep_page(sweep: &Sweep) -> String {
    let is_estimate = sweep.points.iter().flat_map(|point| &point.energy).any(|energy| energy.coverage.is_estimate);
    let (time_margin, label) = (
        |point: &SweepPoint| point.seconds_margin.map(|margin| margin / point.seconds),
        if is_estimate { ", estimated" } else { "" },
    );
    let plots = [
        sweep.by_size("Run time", "Seconds", |point, phase| {
            Some(([point.seconds, point.processing_seconds][phase], time_margin(point)))
        }),
        sweep.by_size("Throughput", "Tuples a second", |point, phase| Some((point.rates()[phase], time_margin(point)))),
        sweep.by_size(&format!("Efficiency{label}"), "Tuples per Joule", |point, phase| {
            point.figures()[phase].and_then(|figures| {
                Some((figures.tuples_per_joule?, point.joules_margin.map(|margin| margin / figures.joules)))
            })
        }),
        sweep.by_size(&format!("Power{label}"), "Watts", |point, phase| {
            point.figures()[phase].map(|figures| (figures.watts, None))
        }),
    ];
    let body = html! {
        p { (code(&sweep.command)) }
        p.note { "Means of a run, with the page cache " (sweep.cache) ". Margins are at 95% confidence." }
        @for note in sweep.notes() { p.note { (note) } }
        div.columns { @for plot in plots.into_iter().flatten() { (plot) } }
        h2 { "Figures" }
        (table(&sweep.header(), 2, sweep.rows().into_iter().map(|row| row.into_iter().map(text).collect())))
        h2 { "Utilisation over time" }
        p.note { "Of all cores of the machines that took part, in the first run of each size." }
        div.columns { @for point in &sweep.points { (sweep.over_time(point)) } }
    };
    page(&format!("A sweep over {}", sweep.unit), body)
}
