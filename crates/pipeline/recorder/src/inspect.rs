//! Looking at records on their way from the rings to the file.

use std::ops::RangeInclusive;

use ferf_abi::attr::pmu;
use ferf_abi::auxtrace::{COLLISION, TRUNCATED};
use ferf_abi::sideband::{Mmap, Sideband, SidebandWriter};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, Record, SampleId, SampleLayout, syscall_strings};
use ferf_capture::{Drain, DueRecords, RingRecords};
use ferf_events::SampleFilter;
use ferf_recording::Unrecorded;
use ferf_recording::feature::EventDescription;
use foldhash::{HashMap, HashSet};

use crate::Totals;
use crate::build_ids::BuildIds;
use crate::copied_text::CopiedText;
use crate::mapped::MappedFiles;
use crate::preloader::Preloader;
use crate::shards::{Job, Shards};
use crate::tail::Tail;
use crate::unmapped::UnmappedAddresses;
use crate::unwinding::Unwinding;

/// A `Sampler` is a CPU, an event, and the id of what samples that event there.
type Sampler = (u32, usize, u64);

pub(crate) struct Inspector {
    pub files: MappedFiles,
    pub copies: CopiedText,
    pub shards: Shards,
    pub tail: Option<Tail>,
    pub unwinding: Option<Box<Unwinding>>,
    pub preloader: Option<Preloader>,
    pub unmapped: UnmappedAddresses,
    /// Each event has its filter here, and how many samples that has dropped from the current file. It is empty if none has one.
    pub filters: Vec<(SampleFilter, u64)>,
    attrs: Vec<Attr>,
    layouts: Vec<SampleLayout>,
    events: HashMap<u64, usize>,
    /// It is the id of any tracepoint, if there is one.
    tracepoint_id: Option<u64>,
    /// It is the event that carries `trace`'s strings, whose samples are none of the user's.
    arguments: Option<usize>,
    /// It is the event of `--wall` whose samples are of any thread that wakes a watched one.
    pub wakeups: Option<usize>,
    /// If the capture has raced, this has each thread's one id to keep for each CPU and event.
    samplers: Option<HashMap<i32, Vec<Sampler>>>,
    /// It holds the running processes that the recording knows of.
    pub known: HashSet<i32>,
    /// These processes were sampled in this round.
    pub sampled: HashSet<i32>,
    pub totals: Totals,
    /// It is for the current file.
    pub span: Option<RangeInclusive<u64>>,
    pub build_ids: Option<BuildIds>,
    /// It holds records that must be written before the ones that were inspected.
    pub preface: Encoder,
}

fn event_of(layouts: &[SampleLayout], by_id: &HashMap<u64, usize>, record: &Record) -> usize {
    layouts[0].id(record).and_then(|id| by_id.get(&id).copied()).unwrap_or(0)
}

/// There can be far more of these than of all other records, and they say nothing of processes or code.
#[inline]
pub(crate) fn is_switch(record: &Record) -> bool {
    matches!(record.kind, Kind::SWITCH | Kind::SWITCH_CPU_WIDE)
}

impl Inspector {
    pub fn new(files: MappedFiles, events: &[EventDescription], raced: bool) -> Inspector {
        Inspector {
            files,
            copies: CopiedText::default(),
            shards: Shards::default(),
            tail: None,
            unwinding: None,
            attrs: events.iter().map(|event| event.attr.clone()).collect(),
            preloader: None,
            unmapped: UnmappedAddresses::default(),
            filters: Vec::new(),
            layouts: events.iter().map(|event| SampleLayout::new(&event.attr)).collect(),
            events: events
                .iter()
                .enumerate()
                .flat_map(|(index, event)| event.ids.iter().map(move |&id| (id, index)))
                .collect(),
            tracepoint_id: events
                .iter()
                .find(|event| event.attr.pmu == pmu::TRACEPOINT)
                .and_then(|event| event.ids.first().copied()),
            arguments: events.iter().position(|event| event.name == syscall_strings::EVENT),
            wakeups: None,
            samplers: raced.then(HashMap::default),
            known: HashSet::default(),
            sampled: HashSet::default(),
            totals: Totals::default(),
            span: None,
            build_ids: None,
            preface: Encoder::default(),
        }
    }

