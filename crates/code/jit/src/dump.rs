//! `jit-PID.dump`: a runtime's log of the code that it loaded and moved.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use ferf_abi::{Cursor, Short, until_nul};
use ferf_diagnostic::Diagnostic;
use ferf_elf::Missing;
use ferf_elf::files::{self, Bytes};
use ferf_mapping::{Content, Mapped};
use foldhash::HashMap;

use crate::code::Batch;
use crate::{Code, Header, Locator};

/// Each record starts with its type, its size and its time.
pub(crate) const PREFIX_SIZE: usize = 16;

pub(crate) const CODE_LOAD: u32 = 0;
pub(crate) const CODE_MOVE: u32 = 1;
const CODE_DEBUG_INFO: u32 = 2;
pub(crate) const CODE_UNWINDING_INFO: u32 = 4;

/// From `time` on, `code` is at `start`.
#[derive(Clone)]
pub struct Placement {
    /// It is on the dump's clock.
    pub time: u64,
    pub start: u64,
    pub code: Arc<Code>,
}

/// An `Unusable` says why a dump gives nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error(transparent)]
    Closed(Missing),
    #[error("its runtime has written nothing to it")]
    Empty,
    #[error("it is not a jitdump file")]
    Foreign,
}

impl From<&Unusable> for Diagnostic {
    fn from(cause: &Unusable) -> Diagnostic {
        Diagnostic::new(cause.to_string(), cause.fix())
    }
}

ferf_diagnostic::into_diagnostic!(Unusable);

impl Unusable {
    /// Returns what would give the code its names.
    pub fn fix(&self) -> &'static str {
        match self {
            Unusable::Closed(Missing::NotFound) => {
                "read the recording while the process runs, or put the dump back, there or under --symfs"
            }
            Unusable::Closed(why) => why.fix(),
            Unusable::Empty => "let the process exit normally, so that it writes out its buffer",
            Unusable::Foreign => "put back the file that the process wrote, or record again",
        }
    }
}

/// This is a dump, as far as it has been read.
pub struct Dump {
    pid: i32,
    /// It is as the recording has it.
    pub path: Box<[u8]>,
    /// It is the recording's architecture, as `uname` names it, if the caller has set it.
    pub arch: String,
    /// It says where it was found, as this process can name it.
    pub found_at: PathBuf,
    /// It is `Ok` once the file has been read.
    pub header: Result<Header, Unusable>,
    /// It is the time of the first record, which was written after the file was mapped.
    pub first_time: Option<u64>,
    /// It is the offset of the first record that is damaged or cut short.
    pub flaw: Option<u64>,
    /// It is the end of the last load or move. What follows describes code that is still to come.
    position: u64,
    /// It is the file's size when it was last read.
    size: u64,
    by_index: HashMap<u64, Arc<Code>>,
}

/// A `Waiting` holds records that wait for the load that they describe.
#[derive(Default)]
struct Waiting {
    /// It is indexed by the code's address.
    debug_info: HashMap<u64, Range<usize>>,
    unwinding_info: Range<usize>,
}

impl Dump {
    /// Returns the dump that process `pid` mapped. Nothing is read yet.
    pub fn new(pid: i32, path: &[u8]) -> Dump {
        Dump {
            pid,
            path: path.into(),
            arch: String::new(),
            found_at: PathBuf::new(),
            header: Err(Unusable::Empty),
            first_time: None,
            flaw: None,
            position: 0,
            size: 0,
            by_index: HashMap::default(),
        }
    }

    /// Returns the dump that a recording holds in place of the one at `path`, with all its placements.
    pub fn stored(pid: i32, path: &[u8], records: Vec<u8>) -> (Dump, Vec<Placement>) {
        let mut dump = Dump { size: u64::MAX, ..Dump::new(pid, path) };
        let placements = dump.parse(records.into());
        (dump, placements)
    }

