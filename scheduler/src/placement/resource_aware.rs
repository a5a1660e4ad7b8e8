//! Storm's scheduler for tasks that say what they need.

use std::cmp::Reverse;

use super::bins::{Bin, Floor};
use super::{Plan, Request, Scheduler};

/// Packs tasks onto few nodes, the best connected first, and overcommits neither processors nor memory.
pub struct ResourceAware;

fn cpu_left(bin: &Bin) -> f64 {
    100.0 * bin.threads as f64 - bin.load
}

fn take(bin: &mut Bin, (memory_mb, cpu_percent): (f64, f64)) -> bool {
    let fits = memory_mb <= bin.memory_mb && cpu_percent <= cpu_left(bin);
    if fits {
        (bin.memory_mb, bin.load) = (bin.memory_mb - memory_mb, bin.load + cpu_percent);
    }
    fits
}

impl Scheduler for ResourceAware {
    fn place(&self, request: &Request) -> Result<Plan, String> {
        let (mut floor, parts) = (Floor::new(request, None)?, &request.demand.parts);
        let (mut is_used, mut connections) = (vec![false; floor.bins.len()], vec![0; parts.len()]);
        let mut placed = Vec::from_iter(parts.iter().map(|part| vec![None; floor.count(part.tasks)]));
        for (part, tasks) in placed.iter_mut().enumerate() {
            for (task, place) in tasks.iter_mut().enumerate() {
                *place = floor.was_in(part, task).filter(|&bin| take(&mut floor.bins[bin], floor.sizes[part]));
                place.inspect(|&bin| is_used[bin] = true);
            }
            parts[part].inputs.iter().flat_map(|&(from, _)| [from, part]).for_each(|end| connections[end] += 1);
        }
        // Nodes that have some of it come first, and then those that have the most of their scarcer resource.
        let [cpu, memory] = [cpu_left, |bin: &Bin| bin.memory_mb].map(|of| floor.bins.iter().map(of).sum::<f64>());
        let share = |bin: &Bin| (cpu_left(bin) / cpu).min(bin.memory_mb / memory).max(0.0);
        let mut order = Vec::from_iter(0..floor.bins.len());
        order.sort_by_key(|&bin| (!is_used[bin], Reverse(share(&floor.bins[bin]).to_bits())));
        // A task of each component in turn keeps neighbours together.
        let all = placed.iter().enumerate().flat_map(|(part, tasks)| (0..tasks.len()).map(move |task| (part, task)));
        let mut tasks = Vec::from_iter(all.filter(|&(part, task)| placed[part][task].is_none()));
        tasks.sort_by_key(|&(part, task)| (task, Reverse(connections[part])));
        let mut first_with_room = vec![0; parts.len()];
        for (part, task) in tasks {
            let (first, size @ (memory_mb, cpu_percent)) = (&mut first_with_room[part], floor.sizes[part]);
            *first += order[*first..].iter().position(|&bin| take(&mut floor.bins[bin], size)).ok_or_else(|| {
                let (id, count) = (&parts[part].id, placed[part].len());
                format!("only {task} of the {count} tasks of {id} fit: each needs {cpu_percent}% of a thread and {memory_mb} MB")
            })?;
            placed[part][task] = Some(order[*first]);
        }
        let placed = Vec::from_iter(placed.into_iter().map(|tasks| tasks.into_iter().flatten().collect()));
        Ok(floor.into_plan(request, &placed, vec!["a node is filled before the next is used".to_owned()]))
    }
}
