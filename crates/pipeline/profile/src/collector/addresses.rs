//! Counting sampled addresses in sorted batches, for a table without call chains.
//!
//! In a sorted batch, a function's samples lie side by side. So it is looked up once, and the symbol table is read from
//! its start to its end.

use ferf_abi::CpuMode;
use ferf_abi::sample::Hit;
use ferf_process::{Maps, Thread};
use ferf_samples::{Frame, Located, Place, Resolver, Weight};
use ferf_symbols::FileOffset;
use foldhash::HashMap;

use crate::ResolvedFrame;
use crate::frames::Frames;

/// A batch of so many hits is sorted within the CPU's second cache.
const BATCH: usize = 1 << 15;

/// A `Stretch` is what the hits of a group have in common. It has the high halves of their addresses and periods, which
/// leaves half as much to sort.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stretch {
    in_kernel: bool,
    address: u32,
    period: u32,
}

impl Stretch {
    #[inline]
    fn of(hit: &Hit) -> Stretch {
        Stretch {
            in_kernel: hit.in_kernel,
            address: (hit.address >> 32) as u32,
            period: (hit.period >> 32) as u32,
        }
    }
}

/// These are the hits of one context in one stretch of an address space. Each has the low halves of an address and a period.
struct Group {
    thread: Thread,
    hits: Vec<(u32, u32)>,
}

#[derive(Default)]
pub(super) struct Addresses {
    groups: HashMap<(u32, Maps, Maps, Stretch), Group>,
    count: usize,
}

/// A `Sum` is the weight of the samples of one function, or of one address without a symbol, in one context.
pub(super) struct Sum {
    pub context: u32,
    pub weight: Weight,
}

impl Addresses {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count >= BATCH
    }

    pub fn add(&mut self, context: u32, thread: &Thread, hits: &[Hit]) {
        for alike in hits.chunk_by(|a, b| Stretch::of(a) == Stretch::of(b)) {
            let group = self.groups.entry((context, thread.maps, thread.kernel, Stretch::of(&alike[0])));
            let group = group.or_insert_with(|| Group { thread: thread.clone(), hits: Vec::new() });
            group.hits.extend(alike.iter().map(|hit| (hit.address as u32, hit.period as u32)));
        }
        self.count += hits.len();
    }

    /// Empties the batch, and returns its functions with their sums.
    pub fn take(&mut self, frames: &Frames, resolver: &Resolver) -> (Vec<ResolvedFrame>, Vec<Sum>) {
        let (mut functions, mut sums) = (Vec::new(), Vec::new());
        self.count = 0;
        for ((context, .., stretch), Group { thread, mut hits }) in self.groups.drain() {
            sort(&mut hits);
            sum_up(frames, resolver, (&thread, stretch), &hits, |function, weight| {
                functions.push(function);
                sums.push(Sum { context, weight });
            });
        }
        (functions, sums)
    }
}

fn sort(hits: &mut [(u32, u32)]) {
    // A radix sort first clears its tables, which takes longer than comparing a few addresses.
    match hits.len() {
        ..256 => hits.sort_unstable_by_key(|&(address, _)| address),
        _ => radsort::sort_by_key(hits, |&(address, _)| address),
    }
}

/// `hits` are sorted by address.
fn sum_up(
    frames: &Frames,
    resolver: &Resolver,
    (thread, stretch): (&Thread, Stretch),
    mut hits: &[(u32, u32)],
    mut add: impl FnMut(ResolvedFrame, Weight),
) {
    let mode = if stretch.in_kernel { CpuMode::Kernel } else { CpuMode::User };
    let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let weight = |hits: &[(u32, u32)]| {
        hits.iter().map(|hit| Weight { period: joined(stretch.period, hit.1), samples: 1 }).sum()
    };
    while let Some(&(start, _)) = hits.first() {
        let first = joined(stretch.address, start);
        let located = resolver.locate_if(thread, Frame::at(mode, first), frames.wants_symbols);
        let reach = resolver.same_for(thread, (mode, first), located.place, frames.wants_symbols);
        let alike;
        (alike, hits) = hits.split_at(hits.iter().take_while(|hit| u64::from(hit.0 - start) < reach).count());
        if located.symbol.is_some() || !frames.wants_symbols {
            add(frames.sampled_function(resolver, Frame::at(mode, first), &located), weight(alike));
            continue;
        }
        for equal in alike.chunk_by(|a, b| a.0 == b.0) {
            let address = joined(stretch.address, equal[0].0);
            let place = Place {
                offset: FileOffset(located.place.offset.0.wrapping_add(address - first)),
                ..located.place
            };
            let located = Located { place, instruction: place, symbol: None };
            add(frames.sampled_function(resolver, Frame::at(mode, address), &located), weight(equal));
        }
    }
}
