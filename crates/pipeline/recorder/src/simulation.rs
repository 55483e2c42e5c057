//! The recorder's shards on rings that are only bytes, to measure them for more CPUs than a machine has.

use std::sync::{Mutex, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;

use ferf_abi::{Attr, Endian, Record};
use ferf_capture::DueRecords;
use ferf_machine::Machine;
use ferf_unwind::Arch;
use foldhash::HashMap;

use crate::describe::now;
use crate::mapped::MappedFiles;
use crate::shards::{Job, Shards};
use crate::unwinding::Unwinding;

/// `Work` is what one shard has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub samples: u64,
    pub cpu_time: Duration,
}

type Ledger = Mutex<HashMap<ThreadId, Work>>;

pub(crate) struct SimulatedRing<'a> {
    records: &'a [u8],
    ledger: Option<&'a Ledger>,
}

impl SimulatedRing<'_> {
    pub fn new(records: &[u8]) -> SimulatedRing<'_> {
        SimulatedRing { records, ledger: None }
    }
}

impl DueRecords for SimulatedRing<'_> {
    fn size(&self) -> u64 {
        self.records.len() as u64
    }

    fn take_each(self, visit: impl FnMut(&Record)) {
        let cpu_time = || Duration::from_nanos(now(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0));
        let start = cpu_time();
        let samples = Record::all(self.records, Endian::Native).inspect(visit).count() as u64;
        let spent = cpu_time() - start;
        if let Some(ledger) = self.ledger {
            let mut ledger = ledger.lock().unwrap_or_else(PoisonError::into_inner);
            let work = ledger.entry(std::thread::current().id()).or_default();
            *work = Work { samples: work.samples + samples, cpu_time: work.cpu_time + spent };
        }
    }

    fn take_all(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.records);
    }
}

/// Has `count` shards unwind the samples of `rings`, round after round, and returns the work of each that did any.
///
/// The records are from a recording of this machine with copied stacks and one event, which `attr` describes. `sideband`
/// has all that are not samples. The first round is not counted, because it reads the programs' tables.
pub fn unwind(attr: &Attr, sideband: &[u8], rings: &[Vec<u8>], count: usize, rounds: usize) -> Vec<Work> {
    let Some(arch) = Arch::named(std::env::consts::ARCH) else { return Vec::new() };
    let mut unwinding = Unwinding::new(arch, std::iter::once(attr.clone()), &[true]);
    let (mut files, mut shards) = (MappedFiles::new(Machine::this(), false), Shards::default());
    Record::all(sideband, Endian::Native)
        .for_each(|record| unwinding.preview(&record, 0, true, true, &mut files));
    unwinding.apply_changes();
    shards.grow_to(count);
    let (ledger, mut written) = (Ledger::default(), vec![Vec::new(); rings.len()]);
    for round in 0..=rounds {
        written.iter_mut().for_each(Vec::clear);
        let jobs = rings.iter().zip(&mut written).map(|(records, out)| {
            let ring =
                SimulatedRing { ledger: (round > 0).then_some(&ledger), ..SimulatedRing::new(records) };
            Job { cpu: None, size: ring.size(), input: (ring, out) }
        });
        unwinding.rewrite_all(&mut shards, jobs.collect(), |_| 0);
    }
    ledger.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}
