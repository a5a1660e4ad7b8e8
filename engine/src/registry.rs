//! From the class names in a topology to code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::operator::{Joining, Keyed, Offloading, Operator, PerBatch, PerTuple, Windowing};
use crate::{
    AsyncBolt, BatchBolt, Bolt, Component, Context, CustomGrouping, Error, Grouping, JoinBolt, KeyedBolt, Kind, Result,
    Spout, Subscription, Topology, WindowedBolt, suggestion,
};

pub(crate) type Factory<T> = Arc<dyn Fn(&Context) -> Result<Box<T>> + Send + Sync>;
type Description = Arc<dyn Fn(&mut Component) -> Result<(), String> + Send + Sync>;
type GroupingFactory = Arc<dyn Fn(&serde_json::Value) -> Box<dyn CustomGrouping> + Send + Sync>;

#[derive(Clone)]
enum BoltClass {
    Batch(Factory<dyn BatchBolt>),
    Plain(Factory<dyn Operator>),
    Keyed(Factory<dyn Operator>),
    Windowed(Factory<dyn Operator>),
    Join(Factory<dyn Operator>),
}

/// The code that topologies may name. A factory runs once for each task, and again on each restart. Registering a
/// class again replaces it.
#[derive(Clone, Default)]
pub struct Registry {
    spouts: BTreeMap<String, Factory<dyn Spout>>,
    bolts: BTreeMap<String, BoltClass>,
    groupings: BTreeMap<String, GroupingFactory>,
    descriptions: BTreeMap<String, Description>,
}

/// A function that makes a `T` for a task.
pub trait Make<T>: Fn(&Context) -> Result<T> + Send + Sync + 'static {}

impl<T, F: Fn(&Context) -> Result<T> + Send + Sync + 'static> Make<T> for F {}

