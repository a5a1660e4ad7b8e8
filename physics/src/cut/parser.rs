//! Builds a cut's syntax tree. Comparisons bind more tightly than `&`, so they need no brackets.

use std::ops::Range;

use super::lexer::{Token, tokens};
use crate::SyntaxError;

const NESTING_MAX: usize = 64;
const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

#[derive(Debug, Clone)]
pub(super) struct Node<'a> {
    pub syntax: Syntax<'a>,
    pub span: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) enum Syntax<'a> {
    /// Never a symbol or the end.
    Atom(Token<'a>),
    /// A number with the name that follows it, as in `250 MeV`.
    Measure(f64, &'a str),
    Call(&'a str, Vec<Node<'a>>),
    Negate(Box<Node<'a>>),
    /// Operands with `+ - * /` or `**` between them, from left to right.
    Arithmetic(Vec<Node<'a>>, Vec<&'static str>),
    /// Operands with comparisons between them, as in `1 < x < 2`.
    Comparison(Vec<Node<'a>>, Vec<&'static str>),
    Not(Box<Node<'a>>),
    All(Vec<Node<'a>>),
    Any(Vec<Node<'a>>),
}

pub(super) fn parse(text: &str) -> Result<Node<'_>, SyntaxError> {
    let mut parser = Parser { text, tokens: tokens(text)?, at: 0, depth: 0 };
    let node = parser.any()?;
    match parser.peek() {
        Token::End => Ok(node),
        Token::Symbol(",") => Err(parser.error("join conditions with &, and write decimals with a point")),
        Token::Symbol(")") => Err(parser.error("this bracket was never opened")),
        _ => Err(parser.error("expected an operator, such as & or >, before this")),
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    at: usize,
    depth: usize,
}

type Parsed<'a> = Result<Node<'a>, SyntaxError>;

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.at].0
    }

    fn error(&self, message: &str) -> SyntaxError {
        SyntaxError::new(self.text, self.tokens[self.at].1.clone(), message)
    }

    fn eat(&mut self, symbols: &[&str]) -> Option<&'static str> {
        let Token::Symbol(symbol) = self.peek() else { return None };
        symbols.contains(&symbol).then(|| self.at += 1)?;
        Some(symbol)
    }

    /// A node that runs from token `first` to the last one read.
    fn node(&self, first: usize, syntax: Syntax<'a>) -> Node<'a> {
        Node { syntax, span: self.tokens[first].1.start..self.tokens[self.at - 1].1.end }
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        if self.depth == NESTING_MAX {
            return Err(self.error(&format!("a cut has at most {NESTING_MAX} levels")));
        }
        self.depth += 1;
        let node = rule(self);
        self.depth -= 1;
        node
    }

    fn chain(
        &mut self,
        symbols: &[&str],
        operand: fn(&mut Self) -> Parsed<'a>,
        join: fn(Vec<Node<'a>>, Vec<&'static str>) -> Syntax<'a>,
    ) -> Parsed<'a> {
        let first = self.at;
        let (mut operands, mut between) = (vec![operand(self)?], Vec::new());
        while let Some(symbol) = self.eat(symbols) {
            between.push(symbol);
            operands.push(operand(self)?);
        }
        Ok(if between.is_empty() { operands.remove(0) } else { self.node(first, join(operands, between)) })
    }

    fn any(&mut self) -> Parsed<'a> {
        self.chain(&["|"], Self::all, |operands, _| Syntax::Any(operands))
    }

    fn all(&mut self) -> Parsed<'a> {
        self.chain(&["&"], Self::not, |operands, _| Syntax::All(operands))
    }

    fn not(&mut self) -> Parsed<'a> {
        let first = self.at;
        if self.eat(&["~"]).is_none() {
            return self.chain(&COMPARISONS, Self::sum, Syntax::Comparison);
        }
        let operand = self.nested(Self::not)?;
        Ok(self.node(first, Syntax::Not(Box::new(operand))))
    }

    fn sum(&mut self) -> Parsed<'a> {
        self.chain(&["+", "-"], Self::product, Syntax::Arithmetic)
    }

    fn product(&mut self) -> Parsed<'a> {
        self.chain(&["*", "/"], Self::signed, Syntax::Arithmetic)
    }

    fn signed(&mut self) -> Parsed<'a> {
        let first = self.at;
        if let Some(sign) = self.eat(&["-", "+"]) {
            let operand = self.nested(Self::signed)?;
            return Ok(if sign == "+" { operand } else { self.node(first, Syntax::Negate(Box::new(operand))) });
        }
        let base = self.atom()?;
        if self.eat(&["**"]).is_none() {
            return Ok(base);
        }
        let exponent = self.nested(Self::signed)?;
        let power = |base| self.node(first, Syntax::Arithmetic(vec![base, exponent], vec!["**"]));
        Ok(match (self.tokens[first].0, &base.syntax) {
            // In `2 GeV^2`, only the unit is squared.
            (Token::Number(number), &Syntax::Measure(_, unit)) => {
                let number = Node { syntax: Syntax::Atom(Token::Number(number)), span: base.span.clone() };
                let unit = power(Node { syntax: Syntax::Measure(1.0, unit), ..base });
                self.node(first, Syntax::Arithmetic(vec![number, unit], vec!["*"]))
            }
            _ => power(base),
        })
    }

    fn atom(&mut self) -> Parsed<'a> {
        let (first, token) = (self.at, self.peek());
        if matches!(token, Token::End | Token::Symbol(_)) && token != Token::Symbol("(") {
            return Err(self.error("expected a number, a functor or a column here"));
        }
        self.at += 1;
        let syntax = match (token, self.peek()) {
            (Token::Symbol(_), _) => {
                let inner = self.nested(Self::any)?;
                self.close(first)?;
                return Ok(inner);
            }
            (Token::Number(number), Token::Name(unit)) => {
                self.at += 1;
                self.skip_speed_of_light();
                Syntax::Measure(number, unit)
            }
            (Token::Name(function), Token::Symbol("(")) => {
                self.at += 1;
                let mut arguments = Vec::new();
                while self.peek() != Token::Symbol(")") && (arguments.is_empty() || self.eat(&[","]).is_some()) {
                    arguments.push(self.nested(Self::any)?);
                }
                self.close(first + 1)?;
                Syntax::Call(function, arguments)
            }
            _ => Syntax::Atom(token),
        };
        Ok(self.node(first, syntax))
    }

    /// Momenta are often written in `GeV/c` and masses in `GeV/c^2`, where c is 1.
    fn skip_speed_of_light(&mut self) {
        use Token::{Name, Number, Symbol};
        self.at += match self.tokens[self.at..] {
            [(Symbol("/"), _), (Name("c"), _), (Symbol("**"), _), (Number(2.0), _), ..] => 4,
            [(Symbol("/"), _), (Name("c" | "c2" | "c²"), _), ..] => 2,
            _ => 0,
        };
    }

    fn close(&mut self, opening: usize) -> Result<(), SyntaxError> {
        match self.peek() {
            Token::End => {
                Err(SyntaxError::new(self.text, self.tokens[opening].1.clone(), "this bracket is never closed"))
            }
            _ => self.eat(&[")"]).map(drop).ok_or_else(|| self.error("expected ) or an operator before this")),
        }
    }
}
