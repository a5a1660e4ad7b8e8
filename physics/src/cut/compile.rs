//! Gives a syntax tree its meaning: resolves names, checks units, and reduces comparisons to intervals.

use std::ops::Range;

use super::lexer::Token;
use super::parser::{Node, Syntax, parse};
use super::{Binary, Clause, Interval, Number, Primitive, Test, Unary, functor};
use crate::error::nearest;
use crate::{Decay, Particle, SyntaxError, Units};

/// What a cut is compiled for.
pub(crate) struct Scope<'a> {
    pub subject: &'a Decay,
    /// The input's units, which stored columns are in too.
    pub units: Units,
    /// The stored columns read so far. New ones are added.
    pub columns: &'a mut Vec<String>,
}

pub(crate) fn compile(text: &str, scope: Scope) -> Result<Vec<Clause>, SyntaxError> {
    fn clauses<'a>(node: Node<'a>, into: &mut Vec<Node<'a>>) {
        match node.syntax {
            Syntax::All(operands) => operands.into_iter().for_each(|operand| clauses(operand, into)),
            _ => into.push(node),
        }
    }
    let (mut nodes, mut compiler) = (Vec::new(), Compiler { text, scope });
    clauses(parse(text)?, &mut nodes);
    let clause = |node: &Node| {
        let text = text[node.span.clone()].split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Clause { text, test: compiler.test(node, false)? })
    };
    nodes.iter().map(clause).collect()
}

/// A number with its power of energy. That is unknown once a stored column takes part; the number is then in the
/// input's units, and is converted when it meets one whose power is known.
#[derive(Clone)]
struct Value {
    number: Number,
    power: Option<i32>,
    span: Range<usize>,
}

struct Compiler<'a> {
    text: &'a str,
    scope: Scope<'a>,
}

type Compiled<T> = Result<T, SyntaxError>;

