//! Writing the jitdump that a recording holds of a process's generated code.

use std::ops::Range;
use std::sync::Arc;

use ferf_abi::{Encoder, Endian};
use foldhash::HashMap;

use crate::dump::{CODE_LOAD, CODE_MOVE, CODE_UNWINDING_INFO, PREFIX_SIZE};
use crate::header::{HEADER_SIZE, MAGIC};
use crate::{Code, Header, Placement};

pub struct LogWriter {
    out: Encoder,
    pid: u32,
    loads: u64,
    /// It holds the index that each piece of code has got, by the address of its description.
    indexes: HashMap<usize, u64>,
}

impl LogWriter {
    /// The log keeps the pid and the time of a dump's `header`, which tell that dump from a later one at its path.
    pub fn new(header: Option<&Header>) -> LogWriter {
        let (endian, machine, pid, time) = header.map_or((Endian::Native, 0, 0, 0), |header| {
            (header.endian, header.machine, header.pid, header.time)
        });
        let mut out = Encoder::new(endian);
        out.u32(MAGIC).u32(1).u32(HEADER_SIZE as u32).u32(machine.into()).u32(0).u32(pid).u64(time).u64(0);
        LogWriter { out, pid, loads: 0, indexes: HashMap::default() }
    }

    fn record(&mut self, kind: u32, time: u64, body_size: usize) -> &mut Encoder {
        self.out.u32(kind).u32((PREFIX_SIZE + body_size) as u32).u64(time)
    }

    /// Says that from `time` on, `range` has the code of this name.
    pub fn load(&mut self, time: u64, range: Range<u64>, name: &[u8], instructions: &[u8]) {
        let (pid, index, name) = (self.pid, self.loads, ferf_abi::until_nul(name));
        let body = self.record(CODE_LOAD, time, 40 + name.len() + 1 + instructions.len());
        body.u32(pid).u32(pid).words([range.start, range.start, range.end - range.start, index]);
        body.bytes(name).bytes(&[0]).bytes(instructions);
        self.loads += 1;
    }

    /// Copies a load or a move, with another time. `unwindable` keeps the code's instructions and its unwind table.
    pub fn copy(&mut self, time: u64, Placement { start, code, .. }: &Placement, unwindable: bool) {
        if let Some(&index) = self.indexes.get(&Arc::<Code>::as_ptr(code).addr()) {
            let (pid, words) = (self.pid, [*start, code.loaded_at, *start, code.size.into(), index]);
            self.record(CODE_MOVE, time, 48).u32(pid).u32(pid).words(words);
            return;
        }
        self.indexes.insert(Arc::as_ptr(code).addr(), self.loads);
        let table = &code.batch.bytes[code.unwinding_info.clone()];
        if unwindable && !table.is_empty() {
            self.record(CODE_UNWINDING_INFO, time, table.len()).bytes(table);
        }
        self.load(
            time,
            code.range_at(*start),
            code.name(),
            if unwindable { code.instructions() } else { &[] },
        );
    }

    /// It returns `None` if there is no code in it.
    pub fn finish(self) -> Option<Vec<u8>> {
        (self.loads > 0).then_some(self.out.out)
    }
}
