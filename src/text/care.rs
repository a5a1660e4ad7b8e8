//! What the autotuner and the forecaster have done.

use gale_control::care::{Change, Forecast};

use super::{counted, table};

fn timeline(mut events: Vec<(f64, &str, String)>) -> String {
    events.sort_by(|a, b| a.0.total_cmp(&b.0));
    table(events.into_iter().map(|(time, subject, words)| vec![format!("{time:.1} s"), subject.to_owned(), words]), 3)
}

pub(crate) fn autotune(changes: &[Change]) -> String {
    let events = changes.iter().map(|change| (change.time, "", change.to_string()));
    format!("Autotune: {}\n{}", counted(changes.len() as u64, "change"), timeline(events.collect()))
}

pub(crate) fn forecast(Forecast { alerts, failures, actions, totals, rates, .. }: &Forecast) -> String {
    let events = (alerts.iter().map(|it| (it.time, &it.subject[..], it.to_string())))
        .chain(failures.iter().map(|it| (it.time, &it.subject[..], it.to_string())))
        .chain(actions.iter().map(|it| (it.time, &it.subject[..], it.action.clone())));
    let announced =
        rates.detection_rate.map(|rate| format!(", {:.0}% of them announced", 100.0 * rate)).unwrap_or_default();
    let healthy = counted(rates.healthy_samples, "healthy sample");
    let alarms = (rates.healthy_samples > 0)
        .then(|| format!("false alarms at {:.2}% of {healthy}", 100.0 * rates.false_alarm_rate));
    format!(
        "Forecast: {}; {}{announced}; {}\n{}",
        counted(totals.alerts, "alert"),
        counted(totals.failures, "failure"),
        alarms.unwrap_or("too little healthy time to count false alarms".to_owned()),
        timeline(events.collect())
    )
}
