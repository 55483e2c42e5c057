//! A few of each function's samples, for a closer look at what happened around them.

use ferf_abi::SampleId;
use ferf_samples::{Consumer, Filter, ObjectId, Resolver, ThreadSample};
use ferf_symbols::SymbolId;
use foldhash::HashMap;

/// Each key is an event and a function. Its samples are in order of time.
pub type Examples = HashMap<(usize, ObjectId, SymbolId), Vec<SampleId>>;

/// A `Chooser` is one worker's share of the [`Examples`].
pub struct Chooser<'f> {
    filter: &'f Filter,
    max: usize,
    chosen: Examples,
}

/// Keeps the samples whose scrambled times are least. That is a fair draw, and the same one however samples are shared out.
fn draw(samples: &mut Vec<SampleId>, max: usize) {
    samples.sort_unstable_by_key(|who| (who.time ^ who.time >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    samples.truncate(max);
}

impl<'f> Chooser<'f> {
    /// It keeps `max` samples of each function.
    pub fn new(filter: &'f Filter, max: usize) -> Chooser<'f> {
        Chooser { filter, max, chosen: Examples::default() }
    }

    pub fn finish(choosers: Vec<Chooser>) -> Examples {
        let mut all = Examples::default();
        for Chooser { max, chosen, .. } in choosers {
            for (function, samples) in chosen {
                let kept = all.entry(function).or_default();
                kept.extend(samples);
                draw(kept, max);
                kept.sort_unstable_by_key(|who| who.time);
            }
        }
        all
    }
}

impl Consumer for Chooser<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        if self.max == 0
            || !self.filter.covers_sample(resolver, sample)
            || !self.filter.allows_thread(resolver, sample)
        {
            return;
        }
        let located = resolver.locate(sample.thread, sample.step());
        let Some((object, (symbol, _))) = located.place.object.zip(located.symbol) else { return };
        let kept = self.chosen.entry((sample.event, object, symbol)).or_default();
        kept.push(sample.fields.who);
        if kept.len() / 2 >= self.max {
            draw(kept, self.max);
        }
    }
}
