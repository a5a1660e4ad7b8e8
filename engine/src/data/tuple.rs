//! One row of a batch, as a bolt sees it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::{Column, ToValue, Value, ValueRef, Values};
use crate::{ComponentError, Result, StreamSchema, Subscription, TaskId};

/// One input of a bolt.
#[derive(Debug)]
pub(crate) struct Origin {
    pub input: usize,
    pub subscription: Subscription,
    pub schema: StreamSchema,
    /// The positions of the grouping's fields.
    pub key: Vec<usize>,
}

/// A bolt's input. It is a view into a batch; [`Tuple::to_owned`] makes one that can be kept.
#[derive(Clone)]
pub struct Tuple<'a> {
    values: Backing<'a>,
    pub(crate) row: usize,
    /// Of its key and of those of the tuples after it, if its sender has worked them out.
    pub(crate) hashes: &'a [u64],
    pub(crate) origin: Cow<'a, Arc<Origin>>,
    source_task: TaskId,
}

#[derive(Clone)]
enum Backing<'a> {
    Batch(&'a [Column]),
    Owned(Box<[Value]>),
}

/// Names one of a tuple's values: its position, which is quickest, or its field's name.
pub trait Field: Copy + fmt::Debug {
    /// The position in a stream with this `schema`.
    fn position(self, schema: &StreamSchema) -> Option<usize>;
}

impl Field for usize {
    #[inline(always)]
    fn position(self, _: &StreamSchema) -> Option<usize> {
        Some(self)
    }
}

impl Field for &str {
    #[inline]
    fn position(self, schema: &StreamSchema) -> Option<usize> {
        schema.fields.iter().position(|field| field == self)
    }
}

impl<'a> Tuple<'a> {
    pub(crate) fn new(columns: &'a [Column], origin: &'a Arc<Origin>, source_task: TaskId) -> Self {
        Self { values: Backing::Batch(columns), row: 0, hashes: &[], origin: Cow::Borrowed(origin), source_task }
    }

    #[inline(always)]
    pub(crate) fn at(&self, position: usize) -> Option<ValueRef<'_>> {
        match &self.values {
            Backing::Batch(columns) => Some(columns.get(position)?.get(self.row)),
            Backing::Owned(values) => Some(values.get(position)?.to_value()),
        }
    }

    /// A field's value. Asking for a field that the stream lacks, or for the wrong type, stops the run.
    #[inline(always)]
    pub fn value(&self, field: impl Field) -> Result<ValueRef<'_>> {
        field
            .position(&self.origin.schema)
            .and_then(|position| self.at(position))
            .ok_or_else(|| self.lacks(field, "a value"))
    }

    /// A field's text.
    #[inline(always)]
    pub fn str(&self, field: impl Field) -> Result<&str> {
        if let ValueRef::Str(text) = self.value(field)? { Ok(text) } else { Err(self.lacks(field, "text")) }
    }

    /// A field's whole number.
    #[inline(always)]
    pub fn int(&self, field: impl Field) -> Result<i64> {
        if let ValueRef::Int(number) = self.value(field)? {
            Ok(number)
        } else {
            Err(self.lacks(field, "a whole number"))
        }
    }

    /// A field's number, whole or not.
    #[inline(always)]
    pub fn float(&self, field: impl Field) -> Result<f64> {
        match self.value(field)? {
            ValueRef::Float(number) => Ok(number),
            ValueRef::Int(number) => Ok(number as f64),
            _ => Err(self.lacks(field, "a number")),
        }
    }

    /// A field's truth value.
    pub fn bool(&self, field: impl Field) -> Result<bool> {
        if let ValueRef::Bool(truth) = self.value(field)? { Ok(truth) } else { Err(self.lacks(field, "true or false")) }
    }

    #[cold]
    fn lacks(&self, field: impl Field, wanted: &str) -> ComponentError {
        let (source, tuple) = (self.source_component(), format!("{self:?}").chars().take(300).collect::<String>());
        ComponentError::fatal(format!("field {field:?} should hold {wanted}, but {source} emitted {tuple}"))
    }

    /// All values, in the order of [`Tuple::fields`].
    pub fn values(&self) -> impl Iterator<Item = ValueRef<'_>> {
        (0..).map_while(|position| self.at(position))
    }

    /// The names of the values.
    pub fn fields(&self) -> &[String] {
        &self.origin.schema.fields
    }

    /// The component that emitted it.
    pub fn source_component(&self) -> &str {
        &self.origin.subscription.from
    }

    /// The stream that it came on.
    pub fn stream(&self) -> &str {
        &self.origin.schema.name
    }

    /// The task that emitted it.
    pub fn source_task(&self) -> TaskId {
        self.source_task
    }

    /// A copy that does not keep the rest of its batch in memory.
    pub fn to_owned(&self) -> Tuple<'static> {
        let mut values = Vec::with_capacity(self.fields().len());
        values.extend(self.values().map(ValueRef::to_owned));
        let origin = Cow::Owned(Arc::clone(&self.origin));
        Tuple { values: Backing::Owned(values.into()), row: 0, hashes: &[], origin, source_task: self.source_task }
    }

    /// Roughly the memory that an owned tuple takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + if let Backing::Owned(values) = &self.values { values.iter().map(Value::bytes).sum() } else { 0 }
    }
}

impl Values for &Tuple<'_> {
    #[inline]
    fn with<R>(&self, take: impl FnOnce(&[ValueRef]) -> R) -> R {
        match &self.values {
            Backing::Batch([only]) => take(&[only.get(self.row)]),
            _ => take(&self.values().collect::<smallvec::SmallVec<_, 8>>()),
        }
    }
}

/// As `{word: "the", count: 3}`.
impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries =
            self.fields().iter().zip(self.values()).map(|(field, value)| format!("{field}: {}", value.to_owned()));
        write!(f, "{{{}}}", entries.collect::<Vec<_>>().join(", "))
    }
}
