//! The ELPACO paper's scheduler, extended for nodes that differ.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bins::{Bin, Floor, deal};
use super::{Part, Plan, Request, Scheduler, SlotType, Tasks};

/// Measured speeds are noisy, so tasks move only if that makes the load this much more even.
const GAIN_MIN: f64 = 0.02;
const SLOT_LOAD: f64 = 100.0;

/// Fills slots by their type and weight, and loads each node in proportion to its speed. It never overcommits memory,
/// keeps heavy edges within a worker while that has threads to spare, and moves as little as it can.
pub struct SlotTypes;

/// Units that are alike: the slots of one type, or the tasks of one part that has no weight.
struct Group {
    parts: Vec<usize>,
    units: usize,
    /// Set if the units are slots.
    slot_type: Option<SlotType>,
    memory_mb: f64,
    load: f64,
    /// How many of them each bin has.
    quota: Vec<usize>,
    left: usize,
}

struct Packing<'a> {
    request: &'a Request<'a>,
    floor: Floor,
    /// The slots that each bin has given out.
    slots: Vec<usize>,
    /// The part of the whole speed that each has, and so of the whole load.
    shares: Vec<f64>,
    whole_load: f64,
    placed: Vec<Vec<usize>>,
    reasons: Vec<String>,
}

fn groups(parts: &[Part], floor: &Floor) -> Vec<Group> {
    let fixed = || parts.iter().enumerate().filter(|(_, part)| matches!(part.tasks, Tasks::Fixed(_)));
    let group = |members: Vec<usize>, slot_type: Option<SlotType>| {
        let shapes = || members.iter().map(|&at| (floor.count(parts[at].tasks), parts[at].weight.unwrap_or(1), at));
        let units = shapes().map(|(tasks, weight, _)| tasks.div_ceil(weight)).max()?;
        let memory_mb = shapes().map(|(tasks, weight, at)| tasks.min(weight) as f64 * floor.sizes[at].0).sum();
        let load = if slot_type.is_some() { SLOT_LOAD } else { floor.sizes[members[0]].1.max(1.0) };
        Some(Group { parts: members, units, slot_type, memory_mb, load, quota: vec![0; floor.bins.len()], left: units })
    };
    let of_type = |slot_type| {
        let members = fixed().filter(|(_, part)| part.weight.is_some() && part.slot_type == slot_type);
        group(members.map(|(position, _)| position).collect(), Some(slot_type))
    };
    let loose = fixed().filter(|(_, part)| part.weight.is_none()).map(|(position, _)| group(vec![position], None));
    SlotType::ALL.into_iter().map(of_type).chain(loose).flatten().collect()
}

