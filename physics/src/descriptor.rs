//! LHCb decay descriptors, such as `[D_s+ -> (phi(1020) -> K+ K-) pi+]CC`.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use crate::{Particle, SyntaxError};

/// These limits are far above any real decay, and bound the parser's stack and output.
const NESTING_MAX: usize = 64;
const PARTICLES_MAX: usize = 128;
const VARIANTS_MAX: usize = 64;

/// In place of a particle, this names the cut on whole events.
pub(crate) const EVENT: &str = "event";

const ARROWS: [&str; 3] = ["->", "=>", "→"];

/// A particle and what it decays to. One without daughters is a track.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decay {
    /// The particle that decays.
    pub particle: Particle,
    /// Its daughters, in order.
    pub daughters: Vec<Decay>,
    /// Its place in the descriptor, if it has cuts of its own. That tells it from others of its kind.
    pub(crate) place: Option<usize>,
}

/// The particles of a descriptor as it is written, each before its daughters.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Places {
    pub particles: Vec<Particle>,
    /// From its `${name}` mark, or else as DecayTreeTuple spells it, with a number from 0 for a repeat.
    pub names: Vec<String>,
    /// Whether it has a mark, or could swap tracks with another of its kind. Only then is it worth setting apart.
    pub is_ambiguous: Vec<bool>,
}

impl Places {
    fn new(decay: &Decay, marks: &[Option<&str>]) -> Self {
        let (particles, mut names) = (Vec::from_iter(decay.nodes().iter().map(|node| node.particle)), Vec::new());
        for (particle, mark) in particles.iter().zip(marks) {
            let plain = particle.column_prefix();
            let mut usual = std::iter::once(plain.clone()).chain((0..).map(|number| format!("{plain}{number}")));
            let is_free = |name: &String| !names.contains(name) && !marks.contains(&Some(name));
            names.push(mark.map(String::from).or_else(|| usual.find(is_free)).expect("numbers do not run out"));
        }
        let is_ambiguous = have_twins(decay, false).into_iter().zip(marks).map(|(has, mark)| has || mark.is_some());
        Self { particles, names, is_ambiguous: is_ambiguous.collect() }
    }
}

/// For each particle of `decay`, whether it or one of its ancestors has a sibling that is just like it.
fn have_twins(decay: &Decay, has_twin: bool) -> Vec<bool> {
    let forms = Vec::from_iter(decay.daughters.iter().map(|daughter| daughter.alike().canonical().0));
    let below = decay.daughters.iter().zip(&forms).flat_map(|(daughter, form)| {
        have_twins(daughter, has_twin || forms.iter().filter(|other| *other == form).count() > 1)
    });
    [has_twin].into_iter().chain(below).collect()
}

impl Decay {
    /// Every distinct decay that `descriptor` stands for, the one as written first. They all have one shape.
    pub fn parse(descriptor: &str) -> Result<Vec<Decay>, SyntaxError> {
        Self::parse_apart(descriptor, &[]).map(|(decays, _)| decays)
    }

    /// As [`Decay::parse`], but the particles at the places `apart` differ from all others.
    pub(crate) fn parse_apart(descriptor: &str, apart: &[usize]) -> Result<(Vec<Decay>, Places), SyntaxError> {
        let mut parser = Parser { text: descriptor, at: 0, apart, marks: Vec::new(), mark: None };
        let Parsed { variants, span } = parser.expression(0)?;
        if parser.rest().starts_with("||") {
            return Err(parser.error_here(2, "alternatives are not supported; run each as a selection of its own"));
        }
        if !parser.rest().is_empty() {
            return Err(parser.unexpected(if variants[0].is_track() {
                "an arrow, ->"
            } else {
                "the end of the decay"
            }));
        }
        if variants[0].is_track() {
            return Err(parser.error(span, "a decay needs an arrow and daughters, as in D0 -> K- pi+"));
        }
        let places = Places::new(&variants[0], &parser.marks);
        Ok((variants, places))
    }

    /// Whether it has no daughters.
    pub fn is_track(&self) -> bool {
        self.daughters.is_empty()
    }

    /// The number of tracks that it ends in.
    pub fn tracks(&self) -> usize {
        self.daughters.iter().map(Self::tracks).sum::<usize>().max(1)
    }

    /// Every particle's own decay, each before its daughters'.
    pub fn nodes(&self) -> Vec<&Decay> {
        std::iter::once(self).chain(self.daughters.iter().flat_map(Self::nodes)).collect()
    }

