//! What a cut is applied to, and the quantities that come from more than one particle of it.

use std::f64::consts::{PI, TAU};

use super::{Binary, Number, Part, Primitive};
use crate::combine::gather;
use crate::momenta::{self, Momenta};
use crate::{Events, Particle};

/// Tracks, combinations or events, by row.
pub(crate) trait Subject {
    fn load(&self, primitive: Primitive, rows: &[u32]) -> Vec<f64>;

    /// Only combinations have parts, and only their cuts compile with any.
    fn combinations(&self) -> &Combinations<'_> {
        unreachable!("this subject has no parts")
    }
}

/// Tracks under one mass hypothesis. Their rows may come in any order.
pub(crate) struct Tracks<'a> {
    pub events: &'a Events<'a>,
    pub mass: f64,
}

/// Sets of tracks, each from one event. With no tracks, they stand for those events.
pub(crate) struct Combinations<'a> {
    pub events: &'a Events<'a>,
    pub event_of: &'a [u32],
    /// A column of rows for each track, and its mass.
    pub tracks: &'a [Vec<u32>],
    pub masses: &'a [f64],
    /// Their sums, if those are at hand.
    pub momenta: Option<&'a Momenta>,
}

fn all_rows(count: usize) -> Vec<u32> {
    Vec::from_iter(0..count as u32)
}

fn of_events(events: &Events, primitive: Primitive, which: &[u32]) -> Vec<f64> {
    match primitive {
        Primitive::OfEvent(column) => events.of_events[column].gather(which, 1.0),
        _ => which
            .iter()
            .map(|&event| f64::from(events.offsets[event as usize + 1] - events.offsets[event as usize]))
            .collect(),
    }
}

impl Subject for Tracks<'_> {
    fn load(&self, primitive: Primitive, rows: &[u32]) -> Vec<f64> {
        let (Events { momentum, of_tracks, charge, offsets, .. }, is_polar) =
            (self.events, self.events.momentum.is_polar);
        let stored = |axis: usize, scale: f64| momentum.axes[axis].gather(rows, scale).into_iter();
        match primitive {
            Primitive::Stored(column) => of_tracks[column].gather(rows, 1.0),
            Primitive::Charge => rows.iter().map(|&row| charge[row as usize].signum().into()).collect(),
            Primitive::OfEvent(_) | Primitive::TracksInEvent => {
                let events = rows.iter().map(|&row| offsets.partition_point(|&start| start <= row) as u32 - 1);
                of_events(self.events, primitive, &Vec::from_iter(events))
            }
            Primitive::Component(axis @ 0..3) if !is_polar => stored(axis, momentum.scale).collect(),
            Primitive::PtSquared if is_polar => stored(0, momentum.scale).map(|pt| pt * pt).collect(),
            Primitive::Eta if is_polar => stored(1, 1.0).collect(),
            Primitive::Phi if is_polar => {
                stored(2, 1.0).map(|phi| if phi.abs() > PI { phi - TAU * (phi / TAU).round() } else { phi }).collect()
            }
            _ => Momenta::of_tracks(*momentum, rows, self.mass).load(primitive, &all_rows(rows.len())),
        }
    }
}

impl Subject for Momenta {
    fn load(&self, primitive: Primitive, rows: &[u32]) -> Vec<f64> {
        match primitive {
            Primitive::Component(axis) => self.component(rows, axis),
            Primitive::PtSquared => self.map(rows, |[x, y, ..]| x * x + y * y),
            Primitive::PSquared => self.map(rows, |[x, y, z, _]| x * x + y * y + z * z),
            Primitive::MassSquared => self.map(rows, momenta::mass_squared),
            Primitive::Eta => self.map(rows, |[x, y, z, _]| libm::asinh(z / (x * x + y * y).sqrt())),
            Primitive::Phi => self.map(rows, |[x, y, ..]| libm::atan2(y, x)),
            _ => unreachable!("a sum of momenta has only kinematics"),
        }
    }
}

impl Subject for Combinations<'_> {
    fn load(&self, primitive: Primitive, rows: &[u32]) -> Vec<f64> {
        match (primitive, self.momenta) {
            (Primitive::OfEvent(_) | Primitive::TracksInEvent, _) => {
                of_events(self.events, primitive, &gather(self.event_of, rows))
            }
            (_, Some(momenta)) => momenta.load(primitive, rows),
            (_, None) => load_part(self, &self.masses.iter().copied().enumerate().collect(), primitive, rows),
        }
    }

    fn combinations(&self) -> &Combinations<'_> {
        self
    }
}

