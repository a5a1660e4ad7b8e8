//! The cut language: text, to a syntax tree, to tests on intervals, to the rows that pass.

mod calls;
mod compile;
mod dense;
mod eval;
mod focus;
mod functor;
mod lexer;
mod parser;
mod subject;

pub use compile::Columns;
pub(crate) use compile::{Remarks, Scope, compile, compile_number, constant_mass};
pub(crate) use dense::{Real, TrackSet, bits_within};
pub(crate) use functor::quantity;
pub use functor::{functor_like, is_identification};
pub(crate) use subject::{Combinations, Subject, Tracks};

/// A closed interval. A strict bound is the next number inside, which is exact.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline]
    pub fn contains(self, value: f64) -> bool {
        (self.low <= value) & (value <= self.high)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// Exactly the numbers whose root, with negative ones taken as zero, lies in this interval.
    pub fn squared(self) -> Self {
        if self.high < 0.0 {
            return Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        }
        let (mut low, mut high) = (self.low * self.low, self.high * self.high);
        while low.sqrt() < self.low {
            low = low.next_up();
        }
        while low > 0.0 && low.next_down().sqrt() >= self.low && self.low > 0.0 {
            low = low.next_down();
        }
        while high.sqrt() > self.high {
            high = high.next_down();
        }
        while high < f64::INFINITY && high.next_up().sqrt() <= self.high {
            high = high.next_up();
        }
        Self { low: if self.low > 0.0 { low } else { f64::NEG_INFINITY }, high }
    }

    /// The bounds of exactly the single-precision numbers in this interval.
    pub fn narrowed(self) -> (f32, f32) {
        let (low, high) = (self.low as f32, self.high as f32);
        (
            if f64::from(low) < self.low { low.next_up() } else { low },
            if f64::from(high) > self.high { high.next_down() } else { high },
        )
    }
}

/// What a particle is asked for directly. Everything else is computed from these.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Primitive {
    /// px, py, pz or E.
    Component(usize),
    PtSquared,
    PSquared,
    MassSquared,
    Eta,
    Phi,
    /// The sign of a track's charge, where no hypothesis fixes it.
    Charge,
    /// An index into the columns of tracks.
    Stored(usize),
    /// An index into the columns of events.
    OfEvent(usize),
    TracksInEvent,
}

/// Some of the tracks of a combination: each one's place in it, and the mass that it is taken to have.
pub(crate) type Part = Vec<(usize, f64)>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Unary {
    Negate,
    Abs,
    Sqrt,
    /// The root of a square that rounding may have left below zero.
    Magnitude,
    Log,
    Log10,
    Exp,
    Sin,
    Cos,
    Atanh,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Atan2,
}

/// A number for each particle.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Number {
    Constant(f64),
    Primitive(Primitive),
    Unary(Unary, Box<Number>),
    Binary(Binary, Box<[Number; 2]>),
    /// That of the sum of some of its tracks.
    Of(Part, Primitive),
    /// The angle between two parts.
    Opening(Box<[Part; 2]>),
    /// The cosine of the helicity angle of a part, given its mother and its grandmother. An empty one is the laboratory.
    Helicity(Box<[Part; 3]>),
    /// 1 if the test passes, else 0.
    Indicator(Box<Test>),
    /// The sum, the least or the greatest over the usable tracks of its event.
    OverTracks(Binary, Box<Number>),
}

/// A condition with its negations pushed into the intervals. So a NaN fails a comparison and its negation alike.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Test {
    Within(Number, Interval),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// One operand of a cut's outermost `&`, and so one line of the cut flow.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Clause {
    pub text: String,
    pub test: Test,
}

impl Number {
    const MASS_SQUARED: Self = Self::Primitive(Primitive::MassSquared);

