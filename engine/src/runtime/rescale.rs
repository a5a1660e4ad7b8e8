//! Changes a component's parallelism while the topology runs.
//!
//! Only that component's tasks pause, each between two steps. Their queued messages and their keyed state go to the
//! new owners before any sender learns of the change, and a sender that still routes the old way is sent back to
//! route again. So nothing is lost or repeated, and each key keeps its order.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::task::{Body, Task};
use super::{Shared, setup};
use crate::route::reroute;
use crate::{Error, Kind};

/// How long the tasks that have paused wait for one that is still in a step. Then all go on, and it is tried again.
const PAUSE_PATIENCE: Duration = Duration::from_millis(3);
/// With patience that doubles, this many take about ten seconds.
const ATTEMPTS_MAX: u32 = 42;

pub(super) fn set_parallelism(shared: &Arc<Shared>, id: &str, executors: usize) -> Result<(), Error> {
    let index = shared.topology.position(id).map_err(Error::Invalid)?;
    let (component, crew) = (&shared.topology.components[index], &shared.crews[index]);
    let invalid = |problem| Error::Invalid(format!("component {id:?}: {problem}"));
    component.check_parallelism(executors).map_err(invalid)?;
    if crew.is_elastic {
        resize(shared, index, executors)
            .ok_or_else(|| invalid("it is stuck in a call, so its tasks cannot change; try again later".into()))?;
    } else if executors <= crew.size() {
        crew.resize(crew.size(), executors, shared.clock.now());
        crew.open_gate();
    } else {
        let way_out = "start it with more tasks, keep its state as a keyed bolt, or declare it elastic if it has none";
        return Err(invalid(format!(
            "the engine cannot move its state, so it keeps its {} tasks; {way_out}",
            crew.size()
        )));
    }
    crew.slots().into_iter().for_each(|task| shared.wake(task));
    Ok(())
}

pub(crate) fn pause<'a>(shared: &Shared, tasks: &[&'a Arc<Task>]) -> Option<Vec<MutexGuard<'a, Option<Body>>>> {
    (0..ATTEMPTS_MAX).take_while(|_| !shared.pool.is_stopped()).find_map(|attempt| {
        // A bolt whose every call is slow needs more patience than that, or its tasks would never all be between steps.
        let patience = PAUSE_PATIENCE * (1 << (attempt / 4).min(8));
        let paused: Option<_> = tasks.iter().map(|task| task.body.try_lock_for(patience)).collect();
        paused.or_else(|| {
            std::thread::sleep(PAUSE_PATIENCE);
            None
        })
    })
}

fn resize(shared: &Arc<Shared>, component: usize, size: usize) -> Option<()> {
    let crew = &shared.crews[component];
    if size == crew.size() {
        return Some(());
    }
    for _ in crew.slots().len()..size {
        setup::equip(shared, setup::add_task(shared, component)).expect("the registry was checked");
    }
    let tasks = Vec::from_iter(crew.slots().into_iter().map(|id| shared.task(id)));
    let is_bolt = shared.topology.components[component].kind == Kind::Bolt;
    // A spout has no queue and no state to move, and may be blocked for good.
    let mut bodies = pause(shared, if is_bolt { &tasks } else { &[] })?;
    // The stream has ended for some of these tasks, so a key that moved now could finish twice or never.
    if tasks.iter().any(|task| task.must_finish.load(SeqCst) && !task.is_retired.load(SeqCst)) {
        return Some(());
    }
    for (task, body) in tasks.iter().zip(&mut bodies) {
        body.as_mut()?.executor.let_go(task, shared);
    }
    crew.home.iter().for_each(|home| home.rescale(size));
    for task in &tasks {
        // A task that goes emits what it still holds; one that comes back before it could do so carries on with it.
        if task.is_retired.swap(task.index >= size, SeqCst) != (task.index >= size) && is_bolt {
            task.must_finish.store(task.index >= size, SeqCst);
        }
    }
    crew.own_tasks.store(size, SeqCst);
    requeue(shared, component, size);
    Some(())
}

/// Gives a component, whose tasks are paused, this many, and shares out what is queued for them.
pub(crate) fn requeue(shared: &Shared, component: usize, size: usize) {
    let crew = &shared.crews[component];
    let roster = &mut *crew.roster.lock();
    roster.epoch += 1;
    crew.resize(size, size, shared.clock.now());
    let task = |index: usize| shared.task(roster.slots[index]);
    let queued = Vec::from_iter((0..roster.slots.len()).map(|index| task(index).mailbox.begin_epoch(roster.epoch)));
    for (index, message) in
        queued.into_iter().enumerate().flat_map(|(index, all)| all.into_iter().map(move |one| (index, one)))
    {
        let (_, edge) = &shared.graph.inputs[component][message.input];
        for (target, message) in reroute(message, edge, index, size, shared) {
            // Only the mailbox of a run that has stopped refuses it.
            _ = task(target).mailbox.push(message, roster.epoch, shared.capacity(task(target)));
        }
    }
}
