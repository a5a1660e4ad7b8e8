//! Failures, timeouts and panics in any component leave the output as it is in a clean run.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use gale_elpaco::{Error, Job, Summary};
use gale_engine::{
    BatchBolt, ComponentError, Context, Failure, Input, MessageId, Next, Output, Result, Spout, SpoutOutput,
};
use gale_test_support::for_seeds;

use crate::fixture::{job, random_events, run, shaken, write_files, writing};

const COMPONENTS: [&str; 5] = ["read-tracks", "group-events", "CombineKaons", "AddPions", "write-candidates"];
const TIMEOUT: Duration = Duration::from_millis(40);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    ErrorBefore,
    ErrorAfter,
    PanicBefore,
    PanicAfter,
    /// Does the work, but never acks.
    Forget,
    /// Does the work after the timeout has fired.
    Late,
}

const FAULTS: [Fault; 6] =
    [Fault::ErrorBefore, Fault::ErrorAfter, Fault::PanicBefore, Fault::PanicAfter, Fault::Forget, Fault::Late];

/// Whether each of the next calls of the faulty component goes wrong.
type Schedule = Arc<Mutex<Box<dyn Iterator<Item = bool> + Send>>>;

struct Faulty<T: ?Sized> {
    fault: Option<(Fault, Schedule)>,
    inner: Box<T>,
}

impl<T: ?Sized> Faulty<T> {
    fn call<R>(&mut self, work: impl FnOnce(&mut T, bool) -> Result<R>) -> Result<R> {
        let fault = self
            .fault
            .as_ref()
            .filter(|(_, schedule)| schedule.lock().unwrap().next() == Some(true))
            .map(|fault| fault.0);
        let strike = |error, panic| match fault {
            Some(fault) if fault == error => Err(ComponentError::retry("injected")),
            // Unlike `panic!`, this prints nothing.
            Some(fault) if fault == panic => resume_unwind(Box::new("injected")),
            _ => Ok(()),
        };
        strike(Fault::ErrorBefore, Fault::PanicBefore)?;
        if fault == Some(Fault::Late) {
            std::thread::sleep(2 * TIMEOUT);
        }
        let result = work(&mut self.inner, fault == Some(Fault::Forget))?;
        strike(Fault::ErrorAfter, Fault::PanicAfter).map(|()| result)
    }
}

impl BatchBolt for Faulty<dyn BatchBolt> {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        self.call(|bolt, forget| bolt.execute(input, out).map(|()| drop(forget.then(|| out.hold()))))
    }
}

impl Spout for Faulty<dyn Spout> {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.call(|spout, _| spout.next(out))
    }

    fn ack(&mut self, id: MessageId) -> Result {
        self.call(
            |spout, forget| if forget { spout.fail(id, &Failure::TimedOut { held_by: None }) } else { spout.ack(id) },
        )
    }

    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        self.call(|spout, _| spout.fail(id, cause))
    }
}

fn run_with(mut job: Job, component: &'static str, fault: Fault, schedule: Schedule) -> Result<Summary, Error> {
    job.config.message_timeout_secs = TIMEOUT.as_secs_f64();
    let mut job = job.prepare()?;
    let fault = move |context: &Context| (context.component().id == component).then(|| (fault, schedule.clone()));
    let for_spouts = fault.clone();
    job.registry.wrap_spouts(move |context, inner| Faulty { fault: for_spouts(context), inner });
    job.registry.wrap_batch_bolts(move |context, inner| Faulty { fault: fault(context), inner });
    job.run(|_| ControlFlow::Continue(()))
}

/// Some events are whole and some are scattered, so that both paths meet the faults.
fn ds_job(folder: &Path, random: &mut Rng) -> Job {
    let mut rows = random_events(random, 200, 14).concat();
    random.shuffle(&mut rows[300..600]);
    let cuts = [("phi", "M < 1.2 GeV"), ("K+", "quality > 0.2")];
    writing(
        job("[D_s+ -> (phi -> K+ K-) pi+]CC", &cuts, write_files(folder, &rows, true, random)),
        &folder.join("out.orc"),
    )
}

#[test]
fn each_fault_in_each_component_leaves_the_output_unchanged() {
    for_seeds(2 * (COMPONENTS.len() * FAULTS.len()) as u64, |seed| {
        let (component, fault) = (COMPONENTS[seed as usize % 5], FAULTS[seed as usize / 5 % 6]);
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let (job, out) = (ds_job(folder.path(), &mut random), folder.path().join("out.orc"));
        let (clean, bytes) = (run(job.clone()).unwrap(), std::fs::read(&out).unwrap());
        let mut job = shaken(job, &mut random);
        (job.limits.attempts, job.limits.split_rows) = (1000.try_into().unwrap(), 150.try_into().unwrap());
        let calls = Vec::from_iter((0..4).flat_map(|_| std::iter::repeat_n(false, random.usize(..3)).chain([true])));
        let schedule: Schedule = Arc::new(Mutex::new(Box::new(calls.into_iter())));
        let faulty = run_with(job, component, fault, schedule.clone()).unwrap();
        assert_eq!(schedule.lock().unwrap().next(), None, "every fault struck");
        let replayed = faulty.components[0].counts.failed > 0;
        assert!(replayed || component == "read-tracks", "{fault:?} in {component} should have failed a tree");
        assert_eq!((faulty.tracks, faulty.events, &faulty.selections), (clean.tracks, clean.events, &clean.selections));
        assert!(
            clean.selections[0].candidates > 1000 && std::fs::read(&out).unwrap() == bytes,
            "{fault:?} in {component}"
        );
    });
}

#[test]
fn a_component_that_keeps_failing_ends_the_job_with_its_cause_and_no_output() {
    let cases = [
        ("AddPions", Fault::ErrorAfter, "failed 3 times; the last time, AddPions failed it: injected"),
        ("group-events", Fault::Forget, "failed 3 times; the last time, it timed out"),
        ("CombineKaons", Fault::PanicBefore, "panicked: injected"),
        ("read-tracks", Fault::PanicBefore, "read-tracks: panicked: injected (3 times in a row)"),
    ];
    for (component, fault, cause) in cases {
        let folder = tempfile::tempdir().unwrap();
        let mut job = ds_job(folder.path(), &mut Rng::with_seed(1));
        (job.limits.attempts, job.config.restarts_max) = (3.try_into().unwrap(), 2);
        job.config.threads = 1.try_into().ok();
        let error =
            run_with(job, component, fault, Arc::new(Mutex::new(Box::new(std::iter::repeat(true))))).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 3, "only the inputs are left");
    }
}
