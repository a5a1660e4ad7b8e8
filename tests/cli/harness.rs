//! Runs the binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};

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
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}