    fn event_of(&self, record: &Record) -> usize {
        event_of(&self.layouts, &self.events, record)
    }

    /// Only tracepoints are paired by readers, so only their recordings say this.
    pub fn note_unrecorded(&mut self, stretch: Unrecorded) {
        if let Some(id) = self.tracepoint_id {
            stretch.encode(id, &mut self.preface);
        }
    }

    /// Returns whether to keep it.
    fn sample(&mut self, record: &Record, cpu: u32, last_pid: &mut Option<i32>) -> bool {
        let event = self.event_of(record);
        let sample = (Some(event) != self.wakeups).then(|| self.layouts[event].parse(record));
        let Some(Ok(sample)) = sample else { return true };
        let who = sample.who;
        // Two samplers of one thread run at the same rate, so either one alone is a fair sample.
        if let Some(samplers) = self.samplers.as_mut().map(|samplers| samplers.entry(who.tid).or_default()) {
            match samplers.iter().find(|sampler| (sampler.0, sampler.1) == (cpu, event)) {
                Some(&(.., id)) if id != who.id => return false,
                Some(_) => {}
                None => samplers.push((cpu, event, who.id)),
            }
        }
        if let Some((filter, dropped)) = self.filters.get_mut(event)
            && !filter.passes(&sample, &self.layouts[event].details(&sample).unwrap_or_default())
        {
            *dropped += 1;
            return false;
        }
        if last_pid.replace(who.pid) != Some(who.pid) {
            self.sampled.insert(who.pid);
        }
        self.unmapped.sample(&sample);
        self.totals.samples += u64::from(Some(event) != self.arguments);
        if let Some(preloader) =
            self.preloader.as_mut().filter(|_| self.totals.samples.is_multiple_of(Preloader::EVERY))
            && let Some(text) = self.copies.text_at(who.pid, sample.ip)
            && let Some(found) = self.files.find(&text.mapping())
        {
            preloader.add(&text.mapping(), found);
        }
        let span = self.span.get_or_insert(who.time..=who.time);
        *span = who.time.min(*span.start())..=who.time.max(*span.end());
        true
    }

    /// If `record` maps an anonymous copy of a file's code, this writes a record that maps the file there again.
    fn restore_text(&self, record: &Record, map: &Mmap, out: &mut Encoder) {
        let attr = &self.attrs[self.event_of(record)];
        if let (Some(text), Ok(who)) = (self.copies.note(map, &self.files), SampleId::parse(record, attr)) {
            SidebandWriter { encoder: out, attr, who }.mmap(&text.mapping());
        }
    }

    /// `following` takes the records that are to come after it.
    fn sideband(&mut self, record: &Record, following: &mut Encoder) {
        let sideband = Sideband::parse(record);
        if let (Some(tail), Ok(sideband)) = (&mut self.tail, &sideband) {
            tail.note(sideband);
        }
        match sideband {
            Ok(Sideband::Mmap(map)) if map.mode == CpuMode::Kernel => self.unmapped.cover(map.start, map.len),
            Ok(Sideband::Ksymbol { start, len, flags: 0, name, .. }) => {
                self.unmapped.generate(start, len.into(), name)
            }
            Ok(Sideband::Ksymbol { start, .. }) => self.unmapped.remove(start),
            Ok(Sideband::Mmap(map)) => {
                if let Some(ids) = &mut self.build_ids {
                    ids.mapped(&map, &self.files, &mut self.preface);
                }
                self.restore_text(record, &map, following);
            }
            Ok(Sideband::Fork { task, .. }) => _ = self.known.insert(task.pid),
            Ok(Sideband::Exit(task)) => _ = self.samplers.as_mut().map(|samplers| samplers.remove(&task.tid)),
            Ok(Sideband::Lost { count, .. }) => self.totals.lost += count,
            Ok(Sideband::Aux { flags, .. }) => {
                self.totals.trace_losses += u64::from(flags & TRUNCATED != 0);
                self.totals.trace_collisions += u64::from(flags & COLLISION != 0);
            }
            Ok(Sideband::Throttle { throttled, .. }) => self.totals.throttles += u64::from(throttled),
            _ => {}
        }
    }
}

