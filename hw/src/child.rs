//! A child process that cannot outlive this one.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Family;

/// Dropping it kills it, and all that it has started.
pub struct Child {
    /// It itself.
    pub process: std::process::Child,
    /// Leads the child's process group, and kills all of it when its own input ends. That happens even after `kill -9`
    /// of this process, and unlike a parent-death signal it reaches grandchildren.
    guard: std::process::Child,
}

impl Child {
    /// In a process group of its own, which Ctrl-C does not reach.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]).process_group(0);
        let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        match command.process_group(guard.id() as i32).spawn() {
            Ok(process) => Ok(Self { process, guard }),
            Err(error) => guard.wait().and(Err(error)),
        }
    }

    /// What tells the processor time and the memory of its process group.
    pub fn family(&self) -> Family {
        Family::new(self.guard.id())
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
