//! Storm's default.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bins::Floor;
use super::{Plan, Request, Scheduler};

/// Deals tasks to workers in turn, in the order of their ids, whatever the nodes' speed and memory.
pub struct Even;

impl Scheduler for Even {
    fn place(&self, request: &Request) -> Result<Plan, String> {
        let (floor, parts) = (Floor::new(request, request.demand.workers)?, &request.demand.parts);
        let mut by_name = Vec::from_iter(0..parts.len());
        by_name.sort_by_key(|&part| &parts[part].id);
        let tasks = Vec::from_iter(
            by_name.into_iter().flat_map(|part| (0..floor.count(parts[part].tasks)).map(move |task| (part, task))),
        );
        let (bins, mut counts) = (floor.bins.len(), vec![0; floor.bins.len()]);
        // Some workers get one more than the others.
        let (least, mut larger) = (tasks.len() / bins, tasks.len() % bins);
        let mut stays = |part: usize, bin: usize| {
            let is_extra = counts[bin] == least && larger > 0;
            larger -= usize::from(is_extra);
            let may_stay = !request.evens_out || parts[part].is_pinned || counts[bin] < least || is_extra;
            counts[bin] += usize::from(may_stay);
            may_stay
        };
        let kept =
            Vec::from_iter(tasks.iter().map(|&(part, task)| floor.was_in(part, task).filter(|&bin| stays(part, bin))));
        let turn = |(bin, count): (usize, usize)| Reverse((count, floor.bins[bin].seat.worker, bin));
        let (mut emptiest, mut placed) =
            (BinaryHeap::from_iter(counts.into_iter().enumerate().map(turn)), vec![Vec::new(); parts.len()]);
        for (&(part, _), kept) in tasks.iter().zip(kept) {
            placed[part].push(kept.unwrap_or_else(|| {
                let Reverse((count, _, bin)) = &mut *emptiest.peek_mut().expect("there is a bin");
                *count += 1;
                *bin
            }));
        }
        let reason = format!("{} tasks are dealt in turn to {} workers", tasks.len(), bins.min(tasks.len()));
        Ok(floor.into_plan(request, &placed, vec![reason]))
    }
}
