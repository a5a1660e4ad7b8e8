//! The particle table. Masses are the Particle Data Group's, in MeV.

use std::fmt;

use crate::error::nearest;

struct Row {
    id: i32,
    charge: i8,
    mass: f64,
    /// LHCb's name first, then EvtGen's, the PDG's and everyday ones.
    names: &'static [&'static str],
    /// Empty for a particle that is its own antiparticle.
    anti_names: &'static [&'static str],
    /// What a track of this kind is called. `None` if it decays before it leaves one, or is neutral.
    track: Option<&'static str>,
}

const fn row(id: i32, charge: i8, mass: f64, names: &'static [&str], anti_names: &'static [&str]) -> Row {
    Row { id, charge, mass, names, anti_names, track: None }
}

const fn track(noun: &'static str, row: Row) -> Row {
    Row { track: Some(noun), ..row }
}

/// Those that leave tracks come first.
#[rustfmt::skip]
static TABLE: &[Row] = &[
    track("Electron", row(11, -1, 0.510_998_95, &["e-"], &["e+"])),
    track("Muon", row(13, -1, 105.658_375_5, &["mu-"], &["mu+"])),
    track("Pion", row(211, 1, 139.570_39, &["pi+"], &["pi-"])),
    track("Kaon", row(321, 1, 493.677, &["K+"], &["K-"])),
    track("Proton", row(2212, 1, 938.272_089, &["p+", "p"], &["p~-", "p~", "anti-p-", "p-"])),
    track("Deuteron", row(1_000_010_020, 1, 1_875.612_945, &["deuteron"], &["deuteron~", "anti-deuteron"])),
    row(15, -1, 1776.93, &["tau-"], &["tau+"]),
    row(22, 0, 0.0, &["gamma"], &[]),
    row(23, 0, 91_187.9, &["Z0", "Z"], &[]),
    row(25, 0, 125_130.0, &["H_10", "H0", "Higgs0"], &[]),
    row(111, 0, 134.9768, &["pi0"], &[]),
    row(221, 0, 547.862, &["eta"], &[]),
    row(331, 0, 957.78, &["eta_prime", "eta'", "eta'(958)"], &[]),
    row(113, 0, 775.26, &["rho(770)0", "rho0"], &[]),
    row(223, 0, 782.66, &["omega(782)", "omega"], &[]),
    row(9_010_221, 0, 990.0, &["f_0(980)", "f_0", "f(0)(980)"], &[]),
    row(333, 0, 1019.460, &["phi(1020)", "phi"], &[]),
    row(310, 0, 497.611, &["KS0", "K_S0", "K(S)0"], &[]),
    row(313, 0, 895.56, &["K*(892)0", "K*0"], &["K*(892)~0", "anti-K*0", "K*~0"]),
    row(323, 1, 891.88, &["K*(892)+", "K*+"], &["K*(892)-", "K*-"]),
    row(421, 0, 1864.84, &["D0"], &["D~0", "anti-D0"]),
    row(411, 1, 1869.66, &["D+"], &["D-"]),
    row(431, 1, 1968.35, &["D_s+", "D(s)+", "Ds+"], &["D_s-", "D(s)-", "Ds-"]),
    row(413, 1, 2010.27, &["D*(2010)+", "D*+"], &["D*(2010)-", "D*-"]),
    row(423, 0, 2006.86, &["D*(2007)0", "D*0"], &["D*(2007)~0", "anti-D*0"]),
    row(433, 1, 2112.2, &["D*_s+", "D_s*+", "D(s)*+"], &["D*_s-", "D_s*-", "D(s)*-"]),
    row(443, 0, 3096.900, &["J/psi(1S)", "J/psi"], &[]),
    row(100_443, 0, 3686.097, &["psi(2S)"], &[]),
    row(20_443, 0, 3510.67, &["chi_c1(1P)", "chi_c1", "chi(c1)(1P)"], &[]),
    row(445, 0, 3556.17, &["chi_c2(1P)", "chi_c2", "chi(c2)(1P)"], &[]),
    row(521, 1, 5279.41, &["B+"], &["B-"]),
    row(511, 0, 5279.72, &["B0"], &["B~0", "anti-B0"]),
    row(531, 0, 5366.93, &["B_s0", "B(s)0", "Bs0"], &["B_s~0", "anti-B_s0", "B(s)~0"]),
    row(541, 1, 6274.47, &["B_c+", "B(c)+"], &["B_c-", "B(c)-"]),
    row(553, 0, 9460.4, &["Upsilon(1S)", "Upsilon"], &[]),
    row(100_553, 0, 10_023.4, &["Upsilon(2S)"], &[]),
    row(200_553, 0, 10_355.1, &["Upsilon(3S)"], &[]),
    row(300_553, 0, 10_579.4, &["Upsilon(4S)"], &[]),
    row(3122, 0, 1115.683, &["Lambda0", "Lambda"], &["Lambda~0", "anti-Lambda0", "Lambda~"]),
    row(3222, 1, 1189.37, &["Sigma+"], &["Sigma~-", "anti-Sigma-"]),
    row(3312, -1, 1321.71, &["Xi-"], &["Xi~+", "anti-Xi+"]),
    row(3334, -1, 1672.45, &["Omega-"], &["Omega~+", "anti-Omega+"]),
    row(4122, 1, 2286.46, &["Lambda_c+", "Lambda(c)+"], &["Lambda_c~-", "anti-Lambda_c-", "Lambda(c)~-"]),
    row(4222, 2, 2453.97, &["Sigma_c++"], &["Sigma_c~--", "anti-Sigma_c--"]),
    row(4112, 0, 2453.75, &["Sigma_c0"], &["Sigma_c~0", "anti-Sigma_c0"]),
    row(4232, 1, 2467.79, &["Xi_c+", "Xi(c)+"], &["Xi_c~-", "anti-Xi_c-", "Xi(c)~-"]),
    row(4132, 0, 2470.5, &["Xi_c0", "Xi(c)0"], &["Xi_c~0", "anti-Xi_c0", "Xi(c)~0"]),
    row(4332, 0, 2695.3, &["Omega_c0", "Omega(c)0"], &["Omega_c~0", "anti-Omega_c0", "Omega(c)~0"]),
    row(4422, 2, 3621.6, &["Xi_cc++", "Xi(cc)++"], &["Xi_cc~--", "anti-Xi_cc--", "Xi(cc)~--"]),
    row(5122, 0, 5619.57, &["Lambda_b0", "Lambda(b)0"], &["Lambda_b~0", "anti-Lambda_b0", "Lambda(b)~0"]),
    row(5132, -1, 5797.0, &["Xi_b-", "Xi(b)-"], &["Xi_b~+", "anti-Xi_b+", "Xi(b)~+"]),
    row(5232, 0, 5791.7, &["Xi_b0", "Xi(b)0"], &["Xi_b~0", "anti-Xi_b0", "Xi(b)~0"]),
    row(5332, -1, 6045.8, &["Omega_b-", "Omega(b)-"], &["Omega_b~+", "anti-Omega_b+", "Omega(b)~+"]),
];

