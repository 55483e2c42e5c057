//! When each process began, and where its own program's code is.
//!
//! Some programs copy their code onto anonymous huge pages at the same address. No record says that a mapping has gone,
//! so anonymous memory over a library's code may as well be a JIT's, after a `dlclose`. A program is never unloaded.

use std::sync::Arc;

use ferf_abi::sideband::Task;
use ferf_process::Mapping;
use foldhash::HashMap;

#[derive(Clone, Default)]
enum Text {
    /// The process was found running, or was forked by one that was.
    #[default]
    Unknown,
    /// It has made an exec, and the next file that it maps as code is its program.
    Awaited,
    /// Code that is aligned for huge pages can be a segment of its own.
    Mapped(Arc<[Mapping]>),
}

#[derive(Clone, Default)]
struct Program {
    /// It is the time of its fork or its last exec, or 0.
    began: u64,
    text: Text,
}

impl Program {
    fn segments(&self) -> &[Mapping] {
        if let Text::Mapped(segments) = &self.text { segments } else { &[] }
    }
}

/// The key is a pid. It hears of records in time order.
#[derive(Default)]
pub(crate) struct Programs(HashMap<i32, Program>);

impl Programs {
    pub fn exec(&mut self, pid: i32, time: u64) {
        self.0.insert(pid, Program { began: time, text: Text::Awaited });
    }

    pub fn fork(&mut self, task: Task, inherit_maps: bool) {
        if task.pid == task.tid && task.pid != task.ppid {
            let parent = self.0.get(&task.ppid).filter(|_| inherit_maps).cloned().unwrap_or_default();
            self.0.insert(task.pid, Program { began: task.time, ..parent });
        }
    }

    /// Notes a file that is mapped as code.
    pub fn map(&mut self, pid: i32, mapping: Mapping) {
        const MAX_SEGMENTS: usize = 8;
        let Some(Program { text, .. }) = self.0.get_mut(&pid) else { return };
        match text {
            Text::Awaited => *text = Text::Mapped([mapping].into()),
            Text::Mapped(known) if known[0].object == mapping.object && known.len() < MAX_SEGMENTS => {
                *known = known.iter().copied().chain([mapping]).collect();
            }
            _ => {}
        }
    }

    pub fn began(&self, pid: i32) -> u64 {
        self.0.get(&pid).map_or(0, |program| program.began)
    }

    /// Returns the parts of the program's code that `anonymous` covers.
    pub fn text_under(&self, pid: i32, anonymous: Mapping) -> impl Iterator<Item = Mapping> {
        self.0.get(&pid).into_iter().flat_map(Program::segments).filter_map(move |&text| {
            let (start, end) = (text.start.max(anonymous.start), text.end.min(anonymous.end));
            (start < end).then(|| Mapping {
                start,
                end,
                offset: text.offset.wrapping_add(start - text.start),
                ..text
            })
        })
    }

    pub fn keep_only(&mut self, wanted: impl Fn(i32) -> bool) {
        self.0.retain(|&pid, _| wanted(pid));
    }

    pub fn objects(&self) -> impl Iterator<Item = u32> {
        self.0.values().flat_map(Program::segments).map(|text| text.object)
    }
}
