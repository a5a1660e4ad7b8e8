//! What the leader does for clients.

use std::sync::Arc;

use gale_engine::remote::{Layout, WorkerId};
use gale_engine::{Knob, Renewal, suggestion};

use super::{BAN_TIMEOUTS, Change, Heard, Leader};
use crate::protocol::course::Course;
use crate::protocol::{Answer, ClusterView, Deployment, NodeView, Record, Request, Spec, Status, TopologyId};

/// Logs are fetched for this long after someone has asked for them.
const LOG_INTEREST: std::time::Duration = std::time::Duration::from_secs(5);

impl Leader {
    /// Carries out a request, or says why not.
    pub fn answer(&mut self, request: Request) -> Answer {
        let (now, millis) = (self.now, self.millis());
        // A leader that has been deposed may not know of a topology, and must not act as if there were none.
        self.must_confirm |= match request {
            Request::List | Request::Publish(..) | Request::Poll(..) => false,
            Request::Describe(id) | Request::Attend(id) | Request::Logs(id) => !self.courses.contains_key(&id),
            _ => true,
        };
        let done = match request {
            Request::List => return Answer::Cluster(self.view()),
            Request::Poll(id, question) => {
                return self.polls.ask(id, question, self.nodes.keys().chain(&self.awaited.0), now);
            }
            Request::Describe(id) | Request::Attend(id) | Request::Logs(id) => {
                return Answer::Topology(self.courses.get_mut(&id).map(|course| {
                    match request {
                        Request::Attend(_) => course.asked = now,
                        Request::Logs(_) => course.shows_log_until = Some(now + LOG_INTEREST),
                        _ => {}
                    }
                    Box::new(course.view(id, millis, true, request == Request::Logs(id)))
                }));
            }
            Request::Publish(id, topic, news) => {
                self.running(id).map(|course| _ = course.published.insert(topic, news))
            }
            Request::Renew(id, tasks, how) => self.running(id).map(|course| {
                let placed = course.record.deployment.layout.placed().map(|(task, ..)| task);
                course.renewals.extend(placed.filter(|task| tasks.contains(task)).map(|task| (task, (millis, how))));
            }),
            Request::Replace { id, worker, how, shuns_node } => self.replace_worker(id, worker, how, shuns_node),
            Request::Set(id, knob) => self.set(id, &knob),
            Request::Submit { id, spec, is_active } => self.submit(id, *spec, is_active),
            Request::SetActive(id, is_active) => self
                .running(id)
                .map(|course| course.edit().status = if is_active { Status::Active } else { Status::Inactive }),
            Request::Finish(id) => {
                self.running(id).into_iter().for_each(|course| course.edit().status = Status::Finishing);
                Ok(())
            }
            Request::Kill { id, wait_secs } => {
                if let Some(course) = self.courses.get_mut(&id) {
                    let is_empty = course.record.deployment.members.is_empty();
                    let wait_secs = if is_empty { 0.0 } else { wait_secs.unwrap_or(course.record.spec.patience_secs) };
                    (course.edit().status, course.record.moves_within, course.since) =
                        (Status::Killed(wait_secs), None, now);
                }
                Ok(())
            }
            Request::Rebalance { id, wait_secs, workers, executors } => {
                self.rebalance(id, wait_secs, workers, &executors)
            }
            Request::Drain { node, is_drained } => self.drain(node, is_drained),
        };
        done.map_or_else(Answer::Refused, |()| Answer::Done)
    }

    fn running(&mut self, id: TopologyId) -> Result<&mut Course, String> {
        let course = self
            .courses
            .get_mut(&id)
            .filter(|course| matches!(course.record.status, Status::Active | Status::Inactive));
        course.ok_or_else(|| "it has ended, or is ending; submit it again".to_owned())
    }

    fn submit(&mut self, id: TopologyId, spec: Spec, is_active: bool) -> Result<(), String> {
        spec.check()?;
        match self.courses.iter().find(|(_, course)| course.record.spec.name == spec.name) {
            Some((&same, _)) if same == id => return Ok(()),
            Some((&old, course)) if course.record.status.is_over() && !course.record.spec.is_attached => {
                self.remove(old)
            }
            Some(_) => {
                return Err(format!("{:?} is running already; kill it, or choose another name with --name", spec.name));
            }
            None => {}
        }
        let deployment = Arc::new(Deployment { layout: Layout::of_run(id), ..Deployment::default() });
        let (state_folder, last_worker, has_started, is_stranded, moves_within, evens_out, drain) = Default::default();
        let (status, submitted_millis) = (if is_active { Status::Active } else { Status::Inactive }, self.millis());
        let record = Record {
            spec,
            submitted_millis,
            status,
            deployment,
            state_folder,
            last_worker,
            has_started,
            is_stranded,
            moves_within,
            evens_out,
            drain,
        };
        self.add(id, record).edit();
        self.must_plan = true;
        Ok(())
    }

    fn rebalance(
        &mut self,
        id: TopologyId,
        wait_secs: Option<f64>,
        workers: Option<usize>,
        executors: &[(String, usize)],
    ) -> Result<(), String> {
        let mut spec = self.running(id)?.record.spec.clone();
        spec.demand.workers = workers.or(spec.demand.workers);
        executors.iter().try_for_each(|(component, count)| spec.resize(component, *count))?;
        self.replace(id, spec, wait_secs)
    }

