//! Gives a syntax tree its meaning: resolves names, checks units, and reduces comparisons to intervals.

use std::ops::Range;

use super::focus::Focus;
use super::lexer::Token;
use super::parser::{Node, Syntax, parse};
use super::{Binary, Clause, Interval, Number, Primitive, Test, Unary, functor};
use crate::descriptor::Places;
use crate::{Decay, Particle, SyntaxError, Units};

/// The stored columns that some selections read, as their cuts name them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Columns {
    /// Those with a value for each track.
    pub of_tracks: Vec<String>,
    /// Those with one for each event.
    pub of_events: Vec<String>,
}

/// What a cut is compiled for.
pub(crate) struct Scope<'a> {
    /// A particle as it is written, its place in the descriptor, and all the places. `None` for a whole event.
    pub subject: Option<(&'a Decay, usize, &'a Places)>,
    /// The input's units, which stored columns are in too.
    pub units: Units,
    /// The stored columns read so far. New ones are added.
    pub columns: &'a mut Columns,
}

/// What the planner must know of a cut, beyond its tests.
#[derive(Default)]
pub(crate) struct Remarks {
    /// The places in the descriptor of the descendants that it singles out.
    pub named: Vec<usize>,
    /// Its fault if it serves a conjugate too: a comparison of a stored PDG id with that of one charge.
    pub signed_id: Option<SyntaxError>,
}

/// An expression whose value is wanted. Its unit is MeV, or the input's if a stored column hides its power of energy
/// and it is not known that it `is_mass`.
pub(crate) fn compile_number(text: &str, scope: Scope, is_mass: bool) -> Result<Number, SyntaxError> {
    let mut compiler = Compiler::new(text, scope);
    let Value { number, power, .. } = compiler.value_or_indicator(&parse(text)?)?;
    Ok(if is_mass && power.is_none() { number.binary(Binary::Multiply, compiler.input_unit(1)) } else { number })
}

/// A mass such as `1.8 GeV`, in MeV.
pub(crate) fn constant_mass(text: &str) -> Result<f64, SyntaxError> {
    let scope = Scope { subject: None, units: Units::MeV, columns: &mut Columns::default() };
    match Compiler::new(text, scope).value(&parse(text)?)? {
        Value { number: Number::Constant(mass), power, .. }
            if mass.is_finite() && (power == Some(1) || mass == 0.0) =>
        {
            Ok(mass)
        }
        _ => Err(SyntaxError::new(text, 0..text.len(), "write a mass with its unit, as in 1820 MeV")),
    }
}

pub(crate) fn compile(text: &str, scope: Scope) -> Result<(Vec<Clause>, Remarks), SyntaxError> {
    fn clauses<'a>(node: Node<'a>, into: &mut Vec<Node<'a>>) {
        match node.syntax {
            Syntax::All(operands) => operands.into_iter().for_each(|operand| clauses(operand, into)),
            _ => into.push(node),
        }
    }
    let (mut nodes, mut compiler) = (Vec::new(), Compiler::new(text, scope));
    clauses(parse(text)?, &mut nodes);
    let clause = |node: &Node| {
        let text = text[node.span.clone()].split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Clause { text, test: compiler.test(node, false)? })
    };
    Ok((nodes.iter().map(clause).collect::<Compiled<_>>()?, compiler.remarks))
}

/// A number with its power of energy. That is unknown once a stored column takes part; the number is then in the
/// input's units, and is converted when it meets one whose power is known.
#[derive(Clone)]
pub(super) struct Value {
    pub number: Number,
    pub power: Option<i32>,
    pub span: Range<usize>,
}

/// A sum over daughters repeats its operand, and such sums can be nested. This bounds what they grow to.
const VALUES_MAX: usize = 20_000;

pub(super) struct Compiler<'a> {
    text: &'a str,
    /// What names are about, here in the expression.
    pub focus: Focus<'a>,
    units: Units,
    columns: &'a mut Columns,
    values: usize,
    /// Whether the cut is on the head of the decay.
    pub is_on_head: bool,
    pub remarks: Remarks,
}

pub(super) type Compiled<T> = Result<T, SyntaxError>;

impl<'a> Compiler<'a> {
    fn new(text: &'a str, Scope { subject, units, columns }: Scope<'a>) -> Self {
        let focus = subject.map_or(Focus::Event, |(decay, place, places)| Focus::on(decay, place, places));
        let is_on_head = matches!(subject, Some((_, 0, _)));
        Self { text, focus, units, columns, values: 0, is_on_head, remarks: Remarks::default() }
    }

