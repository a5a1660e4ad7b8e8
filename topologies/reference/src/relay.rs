//! Components that do no work of their own, and so measure the engine.

use gale_engine::{Bolt, Context, Next, Output, Result, Spout, SpoutOutput, Tuple};

const RANDOM_MESSAGES: usize = 100;

/// Emits tracked messages in turn, as fast as they are taken.
pub(crate) struct Messages {
    messages: Vec<String>,
    next: usize,
    emitted: u64,
}

impl Messages {
    pub fn constant() -> Self {
        Self { messages: vec!["some data".to_owned()], next: 0, emitted: 0 }
    }

    /// The argument is the bytes in a message.
    pub fn random(context: &Context) -> Result<Self> {
        let bytes: usize = context.args()?;
        let message = |_| std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
        Ok(Self { messages: (0..RANDOM_MESSAGES).map(message).collect(), ..Self::constant() })
    }
}

impl Spout for Messages {
    #[inline]
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        out.id(self.emitted).emit([&self.messages[self.next]]);
        (self.emitted, self.next) =
            (self.emitted + 1, if self.next + 1 < self.messages.len() { self.next + 1 } else { 0 });
        Ok(Next::Ready)
    }
}

/// Emits its input again.
pub(crate) struct Relay;

impl Bolt for Relay {
    #[inline]
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        out.emit(tuple);
        Ok(())
    }
}

/// Only acks.
pub(crate) struct Null;

impl Bolt for Null {
    fn execute(&mut self, _: &Tuple, _: &mut Output) -> Result {
        Ok(())
    }
}

/// Logs each tuple.
pub(crate) struct Log;

impl Bolt for Log {
    fn execute(&mut self, tuple: &Tuple, _: &mut Output) -> Result {
        tracing::info!("{}: {tuple:?}", tuple.source_component());
        Ok(())
    }
}
