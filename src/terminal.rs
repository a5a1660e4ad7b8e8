//! The progress bar, Ctrl-C, and standard output.

use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

/// Work that ends sooner than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(150);

/// Shows progress on standard error if that is a terminal, and turns Ctrl-C into an orderly stop.
pub(crate) struct Progress {
    unit: &'static str,
    started: Instant,
    bar: Option<ProgressBar>,
    is_interrupted: Box<dyn Fn() -> bool>,
}

impl Progress {
    pub fn new(unit: &'static str) -> anyhow::Result<Self> {
        Ok(Self { unit, started: Instant::now(), bar: None, is_interrupted: Box::new(interruption()?) })
    }

    /// Shows `done` of `total`, and says whether to stop.
    pub fn update(&mut self, done: u64, total: u64) -> ControlFlow<()> {
        self.show("{wide_bar} {percent:>3}%  {human_pos} of {human_len} {msg}, {eta} left", || (done, total))
    }

    /// As [`Progress::update`], for work without an end.
    pub fn count(&mut self, done: impl FnOnce() -> u64) -> ControlFlow<()> {
        self.show("{spinner} {elapsed}  {human_pos} {msg}, {per_sec:0}", || (done(), u64::MAX))
    }

    /// Writes a line to standard output, or to standard error if that is kept for JSON, clear of the bar.
    pub fn say(&self, line: &str, json: bool) {
        let write =
            || _ = if json { writeln!(std::io::stderr(), "{line}") } else { writeln!(std::io::stdout(), "{line}") };
        self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
    }

    fn show(&mut self, template: &str, measure: impl FnOnce() -> (u64, u64)) -> ControlFlow<()> {
        if self.started.elapsed() >= BAR_DELAY {
            let bar = self.bar.get_or_insert_with(|| {
                let bar = ProgressBar::no_length()
                    .with_style(ProgressStyle::with_template(template).expect("a valid template"));
                bar.with_message(self.unit).with_finish(ProgressFinish::AndClear)
            });
            if !bar.is_hidden() {
                let (done, total) = measure();
                bar.set_length(total);
                bar.set_position(done);
            }
        }
        if (self.is_interrupted)() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

static INTERRUPTED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Does what Ctrl-C would.
pub(crate) fn interrupt() {
    INTERRUPTED.get().into_iter().for_each(|interrupted| interrupted.store(true, Ordering::Relaxed));
}

/// Tells whether the user, or a batch system, has asked this process to stop.
pub(crate) fn interruption() -> anyhow::Result<impl Fn() -> bool> {
    let (is_new, interrupted) = (INTERRUPTED.get().is_none(), INTERRUPTED.get_or_init(Arc::default));
    is_new.then(|| catch_signals(interrupted)).transpose()?;
    Ok(|| interrupted.load(Ordering::Relaxed))
}

fn catch_signals(interrupted: &Arc<AtomicBool>) -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends the process at once, in case the first finds it stuck in a read.
        signal_hook::flag::register_conditional_shutdown(signal, 1, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    // Batch systems send these shortly before they kill a job. Under nohup, a hang-up must stay ignored.
    for signal in [SIGUSR1, SIGUSR2, SIGXCPU].into_iter().chain(Some(SIGHUP).filter(|&signal| !is_ignored(signal))) {
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    // With a handler, a limit on file sizes fails the write, where it would kill the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Prints a result, as one JSON object or as `text`.
pub(crate) fn print<T: serde::Serialize>(
    result: &T,
    json: bool,
    text: impl FnOnce(&T) -> String,
) -> anyhow::Result<()> {
    say(&if json { serde_json::to_string(result)? } else { text(result) })
}

/// Prints one that is text already. Whoever has closed the pipe has read all that they wanted, which is as Ctrl-C:
/// nothing is waited for any more, but files are still written.
pub(crate) fn say(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(format!("{}\n", text.trim_end()).as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            interrupt();
            Ok(())
        }
        written => written.context("standard output"),
    }
}

/// Sleeps until `is_over`.
pub(crate) fn wait_until(is_over: impl Fn() -> bool) {
    while !is_over() {
        std::thread::sleep(Duration::from_millis(100));
    }
}
