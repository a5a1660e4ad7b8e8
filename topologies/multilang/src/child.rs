//! A child process that cannot outlive this one.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

pub(crate) struct Child {
    pub process: std::process::Child,
    /// Leads the child's process group, and kills all of it when its own input ends. That happens even after `kill -9`
    /// of this process, and unlike a parent-death signal it reaches grandchildren.
    guard: std::process::Child,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]).process_group(0);
        let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(guard.id() as i32).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        match command.spawn() {
            Ok(process) => Ok(Self { process, guard }),
            Err(error) => guard.wait().and(Err(error)),
        }
    }

    /// How it ended, if it does within `patience`.
    pub fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        loop {
            match self.process.try_wait() {
                Ok(None) if started.elapsed() < patience => std::thread::sleep(Duration::from_millis(2)),
                ended => return ended.ok().flatten(),
            }
        }
    }

    /// The processor time that it and its own children have used.
    pub fn processor_time(&self) -> Duration {
        let ticks = |entry: std::fs::DirEntry| {
            let status = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            // After the name come the state, the parent and the group, and later four times.
            let fields = Vec::from_iter(status.rsplit_once(')')?.1.split_whitespace());
            let times = fields.get(11..15).filter(|_| fields[2].parse() == Ok(self.guard.id()))?;
            times.iter().map(|time| time.parse::<u64>().ok()).sum::<Option<u64>>()
        };
        let ticks: u64 = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(ticks).sum();
        Duration::from_millis(1000 * ticks / rustix::param::clock_ticks_per_second())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // The guard is not reaped yet, so its number cannot be another's. The child may have left its group.
        _ = kill_process_group(Pid::from_child(&self.guard), Signal::KILL);
        for process in [&mut self.process, &mut self.guard] {
            _ = process.kill().and_then(|()| process.wait());
        }
    }
}
