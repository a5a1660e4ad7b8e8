//! Runs a bolt whose work goes on elsewhere.

use std::time::Duration;

use super::{Operator, Work};
use crate::{AsyncBolt, Output, Result};

pub(crate) struct Offloading<B> {
    bolt: B,
    is_busy: bool,
}

impl<B> Offloading<B> {
    pub fn new(bolt: B) -> Self {
        Self { bolt, is_busy: false }
    }
}

impl<B: AsyncBolt> Operator for Offloading<B> {
    fn process(&mut self, work: Work, out: &mut Output) -> Result {
        work.first_tuples(self.bolt.room(), out, |tuple, out| self.bolt.execute(tuple, out))
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.bolt.tick(out)
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        self.bolt.finish(out)
    }

    fn maintain(&mut self, now: Duration, _: bool, out: &mut Output) -> Result<Option<Duration>> {
        let outlook = self.bolt.poll(out)?;
        self.is_busy = outlook.is_busy;
        Ok(outlook.again.map(|delay| now + delay))
    }

    fn has_room(&self) -> bool {
        self.bolt.room() > 0
    }

    fn is_busy(&self) -> bool {
        self.is_busy
    }
}
