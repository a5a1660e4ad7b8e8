//! The searches, on functions whose best is known.

use std::ops::ControlFlow;

use gale_scheduler::tuner::{Config, Domain, Goal, Metrics, Objective, Outcome, Space, Strategy, Study, Target};
use gale_test_support::for_seeds;

const STRATEGIES: [Strategy; 5] =
    [Strategy::Auto, Strategy::Genetic, Strategy::Forest, Strategy::Network, Strategy::Random];

struct Function<F>(F, bool);

impl<F: FnMut(f64, f64, &Config) -> Result<[f64; 2], String>> Target for Function<F> {
    fn measure(&mut self, config: &Config, _: Option<&Metrics>) -> Result<Metrics, String> {
        let [x, y] = ["x", "y"].map(|name| config[name].as_f64().unwrap());
        self.0(x, y, config).map(|[rate, cost]| [("rate".to_owned(), rate), ("cost".to_owned(), cost)].into())
    }

    fn is_noisy(&self) -> bool {
        self.1
    }
}

fn space(constraints: &[&str]) -> Space {
    let codecs = Domain::listing(["a", "b", "c"].map(Into::into));
    let settings = [
        ("x", Domain::Integers(0, 20)),
        ("y", Domain::Reals(0.0, 1.0)),
        ("codec", codecs),
        ("idle.flag", Domain::listing([false.into(), true.into()])),
    ];
    Space::new(
        settings.map(|(name, domain)| (name.to_owned(), domain)).into(),
        constraints.iter().map(|it| it.parse().unwrap()).collect(),
    )
    .unwrap()
}

fn objective(goals: &[(&str, bool)], limits: &[&str]) -> Objective {
    Objective {
        goals: goals.iter().map(|&(name, is_maximised)| Goal { metric: name.to_owned(), is_maximised }).collect(),
        limits: limits.iter().map(|it| it.parse().unwrap()).collect(),
    }
}

fn search(
    strategy: Strategy,
    space: &Space,
    objective: &Objective,
    mut target: impl Target,
    trials: usize,
    seed: u64,
) -> Outcome {
    let mut observe = |_: &_| ControlFlow::Continue(());
    let mut study = Study::new(space, objective, &mut target, &mut observe, trials, seed);
    strategy.search(&mut study);
    study.outcome()
}

/// It is 100 at its top.
fn hill(x: f64, y: f64, config: &Config) -> f64 {
    100.0
        * (-((x - 14.0) / 8.0).powi(2) - ((y - 0.25) / 0.5).powi(2)).exp()
        * if config["codec"] == "c" { 1.0 } else { 0.8 }
}

#[test]
fn each_strategy_beats_chance_and_auto_knows_what_matters() {
    let (space, objective) = (space(&[]), objective(&[("rate", true)], &[]));
    let outcome = |strategy, trials, seed| {
        search(
            strategy,
            &space,
            &objective,
            Function(|x, y, config: &_| Ok([hill(x, y, config), 0.0]), false),
            trials,
            seed,
        )
    };
    let mean = |strategy, trials| {
        (0..8).map(|seed| outcome(strategy, trials, seed).best.unwrap().metrics["rate"]).sum::<f64>() / 8.0
    };
    let (auto, random) = (mean(Strategy::Auto, 45), mean(Strategy::Random, 45));
    assert!(auto > 97.0 && auto > random + 5.0, "{auto} {random}");
    for strategy in [Strategy::Genetic, Strategy::Forest, Strategy::Network] {
        let later =
            (0..4).flat_map(|seed| outcome(strategy, 120, seed).trials.split_off(90)).map(|it| it.metrics["rate"]);
        // The mean of the whole hill is 34.
        assert!(later.sum::<f64>() / 120.0 > 55.0, "{strategy:?}");
    }
    let importance = outcome(Strategy::Auto, 40, 1).importance;
    assert!(importance[0].0 == "x" && importance[3].0 == "idle.flag" && importance[3].1 < 0.05, "{importance:?}");
}

#[test]
fn trials_keep_to_the_space_and_go_on_after_failures() {
    let (space, objective) = (space(&["x * y <= 6", "2e0 < x"]), objective(&[("rate", true)], &[]));
    for_seeds(3, |seed| {
        for strategy in STRATEGIES {
            let flaky = |x: f64, y, config: &Config| match x as u32 % 5 {
                0 => Err("a crash".to_owned()),
                1 => Ok([f64::NAN, 0.0]),
                _ => Ok([hill(x, y, config), 0.0]),
            };
            let [outcome, again] =
                [0, 1].map(|_| search(strategy, &space, &objective, Function(flaky, false), 55, seed));
            assert!(outcome == again && outcome.trials.len() == 55);
            for (position, trial) in outcome.trials.iter().enumerate() {
                let (x, y) = (trial.config["x"].as_u64().unwrap(), trial.config["y"].as_f64().unwrap());
                assert!((3..=20).contains(&x) && (0.0..=1.0).contains(&y) && x as f64 * y <= 6.0, "{trial:?}");
                assert_eq!(trial.failure.is_some(), x % 5 < 2);
                assert!(outcome.trials[..position].iter().all(|earlier| earlier.config != trial.config));
            }
            let most = outcome.trials.iter().filter_map(|it| it.metrics.get("rate").copied()).fold(0.0, f64::max);
            assert_eq!(outcome.best.unwrap().metrics["rate"], most);
        }
    });
}

#[test]
fn a_limit_is_kept_and_two_goals_give_their_front() {
    let trade = || Function(|x: f64, y: f64, _: &_| Ok([1.0 + x, 1.0 + x * x + 100.0 * y]), false);
    for_seeds(3, |seed| {
        let limited =
            search(Strategy::Auto, &space(&[]), &objective(&[("rate", true)], &["cost < 160"]), trade(), 30, seed);
        assert_eq!(limited.best.unwrap().config["x"], 12);
        let both =
            search(Strategy::Auto, &space(&[]), &objective(&[("rate", true), ("cost", false)], &[]), trade(), 40, seed);
        assert!(both.front.iter().filter(|it| it.config["y"].as_f64() < Some(0.05)).count() >= 5, "{:?}", both.front);
        let beats = |a: &Metrics, b: &Metrics| a["rate"] >= b["rate"] && a["cost"] <= b["cost"] && a != b;
        for trial in &both.trials {
            let is_beaten = both.trials.iter().any(|other| beats(&other.metrics, &trial.metrics));
            assert_eq!(both.front.iter().any(|it| it.config == trial.config), !is_beaten);
        }
    });
}

#[test]
fn one_lucky_trial_does_not_win() {
    let mut count = 0;
    let lucky = |x, y, config: &Config| {
        count += 1;
        Ok([if count == 3 { 115.0 } else { hill(x, y, config) }, 0.0])
    };
    let outcome = search(Strategy::Auto, &space(&[]), &objective(&[("rate", true)], &[]), Function(lucky, true), 70, 1);
    let (best, truth) =
        (outcome.best.unwrap(), |it: &Config| hill(it["x"].as_f64().unwrap(), it["y"].as_f64().unwrap(), it));
    assert!(truth(&outcome.trials[2].config) < 70.0 && truth(&best.config) > 90.0 && best.trials > 1, "{best:?}");
}
