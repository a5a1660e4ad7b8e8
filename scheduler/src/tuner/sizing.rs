//! Sizes a topology's components by the utilisation law, on which the model's flow rests too.

/// Executors that are busier than this hold the rest back.
pub(super) const SATURATED: f64 = 0.85;
/// The share of their time that executors are sized to work.
const TARGET: f64 = 0.5;

/// One component, over some time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Load {
    /// Those that it has had.
    pub executors: usize,
    /// How many of them have been at work, on average.
    pub busy: f64,
    /// The share of the time that the busiest has been, which a hot key sets.
    pub peak: f64,
    /// The cores that it has used.
    pub cpu: f64,
    /// Whether its work is mostly a wait for something other than a core.
    pub waits: bool,
    /// Of its children.
    pub memory_mb: f64,
}

impl Load {
    /// Only one that waits can keep more executors busy than there are `threads`.
    pub(super) fn could_do_more(&self, threads: usize) -> bool {
        self.peak > SATURATED && (self.waits || self.executors < threads)
    }

    /// The executors for `growth` times its present rate.
    pub(super) fn needs(&self, growth: f64, threads: usize) -> usize {
        let needed = (growth * self.peak.min(1.0) * self.executors as f64 / TARGET).ceil() as usize;
        if self.waits { needed } else { needed.min(threads) }.max(1)
    }
}

/// How many times the present rate the cores would allow.
pub(super) fn headroom(loads: &[Load], threads: usize) -> f64 {
    (threads as f64 / loads.iter().map(|load| load.cpu).sum::<f64>()).max(1.0)
}

/// The executors with which only the cores or the input limit the rate, as far as one step can tell. One for each of the `threads` costs little.
pub fn sized(loads: &[Load], threads: usize) -> Vec<usize> {
    const GROWTH_MAX: f64 = 4.0;
    let is_held_back = loads.iter().any(|load| load.could_do_more(threads));
    let growth = if is_held_back { headroom(loads, threads).min(GROWTH_MAX) } else { 1.0 };
    loads.iter().map(|load| load.needs(growth, threads).max(threads)).collect()
}
