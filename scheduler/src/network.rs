//! A multi-task neural network: one hidden layer that all tasks share, and a softmax for each.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

const HIDDEN: usize = 16;
const STEPS: usize = 4000;
const LEARNING_RATE: f64 = 0.05;

pub(crate) struct Network {
    shared: DMatrix<f64>,
    heads: Vec<DMatrix<f64>>,
}

/// Features from 0 to 1, centred, and a 1 for the bias.
fn input(features: &[f64]) -> DVector<f64> {
    DVector::from_iterator(features.len(), features.iter().map(|feature| 4.0 * feature - 2.0)).push(1.0)
}

impl Network {
    /// Each example has a class below `classes` for each of the `tasks`. Their losses are summed, which is joint training.
    pub fn train(
        examples: &[(&[f64], Vec<usize>)],
        features: usize,
        tasks: usize,
        classes: usize,
        random: &mut SmallRng,
    ) -> Self {
        let shared = DMatrix::from_fn(HIDDEN, features + 1, |_, _| random.random_range(-0.5..0.5));
        let mut network = Self { shared, heads: vec![DMatrix::zeros(classes, HIDDEN + 1); tasks] };
        for (features, labels) in (0..STEPS).map_while(|_| examples.choose(random)) {
            let (input, hidden, mut blame) = (input(features), network.hidden(features), DVector::zeros(HIDDEN + 1));
            for (head, &label) in network.heads.iter_mut().zip(labels) {
                let scores = &*head * &hidden;
                let mut error = scores.add_scalar(-scores.max()).map(f64::exp);
                error /= error.sum();
                error[label] -= 1.0;
                blame += head.tr_mul(&error);
                head.ger(-LEARNING_RATE, &error, &hidden, 1.0);
            }
            let slopes = blame.zip_map(&hidden, |blame, hidden| blame * (1.0 - hidden * hidden));
            network.shared.ger(-LEARNING_RATE, &slopes.rows(0, HIDDEN), &input, 1.0);
        }
        network
    }

    fn hidden(&self, features: &[f64]) -> DVector<f64> {
        (&self.shared * input(features)).map(f64::tanh).push(1.0)
    }

    /// One for each task. They are 0 if there were no examples.
    pub fn classes(&self, features: &[f64]) -> Vec<usize> {
        let hidden = self.hidden(features);
        self.heads.iter().map(|head| (head * &hidden).argmax().0).collect()
    }
}