/// A particle or antiparticle of the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Particle {
    row: usize,
    anti: bool,
}

impl Particle {
    fn all_names() -> impl Iterator<Item = (&'static str, Particle)> {
        TABLE.iter().enumerate().flat_map(|(row, entry)| {
            let named = move |names: &'static [&str], anti| names.iter().map(move |&name| (name, Self { row, anti }));
            named(entry.names, false).chain(named(entry.anti_names, true))
        })
    }

    /// The particle with this LHCb, EvtGen or PDG name. The error suggests the nearest.
    pub fn named(name: &str) -> Result<Self, String> {
        Self::all_names().find(|(known, _)| *known == name).map(|(_, particle)| particle).ok_or_else(|| {
            match nearest(name, Self::all_names()) {
                Some(particle) => format!("unknown particle; did you mean {particle}?"),
                None => "unknown particle; use LHCb's names, with spaces between them, as in D0 -> K- pi+".to_owned(),
            }
        })
    }

    pub(crate) fn with_id(id: i32) -> Option<Self> {
        Self::all_names().map(|(_, particle)| particle).find(|particle| particle.id() == id)
    }

    fn entry(self) -> &'static Row {
        &TABLE[self.row]
    }

    fn sign(self) -> i32 {
        if self.anti { -1 } else { 1 }
    }

    /// LHCb's name.
    pub fn name(self) -> &'static str {
        if self.anti { self.entry().anti_names[0] } else { self.entry().names[0] }
    }

    /// The PDG id.
    pub fn id(self) -> i32 {
        self.sign() * self.entry().id
    }

    /// In units of the proton's.
    pub fn charge(self) -> i32 {
        self.sign() * i32::from(self.entry().charge)
    }

    /// In MeV.
    pub fn mass(self) -> f64 {
        self.entry().mass
    }

    /// The antiparticle, which may be the particle itself.
    pub fn conjugate(self) -> Self {
        Self { anti: !self.anti && !self.entry().anti_names.is_empty(), ..self }
    }

    /// What a track of this kind is called, such as "Kaon". `None` if the particle leaves no track.
    pub fn track_noun(self) -> Option<&'static str> {
        self.entry().track
    }

    pub(crate) fn species_code(self) -> i8 {
        species_code(self.row)
    }

    /// The natural width in MeV, of the few that are wider than a detector's resolution.
    pub fn width(self) -> Option<f64> {
        const WIDTHS: [(i32, f64); 7] =
            [(23, 2495.5), (113, 147.4), (223, 8.68), (313, 47.1), (323, 48.5), (333, 4.249), (9_010_221, 55.0)];
        WIDTHS.into_iter().find(|&(id, _)| id == self.entry().id).map(|(_, width)| width)
    }

    /// Those that decay to the same tracks, and so peak in the same spectrum.
    pub(crate) fn neighbours(self) -> impl Iterator<Item = Self> {
        const FAMILIES: [&[i32]; 5] =
            [&[411, 431], &[511, 531], &[443, 100_443], &[553, 100_553, 200_553], &[4122, 4232]];
        let family = FAMILIES.into_iter().find(|family| family.contains(&self.entry().id)).unwrap_or_default();
        let rows = (0..TABLE.len()).filter(move |&row| row != self.row && family.contains(&TABLE[row].id));
        rows.map(|row| Self { row, anti: false })
    }

    /// The name as DecayTreeTuple spells it in a column: `Kplus`, `phi_1020`, `Dst_2010_minus`.
    pub fn column_prefix(self) -> String {
        let spelt = self.name().replace('+', "plus").replace('-', "minus").replace('*', "st").replace('~', "bar");
        spelt.replace(['(', ')', '/'], "_").trim_end_matches('_').to_owned()
    }
}

