//! Cuts a message into one for each owner of its keys, and finds a message its tasks again after they have changed.

use crate::Grouping;
use crate::acking::{Anchor, Lineage, Reports};
use crate::data::hash;
use crate::topology::Edge;
use crate::transport::{KeyedRows, Message, Transport};

/// Up to this many tasks share one batch, and each has a pass of its own over the keys. More get copies of their rows,
/// since each would keep the whole batch alive for little.
const FEW_TASKS: usize = 4;

/// What is left of `message`, which was meant for task number `index`, as messages for some of `tasks` tasks.
pub(crate) fn reroute(
    message: Message,
    edge: &Edge,
    index: usize,
    tasks: usize,
    transport: &dyn Transport,
) -> Vec<(usize, Message)> {
    match edge.grouping {
        Grouping::Fields(_) if !edge.key.is_empty() => by_key(message, &edge.key, tasks, &mut fastrand::Rng::new()),
        // The other tasks have their own copies.
        Grouping::All if index >= tasks => {
            let mut reports = Reports::default();
            message.anchors_left().iter().for_each(|&anchor| reports.about(anchor.root).xor(anchor));
            reports.send(transport);
            Vec::new()
        }
        _ => vec![(index % tasks, message)],
    }
}

/// The tuples of `message` that are still to do, in columns that hold nothing else.
pub(crate) fn rest_of(mut message: Message) -> Message {
    if message.rows_done > 0 {
        message = by_key(message, &[], 1, &mut fastrand::Rng::new()).pop().expect("some are left").1;
    }
    message.compact();
    message
}

/// Tuples are sorted by key a batch at a time, and not as they are emitted: writing to one buffer after another at
/// random stalls the processor.
pub(super) fn by_key(
    mut message: Message,
    key: &[usize],
    tasks: usize,
    edges: &mut fastrand::Rng,
) -> Vec<(usize, Message)> {
    message.compact();
    let Message { batch, rows_done, .. } = &message;
    let hashes = hash::of_rows(batch.columns(), key, batch.len());
    let owners = Vec::from_iter(hashes.iter().map(|&hash| hash::owner(hash, tasks) as u16));
    let mut shares = vec![Vec::new(); tasks];
    if tasks <= FEW_TASKS {
        for (task, rows) in (0..).zip(&mut shares) {
            let mut count = 0;
            rows.resize(owners.len() + 1, 0);
            for (row, &owner) in (0..).zip(&owners).skip(*rows_done) {
                rows[count] = row;
                count += usize::from(owner == task);
            }
            rows.truncate(count);
        }
    } else {
        shares.iter_mut().for_each(|rows| rows.reserve(owners.len() / tasks * 3 / 2));
        (0..).zip(&owners).skip(*rows_done).for_each(|(row, &owner)| shares[usize::from(owner)].push(row));
    }
    let lineages = share_lineage(&message, &shares, edges);
    let shares = shares.into_iter().zip(lineages).enumerate().filter(|(_, (rows, _))| !rows.is_empty());
    let messages = shares.map(|(task, (rows, lineage))| {
        let hashes = rows.iter().map(|&row| hashes[row as usize]).collect();
        let (batch, rows) = if tasks <= FEW_TASKS {
            (batch.clone(), rows)
        } else {
            (batch.gather(&rows), Vec::from_iter(0..rows.len() as u32))
        };
        (
            task,
            Message {
                keyed: Some(Box::new(KeyedRows { rows, hashes })),
                ..Message::new(message.source_task, message.input, batch, lineage)
            },
        )
    });
    messages.collect()
}

/// A span's edge is cut into random edges whose XOR it is, so its tree needs no news of this.
fn share_lineage(message: &Message, shares: &[Vec<u32>], edges: &mut fastrand::Rng) -> Vec<Lineage> {
    let (whole, rows) = (&*message.lineage, message.batch.len());
    if whole.anchors.is_empty() {
        return vec![Lineage::default(); shares.len()];
    }
    let span_of = whole.span_of_each(rows);
    // For each anchor: the rest of its edge, and where the last part of it went.
    let mut rests = Vec::from_iter(whole.anchors.iter().map(|anchor| (anchor.edge, None)));
    let mut share = |(task, rows): (usize, &Vec<u32>)| {
        let (mut starts, mut count, mut last) = (vec![0; rows.len() + 1], 0, u32::MAX);
        for (position, &row) in (0..).zip(rows) {
            starts[count] = position;
            count += usize::from(std::mem::replace(&mut last, span_of[row as usize]) != last);
        }
        let mut lineage = Lineage::with_room(count, count);
        for &start in &starts[..count] {
            lineage.begin_span(start as usize);
            for anchor in whole.anchor_range(span_of[rows[start as usize] as usize] as usize) {
                let part = Anchor::random(whole.anchors[anchor].root, edges);
                rests[anchor] = (rests[anchor].0 ^ part.edge, Some((task as u32, lineage.anchors.len() as u32)));
                lineage.anchors.push(part);
            }
        }
        lineage
    };
    let mut lineages = Vec::from_iter(shares.iter().enumerate().map(&mut share));
    for (rest, last) in rests {
        // A span whose tuples are all done has been acked already.
        last.into_iter().for_each(|(task, at)| lineages[task as usize].anchors[at as usize].edge ^= rest);
    }
    lineages
}
