//! A sum over a sliding window of event time.

use std::time::{Duration, Instant, SystemTime};

use gale_engine::{Next, Output, Result, Spout, SpoutOutput, Tuple, Window, WindowedBolt};

const INTERVAL: Duration = Duration::from_millis(100);
/// The events are a day old, which shows that windows follow their time and not the clock's.
const AGE: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub(crate) struct RandomIntegers {
    due: Option<Instant>,
    emitted: u64,
}

impl Spout for RandomIntegers {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if let Some(early) = self.due.and_then(|due| due.checked_duration_since(Instant::now())) {
            return Ok(Next::After(early));
        }
        (self.due, self.emitted) = (Some(Instant::now() + INTERVAL), self.emitted + 1);
        let time = SystemTime::UNIX_EPOCH.elapsed()?.saturating_sub(AGE).as_millis() as i64;
        out.id(self.emitted).emit((fastrand::i64(0..1000), time, self.emitted));
        Ok(Next::Ready)
    }
}

pub(crate) struct Sum;

impl WindowedBolt for Sum {
    fn execute(&mut self, window: &Window, out: &mut Output) -> Result {
        out.emit([window.tuples.iter().map(|tuple: &Tuple| tuple.int(0)).sum::<Result<i64>>()?]);
        Ok(())
    }
}
