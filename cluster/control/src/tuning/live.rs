//! Makes trials of a running topology: sets its knobs, and watches it until the effect is clear.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use gale_cluster::protocol::{Shape, TopologyId};
use gale_engine::{Handle, Kind};
use gale_hw::energy::Recorder;
use gale_scheduler::tuner::{Anatomy, Config, Goal, Load, Metrics, Objective, Place, Target};

use super::{Knobs, Window};

pub(super) const WINDOW: Duration = Duration::from_millis(100);
/// A trial has between so many windows. It ends when twice its standard error is this share, or it is that far behind the best.
const WINDOWS_MIN: usize = 3;
const WINDOWS_MAX: usize = 9;
const PRECISION: f64 = 0.025;
const BEHIND: f64 = 0.1;
/// A window is drawn out until it has so many tuples, or has lasted this long.
const WINDOW_TUPLES: f64 = 20.0;
pub(super) const PATIENCE_SECS: f64 = 3.0;
/// It makes so many however long they take.
const TRIALS_MIN: usize = 10;

/// Where a subject can be watched.
#[allow(missing_docs)]
pub enum Running {
    Here(Handle),
    There(TopologyId),
}

/// Something that runs a topology for as long as it is asked to.
pub trait Subject {
    /// Returns once its effect can be measured.
    fn set(&mut self, config: &Config) -> Result<(), String>;

    /// Lets it run for about so long, and adds that to `window`.
    fn watch(&mut self, time: Duration, window: &mut Window) -> Result<(), String>;

    /// A trial has failed, and the next is to inherit nothing of it.
    fn reset(&mut self) {}

    /// Its last run.
    fn running(&self) -> Option<Running>;
}

/// Is shown each run, and may cut a trial short.
type Audience<'a> = Box<dyn FnMut(Option<Running>) -> ControlFlow<()> + 'a>;

/// Makes trials of a [`Subject`].
pub struct Live<'a> {
    subject: Box<dyn Subject + 'a>,
    knobs: Knobs,
    objective: &'a Objective,
    audience: Audience<'a>,
    /// That of all its trials.
    pub time_limit: Option<Duration>,
    /// With one, each trial lasts until it has a figure.
    pub meter: Option<Recorder>,
    started: Instant,
    trials: usize,
    advice: Config,
    anatomy: Option<Anatomy>,
    is_acked: bool,
}

fn is_clear(goal: &Goal, windows: &[Metrics], best: Option<&Metrics>) -> bool {
    let gains = Vec::from_iter(windows.iter().filter(|it| it.contains_key(&goal.metric)).map(|it| goal.gain(it)));
    let (count, mean) = (gains.len() as f64, gains.iter().sum::<f64>() / gains.len() as f64);
    let margin = 2.0 * (gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt();
    gains.is_empty()
        || margin <= PRECISION * mean.abs()
        || best.map(|best| goal.gain(best)).is_some_and(|best| mean + margin < best - BEHIND * best.abs())
}

impl<'a> Live<'a> {
    /// The `objective` says when a trial is clear.
    pub fn new(subject: Box<dyn Subject + 'a>, knobs: Knobs, objective: &'a Objective, audience: Audience<'a>) -> Self {
        let (time_limit, meter, trials, anatomy, is_acked) = Default::default();
        let (advice, started) = (knobs.first.clone(), Instant::now());
        Self { subject, knobs, objective, audience, time_limit, meter, started, trials, advice, anatomy, is_acked }
    }

    /// Adds a window to the `whole`, and returns its rate.
    fn extend(&mut self, whole: &mut Window) -> Result<f64, String> {
        let (seconds, tuples) = (whole.seconds, whole.tuples);
        while whole.seconds - seconds < WINDOW.as_secs_f64()
            || whole.tuples - tuples < WINDOW_TUPLES && whole.seconds - seconds < PATIENCE_SECS
        {
            self.subject.watch(WINDOW, whole)?;
            (self.audience)(self.subject.running()).continue_value().ok_or("it was interrupted")?;
        }
        let rate = (whole.tuples - tuples) / (whole.seconds - seconds);
        Some(rate).filter(|&rate| rate > 0.0).ok_or(format!("no tuple has got through in {PATIENCE_SECS} s"))
    }

    fn dissect(&self, loads: Vec<Load>) -> Anatomy {
        let Knobs { name, outline, ground, .. } = &self.knobs;
        let place = |shape: &Shape| match shape.kind {
            Kind::Spout => Place::Spout,
            Kind::Bolt
                if outline.components.iter().flat_map(|it| &it.inputs).any(|input| input["from"] == shape.id) =>
            {
                Place::Processor
            }
            Kind::Bolt => Place::Sink,
        };
        let components =
            outline.components.iter().zip(loads).map(|(shape, load)| (shape.id.clone(), place(shape), load));
        Anatomy {
            name: name.clone(),
            cores: ground.cores,
            memory_mb: ground.memory_mb,
            components: components.collect(),
        }
    }
}

impl Target for Live<'_> {
    fn measure(&mut self, config: &Config, best: Option<&Metrics>) -> Result<Metrics, String> {
        self.trials += 1;
        self.subject.set(config)?;
        let (mut whole, mut windows) = (Window::default(), Vec::new());
        let start = self.meter.as_ref().map(Recorder::mark);
        whole.is_acked = self.is_acked;
        while windows.len() < WINDOWS_MIN
            || windows.len() < WINDOWS_MAX && !self.objective.goals.iter().all(|goal| is_clear(goal, &windows, best))
            || self.meter.as_ref().zip(start.as_ref()).is_some_and(|(meter, start)| !meter.has_enough(start))
        {
            let (rate, mut so_far) =
                (self.extend(&mut whole).inspect_err(|_| self.subject.reset())?, whole.metrics(None));
            // The others count as clear once they have stopped moving.
            so_far.insert(super::METRICS[0].to_owned(), rate);
            windows.push(so_far);
        }
        let loads = whole.loads(self.knobs.ground.cores);
        (self.advice, self.is_acked) = (self.knobs.advice(&loads), whole.is_acked);
        self.anatomy = self.anatomy.take().or_else(|| Some(self.dissect(loads)));
        let figures =
            self.meter.as_ref().zip(start).map(|(meter, start)| meter.figures(&[[start, meter.mark()]], 1, None, None));
        Ok(whole.metrics(figures.transpose().map_err(|error| format!("{error:#}"))?.map(|figures| figures.watts)))
    }

    fn advice(&self) -> Option<Config> {
        Some(self.advice.clone())
    }

    fn anatomy(&self) -> Option<&Anatomy> {
        self.anatomy.as_ref()
    }

    fn trials_left(&self) -> usize {
        let Some(limit) = self.time_limit.filter(|_| self.trials > 0) else { return usize::MAX };
        let spent = self.started.elapsed();
        ((limit.saturating_sub(spent).div_duration_f64(spent) * self.trials as f64) as usize)
            .max(TRIALS_MIN.saturating_sub(self.trials))
    }
}
