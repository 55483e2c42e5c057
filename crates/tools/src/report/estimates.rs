//! How much of a wall-clock table rests on the stacks of other waits.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_samples::{Consumer, Filter, Resolver, ThreadSample};

/// `Estimates` sums up wall-clock time in nanoseconds.
pub struct Estimates<'f> {
    filter: &'f Filter,
    all: u64,
    borrowed: u64,
}

impl<'f> Estimates<'f> {
    pub fn new(filter: &'f Filter) -> Estimates<'f> {
        Estimates { filter, all: 0, borrowed: 0 }
    }

    /// Says which share of the time is estimated, if any is.
    pub fn warning(shares: impl IntoIterator<Item = Option<Estimates<'f>>>) -> Option<Diagnostic> {
        let (all, borrowed) = shares
            .into_iter()
            .flatten()
            .fold((0.0, 0.0), |sums, share| (sums.0 + share.all as f64, sums.1 + share.borrowed as f64));
        let percent = 100.0 * borrowed / all;
        // A table has two decimals, so less than this changes no row.
        (percent >= 0.005).then(|| {
            diagnostic!("{percent:.2}% of the time is estimated: those waits have the stack, syscall and waker of a similar wait of the same thread")
                .fix("record as root, with --all-waits")
        })
    }
}

impl Consumer for Estimates<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        if let Some(payload) = resolver.span(sample).filter(|_| {
            self.filter.covers_sample(resolver, sample) && self.filter.allows_thread(resolver, sample)
        }) {
            let is_borrowed = payload.span.is_estimate && payload.span.state.is_waiting();
            self.all = self.all.saturating_add(sample.fields.period);
            self.borrowed = self.borrowed.saturating_add(if is_borrowed { sample.fields.period } else { 0 });
        }
    }
}
