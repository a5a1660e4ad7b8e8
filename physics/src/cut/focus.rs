//! What the names in a cut are about: the cut's own particle, one of its descendants, an event, or each track of one.

use super::lexer::Token;
use super::{Number, Part, Primitive, functor};
use crate::descriptor::Places;
use crate::{Decay, Particle};

#[derive(Clone)]
pub(super) enum Focus<'a> {
    Event,
    EachTrack,
    Particle(Node<'a>),
}

/// A particle of the decay, as it is written.
#[derive(Clone)]
pub(super) struct Node<'a> {
    pub decay: &'a Decay,
    pub place: usize,
    places: &'a Places,
    /// Its tracks as they are written, each with its place in the combinations that the cut is applied to.
    pub part: Part,
    /// The tracks of its mother and of its grandmother, as far as they are within those combinations.
    pub ancestors: [Part; 2],
    /// Whether it is all of such a combination, under the usual hypotheses.
    is_whole: bool,
}

impl<'a> Node<'a> {
    pub fn daughters(&self) -> Vec<Self> {
        let (mut place, mut rest) = (self.place + 1, &self.part[..]);
        let daughter = |decay: &'a Decay| {
            let part = rest.split_off(..decay.tracks()).expect("a mother has its daughters' tracks").to_vec();
            let ancestors = [self.part.clone(), self.ancestors[0].clone()];
            let node = Self { decay, place, places: self.places, part, ancestors, is_whole: false };
            place += decay.nodes().len();
            node
        };
        self.decay.daughters.iter().map(daughter).collect()
    }

    pub fn descendants(&self) -> Vec<Self> {
        self.daughters()
            .into_iter()
            .flat_map(|daughter| [vec![daughter.clone()], daughter.descendants()].concat())
            .collect()
    }

    /// The daughter with a number from 1, or the descendant with a name, or the only one that is written as a particle.
    pub fn find(&self, reference: Token) -> Result<Self, String> {
        let (own, descendants) = (self.decay.particle, self.descendants());
        let name_of = |node: &Self| &self.places.names[node.place];
        let names = |nodes: &[Self]| Vec::from_iter(nodes.iter().map(|node| name_of(node).as_str())).join(", ");
        let count = self.decay.daughters.len();
        let (Token::Name(name) | Token::Quoted(name) | Token::Column(name)) = reference else {
            let daughter = (1..).zip(self.daughters()).find(|&(number, _)| reference == Token::Number(number.into()));
            return daughter
                .map(|(_, node): (u32, _)| node)
                .ok_or(format!("{own} has {count} daughters, counted from 1"));
        };
        let (mut found, particle) = (descendants.clone(), Particle::named(name).ok());
        let is_named = descendants.iter().any(|node| name_of(node) == name);
        found.retain(|node| {
            if is_named { name_of(node) == name } else { Some(self.places.particles[node.place]) == particle }
        });
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => Err(format!(
                "{own} does not decay to this; write a daughter's number, or one of {}",
                names(&descendants)
            )),
            several => Err(format!("{own} has several of these; write one of {}", names(several))),
        }
    }

    /// The same particle with the track of `descendant` under another hypothesis.
    pub fn with_mass(mut self, track: usize, mass: f64) -> Self {
        let parts = self.ancestors.iter_mut().chain([&mut self.part]);
        parts.flatten().filter(|(place, _)| *place == track).for_each(|(_, old)| *old = mass);
        Self { is_whole: false, ..self }
    }
}

impl<'a> Focus<'a> {
    pub fn on(decay: &'a Decay, place: usize, places: &'a Places) -> Self {
        let (masses, written) = (decay.masses(), decay.canonical().1);
        let mut part = vec![(0, 0.0); written.len()];
        written.into_iter().enumerate().for_each(|(track, written)| part[written] = (track, masses[written]));
        Self::Particle(Node { decay, place, places, part, ancestors: Default::default(), is_whole: true })
    }

    pub fn is_track(&self) -> bool {
        matches!(self, Self::EachTrack) || matches!(self, Self::Particle(node) if node.decay.is_track())
    }

    pub fn load(&self, primitive: Primitive) -> Number {
        match self {
            Self::Particle(node) if !node.is_whole => Number::Of(node.part.clone(), primitive),
            _ => Number::Primitive(primitive),
        }
    }

    /// The functor of this name and its power of energy, if there is one. The daughters that it singles out are `named`.
    pub fn functor(&self, name: &str, named: &mut Vec<usize>) -> Result<Option<(Number, i32)>, String> {
        let constant = |value: i32| Ok(Some((Number::Constant(value.into()), 0)));
        let kinematic = functor::quantity(name, |primitive| self.load(primitive));
        let is_mass = matches!(name, "M" | "MM" | "AM" | "MASS");
        match (self, name) {
            (_, "NTRACKS") => Ok(Some((Number::Primitive(Primitive::TracksInEvent), 0))),
            (Self::Event, _) if kinematic.is_some() || matches!(name, "Q" | "CHARGE") => {
                Err(format!("an event has no {name}; write SUM({name}), MIN({name}) or MAX({name}) over its tracks"))
            }
            (Self::EachTrack, "Q" | "CHARGE") => Ok(Some((Number::Primitive(Primitive::Charge), 0))),
            (Self::Particle(node), "Q" | "CHARGE") => constant(node.decay.charge()),
            (Self::Particle(node), "ID") => constant(node.decay.particle.id()),
            (Self::Particle(node), "ABSID") => constant(node.decay.particle.id().abs()),
            (Self::Particle(node), _) if is_mass && node.decay.is_track() => {
                Ok(Some((Number::Constant(node.part[0].1), 1)))
            }
            (Self::Particle(node), _) if kinematic.is_none() && !node.decay.is_track() => {
                // LoKi's M1 and AM12 are the masses of some daughters.
                let digits =
                    name.trim_start_matches('A').strip_prefix('M').filter(|digits| digits.parse::<u16>().is_ok());
                let daughter = |digit: u8| node.find(Token::Number(digit.wrapping_sub(b'0').into()));
                let daughters =
                    digits.map(|digits| digits.bytes().map(daughter).collect::<Result<Vec<_>, _>>()).transpose()?;
                named.extend(daughters.iter().flatten().map(|daughter| daughter.place));
                daughters.map(|daughters| joint_mass(&daughters).map(|mass| (mass, 1))).transpose()
            }
            _ => Ok(kinematic),
        }
    }
}

pub(super) fn joint_mass(nodes: &[Node]) -> Result<Number, String> {
    let mut part: Part = nodes.iter().flat_map(|node| node.part.clone()).collect();
    part.sort_by_key(|&(track, _)| track);
    match part[..] {
        _ if part.windows(2).any(|pair| pair[0].0 == pair[1].0) => Err("this names a track twice".to_owned()),
        [(_, mass)] => Ok(Number::Constant(mass)),
        _ => Ok(functor::quantity("M", |primitive| Number::Of(part.clone(), primitive)).expect("a known functor").0),
    }
}
