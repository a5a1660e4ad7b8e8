//! Samples as CSV: written as they are taken, and replayed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use gale_scheduler::Condition;
use gale_scheduler::forecast::{HORIZON_SECS, Predictor, Stream};

use super::Forecast;
use super::features::NAMES;
use crate::sheet::{Row, Sheet};

const TIME: &str = "time";
const SUBJECT: &str = "subject";
const COLUMNS_MAX: usize = 500;
const SUBJECTS_MAX: usize = 5000;
/// Unless it is given, the horizon is at least so many rows of one subject, as far as so many first rows tell.
const HORIZON_ROWS: f64 = 40.0;
const FIRST_ROWS: usize = 4 * SUBJECTS_MAX;

pub(super) struct Recording(csv::Writer<File>);

impl Recording {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let file = File::create_new(path)
            .with_context(|| format!("gale.forecast.record needs a new file, and {} cannot be one", path.display()))?;
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record([TIME, SUBJECT].iter().chain(NAMES))?;
        Ok(Self(writer))
    }

    pub fn add(&mut self, time: f64, subject: &str, sample: &[f64]) -> csv::Result<()> {
        let subject = gale_engine::cell_text(subject);
        let cells =
            sample.iter().map(|&number| if number.is_finite() { (number as f32).to_string() } else { String::new() });
        self.0.write_record([format!("{time:.3}"), subject].into_iter().chain(cells))?;
        Ok(self.0.flush()?)
    }
}

/// Runs a predictor for each subject of a table over its rows, in their order.
pub fn replay(text: impl Read, predicates: &[Condition], horizon: Option<f64>) -> anyhow::Result<Forecast> {
    let needed = Vec::from_iter(predicates.iter().flat_map(Condition::names).map(String::as_str).chain([TIME]));
    let mut sheet = Sheet::open(text, &needed)?;
    let names = sheet.names.clone();
    ensure!(
        names.len() <= COLUMNS_MAX,
        "it has {} columns, and the limit is {COLUMNS_MAX}; leave some out",
        names.len()
    );
    let [time, subject] = [TIME, SUBJECT].map(|wanted| names.iter().position(|name| name == wanted));
    let columns = Vec::from_iter((0..names.len()).filter(|&at| ![TIME, SUBJECT, ""].contains(&&names[at][..])));
    let mut read = || {
        let Some(row) = sheet.row()? else { return Ok(None) };
        let seconds = time.and_then(|at| sheet.number(&row.cells[at]));
        let seconds = seconds.with_context(|| format!("line {}: give {TIME} as a number of seconds", row.line))?;
        let number = |&at: &usize| {
            if needed.contains(&&names[at][..]) {
                sheet.measurement(&row, at)
            } else {
                Ok(sheet.number(&row.cells[at]))
            }
        };
        let sample =
            columns.iter().map(|at| Ok(number(at)?.unwrap_or(f64::NAN))).collect::<anyhow::Result<Vec<_>>>()?;
        let Row { line, cells } = row;
        anyhow::Ok(Some((line, subject.map_or("", |at| &cells[at]).to_owned(), seconds, sample)))
    };
    let mut rows = std::iter::from_fn(|| read().transpose());
    let first = rows.by_ref().take(FIRST_ROWS).collect::<anyhow::Result<Vec<_>>>()?;
    let name = &first.first().context("it has no rows")?.1;
    let times = Vec::from_iter(first.iter().filter(|row| row.1 == *name).map(|row| row.2));
    let mut gaps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    gaps.sort_by(f64::total_cmp);
    let horizon = horizon.unwrap_or(HORIZON_SECS.max(HORIZON_ROWS * gaps.get(gaps.len() / 2).unwrap_or(&0.0)));
    let stream = Stream {
        features: columns.iter().map(|&at| names[at].clone()).collect(),
        predicates: predicates.to_vec(),
        horizon,
        trusts_new_trees: true,
    };
    let (mut forecast, mut subjects, mut is_read) = (Forecast::default(), BTreeMap::new(), vec![false; columns.len()]);
    for row in first.into_iter().map(Ok).chain(rows) {
        let (line, subject, time, sample) = row?;
        let (last, predictor) =
            subjects.entry(subject.clone()).or_insert_with(|| (time, Predictor::new(stream.clone(), None)));
        ensure!(
            std::mem::replace(last, time) <= time,
            "line {line}: {TIME} goes back; sort the rows, or tell their series apart by a column {SUBJECT}"
        );
        predictor.observe(time, &sample).map(|event| forecast.note(time, &subject, event, predicates));
        is_read.iter_mut().zip(sample).for_each(|(is_read, number)| *is_read |= number.is_finite());
        ensure!(
            subjects.len() <= SUBJECTS_MAX,
            "line {line}: it has over {SUBJECTS_MAX} subjects, which is the limit; split it"
        );
    }
    let empty = stream.features.iter().zip(is_read).find(|(name, is_read)| !is_read && needed.contains(&&name[..]));
    empty.map_or(Ok(()), |(name, _)| {
        Err(anyhow::anyhow!("its column {name} has no number; write true and false as 1 and 0"))
    })?;
    Ok(forecast.with(subjects.iter().map(|(name, (_, predictor))| (name, predictor)), horizon))
}
