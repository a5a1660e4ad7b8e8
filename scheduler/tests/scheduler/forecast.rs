//! The forecaster, on series whose failures are known.

use fastrand::Rng;
use gale_scheduler::forecast::{Event, Experience, Predictor, Stream};
use gale_test_support::for_seeds;

fn predictor(failure: &str, earlier: Option<Experience>) -> Predictor {
    let features = ["load", "memory", "millis", "memory_limit"].map(String::from).into();
    Predictor::new(
        Stream { features, predicates: vec![failure.parse().unwrap()], horizon: 80.0, trusts_new_trees: true },
        earlier,
    )
}

/// With a sample in each second.
fn events(predictor: &mut Predictor, samples: impl IntoIterator<Item = [f64; 4]>) -> Vec<(f64, Event)> {
    let each = (0..).map(f64::from).zip(samples);
    each.filter_map(|(time, sample)| Some((time, predictor.observe(time, &sample)?))).collect()
}

#[test]
fn a_first_leak_is_announced_with_the_time_that_is_left() {
    for_seeds(200, |seed| {
        let mut rng = Rng::with_seed(seed);
        let (onset, rate) = (500.0 * rng.f64(), 0.1 * 300_f64.powf(rng.f64()));
        let end = onset + 800.0 / rate;
        let memory = |time: f64| 200.0 + rate * (time - onset).max(0.0) + 4.0 * rng.f64() - 2.0;
        let samples = (0..end as u32 + 30).map(f64::from).map(memory).map(|memory| [0.0, memory, 1.0, 1000.0]);
        let mut predictor = predictor("memory > memory_limit", None);
        let events = events(&mut predictor, samples);
        let [(time, Event::Alert(omen)), .., (_, Event::Failure(0, Some(lead)))] = &events[..] else {
            panic!("{events:?}")
        };
        assert!(*lead > 5.0 && (0.6..1.6).contains(&(omen.seconds_left / (end - time))), "{events:?} {end}");
        assert!(omen.rule.contains("memory > memory_limit") && predictor.score.false_alarm_rate() < Some(0.01));
    });
}

#[test]
fn a_leak_that_goes_with_a_varying_load_is_announced() {
    let announced = (0..200).filter(|&seed| {
        let (mut rng, mut memory, mut rate) = (Rng::with_seed(seed), 200.0, 2.0);
        let samples = std::iter::from_fn(|| {
            rate = if rng.u8(..10) == 0 { *rng.choice(&[2.0, 3.0, 4.0, 5.0, 24.0]).unwrap() } else { rate };
            memory += rate;
            (memory < 1100.0).then_some([rate, memory, 1.0, 1000.0])
        });
        matches!(
            events(&mut predictor("memory > memory_limit", None), samples).last(),
            Some((_, Event::Failure(0, Some(3.0..))))
        )
    });
    assert!(announced.count() >= 196);
}

#[test]
fn bursts_a_garbage_collector_and_a_neighbour_raise_no_alert() {
    for_seeds(40, |seed| {
        let (mut rng, mut level) = (Rng::with_seed(seed), 200.0);
        let bursts = (0..3000).map(|time| {
            level += (if time % 211 < 40 { 800.0 } else { 200.0 } - level) / 2.0;
            [0.0, level + 20.0 * rng.f64(), 1.0, 1000.0]
        });
        assert_eq!(events(&mut predictor("memory > memory_limit", None), bursts), []);
        // Its first climb cannot be told from a leak.
        let teeth = (0..3000).map(|time| [0.0, 200.0 + 12.0 * f64::from(time % 50) + 20.0 * rng.f64(), 1.0, 1000.0]);
        assert!(events(&mut predictor("memory > memory_limit", None), teeth).iter().all(|event| event.0 < 50.0));
        let squeezed = (0..790).map(|time| [0.0, 200.0, 1.0, 1000.0 - f64::from(time)]);
        assert_eq!(events(&mut predictor("memory > memory_limit", None), squeezed), []);
    });
}

/// The paper's case: the time of a call jumps without any trend, once the memory is full.
fn hot_spots(rng: &mut Rng, count: usize) -> Vec<[f64; 4]> {
    let mut samples = Vec::new();
    for _ in 0..count {
        let (onset, rate, load) = (rng.u32(300..600), 3.0 + 3.0 * rng.f64(), rng.f64());
        let memory = (0..)
            .map(|time: u32| 200.0 + rate * f64::from(time.saturating_sub(onset)))
            .take_while(|&memory| memory < 930.0);
        samples.extend(memory.map(|memory| {
            [load + rng.f64(), memory + 10.0 * rng.f64(), if memory > 900.0 { 90.0 } else { 5.0 + rng.f64() }, f64::NAN]
        }));
    }
    samples
}

#[test]
fn trees_learn_what_precedes_a_sudden_failure_and_keep_that() {
    for_seeds(5, |seed| {
        let (rng, mut first) = (&mut Rng::with_seed(seed), predictor("millis > 50", None));
        let all = events(&mut first, hot_spots(rng, 8));
        assert_eq!(
            (&all[0].1, first.score.failures, first.score.announced),
            (&Event::Failure(0, None), 8.0, 7.0),
            "{all:?}"
        );
        assert!(first.score.false_alarm_rate() < Some(0.01), "{all:?}");
        let stored = serde_json::to_string(first.experience()).unwrap();
        let again = |failure| {
            events(&mut predictor(failure, serde_json::from_str(&stored).unwrap()), hot_spots(&mut rng.clone(), 1))
        };
        let later = again("millis > 50");
        let [(_, Event::Alert(omen)), (_, Event::Failure(0, Some(lead)))] = &later[..] else { panic!("{later:?}") };
        assert!(
            omen.is_proven && omen.rule.starts_with("memory > ") && (0.4..2.5).contains(&(omen.seconds_left / lead)),
            "{later:?}"
        );
        assert_eq!(again("millis > 60")[0].1, Event::Failure(0, None));
    });
}

#[test]
fn failures_that_nothing_precedes_cause_few_false_alarms_and_bounded_memory() {
    let (mut rng, mut predictor) = (Rng::with_seed(1), predictor("millis > 50", None));
    let samples = (0..30_000).map(|time| {
        [f64::from(time / 700 % 3) + rng.f64(), 200.0 + rng.f64(), if time % 1013 == 1000 { 90.0 } else { 5.0 }, 0.0]
    });
    events(&mut predictor, samples);
    assert!(predictor.score.false_alarm_rate() < Some(0.01), "{:?}", predictor.score);
    assert!(serde_json::to_string(predictor.experience()).unwrap().len() < 60_000);
}
