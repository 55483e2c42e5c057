//! The functions that addresses are in, each looked up once.

use std::ops::Index;

use ferf_abi::CpuMode;
use ferf_process::Thread;
use ferf_samples::{Frame, Resolver, Walk, Walker};
use foldhash::HashMap;

use super::Traced;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CallerId(u32);

#[derive(Clone, Debug)]
pub struct Caller {
    pub address: u64,
    /// The name comes with the address's distance from the function's start.
    pub function: Option<(Box<[u8]>, u64)>,
    /// It is one of the kernel's functions for taking locks and for scheduling.
    pub waits: bool,
}

impl Caller {
    /// Returns the function's name, which is empty if there is none.
    pub fn name(&self) -> &[u8] {
        self.function.as_ref().map_or(&[], |(name, _)| name)
    }
}

pub struct Callers {
    walker: Walker,
    known: Known,
}

#[derive(Default)]
struct Known {
    kernel_only: bool,
    all: Vec<Caller>,
    /// The key is an address space, which is `None` for the kernel, and an address.
    ids: HashMap<(Option<u64>, u64), CallerId>,
}

impl Known {
    #[inline]
    fn find(&mut self, resolver: &Resolver, thread: &Thread, step: Frame) -> CallerId {
        let space = (step.mode != CpuMode::Kernel).then(|| thread.maps.key());
        *self.ids.entry((space, step.address)).or_insert_with(|| {
            let found = resolver.locate_if(thread, step, space.is_none() || !self.kernel_only);
            let function = (found.place.object.zip(found.symbol))
                .map(|(object, (symbol, distance))| (resolver.symbol_name(object, symbol).into(), distance));
            self.all.push(Caller {
                address: step.address,
                function,
                waits: resolver.is_waiting_code(found.place),
            });
            CallerId(self.all.len() as u32 - 1)
        })
    }
}

impl Callers {
    /// Of each stack, it will give the innermost `max` frames. With `kernel_only`, it names no others.
    pub fn new(max: usize, kernel_only: bool) -> Callers {
        let walker = Walker::new(Walk { max, inlines: false, ..Walk::default() });
        Callers { walker, known: Known { kernel_only, ..Known::default() } }
    }

    pub fn in_kernel(&mut self, sample: &Traced, address: u64) -> Option<CallerId> {
        let step = Frame::at(CpuMode::Kernel, address);
        sample
            .resolver
            .with_sample(sample.header, |whole| self.known.find(sample.resolver, whole.thread, step))
    }

    /// Replaces `stack` with the sample's frames, from the innermost outwards.
    pub fn walk(&mut self, sample: &Traced, stack: &mut Vec<CallerId>) {
        stack.clear();
        self.visit(sample, |id, _| {
            stack.push(id);
            false
        });
    }

    /// Returns the innermost frame that is `wanted`. Those beyond it are not looked up.
    pub fn first(&mut self, sample: &Traced, wanted: impl Fn(&Caller) -> bool) -> Option<CallerId> {
        self.visit(sample, |_, caller| wanted(caller))
    }

    fn visit(
        &mut self,
        sample: &Traced,
        mut stop: impl FnMut(CallerId, &Caller) -> bool,
    ) -> Option<CallerId> {
        let (resolver, known) = (sample.resolver, &mut self.known);
        resolver.with_sample(sample.header, |sample| {
            self.walker.walk(resolver, sample).iter().find_map(|&step| {
                Some(known.find(resolver, sample.thread, step))
                    .filter(|&id| stop(id, &known.all[id.0 as usize]))
            })
        })?
    }
}

impl Index<CallerId> for Callers {
    type Output = Caller;

    #[inline]
    fn index(&self, id: CallerId) -> &Caller {
        &self.known.all[id.0 as usize]
    }
}
