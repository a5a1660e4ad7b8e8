//! The small components of Storm's own that Flux files tend to name.

use std::collections::HashMap;
use std::time::Duration;

use gale_engine::{Bolt, Next, Output, Registry, Result, Spout, SpoutOutput, Tuple, Value, ValueRef};

pub(crate) const LOG_INFO: &str = "LogInfoBolt";
pub(crate) const WORD_SPOUT: &str = "TestWordSpout";
pub(crate) const WORD_COUNTER: &str = "TestWordCounter";

pub(crate) fn register(registry: &mut Registry) {
    registry.bolt(LOG_INFO, |context| Ok(LogInfo(context.component().id.clone())));
    registry.spout(WORD_SPOUT, |_| Ok(Words)).emits(WORD_SPOUT, ["word"]);
    registry.bolt(WORD_COUNTER, |_| Ok(Counter::default())).emits(WORD_COUNTER, ["word", "count"]);
}

struct LogInfo(String);

impl Bolt for LogInfo {
    fn execute(&mut self, tuple: &Tuple, _: &mut Output) -> Result {
        let (source, task) = (tuple.source_component(), tuple.source_task());
        let values = Value::List(tuple.values().map(ValueRef::to_owned).collect());
        tracing::info!("{}: source: {source}:{task}, stream: {}, {values}", self.0, tuple.stream());
        Ok(())
    }
}

struct Words;

impl Spout for Words {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        const WORDS: [&str; 5] = ["nathan", "mike", "jackson", "golda", "bertels"];
        out.emit([WORDS[fastrand::usize(..WORDS.len())]]);
        Ok(Next::After(Duration::from_millis(100)))
    }
}

/// As in Storm, each task counts what it gets, under any grouping.
#[derive(Default)]
struct Counter(HashMap<String, u64>);

impl Bolt for Counter {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        let count = self.0.entry(tuple.str(0)?.to_owned()).or_default();
        *count += 1;
        out.emit((tuple.str(0)?, *count));
        Ok(())
    }
}
