//! What has come of a forecast.

use gale_scheduler::Condition;
use gale_scheduler::forecast::{Event, INTERVALS, Predictor, Score};
use serde::{Deserialize, Serialize};

/// A failure that is expected. Times are seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Alert {
    pub time: f64,
    pub subject: String,
    pub rule: String,
    pub seconds_left: f64,
}

/// One that has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Failure {
    pub time: f64,
    pub subject: String,
    pub rule: String,
    /// For how long an alert had stood.
    pub warned_secs: Option<f64>,
}

/// What has been done against one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Action {
    pub time: f64,
    pub subject: String,
    pub action: String,
}

/// Lists are cut short in a long run, and these are not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub alerts: u64,
    pub failures: u64,
    pub actions: u64,
}

/// See [`Score`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub detection_rate: Option<f64>,
    pub false_alarm_rate: f64,
    pub healthy_samples: u64,
}

impl From<Score> for Rates {
    fn from(score: Score) -> Self {
        Self {
            detection_rate: score.detection_rate(),
            false_alarm_rate: score.false_alarm_rate().unwrap_or(0.0),
            healthy_samples: score.healthy as u64,
        }
    }
}

/// Of all subjects together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Forecast {
    pub alerts: Vec<Alert>,
    pub failures: Vec<Failure>,
    pub actions: Vec<Action>,
    /// The alerts that still stand, with the time that is left now.
    pub standing: Vec<Alert>,
    pub totals: Totals,
    #[serde(flatten)]
    pub rates: Rates,
    /// Each tree alone, after the seconds of its pre-failure interval.
    pub trees: Vec<(f64, Rates)>,
}

impl std::fmt::Display for Alert {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "a failure is expected in {:.0} s: {}", self.seconds_left, self.rule)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let warning =
            self.warned_secs.map_or("without warning".to_owned(), |secs| format!("{secs:.0} s after its alert"));
        write!(f, "it has failed {warning}: {}", self.rule)
    }
}

impl Forecast {
    /// Returns it in words.
    pub(super) fn note(&mut self, time: f64, subject: &str, event: Event, predicates: &[Condition]) -> String {
        let subject = subject.to_owned();
        match event {
            Event::Alert(omen) => {
                let alert = Alert { time, subject, rule: omen.rule, seconds_left: omen.seconds_left };
                self.totals.alerts += 1;
                (alert.to_string(), self.alerts.push(alert)).0
            }
            Event::Failure(predicate, warned_secs) => {
                let failure = Failure { time, subject, rule: predicates[predicate].to_string(), warned_secs };
                self.totals.failures += 1;
                (failure.to_string(), self.failures.push(failure)).0
            }
        }
    }

    /// It, with how the predictors of its `subjects` stand.
    pub(super) fn with<'a>(
        mut self,
        subjects: impl Iterator<Item = (&'a String, &'a Predictor)>,
        horizon: f64,
    ) -> Self {
        let (mut score, mut trees) = (Score::default(), [Score::default(); INTERVALS.len()]);
        for (subject, predictor) in subjects {
            score.add(&predictor.score);
            trees.iter_mut().zip(&predictor.tree_scores).for_each(|(sum, more)| sum.add(more));
            let raised = predictor
                .alert()
                .and_then(|omen| Some((omen, self.alerts.iter().rfind(|alert| alert.subject == *subject)?)));
            self.standing
                .extend(raised.map(|(omen, alert)| Alert { seconds_left: omen.seconds_left, ..alert.clone() }));
        }
        Self {
            rates: score.into(),
            trees: INTERVALS.iter().zip(trees).map(|(share, score)| (share * horizon, score.into())).collect(),
            ..self
        }
    }
}
