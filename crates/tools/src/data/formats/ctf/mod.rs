//! Common Trace Format 1.8, with perf's names for events and fields.
//!
//! A trace is a directory with a stream of packets for each CPU, and `metadata`, which says how to read them. All
//! integers are little-endian, and nothing is aligned.

mod fields;
mod metadata;
mod stream;

use std::path::Path;
use std::{fs, io};

use ferf_abi::sideband::Sideband;
use ferf_abi::{Kind, SampleId};
use ferf_profile::grown;
use ferf_recording::is_recording;
use ferf_samples::{Filter, Item, MAX_CPUS, Resolver, Session, ThreadSample};
use stream::Stream;

use super::driver::{Writer, drive};
use super::{Converted, Error};

#[derive(Clone, Copy)]
pub struct Options {
    /// The records of names, forks, exits and mappings are written too.
    pub all: bool,
    /// Times count from 1970, for each recording that has a wall-clock reference.
    pub wall_clock: bool,
}

/// Their places are their ids, and those of the recording's events follow.
const SIDEBAND: [(Kind, &str, &str); 5] = [
    (Kind::COMM, "perf_comm", "u32 pid; u32 tid; string comm;"),
    (Kind::EXIT, "perf_exit", TASK),
    (Kind::FORK, "perf_fork", TASK),
    (Kind::MMAP, "perf_mmap", MAPPING),
    (Kind::MMAP2, "perf_mmap2", MAPPING),
];
const TASK: &str = "u32 pid; u32 ppid; u32 tid; u32 ptid; u64 time;";
const MAPPING: &str = "u32 pid; u32 tid; x64 start; string filename;";

struct Trace<'a> {
    directory: &'a Path,
    all: bool,
    /// The index is a CPU.
    streams: Vec<Option<Stream>>,
    others: u64,
}

impl Trace<'_> {
    fn stream(&mut self, who: &SampleId) -> io::Result<&mut Stream> {
        let cpu = usize::try_from(who.cpu).ok().filter(|&cpu| cpu < MAX_CPUS).unwrap_or(0);
        match grown(&mut self.streams, cpu) {
            Some(stream) => Ok(stream),
            none => {
                Ok(none
                    .insert(Stream::create(&self.directory.join(format!("perf_stream_{cpu}")), cpu as u32)?))
            }
        }
    }
}

impl Writer for Trace<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()> {
        let who = &sample.fields.who;
        fields::write(self.stream(who)?.event(SIDEBAND.len() + sample.event, who.time)?, resolver, sample);
        Ok(())
    }

    fn record(&mut self, _: &Resolver, item: &Item) -> io::Result<()> {
        let record = Sideband::parse(&item.record).unwrap_or(Sideband::Other);
        if let Sideband::Lost { count, .. } = record {
            return self.stream(&item.who)?.discard(count, item.who.time);
        }
        let (words, long, text) = match record {
            _ if !self.all => return Ok(()),
            Sideband::Comm { pid, tid, name, .. } => (vec![pid, tid], None, Some(name)),
            Sideband::Fork { task, .. } | Sideband::Exit(task) => {
                (vec![task.pid, task.ppid, task.tid, task.ptid], Some(task.time), None)
            }
            Sideband::Mmap(map) => (vec![map.pid, map.tid], Some(map.start), Some(map.path)),
            _ => return Ok(()),
        };
        let Some(id) = SIDEBAND.iter().position(|&(kind, ..)| kind == item.record.kind) else {
            return Ok(());
        };
        self.others += 1;
        let out = self.stream(&item.who)?.event(id, item.who.time)?;
        out.extend(
            words.into_iter().flat_map(i32::to_le_bytes).chain(long.into_iter().flat_map(u64::to_le_bytes)),
        );
        if let Some(text) = text {
            fields::string(out, text);
        }
        Ok(())
    }
}

/// Makes `directory`. Several recordings each get a trace within it, and readers merge those.
pub fn write(
    sessions: &mut [Session],
    filter: &Filter,
    options: Options,
    directory: &Path,
) -> Result<Vec<Converted>, Error> {
    let several = sessions.len() > 1;
    let convert = |(session, number): (&mut Session, usize)| {
        let directory =
            &if several { directory.join(format!("recording_{number}")) } else { directory.into() };
        fs::create_dir_all(directory)?;
        let mut trace = Trace { directory, all: options.all, streams: Vec::new(), others: 0 };
        let samples = drive(session, filter, &mut trace)?;
        trace.streams.iter_mut().flatten().try_for_each(Stream::finish)?;
        let options = Options { wall_clock: options.wall_clock || session.shift != 0, ..options };
        fs::write(
            directory.join("metadata"),
            metadata::text(&session.recording().metadata, options, several),
        )?;
        Ok(Converted { samples, others: trace.others, ..Converted::default() })
    };
    sessions.iter_mut().zip(1..).map(convert).collect()
}

/// Returns whether a directory has nothing but what ferf or perf puts into a trace.
pub fn is_trace(directory: &Path) -> bool {
    let belongs = |entry: fs::DirEntry| match entry.file_name().to_str().unwrap_or_default() {
        name if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
            name.starts_with("recording_") && is_trace(&entry.path())
        }
        name => (name == "metadata" || name.starts_with("perf_stream_")) && !is_recording(&entry.path()),
    };
    fs::read_dir(directory).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(belongs)))
}
