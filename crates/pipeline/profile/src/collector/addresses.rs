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

/// These are the hits of one context in one address space. Each is an address and a period.
struct Group {
    thread: Thread,
    user: Vec<(u64, u64)>,
    kernel: Vec<(u64, u64)>,
}

#[derive(Default)]
pub(super) struct Addresses {
    groups: HashMap<(u32, Maps, Maps), Group>,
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
        let new = || Group { thread: thread.clone(), user: Vec::new(), kernel: Vec::new() };
        let group = self.groups.entry((context, thread.maps, thread.kernel)).or_insert_with(new);
        for hit in hits {
            if hit.in_kernel { &mut group.kernel } else { &mut group.user }.push((hit.address, hit.period));
        }
        self.count += hits.len();
    }

    /// Empties the batch, and returns its functions with their sums.
    pub fn take(&mut self, frames: &Frames, resolver: &Resolver) -> (Vec<ResolvedFrame>, Vec<Sum>) {
        let (mut functions, mut sums) = (Vec::new(), Vec::new());
        self.count = 0;
        for ((context, ..), Group { thread, user, kernel }) in self.groups.drain() {
            for (mode, mut hits) in [(CpuMode::User, user), (CpuMode::Kernel, kernel)] {
                sort(&mut hits);
                sum_up(frames, resolver, (&thread, mode), &hits, |function, weight| {
                    functions.push(function);
                    sums.push(Sum { context, weight });
                });
            }
        }
        (functions, sums)
    }
}

fn sort(hits: &mut [(u64, u64)]) {
    // A radix sort first clears its tables, which takes longer than comparing a few addresses.
    match hits.len() {
        ..512 => hits.sort_unstable_by_key(|&(address, _)| address),
        _ => radsort::sort_by_key(hits, |&(address, _)| address),
    }
}

/// `hits` are sorted by address.
fn sum_up(
    frames: &Frames,
    resolver: &Resolver,
    (thread, mode): (&Thread, CpuMode),
    mut hits: &[(u64, u64)],
    mut add: impl FnMut(ResolvedFrame, Weight),
) {
    let weight = |hits: &[(u64, u64)]| hits.iter().map(|&(_, period)| Weight { period, samples: 1 }).sum();
    while let Some(&(first, _)) = hits.first() {
        let located = resolver.locate_if(thread, Frame::at(mode, first), frames.wants_symbols);
        let reach = resolver.same_for(thread, (mode, first), located.place, frames.wants_symbols);
        let alike;
        (alike, hits) =
            hits.split_at(hits.iter().take_while(|&&(address, _)| address - first < reach).count());
        if located.symbol.is_some() || !frames.wants_symbols {
            add(frames.sampled_function(Frame::at(mode, first), &located), weight(alike));
            continue;
        }
        for equal in alike.chunk_by(|a, b| a.0 == b.0) {
            let address = equal[0].0;
            let place = Place {
                offset: FileOffset(located.place.offset.0.wrapping_add(address - first)),
                ..located.place
            };
            let located = Located { place, instruction: place, symbol: None };
            add(frames.sampled_function(Frame::at(mode, address), &located), weight(equal));
        }
    }
}
