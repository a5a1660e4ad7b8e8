//! Windows and joins. The benchmark compares random windows with real Storm's as well.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gale_engine::*;
use gale_test_support::for_seeds;

use crate::fixture::*;

/// A window's end, and its numbers: all, the new ones, and the expired ones.
type Seen = (i64, [Vec<i64>; 3]);

struct Observer(Log<Seen>);

fn numbers(tuples: &[Tuple]) -> Vec<i64> {
    tuples.iter().map(|tuple| tuple.int(0).unwrap()).collect()
}

impl WindowedBolt for Observer {
    fn execute(&mut self, window: &Window, out: &mut Output) -> Result {
        self.0.push((window.end, [window.tuples, window.new, window.expired].map(numbers)));
        out.emit((numbers(window.tuples).iter().sum::<i64>(), 0));
        Ok(())
    }
}

fn windowed(rig: &mut Rig, spec: WindowSpec) -> Log<Seen> {
    let seen = Log::new();
    let log = seen.clone();
    rig.registry.windowed_bolt("window", move |_| Ok(Observer(log.clone())));
    rig.topology.bolt("window", "window").window(spec).input("numbers", Grouping::Shuffle).fields(["number", "key"]);
    seen
}

fn contents(seen: &Log<Seen>) -> Vec<(i64, Vec<i64>)> {
    seen.all().into_iter().map(|(end, [all, ..])| (end, all)).collect()
}

/// Time that moves only when the test says so.
#[derive(Default)]
struct Dial(AtomicU64);

impl Clock for Dial {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(SeqCst))
    }

    fn park_until(&self, _: Duration) {
        std::thread::park_timeout(Duration::from_millis(1));
    }
}

/// A run that the test feeds by hand.
struct Fed {
    run: Run,
    dial: Arc<Dial>,
    feed: Sender<i64>,
    sent: u64,
}

impl Fed {
    fn start(rig: &mut Rig) -> Self {
        let ((feed, input), dial) = (channel(), Arc::new(Dial::default()));
        let input = Arc::new(Mutex::new(input));
        rig.registry.spout("numbers", move |_| {
            let input = input.clone();
            // The test's clock stands still, so the spout cannot ask for a pause.
            let take = move || input.lock().unwrap().recv_timeout(Duration::from_millis(1));
            Ok(FnSpout(move |out: &mut SpoutOutput| {
                take().map(|time: i64| out.id(0).emit((time, 0))).ok();
                Ok(Next::After(Duration::ZERO))
            }))
        });
        Self {
            run: Run::start_with_clock(rig.topology.clone(), &rig.registry, dial.clone()).unwrap(),
            dial,
            feed,
            sent: 0,
        }
    }

    fn send(&mut self, numbers: &[i64]) {
        numbers.iter().for_each(|&number| self.feed.send(number).unwrap());
        self.sent += numbers.len() as u64;
        eventually(|| counts(&self.run.snapshot(), "window").executed == self.sent);
    }

    fn turn_to(&self, millis: u64, seen: &Log<Seen>, windows: usize) {
        self.dial.0.store(millis, SeqCst);
        eventually(|| seen.all().len() >= windows);
    }
}

#[test]
fn count_windows_fire_at_each_slide_and_their_output_is_anchored_to_them() {
    let mut rig = Rig::new(7, 1, false);
    let seen = windowed(&mut rig, WindowSpec::sliding(3, 2));
    let judge = |_: &Context, tuple: &Tuple, _: &mut Output| {
        if tuple.int(0)? == 6 { Err(ComponentError::retry("no")) } else { Ok(()) }
    };
    rig.bolt("judge", judge).input("window", Grouping::Shuffle);
    rig.run().unwrap();
    let expected = [
        [&[0, 1][..], &[0, 1], &[]],
        [&[1, 2, 3], &[2, 3], &[0]],
        [&[3, 4, 5], &[4, 5], &[1, 2]],
        [&[4, 5, 6], &[6], &[3]],
    ];
    assert_eq!(
        Vec::from_iter(seen.all().into_iter().map(|seen| seen.1)),
        expected.map(|lists| lists.map(<[_]>::to_vec))
    );
    assert_eq!(rig.acked(), [0, 4, 5, 6]);
}

#[test]
fn processing_time_windows_follow_the_clock_and_ack_on_expiry() {
    let mut rig = Rig::new(0, 1, false);
    let seen = windowed(&mut rig, WindowSpec::sliding(Duration::from_millis(200), Duration::from_millis(100)));
    let mut fed = Fed::start(&mut rig);
    fed.send(&[1, 2]);
    fed.turn_to(100, &seen, 1);
    fed.send(&[3]);
    assert_eq!(counts(&fed.run.snapshot(), "numbers").acked, 0);
    fed.turn_to(5050, &seen, 3);
    eventually(|| counts(&fed.run.snapshot(), "numbers").acked == 3);
    fed.send(&[4]);
    fed.turn_to(5100, &seen, 4);
    assert_eq!(contents(&seen), [(100, vec![1, 2]), (200, vec![1, 2, 3]), (300, vec![3]), (5100, vec![4])]);
}

