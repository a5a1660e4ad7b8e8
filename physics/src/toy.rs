//! Toy events that look like LHCb's: some tens of forward tracks, among which a few come from a known decay.

use std::f64::consts::TAU;

use crate::{Decay, Particle};

/// Each decay with the share of events that hold it, and the scale of its transverse momentum in MeV.
const SIGNALS: [(&str, f64, f64); 4] = [
    ("[D_s+ -> (phi(1020) -> K+ K-) pi+]CC", 0.040, 1500.0),
    ("[D+ -> (phi(1020) -> K+ K-) pi+]CC", 0.022, 1500.0),
    ("[D0 -> K- pi+]CC", 0.030, 1500.0),
    ("phi(1020) -> K+ K-", 0.010, 600.0),
];
const PHI_WIDTH_MEV: f64 = 4.249;
const MOMENTUM_RESOLUTION: f64 = 0.005;
const PROMPT_PT_SCALE_MEV: f64 = 260.0;
/// The most tracks that a signal decay has.
const TRACKS_MIN: usize = 3;

/// Tracks in the columns of the ELPACO paper, event after event. Momenta are in MeV.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToyTracks {
    /// The number of tracks in each event.
    pub sizes: Vec<u32>,
    /// px, py, pz, and the energy of a pion with that momentum.
    pub momentum: [Vec<f32>; 4],
    /// 1 or -1.
    pub charge: Vec<i8>,
    /// How much each track looks like a pion, from 0 to 1.
    pub prob_pion: Vec<f32>,
    /// How much it looks like a kaon.
    pub prob_kaon: Vec<f32>,
}

/// Makes toy events. One seed gives the same events on every machine.
#[derive(Debug, Clone)]
pub struct ToyGenerator {
    random: fastrand::Rng,
    mean_tracks: f64,
    signals: Vec<Vec<Decay>>,
    /// A pion, a kaon and a proton.
    prompt: [Particle; 3],
}

impl ToyGenerator {
    /// Events will have `mean_tracks` tracks on average, and at least three.
    pub fn new(seed: u64, mean_tracks: f64) -> Self {
        let signals = SIGNALS.iter().map(|signal| Decay::parse(signal.0).expect("a valid descriptor")).collect();
        let prompt = ["pi+", "K+", "p+"].map(|name| Particle::named(name).expect("a known particle"));
        Self { random: fastrand::Rng::with_seed(seed), mean_tracks, signals, prompt }
    }

    /// The next `events` events.
    pub fn generate(&mut self, events: usize) -> ToyTracks {
        let mut tracks = ToyTracks::default();
        for _ in 0..events {
            let mut event = self.event();
            self.random.shuffle(&mut event);
            tracks.sizes.push(event.len() as u32);
            event.into_iter().for_each(|(particle, momentum)| self.measure(particle, momentum, &mut tracks));
        }
        tracks
    }

    fn event(&mut self) -> Vec<(Particle, [f64; 4])> {
        let spread = self.gamma(4) / 4.0;
        let size = TRACKS_MIN + ((self.mean_tracks - TRACKS_MIN as f64) * spread + self.random.f64()) as usize;
        let (mut tracks, mut draw) = (Vec::with_capacity(size), self.random.f64());
        let signal = SIGNALS.iter().position(|signal| {
            draw -= signal.1;
            draw < 0.0
        });
        if let Some(signal) = signal {
            let decay = self.signals[signal][self.random.usize(..self.signals[signal].len())].clone();
            let mass = self.mass(&decay);
            let momentum = self.launch(mass, SIGNALS[signal].2);
            self.decay(&decay, mass, momentum, &mut tracks);
        }
        while tracks.len() < size {
            let draw = self.random.f64();
            let particle = self.prompt[usize::from(draw > 0.81) + usize::from(draw > 0.93)];
            let particle = if self.random.bool() { particle } else { particle.conjugate() };
            tracks.push((particle, self.launch(particle.mass(), PROMPT_PT_SCALE_MEV)));
        }
        tracks
    }

    /// A gamma distribution of whole `shape` and unit scale.
    fn gamma(&mut self, shape: usize) -> f64 {
        -libm::log((0..shape).map(|_| 1.0 - self.random.f64()).product())
    }

    /// Only the phi is wide enough to matter. It gets a Breit-Wigner line, cut off a little above its threshold.
    fn mass(&mut self, decay: &Decay) -> f64 {
        let centre = decay.particle.mass();
        if decay.particle.name() != "phi(1020)" {
            return centre;
        }
        let reach = libm::atan((centre - decay.threshold() - 1.0) / (PHI_WIDTH_MEV / 2.0));
        centre + PHI_WIDTH_MEV / 2.0 * libm::tan(reach * (2.0 * self.random.f64() - 1.0))
    }

    /// A momentum within LHCb's acceptance, a pseudorapidity of 2 to 5.
    fn launch(&mut self, mass: f64, pt_scale: f64) -> [f64; 4] {
        let pt = 60.0 + pt_scale * self.gamma(2);
        let (sin, cos) = libm::sincos(TAU * self.random.f64());
        let pz = pt * libm::sinh(2.0 + 3.0 * self.random.f64());
        [pt * cos, pt * sin, pz, (pt * pt + pz * pz + mass * mass).sqrt()]
    }

    /// Lets a particle decay into two, evenly in all directions of its rest frame, and so on down to the tracks.
    fn decay(&mut self, decay: &Decay, mass: f64, mother: [f64; 4], tracks: &mut Vec<(Particle, [f64; 4])>) {
        let [first, second] = &decay.daughters[..] else { return tracks.push((decay.particle, mother)) };
        let (m1, m2) = (self.mass(first), self.mass(second));
        let energy = (mass * mass + m1 * m1 - m2 * m2) / (2.0 * mass);
        let size = (energy * energy - m1 * m1).sqrt();
        let (along, (sin, cos)) = (2.0 * self.random.f64() - 1.0, libm::sincos(TAU * self.random.f64()));
        let across = (1.0 - along * along).sqrt();
        let rest = [size * across * cos, size * across * sin, size * along];
        let overlap: f64 = rest.iter().zip(mother).map(|(a, b)| a * b).sum();
        let push = (overlap / (mother[3] + mass) + energy) / mass;
        let boosted = |axis: usize| rest[axis] + push * mother[axis];
        let one = [boosted(0), boosted(1), boosted(2), (mother[3] * energy + overlap) / mass];
        self.decay(first, m1, one, tracks);
        self.decay(second, m2, std::array::from_fn(|axis| mother[axis] - one[axis]), tracks);
    }

    /// What a detector would make of a particle.
    fn measure(&mut self, particle: Particle, momentum: [f64; 4], tracks: &mut ToyTracks) {
        // Three uniform numbers sum to a bell with a variance of a quarter.
        let noise = 2.0 * (self.random.f64() + self.random.f64() + self.random.f64() - 1.5);
        let [x, y, z, _] = momentum.map(|part| part * (1.0 + MOMENTUM_RESOLUTION * noise));
        let [pion, kaon, _] = self.prompt.map(Particle::mass);
        let energy = (x * x + y * y + z * z + pion * pion).sqrt();
        tracks.momentum.iter_mut().zip([x, y, z, energy]).for_each(|(column, value)| column.push(value as f32));
        tracks.charge.push(particle.charge() as i8);
        for (column, mass) in [(&mut tracks.prob_pion, pion), (&mut tracks.prob_kaon, kaon)] {
            let doubt = self.random.f32() * self.random.f32() * self.random.f32();
            column.push(if particle.mass() == mass { 1.0 - doubt } else { doubt * self.random.f32() });
        }
    }
}
