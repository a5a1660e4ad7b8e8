//! The sink: stages candidates, counts and fragments in the ledger, under their attempt.

use std::sync::Arc;

use gale_engine::{BatchBolt, Input, Output, Result};

use super::{CANDIDATES, FRAGMENTS, PASSED, TALLY, TRUE_CANDIDATES};
use crate::collect::position;
use crate::ledger::{Books, Holds, Part};
use crate::plan::{Header, Plan, ROW, list, values};

pub(super) struct WriteCandidates {
    pub plan: Arc<Plan>,
    pub ledger: Arc<dyn Books>,
}

impl BatchBolt for WriteCandidates {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        let batch = input.batch.compact();
        let (attempt, ledger, plan) = (Header::of(&batch).attempt, &self.ledger, &self.plan);
        let Some(slot) = ledger.slot(attempt) else {
            // Acking what has not been staged would be safe only if the attempt were over everywhere.
            let input = out.hold();
            out.fail(input, "its attempt has been given up");
            return Ok(());
        };
        let stage = |add: &mut dyn FnMut(&mut Part)| slot.lock().as_mut().map_or((), add);
        let keep = |holds: Holds, columns: &[_]| -> Result {
            let stored = ledger.store().keep(columns).inspect_err(|error| ledger.fail(error.clone()))?;
            if let Some(part) = &mut *slot.lock() {
                part.batches.push((holds, stored));
            }
            Ok(())
        };
        match (input.source.stream.as_str(), &batch.columns()[ROW..]) {
            (TALLY, [lines, reached, passed]) => stage(&mut |part| {
                for ((&line, &reached), &passed) in
                    values::<i64>(lines).iter().zip(values::<i64>(reached)).zip(values::<i64>(passed))
                {
                    part.tally.flow[line as usize].add(reached as usize, passed as usize);
                }
            }),
            (FRAGMENTS, [records]) => keep(Holds::Fragments, std::slice::from_ref(list(records).1))?,
            (PASSED, columns) => keep(Holds::PassedEvents, columns)?,
            (TRUE_CANDIDATES, [selections, failures, weights]) => stage(&mut |part| {
                let failures =
                    values::<i64>(failures).iter().map(|&line| line as usize).zip(values(weights).iter().copied());
                part.tally.spectra[values::<i64>(selections)[0] as usize].survivors.add(failures);
            }),
            (stream, columns) => {
                let selection = stream.strip_prefix(CANDIDATES).and_then(|number| number.parse().ok());
                let selection: usize = selection.expect("the other streams have candidates");
                let (measures, _) = plan.measures(selection, columns);
                stage(&mut |part| part.tally.spectra[selection].fill(&plan.selections[selection], &measures));
                if plan.args.writes_candidates {
                    keep(Holds::Candidates { selection, first: position(columns, 0) }, columns)?;
                }
            }
        }
        Ok(())
    }
}
