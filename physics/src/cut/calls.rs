//! The functions of the cut language.

use std::ops::Range;

use super::compile::{Compiled, Compiler, Value};
use super::focus::{self, Focus, joint_mass};
use super::lexer::Token;
use super::parser::{Node, Syntax};
use super::{Binary, Number, Unary, functor};
use crate::error::nearest;

/// Each function beyond arithmetic, and how it is written.
const USAGES: [(&[&str], &str); 11] = [
    (&["ADMASS", "DMASS", "ADAMASS", "DAMASS"], "'D0'"),
    (&["CHILD", "ACHILD"], "1, PT"),
    (&["SUM", "MIN", "MAX", "ASUM", "AMINCHILD", "AMAXCHILD"], "PT"),
    (&["SUMTREE", "MINTREE", "MAXTREE"], "PT"),
    (&["MASS", "M", "AM"], "1, 2"),
    (&["WM", "AWM"], "'pi+', 'pi-'"),
    (&["WITH"], "1, 'p+', M"),
    (&["ANGLE"], "1, 2"),
    (&["ALV"], "1, 2"),
    (&["COSHEL"], "1"),
    (&["in_range"], "low, value, high"),
];

type Span = Range<usize>;

impl<'a> Compiler<'a> {
    pub fn call(&mut self, name: &str, arguments: &[Node], span: &Span) -> Compiled<Value> {
        let name = name.strip_prefix("F.").unwrap_or(name);
        self.refuse_vertex_functor(name, span)?;
        let unary = functor::UNARY.iter().find(|(known, _)| *known == name);
        let binary = functor::BINARY.iter().find(|(known, _)| *known == name);
        let of = |number, power| Value { number, power: Some(power), span: span.clone() };
        let value = match (name, unary, binary, arguments) {
            (_, Some(&(_, op)), _, [operand]) => self.value(operand).and_then(|value| self.unary(op, value, span))?,
            (_, _, Some(&(_, op)), [left, right]) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.binary(op, left, right)?
            }
            (_, Some(_), ..) => return self.error(span, format!("{name} takes one argument")),
            (_, _, Some(_), _) => return self.error(span, format!("{name} takes two arguments")),
            ("DMASS" | "DAMASS" | "ADMASS" | "ADAMASS", _, _, [from]) => {
                let ((number, power), centre) = (self.name("M", span)?, self.mass(from)?);
                let difference = self.binary(Binary::Subtract, Value { number, power, span: span.clone() }, centre)?;
                if name.starts_with('A') { self.unary(Unary::Abs, difference, span)? } else { difference }
            }
            ("CHILD" | "ACHILD", _, _, [_, _, ..]) => self.on_child(name, arguments, span, Self::value_or_indicator)?,
            ("WITH", _, _, [_, _, _]) => self.on_child(name, arguments, span, Self::value_or_indicator)?,
            ("SUM" | "ASUM" | "SUMTREE", _, _, [operand]) => self.over(Binary::Add, name, operand, span)?,
            ("MIN" | "AMINCHILD" | "MINTREE", _, _, [operand]) => self.over(Binary::Min, name, operand, span)?,
            ("MAX" | "AMAXCHILD" | "MAXTREE", _, _, [operand]) => self.over(Binary::Max, name, operand, span)?,
            ("MASS" | "M" | "AM", _, _, [_, ..]) => {
                let nodes = arguments.iter().map(|argument| self.descendant(argument)).collect::<Compiled<Vec<_>>>()?;
                of(joint_mass(&nodes).or_else(|problem| self.error(span, problem))?, 1)
            }
            ("WM" | "AWM", _, _, [_, ..]) => of(self.wrong_mass(arguments, span)?, 1),
            ("ANGLE" | "ALV", _, _, [first, second]) => {
                let angle = Number::Opening(Box::new([self.descendant(first)?.part, self.descendant(second)?.part]));
                of(if name == "ALV" { angle.unary(Unary::Cos) } else { angle }, 0)
            }
            ("COSHEL", _, _, [daughter]) => {
                let focus::Node { part, ancestors: [mother, grandmother], .. } = self.descendant(daughter)?;
                if grandmother.is_empty() && !self.is_on_head {
                    let way_out = "put it in the cut of the decay's head, and name the daughter, as in COSHEL('K+')";
                    return self.error(span, format!("a helicity angle needs the resonance's mother too; {way_out}"));
                }
                of(Number::Helicity(Box::new([part, mother, grandmother])), 0)
            }
            _ => return self.error(span, misuse(name)),
        };
        Ok(Value { span: span.clone(), ..value })
    }

    /// A particle's name in quotes, or an expression.
    fn mass(&mut self, node: &Node) -> Compiled<Value> {
        let Syntax::Atom(Token::Quoted(name)) = node.syntax else { return self.value(node) };
        Ok(Value {
            number: Number::Constant(self.particle(name, &node.span)?.mass()),
            power: Some(1),
            span: node.span.clone(),
        })
    }

    fn hypothesis(&mut self, node: &Node) -> Compiled<f64> {
        match self.mass(node)? {
            Value { number: Number::Constant(mass @ 0.0..), power: Some(1), .. } => Ok(mass),
            _ => self.error(&node.span, "write a particle in quotes, such as 'p+', or a mass with its unit"),
        }
    }

    fn mother(&self, span: &Span) -> Compiled<focus::Node<'a>> {
        match &self.focus {
            Focus::Particle(node) if !node.decay.is_track() => Ok(node.clone()),
            _ => self.error(span, "only a particle with daughters has this; put it in that particle's cut"),
        }
    }

    fn descendant(&mut self, reference: &Node) -> Compiled<focus::Node<'a>> {
        let Syntax::Atom(token) = reference.syntax else {
            return self.error(&reference.span, "write a daughter's number, its name, or its particle in quotes");
        };
        let node = self.mother(&reference.span)?.find(token).or_else(|problem| self.error(&reference.span, problem))?;
        self.remarks.named.push(node.place);
        Ok(node)
    }

    fn focused<T>(&mut self, focus: Focus<'a>, compile: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        let outer = std::mem::replace(&mut self.focus, focus);
        let compiled = compile(self);
        self.focus = outer;
        compiled
    }

    /// Compiles the expression of a `CHILD` or a `WITH`, with the focus that its other arguments set.
    pub fn on_child<T>(
        &mut self,
        name: &str,
        arguments: &[Node],
        span: &Span,
        compile: impl FnOnce(&mut Self, &Node) -> Compiled<T>,
    ) -> Compiled<T> {
        let is_number = |node: &Node| matches!(node.syntax, Syntax::Atom(Token::Number(_)));
        let (path, inner) = match arguments {
            [track, hypothesis, inner] if name.ends_with("WITH") => {
                let (&[(track, _)], mass) = (&self.descendant(track)?.part[..], self.hypothesis(hypothesis)?) else {
                    return self.error(&track.span, "only a track can take another hypothesis; name one of its own");
                };
                let focus = Focus::Particle(self.mother(span)?.with_mass(track, mass));
                return self.focused(focus, |compiler| compile(compiler, inner));
            }
            // LoKi has the expression first, and ThOr has it last.
            [inner, path @ .., last] if is_number(last) && !is_number(inner) => (&arguments[1..=path.len() + 1], inner),
            [path @ .., inner] if name.ends_with("CHILD") && !path.is_empty() => (path, inner),
            _ => return self.error(span, "this is a number, not a condition; compare it, as in PT > 250 MeV"),
        };
        self.focused(self.focus.clone(), |compiler| {
            path.iter()
                .try_for_each(|step| compiler.descendant(step).map(|node| compiler.focus = Focus::Particle(node)))?;
            compile(compiler, inner)
        })
    }

    /// Joins the values of `operand` for each daughter, for each track of a tree, or for each track of an event.
    fn over(&mut self, op: Binary, name: &str, operand: &Node, span: &Span) -> Compiled<Value> {
        if matches!(self.focus, Focus::Event) {
            let each = self.focused(Focus::EachTrack, |compiler| compiler.value_or_indicator(operand))?;
            return Ok(Value { number: Number::OverTracks(op, Box::new(each.number)), ..each });
        }
        let mother = self.mother(span)?;
        let mut nodes = if name.ends_with("TREE") { mother.descendants() } else { mother.daughters() };
        nodes.retain(|node| node.decay.is_track() || !name.ends_with("TREE"));
        let mut joined = None;
        for node in nodes {
            let value = self.focused(Focus::Particle(node), |compiler| compiler.value_or_indicator(operand))?;
            joined = Some(if let Some(before) = joined { self.binary(op, before, value)? } else { value });
        }
        Ok(joined.expect("a mother has daughters"))
    }

    fn wrong_mass(&mut self, hypotheses: &[Node], span: &Span) -> Compiled<Number> {
        let mut mother = self.mother(span)?;
        if hypotheses.len() != mother.part.len() {
            let (particle, tracks) = (mother.decay.particle, mother.part.len());
            return self
                .error(span, format!("{particle} has {tracks} tracks; give a hypothesis for each, in their order"));
        }
        self.remarks.named.extend(mother.descendants().iter().map(|node| node.place));
        for ((_, mass), hypothesis) in mother.part.iter_mut().zip(hypotheses) {
            *mass = self.hypothesis(hypothesis)?;
        }
        Ok(joint_mass(&[mother]).expect("its tracks differ"))
    }
}

fn misuse(name: &str) -> String {
    if let Some((_, arguments)) = USAGES.iter().find(|(names, _)| names.contains(&name)) {
        return format!("write it as {name}({arguments})");
    }
    let arithmetic = functor::UNARY.iter().map(|op| op.0).chain(functor::BINARY.iter().map(|op| op.0));
    let all = arithmetic.clone().chain(USAGES.iter().flat_map(|(names, _)| names.iter().copied()));
    match nearest(name, all.map(|name| (name, name))) {
        Some(name) => format!("unknown function; did you mean {name}?"),
        None => format!(
            "unknown function; there are {}",
            Vec::from_iter(arithmetic.chain(USAGES.map(|(names, _)| names[0]))).join(", ")
        ),
    }
}
