//! What a bolt emits and settles its input through.

use std::fmt::Display;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Address, Emitter, Stream};
use crate::acking::{Anchor, Lineage, Reports, Root};
use crate::route::Parents;
use crate::transport::Message;
use crate::{Batch, Failure, Held, TaskId, Values};

/// The trees that a bolt's emits join.
#[derive(Default)]
struct Anchoring {
    roots: SmallVec<Root, 4>,
    token: u64,
}

/// The input being executed. Its trees are looked up only if it emits, fails or is held.
#[derive(Default)]
struct Input {
    lineage: Option<Arc<Lineage>>,
    /// Its place in its message.
    position: usize,
    /// The span that `trees` are of, and the position at which they are out of date.
    span: usize,
    valid_until: usize,
    trees: Anchoring,
}

impl Input {
    #[inline(always)]
    fn trees(&mut self, last_token: &mut u64) -> &Anchoring {
        if self.position >= self.valid_until {
            self.look_up(last_token);
        }
        &self.trees
    }

    #[inline]
    fn look_up(&mut self, last_token: &mut u64) {
        let Some(lineage) = &self.lineage else { return };
        while lineage.end_of(self.span) <= self.position {
            self.span += 1;
        }
        self.valid_until = lineage.end_of(self.span);
        self.trees.set(lineage.anchors[lineage.anchor_range(self.span)].iter().map(|anchor| anchor.root), last_token);
    }
}

impl Anchoring {
    /// Tokens are drawn from `last_token`, and never repeat.
    #[inline(always)]
    fn set(&mut self, roots: impl IntoIterator<Item = Root>, last_token: &mut u64) {
        self.roots.clear();
        for root in roots {
            self.roots.push(root);
        }
        if self.roots.len() > 1 {
            self.roots.sort_unstable();
            self.roots.dedup();
        }
        *last_token += 1;
        self.token = if self.roots.is_empty() { 0 } else { *last_token };
    }

    #[inline(always)]
    fn parents(&self) -> Parents<'_> {
        Parents { roots: &self.roots, token: self.token }
    }
}

/// What a bolt emits and settles its input through. An emit may wait for room, without holding up other tasks.
///
/// An emit panics if it does not fit its stream's fields or grouping.
pub struct Output {
    /// The tracked inputs that it has taken over and not settled.
    open_holds: u64,
    pub(crate) emitter: Emitter,
    component: Arc<str>,
    reports: Reports,
    /// Acks wait here instead if they must follow a checkpoint.
    pub(crate) withheld: Option<Reports>,
    input: Input,
    /// The input's tuples, unless the bolt has taken them over.
    unsettled: u64,
    /// What [`Emit::anchored`] chose.
    chosen: Anchoring,
    spare: Input,
    last_token: u64,
}

/// An emit that is being addressed. It is sent by [`Emit::emit`] or [`Emit::emit_batch`].
#[must_use = "nothing is sent without emit"]
pub struct Emit<'a> {
    out: &'a mut Output,
    to: Address,
    to_chosen: bool,
}

impl Emit<'_> {
    /// Sends it to this task, which takes the stream by a direct grouping. For any other task it is dropped.
    pub fn task(mut self, task: TaskId) -> Self {
        self.to.direct = Some(task);
        self
    }

    /// Anchors it to these inputs in place of the one being executed. With none, it is not tracked.
    pub fn anchored<'h>(mut self, inputs: impl IntoIterator<Item = &'h Held>) -> Self {
        self.out.chosen.set(inputs.into_iter().flat_map(Held::roots), &mut self.out.last_token);
        self.to_chosen = true;
        self
    }

    #[inline(always)]
    fn send(self, send: impl FnOnce(&mut Emitter, Parents, &mut Reports)) {
        let Output { emitter, reports, input, chosen, last_token, .. } = self.out;
        let parents = match (emitter.is_heard(self.to), self.to_chosen) {
            (false, _) => Parents::NONE,
            (true, true) => chosen.parents(),
            (true, false) => input.trees(last_token).parents(),
        };
        send(emitter, parents, reports);
    }

    /// Emits one tuple.
    #[inline(always)]
    pub fn emit(self, values: impl Values) {
        let to = self.to;
        self.send(
            #[inline(always)]
            |emitter, parents, reports| {
                values.with(
                    #[inline(always)]
                    |values| emitter.emit(to, values, parents, |anchor| reports.about(anchor.root).xor(anchor)),
                )
            },
        );
    }

    /// As [`Emit::emit`], and returns the tasks that get it. It is not for a direct grouping.
    pub fn emit_and_tell(self, values: impl Values) -> Vec<TaskId> {
        let (to, mut tasks) = (self.to, Vec::new());
        self.send(|emitter, parents, reports| {
            tasks = values.with(|values| {
                emitter.emit_and_tell(to, values, parents, |anchor| reports.about(anchor.root).xor(anchor))
            })
        });
        tasks
    }

    /// Emits a batch, with one column for each field.
    pub fn emit_batch(self, batch: &Batch) {
        let to = self.to;
        self.send(|emitter, parents, reports| {
            emitter.emit_batch(to, batch, parents, |anchor| reports.about(anchor.root).xor(anchor))
        });
    }
}

