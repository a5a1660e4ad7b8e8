//! The units of a file's momenta, and the check that they are plausible.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Numbers;

/// What a file's momenta are measured in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub enum Units {
    /// LHCb's unit.
    #[default]
    MeV,
    /// CMS's unit.
    GeV,
}

impl Units {
    /// This unit in MeV.
    pub fn mev(self) -> f64 {
        match self {
            Self::MeV => 1.0,
            Self::GeV => 1000.0,
        }
    }

    /// Checks a sample of momenta against this unit. If they cannot be in it, returns their median size as stored.
    /// `axes` are px, py and pz, or else pt, eta and phi.
    pub fn refute(self, axes: [Numbers; 3], is_polar: bool) -> Option<f64> {
        /// Slower tracks do not get through a detector.
        const SOFT_MEV: f64 = 100.0;
        /// The LHC's beam energy.
        const BEAM_MEV: f64 = 7e6;
        const SAMPLE_MAX: usize = 512;
        let rows = (0..axes[0].len()).step_by(axes[0].len().div_ceil(SAMPLE_MAX).max(1));
        let sizes = rows.map(|row| match axes.map(|axis| axis.get(row)) {
            [pt, eta, _] if is_polar => (pt * libm::cosh(eta), pt),
            [x, y, z] => ((x * x + y * y + z * z).sqrt(), (x * x + y * y).sqrt()),
        });
        let mut sample: Vec<(f64, f64)> = sizes.collect();
        sample.retain(|(p, _)| p.is_normal());
        let share = |test: &dyn Fn(f64, f64) -> bool| {
            sample.iter().filter(|(p, pt)| test(p * self.mev(), pt * self.mev())).count() as f64 / sample.len() as f64
        };
        let refuted = match self {
            // Forward tracks can have hundreds of GeV, but then their transverse momentum gives them away.
            Self::MeV => share(&|p, pt| p < SOFT_MEV || (sample.len() >= 20 && p < 10.0 * SOFT_MEV && pt < 20.0)) > 0.5,
            Self::GeV => share(&|p, _| p > BEAM_MEV) > 0.25,
        };
        let middle = sample.len() / 2;
        refuted.then(|| sample.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1.0)
    }
}

impl FromStr for Units {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known =
            [Self::MeV, Self::GeV].into_iter().find(|units| units.to_string().eq_ignore_ascii_case(text.trim()));
        known.ok_or_else(|| format!("unknown units {text:?}; use MeV or GeV"))
    }
}

impl TryFrom<String> for Units {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
