//! Puts a new layout into effect. Tasks that stay where they are go on running.

use std::sync::atomic::Ordering::SeqCst;

use super::{Departed, HERE, Hosts, Layout, NOWHERE, Site};
use crate::runtime::{add_task, pause, requeue, start_task};
use crate::state::Claimant;
use crate::{Error, Kind};

impl Site {
    /// Stops the tasks that are to run elsewhere, and routes by `layout` from now on. Returns the key groups that this
    /// worker has gained, by component. Their state is to be brought here before [`Site::adopt`].
    pub fn release(&self, layout: &Layout) -> Result<Vec<(usize, Vec<usize>)>, Error> {
        let (shared, mut gained) = (&self.0, Vec::new());
        let _no_knob_changes = shared.signals.changing.lock();
        *self.remote().claimant.lock() =
            Claimant { run: layout.run, version: layout.version, worker: self.remote().own };
        self.remote().is_moving.store(true, SeqCst);
        shared.all_tasks().for_each(|task| task.mailbox.wake_senders());
        layout.tasks[shared.tasks.count()..].iter().for_each(|&component| _ = add_task(shared, component));
        for (component, hosts) in layout.components.iter().enumerate() {
            let groups = self.move_tasks(component, hosts)?;
            gained.extend((!groups.is_empty()).then_some((component, groups)));
        }
        // Which targets are near may have changed for any sender, so all are sent back to look.
        for crew in &shared.crews {
            let roster = &mut *crew.roster.lock();
            roster.epoch += 1;
            roster.slots.iter().for_each(|&task| shared.task(task).mailbox.set_epoch(roster.epoch));
        }
        self.remote().is_moving.store(false, SeqCst);
        Ok(gained)
    }

    fn move_tasks(&self, component: usize, Hosts { workers, executors }: &Hosts) -> Result<Vec<usize>, Error> {
        let (shared, crew, own) = (&self.0, &self.0.crews[component], self.remote().own);
        let (tasks, described) = (
            Vec::from_iter(crew.slots().into_iter().map(|id| shared.task(id))),
            &shared.topology.components[component],
        );
        let host =
            |index: usize| workers.get(index).map_or(NOWHERE, |&worker| if worker == own { HERE } else { worker });
        let is_resized = workers.len() != crew.size();
        let is_changed_here = is_resized || tasks.iter().any(|task| task.is_away() == (host(task.index) == HERE));
        let home = crew.home.as_ref().filter(|_| is_changed_here);
        let must_pause = described.kind == Kind::Bolt && (is_resized || home.is_some());
        let attempts = std::iter::repeat_with(|| pause(shared, if must_pause { &tasks } else { &[] }));
        let mut bodies = attempts.take_while(|_| !shared.pool.is_stopped()).flatten().next().unwrap_or_default();
        tasks
            .iter()
            .zip(&mut bodies)
            .for_each(|(task, body)| body.iter_mut().for_each(|body| body.executor.let_go(task, shared)));
        crew.is_suspended.store(home.is_some(), SeqCst);
        for task in tasks.iter().filter(|task| task.host.load(SeqCst) != host(task.index)) {
            let _no_credits = task.window.inputs.lock();
            let was_here = task.host.swap(host(task.index), SeqCst) == HERE;
            // Others can take over from an elastic task once it has emitted what it holds. Any other has its input replayed.
            let must_finish = was_here && crew.is_elastic && crew.home.is_none() && described.kind == Kind::Bolt;
            task.must_finish.store(must_finish, SeqCst);
            task.is_retired.store(true, SeqCst);
            task.mailbox.hold_nothing_back();
            shared.wake(task.id);
        }
        crew.own_tasks.store(workers.iter().filter(|&&worker| worker == own).count(), SeqCst);
        if is_resized {
            requeue(shared, component, workers.len());
        }
        crew.resize(workers.len(), *executors, shared.clock.now());
        crew.open_gate();
        let owned = (0..workers.len()).map(|index| host(index) == HERE).collect();
        home.map_or(Ok(Vec::new()), |home| home.release(owned, self.remote().claimant.lock().version, shared))
    }

    /// Starts the tasks that the last layout has brought here.
    pub fn adopt(&self) -> Result<(), Error> {
        let (shared, claimant) = (&self.0, *self.remote().claimant.lock());
        for crew in shared.crews.iter().filter(|crew| crew.is_suspended.load(SeqCst)) {
            crew.home.iter().try_for_each(|home| home.adopt(claimant, shared))?;
            crew.is_suspended.store(false, SeqCst);
        }
        for task in shared.all_tasks() {
            if !task.is_away() && task.is_retired.load(SeqCst) {
                start_task(shared, task)?;
            }
            shared.wake(task.id);
        }
        Ok(())
    }

    /// A copy of a key group that this worker has released. There is none if checkpoints hold it.
    pub fn hand_over(&self, component: usize, group: usize) -> Option<Departed> {
        self.0.crews[component].home.as_ref()?.hand_over(group)
    }

    /// Takes in what another worker has handed over.
    pub fn take_over(&self, component: usize, group: usize, copy: Departed) {
        if let Some(home) = &self.0.crews[component].home {
            home.take_over(group, copy);
        }
    }

    /// For when every worker has adopted the last layout.
    pub fn forget_departed(&self) {
        self.0.crews.iter().flat_map(|crew| &crew.home).for_each(|home| home.forget_departed());
    }
}
