//! What can be wrong with a descriptor or a cut.

use std::fmt;
use std::ops::Range;

/// A fault at one place in a descriptor or a cut.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    /// The whole text.
    pub text: String,
    /// The bytes at fault.
    pub span: Range<usize>,
    /// The cause and the way out.
    pub message: String,
}

impl SyntaxError {
    pub(crate) fn new(text: &str, span: Range<usize>, message: impl Into<String>) -> Self {
        Self { text: text.to_owned(), span, message: message.into() }
    }
}

impl std::error::Error for SyntaxError {}

impl fmt::Display for SyntaxError {
    /// One line, with the fault between `»` and `«`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTEXT_CHARS: usize = 60;
        let clip = |part: &str, keep_end: bool| {
            let chars: Vec<char> = part.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
            match chars.len().checked_sub(CONTEXT_CHARS + 1) {
                None => String::from_iter(chars),
                Some(extra) if keep_end => format!("...{}", String::from_iter(&chars[extra..])),
                Some(_) => format!("{}...", String::from_iter(&chars[..CONTEXT_CHARS])),
            }
        };
        let (before, after) = (&self.text[..self.span.start], &self.text[self.span.end..]);
        let (fault, position) = (clip(&self.text[self.span.clone()], false), before.chars().count() + 1);
        write!(f, "character {position} of `{}»{fault}«{}`: {}", clip(before, true), clip(after, false), self.message)
    }
}

/// A part of a [`Recipe`](crate::Recipe).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is the field of its name")]
pub enum Section {
    Decay,
    Cuts,
    AddedCuts,
    Truth,
    Weight,
    Best,
    Output,
    Fit,
}

/// Why a selection cannot be compiled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SelectionError {
    /// The part at fault.
    pub section: Section,
    /// The position of the entry at fault, if that part has several.
    pub index: usize,
    /// That entry's particle or name.
    pub key: String,
    /// What is wrong with it.
    pub error: SyntaxError,
}

impl SelectionError {
    pub(crate) fn of(section: Section) -> impl Fn(SyntaxError) -> Self {
        move |error| Self { section, index: 0, key: String::new(), error }
    }
}

impl std::error::Error for SelectionError {}

impl fmt::Display for SelectionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { section, key, error, .. } = self;
        match section {
            Section::Cuts | Section::AddedCuts => write!(f, "cut on {key}, {error}"),
            _ => write!(f, "{}, {error}", format!("{} {key}", format!("{section:?}").to_lowercase()).trim_end()),
        }
    }
}

/// The most similar of `known`, if any is similar enough to be what was meant.
pub(crate) fn nearest<'a, T>(unknown: &str, known: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
    let unknown: String = unknown.chars().take(64).collect();
    let likeness = |name: &str| {
        let blind_to_case = strsim::normalized_damerau_levenshtein(&unknown.to_lowercase(), &name.to_lowercase());
        blind_to_case + 0.1 * strsim::jaro_winkler(&unknown, name)
    };
    let scored = known.into_iter().map(|(name, item)| (likeness(name), item));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).filter(|(likeness, _)| *likeness >= 0.55).map(|(_, item)| item)
}
