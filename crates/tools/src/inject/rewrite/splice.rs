//! The mmap records of generated code, each at its place among the input's records.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ferf_abi::sideband::{FileIdentity, Mmap, Sideband, SidebandWriter, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Kind, Record, SampleId};
use ferf_jit::Code;
use ferf_process::Moment;
use ferf_recording::Metadata;
use ferf_samples::Session;
use ferf_symbols::FileOffset;
use foldhash::HashMap;

use super::build_ids::Stamper;
use super::copy::LONGEST_PATH;
use super::elf;
use super::jitted::{Files, Jitted};

struct Addition {
    pid: i32,
    range: Range<u64>,
    /// It holds the file and the offset in it. Without them, it is a part of the mapping that it stands in for.
    code: Option<(Arc<Jitted>, u64)>,
}

#[derive(Default)]
pub(crate) struct Splicer {
    /// It holds what stands in for the record at each position.
    replacements: HashMap<u64, Vec<Addition>>,
    /// They are in order of time.
    timed: VecDeque<(u64, Addition)>,
}

impl Splicer {
    pub fn new(session: &Session, files: &Files) -> Splicer {
        let rewrite = session.jit_rewrite();
        let mut starts: Vec<(i32, u64)> =
            rewrite.mappings.iter().map(|added| (added.pid, added.mapping.start)).collect();
        starts.sort_unstable();
        let mut splicer = Splicer::default();
        splicer.replacements.extend(rewrite.replaced.iter().map(|&position| (position, Vec::new())));
        for added in &rewrite.mappings {
            let mut addition =
                Addition { pid: added.pid, range: added.mapping.start..added.mapping.end, code: None };
            let object = session.mapped_object(added.mapping.object);
            if let Some((code, distance)) = object.jit_code(FileOffset(added.mapping.offset)) {
                let Some(file) = files.get(&Arc::as_ptr(code)) else { continue };
                addition.code = Some((file.clone(), elf::TEXT_OFFSET + distance));
                // perf reads unwind tables through the mapping, so it takes them in, short of any other code.
                let next =
                    starts.get(starts.partition_point(|&start| start < (added.pid, addition.range.end)));
                let room = next.filter(|(pid, _)| *pid == added.pid).map_or(u64::MAX, |&(_, start)| start);
                if distance + (addition.range.end - addition.range.start) == u64::from(code.size) {
                    addition.range.end = addition.range.end.saturating_add(room_for_tables(code)).min(room);
                }
            }
            let Moment { time, position } = added.moment;
            match splicer.replacements.get_mut(&position) {
                Some(additions) => additions.push(addition),
                None => splicer.timed.push_back((time, addition)),
            }
        }
        splicer.timed.make_contiguous().sort_by_key(|(time, _)| *time);
        splicer
    }

    /// Writes what goes before `record`, which must be the input's next. Returns whether that stands in for it.
    #[inline]
    pub fn splice(
        &mut self,
        record: &Record,
        position: u64,
        metadata: &Metadata,
        stamper: &mut Stamper,
        out: &mut Encoder,
    ) -> bool {
        if !record.kind.is_kernel() || (self.timed.is_empty() && self.replacements.is_empty()) {
            return false;
        }
        let Some(event) = metadata.events.get(metadata.event_of(record).unwrap_or(0)) else { return false };
        if record.kind == Kind::SAMPLE {
            self.write_until(event.layout.time(record).unwrap_or(0), metadata, stamper, out);
            return false;
        }
        // Readers order records a round at a time, so one goes right before the first that is not older.
        let who = SampleId::parse(record, &event.attr).unwrap_or(SampleId::ZERO);
        self.write_until(if who.time == u64::MAX { 0 } else { who.time }, metadata, stamper, out);
        let (Some(additions), Ok(Sideband::Mmap(map))) =
            (self.replacements.remove(&position), Sideband::parse(record))
        else {
            return false;
        };
        additions.iter().for_each(|addition| addition.write(Some(&map), &event.attr, who, stamper, out));
        true
    }

    /// Writes the code that came after the last record.
    pub fn finish(&mut self, metadata: &Metadata, stamper: &mut Stamper, out: &mut Encoder) {
        self.write_until(u64::MAX, metadata, stamper, out);
    }

    fn write_until(&mut self, limit: u64, metadata: &Metadata, stamper: &mut Stamper, out: &mut Encoder) {
        while let Some(event) = metadata.events.first()
            && let Some((time, addition)) = self.timed.pop_front_if(|(time, _)| *time <= limit)
        {
            let id = event.ids.first().copied().unwrap_or(0);
            let who = SampleId { pid: addition.pid, tid: addition.pid, time, id, ..SampleId::ZERO };
            addition.write(None, &event.attr, who, stamper, out);
        }
    }
}

/// Returns the bytes after the code that the runtime left free for its unwind tables.
fn room_for_tables(code: &Code) -> u64 {
    let tables = code.unwinding().filter(|tables| tables.reserved);
    tables.map_or(0, |tables| {
        tables.offset - u64::from(code.size) + (tables.frames.len() + tables.index.len()) as u64
    })
}

impl Addition {
    fn write(
        &self,
        replaced: Option<&Mmap>,
        attr: &Attr,
        who: SampleId,
        stamper: &mut Stamper,
        out: &mut Encoder,
    ) {
        let (start, len) = (self.range.start, self.range.end - self.range.start);
        let map = match (&self.code, replaced) {
            (Some((file, offset)), _) => {
                stamper.add(&file.entry, out);
                Mmap {
                    mode: CpuMode::User,
                    pid: self.pid,
                    tid: self.pid,
                    start,
                    len,
                    pgoff: *offset,
                    identity: match stamper.rewrites_mappings() {
                        true => FileIdentity::BuildId(Some(file.entry.id)),
                        false => file.identity,
                    },
                    prot: protection::READ | protection::EXEC,
                    flags: protection::MAP_PRIVATE,
                    path: &file.entry.path,
                }
            }
            (None, Some(whole)) => {
                let path = &whole.path[..whole.path.len().min(LONGEST_PATH)];
                Mmap {
                    start,
                    len,
                    pgoff: whole.pgoff.wrapping_add(start.wrapping_sub(whole.start)),
                    path,
                    ..*whole
                }
            }
            (None, None) => return,
        };
        SidebandWriter { encoder: out, attr, who }.mmap(&map);
    }
}
