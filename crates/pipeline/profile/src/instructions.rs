//! How often each instruction was sampled.

use std::ops::{AddAssign, Range};

use ferf_abi::CpuMode;
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{
    Consumer, Filter, Frame, ObjectId, Place, Renumbering, Resolver, ThreadSample, Unresolved,
};
use ferf_symbols::{FileOffset, SymbolId};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::Weight;
use crate::dense::add_at;
use crate::interner::Interner;

/// In the cache, this stands for an address that is in no object, or that the filter keeps out.
const PASSED_OVER: u32 = u32::MAX;

/// A `Counter` is one worker's share of the [`Counts`]. It loads symbols only if the filter names some.
pub struct Counter<'f> {
    filter: &'f Filter,
    recent: PlaceCache<u32>,
    places: Interner<(ObjectId, FileOffset)>,
    allowed: HashMap<(ObjectId, SymbolId), bool>,
    /// The weights are indexed by event, and then by place.
    weights: Vec<Vec<Weight>>,
    totals: Vec<Weight>,
}

impl<'f> Counter<'f> {
    pub fn new(filter: &'f Filter) -> Counter<'f> {
        let (recent, places, allowed, weights, totals) = Default::default();
        Counter { filter, recent, places, allowed, weights, totals }
    }

    /// Merges the workers' shares.
    pub fn finish(counters: Vec<Counter>) -> Counts {
        let mut all = Counts::default();
        counters
            .into_par_iter()
            .map(Counter::counts)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|share| all.add(share));
        all
    }

    fn counts(self) -> Counts {
        let mut entries = Vec::new();
        for (weights, event) in self.weights.iter().zip(0..) {
            let sampled = self.places.values.iter().zip(weights).filter(|(_, weight)| weight.samples > 0);
            entries
                .extend(sampled.map(|(&(object, offset), &weight)| ((object, offset, event), weight.into())));
        }
        entries.sort_unstable_by_key(|&(key, _)| key);
        Counts { entries, totals: self.totals.into_iter().map(Amount::from).collect() }
    }
}

impl Consumer for Counter<'_> {
    const PREFETCHES: bool = true;

    #[inline]
    fn prefetch(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.recent.prefetch(thread, Frame::at(mode, address).key());
    }

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let Counter { filter, recent, places, allowed, weights, totals } = self;
        if !filter.covers_sample(resolver, sample) {
            return;
        }
        let weight = sample.weight();
        add_at(totals, sample.event, weight);
        if !filter.allows_thread(resolver, sample) {
            return;
        }
        let step = sample.instruction();
        let number = recent.get(sample.thread, step.key(), || {
            let place = resolver.place(sample.thread, step.mode, step.address);
            let passes = |&object: &ObjectId| {
                let allows = |symbol| filter.allows_code(resolver, Some(object), symbol);
                match filter.restricts_symbols().then(|| resolver.symbol(place)).flatten() {
                    Some((symbol, _)) => {
                        *allowed.entry((object, symbol)).or_insert_with(|| allows(Ok(symbol)))
                    }
                    None => allows(Err(place.offset.0)),
                }
            };
            place.object.filter(passes).map_or(PASSED_OVER, |object| places.intern((object, place.offset)))
        });
        if number != PASSED_OVER {
            weights.resize_with(weights.len().max(sample.event + 1), Vec::new);
            add_at(&mut weights[sample.event], number as usize, weight);
        }
    }
}

/// An `Amount` is a [`Weight`] that can fade. Whole numbers would lose an instruction's only sample at the first decay.
#[derive(Clone, Copy, Debug, Default)]
struct Amount {
    period: f64,
    samples: f64,
}

impl From<Weight> for Amount {
    fn from(weight: Weight) -> Amount {
        Amount { period: weight.period as f64, samples: weight.samples as f64 }
    }
}

impl From<Amount> for Weight {
    fn from(amount: Amount) -> Weight {
        Weight { period: amount.period.round() as u64, samples: amount.samples.round() as u64 }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        *self = Amount { period: self.period + other.period, samples: self.samples + other.samples };
    }
}

/// `Counts` holds the weight of each sampled instruction, for each event.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// The entries are in order of object, offset and event.
    entries: Vec<((ObjectId, FileOffset, u32), Amount)>,
    /// Each event's total includes the samples that a filter of threads or of code keeps out.
    totals: Vec<Amount>,
}

