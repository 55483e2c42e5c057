//! What a session has learnt of generated code, for warnings and for `inject`.

use std::sync::Arc;

use ferf_jit::Dump;
use ferf_process::{Mapping, Moment, Processes};
use ferf_symbols::Object;

use super::Jits;

/// A `JitProcess` is a process that has mapped a runtime, a dump, or memory for generated code.
pub struct JitProcess<'a> {
    pub pid: i32,
    /// It holds the files that give its runtime away.
    pub runtimes: Vec<&'a Object>,
    /// It holds the memory for its code. A sample lies in one of these only if no dump names it.
    pub arenas: Vec<&'a Object>,
    /// It holds its dumps, each with the objects that were made of it.
    pub dumps: Vec<(&'a Dump, Vec<&'a Object>)>,
    /// It is true if `inject --jit` has turned a dump of its into files.
    pub injected: bool,
}

/// A `JitMapping` is a mapping that no record of the recording states.
#[derive(Clone, Copy, Debug)]
pub struct JitMapping {
    /// The moment is that of the record that it stands in for, or a time with the position 0.
    pub moment: Moment,
    pub pid: i32,
    /// It maps code from a dump, or else a part of the mapping that it stands in for.
    pub mapping: Mapping,
}

/// `JitRewrite` holds the changes that would make a recording show the code of its dumps without them.
#[derive(Default)]
pub struct JitRewrite {
    /// It holds the positions of the mmap records to leave out. A position is 1 plus the sizes of the records before.
    pub replaced: Vec<u64>,
    /// They are in the order that they take effect.
    pub mappings: Vec<JitMapping>,
}

impl JitRewrite {
    pub(super) fn apply(
        &mut self,
        model: &mut Processes,
        moment: Moment,
        pid: i32,
        mappings: impl IntoIterator<Item = Mapping>,
    ) {
        for mapping in mappings {
            model.map(pid, pid, mapping);
            self.mappings.push(JitMapping { moment, pid, mapping });
        }
    }
}

impl Jits {
    /// `all` are the session's objects.
    pub fn summary<'a>(&'a self, all: &'a [Arc<Object>]) -> impl Iterator<Item = JitProcess<'a>> {
        let objects = |numbers: &[u32]| numbers.iter().map(|&number| &*all[number as usize]).collect();
        self.processes.iter().map(move |process| JitProcess {
            pid: process.pid,
            runtimes: objects(&process.runtimes),
            arenas: objects(&process.arenas),
            dumps: (process.histories.iter().map(|&number| &self.histories[number]))
                .filter(|history| !history.is_map())
                .map(|history| (&history.dump, objects(&history.objects)))
                .collect(),
            injected: process.injected,
        })
    }
}
