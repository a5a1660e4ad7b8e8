//! Which cuts apply to which particle.

use std::collections::BTreeSet;

use crate::descriptor::{EVENT, Places};
use crate::{Decay, Particle, Section, SelectionError, SyntaxError};

/// What a cut is given for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Target {
    Event,
    Particle(Particle),
    /// One place in the descriptor.
    Place(usize),
}

pub(super) struct Cut<'a> {
    pub section: Section,
    pub index: usize,
    pub key: &'a str,
    pub text: &'a str,
    pub target: Target,
}

impl Cut<'_> {
    pub fn error(&self, error: SyntaxError) -> SelectionError {
        SelectionError { section: self.section, index: self.index, key: self.key.to_owned(), error }
    }

    fn key_error(&self, message: String) -> SelectionError {
        self.error(SyntaxError::new(self.key, 0..self.key.len(), message))
    }
}

fn target(key: &str, present: &BTreeSet<Particle>, places: &Places) -> Result<Target, String> {
    let (key, particle) = (key.trim(), Particle::named(key.trim()));
    let is_present = |particle: &Particle| present.contains(particle) || present.contains(&particle.conjugate());
    let bare = key.strip_prefix("${").and_then(|key| key.strip_suffix('}')).unwrap_or(key);
    // A name that is a particle's too, such as D0, stands for all of that kind unless a mark gives it to another.
    let place = places.names.iter().position(|name| name == bare);
    match (particle, place.filter(|&place| places.particles[place].name() != key)) {
        _ if key.is_empty() => Ok(Target::Place(0)),
        _ if [EVENT, "events"].iter().any(|word| key.eq_ignore_ascii_case(word)) => Ok(Target::Event),
        (_, Some(place)) => Ok(Target::Place(place)),
        (Ok(particle), None) if is_present(&particle) => Ok(Target::Particle(particle)),
        (Ok(particle), None) => {
            let names = Vec::from_iter(present.iter().map(|particle| particle.name()));
            Err(format!("the decay has no {particle}; its particles are {}", names.join(", ")))
        }
        (Err(problem), None) => {
            Err(format!("{problem} A cut can also be on the event, or on one of {}", places.names.join(", ")))
        }
    }
}

/// The cuts of one section, once each is seen to serve something.
pub(super) fn resolve<'a>(
    section: Section,
    cuts: &'a [(String, String)],
    decays: &[Decay],
    places: &Places,
) -> Result<Vec<Cut<'a>>, SelectionError> {
    let present: BTreeSet<Particle> = decays.iter().flat_map(Decay::nodes).map(|node| node.particle).collect();
    let resolve = |(index, (key, text)): (usize, &'a (String, String))| {
        let cut = Cut { section, index, key, text, target: Target::Event };
        let target = target(key, &present, places).map_err(|problem| cut.key_error(problem))?;
        Ok(Cut { target, ..cut })
    };
    let cuts = cuts.iter().enumerate().map(resolve).collect::<Result<Vec<_>, _>>()?;
    let is_unused = |cut: &&Cut| {
        let has_cut = |particle| cuts.iter().any(|other| other.target == Target::Particle(particle));
        matches!(cut.target, Target::Particle(particle) if !present.contains(&particle) && has_cut(particle.conjugate()))
    };
    match cuts.iter().find(is_unused) {
        Some(cut) => Err(cut.key_error(format!(
            "the decay has no {}, and its antiparticle has its own cut; remove this one or add CC",
            cut.key
        ))),
        None => Ok(cuts),
    }
}

/// The cuts of one section that serve `subject`: its own, or else its particle's, or else its antiparticle's.
/// A cut on the head is never in place of another.
pub(super) fn serving<'a>(cuts: &'a [Cut<'a>], subject: &Decay, place: usize) -> impl Iterator<Item = &'a Cut<'a>> {
    let choices = [
        subject.place.map(Target::Place),
        Some(Target::Particle(subject.particle)),
        Some(Target::Particle(subject.particle.conjugate())),
    ];
    let chosen = choices.into_iter().flatten().find(|&target| cuts.iter().any(|cut| cut.target == target));
    cuts.iter().filter(move |cut| Some(cut.target) == chosen || (place == 0 && cut.target == Target::Place(0)))
}
