//! The sink: stages candidates, counts and fragments in the ledger, under their attempt.

use std::sync::Arc;

use gale_engine::{BatchBolt, Input, Output, Result};

use super::{FRAGMENTS, TALLY};
use crate::collect::position;
use crate::ledger::Ledger;
use crate::plan::{ATTEMPT_FIELDS, Attempt, MASS, ROW, list, values};

pub(super) struct WriteCandidates {
    pub ledger: Arc<Ledger>,
}

impl BatchBolt for WriteCandidates {
    fn execute(&mut self, input: &Input, _: &mut Output) -> Result {
        let batch = input.batch.compact();
        let (attempt, ledger) = (Attempt::of(&batch), &self.ledger);
        let store = |columns: &[_]| ledger.store.keep(columns).inspect_err(|error| ledger.fail(error.clone()));
        match (input.source.stream.as_str(), &batch.columns()[ATTEMPT_FIELDS.len()..]) {
            (TALLY, [lines, reached, passed]) => ledger.stage(attempt, |part| {
                for ((&line, &reached), &passed) in
                    values::<i64>(lines).iter().zip(values::<i64>(reached)).zip(values::<i64>(passed))
                {
                    part.tally.flow[line as usize].add(reached as usize, passed as usize);
                }
            }),
            (FRAGMENTS, [records]) => {
                let records = store(std::slice::from_ref(list(records).1))?;
                ledger.stage(attempt, |part| part.fragments.push(records));
            }
            (_, [masses]) => ledger.stage(attempt, |part| part.tally.masses.fill(values(masses))),
            _ => {
                let columns = batch.columns();
                let stored = store(&columns[ROW..])?;
                ledger.stage(attempt, |part| {
                    part.tally.masses.fill(values(&columns[MASS]));
                    part.candidates.push((position(&columns[ROW..], 0), stored));
                });
            }
        }
        Ok(())
    }
}
