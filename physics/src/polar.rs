//! From pt, eta and phi to px, py and pz.
//!
//! The series have no branches, so they are vectorised, which makes them several times faster than `libm`'s functions.
//! They are right to a few units of the last place, and use plain arithmetic, so every processor gives the same bits.

use std::f64::consts::{FRAC_2_PI, LOG2_E};

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

/// Adding this leaves the nearest whole number in the lowest bits.
const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
/// Each in two parts. The first has few enough bits that its product with a small whole number is exact.
const HALF_PI: [f64; 2] = [1.570_796_326_734_125_6, 6.077_100_506_506_192e-11];
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// No detector comes near either. Beyond them, a momentum is NaN and fails every cut.
const ETA_MAX: f64 = 700.0;
const PHI_MAX: f64 = 1e5;

const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut inverses, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < inverses.len() {
        factorial *= n as f64;
        inverses[n] = 1.0 / factorial;
        n += 1;
    }
    inverses
};

/// `sinh(x)` and `cosh(x)` for `x` up to 0.8 if `square` is its square, and `sin(x)` and `cos(x)` if it is minus that.
#[inline(always)]
fn odd_and_even(x: f64, square: f64) -> (f64, f64) {
    let (mut odd, mut even) = (0.0, 0.0);
    for term in (0..INVERSE_FACTORIALS.len() / 2).rev() {
        (odd, even) = (odd * square + INVERSE_FACTORIALS[2 * term + 1], even * square + INVERSE_FACTORIALS[2 * term]);
    }
    (x * odd, even)
}

/// `x` less a whole number of `step`s, and that number in the lowest bits.
#[inline(always)]
fn reduce(x: f64, per_step: f64, step: [f64; 2]) -> (f64, u64) {
    let rounded = x * per_step + ROUND;
    let steps = rounded - ROUND;
    (x - steps * step[0] - steps * step[1], rounded.to_bits())
}

#[simd]
fn convert<S: Simd>(_: S, [pts, etas, phis]: &mut [Vec<f64>; 3]) {
    for ((pt, eta), phi) in pts.iter_mut().zip(etas).zip(phis) {
        let (angle, quadrant) = reduce(*phi, FRAC_2_PI, HALF_PI);
        let (sin, cos) = odd_and_even(angle, -angle * angle);
        let (sin, cos) = if quadrant & 1 == 1 { (cos, -sin) } else { (sin, cos) };
        let size = if eta.abs() < ETA_MAX && phi.abs() < PHI_MAX { *pt } else { f64::NAN };
        let across = if quadrant & 2 == 2 { -size } else { size };
        let (rest, doublings) = reduce(*eta, LOG2_E, LN_2);
        let (sinh, cosh) = odd_and_even(rest, rest * rest);
        let (up, down) = (
            f64::from_bits(1022u64.wrapping_add(doublings) << 52),
            f64::from_bits(1022u64.wrapping_sub(doublings) << 52),
        );
        (*pt, *eta, *phi) = (across * cos, across * sin, size * (sinh * (up + down) + cosh * (up - down)));
    }
}

pub(crate) fn to_cartesian(axes: &mut [Vec<f64>; 3]) {
    dispatch!(Level::new(), simd => convert(simd, axes));
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_libm_to_a_few_units_of_the_last_place() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any =
            |size: f64| Vec::from_iter((0..100_000).map(|at| (random.f64() - 0.5) * size / f64::from(1 + at % 97)));
        let (eta, phi) = (any(30.0), any(40.0));
        let mut axes = [vec![1.0; eta.len()], eta.clone(), phi.clone()];
        super::to_cartesian(&mut axes);
        for at in 0..eta.len() {
            let exact = [libm::cos(phi[at]), libm::sin(phi[at]), libm::sinh(eta[at])];
            let is_close = |axis: usize| (axes[axis][at] - exact[axis]).abs() <= 1e-15 * exact[axis].abs() + 1e-19;
            assert!((0..3).all(is_close), "eta {}, phi {}", eta[at], phi[at]);
        }
    }
}