    pub fn error<T>(&self, span: &Range<usize>, message: impl Into<String>) -> Compiled<T> {
        Err(SyntaxError::new(self.text, span.clone(), message))
    }

    fn test(&mut self, node: &Node, negated: bool) -> Compiled<Test> {
        let join = |all: bool, mut tests: Vec<Test>| match &tests[..] {
            [_] => tests.remove(0),
            [Test::Within(a, low), Test::Within(b, high)] if all && a == b => {
                Test::Within(a.clone(), low.intersect(*high))
            }
            _ if all => Test::All(tests),
            _ => Test::Any(tests),
        };
        let (operands, signs) = match &node.syntax {
            Syntax::Not(operand) => return self.test(operand, !negated),
            Syntax::All(operands) | Syntax::Any(operands) => {
                let tests = operands.iter().map(|operand| self.test(operand, negated)).collect::<Compiled<_>>()?;
                return Ok(join(matches!(node.syntax, Syntax::All(_)) != negated, tests));
            }
            Syntax::Atom(Token::Name("ALL" | "F.ALL")) => return Ok(join(!negated, Vec::new())),
            Syntax::Comparison(operands, signs) => (operands, &signs[..]),
            Syntax::Call("in_range" | "F.math.in_range", operands) if operands.len() == 3 => {
                (operands, &["<=", "<="][..])
            }
            Syntax::Call("in_range", _) => return self.error(&node.span, "write in_range(low, value, high)"),
            _ => {
                // A flag in the input is a condition by itself, and so is a daughter's condition.
                let value = self.value(node)?;
                if let Number::Indicator(_) = value.number
                    && let Syntax::Call(name, arguments) = &node.syntax
                {
                    return self.on_child(name, arguments, &node.span, |compiler, inner| compiler.test(inner, negated));
                }
                let is_stored = |primitive| matches!(primitive, Primitive::Stored(_) | Primitive::OfEvent(_));
                if !matches!((&value.number, value.power), (&(Number::Primitive(p) | Number::Of(_, p)), None) if is_stored(p))
                {
                    return self.error(&node.span, "this is a number, not a condition; compare it, as in PT > 250 MeV");
                }
                return Ok(compare(value.number, "!=", Number::Constant(0.0), negated));
            }
        };
        let values = operands.iter().map(|operand| self.value(operand)).collect::<Compiled<Vec<_>>>()?;
        if let (["==" | "!="], [left, right]) = (signs, &values[..])
            && (self.is_signed_id(left, right) || self.is_signed_id(right, left))
        {
            let problem = "this cut serves the antiparticle too, whose id has the other sign; compare with ID, or put abs() round the column";
            self.remarks.signed_id = self.error::<()>(&node.span, problem).err();
        }
        let mut tests = Vec::new();
        for (pair, sign) in values.windows(2).zip(signs) {
            let (left, right, _) = self.align(pair[0].clone(), pair[1].clone())?;
            tests.push(compare(left, sign, right, negated));
        }
        match join(!negated, tests) {
            Test::Within(_, Interval { low, high }) if low > high && signs.len() > 1 => {
                self.error(&node.span, "this range is empty; put the lower bound first")
            }
            test => Ok(test),
        }
    }

    /// Whether `column` holds PDG ids, and `id` is written out and differs from its antiparticle's.
    fn is_signed_id(&self, column: &Value, id: &Value) -> bool {
        let name = match column.number {
            Number::Primitive(Primitive::Stored(at)) | Number::Of(_, Primitive::Stored(at)) => {
                &self.columns.of_tracks[at]
            }
            Number::Primitive(Primitive::OfEvent(at)) => &self.columns.of_events[at],
            _ => return false,
        };
        let written = self.text[id.span.clone()].trim();
        let particle = match written.parse() {
            Ok(id) if name.to_uppercase().ends_with("ID") => Particle::with_id(id),
            _ => written
                .strip_prefix(['\'', '"'])
                .and_then(|name| Particle::named(name.trim_end_matches(['\'', '"'])).ok()),
        };
        particle.is_some_and(|particle| particle != particle.conjugate())
    }

