//! Runs a [`WindowedBolt`]: its timers, its watermark and its late tuples.

use std::collections::VecDeque;
use std::time::Duration;

use super::window::{Panes, Windows};
use super::{Operator, Work};
use crate::{Context, Counter, EventTime, Extent, Held, Output, Result, Stream, Tuple, Value, Window, WindowedBolt};

pub(crate) struct Windowing<B> {
    bolt: B,
    context: Context,
    windows: Windows,
    events: Option<Events>,
    /// How often the watermark moves or a window of processing time fires, and when it next does.
    period: Option<Duration>,
    due: Duration,
}

struct Events {
    spec: EventTime,
    late_stream: Option<Stream>,
    late: Counter,
    /// The greatest time seen on each input.
    latest: Vec<Option<i64>>,
    watermark: Option<i64>,
    /// Whether a tuple has come since the watermark was last worked out.
    changed: bool,
}

struct Firing<'a, B> {
    bolt: &'a mut B,
    out: &'a mut Output,
}

impl<B: WindowedBolt> Panes for Firing<'_, B> {
    fn fire(&mut self, window: &Window, holds: &mut VecDeque<(i64, Held)>) -> Result {
        // In a window that no spout tracks, this spares a pass over all its tuples for each slide.
        let tracked = if self.out.has_heard_of_trees() { holds.len() } else { 0 };
        let roots = holds.iter().take(tracked).flat_map(|(_, held)| held.roots());
        self.out.with_anchors(roots, |out| self.bolt.execute(window, out)).or_else(|error| {
            holds.iter_mut().for_each(|(_, held)| self.out.fail_in_place(held, &error));
            error.unless_fatal()
        })
    }

    fn expire(&mut self, held: Held) {
        self.out.ack(held);
    }
}

impl<B: WindowedBolt> Windowing<B> {
    pub fn new(bolt: B, context: &Context) -> Result<Self> {
        let spec = context.component().window.clone().expect("the registry checked");
        let period = match (&spec.event_time, spec.slide) {
            (Some(events), _) => Some(Duration::from_millis(events.watermark_millis)),
            (None, Extent::Millis(slide)) => Some(Duration::from_millis(slide)),
            (None, Extent::Tuples(_)) => None,
        };
        let events = spec.event_time.map(|spec| {
            let late_stream = spec.late_stream.as_deref().map(|name| context.stream(name)).transpose()?;
            let (late, latest) = (context.counter("late_tuples")?, vec![None; context.component().inputs.len()]);
            Result::<_>::Ok(Events { spec, late_stream, late, latest, watermark: None, changed: false })
        });
        let (windows, due) = (
            Windows::new(spec.length, spec.slide),
            Duration::from_millis(millis(context.now()) as u64) + period.unwrap_or_default(),
        );
        Ok(Self { bolt, context: context.clone(), windows, events: events.transpose()?, period, due })
    }
}

impl Events {
    fn take(&mut self, tuple: &Tuple, windows: &mut Windows, out: &mut Output) -> Result {
        let time = tuple.int(self.spec.field.as_str())?;
        let latest = &mut self.latest[tuple.origin.input];
        (*latest, self.changed) = ((*latest).max(Some(time)), true);
        if Some(time) >= self.watermark && !windows.has_passed(time) {
            windows.defer(time, tuple.to_owned(), out.hold());
            return Ok(());
        }
        self.late.add(1);
        match self.late_stream {
            Some(stream) => out.to(stream).emit([Value::List(tuple.values().map(|value| value.to_owned()).collect())]),
            None => tracing::debug!("{tuple:?} came too late for its window"),
        }
        Ok(())
    }
}

fn millis(time: Duration) -> i64 {
    time.as_millis() as i64
}

impl<B: WindowedBolt> Operator for Windowing<B> {
    fn process(&mut self, work: Work, out: &mut Output) -> Result {
        // A tuple belongs to the window that ends at the next whole millisecond or later.
        let (Self { bolt, windows, events, .. }, now) = (self, millis(out.emitter.sender.now) + 1);
        work.each_tuple(out, |tuple, out| match events {
            Some(events) => events.take(tuple, windows, out),
            None => windows.admit(now, tuple.to_owned(), out.hold(), &mut Firing { bolt, out }),
        })
    }

    fn settle(&mut self, _: &mut Output) -> Result {
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result {
        let firing = &mut Firing { bolt: &mut self.bolt, out };
        let now = if let Some(events) = &mut self.events {
            // A replay after this starts the windows anew, so it must not count as late.
            events.latest.fill(None);
            events.watermark = None;
            self.windows.advance(i64::MAX, firing)?;
            i64::MIN
        } else {
            millis(self.context.now())
        };
        self.windows.drain(now, firing)
    }

    fn maintain(&mut self, now: Duration, _: bool, out: &mut Output) -> Result<Option<Duration>> {
        let Some(period) = self.period else { return Ok(None) };
        while self.due <= now {
            let firing = &mut Firing { bolt: &mut self.bolt, out };
            match &mut self.events {
                Some(events) => {
                    let slowest = events.latest.iter().copied().min().flatten();
                    events.watermark =
                        events.watermark.max(slowest.map(|time| time.saturating_sub_unsigned(events.spec.lag_millis)));
                    events.changed = false;
                    events.watermark.map_or(Ok(()), |watermark| self.windows.advance(watermark, firing))?;
                }
                None => self.windows.fire(millis(self.due), firing)?,
            }
            let behind = (now - self.due).as_nanos() / period.as_nanos();
            let skipped = if self.events.is_some() || self.windows.is_empty() {
                behind.min(u32::MAX as u128 - 1) as u32
            } else {
                0
            };
            self.due += period * (1 + skipped);
        }
        // An idle bolt needs no timer: this is called again before its next tuple.
        let has_work = self.events.as_ref().map_or(!self.windows.is_empty(), |events| events.changed);
        Ok(has_work.then_some(self.due))
    }
}
