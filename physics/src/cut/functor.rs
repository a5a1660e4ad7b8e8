//! The names that a cut may use, in LoKi's and ThOr's spellings.

use super::{Binary, Number, Primitive, Unary};

/// Functors that need track positions, covariances or primary vertices.
const NEED_VERTICES: [&str; 19] = [
    "AMAXDOCA",
    "MAXDOCA",
    "DOCA",
    "ADOCA",
    "VFASPF",
    "VCHI2",
    "VDOF",
    "VCHI2PDOF",
    "CHI2DOF",
    "BPVDIRA",
    "OWNPVDIRA",
    "BPVIPCHI2",
    "MIPCHI2DV",
    "OWNPVIPCHI2",
    "MINIPCHI2",
    "BPVVDCHI2",
    "BPVFDCHI2",
    "OWNPVFDCHI2",
    "BPVLTIME",
];

pub(super) const UNARY: [(&str, Unary); 7] = [
    ("abs", Unary::Abs),
    ("sqrt", Unary::Sqrt),
    ("log", Unary::Log),
    ("log10", Unary::Log10),
    ("exp", Unary::Exp),
    ("sin", Unary::Sin),
    ("cos", Unary::Cos),
];

pub(super) const BINARY: [(&str, Binary); 4] =
    [("min", Binary::Min), ("max", Binary::Max), ("pow", Binary::Power), ("atan2", Binary::Atan2)];

pub(super) fn needs_vertices(name: &str) -> bool {
    NEED_VERTICES.contains(&name)
}

/// A unit's size, and its power of energy.
pub(super) fn unit(name: &str) -> Option<(f64, i32)> {
    Some(match name {
        "eV" => (1e-6, 1),
        "keV" => (1e-3, 1),
        "MeV" => (1.0, 1),
        "GeV" => (1e3, 1),
        "TeV" => (1e6, 1),
        "rad" => (1.0, 0),
        "mrad" => (1e-3, 0),
        _ => return None,
    })
}

/// The stored column that a functor for particle identification reads.
pub(super) fn identification_column(name: &str) -> Option<String> {
    let species = |rest: &str| {
        let rest = rest.trim_start_matches('_').to_lowercase();
        ["k", "pi", "p", "mu", "e", "d", "ghost"].contains(&rest.as_str()).then_some(rest)
    };
    let prob = name.strip_prefix("PROBNN").and_then(species).map(|species| format!("probNN{species}"));
    prob.or_else(|| name.strip_prefix("PID").and_then(species).map(|species| format!("PID{species}")))
}

/// Whether a column of this name, such as `probNNk` or `PIDmu`, identifies particles.
pub fn is_identification(column: &str) -> bool {
    identification_column(&column.to_uppercase()).is_some()
}

/// The functor that `name` may be a slip for.
pub fn functor_like(name: &str) -> Option<&'static str> {
    const FUNCTORS: [&str; 9] = ["M", "MASS", "E", "P", "PT", "ETA", "PHI", "ENERGY", "NTRACKS"];
    let is_near =
        |functor: &&str| strsim::damerau_levenshtein(&name.to_uppercase(), functor) <= usize::from(functor.len() > 3);
    FUNCTORS.into_iter().filter(|_| name.len() < 16).find(is_near)
}

/// A kinematic functor, and its power of energy. `load` makes a number of what the particle is asked for directly.
pub(crate) fn quantity(name: &str, load: impl Fn(Primitive) -> Number) -> Option<(Number, i32)> {
    let component = |axis| load(Primitive::Component(axis));
    let magnitude = |square| load(square).unary(Unary::Magnitude);
    Some(match name {
        "PX" => (component(0), 1),
        "PY" => (component(1), 1),
        "PZ" => (component(2), 1),
        "E" | "PE" | "ENERGY" => (component(3), 1),
        "P" | "AP" => (magnitude(Primitive::PSquared), 1),
        "PT" | "APT" => (magnitude(Primitive::PtSquared), 1),
        "M" | "MM" | "AM" | "MASS" => (magnitude(Primitive::MassSquared), 1),
        "ETA" => (load(Primitive::Eta), 0),
        "Y" | "RAPIDITY" => (component(2).binary(Binary::Divide, component(3)).unary(Unary::Atanh), 0),
        "PHI" => (load(Primitive::Phi), 0),
        _ => return None,
    })
}