    pub fn value(&mut self, node: &Node) -> Compiled<Value> {
        let span = &node.span;
        self.values += 1;
        if self.values > VALUES_MAX {
            return self.error(span, format!("this grows to over {VALUES_MAX} terms; nest fewer sums"));
        }
        let (number, power) = match &node.syntax {
            &Syntax::Atom(Token::Number(number)) => (Number::Constant(number), Some(0)),
            Syntax::Atom(Token::Name(name)) => self.name(name, span)?,
            Syntax::Atom(Token::Column(name)) => (self.stored(name), None),
            Syntax::Atom(Token::Quoted(name)) => (Number::Constant(self.particle(name, span)?.id().into()), Some(0)),
            Syntax::Measure(number, unit) => match functor::unit(unit) {
                Some((size, power)) => (Number::Constant(number * size), Some(power)),
                None => {
                    let known = "use MeV, GeV or mrad, or no unit for a stored column";
                    return self.error(span, format!("unknown unit {unit}; {known}"));
                }
            },
            Syntax::Negate(operand) => {
                return self.value(operand).and_then(|value| self.unary(Unary::Negate, value, span));
            }
            Syntax::Call(name, arguments) => return self.call(name, arguments, span),
            Syntax::Arithmetic(operands, signs) => {
                let mut value = self.value(&operands[0])?;
                for (operand, sign) in operands[1..].iter().zip(signs) {
                    let op = match *sign {
                        "+" => Binary::Add,
                        "-" => Binary::Subtract,
                        "*" => Binary::Multiply,
                        "/" => Binary::Divide,
                        _ => Binary::Power,
                    };
                    let right = self.value(operand)?;
                    value = self.binary(op, value, right)?;
                }
                return Ok(value);
            }
            _ => return self.error(span, "this is a condition, but a number is needed here"),
        };
        Ok(Value { number, power, span: span.clone() })
    }

    pub fn particle(&self, name: &str, span: &Range<usize>) -> Compiled<Particle> {
        Particle::named(name).or_else(|message| self.error(span, message))
    }

    /// A condition counts as 1 where it holds, and else as 0.
    pub fn value_or_indicator(&mut self, node: &Node) -> Compiled<Value> {
        match node.syntax {
            Syntax::Not(_) | Syntax::All(_) | Syntax::Any(_) | Syntax::Comparison(..) | Syntax::Call("in_range", _) => {
                let number = Number::Indicator(Box::new(self.test(node, false)?));
                Ok(Value { number, power: Some(0), span: node.span.clone() })
            }
            _ => self.value(node),
        }
    }

    pub fn name(&mut self, name: &str, span: &Range<usize>) -> Compiled<(Number, Option<i32>)> {
        let functor = name.strip_prefix("F.").unwrap_or(name);
        if let Some((size, power)) = functor::unit(name) {
            return Ok((Number::Constant(size), Some(power)));
        }
        if let Some((number, power)) =
            self.focus.functor(functor, &mut self.remarks.named).or_else(|problem| self.error(span, problem))?
        {
            return Ok((number, Some(power)));
        }
        self.refuse_vertex_functor(functor, span)?;
        match functor::identification_column(functor) {
            Some(_) if !self.focus.is_track() => {
                self.error(span, format!("only a track has this; cut on the daughters, or write MIN({name})"))
            }
            Some(column) => Ok((self.stored(&column), Some(0))),
            None => Ok((self.stored(name), functor::is_identification(name).then_some(0))),
        }
    }

    pub fn refuse_vertex_functor(&self, name: &str, span: &Range<usize>) -> Compiled<()> {
        if functor::needs_vertices(name) {
            let way_out = format!("cut on a stored column instead, such as ipChi2 > 9, or `{name}` in backticks");
            return self.error(span, format!("{name} needs a vertex fit, which momenta cannot give; {way_out}"));
        }
        Ok(())
    }

    /// A track's column, or for anything else its event's.
    fn stored(&mut self, column: &str) -> Number {
        let index = |columns: &mut Vec<String>| {
            columns.iter().position(|known| known == column).unwrap_or_else(|| {
                columns.push(column.to_owned());
                columns.len() - 1
            })
        };
        match self.focus.is_track() {
            true => self.focus.load(Primitive::Stored(index(&mut self.columns.of_tracks))),
            false => Number::Primitive(Primitive::OfEvent(index(&mut self.columns.of_events))),
        }
    }

    pub fn unary(&self, op: Unary, Value { number, power, .. }: Value, span: &Range<usize>) -> Compiled<Value> {
        let power = match (op, power) {
            (Unary::Negate | Unary::Abs, _) | (Unary::Sqrt, None) => power,
            (Unary::Sqrt, Some(power)) if power % 2 == 0 => Some(power / 2),
            (_, None | Some(0)) => Some(0),
            _ => return self.error(span, "this needs a pure number; divide by a unit, as in log(PT / GeV)"),
        };
        Ok(Value { number: number.unary(op), power, span: span.clone() })
    }

