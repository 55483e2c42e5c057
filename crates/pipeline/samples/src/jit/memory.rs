//! The memory that one process keeps generated code in, and the code of its dumps that shows there.

use std::ops::Range;
use std::sync::Arc;

use ferf_jit::Ranges;
use ferf_process::Mapping;

use super::history::{Shown, Step};

/// Its methods return the mappings that the process model needs to follow.
#[derive(Default)]
pub(super) struct Memory {
    /// It says where the process model shows `code`, and the process's map between that.
    arenas: Ranges<()>,
    /// It holds what each address has: its first code until that is replaced. A fork shares it.
    code: Arc<Ranges<Shown>>,
}

fn showing((range, Shown { object, shift }): (Range<u64>, Shown)) -> Mapping {
    Mapping { start: range.start, end: range.end, offset: range.start.wrapping_add(shift), object, shared: 0 }
}

impl Memory {
    pub fn fork(&self) -> Memory {
        Memory { arenas: Ranges::default(), code: self.code.clone() }
    }

    pub fn has_code(&self) -> bool {
        self.code.within(0..u64::MAX).next().is_some()
    }

    /// Notes a mapping that holds no generated code.
    pub fn cover(&mut self, mapping: &Mapping) {
        self.arenas.remove(mapping.start..mapping.end);
    }

    /// Notes a mapping for generated code. The kernel reports a whole arena again each time that a part of it is
    /// made executable, which must not hide the code, so only what is new gets mapped.
    pub fn add_arena(&mut self, arena: &Mapping) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        for new in self.arenas.gaps(arena.start..arena.end) {
            let offset = arena.offset.wrapping_add(new.start - arena.start);
            mappings.push(Mapping { start: new.start, end: new.end, offset, ..*arena });
            mappings.extend(self.code.within(new).map(showing));
        }
        self.arenas.insert(arena.start..arena.end, ());
        mappings
    }

    /// Shows a step ahead of its time wherever it is the first code. Nothing else can have run there, so no error
    /// in the clock leaves it nameless.
    pub fn foresee(&mut self, step: &Step, mappings: &mut Vec<Mapping>) {
        for unused in Arc::make_mut(&mut self.code).fill(step.range.clone(), step.shown) {
            mappings.extend(self.arenas.within(unused).map(|(part, ())| showing((part, step.shown))));
        }
    }

    /// Shows a step at its time, unless all of it shows already.
    pub fn apply(&mut self, step: Step) -> Option<Mapping> {
        let Step { range, shown, .. } = step;
        let foreseen = self.code.within(range.clone()).all(|(_, already)| already == shown);
        if !foreseen {
            Arc::make_mut(&mut self.code).insert(range.clone(), shown);
        }
        (!foreseen || !self.arenas.gaps(range.clone()).is_empty()).then(|| showing((range, shown)))
    }
}
