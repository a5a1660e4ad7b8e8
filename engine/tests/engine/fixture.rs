//! A spout that replays, bolts made of closures, and a place for what they see.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use gale_engine::*;
use gale_test_support::PATIENCE;
pub use gale_test_support::eventually;

pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn sorted(&self) -> Vec<T>
    where
        T: Ord,
    {
        let mut all = self.all();
        all.sort();
        all
    }
}

/// Emits `(number, number % keys)` with the number as its id.
struct Numbers {
    fresh: std::ops::Range<u64>,
    keys: u64,
    replays: Option<VecDeque<u64>>,
    outcomes: Log<(u64, Option<String>)>,
}

impl Spout for Numbers {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let replay = self.replays.as_mut().and_then(VecDeque::pop_front);
        let Some(number) = replay.or_else(|| self.fresh.next()) else { return Ok(Next::Done) };
        out.id(number).emit((number, number % self.keys));
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: MessageId) -> Result {
        // An endless stream would fill the memory.
        if self.fresh.end < u64::MAX {
            self.outcomes.push((id, None));
        }
        Ok(())
    }

    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        self.outcomes.push((id, Some(cause.to_string())));
        self.replays.iter_mut().for_each(|replays| replays.push_back(id));
        Ok(())
    }
}

struct Closure<F>(F, Context);

impl<F: FnMut(&Context, &Tuple, &mut Output) -> Result + Send> Bolt for Closure<F> {
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result {
        self.0(&self.1, tuple, out)
    }
}

pub struct FnSpout<F>(pub F);

impl<F: FnMut(&mut SpoutOutput) -> Result<Next> + Send> Spout for FnSpout<F> {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.0(out)
    }
}

/// A topology whose spout is `numbers`. Every component's id is also its class.
pub struct Rig {
    pub topology: Topology,
    pub registry: Registry,
    pub outcomes: Log<(u64, Option<String>)>,
}

impl Rig {
    pub fn new(count: u64, keys: u64, replays: bool) -> Self {
        let (mut topology, mut registry, outcomes) = (Topology::new("test"), Registry::default(), Log::new());
        let log = outcomes.clone();
        registry.spout("numbers", move |_| {
            Ok(Numbers { fresh: 0..count, keys, replays: replays.then(VecDeque::new), outcomes: log.clone() })
        });
        topology.spout("numbers", "numbers").fields(["number", "key"]);
        Self { topology, registry, outcomes }
    }

    /// Each task, and each restart, gets a clone of `execute`.
    pub fn bolt(
        &mut self,
        id: &str,
        execute: impl FnMut(&Context, &Tuple, &mut Output) -> Result + Clone + Send + Sync + 'static,
    ) -> &mut Component {
        self.registry.bolt(id, move |context| Ok(Closure(execute.clone(), context.clone())));
        self.topology.bolt(id, id).fields(["number", "key"])
    }

    pub fn relay(&mut self, id: &str) -> &mut Component {
        self.bolt(id, |_, tuple, out| {
            out.emit(tuple);
            Ok(())
        })
    }

    /// A bolt that notes `(task index, number)`.
    pub fn sink(&mut self, id: &str) -> (Log<(usize, i64)>, &mut Component) {
        let (log, seen) = (Log::new(), |context: &Context, tuple: &Tuple| Ok((context.task_index(), tuple.int(0)?)));
        (log.clone(), self.bolt(id, move |context, tuple, _| seen(context, tuple).map(|seen| log.push(seen))))
    }

    pub fn start(&self) -> Run {
        Run::start(self.topology.clone(), &self.registry).unwrap()
    }

    pub fn run(&self) -> Result<Snapshot, Error> {
        end(Run::start(self.topology.clone(), &self.registry)?)
    }

    pub fn failures(&self) -> Vec<(u64, String)> {
        self.outcomes.sorted().into_iter().filter_map(|(id, cause)| Some((id, cause?))).collect()
    }

    pub fn acked(&self) -> Vec<u64> {
        self.outcomes.sorted().into_iter().filter(|(_, cause)| cause.is_none()).map(|(id, _)| id).collect()
    }
}

pub fn end(mut run: Run) -> Result<Snapshot, Error> {
    run.wait_for(PATIENCE).unwrap_or_else(|| panic!("the run does not end: {:#?}", run.snapshot()))
}

pub fn counts(snapshot: &Snapshot, component: &str) -> Counts {
    snapshot.component(component).unwrap().counts
}

/// Unlike `panic!`, this prints nothing.
pub fn crash() -> ! {
    std::panic::resume_unwind(Box::new("crashed"))
}