impl Packing<'_> {
    fn part(&self, position: usize) -> &Part {
        &self.request.demand.parts[position]
    }

    fn offers(&self, bin: usize, part: usize) -> bool {
        self.request.nodes[self.floor.bins[bin].seat.node].slots[self.part(part).slot_type as usize] > 0
    }

    fn has_slot(&self, group: &Group, bin: usize) -> bool {
        let (own, all) = (&self.floor.bins[bin], SlotType::ALL.len());
        let is_free =
            |of: SlotType| group.quota[bin] < own.slots[of as usize] && self.slots[bin] < own.threads.max(all);
        group.slot_type.map_or_else(|| self.offers(bin, group.parts[0]), is_free)
    }

    /// Gives `bin` one more unit if it can take it.
    fn take(&mut self, group: &mut Group, bin: usize) -> bool {
        let fits = group.left > 0 && self.has_slot(group, bin) && group.memory_mb <= self.floor.bins[bin].memory_mb;
        if fits {
            let own = &mut self.floor.bins[bin];
            (own.memory_mb, own.load) = (own.memory_mb - group.memory_mb, own.load + group.load);
            (group.quota[bin], group.left) = (group.quota[bin] + 1, group.left - 1);
            self.slots[bin] += usize::from(group.slot_type.is_some());
        }
        fits
    }

    fn has_its_share(&self, group: &Group, bin: usize) -> bool {
        group.quota[bin] as f64 + 1e-6 >= group.units as f64 * self.shares[bin]
    }

    fn is_loaded(&self, bin: usize) -> bool {
        self.floor.bins[bin].load + 1e-6 >= self.whole_load * self.shares[bin]
    }

    fn was_in(&self, group: &Group, unit: usize) -> Option<usize> {
        group.parts.iter().find_map(|&part| self.floor.was_in(part, unit * self.part(part).weight.unwrap_or(1)))
    }

    /// Every worker gets the whole chain, as often as it has threads and memory for.
    fn fill_threads(&mut self) -> Result<(), String> {
        let chain = Vec::from_iter((0..self.placed.len()).filter(|&part| self.part(part).tasks == Tasks::PerThread));
        let [memory_mb, load] =
            [0, 1].map(|at| chain.iter().map(|&part| <[f64; 2]>::from(self.floor.sizes[part])[at]).sum::<f64>());
        let mut chains = Vec::new();
        for bin in &mut self.floor.bins {
            let count = bin.threads.min((bin.memory_mb / memory_mb) as usize);
            (bin.memory_mb, bin.load) = (bin.memory_mb - count as f64 * memory_mb, bin.load + count as f64 * load);
            chains.push(count);
        }
        for part in chain {
            let quota = chains.iter().enumerate().map(|(bin, &count)| if self.offers(bin, part) { count } else { 0 });
            self.placed[part] = deal(quota.collect(), |task| self.floor.was_in(part, task));
            let (Part { id, slot_type, .. }, count) = (self.part(part), self.placed[part].len());
            if count == 0 {
                return Err(format!(
                    "no node has both {memory_mb} MB for the chain and a slot for {id}, of type {slot_type}"
                ));
            }
            self.reasons.push(format!("{id}: {count} tasks, one for each thread that has the memory"));
        }
        Ok(())
    }

    fn is_pinned(&self, group: &Group) -> bool {
        group.parts.iter().any(|&part| self.part(part).is_pinned)
    }

    fn keep(&mut self, group: &mut Group, evens_out: bool) {
        let evens_out = evens_out && !self.is_pinned(group);
        for unit in 0..group.units {
            let may_stay = |&bin: &usize| !evens_out || !(self.has_its_share(group, bin) || self.is_loaded(bin));
            if let Some(bin) = self.was_in(group, unit).filter(may_stay) {
                self.take(group, bin);
            }
        }
    }

    /// Tasks go where those that feed them heavily are. Returns the part that they followed.
    fn follow(&mut self, group: &mut Group) -> Option<usize> {
        let inputs = group.slot_type.is_none().then_some(&self.request.demand.parts[group.parts[0]].inputs)?;
        let heavy = inputs.iter().find(|&&(from, is_heavy)| is_heavy && !self.placed[from].is_empty());
        // Between two single tasks any grouping is local, which is worth having as long as the load stays even.
        let single = || inputs.iter().find(|&&(from, _)| group.units == 1 && self.placed[from].len() == 1);
        let &(from, is_heavy) = heavy.or_else(single)?;
        let (mut feeders, left) = (vec![0; self.floor.bins.len()], group.left);
        self.placed[from].iter().for_each(|&bin| feeders[bin] += 1);
        for (bin, feeders) in feeders.into_iter().enumerate() {
            let has_threads = |own: &Bin, load| own.load + load <= 100.0 * own.threads as f64;
            while group.quota[bin] < (group.units * feeders / self.placed[from].len()).max(feeders.min(1))
                && match is_heavy {
                    true => has_threads(&self.floor.bins[bin], group.load) || !self.is_loaded(bin),
                    false => self.floor.bins[bin].load + group.load / 2.0 <= self.whole_load * self.shares[bin],
                }
                && self.take(group, bin)
            {}
        }
        (group.left < left).then_some(from)
    }

    /// Each unit goes where it would be done soonest, among the bins that lack their share of this group.
    fn spread(&mut self, group: &mut Group) {
        let rank = |packing: &Self, group: &Group, bin: usize| {
            let own = &packing.floor.bins[bin];
            Reverse((packing.has_its_share(group, bin), ((own.load + group.load) / own.speed).to_bits(), bin))
        };
        let bins = if group.left > 0 { self.floor.bins.len() } else { 0 };
        let mut best = BinaryHeap::from_iter((0..bins).map(|bin| rank(self, group, bin)));
        while let Some(Reverse((_, _, bin))) = best.pop().filter(|_| group.left > 0) {
            best.extend(self.take(group, bin).then(|| rank(self, group, bin)));
        }
    }

    fn settle(&mut self, mut group: Group) -> Result<(), String> {
        let followed = self.follow(&mut group);
        self.spread(&mut group);
        let names = Vec::from_iter(group.parts.iter().map(|&part| &self.part(part).id[..])).join(" and ");
        let (Group { units, left, memory_mb, .. }, workers) =
            (&group, group.quota.iter().filter(|&&has| has > 0).count());
        let what = group.slot_type.map_or("tasks".to_owned(), |slot_type| format!("{slot_type} slots"));
        if *left > 0 {
            let cause = match (0..self.slots.len()).any(|bin| self.has_slot(&group, bin)) {
                true => format!("no node has {memory_mb} MB more"),
                false => format!("no node has a free {} slot", self.part(group.parts[0]).slot_type),
            };
            return Err(format!("only {} of the {units} {what} of {names} fit: {cause}", units - left));
        }
        let near = followed.map_or("by speed".to_owned(), |from| format!("near {}", self.part(from).id));
        self.reasons.push(format!("{names}: {units} {what} on {workers} workers, {near}"));
        let bins = deal(group.quota.clone(), |unit| self.was_in(&group, unit));
        for part in group.parts {
            let (count, weight) = (self.floor.count(self.part(part).tasks), self.part(part).weight.unwrap_or(1));
            self.placed[part] = (0..count).map(|task| bins[task / weight]).collect();
        }
        Ok(())
    }

    /// It is least when every bin's load is in proportion to its speed.
    fn unevenness(&self) -> f64 {
        self.floor.bins.iter().map(|bin| bin.load * bin.load / bin.speed).sum()
    }
}