/// What [`Events::charge`](crate::Events::charge) holds for a positive track that may only be this kind of particle.
fn species_code(row: usize) -> i8 {
    row as i8 + 2
}

/// The size of the [`Events::charge`](crate::Events::charge) of a track that must keep the species with this PDG id,
/// if that leaves a track.
pub fn species_of_id(id: i64) -> Option<i8> {
    TABLE
        .iter()
        .take_while(|row| row.track.is_some())
        .position(|row| id.unsigned_abs() == row.id as u64)
        .map(species_code)
}

/// The same for a collection whose name says its species, such as `Muon` or `electrons`.
pub fn species_of_collection(name: &str) -> Option<i8> {
    let names_it = |noun: &str| name.to_lowercase().contains(&noun.to_lowercase());
    TABLE.iter().position(|row| row.track.is_some_and(names_it)).map(species_code)
}

/// The sign of the charge of the lepton, hadron or nucleus with this PDG id. Anything else leaves no track, and has 0.
pub fn charge_of_id(id: i64) -> i8 {
    let code = id.unsigned_abs();
    // The digits of a hadron name its quarks, whose charges are in thirds.
    let [first, second, third] = [1000, 100, 10].map(|place| (code / place % 10) as usize);
    let thirds = |quark: usize| [0, -1, 2, -1, 2, -1, 2, 0, 0, 0][quark];
    let charge: i64 = match (code, first, second, third) {
        (11 | 13 | 15, ..) => -1,
        (1_000_000_000.., ..) => (code / 10_000 % 1000) as i64,
        (_, _, 0, _) | (.., 0) => 0,
        // The heavier of a meson's two is the antiquark if it is of the down type.
        (_, 0, ..) => (thirds(second) - thirds(third)) * if second % 2 == 1 { -1 } else { 1 },
        _ => thirds(first) + thirds(second) + thirds(third),
    };
    (charge.signum() * id.signum()) as i8
}

impl fmt::Display for Particle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Particle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_means_one_particle_and_shows_its_charge() {
        for (name, particle) in Particle::all_names() {
            assert_eq!(Particle::named(name), Ok(particle), "{name}");
            assert_eq!(particle.conjugate().conjugate(), particle);
            assert_eq!(particle.conjugate().charge(), -particle.charge(), "{name}");
            let signs = |sign| name.chars().rev().take_while(|&c| c == sign).count() as i32;
            assert!(!name.ends_with(['+', '-']) || signs('+') - signs('-') == particle.charge(), "{name}");
            assert_eq!(i32::from(charge_of_id(particle.id().into())), particle.charge().signum(), "{name}");
            assert_eq!(species_of_id(particle.id().into()), particle.track_noun().map(|_| particle.species_code()));
        }
    }
}
