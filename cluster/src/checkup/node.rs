//! The checks of one machine.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use gale_hw::{Machine, Vitals};
use serde::{Deserialize, Serialize};

use super::paths::{self, Contents, patiently};
use super::{Finding, Verdict};
use crate::Settings;
use crate::security::Credentials;

/// A clock that is before 2026 has not been set.
const EARLIEST: Duration = Duration::from_secs(1_767_225_600);
/// With less, a selection has only one thread.
const MEMORY_MB_MIN: f64 = 128.0;

/// What one machine has found out about itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkup {
    pub(super) version: String,
    /// Of each path that it could read.
    pub(super) contents: Vec<Option<Contents>>,
    /// One or more for each topic.
    pub findings: Vec<Finding>,
}

fn cores(Machine { cores, caches, core_limit, .. }: &Machine) -> Finding {
    let count = |is_such: fn(&&gale_hw::Core) -> bool| cores.iter().filter(is_such).count();
    let (little, siblings, nodes) = (
        count(|core| core.is_little),
        count(|core| core.is_sibling),
        BTreeSet::from_iter(cores.iter().map(|core| core.node)).len(),
    );
    let caches =
        Vec::from_iter(caches.iter().map(|cache| format!("L{} {} KiB", cache.level, cache.bytes >> 10))).join(", ");
    let facts = [
        (true, format!("it may use {} of {} threads", gale_hw::cores_available(), cores.len())),
        (siblings > 0, format!("{} physical cores", cores.len() - siblings)),
        (little > 0, format!("{} big and {little} little", cores.len() - little)),
        (nodes > 1, format!("{nodes} NUMA nodes")),
        (core_limit.is_some(), format!("its control group has the time of {} cores", core_limit.unwrap_or(0.0))),
        (!caches.is_empty(), caches),
    ];
    Verdict::Ok
        .on("cores", Vec::from_iter(facts.into_iter().filter_map(|(holds, text)| holds.then_some(text))).join("; "))
}

fn memory(&Machine { memory_mb, memory_limit_mb, .. }: &Machine) -> Finding {
    let limit = memory_limit_mb.map(|limit| format!(", of which its control group has {limit:.0}")).unwrap_or_default();
    match memory_limit_mb.unwrap_or(memory_mb) {
        ..MEMORY_MB_MIN => Verdict::Warning
            .on("memory", format!("{memory_mb:.0} MB{limit}; a selection has one thread, and may run out")),
        _ => Verdict::Ok.on("memory", format!("{memory_mb:.0} MB{limit}")),
    }
}

fn heat(Vitals { celsius, throttled_by, .. }: &Vitals) -> Finding {
    let temperature = celsius.map_or("no thermometer".to_owned(), |celsius| format!("{celsius:.0} °C"));
    match throttled_by.join(" and ") {
        causes if causes.is_empty() => Verdict::Ok.on("throttling", format!("no sign of it; {temperature}")),
        causes => Verdict::Warning.on("throttling", format!("the processor is held back by {causes}; {temperature}")),
    }
}

fn clock(millis: u64) -> Finding {
    let time = Duration::from_millis(millis);
    let text = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + time).to_string();
    if time < EARLIEST {
        Verdict::Warning.on("clock", format!("{text}, so it has not been set; give it a time server"))
    } else {
        Verdict::Ok.on("clock", text)
    }
}

fn credentials(settings: &Settings) -> Finding {
    let is_needed = settings.tls_folder.is_some() || settings.token_path().exists();
    match (
        Credentials::check_binding(settings).and_then(|()| is_needed.then(|| Credentials::load(settings)).transpose()),
        &settings.tls_folder,
    ) {
        (Err(error), _) => Verdict::Fault.on("certificates", format!("{error:#}")),
        (Ok(_), Some(folder)) => {
            Verdict::Ok.on("certificates", format!("those in {} and the token can be used", folder.display()))
        }
        (Ok(_), None) => Verdict::Ok.on("certificates", "none, which will do for loopback"),
    }
}

fn meters(Vitals { meters, metered_with, tallies, .. }: &Vitals, are_named: bool) -> impl Iterator<Item = Finding> {
    let own = meters.iter().map(move |name| match tallies.get(name).map(|tally| (tally, &tally.scope)) {
        None => Verdict::Ok.on("meter", "another node reads it"),
        Some((tally, Some(scope))) if tally.problem.is_empty() || tally.recent_watts.is_some() => {
            let watts = tally.recent_watts.map(|watts| format!(", {watts:.1} W")).unwrap_or_default();
            Verdict::Ok.on("meter", format!("{}, of scope {scope}{watts}", tally.kind))
        }
        Some((tally, _)) => {
            if are_named { Verdict::Fault } else { Verdict::Ok }.on("meter", format!("unavailable: {}", tally.problem))
        }
    });
    own.chain(metered_with.iter().map(|node| Verdict::Ok.on("meter", format!("it is on those of {node}"))))
}

impl Checkup {
    /// That of this machine, which is to read the `inputs`.
    pub fn of(settings: &Settings, own: &gale_hw::Settings, inputs: &[String], vitals: &Vitals) -> Self {
        let folders = [
            (settings.local_folder(), "local folder", "storm.local.dir"),
            (std::env::temp_dir(), "scratch folder", "gale.select.scratch.dir"),
        ];
        let folders = folders.map(|(folder, topic, setting)| {
            (topic, patiently(&folder, move |folder| paths::room(folder, topic, setting)))
        });
        let reads = Vec::from_iter(inputs.iter().map(|input| (input, patiently(input.as_ref(), paths::read))));
        let (machine, version, fault) =
            (Machine::read(&own.sysfs), env!("CARGO_PKG_VERSION"), |topic, error: anyhow::Error| {
                Verdict::Fault.on(topic, format!("{error:#}"))
            });
        let model = machine.model.as_ref().map(|model| format!(", on {model}")).unwrap_or_default();
        let program = Verdict::Ok.on("version", format!("Gale {version} for {}{model}", std::env::consts::ARCH));
        let mut findings =
            vec![program, cores(&machine), memory(&machine), heat(vitals), clock(vitals.millis), credentials(settings)];
        findings.extend(meters(vitals, own.names_meters()));
        findings.extend(folders.map(|(topic, finding)| finding().unwrap_or_else(|error| fault(topic, error))));
        let mut contents = Vec::new();
        for (input, read) in reads.into_iter().map(|(input, read)| (input, read())) {
            contents.push(read.as_ref().ok().map(|read| read.0));
            findings.push(match read {
                Ok((Contents { files: 0, .. }, _)) => {
                    Verdict::Fault.on("input", format!("{input} is empty; is it mounted?"))
                }
                Ok((Contents { files, bytes }, kind)) => Verdict::Ok.on(
                    "input",
                    format!(
                        "{input} has {bytes} bytes in {files} file{}{}",
                        if files == 1 { "" } else { "s" },
                        kind.map(|kind| format!(", on {kind}")).unwrap_or_default()
                    ),
                ),
                Err(error) => fault("input", error),
            });
        }
        Self { version: version.to_owned(), contents, findings }
    }
}
