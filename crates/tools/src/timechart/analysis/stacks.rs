//! The distinct call chains of a chart, each kept once.

use std::num::NonZeroU32;

use ferf_profile::traced::{Caller, CallerId, Callers, Traced};
use foldhash::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StackId(NonZeroU32);

pub struct Stacks {
    callers: Callers,
    all: Vec<Box<[CallerId]>>,
    ids: HashMap<Box<[CallerId]>, StackId>,
    /// It is kept so that a known stack allocates nothing.
    scratch: Vec<CallerId>,
}

impl Stacks {
    pub(super) fn new() -> Stacks {
        let callers = Callers::new(usize::MAX, false);
        Stacks { callers, all: Vec::new(), ids: HashMap::default(), scratch: Vec::new() }
    }

    /// Returns `None` for a sample without a call chain.
    pub(super) fn add(&mut self, sample: &Traced) -> Option<StackId> {
        self.callers.walk(sample, &mut self.scratch);
        if self.scratch.is_empty() {
            return None;
        }
        if let Some(&id) = self.ids.get(&self.scratch[..]) {
            return Some(id);
        }
        self.all.push(self.scratch[..].into());
        let id = StackId(NonZeroU32::new(self.all.len() as u32)?);
        self.ids.insert(self.scratch[..].into(), id);
        Some(id)
    }

    /// Returns the frames, from the innermost outwards.
    pub fn frames(&self, id: StackId) -> impl Iterator<Item = &Caller> {
        self.all[id.0.get() as usize - 1].iter().map(|&caller| &self.callers[caller])
    }
}
