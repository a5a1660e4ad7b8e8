//! A child's three pipes, and the thread that logs its standard error and wakes its task.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{OFlags, fcntl_setfl};

/// With this much room, a child can go on for some milliseconds between two reads.
const PIPE_BYTES: usize = 256 << 10;
/// A longer line of standard error is logged in parts.
const LINE_BYTES_MAX: usize = 4 << 10;

const PROTOCOL: u64 = 0;
const ERRORS: u64 = 1;
const STOP: u64 = 2;

pub(crate) struct Pipes {
    input: Option<ChildStdin>,
    pub output: ChildStdout,
    /// What the child's input has had no room for yet.
    pub unwritten: VecDeque<u8>,
    watched: Arc<Watched>,
    thread: Option<JoinHandle<()>>,
}

struct Watched {
    epoll: OwnedFd,
    stop: OwnedFd,
    error_lines: AtomicU64,
    last_error_line: Mutex<String>,
}

impl Pipes {
    pub fn new(process: &mut std::process::Child, name: String, waker: Waker) -> io::Result<Self> {
        let (Some(input), Some(output), Some(errors)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let (epoll, stop) = (epoll::create(CreateFlags::CLOEXEC)?, eventfd(0, EventfdFlags::CLOEXEC)?);
        let protocol = [input.as_fd(), output.as_fd()].map(|pipe| (pipe, PROTOCOL, EventFlags::ONESHOT));
        for (pipe, name, flags) in
            protocol.into_iter().chain([(errors.as_fd(), ERRORS, EventFlags::IN), (stop.as_fd(), STOP, EventFlags::IN)])
        {
            fcntl_setfl(pipe, OFlags::NONBLOCK)?;
            epoll::add(&epoll, pipe, EventData::new_u64(name), flags)?;
        }
        // A user's pipes have a quota. Past it the usual size serves.
        protocol.iter().for_each(|(pipe, ..)| _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES));
        let watched = Arc::new(Watched { epoll, stop, error_lines: 0.into(), last_error_line: Mutex::default() });
        let (theirs, builder) = (watched.clone(), std::thread::Builder::new().name("gale-child".into()));
        let thread = Some(builder.spawn(move || theirs.watch(errors, &name, &waker))?);
        Ok(Self { input: Some(input), output, unwritten: VecDeque::new(), watched, thread })
    }

    /// Writes what there is room for, and has the task woken when there is more.
    pub fn flush(&mut self) -> io::Result<()> {
        let input = self.input.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        while !self.unwritten.is_empty() {
            match input.write(self.unwritten.as_slices().0) {
                Ok(written) => drop(self.unwritten.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return self.watched.arm(input, EventFlags::OUT),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn wake_on_output(&self) -> io::Result<()> {
        self.watched.arm(&self.output, EventFlags::IN)
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// The lines of standard error so far.
    pub fn error_lines(&self) -> u64 {
        self.watched.error_lines.load(Relaxed)
    }

    /// Logs the rest of standard error, and returns its last line.
    pub fn stop(&mut self) -> String {
        if let Some(thread) = self.thread.take() {
            _ = rustix::io::write(&self.watched.stop, &1u64.to_ne_bytes()).map(|_| thread.join());
        }
        self.watched.last_error_line.lock().clone()
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Watched {
    fn arm(&self, pipe: impl AsFd, flags: EventFlags) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, pipe, EventData::new_u64(PROTOCOL), flags | EventFlags::ONESHOT)?)
    }

    fn watch(&self, mut errors: ChildStderr, name: &str, waker: &Waker) {
        let (mut events, mut text, mut is_stopping) = (Vec::with_capacity(4), Vec::new(), false);
        while !is_stopping {
            // It fails only if a signal comes.
            _ = epoll::wait(&self.epoll, rustix::buffer::spare_capacity(&mut events), None);
            for source in events.drain(..).map(|event| event.data.u64()) {
                is_stopping |= source == STOP;
                if source == PROTOCOL {
                    waker.wake_by_ref();
                    continue;
                }
                let read = errors.by_ref().take(PIPE_BYTES as u64).read_to_end(&mut text);
                let has_ended = read.is_ok_and(|read| read < PIPE_BYTES);
                if has_ended {
                    _ = epoll::delete(&self.epoll, &errors);
                }
                self.log(&mut text, has_ended || is_stopping, name);
            }
        }
    }

    fn log(&self, text: &mut Vec<u8>, is_all: bool, name: &str) {
        let whole = memchr::memrchr(b'\n', text).map_or(0, |last| last + 1);
        let whole = if is_all || text.len() - whole > LINE_BYTES_MAX { text.len() } else { whole };
        for line in text[..whole].split_inclusive(|&byte| byte == b'\n').flat_map(|line| line.chunks(LINE_BYTES_MAX)) {
            // A long line counts for more, so that a flood of those is stopped as soon.
            self.error_lines.fetch_add(1 + line.len() as u64 / 100, Relaxed);
            let line = String::from_utf8_lossy(line.trim_ascii_end());
            if !line.is_empty() {
                tracing::info!("{name}: {line}");
                *self.last_error_line.lock() = line.into_owned();
            }
        }
        text.drain(..whole);
    }
}
