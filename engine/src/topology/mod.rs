//! A topology as serialisable data, and the methods that build one.

mod graph;
mod window;

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::graph::{Edge, Graph};
pub use self::window::{EventTime, Extent, WindowSpec};
use crate::{Config, Error, suggestion};

/// The stream that a component emits to unless it names another.
pub const DEFAULT_STREAM: &str = "default";

/// Components and their wiring.
///
/// ```
/// use gale_engine::{Grouping, Topology};
///
/// let mut topology = Topology::new("sums");
/// topology.spout("numbers", "NumberSpout").fields(["key", "value"]);
/// topology.bolt("sum", "SumBolt").parallelism(4).input("numbers", Grouping::fields(["key"]));
/// assert!(topology.validate().is_ok());
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// What the topology is called.
    pub name: String,
    /// Its settings.
    pub config: Config,
    /// Its spouts and bolts.
    pub components: Vec<Component>,
}

/// Whether a component is a source or a consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A source of tuples.
    Spout,
    /// A consumer of tuples, which may emit more.
    Bolt,
}

/// One spout or bolt of a topology.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// Its name in this topology.
    pub id: String,
    /// Spout or bolt.
    pub kind: Kind,
    /// The name of its code in the [`Registry`](crate::Registry).
    pub class: String,
    /// What its code is constructed with.
    pub args: serde_json::Value,
    /// Its executors: how many of its tasks may run at once.
    pub parallelism: usize,
    /// A fixed number of tasks. Without it, there is one for each executor at the start.
    pub tasks: Option<usize>,
    /// The most executors that tuning may give it.
    pub parallelism_max: Option<usize>,
    /// See [`Component::elastic`].
    pub elastic: bool,
    /// What each executor asks a scheduler for.
    pub resources: Option<Resources>,
    /// A spout's own cap on pending trees, in place of the topology's.
    pub max_pending: Option<NonZeroUsize>,
    /// Seconds between a bolt's ticks.
    pub tick_secs: Option<f64>,
    /// For a [`WindowedBolt`](crate::WindowedBolt).
    pub window: Option<WindowSpec>,
    /// The streams that it emits.
    pub streams: Vec<StreamSchema>,
    /// The streams that it consumes.
    pub inputs: Vec<Subscription>,
}

/// What one executor needs. A run in one process does not enforce it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    /// 100 is one core.
    pub cpu_percent: f64,
    /// In megabytes.
    pub memory_mb: f64,
}

/// A stream's name and fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StreamSchema {
    /// Unique within its component.
    pub name: String,
    /// The names of its tuples' values, in order.
    pub fields: Vec<String>,
}

/// One input of a bolt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    /// The component that emits it.
    pub from: String,
    /// Which of that component's streams.
    pub stream: String,
    /// How tuples are shared among the bolt's tasks.
    pub grouping: Grouping,
    /// See [`Component::weight`].
    pub weight: usize,
}

/// How a stream is shared among the tasks of a bolt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    /// In turn, passing over tasks that are busy.
    Shuffle,
    /// As [`Grouping::Shuffle`], among the tasks in this process if there are any.
    LocalOrShuffle,
    /// Tuples that agree in these fields go to one task.
    Fields(Vec<String>),
    /// Tuples that agree in these fields go to one of two tasks, whichever has had fewer. It evens out hot keys.
    PartialKey(Vec<String>),
    /// Every task gets every tuple.
    All,
    /// The first task gets every tuple.
    Global,
    /// Each tuple goes to a random task.
    None,
    /// The emitter names the task.
    Direct,
    /// A tuple goes to the task with the index of the spout task whose tree it is in. A cluster keeps those two in one
    /// worker, so results return to where their input was read.
    Origin,
    /// A [`CustomGrouping`](crate::CustomGrouping) chooses.
    Custom {
        /// The name of its code in the [`Registry`](crate::Registry).
        class: String,
        /// What its code is constructed with.
        args: serde_json::Value,
    },
}

fn strings(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl std::fmt::Display for Grouping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match self {
            Self::Fields(fields) => format!("fields {}", fields.join(", ")),
            Self::PartialKey(fields) => format!("partial key {}", fields.join(", ")),
            Self::LocalOrShuffle => "local or shuffle".to_owned(),
            Self::Custom { class, .. } => class.clone(),
            plain => format!("{plain:?}").to_lowercase(),
        })
    }
}

impl Grouping {
    /// See [`Grouping::Fields`].
    pub fn fields(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Fields(strings(names))
    }

    /// See [`Grouping::PartialKey`].
    pub fn partial_key(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::PartialKey(strings(names))
    }

    /// See [`Grouping::Custom`]. It has no arguments.
    pub fn custom(class: &str) -> Self {
        Self::Custom { class: class.to_owned(), args: Default::default() }
    }

    /// Whether a task can count on getting certain tuples, and so may have state that depends on it.
    pub(crate) fn partitions(&self) -> bool {
        !matches!(self, Self::Shuffle | Self::LocalOrShuffle | Self::None | Self::Global | Self::Origin)
            && *self != Self::Fields(Vec::new())
    }
}

