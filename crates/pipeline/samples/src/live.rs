//! A session that goes on without end, while another thread shows what it has found.

use std::sync::Arc;

use ferf_process::{NameId, Processes};
use ferf_recording::Metadata;
use ferf_symbols::{Object, Symbolizer};
use foldhash::HashSet;

use crate::runtime::RuntimeFrames;
use crate::state::MachineState;
use crate::{Gaps, ObjectId, Resolver, Session, UnwindStats};

/// `Mentioned` holds what results refer to.
#[derive(Default)]
pub struct Mentioned {
    pub tasks: HashSet<i32>,
    pub names: Vec<NameId>,
    pub objects: Vec<ObjectId>,
}

/// A `NameTable` holds what it takes to give names to results. It has no mappings, so it cannot resolve further
/// samples.
pub struct NameTable {
    metadata: Metadata,
    processes: Processes,
    objects: Vec<Arc<Object>>,
    kernel: Option<u32>,
    symbolizer: Arc<Symbolizer>,
    runtime_frames: Arc<RuntimeFrames>,
    unwind_stats: UnwindStats,
    gaps: Gaps,
    state: MachineState,
}

impl NameTable {
    pub fn resolver(&self) -> Resolver<'_> {
        let NameTable {
            metadata,
            processes,
            objects,
            kernel,
            symbolizer,
            runtime_frames,
            unwind_stats,
            gaps,
            state,
        } = self;
        let (kernel, samples, shift, fleet_names) = (*kernel, 0, 0, None);
        Resolver {
            metadata,
            processes,
            objects,
            kernel,
            guests: &[],
            shared: &[],
            symbolizer,
            runtime_frames,
            unwind_stats,
            gaps,
            state,
            samples,
            shift,
            windows: &[],
            fleet_names,
        }
    }
}

impl Session {
    pub fn name_table(&self, mentioned: &Mentioned) -> NameTable {
        NameTable {
            metadata: self.recording.metadata.clone(),
            processes: self.index.processes.names_of(&mentioned.tasks),
            objects: self.index.catalog.objects.clone(),
            kernel: self.index.catalog.kernel,
            symbolizer: self.symbolizer.clone(),
            runtime_frames: self.index.runtime_frames.clone(),
            unwind_stats: UnwindStats::default(),
            gaps: Gaps::default(),
            state: MachineState::default(),
        }
    }

    /// Drops the threads that are no longer `running`, and the objects that nothing maps or mentions. Workers from
    /// before must not be used again.
    pub fn forget(&mut self, running: impl Fn(i32) -> bool, mentioned: &Mentioned) {
        let index = &mut self.index;
        index.processes.forget(index.released, &running, &mentioned.tasks, &mentioned.names);
        index.jits.forget(&index.processes);
        index.programs.keep_only(|pid| index.processes.knows(pid));
        self.symbolizer.jit.keep_only(|pid| index.processes.knows(pid) || running(pid));
        let mentioned = mentioned
            .objects
            .iter()
            .copied()
            .chain(index.runtime_frames.objects())
            .map(|object| object.index() as u32);
        let awaited: Vec<u32> =
            index.awaited_objects().chain(index.programs.objects()).chain(mentioned).collect();
        index.catalog.keep_only(index.processes.objects().chain(index.jits.objects()).chain(awaited));
    }
}
