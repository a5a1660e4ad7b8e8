//! Decision trees, and random forests of them.

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};

const TREES: usize = 50;

/// Its features, and its class.
pub(crate) type Example<'a> = (&'a [f64], usize);

/// How far a tree grows.
#[derive(Clone, Copy)]
pub(crate) struct Growth {
    pub depth: usize,
    /// The features that a split is chosen among, and the purity that it must add.
    pub choices: usize,
    pub gain_min: f64,
}

pub(crate) enum Tree {
    Leaf(usize),
    /// The first branch has the examples whose feature is at most the threshold.
    Split {
        feature: usize,
        threshold: f64,
        branches: Box<[Tree; 2]>,
    },
}

fn counted(classes: impl Iterator<Item = usize>) -> Vec<f64> {
    classes.fold(Vec::new(), |mut counts, class| {
        counts.resize(counts.len().max(class + 1), 0.0);
        counts[class] += 1.0;
        counts
    })
}

/// Of equals, the lowest.
fn commonest(counts: &[f64]) -> usize {
    (0..counts.len()).rev().max_by(|&a, &b| counts[a].total_cmp(&counts[b])).unwrap_or(0)
}

/// The examples, less Gini's impurity for each.
fn purity(counts: &[f64]) -> f64 {
    counts.iter().map(|count| count * count).sum::<f64>() / counts.iter().sum::<f64>()
}

/// The threshold of `feature` that leaves the most purity, after that.
fn best_split(examples: &mut [Example], feature: usize, counts: &[f64]) -> Option<(f64, f64)> {
    examples.sort_by(|a, b| a.0[feature].total_cmp(&b.0[feature]));
    let (mut below, mut above) = (vec![0.0; counts.len()], counts.to_vec());
    let splits = examples.windows(2).filter_map(|pair| {
        let (class, [low, high]) = (pair[0].1, [0, 1].map(|side| pair[side].0[feature]));
        (below[class], above[class]) = (below[class] + 1.0, above[class] - 1.0);
        (low < high).then(|| (purity(&below) + purity(&above), low.midpoint(high).min(high.next_down())))
    });
    splits.max_by(|a, b| a.0.total_cmp(&b.0))
}

impl Tree {
    /// Each split is the best among the first of the `features` that can make one.
    pub fn grow(examples: &mut [Example], growth: Growth, features: &mut dyn FnMut() -> Vec<usize>) -> Self {
        let counts = counted(examples.iter().map(|example| example.1));
        let is_mixed = growth.depth > 0 && counts.iter().all(|&count| count < examples.len() as f64);
        let splits =
            features().into_iter().filter(|_| is_mixed).filter_map(|it| Some((best_split(examples, it, &counts)?, it)));
        let best = splits.take(growth.choices).max_by(|a, b| a.0.0.total_cmp(&b.0.0));
        let Some(((_, threshold), feature)) = best.filter(|it| it.0.0 - purity(&counts) >= growth.gain_min) else {
            return Self::Leaf(commonest(&counts));
        };
        let (low, high): (Vec<_>, Vec<_>) = examples.iter().partition(|example| example.0[feature] <= threshold);
        match [low, high].map(|mut side| Self::grow(&mut side, Growth { depth: growth.depth - 1, ..growth }, features))
        {
            [Self::Leaf(low), Self::Leaf(high)] if low == high => Self::Leaf(low),
            branches => Self::Split { feature, threshold, branches: Box::new(branches) },
        }
    }

    /// Itself, and each branch that `features` lead to.
    fn way(&self, features: &[f64]) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |tree| match tree {
            Self::Leaf(_) => None,
            Self::Split { feature, threshold, branches } => {
                Some(&branches[usize::from(features[*feature] > *threshold)])
            }
        })
    }

    pub fn class(&self, features: &[f64]) -> usize {
        if let Some(Self::Leaf(class)) = self.way(features).last() {
            *class
        } else {
            unreachable!("a way ends in a leaf")
        }
    }

    fn has_class(&self, wanted: usize) -> bool {
        match self {
            Self::Leaf(class) => *class == wanted,
            Self::Split { branches, .. } => branches.iter().any(|branch| branch.has_class(wanted)),
        }
    }

    /// Those that lead `features` away from class 0: which is tested, whether it is above the threshold, and that.
    pub fn tests(&self, features: &[f64]) -> Vec<(usize, bool, f64)> {
        let test = |tree: &Self| {
            let Self::Split { feature, threshold, branches } = tree else { return None };
            let is_above = features[*feature] > *threshold;
            branches[usize::from(!is_above)].has_class(0).then_some((*feature, is_above, *threshold))
        };
        self.way(features).filter_map(test).collect()
    }
}

/// Trees that have each seen a resampling of the examples, and vote.
pub(crate) struct Forest(Vec<Tree>);

impl Forest {
    pub fn grow(examples: &[Example], random: &mut SmallRng) -> Self {
        let tree = |_| {
            let mut drawn = Vec::from_iter(examples.iter().filter_map(|_| examples.choose(random).copied()));
            let mut features = Vec::from_iter(0..drawn.first()?.0.len());
            // Each split is the best among the root of the number of features, drawn at random.
            let growth = Growth { depth: usize::MAX, choices: features.len().isqrt() + 1, gain_min: f64::MIN };
            Some(Tree::grow(&mut drawn, growth, &mut || (features.shuffle(random), features.clone()).1))
        };
        Self((0..TREES).filter_map(tree).collect())
    }

    /// It is 0 if there were no examples.
    pub fn class(&self, features: &[f64]) -> usize {
        commonest(&counted(self.0.iter().map(|tree| tree.class(features))))
    }
}