    /// `op` of this number, worked out now if it is a constant.
    fn unary(self, op: Unary) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(op.apply(value)),
            operand => Self::Unary(op, Box::new(operand)),
        }
    }

    fn binary(self, op: Binary, right: Self) -> Self {
        match (self, right) {
            (Self::Constant(left), Self::Constant(right)) => Self::Constant(op.apply(left, right)),
            (left, Self::Constant(1.0)) if matches!(op, Binary::Multiply | Binary::Divide) => left,
            (left, right) => Self::Binary(op, Box::new([left, right])),
        }
    }

    /// Roughly the masses at which this number lies in `interval`, if it is the mass or a distance from one.
    fn masses_within(&self, interval: Interval) -> Option<Interval> {
        match self {
            Self::Unary(Unary::Magnitude, operand) if **operand == Self::MASS_SQUARED => Some(interval),
            &Self::MASS_SQUARED => {
                Some(Interval { low: crate::momenta::mass(interval.low), high: crate::momenta::mass(interval.high) })
            }
            Self::Unary(Unary::Abs, operand) if interval.low <= 0.0 => {
                operand.masses_within(Interval { low: -interval.high, high: interval.high })
            }
            Self::Binary(Binary::Subtract, operands) => match &**operands {
                [mass, Self::Constant(centre)] => {
                    mass.masses_within(Interval { low: interval.low + centre, high: interval.high + centre })
                }
                _ => None,
            },
            _ => None,
        }
    }
}

impl Test {
    /// If this is a test on the mass alone: the masses that pass, to within rounding.
    pub fn mass_window(&self) -> Option<Interval> {
        match self {
            Self::Within(number, interval) => number.masses_within(*interval),
            Self::All(tests) => {
                tests.iter().try_fold(Interval::ALL, |all, test| Some(all.intersect(test.mass_window()?)))
            }
            Self::Any(_) => None,
        }
    }

    /// The values of `number` that can pass, as far as this tests that very number.
    pub fn bounds_of(&self, number: &Number) -> Interval {
        match (self, number) {
            (Self::Within(tested, interval), _) if tested == number => *interval,
            (Self::Within(tested, Interval { low, high }), Number::Unary(Unary::Magnitude, square))
                if *tested == **square =>
            {
                Interval { low: crate::momenta::mass(*low), high: crate::momenta::mass(*high) }
            }
            (Self::All(tests), _) => {
                tests.iter().fold(Interval::ALL, |all, test| all.intersect(test.bounds_of(number)))
            }
            _ => Interval::ALL,
        }
    }

    /// The least square of PT that passes, if that is all that this tests.
    pub fn pt_squared_min(&self) -> Option<f64> {
        let &Self::Within(Number::Primitive(Primitive::PtSquared), Interval { low, high: f64::INFINITY }) = self else {
            return None;
        };
        Some(low)
    }

    /// Exactly the squared masses that pass a test with this [`Test::mass_window`], unless that is too narrow to tell.
    pub fn squared_masses(&self, window: Interval) -> Option<Interval> {
        struct Square(f64);
        impl Subject for Square {
            fn load(&self, _: Primitive, rows: &[u32]) -> Vec<f64> {
                vec![self.0; rows.len()]
            }
        }
        let passes = |square: f64| {
            let mut rows = vec![0];
            self.retain(&Square(square), &mut rows);
            !rows.is_empty()
        };
        let inside = Some(window.low.max(0.0).midpoint(window.high.min(window.low.max(0.0) + 1e3)).powi(2))
            .filter(|&square| passes(square))?;
        // Positive numbers are in the order of their bits. Any negative square passes just as 0 does.
        let edge = |end: f64| {
            let (mut inside, mut outside) = (inside.to_bits(), end.to_bits());
            while inside.abs_diff(outside) > 1 {
                let middle = inside.midpoint(outside);
                *if passes(f64::from_bits(middle)) { &mut inside } else { &mut outside } = middle;
            }
            f64::from_bits(inside)
        };
        Some(Interval { low: if passes(0.0) { f64::NEG_INFINITY } else { edge(0.0) }, high: edge(f64::INFINITY) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn squared_and_narrowed_bounds_are_exact() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let low = random.f64() * 10f64.powi(random.i32(-3..7));
            let interval = Interval { low, high: low * (1.0 + random.f64()) };
            let squared = interval.squared();
            for edge in [squared.low, squared.high] {
                for value in [edge.next_down(), edge, edge.next_up()] {
                    assert_eq!(squared.contains(value), interval.contains(value.sqrt()), "{interval:?}");
                }
            }
            let (low, high) = interval.narrowed();
            for value in [low.next_down(), low, high, high.next_up()] {
                assert_eq!((low..=high).contains(&value), interval.contains(value.into()), "{interval:?}");
            }
        }
    }
}
