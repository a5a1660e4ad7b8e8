//! Forecaster's rules of thumb and classifiers, on topologies whose rates are known.

use std::ops::ControlFlow;

use gale_scheduler::tuner::{
    Anatomy, Classifiers, Config, Domain, Goal, Load, Metrics, Objective, Outcome, Place, Space, Strategy, Study,
    Target,
};
use serde_json::json;

/// Each component that computes does best with so many executors.
struct Chain(Anatomy, f64);

impl Chain {
    /// Its sink waits.
    fn new(name: &str, processors: usize, best: f64) -> Self {
        let places = [vec![Place::Spout], vec![Place::Processor; processors], vec![Place::Sink]].concat();
        let load = |place| Load { executors: 1, cpu: 1.0, waits: place == Place::Sink, ..Load::default() };
        let components =
            places.into_iter().enumerate().map(|(number, place)| (format!("c{number}"), place, load(place)));
        Self(Anatomy { name: name.to_owned(), cores: 16, memory_mb: 1000.0, components: components.collect() }, best)
    }

    fn search(&mut self, strategy: Strategy, trials: usize, classifiers: Option<&mut Classifiers>) -> Outcome {
        let knobs = self.0.components.iter().map(|it| (format!("{}.parallelism", it.0), Domain::Integers(1, 32)));
        let space = Space::new(knobs.collect(), Vec::new()).unwrap();
        let objective =
            Objective { goals: vec![Goal { metric: "rate".to_owned(), is_maximised: true }], limits: Vec::new() };
        let mut observe = |_: &_| ControlFlow::Continue(());
        let mut study = Study::new(&space, &objective, self, &mut observe, trials, 1);
        classifiers.into_iter().for_each(|classifiers| study.screen_with(classifiers));
        strategy.search(&mut study);
        study.outcome()
    }
}

impl Target for Chain {
    fn measure(&mut self, config: &Config, _: Option<&Metrics>) -> Result<Metrics, String> {
        let sizes = Vec::from_iter(config.values().map(|size| size.as_f64().unwrap()));
        let processors = sizes[1..sizes.len() - 1].iter().sum::<f64>() / (sizes.len() - 2) as f64;
        let miss = [sizes[0], processors].map(|size| (size / self.1).ln().powi(2)).iter().sum::<f64>();
        Ok([("rate".to_owned(), (-miss / 6.0).exp())].into())
    }

    fn is_noisy(&self) -> bool {
        false
    }

    fn anatomy(&self) -> Option<&Anatomy> {
        Some(&self.0)
    }
}

#[test]
fn the_rules_of_thumb_share_out_the_cores_and_bound_the_genetic_algorithm() {
    let mut chain = Chain::new("a", 3, 8.0);
    let trials = chain.search(Strategy::Baseline, 300, None).trials;
    assert_eq!((trials.len(), json!(Vec::from_iter(trials[1].config.values()))), (2, json!([4, 4, 4, 4, 16])));
    chain.0.components[4].2.memory_mb = 40.0;
    let trials = chain.search(Strategy::Genetic, 200, None).trials;
    let most = |knob: &str| trials.iter().filter_map(|trial| trial.config[knob].as_u64()).max().unwrap();
    assert!(most("c1.parallelism") <= 16 && (17..=25).contains(&most("c4.parallelism")));
}

#[test]
fn classifiers_carry_over_to_another_shape_and_can_be_retrained() {
    let mut classifiers = Classifiers::default();
    for name in ["a", "b", "c"] {
        classifiers.admit(name);
        Chain::new(name, 1, 12.0).search(Strategy::Random, 200, Some(&mut classifiers));
    }
    let f1 = |best, classifiers: &Classifiers| {
        Chain::new("new", 3, best)
            .search(Strategy::Random, 300, Some(&mut classifiers.clone()))
            .classifiers
            .unwrap()
            .f1
            .unwrap()
    };
    assert!(f1(12.0, &classifiers) > 0.75, "{}", f1(12.0, &classifiers));
    let [plain, screened] =
        [None, Some(&mut classifiers.clone())].map(|it| Chain::new("new", 3, 12.0).search(Strategy::Genetic, 1000, it));
    let bad = |outcome: &Outcome| outcome.trials.iter().filter(|trial| trial.metrics["rate"] < 0.6).count();
    assert!(2 * bad(&screened) < bad(&plain) && screened.best.unwrap().metrics["rate"] > 0.95);
    let before = f1(2.0, &classifiers);
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| _ = Chain::new(name, 1, 2.0).search(Strategy::Random, 40, Some(&mut classifiers)));
    assert!(f1(2.0, &classifiers) > 3.0 * before, "{before} {}", f1(2.0, &classifiers));
}