fn pack<'a>(request: &'a Request, floor: &Floor, evens_out: bool) -> Result<Packing<'a>, String> {
    let attempt = |largest_first: bool| {
        let (speed, parts) = (floor.bins.iter().map(|bin| bin.speed).sum::<f64>(), &request.demand.parts);
        let mut packing = Packing {
            request,
            floor: floor.clone(),
            slots: vec![0; floor.bins.len()],
            shares: floor.bins.iter().map(|bin| bin.speed / speed).collect(),
            whole_load: 0.0,
            placed: vec![Vec::new(); parts.len()],
            reasons: Vec::new(),
        };
        packing.fill_threads()?;
        let mut groups = groups(parts, floor);
        let loads = packing.floor.bins.iter().map(|bin| bin.load);
        packing.whole_load = loads.chain(groups.iter().map(|group| group.units as f64 * group.load)).sum();
        if largest_first {
            groups.sort_by(|a, b| b.memory_mb.total_cmp(&a.memory_mb));
        }
        for is_pinned in if largest_first { &[true][..] } else { &[true, false] } {
            for group in &mut groups {
                if packing.is_pinned(group) == *is_pinned {
                    packing.keep(group, evens_out);
                }
            }
        }
        groups.into_iter().try_for_each(|group| packing.settle(group)).map(|()| packing)
    };
    // Small tasks may have left no gap for a large one.
    attempt(false).or_else(|_: String| attempt(true))
}

impl Scheduler for SlotTypes {
    fn place(&self, request: &Request) -> Result<Plan, String> {
        let attempt = |floor: Floor| pack(request, &floor, false).map(|still| (floor, still));
        let (floor, still) =
            attempt(Floor::new(request, request.demand.workers)?).or_else(|_| attempt(Floor::roomiest(request)?))?;
        let is_better = |even: &Packing| even.unevenness() < (1.0 - GAIN_MIN) * still.unevenness();
        let even = request.evens_out.then(|| pack(request, &floor, true).ok()).flatten().filter(is_better);
        let Packing { placed, reasons, .. } = even.unwrap_or(still);
        Ok(floor.into_plan(request, &placed, reasons))
    }
}
