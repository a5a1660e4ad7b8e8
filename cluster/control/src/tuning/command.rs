//! Tunes any program, by running it once for each trial.

use std::collections::VecDeque;
use std::io::Read;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_engine::setting_text;
use gale_hw::Child;
use gale_scheduler::tuner::{Config, Metrics, Target};
use parking_lot::Mutex;
use serde_json::Value;

/// Only the end of what it prints is kept.
const TAIL_BYTES: usize = 1 << 20;
const GLANCE: Duration = Duration::from_millis(50);

/// No shell reads its words.
pub struct Command<'a> {
    /// The program and its arguments, in which `{NAME}` stands for a setting.
    pub words: Vec<String>,
    /// After which a trial has failed.
    pub timeout: Duration,
    /// What it is tried with first.
    pub first: Option<Config>,
    /// Whether the user has asked to stop.
    pub is_interrupted: &'a dyn Fn() -> bool,
}

/// That of the environment which has a setting.
fn variable(name: &str) -> String {
    format!("TUNE_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase())
}

/// A value that has braces itself stays as it is.
fn filled(word: &str, config: &Config) -> String {
    let mut pieces = word.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    first
        + &String::from_iter(pieces.map(|piece| {
            let known = piece.split_once('}').and_then(|(name, rest)| Some(setting_text(config.get(name)?) + rest));
            known.unwrap_or_else(|| format!("{{{piece}"))
        }))
}

/// From a JSON object, lines that are one, and lines such as `rate=12.5` or `rate: 12.5 tuples/s`. Later ones win.
fn metrics(output: &str) -> Metrics {
    let mut metrics = Metrics::new();
    for line in output.trim_start_matches('\u{feff}').split(['\n', '\r']).chain([output]) {
        if let Ok(Value::Object(object)) = serde_json::from_str(line) {
            metrics.extend(object.into_iter().filter_map(|(name, value)| Some((name, value.as_f64()?))));
        } else if let Some((name, rest)) = line.split_once(['=', ':']).filter(|_| !line.contains('\n')) {
            let number = rest.split_whitespace().next().and_then(|word| word.parse().ok());
            metrics
                .extend(number.filter(|_| name.split_whitespace().count() == 1).map(|it| (name.trim().to_owned(), it)));
        }
    }
    metrics
}

impl Command<'_> {
    fn run(&self, config: &Config) -> Result<(String, f64), String> {
        let mut words = self.words.iter().map(|word| filled(word, config));
        let program = words.next().unwrap_or_default();
        let mut command = std::process::Command::new(&program);
        command.args(words).envs(config.iter().map(|(name, value)| (variable(name), setting_text(value))));
        let started = Instant::now();
        let mut child = Child::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()))
            .map_err(|error| format!("{program}: {error}"))?;
        let (mut output, tail) =
            (child.process.stdout.take().expect("it is piped"), Arc::new(Mutex::new(VecDeque::new())));
        let (kept, (reading, has_read)) = (tail.clone(), std::sync::mpsc::channel::<()>());
        std::thread::spawn(move || {
            let (mut buffer, _reading) = (vec![0; 1 << 16], reading);
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut kept = kept.lock();
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(TAIL_BYTES);
                kept.drain(..excess);
            }
        });
        let status = loop {
            match child.wait(GLANCE) {
                Some(status) => break status,
                None if (self.is_interrupted)() => return Err("it was interrupted".to_owned()),
                None if started.elapsed() > self.timeout => {
                    return Err(format!("it has not ended in {:?}", self.timeout));
                }
                None => {}
            }
        };
        let seconds = started.elapsed().as_secs_f64();
        drop(child);
        // A daemon that has left the group can keep the pipe open.
        _ = has_read.recv_timeout(Duration::from_secs(1));
        status.success().then_some(()).ok_or(format!("it has ended with {status}"))?;
        Ok((String::from_utf8_lossy(tail.lock().make_contiguous()).into_owned(), seconds))
    }
}

impl Target for Command<'_> {
    fn measure(&mut self, config: &Config, _: Option<&Metrics>) -> Result<Metrics, String> {
        self.first = None;
        self.run(config)
            .map(|(output, seconds)| [("seconds".to_owned(), seconds)].into_iter().chain(metrics(&output)).collect())
    }

    fn advice(&self) -> Option<Config> {
        self.first.clone()
    }
}