impl Compiler<'_> {
    fn error<T>(&self, span: &Range<usize>, message: impl Into<String>) -> Compiled<T> {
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
                // A flag in the input is a condition by itself.
                let value = self.value(node)?;
                if !matches!((&value.number, value.power), (Number::Primitive(Primitive::Stored(_)), None)) {
                    return self.error(&node.span, "this is a number, not a condition; compare it, as in PT > 250 MeV");
                }
                return Ok(compare(value.number, "!=", Number::Constant(0.0), negated));
            }
        };
        let values = operands.iter().map(|operand| self.value(operand)).collect::<Compiled<Vec<_>>>()?;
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

    fn value(&mut self, node: &Node) -> Compiled<Value> {
        let span = &node.span;
        let (number, power) = match &node.syntax {
            &Syntax::Atom(Token::Number(number)) => (Number::Constant(number), Some(0)),
            Syntax::Atom(Token::Name(name)) => self.name(name, span)?,
            Syntax::Atom(Token::Column(name)) => (self.stored(name, span)?, None),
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

    fn particle(&self, name: &str, span: &Range<usize>) -> Compiled<Particle> {
        Particle::named(name).or_else(|message| self.error(span, message))
    }

    fn name(&mut self, name: &str, span: &Range<usize>) -> Compiled<(Number, Option<i32>)> {
        let functor = name.strip_prefix("F.").unwrap_or(name);
        if let Some((size, power)) = functor::unit(name) {
            return Ok((Number::Constant(size), Some(power)));
        }
        if let Some((number, power)) = functor::quantity(functor, self.scope.subject) {
            return Ok((number, Some(power)));
        }
        self.refuse_vertex_functor(functor, span)?;
        match functor::identification_column(functor) {
            Some(column) => Ok((self.stored(&column, span)?, Some(0))),
            None => Ok((self.stored(name, span)?, functor::is_identification(name).then_some(0))),
        }
    }

    fn refuse_vertex_functor(&self, name: &str, span: &Range<usize>) -> Compiled<()> {
        if functor::needs_vertices(name) {
            let way_out = "cut on a stored column of the tracks instead, such as ipChi2 > 9";
            return self.error(span, format!("{name} needs a vertex fit, which momenta cannot give; {way_out}"));
        }
        Ok(())
    }

    fn stored(&mut self, column: &str, span: &Range<usize>) -> Compiled<Number> {
        let Scope { subject, columns, .. } = &mut self.scope;
        if !subject.is_track() {
            let particle = subject.particle;
            let hint = nearest(column, ["M", "MASS", "P", "PT", "ETA", "PHI"].map(|name| (name, name)))
                .map_or("cut on its daughters instead".to_owned(), |name| format!("did you mean {name}?"));
            return self.error(span, format!("this is not a functor, and {particle} has no stored columns; {hint}"));
        }
        let index = columns.iter().position(|known| known == column).unwrap_or_else(|| {
            columns.push(column.to_owned());
            columns.len() - 1
        });
        Ok(Number::Primitive(Primitive::Stored(index)))
    }

    fn call(&mut self, name: &str, arguments: &[Node], span: &Range<usize>) -> Compiled<Value> {
        let name = name.strip_prefix("F.").unwrap_or(name);
        self.refuse_vertex_functor(name, span)?;
        let unary = functor::UNARY.iter().find(|(known, _)| *known == name);
        let binary = functor::BINARY.iter().find(|(known, _)| *known == name);
        match (name, unary, binary, arguments) {
            (_, Some(&(_, op)), _, [operand]) => self.value(operand).and_then(|value| self.unary(op, value, span)),
            (_, _, Some(&(_, op)), [left, right]) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                Ok(Value { span: span.clone(), ..self.binary(op, left, right)? })
            }
            ("DMASS" | "DAMASS" | "ADMASS" | "ADAMASS", _, _, [from]) => {
                let centre = match from.syntax {
                    Syntax::Atom(Token::Quoted(particle)) => {
                        let number = Number::Constant(self.particle(particle, &from.span)?.mass());
                        Value { number, power: Some(1), span: from.span.clone() }
                    }
                    _ => self.value(from)?,
                };
                let (number, power) = self.name("M", span)?;
                let difference = self.binary(Binary::Subtract, Value { number, power, span: span.clone() }, centre)?;
                let difference = Value { span: span.clone(), ..difference };
                if name.starts_with('A') { self.unary(Unary::Abs, difference, span) } else { Ok(difference) }
            }
            (_, Some(_), ..) | ("DMASS" | "DAMASS" | "ADMASS" | "ADAMASS", ..) => {
                self.error(span, format!("{name} takes one argument"))
            }
            (_, _, Some(_), _) => self.error(span, format!("{name} takes two arguments")),
            _ => {
                let names = functor::UNARY.iter().map(|op| op.0).chain(functor::BINARY.iter().map(|op| op.0));
                let names: Vec<_> = ["in_range", "ADMASS", "DMASS"].into_iter().chain(names).collect();
                let hint = match nearest(name, names.iter().map(|&name| (name, name))) {
                    Some(name) => format!("did you mean {name}?"),
                    None => format!("the functions are {}", names.join(", ")),
                };
                self.error(span, format!("unknown function; {hint}"))
            }
        }
    }

    fn unary(&self, op: Unary, Value { number, power, .. }: Value, span: &Range<usize>) -> Compiled<Value> {
        let power = match (op, power) {
            (Unary::Negate | Unary::Abs, _) | (Unary::Sqrt, None) => power,
            (Unary::Sqrt, Some(power)) if power % 2 == 0 => Some(power / 2),
            (_, None | Some(0)) => Some(0),
            _ => return self.error(span, "this needs a pure number; divide by a unit, as in log(PT / GeV)"),
        };
        Ok(Value { number: number.unary(op), power, span: span.clone() })
    }

    fn binary(&self, op: Binary, left: Value, right: Value) -> Compiled<Value> {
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
        Number::Constant(libm::pow(self.scope.units.mev(), power.into()))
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
