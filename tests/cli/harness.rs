//! Runs the binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use gale_test_support::eventually;
use serde_json::Value;
use tempfile::TempDir;

pub const GALE: &str = env!("CARGO_BIN_EXE_gale");

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With toy `tracks.orc`, and the benchmark's selection as `ds.yaml`.
    pub fn with_tracks(events: usize) -> Self {
        let folder = Self::new();
        folder.text(&["generate", "tracks.orc", "--events", &events.to_string()]);
        std::fs::copy(gale_test_support::root().join("bench/ds-phi-pi.yaml"), folder.path("ds.yaml")).unwrap();
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The whole lines of a file that may still be growing, or not be there yet.
    pub fn lines(&self, name: impl AsRef<Path>) -> Vec<String> {
        let text = String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into_owned();
        text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(str::to_owned).collect()
    }

    pub fn json_lines(&self, name: impl AsRef<Path>) -> Vec<Value> {
        self.lines(name).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(
            self.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()),
        );
        names.sort();
        names
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path(""));
        command
    }

    pub fn start(&self, program: &str, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(program, arguments))
    }

    pub fn text(&self, arguments: &[&str]) -> String {
        let output = self.command(GALE, arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// Checks that the command is refused, and leaves nothing behind.
    pub fn refuses(&self, arguments: &[&str], status: i32, words: &[&str]) {
        let before = self.names();
        check_refusal(&self.command(GALE, arguments).output().unwrap(), status, words);
        assert_eq!(self.names(), before);
    }
}

/// A process in the background, which is killed when the test ends.
pub struct Running {
    pub child: Child,
    streams: Folder,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let streams = Folder::new();
        let [output, log] = ["output", "log"].map(|name| std::fs::File::create(streams.path(name)).unwrap());
        Self { child: command.stdin(Stdio::piped()).stdout(output).stderr(log).spawn().unwrap(), streams }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.streams.read("output")).into_owned()
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.streams.read("log")).into_owned()
    }

    /// Waits, for as long as it runs, until something `holds`.
    #[track_caller]
    pub fn until(&mut self, mut holds: impl FnMut() -> bool) {
        eventually(|| holds() || self.child.try_wait().unwrap().is_some());
        assert!(holds(), "it ended too soon");
    }

    /// Ends its input, and waits for it to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        drop(self.child.stdin.take());
        eventually(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Waits for it to succeed, and returns the JSON that it printed.
    #[track_caller]
    pub fn results(&mut self) -> Value {
        assert!(self.wait().success());
        serde_json::from_str(&self.output()).unwrap()
    }

    /// Checks that it fails, and that its last line has all the `words`.
    #[track_caller]
    pub fn fails(&mut self, words: &[&str]) {
        let (status, log) = (self.wait(), self.log());
        let last = log.lines().next_back().unwrap_or_default();
        assert!(status.code() == Some(1) && words.iter().all(|word| last.contains(word)), "{words:?}: {status}");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let log = self.output() + &self.log();
            let lines = Vec::from_iter(log.lines());
            lines[lines.len().saturating_sub(25)..].iter().for_each(|line| eprintln!("  | {line:.400}"));
        }
    }
}

/// For a JVM that does little work, and must write nothing of its own to standard output.
pub const BRIEF_JAVA: [&str; 4] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xlog:disable"];

/// The counts of one component, from the JSON of a run.
pub fn component<'a>(metrics: &'a Value, id: &str) -> &'a Value {
    metrics["components"].as_array().unwrap().iter().find(|component| component["id"] == id).unwrap()
}

/// Whether this process has not ended. One that nobody has reaped has.
pub fn is_alive(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|status| !status.contains(") Z "))
}

/// A refusal is one line on standard error that has all the `words`.
pub fn check_refusal(output: &Output, status: i32, words: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        (output.status.code(), message.lines().count(), output.stdout.len()),
        (Some(status), 1, 0),
        "{words:?}: {message}"
    );
    assert!(words.iter().all(|word| message.contains(word)), "{words:?}: {message}");
}

pub fn signal(child: &Child, name: &str) {
    assert!(signal_id(child.id(), name));
}

/// Returns whether there was such a process.
pub fn signal_id(id: impl std::fmt::Display, name: &str) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).output().unwrap().status.success()
}

/// `cargo test` builds the examples, unless it is told to build one test alone.
pub fn own_components() -> Option<String> {
    let program = Path::new(GALE).with_file_name("examples/own_components");
    program
        .to_str()
        .filter(|_| program.exists())
        .map(str::to_owned)
        .or_else(|| gale_test_support::skip("the built example"))
}
