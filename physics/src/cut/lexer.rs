//! Splits a cut into tokens.

use std::ops::Range;

use crate::SyntaxError;

/// Bounds the depth of every tree that is built from a cut.
const TOKENS_MAX: usize = 2000;

/// Each spelling with its meaning, longest first.
#[rustfmt::skip]
const SYMBOLS: [(&str, &str); 26] = [
    ("&&", "&"), ("||", "|"), ("<=", "<="), (">=", ">="), ("==", "=="), ("!=", "!="), ("**", "**"),
    ("≤", "<="), ("≥", ">="), ("≠", "!="), ("−", "-"), ("!", "~"), ("^", "**"),
    ("&", "&"), ("|", "|"), ("~", "~"), ("<", "<"), (">", ">"), ("+", "+"), ("-", "-"), ("*", "*"), ("/", "/"),
    ("(", "("), (")", ")"), (",", ","), ("=", "="),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    /// A column's name between backticks.
    Column(&'a str),
    Quoted(&'a str),
    Symbol(&'static str),
    End,
}

pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, SyntaxError> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let error = |length: usize, message: &str| SyntaxError::new(text, start..start + length, message);
        if tokens.len() == TOKENS_MAX {
            return Err(error(first.len_utf8(), &format!("a cut has at most {TOKENS_MAX} numbers, names and signs")));
        }
        let (token, length) = if first.is_ascii_digit() || first == '.' {
            let length = number_length(rest);
            let number = rest[..length].parse().ok().filter(|number: &f64| number.is_finite());
            (Token::Number(number.ok_or_else(|| error(length, "this is not a number"))?), length)
        } else if first.is_alphabetic() || first == '_' {
            let length = rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.')).unwrap_or(rest.len());
            let token = match &rest[..length] {
                "and" => Token::Symbol("&"),
                "or" => Token::Symbol("|"),
                "not" => Token::Symbol("~"),
                name => Token::Name(name),
            };
            (token, length)
        } else if "'\"`".contains(first) {
            let (inside, _) = rest[1..].split_once(first).ok_or_else(|| error(1, "this quote is never closed"))?;
            (if first == '`' { Token::Column(inside) } else { Token::Quoted(inside) }, inside.len() + 2)
        } else {
            match SYMBOLS.iter().find(|(spelling, _)| rest.starts_with(spelling)) {
                Some((_, "=")) => return Err(error(1, "write ==, <= or >= to compare")),
                Some((spelling, meaning)) => (Token::Symbol(meaning), spelling.len()),
                None => return Err(error(first.len_utf8(), "this character has no meaning in a cut; remove it")),
            }
        };
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.len()..text.len()));
    Ok(tokens)
}

/// An `e` belongs to the number only if an exponent follows, so that `5eV` has a unit.
fn number_length(text: &str) -> usize {
    let digits = |text: &str| text.find(|c: char| !(c.is_ascii_digit() || c == '.')).unwrap_or(text.len());
    let mantissa = digits(text);
    let exponent = text[mantissa..].strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    exponent.filter(|rest| digits(rest) > 0).map_or(mantissa, |rest| text.len() - rest.len() + digits(rest))
}