    /// The summed charge of its tracks, which for a wrong-sign decay is not the charge of its particle.
    pub(crate) fn charge(&self) -> i32 {
        if self.is_track() { self.particle.charge() } else { self.daughters.iter().map(Self::charge).sum() }
    }

    /// The least mass that its tracks can have together.
    pub(crate) fn threshold(&self) -> f64 {
        if self.is_track() { self.particle.mass() } else { self.daughters.iter().map(Self::threshold).sum() }
    }

    pub(crate) fn conjugate(&self) -> Self {
        let daughters = self.daughters.iter().map(Self::conjugate).collect();
        Self { particle: self.particle.conjugate(), daughters, place: self.place }
    }

    /// The same decay in which no particle is set apart.
    pub(crate) fn alike(&self) -> Self {
        Self { particle: self.particle, daughters: self.daughters.iter().map(Self::alike).collect(), place: None }
    }

    /// The masses of its tracks, in order.
    pub(crate) fn masses(&self) -> Vec<f64> {
        self.nodes().into_iter().filter(|node| node.is_track()).map(|track| track.particle.mass()).collect()
    }

    /// The same decay with daughters in a fixed order, and for each of its tracks that track's position as written.
    ///
    /// Identical daughters become neighbours. The rarest come first, so that the longest list is in the inner loop.
    /// Among equally common ones they go first, since taking them in one order halves the work that follows.
    pub(crate) fn canonical(&self) -> (Decay, Vec<usize>) {
        if self.is_track() {
            return (self.clone(), vec![0]);
        }
        let (mut daughters, mut first_track) = (Vec::new(), 0);
        for daughter in &self.daughters {
            let (decay, written) = daughter.canonical();
            daughters.push((decay, written.into_iter().map(|track| first_track + track).collect::<Vec<_>>()));
            first_track += daughter.tracks();
        }
        let all = Vec::from_iter(daughters.iter().map(|(decay, _)| decay.clone()));
        daughters.sort_by_cached_key(|(decay, _)| {
            let copies = all.iter().filter(|other| *other == decay).count();
            (decay.is_track(), Reverse((decay.particle.mass().to_bits(), copies)), decay.clone())
        });
        let (daughters, written): (_, Vec<_>) = daughters.into_iter().unzip();
        (Self { particle: self.particle, daughters, place: self.place }, written.concat())
    }
}

impl fmt::Display for Decay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.particle, if self.is_track() { "" } else { " ->" })?;
        self.daughters.iter().try_for_each(|d| if d.is_track() { write!(f, " {d}") } else { write!(f, " ({d})") })
    }
}

/// Whether every format and every language can have a column of this name.
pub(crate) fn is_name(text: &str) -> bool {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_plain && text.len() <= 64 && text.starts_with(|first: char| first.is_ascii_alphabetic())
}

struct Parsed {
    variants: Vec<Decay>,
    span: Range<usize>,
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    apart: &'a [usize],
    /// The mark of each particle so far, and that for the next.
    marks: Vec<Option<&'a str>>,
    mark: Option<&'a str>,
}

