//! What a session tells of generated code.

use ferf_symbols::{Object, Source};

use super::Session;
use crate::{JitProcess, JitRewrite};

impl Session {
    pub fn jit_processes(&self) -> impl Iterator<Item = JitProcess<'_>> {
        self.index.jits.summary(&self.index.catalog.objects)
    }

    /// Returns whether a process wrote a map, even if no sample has called for it.
    pub fn has_jit_map(&self, process: &JitProcess) -> bool {
        let symbolizer = &self.symbolizer;
        let mut anonymous = process.arenas.iter().filter(|arena| matches!(arena.source, Source::Jit(_)));
        anonymous.any(|arena| arena.has_stored_names() || symbolizer.jit.has_map(process.pid))
    }

    /// It is complete once [`Self::has_ended`].
    pub fn jit_rewrite(&self) -> &JitRewrite {
        &self.index.jits.rewrite
    }

    /// Returns the object with a [`ferf_process::Mapping`]'s number.
    pub fn mapped_object(&self, number: u32) -> &Object {
        &self.index.catalog.objects[number as usize]
    }
}
