//! From the class names in a topology to code.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{BatchBolt, Component, Context, Error, Result, Spout, suggestion};

pub(crate) type Factory<T> = Arc<dyn Fn(&Context) -> Result<Box<T>> + Send + Sync>;

/// The spouts and bolts that topologies may name. A factory runs once for each task, and again on each restart.
#[derive(Clone, Default)]
pub struct Registry {
    spouts: BTreeMap<String, Factory<dyn Spout>>,
    bolts: BTreeMap<String, Factory<dyn BatchBolt>>,
}

impl Registry {
    /// Registers a spout, replacing any of the same class.
    pub fn spout<S: Spout + 'static>(
        &mut self,
        class: &str,
        factory: impl Fn(&Context) -> Result<S> + Send + Sync + 'static,
    ) -> &mut Self {
        self.spouts.insert(class.to_owned(), Arc::new(move |context| Ok(Box::new(factory(context)?))));
        self
    }

    /// Registers a bolt that works on batches, replacing any of the same class.
    pub fn batch_bolt<B: BatchBolt + 'static>(
        &mut self,
        class: &str,
        factory: impl Fn(&Context) -> Result<B> + Send + Sync + 'static,
    ) -> &mut Self {
        self.bolts.insert(class.to_owned(), Arc::new(move |context| Ok(Box::new(factory(context)?))));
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

    /// Puts a wrapper around every bolt registered so far, to trace it or to inject faults.
    pub fn wrap_bolts<B: BatchBolt + 'static>(
        &mut self,
        wrap: impl Fn(&Context, Box<dyn BatchBolt>) -> B + Clone + Send + Sync + 'static,
    ) -> &mut Self {
        for (class, inner) in self.bolts.clone() {
            let wrap = wrap.clone();
            self.batch_bolt(&class, move |context| Ok(wrap(context, inner(context)?)));
        }
        self
    }

    pub(crate) fn spout_factory(&self, component: &Component) -> Result<Factory<dyn Spout>, Error> {
        find(&self.spouts, component, "spout")
    }

    pub(crate) fn bolt_factory(&self, component: &Component) -> Result<Factory<dyn BatchBolt>, Error> {
        find(&self.bolts, component, "bolt")
    }
}

fn find<F: Clone>(factories: &BTreeMap<String, F>, component: &Component, kind: &str) -> Result<F, Error> {
    let Component { id, class, .. } = component;
    factories.get(class).cloned().ok_or_else(|| {
        let hint = suggestion(class, factories.keys());
        Error::Invalid(format!("component {id:?}: no {kind} class {class:?} is registered; {hint}"))
    })
}
