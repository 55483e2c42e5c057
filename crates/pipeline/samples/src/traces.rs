//! What the first pass keeps of a hardware trace, and of the threads that ran during it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferf_abi::auxtrace::{AuxtraceError, Chunk, OVERWRITE, TRUNCATED};
use ferf_abi::sideband::Sideband;
use ferf_abi::{Kind, SampleId, Short};
use ferf_itrace::Queue;
use ferf_recording::{Buffer, Entry};
use foldhash::HashMap;

#[derive(Default)]
pub(crate) struct Traces {
    /// The key is the number of the ring.
    pub queues: BTreeMap<u32, Queue>,
    pub losses: Vec<AuxtraceError<'static>>,
    /// It is true if the kernel has said that a ring is overwritten. Nothing else does in a recording of SPE.
    pub has_snapshots: bool,
    pub buffer: Option<Arc<Buffer>>,
    pub tasks: Tasks,
}

/// An `Arrival` is a thread that has come to a CPU.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub time: u64,
    pub pid: i32,
    pub tid: i32,
}

/// Each list is in time order once decoding starts.
#[derive(Default)]
pub(crate) struct Tasks {
    /// The key is a CPU.
    pub arrivals: HashMap<i32, Vec<Arrival>>,
    /// These are the times when each thread was forked or ran a new program.
    pub births: HashMap<i32, Vec<u64>>,
    pub processes: HashMap<i32, i32>,
    /// It is true if context switches were recorded.
    pub switched: bool,
}

impl Traces {
    pub fn note(&mut self, entry: &Entry, who: &SampleId) -> Result<(), Short> {
        if entry.record.kind == Kind::AUXTRACE {
            let (chunk, range) = (Chunk::parse(&entry.record)?, entry.buffer.trace_after(&entry.record));
            let queue = self.queues.entry(chunk.queue).or_insert_with(|| Queue::new(&chunk));
            queue.push(chunk, self.buffer.insert(entry.buffer.clone()).clone(), range);
            return Ok(());
        }
        let (tasks, SampleId { cpu, pid, tid, time, .. }) = (&mut self.tasks, *who);
        let (pid, tid, arrives, born) = match Sideband::parse(&entry.record)? {
            Sideband::Aux { flags, .. } => {
                self.has_snapshots |= flags & OVERWRITE != 0;
                self.losses.extend((flags & TRUNCATED != 0).then(|| AuxtraceError {
                    cpu,
                    pid,
                    tid,
                    time,
                    ..AuxtraceError::default()
                }));
                return Ok(());
            }
            Sideband::ItraceStart { pid, tid } => (pid, tid, true, false),
            Sideband::Switch { out: false, .. } => (pid, tid, true, false),
            Sideband::Switch { other: Some((pid, tid)), .. } => (pid, tid, true, false),
            Sideband::Fork { task, .. } => (task.pid, task.tid, false, true),
            Sideband::Comm { pid, tid, exec, .. } => (pid, tid, false, exec),
            _ => return Ok(()),
        };
        tasks.switched |= matches!(entry.record.kind, Kind::SWITCH | Kind::SWITCH_CPU_WIDE);
        tasks.processes.insert(tid, pid);
        if arrives {
            tasks.arrivals.entry(cpu).or_default().push(Arrival { time, pid, tid });
        }
        if born {
            tasks.births.entry(tid).or_default().push(time);
        }
        Ok(())
    }
}
