//! The settings that a search may change, and the values that they may have.

use std::collections::HashSet;

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::Config;
use crate::Condition;

/// A range whose ends are this many times apart is searched by ratios.
const RATIO_MIN: f64 = 10.0;
/// The draws after which the constraints are taken to leave nothing.
const DRAWS_MAX: usize = 20_000;
const SETTINGS_MAX: usize = 100;

/// For each setting, a place from 0 to 1 in its domain.
pub(super) type Point = Vec<f64>;

/// The values of one setting.
#[derive(Debug, Clone, PartialEq)]
pub enum Domain {
    /// The whole numbers from one to another.
    Integers(i64, i64),
    /// All numbers from one to another.
    Reals(f64, f64),
    /// Numbers in their order, or any other values, which have none.
    Listed(Vec<Value>),
}

impl Domain {
    /// Each of the `values` once.
    pub fn listing(values: impl IntoIterator<Item = Value>) -> Self {
        let mut seen = HashSet::new();
        let mut values = Vec::from_iter(values.into_iter().filter(|value| seen.insert(value.clone())));
        if values.iter().all(Value::is_number) {
            values.sort_by(|a, b| a.as_f64().unwrap_or(0.0).total_cmp(&b.as_f64().unwrap_or(0.0)));
        }
        Self::Listed(values)
    }

    fn ends(&self) -> (f64, f64, bool) {
        let (low, high) = match *self {
            Self::Integers(low, high) => (low as f64, high as f64),
            Self::Reals(low, high) => (low, high),
            Self::Listed(ref values) => (0.0, values.len() as f64 - 1.0),
        };
        (low, high, low > 0.0 && high >= RATIO_MIN * low)
    }

    fn number_at(&self, place: f64) -> f64 {
        let ((low, high, by_ratio), place) = (self.ends(), place.clamp(0.0, 1.0));
        let number = if by_ratio { low * (high / low).powf(place) } else { low + (high - low) * place };
        // More digits would only make a setting hard to read.
        let digits = 4 + (number.abs() / (high - low)).log10().ceil().clamp(0.0, 12.0) as usize;
        let short = || format!("{number:.digits$e}").parse().unwrap_or(number);
        if matches!(self, Self::Reals(..)) { short() } else { number.round() }.clamp(low, high)
    }

    fn place_of(&self, number: f64) -> f64 {
        let (low, high, by_ratio) = self.ends();
        if by_ratio {
            (number / low).ln() / (high / low).ln()
        } else {
            (number - low) / (high - low).max(f64::MIN_POSITIVE)
        }
    }

    fn value(&self, place: f64) -> Value {
        match (self, self.number_at(place)) {
            (Self::Integers(..), number) => (number as i64).into(),
            (Self::Reals(..), number) => number.into(),
            (Self::Listed(values), number) => values[number as usize].clone(),
        }
    }

    fn place(&self, value: &Value) -> Option<f64> {
        let (low, high, _) = self.ends();
        let number = match self {
            Self::Integers(..) => value.as_i64()? as f64,
            Self::Reals(..) => value.as_f64()?,
            Self::Listed(values) if values[0].is_number() && !self.is_choice() => {
                values.partition_point(|known| known.as_f64() < value.as_f64()) as f64
            }
            Self::Listed(values) => values.iter().position(|known| known == value)? as f64,
        };
        let is_there = !matches!(self, Self::Listed(values) if values.get(number as usize) != Some(value));
        (is_there && (low..=high).contains(&number)).then(|| self.place_of(number))
    }

    /// Whether its values have no order.
    pub(super) fn is_choice(&self) -> bool {
        matches!(self, Self::Listed(values) if !values.iter().all(Value::is_number))
    }

    pub(super) fn nearest(&self, place: f64) -> f64 {
        self.place_of(self.number_at(place))
    }

    pub(super) fn draw(&self, random: &mut SmallRng) -> f64 {
        match (self, self.ends()) {
            (Self::Reals(..), _) | (_, (_, _, true)) => self.nearest(random.random()),
            (_, (low, high, _)) => self.place_of(random.random_range(low as i64..=high as i64) as f64),
        }
    }
}

/// What tells a point from any other.
pub(super) fn key(point: &[f64]) -> Vec<u64> {
    point.iter().map(|place| place.to_bits()).collect()
}

/// All that a search may try.
#[derive(Debug, Clone)]
pub struct Space {
    pub(super) names: Vec<String>,
    pub(super) domains: Vec<Domain>,
    constraints: Vec<Condition>,
    /// The only points, if it is a table's, and their keys.
    rows: Option<(Vec<Point>, HashSet<Vec<u64>>)>,
}

