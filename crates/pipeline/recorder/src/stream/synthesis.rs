//! The records that the recorder makes up, of which most describe the processes that were running already.

use ferf_abi::attr::flag;
use ferf_abi::sideband::{Sideband, SidebandWriter};
use ferf_abi::{Encoder, Endian, Record, SampleId};
use ferf_capture::Drain;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::Stream;
use crate::mapped::MappedFiles;
use crate::snapshot::Process;
use crate::{Error, Synthesis};

/// So many processes are read from `/proc` before they are described.
const BATCH: usize = 256;

impl Stream {
    /// Makes records that the kernel did not write, as if `event` had, and shows them to the unwinder.
    fn make_up<T>(
        &mut self,
        event: Option<usize>,
        write: impl FnOnce(&mut SidebandWriter, &mut MappedFiles) -> T,
    ) -> (Vec<u8>, T) {
        let described = &self.description.events[event.unwrap_or(0)];
        let who = SampleId { id: event.and(described.ids.first().copied()).unwrap_or(0), ..SampleId::ZERO };
        let mut encoder = Encoder::default();
        let out = &mut SidebandWriter { encoder: &mut encoder, attr: &described.attr, who };
        let result = write(out, &mut self.inspector.files);
        for record in Record::all(&encoder.out, Endian::Native) {
            self.inspector.preview(&record, true, true);
            if let (Some(watcher), Ok(record)) = (&self.watcher, Sideband::parse(&record)) {
                watcher.note_running(&record);
            }
        }
        (encoder.out, result)
    }

    /// Returns whether any event has this flag.
    pub(super) fn tracks(&self, records: u64) -> bool {
        self.description.events.iter().any(|event| event.attr.has(records))
    }

    pub(super) fn add_to_round(&mut self, mut records: Vec<u8>) {
        self.inspector.drained(0, &mut records);
        self.round.trailing.append(&mut records);
    }

    /// Makes such records, and adds them to the round.
    pub(super) fn synthesize<T>(
        &mut self,
        event: Option<usize>,
        write: impl FnOnce(&mut SidebandWriter) -> T,
    ) -> T {
        let (records, result) = self.make_up(event, |out, _| write(out));
        self.add_to_round(records);
        result
    }

    /// Makes records of what `/proc` says of these processes, and adds those to the round that are `wanted`.
    pub(super) fn describe_processes(&mut self, pids: &[i32], wanted: impl Fn(&Sideband) -> bool) {
        let Synthesis { mappings, readers, .. } = self.synthesis;
        let with_regions = mappings || self.inspector.unwinding.is_some();
        let (data, namespaces) =
            (self.tracks(flag::MMAP_DATA), self.tracks(flag::NAMESPACES).then(|| self.machine.clone()));
        let readers = readers.min(pids.len()).min(BATCH);
        // This thread does it all if no others can start.
        let pool =
            (readers > 1).then(|| ThreadPoolBuilder::new().num_threads(readers).build().ok()).flatten();
        for pids in pids.chunks(if pool.is_some() { BATCH } else { 1 }) {
            let read = |&pid: &i32| Process::read(&self.machine, pid, with_regions);
            let processes: Vec<Process> = match &pool {
                Some(pool) => pool.install(|| pids.par_iter().map(read).collect()),
                None => pids.iter().map(read).collect(),
            };
            let (made, ()) = self.make_up(None, |out, files| {
                for process in &processes {
                    process.write(out, files, data);
                    namespaces.iter().for_each(|machine| process.write_namespaces(out, machine));
                }
            });
            let is_kept = |record: &Record| {
                Sideband::parse(record)
                    .is_ok_and(|record| wanted(&record) && (mappings || !matches!(record, Sideband::Mmap(_))))
            };
            let kept = Vec::from_iter(
                Record::all(&made, Endian::Native).filter(is_kept).map(|record| record.bytes()),
            );
            self.add_to_round(kept.concat());
        }
        if let Some(watcher) = self.watcher.as_ref().filter(|_| !pids.is_empty()) {
            watcher.wake();
        }
    }

    /// Takes in processes that were running already, and writes the round.
    pub fn add_processes(&mut self, pids: Vec<i32>) -> Result<(), Error> {
        let are_told_now = self.synthesis.tasks && !self.synthesis.at_end;
        if !are_told_now {
            self.inspector.known.extend(&pids);
        }
        if are_told_now || self.inspector.unwinding.is_some() {
            self.describe_processes(&pids, |_| are_told_now);
        }
        self.write_round()
    }

    /// Adds what is told of those processes only at the end of a file.
    pub(super) fn add_tail(&mut self) {
        let Some(tail) = self.inspector.tail.take() else { return };
        let mut pids =
            Vec::from_iter(self.inspector.known.iter().copied().filter(|&pid| !tail.is_restarted(pid)));
        pids.sort_unstable();
        self.describe_processes(&pids, |record| tail.admits(record));
    }
}
