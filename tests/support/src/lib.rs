//! What Gale's tests share: things from outside the project that a test can do without, and seeded repetition.

use std::ffi::OsStr;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Far longer than any test takes, so that a hang fails and a slow machine does not.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The top of the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down").to_owned()
}

/// Says that the running test is skipped, and returns `None`. Under `CI`, that is a failure.
pub fn skip<T>(missing: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "{missing} is missing, and CI may not skip");
    // The test harness would swallow `eprintln!`.
    writeln!(std::io::stderr(), "skipped {}: {missing} is missing", std::thread::current().name().unwrap_or("a test"))
        .ok();
    None
}

/// A file or folder of `../shared`, which holds real data and is not part of the repository.
pub fn shared(path: &str) -> Option<PathBuf> {
    let full = root().join("../shared").join(path);
    if full.exists() { Some(full) } else { skip(&format!("../shared/{path}")) }
}

/// Whether `python3` has the `modules`.
pub fn has_python(modules: &str) -> Option<()> {
    let has = succeeds(Command::new("python3").args(["-c", &format!("import {modules}")]));
    if has { Some(()) } else { skip(&format!("python3 with {modules}")) }
}

/// Whether `node` finds the `package` from `folder`.
pub fn has_node(folder: &str, package: &str) -> Option<()> {
    let (mut node, script) = (Command::new("node"), format!("require.resolve('{package}')"));
    let has = succeeds(node.args(["-e", &script]).current_dir(root().join(folder)));
    if has { Some(()) } else { skip(&format!("node, or `npm install` in {folder},")) }
}

/// Whether ZooKeeper is installed.
pub fn has_zookeeper() -> Option<()> {
    let has = std::env::var_os("ZOOKEEPER_HOME").is_some() || Path::new("/usr/share/java/zookeeper.jar").exists();
    if has { Some(()) } else { skip("ZooKeeper") }
}

/// Whether this user can make network namespaces and mounts.
pub fn has_namespaces() -> Option<()> {
    let has = succeeds(Command::new("unshare").args(["--net", "--mount", "ip", "link"]));
    if has { Some(()) } else { skip("iproute2, or the right to make namespaces,") }
}

/// Builds the Maven project in `folder`, and returns its class path.
pub fn class_path(folder: &str) -> Option<String> {
    // Two builds would write the same files.
    static BUILT: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let (project, mut built) = (root().join(folder), BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
    if !built.iter().any(|done| done == folder) {
        let mut maven = Command::new("mvn");
        if !succeeds(maven.args(["--batch-mode", "compile", "dependency:build-classpath"]).current_dir(&project)) {
            return skip(&format!("Maven with Java 25, or what {folder} needs from it,"));
        }
        built.push(folder.to_owned());
    }
    let libraries = std::fs::read_to_string(project.join("target/classpath.txt")).unwrap();
    Some(format!("{}:{libraries}", project.join("target/classes").display()))
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

/// The running test program. Under emulation, `GALE_RUNNER` is what runs it.
pub fn this_program() -> Command {
    let mut words = std::env::var_os("GALE_RUNNER").into_iter().chain(std::env::current_exe().map(Into::into));
    let mut command = Command::new(words.next().expect("it has a name"));
    command.args(words);
    command
}

/// Waits until something `holds`.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let (start, mut asked) = (Instant::now(), Instant::now());
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        // A check that starts a process must leave the cores to what it waits for.
        let pause = (start.elapsed() / 50).max(3 * asked.elapsed());
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(100)));
        asked = Instant::now();
    }
}

/// Runs a script of `tests/python` with `python3`, if that has the `modules`, and returns what it printed.
pub fn python(script: &str, modules: &str, arguments: &[&dyn AsRef<OsStr>]) -> Option<String> {
    run_script("python3", script, modules, arguments)
}

/// As [`python`], for a script that needs ROOT. `GALE_ROOT_PYTHON` is the command for a Python that has it.
pub fn root_python(script: &str, arguments: &[&dyn AsRef<OsStr>]) -> Option<String> {
    run_script(&std::env::var("GALE_ROOT_PYTHON").unwrap_or("python3".to_owned()), script, "ROOT", arguments)
}

fn run_script(python: &str, script: &str, modules: &str, arguments: &[&dyn AsRef<OsStr>]) -> Option<String> {
    let command = || {
        let mut words = python.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or(python));
        command.args(words).arg("-B");
        command
    };
    if !succeeds(command().args(["-c", &format!("import {modules}")])) {
        return skip(&format!("python3 with {modules}"));
    }
    let output = command().arg(root().join("tests/python").join(script)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

/// Runs `test` for each of `cases` seeds, and names the one that fails. `GALE_SEED=N` runs only that one, and
/// `GALE_CASES=N` runs that many.
pub fn for_seeds(cases: u64, test: impl Fn(u64)) {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().expect("a number"));
    for seed in setting("GALE_SEED").map_or(0..setting("GALE_CASES").unwrap_or(cases), |seed| seed..seed + 1) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| test(seed))) {
            eprintln!("to repeat this failure, set GALE_SEED={seed}");
            resume_unwind(panic);
        }
    }
}