#[test]
fn event_time_windows_follow_the_watermark_and_late_tuples_have_their_own_stream() {
    let (mut rig, late) = (Rig::new(0, 1, false), Log::new());
    let event_time = EventTime::of_field("number").lag(Duration::from_millis(5)).late_stream("late");
    let seen =
        windowed(&mut rig, WindowSpec::sliding(Duration::from_millis(20), Duration::from_millis(10)).by(event_time));
    let log = late.clone();
    rig.bolt("late", move |_, tuple, _| Ok(log.push(format!("{tuple:?}")))).input_stream(
        "window",
        "late",
        Grouping::Shuffle,
    );
    let mut fed = Fed::start(&mut rig);
    fed.send(&[603, 636, 610, 705, 620, 611]);
    fed.turn_to(1000, &seen, 5);
    fed.send(&[699, 700, 725]);
    fed.turn_to(2000, &seen, 8);
    let expected: [(i64, &[i64]); 8] = [
        (610, &[603, 610]),
        (620, &[603, 610, 611, 620]),
        (630, &[611, 620]),
        (640, &[636]),
        (650, &[636]),
        // A tuple at the watermark is not late, and this window was empty when the watermark reached it.
        (700, &[700]),
        (710, &[700, 705]),
        (720, &[705]),
    ];
    assert_eq!(contents(&seen), expected.map(|(end, times)| (end, times.to_vec())));
    eventually(|| late.all() == ["{late_tuple: [699,0]}"]);
}

#[test]
fn random_event_times_give_the_windows_of_the_definition() {
    for_seeds(100, |seed| {
        let (mut rig, mut random) = (Rig::new(0, 1, false), fastrand::Rng::with_seed(seed));
        let (length, slide, reach) = (random.i64(1..40), random.i64(1..40), [50, 3000][seed as usize % 2]);
        let mut times = Vec::from_iter((0..80).map(|_| random.i64(-reach..reach)));
        let [length_time, slide_time, lag] =
            [length, slide, 2 * reach + 1].map(|millis| Duration::from_millis(millis as u64));
        let seen =
            windowed(&mut rig, WindowSpec::sliding(length_time, slide_time).by(EventTime::of_field("number").lag(lag)));
        let script = times.clone();
        rig.registry.spout("numbers", move |_| {
            let mut times = script.clone().into_iter();
            Ok(FnSpout(move |out: &mut SpoutOutput| {
                Ok(times.next().map(|time| out.id(0).emit((time, 0))).map_or(Next::Done, |()| Next::Ready))
            }))
        });
        assert_eq!(counts(&rig.run().unwrap(), "numbers").acked, 80);
        times.sort();
        let windows = (-4000..4000)
            .filter(|end| end % slide == 0)
            .map(|end| (end, Vec::from_iter(times.iter().copied().filter(|&t| end - length < t && t <= end))));
        assert_eq!(contents(&seen), Vec::from_iter(windows.filter(|(_, times)| !times.is_empty())));
    });
}

#[test]
fn a_window_that_could_never_be_acked_in_time_is_refused() {
    for (spec, words) in [
        (WindowSpec::tumbling(Duration::from_secs(20)), "timeout.secs"),
        (WindowSpec::sliding(90, 20), "max.spout.pending"),
    ] {
        let mut rig = Rig::new(1, 1, false);
        rig.topology.config.max_spout_pending = 100.try_into().ok();
        windowed(&mut rig, spec);
        assert!(rig.run().unwrap_err().to_string().contains(words));
    }
}

struct Joiner(Log<Vec<Vec<i64>>>);

impl JoinBolt for Joiner {
    fn execute(&mut self, inputs: &[Vec<Tuple<'static>>], _: &mut Output) -> Result {
        self.0.push(inputs.iter().map(|tuples| numbers(tuples)).collect());
        if inputs[1][0].int(0)? == 5 { Err(ComponentError::retry("no")) } else { Ok(()) }
    }
}

fn joining(count: u64, others: u64) -> (Rig, Log<Vec<Vec<i64>>>) {
    let (mut rig, joined) = (Rig::new(count, 1, false), Log::new());
    let log = joined.clone();
    rig.topology.config.queue_bytes = 10_000.try_into().unwrap();
    rig.registry.join_bolt("join", move |_| Ok(Joiner(log.clone()))).spout("others", move |_| {
        let mut numbers = 0..others;
        Ok(FnSpout(move |out: &mut SpoutOutput| {
            Ok(numbers.next().map(|number| out.emit([number])).map_or(Next::Done, |()| Next::Ready))
        }))
    });
    rig.topology.spout("others", "others").fields(["number"]);
    rig.topology.bolt("join", "join").input("numbers", Grouping::Shuffle).weight(3).input("others", Grouping::Shuffle);
    (rig, joined)
}

#[test]
fn a_join_takes_each_inputs_weight_in_order() {
    let (rig, joined) = joining(30_002, 10_000);
    let end = rig.run().unwrap();
    assert!(joined.all().into_iter().eq((0..10_000).map(|n| vec![vec![3 * n, 3 * n + 1, 3 * n + 2], vec![n]])));
    assert_eq!(
        (Vec::from_iter(rig.failures().into_iter().map(|(id, _)| id)), rig.acked().len()),
        (vec![15, 16, 17], 29_999)
    );
    assert_eq!(end.component("join").unwrap().metrics["unjoined_tuples"], Metric::Count(2));
}

#[test]
fn a_join_holds_back_an_input_without_partners_and_then_says_so() {
    let (mut rig, _) = joining(u64::MAX, 3);
    rig.topology.config.message_timeout_secs = 0.3;
    let error = rig.run().unwrap_err().to_string();
    let waiting: u64 = error.split(' ').nth(1).unwrap().parse().unwrap();
    assert!(error.contains("tuples from numbers have found no partner") && waiting < 20_000, "{error}");
}

#[test]
fn a_join_waits_out_a_deactivation() {
    let (mut rig, _) = joining(u64::MAX, 3);
    rig.topology.config.message_timeout_secs = 1.0;
    let mut run = rig.start();
    eventually(|| counts(&run.snapshot(), "join").executed > 100);
    run.deactivate();
    assert!(run.wait_for(Duration::from_millis(1500)).is_none());
    run.activate();
    assert!(end(run).unwrap_err().to_string().contains("no partner"));
}
