//! Each kind of bolt as the one thing that an executor runs.

mod join;
mod keyed;
mod offload;
mod window;
mod windowing;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::join::Joining;
pub(crate) use self::keyed::Keyed;
pub(crate) use self::offload::Offloading;
pub use self::window::Window;
pub(crate) use self::windowing::Windowing;
use crate::clock::Pacer;
use crate::data::Origin;
use crate::transport::Message;
use crate::{BatchBolt, Bolt, Input, Output, Result, Tuple};

/// An error from any of these stops the run if it is fatal, and else restarts the bolt.
pub(crate) trait Operator: Send {
    /// Takes some or all of the tuples that are left in a message. It counts a tuple as done before it executes it.
    fn process(&mut self, work: Work, out: &mut Output) -> Result;

    fn tick(&mut self, _: &mut Output) -> Result {
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result;

    /// It is about to be renewed. Windows and keyed state are not to be reported for that.
    fn settle(&mut self, out: &mut Output) -> Result {
        self.finish(out)
    }

    /// Does what is due at `now` without input, and returns when that should be tried again.
    fn maintain(&mut self, _now: Duration, _is_idle: bool, _: &mut Output) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// Whether it can take a tuple.
    fn has_room(&self) -> bool {
        true
    }

    /// Whether it has work under way elsewhere.
    fn is_busy(&self) -> bool {
        false
    }

    /// The component's tasks are about to change.
    fn let_go(&mut self) {}
}

pub(crate) struct Work<'a> {
    pub message: &'a mut Message,
    pub origin: &'a Arc<Origin>,
    pub pacer: Pacer<'a>,
}

impl Work<'_> {
    /// Executes tuples until the message ends, a batch is sent on, or the time for one step is up.
    #[inline(always)]
    pub fn each_tuple(self, out: &mut Output, execute: impl FnMut(&Tuple, &mut Output) -> Result) -> Result {
        self.first_tuples(usize::MAX, out, execute)
    }

    /// As [`Work::each_tuple`], for `most` of them at most.
    #[inline(always)]
    fn first_tuples(
        mut self,
        most: usize,
        out: &mut Output,
        mut execute: impl FnMut(&Tuple, &mut Output) -> Result,
    ) -> Result {
        if self.message.keyed.is_none() {
            self.message.compact();
        }
        let count = self.message.len().min(self.message.rows_done.saturating_add(most));
        let Message { batch, keyed, source_task, rows_done, .. } = self.message;
        let (rows, hashes) = keyed.as_ref().map_or((&[][..], &[][..]), |keyed| (&keyed.rows, &keyed.hashes));
        let mut tuple = Tuple::new(batch.columns(), self.origin, *source_task);
        for position in *rows_done..count {
            (tuple.row, tuple.hashes) =
                (rows.get(position).map_or(position, |&row| row as usize), hashes.get(position..).unwrap_or_default());
            *rows_done = position + 1;
            out.begin_input(position, 1);
            match execute(&tuple, out) {
                Ok(()) => out.input_succeeded(),
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => out.input_failed(&error),
            }
            if out.emitter.sender.sent || !self.pacer.has_time() {
                break;
            }
        }
        Ok(())
    }
}

#[repr(align(128))]
pub(crate) struct PerTuple<B>(pub B);

impl<B: Bolt> Operator for PerTuple<B> {
    fn process(&mut self, work: Work, out: &mut Output) -> Result {
        work.each_tuple(
            out,
            #[inline(always)]
            |tuple, out| self.0.execute(tuple, out),
        )
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.0.tick(out)
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        self.0.finish(out)
    }
}

pub(crate) struct PerBatch(pub Box<dyn BatchBolt>);

impl Operator for PerBatch {
    fn process(&mut self, Work { message, origin, .. }: Work, out: &mut Output) -> Result {
        if message.keyed.is_some() {
            message.compact();
        }
        let Message { batch, lineage, source_task, rows_done, .. } = message;
        *rows_done = batch.len();
        out.anchor_to(lineage.anchors.iter().map(|anchor| anchor.root));
        out.begin_input(0, batch.len() as u64);
        match self.0.execute(&Input { batch, source: &origin.subscription, source_task: *source_task }, out) {
            Ok(()) => out.input_succeeded(),
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => out.input_failed(&error),
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.0.tick(out)
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        self.0.finish(out)
    }
}
