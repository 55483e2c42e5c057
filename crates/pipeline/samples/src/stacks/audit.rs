//! Whether chains that the kernel walked by frame pointers are to be trusted.
//!
//! Reading the unwind table of every sampled address would take longer than the rest of a report, so a few
//! thousand samples are checked. Their own fields pick them, so that each run picks the same.

use ferf_symbols::Source;
use ferf_unwind::{Framing, Lookup};

use super::{Frame, Rules, Walker, rule_at};
use crate::{Resolver, ThreadSample};

const AUDITED: u64 = 2000;
/// `KERNEL_CAP` is the default of `kernel.perf_event_max_stack`.
const KERNEL_CAP: usize = 127;

/// A chain that reaches one of these has lost nothing but the C library's own start-up.
const ROOTS: [&str; 12] = [
    "main",
    "_start",
    "__libc_start",
    "start_thread",
    // These two are musl's.
    "start",
    "libc_start_main_stage2",
    "clone",
    "__clone",
    "_dl_start",
    "_dl_sysdep_start",
    "runtime.goexit",
    "runtime.mstart",
];

impl Walker {
    pub(super) fn framing(&mut self, resolver: &Resolver, sample: &ThreadSample, frame: Frame) -> Framing {
        let Some(arch) = self.arch else { return Framing::Unknown };
        let Rules { unwinder, recent, .. } = &mut **self.rules.get_or_insert_default();
        let address = frame.address.wrapping_sub(frame.is_return().into());
        let lookup = if frame.is_return() { Lookup::Return } else { Lookup::Exact };
        let rule = rule_at((unwinder, recent), (resolver, sample.thread), address, lookup);
        unwinder.framing(arch, rule)
    }

    #[inline]
    pub(super) fn is_audited(&self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        let (who, ip) = (&sample.fields.who, sample.fields.ip);
        let scrambled = || (who.time ^ ip ^ who.tid as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        self.walk.audit && scrambled() & (samples_for_each(resolver) - 1) == 0
    }

    /// `user` is where the frames of user space start. `hides` says whether a frameless function hides its caller.
    #[cold]
    pub(super) fn audit(&mut self, resolver: &Resolver, sample: &ThreadSample, user: usize, hides: bool) {
        let weight = samples_for_each(resolver);
        let depth = usize::from(resolver.metadata.events[sample.event].attr.sample_max_stack);
        let stats = self.stats[sample.event].clone();
        stats.audited.add(weight);
        let Some(&innermost) = self.frames.get(user) else { return };
        // A depth that the user chose needs no warning, and a file that is missing gets its own.
        if (depth != 0 && depth != KERNEL_CAP && self.frames.len() >= depth)
            || self.lacks_a_file(resolver, sample, user)
        {
            return;
        }
        if hides && self.framing(resolver, sample, innermost) == Framing::Frameless {
            stats.frameless.add(weight);
        }
        if sample.fields.callchain.iter().filter(|&entry| entry < ferf_abi::CpuMode::FIRST_MARKER).count()
            == KERNEL_CAP
        {
            stats.capped.add(weight);
        } else if !self.reaches_root(resolver, sample, user) {
            stats.short.add(weight);
        }
    }

    fn lacks_a_file(&self, resolver: &Resolver, sample: &ThreadSample, user: usize) -> bool {
        self.frames[user..]
            .iter()
            .filter_map(|&frame| resolver.locate(sample.thread, frame).place.object)
            .any(|object| {
                let object = resolver.object(object);
                object.source == Source::File
                    && object.missing().is_some_and(|why| *why != ferf_symbols::Missing::Stripped)
            })
    }

    fn reaches_root(&mut self, resolver: &Resolver, sample: &ThreadSample, user: usize) -> bool {
        let mut outermost = true;
        (user..self.frames.len()).rev().any(|index| {
            let located = resolver.locate(sample.thread, self.frames[index]);
            let Some(object) = located.place.object else { return false };
            let last = std::mem::take(&mut outermost);
            match located.symbol {
                // The kernel can go on past a fiber's start, with the frame pointer of the code that made the fiber.
                _ if self.framing(resolver, sample, self.frames[index]) == Framing::Outermost => true,
                Some((symbol, _)) => is_root(&resolver.symbol_name(object, symbol)),
                // The functions that start a thread have no names in a stripped C library.
                None => {
                    let name = &resolver.object(object).name;
                    last && index > user && (name.starts_with(b"libc.so") || name.starts_with(b"ld-musl-"))
                }
            }
        })
    }
}

/// Returns how many samples each audited one stands for.
#[inline]
fn samples_for_each(resolver: &Resolver) -> u64 {
    (resolver.samples / AUDITED + 1).next_power_of_two()
}

fn is_root(name: &[u8]) -> bool {
    ROOTS.iter().any(|root| {
        name == root.as_bytes() || (root.contains(['_', '.']) && name.starts_with(root.as_bytes()))
    })
}
