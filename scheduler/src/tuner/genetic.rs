//! The genetic algorithm of Trotter, Wood and Hwang's Forecaster. A gene is one setting.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Study;
use super::space::Point;

const POPULATION: usize = 50;
const TOURNAMENT: usize = 3;
/// The paper gives neither figure.
const SURVIVORS: usize = 20;
const MUTATION_CHANCE: f64 = 0.3;
/// It ends when the mean fitness has stayed within this share for so many generations.
const STEADY_SHARE: f64 = 0.1;
const STEADY_GENERATIONS: usize = 5;
const GENERATIONS_MAX: usize = 1000;
/// The draws for a first member that keeps the rules of thumb.
const DRAWS_MAX: usize = 20_000;

/// Its position among the tried. One that was discarded has none, and no fitness.
type Member = Option<usize>;

fn fitness(study: &Study, member: Member) -> f64 {
    member.map_or(0.0, |at| study.fitness(at))
}

fn roulette(study: &mut Study, population: &[Member]) -> usize {
    let mut left = study.random.random::<f64>() * population.iter().map(|&member| fitness(study, member)).sum::<f64>();
    let won = population.iter().find(|&&member| (left -= fitness(study, member), left < 0.0).1);
    won.copied().flatten().unwrap_or_else(|| study.random.random_range(0..study.tried.len()))
}

fn bear(study: &mut Study, genes: Option<Point>) -> Option<Member> {
    match genes {
        Some(point) if !study.is_new(&point) || study.is_promising(&point) => study.visit(point).map(Some),
        _ => Some(None),
    }
}

fn child(study: &mut Study, population: &[Member]) -> Option<Member> {
    let (parents, space) = ([0, 1].map(|_| roulette(study, population)), study.space);
    let [cut, gene] = [0, 1].map(|_| study.random.random_range(0..space.domains.len()));
    let mut genes = [&study.tried[parents[0]].point[..cut], &study.tried[parents[1]].point[cut..]].concat();
    if study.random.random_bool(MUTATION_CHANCE) {
        genes[gene] = space.domains[gene].draw(&mut study.random);
    }
    bear(study, space.nearest(&genes))
}

/// A trial of its origin shows what each component is bound by. One of an earlier search does not.
fn dissect(study: &mut Study) -> Option<usize> {
    let (before, first) = (study.trials.len(), study.explore(1)?);
    let is_needed = study.trials.len() == before && study.target.is_noisy();
    if is_needed { study.measure(study.tried[first].point.clone()) } else { Some(first) }
}

pub(super) fn baseline(study: &mut Study) -> Option<usize> {
    let first = dissect(study)?;
    let config = study.target.anatomy()?.baseline(study.space.config(&study.tried[first].point));
    study.visit(study.space.nearest_to(&config)?)
}

pub(super) fn search(study: &mut Study) -> Option<()> {
    dissect(study)?;
    let mut population = Vec::from_iter(study.ranked().into_iter().take(POPULATION).map(Some));
    while population.len() < POPULATION {
        let (space, anatomy) = (study.space, study.target.anatomy().filter(|_| study.has_rules).cloned());
        let keeps_rules = |point: &Point| anatomy.as_ref().is_none_or(|anatomy| anatomy.allows(&space.config(point)));
        let genes = (0..DRAWS_MAX).map_while(|_| space.draw(&mut study.random)).find(keeps_rules);
        study.has_rules &= genes.is_some();
        population.push(bear(study, genes)?);
    }
    let mut means = Vec::new();
    while means.len() < GENERATIONS_MAX {
        study.teach();
        means.push(population.iter().map(|&member| fitness(study, member)).sum::<f64>());
        if let Some((first, later)) =
            means.last_chunk::<{ STEADY_GENERATIONS + 1 }>().and_then(|last| last.split_first())
            && later.iter().all(|mean| (mean - first).abs() <= STEADY_SHARE * first)
        {
            break;
        }
        let mut next = Vec::new();
        for _ in 0..SURVIVORS {
            let rivals = Vec::from_iter(population.sample(&mut study.random, TOURNAMENT).copied());
            next.extend(rivals.into_iter().max_by(|&a, &b| fitness(study, a).total_cmp(&fitness(study, b))));
        }
        while next.len() < POPULATION {
            next.push(child(study, &population)?);
        }
        population = next;
    }
    Some(())
}
