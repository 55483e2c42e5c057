//! What one pass over the rings has found, and how that gets into the files.

use std::io;
use std::sync::OnceLock;

use ferf_abi::auxtrace::Chunk;
use ferf_capture::RingRecords;
use ferf_recording::{Packing, Writer};

use crate::shards::{Job, Shards};

/// The fields are in the order in which they are written.
#[derive(Default)]
pub(crate) struct Round {
    /// These are tools' records, which are never compressed.
    pub preface: Vec<u8>,
    /// These and `trailing` are records of the kernel's kinds that the recorder has made.
    pub leading: Vec<u8>,
    pub rings: Vec<RingRecords>,
    pub trailing: Vec<u8>,
    pub traces: Vec<(Chunk, Vec<u8>)>,
    /// Older records can come later, so readers must not be told that a round has ended.
    pub incomplete: bool,
}

fn try_all<T: Send>(
    shards: &mut Shards,
    jobs: impl Iterator<Item = Job<T>>,
    work: impl Fn(T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let failure = OnceLock::new();
    shards.share(&mut Vec::new(), jobs.collect(), |(): &mut (), input| {
        let _ = work(input).map_err(|cause| failure.set(cause));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

impl Round {
    pub fn is_empty(&self) -> bool {
        let made = [&self.preface, &self.leading, &self.trailing].into_iter();
        self.traces.is_empty() && made.chain(self.rings.iter().map(|ring| &ring.records)).all(Vec::is_empty)
    }

    /// Leaves the round empty. `part_cpus` has the CPU of each of the writer's parts, in ascending order. The rings of other
    /// CPUs go to the main file.
    pub fn write_to(
        &mut self,
        writer: &mut Writer,
        part_cpus: &[u32],
        shards: &mut Shards,
    ) -> io::Result<()> {
        writer.write(&self.preface)?;
        let (mut for_main, mut for_parts) = (vec![&self.leading[..]], vec![Vec::new(); part_cpus.len()]);
        for RingRecords { cpu, records } in self.rings.iter().filter(|ring| !ring.records.is_empty()) {
            part_cpus.binary_search(cpu).map_or(&mut for_main, |part| &mut for_parts[part]).push(records);
        }
        for_main.push(&self.trailing);
        let (main, parts) = writer.appenders();
        main.write_shared(&for_main, shards.count(), |packings| {
            let jobs = packings.into_iter().map(|input| Job { cpu: None, size: input.size(), input });
            try_all(shards, jobs, Packing::run)
        })?;
        let due =
            parts.iter_mut().zip(&for_parts).zip(part_cpus).filter(|((_, records), _)| !records.is_empty());
        let jobs = due.map(|(input, &cpu)| Job { cpu: Some(cpu), size: input.1[0].len() as u64, input });
        try_all(shards, jobs, |(part, records)| part.write_compressed(records))?;
        let made = [&mut self.preface, &mut self.leading, &mut self.trailing].into_iter();
        made.chain(self.rings.iter_mut().map(|ring| &mut ring.records)).for_each(Vec::clear);
        self.traces.drain(..).try_for_each(|(chunk, trace)| writer.write_trace(&chunk, &trace))?;
        // Each file of a directory spans the whole recording, and has no rounds.
        if self.incomplete || !part_cpus.is_empty() { Ok(()) } else { writer.end_round() }
    }
}