/// A `Sampled` is a function that has samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sampled {
    pub object: ObjectId,
    pub symbol: SymbolId,
    /// Each event has one weight.
    pub weights: Vec<Weight>,
}

impl Counts {
    pub fn add(&mut self, other: Counts) {
        self.entries.extend(other.entries);
        // A stable sort only merges the two runs.
        self.entries.sort_by_key(|&(key, _)| key);
        self.entries.dedup_by(|later, first| (later.0 == first.0).then(|| first.1 += later.1).is_some());
        self.totals.resize(self.totals.len().max(other.totals.len()), Amount::default());
        self.totals.iter_mut().zip(other.totals).for_each(|(total, other)| *total += other);
    }

    /// Returns the counts with a fleet's numbers, to be added to others.
    pub(crate) fn renumbered(mut self, numbers: &Renumbering) -> Counts {
        for ((object, _, event), _) in &mut self.entries {
            (*object, *event) = (numbers.objects[object], numbers.events[*event as usize] as u32);
        }
        for (total, &event) in std::mem::take(&mut self.totals).into_iter().zip(&numbers.events) {
            add_at(&mut self.totals, event, total);
        }
        self
    }

    /// Multiplies every weight by `factor`, and forgets the instructions that have less than a sixteenth of a sample left.
    pub fn decay(&mut self, factor: f64) {
        for amount in self.entries.iter_mut().map(|(_, amount)| amount).chain(&mut self.totals) {
            *amount = Amount { period: amount.period * factor, samples: amount.samples * factor };
        }
        self.entries.retain(|(_, amount)| amount.samples >= 1.0 / 16.0);
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.entries.chunk_by(|a, b| a.0.0 == b.0.0).map(|entries| entries[0].0.0)
    }

    /// Returns the weight of all the event's samples.
    pub fn total(&self, event: usize) -> Weight {
        self.totals.get(event).copied().unwrap_or_default().into()
    }

    /// Returns the weight of the samples of these events that passed the filter.
    pub fn kept(&self, events: Range<usize>) -> Weight {
        let of_events = self.entries.iter().filter(|((.., event), _)| events.contains(&(*event as usize)));
        of_events.map(|&(_, amount)| Weight::from(amount)).sum()
    }

    /// Returns each offset with an event and its weight, in order.
    pub fn within(
        &self,
        object: ObjectId,
        offsets: Range<FileOffset>,
    ) -> impl Iterator<Item = (FileOffset, usize, Weight)> {
        let before = |end| self.entries.partition_point(|&(key, _)| key < (object, end, 0));
        let entries = &self.entries[before(offsets.start)..before(offsets.end.max(offsets.start))];
        entries.iter().map(|&((_, offset, event), amount)| (offset, event as usize, amount.into()))
    }

    /// Returns the functions with samples of these events, the heaviest first, and the samples that are in none.
    pub fn functions(&self, resolver: &Resolver, events: Range<usize>) -> (Vec<Sampled>, Unresolved) {
        let wanted = |((.., event), _): &&((_, _, u32), _)| events.contains(&(*event as usize));
        let symbols: Vec<_> = (self.entries.par_iter().filter(wanted))
            .map(|&((object, offset, _), _)| resolver.symbol(Place { object: Some(object), offset }))
            .collect();
        let (mut functions, mut unresolved) = (HashMap::<_, Vec<Weight>>::default(), Unresolved::default());
        for (&((object, _, event), amount), symbol) in self.entries.iter().filter(wanted).zip(symbols) {
            let weight = Weight::from(amount);
            unresolved.add(event as usize, weight.samples, symbol.is_none().then_some(object));
            let Some((symbol, _)) = symbol else { continue };
            let none = || vec![Weight::default(); events.len()];
            functions.entry((object, symbol)).or_insert_with(none)[event as usize - events.start] += weight;
        }
        let mut functions: Vec<Sampled> = functions
            .into_iter()
            .map(|((object, symbol), weights)| Sampled { object, symbol, weights })
            .collect();
        functions.sort_unstable_by(|a, b| {
            let period = |weight: &Weight| weight.period;
            (b.weights.iter().map(period).cmp(a.weights.iter().map(period)))
                .then((a.object, a.symbol).cmp(&(b.object, b.symbol)))
        });
        (functions, unresolved)
    }
}