impl<'a> Parser<'a> {
    /// What is left, after any white space and `^` marks. The marks only matter to tuple tools.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start_matches(|c: char| c.is_whitespace() || c == '^');
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn error(&self, span: Range<usize>, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.text, span, message)
    }

    fn error_here(&self, bytes: usize, message: impl Into<String>) -> SyntaxError {
        self.error(self.at..self.at + bytes, message)
    }

    fn unexpected(&mut self, expected: &str) -> SyntaxError {
        let word = self.rest().split_whitespace().next().unwrap_or("");
        self.error_here(word.len(), format!("expected {expected}"))
    }

    /// A particle, or a particle with its daughters.
    fn expression(&mut self, depth: usize) -> Result<Parsed, SyntaxError> {
        let Parsed { mut variants, mut span } = self.item(depth)?;
        if ["-->", "==>"].iter().any(|arrow| self.rest().starts_with(arrow)) {
            return Err(self.error_here(3, "this arrow skips resonances; write -> and list the tracks themselves"));
        }
        if !variants[0].is_track() || !ARROWS.iter().any(|arrow| self.eat(arrow)) {
            return Ok(Parsed { variants, span });
        }
        while !matches!(self.rest().chars().next(), None | Some(')' | ']' | '|')) {
            if let Some(arrow) = ARROWS.iter().find(|arrow| self.rest().starts_with(**arrow)) {
                return Err(
                    self.error_here(arrow.len(), "put a sub-decay in round brackets, as in (phi(1020) -> K+ K-)")
                );
            }
            let daughter = self.item(depth)?;
            let Decay { particle, daughters, .. } = &daughter.variants[0];
            if daughters.is_empty() && particle.track_noun().is_none() {
                let way_out = "give its decay to tracks in brackets, as in B+ -> (J/psi(1S) -> mu+ mu-) K+";
                return Err(self.error(daughter.span, format!("{particle} leaves no track; {way_out}")));
            }
            let extended = variants.iter().flat_map(|mother| {
                daughter.variants.iter().map(|daughter| {
                    let mut decay = mother.clone();
                    decay.daughters.push(daughter.clone());
                    decay
                })
            });
            span.end = daughter.span.end;
            variants = self.distinct(extended.collect(), &span)?;
        }
        if variants[0].daughters.len() < 2 {
            return Err(self.unexpected("a daughter: a decay has at least two"));
        }
        Ok(Parsed { variants, span })
    }

    fn item(&mut self, depth: usize) -> Result<Parsed, SyntaxError> {
        self.read_mark()?;
        let start = self.at;
        if depth > NESTING_MAX {
            return Err(self.unexpected(&format!("at most {NESTING_MAX} levels of brackets")));
        }
        let variants = if self.eat("(") {
            let inner = self.expression(depth + 1)?;
            if !self.eat(")") {
                return Err(self.error(start..start + 1, "this bracket is never closed; add )"));
            }
            inner.variants
        } else if self.eat("[") {
            let mut variants = self.expression(depth + 1)?.variants;
            if !self.eat("]") {
                return Err(self.error(start..start + 1, "this bracket is never closed; add ]CC"));
            }
            if !(self.eat("CC") || self.eat("cc")) {
                return Err(self.unexpected("CC or cc after the square bracket"));
            }
            variants.extend(variants.iter().map(Decay::conjugate).collect::<Vec<_>>());
            self.distinct(variants, &(start..self.at))?
        } else {
            let place = Some(self.marks.len()).filter(|place| self.apart.contains(place));
            vec![Decay { particle: self.particle()?, daughters: Vec::new(), place }]
        };
        Ok(Parsed { variants, span: start..self.at })
    }

    /// Takes a `${name}`, which names the next particle.
    fn read_mark(&mut self) -> Result<(), SyntaxError> {
        let Some(rest) = self.rest().strip_prefix('$') else { return Ok(()) };
        let Some((name, _)) =
            rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).filter(|(name, _)| is_name(name))
        else {
            return Err(self.error_here(1, "write a name as ${slow}, in letters, digits and underscores"));
        };
        let is_taken = self.marks.iter().flatten().any(|known| known.eq_ignore_ascii_case(name));
        if is_taken || self.mark.replace(name).is_some() || name == EVENT {
            return Err(self.error_here(name.len() + 3, "this name is taken, or its particle has one; choose another"));
        }
        self.at += name.len() + 3;
        self.rest();
        Ok(())
    }

    /// A name's own brackets are balanced, and never follow its charge. Any other bracket ends it.
    fn particle(&mut self) -> Result<Particle, SyntaxError> {
        let (rest, mut open) = (self.rest(), 0);
        let ends_name = |&(at, c): &(usize, char)| {
            open += i32::from(c == '(') - i32::from(c == ')');
            let opens_decay = c == '(' && rest[..at].ends_with(['+', '-']);
            let arrow = ARROWS.iter().any(|arrow| rest[at..].starts_with(arrow));
            c.is_whitespace() || "[]|^$".contains(c) || open < 0 || opens_decay || arrow
        };
        let name = &rest[..rest.char_indices().find(ends_name).map_or(rest.len(), |(at, _)| at)];
        self.marks.push(self.mark.take());
        if name.is_empty() {
            return Err(self.unexpected("a particle"));
        }
        if self.marks.len() > PARTICLES_MAX {
            return Err(self.unexpected(&format!("at most {PARTICLES_MAX} particles")));
        }
        let particle = Particle::named(name).map_err(|message| self.error_here(name.len(), message))?;
        self.at += name.len();
        Ok(particle)
    }

    fn distinct(&self, mut variants: Vec<Decay>, span: &Range<usize>) -> Result<Vec<Decay>, SyntaxError> {
        let mut seen = HashSet::new();
        variants.retain(|decay| seen.insert(decay.canonical().0));
        if variants.len() > VARIANTS_MAX {
            return Err(self.error(span.clone(), format!("this stands for over {VARIANTS_MAX} decays; use fewer cc")));
        }
        Ok(variants)
    }
}