impl Registry {
    /// Registers a spout.
    pub fn spout<S: Spout + 'static>(&mut self, class: &str, make: impl Make<S>) -> &mut Self {
        self.spouts.insert(class.to_owned(), Arc::new(move |context| Ok(Box::new(make(context)?))));
        self
    }

    fn add_bolt(&mut self, class: &str, bolt: BoltClass) -> &mut Self {
        self.bolts.insert(class.to_owned(), bolt);
        self
    }

    /// Registers a bolt that works on one tuple at a time.
    pub fn bolt<B: Bolt + 'static>(&mut self, class: &str, make: impl Make<B>) -> &mut Self {
        self.add_bolt(class, BoltClass::Plain(Arc::new(move |context| Ok(Box::new(PerTuple(make(context)?))))))
    }

    /// Registers a bolt whose work goes on elsewhere.
    pub fn async_bolt<B: AsyncBolt + 'static>(&mut self, class: &str, make: impl Make<B>) -> &mut Self {
        self.add_bolt(class, BoltClass::Plain(Arc::new(move |context| Ok(Box::new(Offloading::new(make(context)?))))))
    }

    /// Registers a bolt that works on batches.
    pub fn batch_bolt<B: BatchBolt + 'static>(&mut self, class: &str, make: impl Make<B>) -> &mut Self {
        self.add_bolt(class, BoltClass::Batch(Arc::new(move |context| Ok(Box::new(make(context)?)))))
    }

    /// Registers a bolt with keyed state.
    pub fn keyed_bolt<B: KeyedBolt + 'static>(&mut self, class: &str, make: impl Make<B>) -> &mut Self {
        self.add_bolt(
            class,
            BoltClass::Keyed(Arc::new(move |context| Ok(Box::new(Keyed::new(make(context)?, context))))),
        )
    }

    /// Registers a bolt that works on windows.
    pub fn windowed_bolt<B: WindowedBolt + 'static>(&mut self, class: &str, make: impl Make<B>) -> &mut Self {
        self.add_bolt(
            class,
            BoltClass::Windowed(Arc::new(move |context| Ok(Box::new(Windowing::new(make(context)?, context)?)))),
        )
    }

    /// Registers a bolt that waits for all of its inputs.
    pub fn join_bolt<B: JoinBolt + 'static>(&mut self, class: &str, make: impl Make<B>) -> &mut Self {
        self.add_bolt(
            class,
            BoltClass::Join(Arc::new(move |context| Ok(Box::new(Joining::new(make(context)?, context))))),
        )
    }

    /// Registers a grouping for [`Grouping::Custom`]. It is made from that grouping's arguments.
    pub fn grouping<G: CustomGrouping + 'static>(
        &mut self,
        class: &str,
        make: impl Fn(&serde_json::Value) -> G + Send + Sync + 'static,
    ) -> &mut Self {
        self.groupings.insert(class.to_owned(), Arc::new(move |args| Box::new(make(args))));
        self
    }

    /// Says what a class emits by default, so that a topology file need not.
    pub fn emits<const N: usize>(&mut self, class: &str, fields: [&'static str; N]) -> &mut Self {
        self.describe(class, move |component| {
            component.fields(fields);
            Ok(())
        })
    }

    /// As [`Registry::emits`], with a function that checks a component's arguments and declares its streams.
    pub fn describe(
        &mut self,
        class: &str,
        describe: impl Fn(&mut Component) -> Result<(), String> + Send + Sync + 'static,
    ) -> &mut Self {
        self.descriptions.insert(class.to_owned(), Arc::new(describe));
        self
    }

    /// Applies the description of the component's class, if that has one.
    pub fn complete(&self, component: &mut Component) -> Result<(), String> {
        self.descriptions.get(&component.class).map_or(Ok(()), |describe| describe(component))
    }

    /// The names of its spouts, or of its bolts.
    pub fn classes(&self, kind: Kind) -> Vec<&str> {
        match kind {
            Kind::Spout => self.spouts.keys().map(String::as_str).collect(),
            Kind::Bolt => self.bolts.keys().map(String::as_str).collect(),
        }
    }

    /// Whether it has a grouping of this class.
    pub fn has_grouping(&self, class: &str) -> bool {
        self.groupings.contains_key(class)
    }

    /// Whether it has any.
    pub fn has_groupings(&self) -> bool {
        !self.groupings.is_empty()
    }

    /// Registers all that `other` has.
    pub fn extend(&mut self, other: Self) -> &mut Self {
        self.spouts.extend(other.spouts);
        self.bolts.extend(other.bolts);
        self.groupings.extend(other.groupings);
        self.descriptions.extend(other.descriptions);
        self
    }

    /// Puts a wrapper around every spout registered so far, to trace it or to inject faults.
    pub fn wrap_spouts<S: Spout + 'static>(
        &mut self,
        wrap: impl Fn(&Context, Box<dyn Spout>) -> S + Clone + Send + Sync + 'static,
    ) -> &mut Self {
        for (class, inner) in self.spouts.clone() {
            let wrap = wrap.clone();
            self.spout(&class, move |context| Ok(wrap(context, inner(context)?)));
        }
        self
    }

    /// As [`Registry::wrap_spouts`], for the bolts that work on batches.
    pub fn wrap_batch_bolts<B: BatchBolt + 'static>(
        &mut self,
        wrap: impl Fn(&Context, Box<dyn BatchBolt>) -> B + Clone + Send + Sync + 'static,
    ) -> &mut Self {
        for (class, bolt) in self.bolts.clone() {
            if let (BoltClass::Batch(inner), wrap) = (bolt, wrap.clone()) {
                self.batch_bolt(&class, move |context| Ok(wrap(context, inner(context)?)));
            }
        }
        self
    }

    pub(crate) fn spout_factory(&self, component: &Component) -> Result<Factory<dyn Spout>, Error> {
        find(&self.spouts, component, &component.class, "spout")
    }

    pub(crate) fn bolt_factory(&self, component: &Component) -> Result<Factory<dyn Operator>, Error> {
        let class = find(&self.bolts, component, &component.class, "bolt")?;
        let invalid = |problem| Err(Error::Invalid(format!("component {:?}: {problem}", component.id)));
        let key_lengths = component
            .inputs
            .iter()
            .map(|input| if let Grouping::Fields(key) = &input.grouping { key.len() } else { 0 });
        let (shortest, longest) = (key_lengths.clone().min(), key_lengths.max());
        match (class, &component.window) {
            (BoltClass::Windowed(factory), Some(_)) => Ok(factory),
            (BoltClass::Windowed(_), None) => invalid("its class works on windows; give it one"),
            (_, Some(_)) => invalid("it has a window, but its class does not work on windows; remove the window"),
            (BoltClass::Keyed(_), _) if shortest == Some(0) || shortest != longest => {
                invalid("its class keeps state by key; group each of its inputs by the same number of fields")
            }
            (BoltClass::Plain(factory) | BoltClass::Keyed(factory) | BoltClass::Join(factory), _) => Ok(factory),
            (BoltClass::Batch(factory), _) => Ok(Arc::new(move |context| Ok(Box::new(PerBatch(factory(context)?))))),
        }
    }

    /// Whether the engine keeps the component's state, by key.
    pub fn is_keyed(&self, component: &Component) -> bool {
        component.kind == Kind::Bolt && matches!(self.bolts.get(&component.class), Some(BoltClass::Keyed(_)))
    }

    /// Whether it is a [`JoinBolt`].
    pub fn is_join(&self, component: &Component) -> bool {
        component.kind == Kind::Bolt && matches!(self.bolts.get(&component.class), Some(BoltClass::Join(_)))
    }

    /// Whether the number of the component's tasks can change while it runs.
    pub fn is_elastic(&self, component: &Component) -> bool {
        let is_plain = component.kind == Kind::Bolt
            && matches!(self.bolts.get(&component.class), Some(BoltClass::Plain(_) | BoltClass::Batch(_)));
        let is_stateless = is_plain && !component.inputs.iter().any(|input| input.grouping.partitions());
        component.tasks.is_none() && (component.elastic || is_stateless || self.is_keyed(component))
    }

    /// Whether windows or joins get what `component` emits, at any remove. They depend on its order.
    fn feeds_order(&self, component: &Component, topology: &Topology) -> bool {
        let (mut open, mut seen) = (vec![component], BTreeSet::new());
        while let Some(from) = open.pop() {
            let fed = topology.components.iter().filter(|it| it.inputs.iter().any(|input| input.from == from.id));
            for next in fed.filter(|it| seen.insert(&it.id)) {
                if next.window.is_some() || self.is_join(next) {
                    return true;
                }
                open.push(next);
            }
        }
        false
    }

    /// Whether its place in `topology` lets the number of its executors change without changing the results. Another task of
    /// any other spout would repeat the input, and one of any other bolt would get a copy, nothing, or a part of a total.
    pub fn is_sizable(&self, component: &Component, topology: &Topology) -> bool {
        let is_even = |input: &Subscription| {
            matches!(
                input.grouping,
                Grouping::Shuffle | Grouping::LocalOrShuffle | Grouping::None | Grouping::Fields(_)
            )
        };
        let reports_at_ticks = component.tick_secs.or(topology.config.tick_secs).is_some() && !self.is_keyed(component);
        let is_free = match component.kind {
            Kind::Spout => self.is_elastic(component),
            Kind::Bolt => {
                component.window.is_none()
                    && !self.is_join(component)
                    && !reports_at_ticks
                    && component.inputs.iter().all(is_even)
            }
        };
        component.tasks.is_some() || (is_free && !self.feeds_order(component, topology))
    }

    /// Checks that every class in `topology` is registered, and fits its place.
    pub fn check(&self, topology: &Topology) -> Result<(), Error> {
        topology.components.iter().try_for_each(|component| {
            component.inputs.iter().try_for_each(|input| self.custom_grouping(component, &input.grouping).map(drop))?;
            if component.kind == Kind::Spout {
                self.spout_factory(component).map(drop)
            } else {
                self.bolt_factory(component).map(drop)
            }
        })
    }

    /// The code of a subscription of `subscriber`, if its grouping is a custom one.
    pub(crate) fn custom_grouping(
        &self,
        subscriber: &Component,
        grouping: &Grouping,
    ) -> Result<Option<Box<dyn CustomGrouping>>, Error> {
        let Grouping::Custom { class, args } = grouping else { return Ok(None) };
        Ok(Some(find(&self.groupings, subscriber, class, "grouping")?(args)))
    }
}

fn find<F: Clone>(factories: &BTreeMap<String, F>, component: &Component, class: &str, kind: &str) -> Result<F, Error> {
    factories.get(class).cloned().ok_or_else(|| {
        let (id, hint) = (&component.id, suggestion(class, factories.keys()));
        Error::Invalid(format!("component {id:?}: no {kind} class {class:?} is registered; {hint}"))
    })
}