impl Topology {
    /// An empty topology with default settings.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), config: Config::default(), components: Vec::new() }
    }

    /// Adds a spout with one task.
    pub fn spout(&mut self, id: impl Into<String>, class: impl Into<String>) -> &mut Component {
        self.add(Kind::Spout, id.into(), class.into())
    }

    /// Adds a bolt with one task.
    pub fn bolt(&mut self, id: impl Into<String>, class: impl Into<String>) -> &mut Component {
        self.add(Kind::Bolt, id.into(), class.into())
    }

    fn add(&mut self, kind: Kind, id: String, class: String) -> &mut Component {
        let (args, tasks, elastic, resources, max_pending, tick_secs, window, streams, inputs) = Default::default();
        self.components.push(Component {
            id,
            kind,
            class,
            args,
            parallelism: 1,
            parallelism_max: None,
            tasks,
            elastic,
            resources,
            max_pending,
            tick_secs,
            window,
            streams,
            inputs,
        });
        self.components.last_mut().expect("just pushed")
    }

    /// The component called `id`, or an error that suggests the nearest.
    pub fn component_mut(&mut self, id: &str) -> Result<&mut Component, Error> {
        let index = self.position(id).map_err(Error::Invalid)?;
        Ok(&mut self.components[index])
    }

    pub(crate) fn position(&self, id: &str) -> Result<usize, String> {
        let ids = || self.components.iter().map(|component| &component.id);
        ids().position(|known| known == id).ok_or_else(|| format!("no component {id:?}; {}", suggestion(id, ids())))
    }

    /// Checks names, wiring and settings without running anything.
    pub fn validate(&self) -> Result<(), Error> {
        Graph::new(self).map(drop)
    }
}

impl Component {
    /// Sets the number of executors.
    pub fn parallelism(&mut self, executors: usize) -> &mut Self {
        self.parallelism = executors;
        self
    }

    /// Fixes the number of tasks. Its executors can then change up to that number.
    pub fn tasks(&mut self, tasks: usize) -> &mut Self {
        self.tasks = Some(tasks);
        self
    }

    /// Declares that tasks may be added and removed while it runs, because none has state that the others need.
    ///
    /// Keyed bolts are elastic without this, and so are plain bolts whose groupings do not pick tasks by content.
    pub fn elastic(&mut self) -> &mut Self {
        self.elastic = true;
        self
    }

    /// See [`Resources`].
    pub fn resources(&mut self, cpu_percent: f64, memory_mb: f64) -> &mut Self {
        self.resources = Some(Resources { cpu_percent, memory_mb });
        self
    }

    /// Has the bolt's `tick` called at this interval.
    pub fn tick_every(&mut self, interval: Duration) -> &mut Self {
        self.tick_secs = Some(interval.as_secs_f64());
        self
    }

    /// Gives a [`WindowedBolt`](crate::WindowedBolt) its windows, and declares their late stream if they have one.
    pub fn window(&mut self, window: WindowSpec) -> &mut Self {
        if let Some(late) = window.event_time.as_ref().and_then(|events| events.late_stream.as_ref()) {
            self.stream(late, ["late_tuple"]);
        }
        self.window = Some(window);
        self
    }

    /// Sets how many tuples a [`JoinBolt`](crate::JoinBolt) takes at a time from the input that was added last.
    ///
    /// # Panics
    /// If it has no input yet.
    pub fn weight(&mut self, tuples: usize) -> &mut Self {
        self.inputs.last_mut().expect("a weight follows its input").weight = tuples;
        self
    }

    pub(crate) fn task_count(&self) -> usize {
        self.tasks.unwrap_or(self.parallelism)
    }

    /// Sets what the component's code is constructed with.
    ///
    /// # Panics
    /// If `args` has no JSON form.
    pub fn args(&mut self, args: impl Serialize) -> &mut Self {
        self.args = serde_json::to_value(args).expect("component arguments have a JSON form");
        self
    }

    /// Declares the default stream.
    pub fn fields(&mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.stream(DEFAULT_STREAM, fields)
    }

    /// Declares a named stream.
    pub fn stream(&mut self, name: &str, fields: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.streams.push(StreamSchema { name: name.to_owned(), fields: strings(fields) });
        self
    }

    /// Subscribes to the default stream of `from`.
    pub fn input(&mut self, from: &str, grouping: Grouping) -> &mut Self {
        self.input_stream(from, DEFAULT_STREAM, grouping)
    }

    /// Subscribes to a named stream of `from`.
    pub fn input_stream(&mut self, from: &str, stream: &str, grouping: Grouping) -> &mut Self {
        self.inputs.push(Subscription { from: from.to_owned(), stream: stream.to_owned(), grouping, weight: 1 });
        self
    }

    pub(crate) fn stream_position(&self, name: &str) -> Result<usize, String> {
        let names = || self.streams.iter().map(|stream| &stream.name);
        let unknown = || format!("{:?} declares no stream {name:?}; {}", self.id, suggestion(name, names()));
        names().position(|known| known == name).ok_or_else(unknown)
    }
}

impl StreamSchema {
    pub(crate) fn field_position(&self, name: &str) -> Result<usize, String> {
        let unknown = || format!("stream {:?} has no field {name:?}; {}", self.name, suggestion(name, &self.fields));
        self.fields.iter().position(|known| known == name).ok_or_else(unknown)
    }
}
