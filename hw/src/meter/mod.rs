//! Power meters. A meter that cannot be read says why, and never reads zero.

mod outside;
mod rapl;
mod sensors;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

const SYSFS_INTERVAL: Duration = Duration::from_millis(100);
/// Plugs and management controllers have no newer figure than this.
const OUTSIDE_INTERVAL_SECS: f64 = 1.0;

/// What a meter says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    /// Since it was last read.
    Joules(f64),
    /// Now.
    Watts(f64),
}

/// Something that measures power.
pub trait Meter: Send {
    /// It may block, but not for long.
    fn read(&mut self) -> anyhow::Result<Reading>;
}

impl<F: FnMut() -> anyhow::Result<Reading> + Send> Meter for F {
    fn read(&mut self) -> anyhow::Result<Reading> {
        self()
    }
}

/// A meter that has answered.
pub struct Source {
    /// Its `type`.
    pub kind: String,
    /// What it covers. Only figures of one scope can be added or compared.
    pub scope: String,
    /// The time between its updates.
    pub interval: Duration,
    /// The meter itself.
    pub meter: Box<dyn Meter>,
}

/// A meter, as a user describes it. The manual explains the fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum MeterSpec {
    Rapl {},
    Hwmon { name: String, channel: Option<u8> },
    Iio { name: String, channel: u8, offset_mv: f64, mv_per_amp: f64, volts: f64 },
    Http(Endpoint),
    Tasmota(Endpoint),
    Shelly(Endpoint),
    Redfish(Endpoint),
    Command { command: Vec<String>, interval_secs: Option<f64> },
}

/// Where a meter serves JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    url: String,
    /// To the watts, as in RFC 6901.
    pointer: Option<String>,
    /// The PEM file of the authority that has signed its certificate, if that is no public one.
    authority: Option<PathBuf>,
    interval_secs: Option<f64>,
}

impl MeterSpec {
    /// Finds it, and reads it once. `sysfs` is where `/sys` is mounted.
    pub fn open(&self, sysfs: &Path) -> anyhow::Result<Source> {
        let kind = serde_json::to_value(self)?["type"].as_str().unwrap_or_default().to_owned();
        let slowly = |secs: Option<f64>| {
            let secs = secs.unwrap_or(OUTSIDE_INTERVAL_SECS);
            ensure!((0.01..=3600.0).contains(&secs), "its interval_secs is {secs}; give 0.01 to 3600");
            Ok(Duration::from_secs_f64(secs))
        };
        let served = |endpoint: &Endpoint, path, pointers| {
            anyhow::Ok(("wall".to_owned(), slowly(endpoint.interval_secs)?, outside::http(endpoint, path, pointers)?))
        };
        let open = || {
            let (scope, interval, mut meter) = match self {
                Self::Rapl {} => rapl::open(sysfs).map(|(scope, meter)| (scope, SYSFS_INTERVAL, meter))?,
                Self::Hwmon { name, channel } => {
                    ("board".to_owned(), SYSFS_INTERVAL, sensors::hwmon(sysfs, name, *channel)?)
                }
                Self::Iio { name, channel, offset_mv, mv_per_amp, volts } => {
                    let (offset, gain) = (*offset_mv, volts / mv_per_amp);
                    (
                        "board".to_owned(),
                        SYSFS_INTERVAL,
                        sensors::iio(sysfs, name, *channel, move |mv| (mv - offset) * gain)?,
                    )
                }
                Self::Http(endpoint) => served(endpoint, "", &[])?,
                Self::Tasmota(endpoint) => served(endpoint, "/cm?cmnd=Status%2010", &["/StatusSNS/ENERGY/Power"])?,
                Self::Shelly(endpoint) => {
                    served(endpoint, "/rpc/Switch.GetStatus?id=0", &["/apower", "/meters/0/power"])?
                }
                Self::Redfish(endpoint) => {
                    served(endpoint, "", &["/PowerControl/0/PowerConsumedWatts", "/PowerWatts/Reading"])?
                }
                Self::Command { command, interval_secs } => {
                    ("wall".to_owned(), slowly(*interval_secs)?, outside::command(command)?)
                }
            };
            meter.read().map(|_| Source { kind: kind.clone(), scope, interval, meter })
        };
        open().with_context(|| format!("the {kind} meter"))
    }
}

/// A machine that runs takes power, so anything else is a meter's fault.
fn watts(watts: f64) -> anyhow::Result<Reading> {
    ensure!(watts > 0.0 && watts.is_finite(), "it reads {watts} W; check its wiring and its calibration");
    Ok(Reading::Watts(watts))
}

fn text(path: &Path) -> anyhow::Result<String> {
    Ok(std::fs::read_to_string(path).with_context(|| path.display().to_string())?.trim().to_owned())
}

fn number(path: &Path) -> anyhow::Result<f64> {
    text(path)?.parse().with_context(|| path.display().to_string())
}

/// The devices in a folder of sysfs, each with its `name`. Their numbers change from boot to boot.
fn devices(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut devices = Vec::from_iter(
        paths.filter_map(|path| Some((text(&path.join("name")).ok()?, path)).map(|(name, path)| (path, name))),
    );
    devices.sort();
    devices
}
