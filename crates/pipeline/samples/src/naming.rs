//! Finding out which names a recording's samples need, for the recording to hold them.

use std::io;
use std::sync::Arc;

use ferf_abi::CpuMode;
use ferf_abi::attr::{field, pmu};
use ferf_process::{PlaceCache, Thread};
use ferf_recording::Error;
use ferf_symbols::{FileOffset, NameWriter, Object, Source, Usage};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::{Consumer, Frame, ObjectId, Place, Resolver, Session, ThreadSample, Walk, Walker};

pub struct Naming {
    /// It holds what is to follow the recording's features.
    pub names: io::Result<Vec<u8>>,
    /// It holds the objects that samples, stacks and branches lie in.
    pub hit: Vec<Arc<Object>>,
}

/// `Places` is a worker that collects the places whose names a reader can ask for.
struct Places {
    walker: Walker,
    /// A small recording does without.
    recent: Option<PlaceCache<()>>,
    /// Each has whether its inlined functions are shown.
    places: HashSet<(ObjectId, FileOffset, bool)>,
}

/// Returns the place of an address. Unlike [`Resolver::place`], it loads no symbols.
fn place_of(resolver: &Resolver, thread: &Thread, mode: CpuMode, address: u64) -> Option<Place> {
    /// The kernel's variables and its start-up code follow its mapping, and the whole of it is smaller than this.
    const LARGEST_KERNEL: u64 = 256 << 20;
    resolver.mapped_place(thread, mode, address).or_else(|| {
        let kernel = ObjectId(resolver.kernel.filter(|_| mode == CpuMode::Kernel)?);
        let Source::Kernel(Some(anchor)) = &resolver.object(kernel).source else { return None };
        (address.wrapping_sub(anchor.address) < LARGEST_KERNEL)
            .then_some(Place { object: Some(kernel), offset: FileOffset(address) })
    })
}

impl Consumer for Places {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let Places { walker, recent, places } = self;
        let mut add = |frame: Frame| {
            let mut resolve = || {
                let Some(Place { object: Some(object), offset }) =
                    place_of(resolver, sample.thread, frame.mode, frame.address)
                else {
                    return;
                };
                // A return address has the inlined functions of its call, which may be in the function before.
                places.insert((
                    object,
                    FileOffset(offset.0.saturating_sub(frame.is_return().into())),
                    frame.inlines,
                ));
                places.extend(frame.is_return().then_some((object, offset, false)));
            };
            match recent {
                Some(recent) => recent.get(sample.thread, frame.key(), resolve),
                None => resolve(),
            }
        };
        add(sample.instruction());
        walker.walk(resolver, sample).iter().copied().for_each(&mut add);
        let event = &resolver.metadata.events[sample.event];
        let details =
            event.attr.samples(field::BRANCH_STACK).then(|| event.layout.details(&sample.fields).ok());
        let branches = details.flatten().map(|details| details.branches).unwrap_or_default();
        let others = branches.iter().flat_map(|branch| [branch.from, branch.to]).chain([sample.fields.addr]);
        others
            .filter(|&address| address != 0)
            .for_each(|address| add(Frame::at(resolver.mode_of(sample.thread, address), address)));
        // Any pointer in a payload may be printed as the name of a function.
        let words = resolver.payload(sample).map_or(&[][..], |(_, bytes)| bytes.as_chunks().0);
        for address in
            words.iter().map(|&word| resolver.metadata.endian.u64(word)).filter(|&word| word >> 63 != 0)
        {
            add(Frame::at(CpuMode::Kernel, address));
        }
    }
}

impl Session {
    /// Runs the second pass, and looks up all that it hits. The session's search must keep names mangled.
    pub fn name_hits(&mut self) -> Result<Naming, Error> {
        let is_small = self.has_ended() && self.tally().samples() < 256;
        let workers = self.fold(|| Places {
            walker: Walker::new(Walk::default()),
            recent: (!is_small).then(PlaceCache::default),
            places: HashSet::default(),
        })?;
        let mut usages = HashMap::<ObjectId, Usage>::default();
        for Places { walker, places, .. } in workers {
            for (object, offset, inlines) in places {
                let usage = usages.entry(object).or_default();
                usage.offsets.push(offset);
                usage.inlined_at.extend(inlines.then_some(offset));
            }
            walker.export_rules(|object, rules| usages.entry(object).or_default().rules.add(rules));
        }
        let mut usages = Vec::from_iter(usages);
        usages.sort_unstable_by_key(|(object, _)| *object);
        let (resolver, events) = (self.resolver(), &self.recording.metadata.events);
        let has_tracepoints = events.iter().any(|event| event.attr.pmu == pmu::TRACEPOINT);
        let name = |(object, usage): &mut (ObjectId, Usage)| {
            for offsets in [&mut usage.offsets, &mut usage.inlined_at] {
                offsets.sort_unstable();
                offsets.dedup();
            }
            NameWriter::of_object(resolver.symbolizer, resolver.object(*object), usage, has_tracepoints)
        };
        let mut writer =
            usages.par_iter_mut().with_max_len(1).map(name).reduce(NameWriter::default, NameWriter::join);

        let codes = usages.iter().flat_map(|(object, usage)| {
            usage
                .offsets
                .iter()
                .filter_map(|&offset| Some(Arc::as_ptr(resolver.object(*object).jit_code(offset)?.0)))
        });
        let unwindable = events.iter().any(|event| event.attr.samples(field::STACK_USER));
        self.index.jits.logs(&codes.collect(), unwindable).for_each(|log| writer.add_code_log(log));
        let hit = usages.iter().map(|(object, _)| resolver.objects[object.index()].clone()).collect();
        Ok(Naming { names: writer.finish(), hit })
    }

    /// Returns every object that the recording has mapped so far.
    pub fn mapped_objects(&self) -> &[Arc<Object>] {
        &self.index.catalog.objects
    }
}
