//! Samples with their stacks. Each event is a sequence, in which a stack, frame or mapping is written once.

use ferf_abi::{CpuMode, SampleId};
use ferf_profile::{Function, StackResolver, grown};
use ferf_samples::{MAX_CPUS, ObjectId, Resolver, ThreadSample, Walk};
use foldhash::HashMap;

use super::packets::Packets;
use super::schema::{
    Callstack, Data, Frame, InternedData, InternedString, Mapping, PerfSample, PerfSampleDefaults, Timebase,
    TracePacket, TracePacketDefaults,
};
use crate::data::formats::driver::{describe, event_name};
use crate::data::formats::stacks::Written;

const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;

struct Sequence<'a> {
    packets: Packets<'a>,
    written: Written,
    mappings: HashMap<Option<ObjectId>, u32>,
    /// For each CPU, this is the sum of the periods so far.
    counts: Vec<u64>,
}

impl<'a> Sequence<'a> {
    fn start(packets: Packets<'a>, name: &str, time: u64, out: &mut Vec<u8>) -> Sequence<'a> {
        let perf_sample_defaults = PerfSampleDefaults { timebase: Timebase { name: name.into() } };
        let rest = TracePacket { sequence_flags: STATE_CLEARED, ..TracePacket::default() };
        packets.put_with(out, Some(time), Data::Defaults(TracePacketDefaults { perf_sample_defaults }), rest);
        Sequence { packets, written: Written::default(), mappings: HashMap::default(), counts: Vec::new() }
    }

    fn intern_frame(&mut self, resolver: &Resolver, iid: u32, function: Function, data: &mut InternedData) {
        let next = self.mappings.len() as u32 + 1;
        let mapping_id = *self.mappings.entry(function.object).or_insert_with(|| {
            let [_, path, _] = describe(resolver, function.object);
            let build_id = function.object.and_then(|object| resolver.object(object).build_id);
            // The reader puts a slash before each part of a path.
            data.mapping_paths.push(InternedString { iid: next, bytes: path.trim_start_matches('/').into() });
            data.build_ids.push(InternedString {
                iid: next,
                bytes: build_id.map_or(Vec::new(), |id| id.as_bytes().into()),
            });
            data.mappings.push(Mapping { iid: next, build_id: next, path_string_id: next });
            next
        });
        data.function_names.push(InternedString { iid, bytes: function.name.into() });
        let (source_path_iid, line_number) = function.line.map_or((0, 0), |(file, line)| {
            data.source_paths.push(InternedString { iid, bytes: file.into() });
            (iid, line)
        });
        data.frames.push(Frame { iid, function_name_id: iid, mapping_id, source_path_iid, line_number });
    }

    /// Interns the resolver's latest stack, and those of its frames that are new.
    fn intern_stack(
        &mut self,
        resolver: &Resolver,
        iid: u64,
        stack_resolver: &StackResolver,
    ) -> InternedData {
        let frame_ids = stack_resolver.stack().iter().rev().map(|frame| frame + 1).collect();
        let mut data =
            InternedData { callstacks: vec![Callstack { iid, frame_ids }], ..InternedData::default() };
        for &frame in stack_resolver.stack() {
            if self.written.is_new_frame(frame) {
                self.intern_frame(resolver, frame + 1, stack_resolver.function(resolver, frame), &mut data);
            }
        }
        data
    }
}

pub(super) struct Samples<'a> {
    packets: Packets<'a>,
    pub stack_resolver: StackResolver,
    /// There is one for each event.
    sequences: Vec<Option<Sequence<'a>>>,
}

impl<'a> Samples<'a> {
    pub fn new(packets: Packets<'a>, walk: Walk, lines: bool) -> Samples<'a> {
        Samples { packets, stack_resolver: StackResolver::new(walk, lines), sequences: Vec::new() }
    }

    /// Returns the number of a sample's stack in the sequence of `event`, for [`Self::tick`].
    pub fn intern(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        event: usize,
        out: &mut Vec<u8>,
    ) -> u64 {
        let sequence = grown(&mut self.sequences, event).get_or_insert_with(|| {
            let name = event_name(&resolver.metadata.events[event]);
            Sequence::start(self.packets.another_sequence(), &name, sample.fields.who.time, out)
        });
        let (stack, is_new) = sequence.written.stack(self.stack_resolver.resolve(resolver, sample).1);
        if is_new {
            let interned_data = Some(sequence.intern_stack(resolver, stack + 1, &self.stack_resolver));
            let rest = TracePacket { interned_data, sequence_flags: NEEDS_STATE, ..TracePacket::default() };
            sequence.packets.put_with(out, None, None, rest);
        }
        stack + 1
    }

    /// Writes a sample that stands for `step` nanoseconds of a span. Its count is the time, so that counts never fall.
    pub fn tick(&self, event: usize, who: &SampleId, callstack_iid: u64, step: u64, out: &mut Vec<u8>) {
        let Some(Some(sequence)) = self.sequences.get(event) else { return };
        let (pid, tid, timebase_count) = (who.pid.max(0), who.tid.max(0), who.time.saturating_add(step));
        let sample = PerfSample { cpu: 0, pid, tid, callstack_iid, cpu_mode: 0, timebase_count };
        let rest = TracePacket { sequence_flags: NEEDS_STATE, ..TracePacket::default() };
        sequence.packets.put_with(out, Some(who.time), Data::PerfSample(sample), rest);
    }

    pub fn add(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        let (who, event, stack_resolver) =
            (&sample.fields.who, &resolver.metadata.events[sample.event], &mut self.stack_resolver);
        let sequence = grown(&mut self.sequences, sample.event).get_or_insert_with(|| {
            Sequence::start(self.packets.another_sequence(), &event_name(event), who.time, out)
        });
        let (stack, is_new) = sequence.written.stack(stack_resolver.resolve(resolver, sample).1);
        let cpu = usize::try_from(who.cpu).ok().filter(|&cpu| cpu < MAX_CPUS).unwrap_or(0);
        let count = grown(&mut sequence.counts, cpu);
        *count = count.saturating_add(sample.fields.period);
        let cpu_mode = match CpuMode::from_misc(sample.fields.misc) {
            CpuMode::Kernel => 1,
            CpuMode::User => 2,
            _ => 0,
        };
        let (pid, tid, callstack_iid) = (who.pid.max(0), who.tid.max(0), stack + 1);
        let sample =
            PerfSample { cpu: cpu as u32, pid, tid, callstack_iid, cpu_mode, timebase_count: *count };
        let interned_data = is_new.then(|| sequence.intern_stack(resolver, callstack_iid, stack_resolver));
        let rest = TracePacket { interned_data, sequence_flags: NEEDS_STATE, ..TracePacket::default() };
        sequence.packets.put_with(out, Some(who.time), Data::PerfSample(sample), rest);
    }
}