impl Drain for Inspector {
    fn previews(&self) -> bool {
        self.unwinding.is_some()
    }

    fn preview(&mut self, record: &Record, due: bool, new: bool) {
        if is_switch(record) {
            return;
        }
        let (event, mut following) = (self.event_of(record), Encoder::default());
        if new
            && record.kind != Kind::SAMPLE
            && let Ok(Sideband::Mmap(map)) = Sideband::parse(record)
        {
            self.restore_text(record, &map, &mut following);
        }
        if let Some(unwinding) = &mut self.unwinding {
            for record in [*record].into_iter().chain(Record::all(&following.out, Endian::Native)) {
                unwinding.preview(&record, event, due, new, &mut self.files);
            }
        }
    }

    fn previewed(&mut self) {
        self.unwinding.iter_mut().for_each(|unwinding| unwinding.apply_changes());
    }

    fn take(&mut self, rings: Vec<(impl DueRecords, &mut RingRecords)>) {
        let Inspector { shards, unwinding, layouts, events, .. } = self;
        let jobs = rings.into_iter().map(|(due, RingRecords { cpu, records })| Job {
            cpu: Some(*cpu),
            size: due.size(),
            input: (due, records),
        });
        match unwinding {
            Some(unwinding) => unwinding.rewrite_all(shards, jobs.collect(), |record| {
                if record.kind == Kind::SAMPLE { event_of(layouts, events, record) } else { 0 }
            }),
            None => {
                shards.share(&mut Vec::new(), jobs.collect(), |(): &mut (), (due, out)| due.take_all(out))
            }
        }
    }

    fn overwritten(&mut self, records: &[u8]) {
        let mut samples = Record::all(records, Endian::Native).filter(|record| record.kind == Kind::SAMPLE);
        if let Some(oldest) =
            samples.next().and_then(|sample| self.layouts[self.event_of(&sample)].time(&sample))
        {
            self.note_unrecorded(Unrecorded { from: 0, to: oldest });
        }
    }

    /// Removes samples that were taken twice, or that a filter drops.
    fn drained(&mut self, cpu: u32, records: &mut Vec<u8>) {
        let (mut read, mut kept, mut last_pid, mut following) = (0, 0, None, Encoder::default());
        while let Some(record) = Record::first(&records[read..], Endian::Native) {
            let mut size = record.size();
            let keep = record.kind != Kind::SAMPLE || self.sample(&record, cpu, &mut last_pid);
            if record.kind != Kind::SAMPLE && !is_switch(&record) {
                self.sideband(&record, &mut following);
                // They have its time, and a ring's records stay in time order.
                let (end, added) = (read + size, following.out.len());
                records.splice(end..end, following.out.drain(..));
                size += added;
            }
            if keep && kept < read {
                records.copy_within(read..read + size, kept);
            }
            (read, kept) = (read + size, kept + if keep { size } else { 0 });
        }
        records.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::Attr;
    use ferf_abi::attr::field;

    use super::*;

    #[test]
    fn a_thread_with_two_samplers_keeps_the_samples_of_one() {
        let attr = Attr { sample_type: field::TID | field::ID, ..Attr::new(1, 0) };
        let mut inspector = Inspector::new(
            MappedFiles::new(ferf_machine::Machine::this(), false),
            &[EventDescription { name: String::new(), attr, ids: vec![1, 2] }],
            true,
        );
        let samples = |samples: &[(i32, u64)]| {
            let mut e = Encoder::default();
            samples
                .iter()
                .for_each(|&(tid, id)| _ = e.record(Kind::SAMPLE, 0, |e| _ = e.i32(7).i32(tid).u64(id)));
            e.out
        };
        let mut records = samples(&[(8, 1), (8, 2), (9, 2), (8, 1), (8, 2)]);
        inspector.drained(0, &mut records);
        assert_eq!(records, samples(&[(8, 1), (9, 2), (8, 1)]));
    }
}