    fn replace(&mut self, id: TopologyId, spec: Spec, wait_secs: Option<f64>) -> Result<(), String> {
        // A leader that has not heard all nodes yet cannot tell.
        let plan = self.awaited.0.is_empty().then(|| self.plan(id, &spec, true, false)).transpose();
        let plan = plan.map_err(|cause| format!("nothing has changed, since it would not fit: {cause}"))?;
        let (now, course) = (self.now, self.running(id)?);
        let has_moves = plan.is_none_or(|plan| plan.layout.version != course.record.deployment.layout.version);
        if has_moves && course.record.moves_within.is_none() {
            (course.record.moves_within, course.since) = (Some(wait_secs.unwrap_or(spec.patience_secs)), now);
        }
        (course.edit().spec, course.record.evens_out) = (spec, course.record.moves_within.is_some());
        self.must_plan = true;
        Ok(())
    }

    fn replace_worker(
        &mut self,
        id: TopologyId,
        worker: WorkerId,
        how: Renewal,
        shuns_node: bool,
    ) -> Result<(), String> {
        let (now, until, has_heard_all) = (self.now, self.now + BAN_TIMEOUTS * self.timeout, self.awaited.0.is_empty());
        let course = self.running(id)?;
        let Some(member) = course.record.deployment.member(worker).filter(|member| !member.is_leaving) else {
            return Ok(());
        };
        let is_pausing = course.record.moves_within.is_some() && how == Renewal::Drained;
        if is_pausing && course.replaced == Some((worker, how)) {
            return Ok(());
        }
        if is_pausing || !(has_heard_all && course.record.deployment.is_settled()) {
            return Err("its tasks are on the move; try again later".to_owned());
        }
        let (before, spec) =
            ((course.replaced.replace((worker, how)), course.shunned.clone()), course.record.spec.clone());
        course.shunned.extend(shuns_node.then(|| (member.node.clone(), until)));
        let (plan, course) = (self.plan(id, &spec, false, true), self.running(id)?);
        match plan {
            Err(cause) => {
                (course.replaced, course.shunned) = before;
                return Err(format!("its tasks have nowhere to go: {cause}"));
            }
            Ok(deployment) if how == Renewal::AtOnce => course.deploy(deployment, now),
            Ok(_) => (course.edit().moves_within, course.since) = (Some(spec.patience_secs), now),
        }
        self.must_plan = true;
        Ok(())
    }

    fn set(&mut self, id: TopologyId, knob: &Knob) -> Result<(), String> {
        let mut spec = self.running(id)?.record.spec.clone();
        spec.outline.config.apply(knob);
        spec.outline.config.validate().map_err(|error| error.to_string())?;
        if spec.outline.config.max_spout_pending.is_some_and(|cap| (cap.get() as u64) < spec.pending_min) {
            return Err(format!("a window would never fill; give at least {}", spec.pending_min));
        }
        let threads = spec.outline.config.threads.map(usize::from);
        // Threads are given out with the tasks, whose number may depend on them.
        if std::mem::replace(&mut spec.demand.threads, threads) != threads {
            return self.replace(id, spec, None);
        }
        self.running(id).map(|course| course.edit().spec = spec)
    }

    fn drain(&mut self, node: String, is_drained: bool) -> Result<(), String> {
        let known = || self.nodes.keys().chain(&self.drained).chain(&self.awaited.0);
        if !known().any(|name| *name == node) {
            return Err(format!("no node {node:?}; {}", suggestion(&node, known())));
        }
        self.drained.retain(|name| *name != node);
        self.drained.extend(is_drained.then_some(node));
        self.changes.push(Change::Drained(self.drained.clone()));
        self.must_plan = true;
        Ok(())
    }

    fn view(&self) -> ClusterView {
        let mut nodes = Vec::from_iter(self.nodes.iter().map(|(name, Heard { info, vitals, .. })| NodeView {
            vitals: vitals.clone(),
            info: info.clone(),
            is_drained: self.drained.contains(name),
            workers_used: 0,
            memory_used_mb: 0.0,
            cpu_used_percent: 0.0,
            slots_used: [0; 3],
            uptime_secs: self.millis().saturating_sub(info.started_millis) as f64 / 1e3,
        }));
        for member in self.courses.values().flat_map(|course| &course.record.deployment.members) {
            if let Ok(at) = nodes.binary_search_by_key(&&member.node, |node| &node.info.resources.name) {
                nodes[at].workers_used += 1;
                nodes[at].memory_used_mb += member.memory_mb;
                nodes[at].cpu_used_percent += member.cpu_percent;
                nodes[at].slots_used.iter_mut().zip(member.slots).for_each(|(most, slots)| *most = slots.max(*most));
            }
        }
        let mut topologies =
            Vec::from_iter(self.courses.iter().map(|(&id, course)| course.view(id, self.millis(), false, false)));
        topologies.sort_by(|a, b| a.name.cmp(&b.name));
        ClusterView { topologies, nodes, nimbuses: Vec::new() }
    }
}