    /// Returns what the file has gained since the last call, in order of time.
    pub fn read(&mut self, locator: &Locator) -> Vec<Placement> {
        match self.fetch(locator) {
            Ok(Some(bytes)) => self.parse(bytes),
            Err(why) if self.header.is_err() => {
                self.header = Err(why);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    /// Returns the bytes from `position` on, if there are new ones.
    fn fetch(&mut self, locator: &Locator) -> Result<Option<Bytes>, Unusable> {
        let opened = locator.open(self.pid, |_| files::path_of(&self.path).into());
        let mut found = opened.map_err(|why| match why {
            Missing::NotElf(_) => Unusable::Foreign,
            why => Unusable::Closed(why),
        })?;
        let failed = |error| Unusable::Closed(files::unreadable(&found.path, &error));
        let size = found.file.metadata().map_err(failed)?.len();
        if size <= self.size {
            return Ok(None);
        }
        let bytes = if self.position == 0 {
            Bytes::Mapped(Mapped::new(&found.file, &found.path, Content::JitDump).map_err(failed)?.into())
        } else {
            let mut rest = Vec::new();
            found.file.seek(SeekFrom::Start(self.position)).map_err(failed)?;
            found.file.read_to_end(&mut rest).map_err(failed)?;
            rest.into()
        };
        (self.size, self.found_at) = (size, found.path);
        Ok(Some(bytes))
    }

    fn parse(&mut self, bytes: Bytes) -> Vec<Placement> {
        let known = self.header.clone().ok().map(|header| (header, 0));
        let Some((header, mut at)) = known.or_else(|| Header::parse(&bytes)) else {
            self.header = Err(Unusable::Foreign);
            return Vec::new();
        };
        let header = header.with_machine_of(&self.arch);
        let (batch, origin) = (Arc::new(Batch { header, bytes }), self.position);
        (self.header, self.position) = (Ok(header), origin + at as u64);
        self.flaw = self.flaw.filter(|&flaw| flaw < origin);
        let (mut placements, mut waiting) = (Vec::new(), Waiting::default());
        let mut previous = at;
        while at < batch.bytes.len() {
            let Some((kind, time, end)) = prefix(&batch, at) else {
                // A runtime that writes through a mapping leaves zeros after its last record.
                if batch.bytes[at..].iter().any(|&byte| byte != 0) {
                    self.flaw.get_or_insert(origin + at as u64);
                }
                // The damage may be in the size of the record before, which has then covered others.
                (at, waiting) = (next_load(&batch, previous).unwrap_or(usize::MAX), Waiting::default());
                continue;
            };
            self.first_time.get_or_insert(time);
            match self.take(&batch, kind, at + PREFIX_SIZE..end, &mut waiting) {
                Ok(Some((start, code))) => {
                    self.position = origin + end as u64;
                    placements.push(Placement { time, start, code });
                }
                Ok(None) => {}
                Err(Short) => _ = self.flaw.get_or_insert(origin + at as u64),
            }
            (previous, at) = (at, end);
        }
        placements.retain(|placement| placement.code.size > 0);
        placements.sort_by_key(|placement| placement.time);
        batch.bytes.release();
        placements
    }

    /// Reads the body of a record. For a load or a move, returns the address and the code.
    fn take(
        &mut self,
        batch: &Arc<Batch>,
        kind: u32,
        body: Range<usize>,
        waiting: &mut Waiting,
    ) -> Result<Option<(u64, Arc<Code>)>, Short> {
        let mut c = Cursor::new(&batch.bytes[body.clone()], batch.header.endian);
        match kind {
            CODE_LOAD => {
                let unwinding_info = std::mem::take(&mut waiting.unwinding_info);
                let (_task, _vma, start, size, index) = (c.u64()?, c.u64()?, c.u64()?, c.u64()?, c.u64()?);
                let size = start.checked_add(size).and(u32::try_from(size).ok()).ok_or(Short)?;
                let name_start = body.end - c.rest().len();
                c.bytes(until_nul(c.rest()).len() as u64 + 1)?;
                let code_start = body.end - c.rest().len();
                let code = Arc::new(Code {
                    index,
                    size,
                    loaded_at: start,
                    batch: batch.clone(),
                    name: name_start..code_start - 1,
                    instructions: code_start..code_start + c.rest().len().min(size as usize),
                    debug_info: waiting.debug_info.remove(&start).unwrap_or_default(),
                    unwinding_info,
                    rows: OnceLock::new(),
                });
                self.by_index.insert(index, code.clone());
                return Ok(Some((start, code)));
            }
            CODE_MOVE => {
                let (_task, _vma, _old, new, _size) = (c.u64()?, c.u64()?, c.u64()?, c.u64()?, c.u64()?);
                return Ok(Some((new, self.by_index.get(&c.u64()?).ok_or(Short)?.clone())));
            }
            CODE_DEBUG_INFO => _ = waiting.debug_info.insert(c.u64()?, body),
            CODE_UNWINDING_INFO => waiting.unwinding_info = body,
            _ => {}
        }
        Ok(None)
    }
}

/// Returns the type, the time and the end of the record at `at`, if a whole one is there.
fn prefix(batch: &Batch, at: usize) -> Option<(u32, u64, usize)> {
    let mut c = Cursor::new(&batch.bytes[at..], batch.header.endian);
    let (kind, size, time) = (c.u32().ok()?, c.u32().ok()? as usize, c.u64().ok()?);
    // Types are numbered from 0 upwards and are far from 256.
    (kind <= 0xff && (PREFIX_SIZE..=batch.bytes.len() - at).contains(&size)).then(|| (kind, time, at + size))
}

/// Returns the first load that starts after `damage`. A load starts with the pid, the tid, and its address twice.
fn next_load(batch: &Batch, damage: usize) -> Option<usize> {
    let pid = batch.header.endian.u32(batch.header.pid.to_ne_bytes()).to_ne_bytes();
    let bodies = memchr::memmem::find_iter(batch.bytes.get(damage + 1 + PREFIX_SIZE..)?, &pid);
    bodies.map(|found| damage + 1 + found).find(|&at| {
        let addresses = batch.bytes[at + PREFIX_SIZE..].get(8..24);
        matches!(prefix(batch, at), Some((CODE_LOAD, ..)))
            && addresses.is_some_and(|both| both[..8] == both[8..])
    })
}

#[cfg(test)]
mod tests {
    use ferf_abi::{Encoder, Endian};

    use super::*;
    use crate::Layer;
    use crate::header::{HEADER_SIZE, MAGIC};
    use ferf_elf::FileOffset;

    /// `first` has lines and an unwind table. `second` replaces it, and `first` then moves to 0x2000.
    fn written(endian: Endian, reserved: u32, bias: u64) -> Vec<u8> {
        let mut e = Encoder::new(endian);
        e.u32(MAGIC).u32(1).u32(40).u32(62).u32(reserved).u32(7).u64(0).u64(0);
        let mut record = |kind, time, write: &dyn Fn(&mut Encoder) -> &mut Encoder| {
            let mut body = Encoder::new(endian);
            e.u32(kind).u32(16 + write(&mut body).out.len() as u32).u64(time).bytes(&body.out);
        };
        record(CODE_DEBUG_INFO, 1, &|e| {
            e.words([0x1000, 2, 0x1000 + bias]).u32(10).u32(0).bytes(b"a.js\0");
            e.u64(0x1020 + bias).u32(11).u32(0).bytes(b"\xff\0")
        });
        record(CODE_UNWINDING_INFO, 1, &|e| e.words([11, 5, 11]).bytes(b"framesindex"));
        record(CODE_LOAD, 1, &|e| {
            e.u32(7).u32(7).words([0x1000, 0x1000, 99, 1]).bytes(b"first\0").bytes(&[1; 99])
        });
        record(CODE_LOAD, 2, &|e| e.u32(7).u32(7).words([0x1000, 0x1000, 9, 2]).bytes(b"second\0"));
        record(CODE_MOVE, 3, &|e| e.u32(7).u32(7).words([0x2000, 0x1000, 0x2000, 99, 1]));
        e.out
    }

    fn names(placements: &[Placement]) -> Vec<&str> {
        placements.iter().map(|placement| str::from_utf8(placement.code.name()).unwrap()).collect()
    }

    #[test]
    fn replaced_code_keeps_its_lines_and_its_unwind_table() {
        for (endian, reserved, bias) in [(Endian::Native, 0, 0), (Endian::Swapped, 0xdead_beef, 0x40)] {
            let placements = Dump::new(7, b"").parse(Bytes::from(written(endian, reserved, bias)));
            assert_eq!(names(&placements), ["first", "second", "first"]);
            assert_eq!(placements[2].start, 0x2000);
            let layers = Layer::split(7, placements[..2].iter().map(|placement| &placement.code));
            let (older, newer) = (&layers[0], &layers[1]);
            fn line(layer: &Layer, address: u64) -> Option<(&[u8], u32)> {
                let (code, distance) = layer.at(FileOffset(address))?;
                code.line_at(distance).map(|line| (line.file, line.line))
            }
            let lines = [0x101f, 0x1020, 0x1063].map(|address| line(older, address));
            assert_eq!(lines, [Some((&b"a.js"[..], 10)), Some((b"a.js", 11)), None]);
            let frames = |layer: &Layer, at| {
                let unwinding = layer.at(FileOffset(at))?.0.unwinding()?;
                Some((unwinding.frames.to_vec(), unwinding.offset))
            };
            let table = ((b"frames").to_vec(), 104);
            assert_eq!(frames(older, 0x1005), Some(table));
            assert_eq!((line(newer, 0x1000), frames(newer, 0x1000)), (None, None));
        }
    }

    #[test]
    fn a_dump_that_is_read_while_it_grows_gives_everything_once() {
        let bytes = written(Endian::Native, 0, 0);
        for cut in 0..bytes.len() {
            let mut dump = Dump::new(7, b"");
            let mut placements = dump.parse(Bytes::from(bytes[..cut].to_vec()));
            placements.extend(dump.parse(Bytes::from(bytes[dump.position as usize..].to_vec())));
            assert_eq!((names(&placements), dump.flaw), (vec!["first", "second", "first"], None), "{cut}");
            assert_eq!(placements[0].code.lines().count(), 2, "{cut}");
        }
    }

    #[test]
    fn one_damaged_byte_after_the_header_never_costs_both_functions() {
        let whole = written(Endian::Native, 0, 0);
        for (at, byte) in (HEADER_SIZE..whole.len()).flat_map(|at| [(at, 0), (at, 0xff)]) {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            let placements = Dump::new(7, b"").parse(Bytes::from(bytes));
            assert!(placements.iter().any(|placement| [1, 2].contains(&placement.code.index)), "{at} {byte}");
            for Placement { code, .. } in &placements {
                assert!(code.lines().all(|line| line.offset < code.size.into()));
                assert!(code.unwinding().is_none_or(|unwinding| unwinding.frames.len() <= 11));
            }
        }
    }
}
