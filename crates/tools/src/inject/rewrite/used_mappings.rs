//! Which mappings a recording's samples need, for `-B` to drop the others.

use std::collections::BTreeSet;

use ferf_abi::CpuMode;
use ferf_abi::attr::field;
use ferf_abi::sideband::Mmap;
use ferf_samples::{Consumer, Resolver, Session, ThreadSample, Walk, Walker};
use ferf_symbols::KERNEL_NAME;
use foldhash::{HashMap, HashSet};

/// It holds, for each path, the starts of the mappings that were hit. Generated code can split a mapping, so a start can
/// lie anywhere in the record's range.
#[derive(Default)]
pub(crate) struct UsedMappings(HashMap<Box<[u8]>, BTreeSet<u64>>);

struct Hits {
    walker: Walker,
    /// Each has the number of an object, and where that is mapped.
    starts: HashSet<(u32, u64)>,
}

impl Consumer for Hits {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let mut add = |address| {
            let find = |maps| resolver.processes.find(maps, address);
            let mapping = find(sample.thread.maps).or_else(|| find(sample.thread.kernel));
            self.starts.extend(mapping.map(|mapping| (mapping.object, mapping.start)));
        };
        add(sample.fields.ip);
        add(sample.fields.addr);
        self.walker.walk(resolver, sample).iter().for_each(|frame| add(frame.address));
        if resolver.metadata.events[sample.event].attr.samples(field::BRANCH_STACK) {
            resolver
                .details(sample)
                .branches
                .iter()
                .flat_map(|branch| [branch.from, branch.to])
                .for_each(&mut add);
        }
        // Any pointer in a payload may be printed as the name of one of a module's functions.
        let words = resolver.payload(sample).map_or(&[][..], |(_, bytes)| bytes.as_chunks().0);
        let words = words.iter().map(|&word| resolver.metadata.endian.u64(word));
        words.filter(|&word| CpuMode::of_address(word) == CpuMode::Kernel).for_each(add);
    }
}

impl UsedMappings {
    /// Runs the session's second pass.
    pub fn of(session: &mut Session) -> Result<UsedMappings, ferf_recording::Error> {
        let workers =
            session.fold(|| Hits { walker: Walker::new(Walk::default()), starts: HashSet::default() })?;
        let mut used = UsedMappings::default();
        for (object, start) in workers.into_iter().flat_map(|hits| hits.starts) {
            used.0.entry(session.mapped_object(object).path.clone()).or_default().insert(start);
        }
        Ok(used)
    }

    pub fn has(&self, map: &Mmap) -> bool {
        // The kernel's mapping also says how far the kernel was moved, and those of a JIT lead to its map and its dump.
        let is_of_jit = map.is_executable()
            && (map.is_fileless() || map.path.starts_with(b"/memfd:") || ferf_jit::is_dump(map.path));
        let is_of_guest = matches!(map.mode, CpuMode::GuestKernel | CpuMode::GuestUser);
        let range = map.start..map.start.saturating_add(map.len);
        is_of_jit
            || is_of_guest
            || map.path.starts_with(KERNEL_NAME)
            || self.0.get(map.path).is_some_and(|starts| starts.range(range).next().is_some())
    }
}