impl Space {
    /// Of these `settings`, where all `constraints` hold.
    pub fn new(settings: Vec<(String, Domain)>, constraints: Vec<Condition>) -> Result<Self, String> {
        let (names, domains): (Vec<_>, Vec<_>) = settings.into_iter().unzip();
        if !(1..=SETTINGS_MAX).contains(&names.len()) {
            return Err(format!("there are {} settings to tune; give 1 to {SETTINGS_MAX}", names.len()));
        }
        for (position, (name, domain)) in names.iter().zip(&domains).enumerate() {
            let (low, high, _) = domain.ends();
            if names[..position].contains(name) || !(low <= high && low.abs().max(high.abs()) < 1e15) {
                return Err(format!("{name}: give it once, with its lowest value first and none beyond 1e15"));
            }
        }
        let is_numeric =
            |name: &&String| names.iter().zip(&domains).any(|(known, it)| known == *name && !it.is_choice());
        match constraints.iter().find_map(|it| Some((it, it.names().iter().find(|name| !is_numeric(name))?))) {
            Some((constraint, name)) => {
                Err(format!("{constraint}: {name} is no setting with numbers; there are {}", names.join(", ")))
            }
            None => Ok(Self { names, domains, constraints, rows: None }),
        }
    }

    /// Leaves only those of these `configs` that it has.
    pub fn keep<'a>(&mut self, configs: impl Iterator<Item = &'a Config>) {
        let rows = Vec::from_iter(configs.filter_map(|config| self.point(config)));
        let keys = rows.iter().map(|row| key(row)).collect();
        self.rows = Some((rows, keys));
    }

    /// Whether a search may try `config`.
    pub fn contains(&self, config: &Config) -> bool {
        self.point(config).is_some()
    }

    pub(super) fn config(&self, point: &[f64]) -> Config {
        self.names
            .iter()
            .cloned()
            .zip(self.domains.iter().zip(point).map(|(domain, &place)| domain.value(place)))
            .collect()
    }

    pub(super) fn point(&self, config: &Config) -> Option<Point> {
        let places = self.names.iter().zip(&self.domains).map(|(name, domain)| domain.place(config.get(name)?));
        places.collect::<Option<Point>>().filter(|point| config.len() == point.len() && self.has(point))
    }

    pub(super) fn has(&self, point: &[f64]) -> bool {
        let number = |name: &str| {
            self.names.iter().position(|known| known == name).and_then(|at| self.domains[at].value(point[at]).as_f64())
        };
        self.rows
            .as_ref()
            .map_or_else(|| self.constraints.iter().all(|it| it.holds(number)), |rows| rows.1.contains(&key(point)))
    }

    pub(super) fn draw(&self, random: &mut SmallRng) -> Option<Point> {
        match &self.rows {
            Some((rows, _)) => rows.choose(random).cloned(),
            None => {
                let draws =
                    (0..DRAWS_MAX).map(|_| Point::from_iter(self.domains.iter().map(|domain| domain.draw(random))));
                draws.into_iter().find(|point| self.has(point))
            }
        }
    }

    /// The same for a `config` whose numbers may be outside their domains.
    pub(super) fn nearest_to(&self, config: &Config) -> Option<Point> {
        let place = |(name, domain): (&String, &Domain)| match (domain, config.get(name)?) {
            (Domain::Listed(values), value) if !domain.is_choice() => {
                let gap = |known: &&Value| (known.as_f64().unwrap_or(0.0) - value.as_f64().unwrap_or(0.0)).abs();
                domain.place(values.iter().min_by(|a, b| gap(a).total_cmp(&gap(b)))?)
            }
            (Domain::Listed(_), value) => domain.place(value),
            (_, value) => Some(domain.place_of(value.as_f64()?)),
        };
        self.nearest(&self.names.iter().zip(&self.domains).map(place).collect::<Option<Point>>()?)
    }

    /// Its point that is nearest to any `places`, unless a constraint rules that out.
    pub(super) fn nearest(&self, places: &[f64]) -> Option<Point> {
        let point = Point::from_iter(self.domains.iter().zip(places).map(|(domain, &place)| domain.nearest(place)));
        if self.has(&point) {
            return Some(point);
        }
        self.rows.as_ref()?.0.iter().min_by(|a, b| distance(a, places).total_cmp(&distance(b, places))).cloned()
    }
}

/// Its square.
pub(super) fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}
