//! A bolt's executor: one message a step.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::Duration;

use super::instance::{Instance, catch};
use super::shared::Shared;
use super::task::{Executor, Outcome, Task};
use crate::transport::Message;
use crate::{BatchBolt, Counts, Held, Input, Output, Result};

pub(crate) struct BoltExecutor {
    pub instance: Instance<dyn BatchBolt>,
    pub out: Output,
    pub waker: Waker,
}

impl Executor for BoltExecutor {
    fn step(&mut self, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome> {
        let out = &mut self.out;
        out.emitter.now = now;
        let Some(bolt) = self.instance.get(shared, now, &mut out.emitter.counts)? else { return Ok(Outcome::Idle) };
        if !out.emitter.poll_room(&self.waker) {
            return Ok(Outcome::NeedsRoom);
        }
        let result = if let Some(Message { source_task, input, batch, anchors }) = task.mailbox.pop() {
            let source = &shared.topology.components[task.component].inputs[input];
            out.begin(Held { anchors, tuples: batch.len() as u64 });
            catch(|| bolt.execute(&Input { batch: &batch, source, source_task }, out))
        } else if task.must_finish.load(SeqCst) {
            // No input would replay if this failed, so any error ends in a restart or stops the run.
            let result = catch(|| bolt.finish(out)).flatten();
            task.must_finish.store(result.is_err(), SeqCst);
            result.map(Ok)
        } else {
            return Ok(Outcome::Idle);
        };
        let input = out.end();
        match &result {
            Ok(Ok(())) => out.ack(input),
            Ok(Err(error)) | Err(error) => out.fail(input, error),
        }
        out.send_reports();
        shared.note_progress(now);
        let more = task.mailbox.done() || task.must_finish.load(SeqCst);
        match result {
            Ok(Ok(())) => self.instance.succeeded(),
            Ok(Err(error)) if !error.is_fatal() => {}
            Ok(Err(error)) | Err(error) => self.instance.crashed(error, shared, &mut out.emitter.counts)?,
        }
        Ok(if more { Outcome::Progressed } else { Outcome::Idle })
    }

    fn counts(&mut self) -> &mut Counts {
        &mut self.out.emitter.counts
    }
}