fn part_momenta(subject: &dyn Subject, part: &Part, rows: &[u32]) -> Option<Momenta> {
    let Combinations { events, tracks, .. } = subject.combinations();
    let each =
        part.iter().map(|&(track, mass)| Momenta::of_tracks(events.momentum, &gather(&tracks[track], rows), mass));
    each.reduce(|sum, track| sum + &track)
}

pub(super) fn load_part(subject: &dyn Subject, part: &Part, primitive: Primitive, rows: &[u32]) -> Vec<f64> {
    let Combinations { events, tracks, .. } = subject.combinations();
    match part[..] {
        [(track, mass)] => Tracks { events, mass }.load(primitive, &gather(&tracks[track], rows)),
        _ => part_momenta(subject, part, rows).expect("a part has tracks").load(primitive, &all_rows(rows.len())),
    }
}

/// `quantity` of the four-momenta of some parts. An empty part is at rest.
fn of_parts<const N: usize>(
    subject: &dyn Subject,
    parts: &[Part; N],
    rows: &[u32],
    quantity: impl Fn([[f64; 4]; N]) -> f64,
) -> Vec<f64> {
    let momenta = parts.each_ref().map(|part| part_momenta(subject, part, rows));
    let axes = momenta.each_ref().map(|momenta| momenta.as_ref().map(Momenta::axes));
    (0..rows.len())
        .map(|at| quantity(axes.map(|axes| axes.map_or([0.0, 0.0, 0.0, 1.0], |axes| axes.map(|axis| axis[at])))))
        .collect()
}

pub(super) fn opening(subject: &dyn Subject, parts: &[Part; 2], rows: &[u32]) -> Vec<f64> {
    // Unlike an arc cosine, this keeps its digits at the tiny angles of clones.
    of_parts(subject, parts, rows, |[[x, y, z, _], [u, v, w, _]]| {
        let [a, b, c] = [y * w - z * v, z * u - x * w, x * v - y * u];
        libm::atan2((a * a + b * b + c * c).sqrt(), x * u + y * v + z * w)
    })
}

/// In the mother's rest frame, the cosine between the daughter and the direction away from the grandmother.
pub(super) fn helicity(subject: &dyn Subject, parts: &[Part; 3], rows: &[u32]) -> Vec<f64> {
    let dot = |[x, y, z, e]: [f64; 4], [u, v, w, f]: [f64; 4]| e * f - (x * u + y * v + z * w);
    of_parts(subject, parts, rows, |[daughter, mother, grandmother]| {
        // The product of two momenta in that frame, times the mother's squared mass.
        let in_frame = |a, b| dot(a, mother) * dot(b, mother) - dot(a, b) * dot(mother, mother);
        let sizes = in_frame(daughter, daughter) * in_frame(grandmother, grandmother);
        (-in_frame(daughter, grandmother) / sizes.sqrt()).clamp(-1.0, 1.0)
    })
}

/// An event without usable tracks has a sum of 0, and no least or greatest.
pub(super) fn over_tracks(subject: &dyn Subject, op: Binary, number: &Number, rows: &[u32]) -> Vec<f64> {
    let (Combinations { events, event_of, .. }, mut tracks, mut ends) =
        (subject.combinations(), Vec::new(), Vec::new());
    let mut which = gather(event_of, rows);
    which.dedup();
    for &event in &which {
        let all = events.offsets[event as usize]..events.offsets[event as usize + 1];
        tracks.extend(all.filter(|&track| events.charge[track as usize] != 0));
        ends.push(tracks.len());
    }
    let pion = Particle::named("pi+").expect("a known particle");
    let (values, mut start) = (number.evaluate(&Tracks { events, mass: pion.mass() }, &tracks), 0);
    let results = ends.into_iter().map(|end| {
        let result = values[std::mem::replace(&mut start, end)..end].iter().copied().reduce(|a, b| op.apply(a, b));
        result.unwrap_or(if op == Binary::Add { 0.0 } else { f64::NAN })
    });
    let results = Vec::from_iter(results);
    rows.iter().map(|&row| results[which.partition_point(|&event| event < event_of[row as usize])]).collect()
}
