//! A session that goes on without end, while another thread shows what it has found.

use std::sync::Arc;

use ferf_process::{NameId, Processes};
use ferf_recording::Metadata;
use ferf_symbols::{Object, Symbolizer};
use foldhash::HashSet;

use crate::runtime::RuntimeFrames;
use crate::{Doubts, Gaps, ObjectId, Scene, Session};

/// What results refer to.
#[derive(Default)]
pub struct Mentioned {
    pub tasks: HashSet<i32>,
    pub names: Vec<NameId>,
    pub objects: Vec<ObjectId>,
}

/// What it takes to give names to results. It has no mappings, so it cannot resolve further samples.
pub struct Still {
    metadata: Metadata,
    processes: Processes,
    objects: Vec<Arc<Object>>,
    kernel: Option<u32>,
    symbolizer: Arc<Symbolizer>,
    runtime_frames: Arc<RuntimeFrames>,
    doubts: Doubts,
    gaps: Gaps,
}

impl Still {
    pub fn scene(&self) -> Scene<'_> {
        let Still { metadata, processes, objects, kernel, symbolizer, runtime_frames, doubts, gaps } = self;
        let (kernel, samples, shift, roster) = (*kernel, 0, 0, None);
        Scene {
            metadata,
            processes,
            objects,
            kernel,
            shared: &[],
            symbolizer,
            runtime_frames,
            doubts,
            gaps,
            samples,
            shift,
            roster,
        }
    }
}

impl Session {
    pub fn still(&self, mentioned: &Mentioned) -> Still {
        Still {
            metadata: self.recording.metadata.clone(),
            processes: self.index.processes.names_of(&mentioned.tasks),
            objects: self.index.catalog.objects.clone(),
            kernel: self.index.catalog.kernel,
            symbolizer: self.symbolizer.clone(),
            runtime_frames: self.runtime_frames.clone(),
            doubts: Doubts::default(),
            gaps: Gaps::default(),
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
            .chain(self.runtime_frames.objects())
            .map(|object| object.index() as u32);
        let awaited: Vec<u32> =
            index.awaited_objects().chain(index.programs.objects()).chain(mentioned).collect();
        index.catalog.keep_only(index.processes.objects().chain(index.jits.objects()).chain(awaited));
    }
}
