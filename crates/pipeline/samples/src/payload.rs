//! A tracepoint's payload, and the names of the kernel addresses in it.

use ferf_abi::CpuMode;
use ferf_process::Thread;
use ferf_tracepoints::{Format, Kernel};
use foldhash::HashMap;

use crate::{Resolver, ThreadSample};

/// A `Named` is a symbol's name, and an address's distance from its start.
type Named = (Box<[u8]>, u64);

/// `KernelNames` holds a worker's memory of the addresses that payloads have held.
#[derive(Default)]
pub struct KernelNames {
    /// The key is the state of the kernel's mappings, and an address.
    known: HashMap<(u64, u64), Option<Named>>,
}

/// A `KernelAtSample` is the kernel as it was at one sample.
struct KernelAtSample<'a> {
    names: &'a mut KernelNames,
    resolver: &'a Resolver<'a>,
    thread: &'a Thread,
}

impl KernelNames {
    /// Page faults alone can bring any number of addresses.
    const MAX: usize = 1 << 16;

    pub fn at<'a>(&'a mut self, resolver: &'a Resolver<'a>, sample: &'a ThreadSample) -> impl Kernel + 'a {
        KernelAtSample { names: self, resolver, thread: sample.thread }
    }
}

impl Kernel for KernelAtSample<'_> {
    fn symbol(&mut self, address: u64) -> Option<(&[u8], u64)> {
        let (known, resolver, thread) = (&mut self.names.known, self.resolver, self.thread);
        if known.len() == KernelNames::MAX {
            known.clear();
        }
        let named = known.entry((thread.kernel.key(), address)).or_insert_with(|| {
            let place = resolver.place(thread, CpuMode::Kernel, address);
            let (symbol, distance) = resolver.symbol(place)?;
            Some((resolver.symbol_name(place.object?, symbol).into(), distance))
        });
        named.as_ref().map(|(name, distance)| (&**name, *distance))
    }

    fn string(&self, address: u64) -> Option<&[u8]> {
        self.resolver.metadata.kernel_strings.get(address)
    }
}

impl<'a> Resolver<'a> {
    /// Returns a sample's payload and its format, if the recording has both.
    #[inline]
    pub fn payload<'s>(&self, sample: &ThreadSample<'s>) -> Option<(&'a Format, &'s [u8])> {
        let event = &self.metadata.events[sample.event];
        let format = event.format.as_deref()?;
        // A leader's sample also stands for the counters of its group, but the payload is the leader's alone.
        let sampled = sample.fields.read.and_then(|_| self.metadata.event_with_id(sample.fields.who.id));
        let bytes = event.layout.raw(&sample.fields);
        (!bytes.is_empty() && sampled.is_none_or(|sampled| sampled == sample.event))
            .then_some((format, bytes))
    }
}