impl Output {
    pub(crate) fn new(emitter: Emitter, component: &str, withholds_acks: bool) -> Self {
        let (reports, input, unsettled, chosen, spare, last_token) = Default::default();
        let withheld = withholds_acks.then(Reports::default);
        Self {
            open_holds: 0,
            emitter,
            component: component.into(),
            reports,
            withheld,
            input,
            unsettled,
            chosen,
            spare,
            last_token,
        }
    }

    /// Emits a tuple to the default stream, anchored to the input being executed.
    #[inline(always)]
    pub fn emit(&mut self, values: impl Values) {
        self.to(self.emitter.default).emit(values);
    }

    /// Begins an emit to `stream`.
    #[inline(always)]
    pub fn to(&mut self, stream: Stream) -> Emit<'_> {
        Emit { out: self, to: Address { stream, direct: None }, to_chosen: false }
    }

    /// Begins an emit to the default stream. See [`Emit::anchored`].
    pub fn anchored<'h>(&mut self, inputs: impl IntoIterator<Item = &'h Held>) -> Emit<'_> {
        self.to(self.emitter.default).anchored(inputs)
    }

    /// Begins an emit to the default stream. See [`Emit::task`].
    pub fn task(&mut self, task: TaskId) -> Emit<'_> {
        self.to(self.emitter.default).task(task)
    }

    /// Takes over the input being executed, so that returning does not ack it.
    pub fn hold(&mut self) -> Held {
        let task = self.emitter.sender.task;
        let anchors = self.input.trees(&mut self.last_token).roots.iter().map(|&root| {
            let (anchor, report) = (Anchor::random(root, &mut self.emitter.sender.edges), self.reports.about(root));
            report.xor(anchor);
            report.holds.push((root, task, 1));
            anchor
        });
        let held = Held { anchors: anchors.collect(), tuples: std::mem::take(&mut self.unsettled), task };
        self.open_holds += u64::from(held.is_tracked());
        held
    }

    fn close_hold(&mut self, held: &Held) {
        self.open_holds =
            self.open_holds.saturating_sub((held.is_tracked() && held.task == self.emitter.sender.task).into());
    }

    /// Reports held input as processed.
    pub fn ack(&mut self, input: Held) {
        self.close_hold(&input);
        self.emitter.counts.acked += input.tuples;
        self.release(&input.anchors);
        input.roots().for_each(|root| self.reports.about(root).holds.push((root, input.task, -1)));
    }

    /// Fails every tree that held input belongs to.
    pub fn fail(&mut self, mut input: Held, reason: impl Display) {
        self.fail_in_place(&mut input, &reason);
    }

    /// Leaves `input` empty, so that settling it again does nothing.
    pub(crate) fn fail_in_place(&mut self, input: &mut Held, reason: &dyn Display) {
        let input = std::mem::take(input);
        self.close_hold(&input);
        self.emitter.counts.failed += input.tuples;
        let failure = self.failure(reason);
        input.roots().for_each(|root| self.reports.about(root).failures.push((root, failure.clone())));
    }

    /// Starts the timeout of the input being executed anew. Call it now and then during long work.
    pub fn reset_timeout(&mut self) {
        self.input
            .trees(&mut self.last_token)
            .roots
            .iter()
            .for_each(|&root| self.reports.about(root).resets.push(root));
        self.send_reports();
    }

    /// Starts the timeout of held input anew.
    pub fn reset_timeout_of(&mut self, input: &Held) {
        input.roots().for_each(|root| self.reports.about(root).resets.push(root));
        self.send_reports();
    }

    /// Sends what has been emitted and acked so far, which otherwise happens between calls. It helps before a long wait.
    pub fn flush(&mut self) {
        self.emitter.flush();
        self.send_reports();
    }

    fn failure(&self, reason: impl Display) -> Failure {
        Failure::Failed { component: self.component.clone(), reason: reason.to_string().into() }
    }

    /// Makes what is emitted next join these trees.
    #[inline(always)]
    pub(crate) fn anchor_to(&mut self, roots: impl IntoIterator<Item = Root>) {
        self.input.valid_until = usize::MAX;
        self.input.trees.set(roots, &mut self.last_token);
    }

    /// Returns what [`Output::end_message`] needs.
    pub(crate) fn begin_message(&mut self, message: &Message) -> usize {
        let Input { lineage, span, valid_until, .. } = &mut self.input;
        (*lineage, *span, *valid_until) =
            (Some(message.lineage.clone()), message.lineage.span_of(message.rows_done), 0);
        message.anchors_done()
    }

    /// Acks the spans that are done now. A tree that has failed takes no notice.
    pub(crate) fn end_message(&mut self, message: &Message, anchors_done_before: usize) {
        self.release(&message.lineage.anchors[anchors_done_before..message.anchors_done()]);
        self.input.lineage = None;
        self.anchor_to([]);
    }

    /// Runs `call` with its emits anchored to `roots`, in the middle of some other input.
    pub(crate) fn with_anchors<R>(
        &mut self,
        roots: impl IntoIterator<Item = Root>,
        call: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let outer = std::mem::replace(&mut self.input, std::mem::take(&mut self.spare));
        self.anchor_to(roots);
        let result = call(self);
        self.spare = std::mem::replace(&mut self.input, outer);
        result
    }

    /// Whether any of its input so far was tracked.
    pub(crate) fn has_heard_of_trees(&mut self) -> bool {
        self.reports.all().next().is_some()
    }

    #[inline(always)]
    pub(crate) fn begin_input(&mut self, position: usize, tuples: u64) {
        self.input.position = position;
        self.emitter.counts.executed += tuples;
        self.unsettled = tuples;
    }

    /// Counts the input as acked, unless it was taken over. Its edges are released with the rest of its span.
    #[inline(always)]
    pub(crate) fn input_succeeded(&mut self) {
        self.emitter.counts.acked += std::mem::take(&mut self.unsettled);
    }

    #[cold]
    pub(crate) fn input_failed(&mut self, reason: &dyn Display) {
        self.emitter.counts.failed += std::mem::take(&mut self.unsettled);
        let failure = self.failure(reason);
        self.input
            .trees(&mut self.last_token)
            .roots
            .iter()
            .for_each(|&root| self.reports.about(root).failures.push((root, failure.clone())));
    }

    fn release(&mut self, anchors: &[Anchor]) {
        let reports = self.withheld.as_mut().unwrap_or(&mut self.reports);
        for &anchor in anchors {
            reports.about(anchor.root).xor(anchor);
        }
    }

    /// The bolt is gone, and with it whatever it held. Those trees need not wait for their timeout.
    pub(crate) fn fail_everything_held(&mut self, reason: &dyn Display) {
        // The news could reach a spout together with that of the next bolt's holds, and fail those.
        if std::mem::take(&mut self.open_holds) == 0 {
            return;
        }
        let crash = (self.emitter.sender.task, self.failure(reason));
        self.reports.all().for_each(|report| report.crashes.push(crash.clone()));
    }

    pub(crate) fn send_reports(&mut self) {
        self.reports.send(&*self.emitter.sender.transport);
    }
}