    pub fn binary(&self, op: Binary, left: Value, right: Value) -> Compiled<Value> {
        let span = left.span.start..right.span.end.max(left.span.end);
        let (left, right, power) = match (op, left.power, right.power, &right.number) {
            (Binary::Add | Binary::Subtract | Binary::Min | Binary::Max, ..) => self.align(left, right)?,
            (Binary::Atan2, ..) => self.align(left, right).map(|(left, right, _)| (left, right, Some(0)))?,
            (Binary::Multiply, Some(a), Some(b), _) => (left.number, right.number, Some(a.saturating_add(b))),
            (Binary::Divide, Some(a), Some(b), _) => (left.number, right.number, Some(a.saturating_sub(b))),
            (Binary::Multiply | Binary::Divide, ..) => (self.in_input_units(left), self.in_input_units(right), None),
            (_, None | Some(0), None | Some(0), _) => (left.number, right.number, left.power),
            (_, Some(power), Some(0), &Number::Constant(exponent)) if (f64::from(power) * exponent).fract() == 0.0 => {
                (left.number, right.number, Some((f64::from(power) * exponent) as i32))
            }
            _ => return self.error(&span, "this power has no unit; divide by one first, as in (PT / GeV) ** 1.5"),
        };
        Ok(Value { number: left.binary(op, right), power, span })
    }

    fn input_unit(&self, power: i32) -> Number {
        Number::Constant(libm::pow(self.units.mev(), power.into()))
    }

    fn in_input_units(&self, value: Value) -> Number {
        value.number.binary(Binary::Divide, self.input_unit(value.power.unwrap_or(0)))
    }

    /// Brings two values that are added or compared to one unit, and returns its power.
    fn align(&self, left: Value, right: Value) -> Compiled<(Number, Number, Option<i32>)> {
        let zero = Number::Constant(0.0);
        let power = match (left.power, right.power) {
            // A plain constant says nothing of a stored column's unit.
            (None, None | Some(0)) | (Some(0), None) => return Ok((left.number, right.number, None)),
            (None, Some(power)) | (Some(power), None) => power,
            (Some(a), Some(b)) if a == b || right.number == zero => a,
            (Some(_), Some(b)) if left.number == zero => b,
            (Some(a), Some(b)) => {
                let (odd, power) = if a == 0 { (&left, b) } else { (&right, a) };
                let text = &self.text[odd.span.clone()];
                return self.error(
                    &odd.span,
                    match (&odd.number, odd.power, power) {
                        (Number::Constant(_), Some(0), 1) => {
                            format!("this needs its unit; write {text} MeV or {text} GeV")
                        }
                        _ => format!("the units differ: one side is in MeV^{a}, the other in MeV^{b}"),
                    },
                );
            }
        };
        let in_mev = |value: Value| match value.power {
            None => value.number.binary(Binary::Multiply, self.input_unit(power)),
            Some(_) => value.number,
        };
        Ok((in_mev(left), in_mev(right), Some(power)))
    }
}

fn compare(left: Number, sign: &str, right: Number, negated: bool) -> Test {
    // Which of "less", "equal" and "greater" pass.
    let passes =
        ['<', '=', '>'].map(|outcome| (if sign == "!=" { outcome != '=' } else { sign.contains(outcome) }) != negated);
    let (number, bound, [less, equal, greater]) = match (left, right) {
        (number, Number::Constant(bound)) => (number, bound, passes),
        (Number::Constant(bound), number) => (number, bound, [passes[2], passes[1], passes[0]]),
        (left, right) => (left.binary(Binary::Subtract, right), 0.0, passes),
    };
    let within = |low: f64, high: f64| match &number {
        // Testing the square spares a root for every track.
        Number::Unary(Unary::Magnitude, square) => Test::Within((**square).clone(), Interval { low, high }.squared()),
        _ => Test::Within(number.clone(), Interval { low, high }),
    };
    let Interval { low: lowest, high: highest } = Interval::ALL;
    match (less, equal, greater) {
        (true, false, true) => Test::Any(vec![within(lowest, bound.next_down()), within(bound.next_up(), highest)]),
        (true, ..) => within(lowest, if equal { bound } else { bound.next_down() }),
        (_, _, true) => within(if equal { bound } else { bound.next_up() }, highest),
        _ => within(bound, bound),
    }
}
