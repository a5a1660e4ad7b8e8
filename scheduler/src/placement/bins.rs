//! What all schedulers share: the workers that there may be, and a plan from the tasks that each is given.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Plan, Request, Seat, Tasks, WORKER_MEMORY_MB};

/// A worker's share of its node.
#[derive(Debug, Clone)]
pub(super) struct Bin {
    pub seat: Seat,
    pub threads: usize,
    pub speed: f64,
    /// What is left for tasks.
    pub memory_mb: f64,
    pub slots: [usize; 3],
    /// In percent of a thread.
    pub load: f64,
}

/// The bins, and the demand in their terms.
#[derive(Clone)]
pub(super) struct Floor {
    pub bins: Vec<Bin>,
    /// For each part: the bin that each of its tasks was in.
    pub previous: Vec<Vec<Option<usize>>>,
    /// For each part: the memory and the load of one task, with those beside it.
    pub sizes: Vec<(f64, f64)>,
}

/// The workers that exist stay, and others go to the emptiest nodes, one to each in turn.
fn choose_seats(request: &Request, most: Option<usize>) -> BTreeSet<Seat> {
    let nodes = request.nodes;
    let room = |node: usize| nodes[node].workers.min((nodes[node].memory_mb / (2.0 * WORKER_MEMORY_MB)) as usize);
    let old = BTreeSet::from_iter(request.previous.iter().flatten().flatten().copied());
    let each = if most.is_some() { usize::MAX } else { 1 };
    let mut all = Vec::new();
    for node in 0..nodes.len() {
        let kept = old.range(Seat { node, worker: 0 }..Seat { node: node + 1, worker: 0 }).copied();
        let new = (0..).map(|worker| Seat { node, worker }).filter(|seat| !old.contains(seat));
        all.extend(kept.chain(new).take(room(node).min(each)).zip(0usize..));
    }
    let order = |&(seat, rank): &(Seat, usize)| {
        let (node, is_new) = (&nodes[seat.node], !old.contains(&seat));
        (is_new && !request.evens_out, rank, is_new, ((node.cpu_percent + 1.0) / node.speed).to_bits())
    };
    all.sort_by_cached_key(order);
    all.into_iter().map(|(seat, _)| seat).take(most.unwrap_or(usize::MAX)).collect()
}

impl Floor {
    pub fn new(request: &Request, most_workers: Option<usize>) -> Result<Self, String> {
        Self::of(request, choose_seats(request, most_workers))
    }

    /// A whole node for each worker: those that have pinned tasks, and then those with the most memory.
    pub fn roomiest(request: &Request) -> Result<Self, String> {
        let pinned = request.demand.parts.iter().zip(request.previous).filter(|(part, _)| part.is_pinned);
        let pinned = BTreeSet::from_iter(pinned.flat_map(|(_, seats)| seats).flatten());
        let mut seats = Vec::from_iter(choose_seats(request, None));
        seats.sort_by_key(|seat| Reverse((pinned.contains(seat), request.nodes[seat.node].memory_mb.to_bits())));
        Self::of(request, seats.into_iter().take(request.demand.workers.unwrap_or(usize::MAX)).collect())
    }

    fn of(request: &Request, seats: BTreeSet<Seat>) -> Result<Self, String> {
        let (seats, parts) = (Vec::from_iter(seats), &request.demand.parts);
        if seats.is_empty() {
            return Err("no node has a free port and the memory for a worker".to_owned());
        }
        let mut bins = Vec::new();
        for same in seats.chunk_by(|a, b| a.node == b.node) {
            let (node, count) = (&request.nodes[same[0].node], same.len());
            bins.extend(same.iter().enumerate().map(|(rank, &seat)| {
                let share = |whole: usize| whole / count + usize::from(rank < whole % count);
                Bin {
                    seat,
                    threads: request.demand.threads.unwrap_or(share(node.threads).max(1)),
                    speed: node.speed / count as f64,
                    memory_mb: node.memory_mb / count as f64 - WORKER_MEMORY_MB,
                    slots: node.slots.map(share),
                    load: node.cpu_percent / count as f64,
                }
            }));
        }
        let in_bins = |part: usize| {
            let seats_of_part = request.previous.get(part).into_iter().flatten();
            seats_of_part.map(|seat| seats.binary_search(seat.as_ref()?).ok()).collect()
        };
        let mut sizes = Vec::from_iter(parts.iter().map(|part| (part.memory_mb, part.cpu_percent)));
        for part in parts {
            if let Tasks::Beside(leader) = part.tasks {
                sizes[leader] = (sizes[leader].0 + part.memory_mb, sizes[leader].1 + part.cpu_percent);
            }
        }
        Ok(Self { bins, previous: (0..parts.len()).map(in_bins).collect(), sizes })
    }

    /// How many tasks a part has, for a scheduler that pays no heed to memory in deciding that.
    pub fn count(&self, tasks: Tasks) -> usize {
        match tasks {
            Tasks::Fixed(count) => count,
            Tasks::PerThread => self.bins.iter().map(|bin| bin.threads).sum(),
            Tasks::Beside(_) => 0,
        }
    }

    pub fn was_in(&self, part: usize, task: usize) -> Option<usize> {
        *self.previous[part].get(task)?
    }

    /// `placed` has the bin of each task, but for those that are beside others.
    pub fn into_plan(self, request: &Request, placed: &[Vec<usize>], mut reasons: Vec<String>) -> Plan {
        let (mut seats, mut workers, mut moved) = (Vec::new(), BTreeMap::new(), 0);
        for (position, part) in request.demand.parts.iter().enumerate() {
            let leader = if let Tasks::Beside(leader) = part.tasks { leader } else { position };
            if leader != position {
                reasons.push(format!("{}: a task beside each of {}", part.id, request.demand.parts[leader].id));
            }
            let bins = || placed[leader].iter().map(|&bin| &self.bins[bin]);
            workers.extend(bins().map(|bin| (bin.seat, bin.threads)));
            let before = request.previous.get(position).into_iter().flatten();
            moved += bins().zip(before).filter(|(bin, was)| **was != Some(bin.seat)).count();
            seats.push(bins().map(|bin| bin.seat).collect());
        }
        reasons.extend((!request.previous.is_empty()).then(|| format!("{moved} tasks move")));
        Plan { seats, workers: workers.into_iter().collect(), reasons }
    }
}

/// Gives each of so many items a bin, so that each bin gets its `quota` and as many as may be stay where they were.
pub(super) fn deal(mut quota: Vec<usize>, was_in: impl Fn(usize) -> Option<usize>) -> Vec<usize> {
    let count = quota.iter().sum();
    let stays = |item| was_in(item).filter(|&bin| quota[bin] > 0).inspect(|&bin| quota[bin] -= 1);
    let kept = Vec::from_iter((0..count).map(stays));
    let mut rest = quota.iter().enumerate().flat_map(|(bin, &left)| std::iter::repeat_n(bin, left));
    kept.into_iter().flat_map(|bin| bin.or_else(|| rest.next())).collect()
}
