//! Threads: their names, their syscalls as slices, and other tracepoints as instants.

use ferf_abi::SampleId;
use ferf_process::NameId;
use ferf_recording::Metadata;
use ferf_samples::{KernelNames, Resolver, ThreadSample};
use foldhash::HashMap;

use super::fields::Addresses;
use super::packets::Packets;
use super::schema::{
    Data, DebugAnnotation, DebugValue, Process, ProcessTree, Thread, ThreadDescriptor, TrackDescriptor,
    TrackEvent, text,
};
use crate::data::formats::Disclosure;
use crate::data::formats::driver::event_name;
use crate::trace::analysis::{Line, Show, Stage, Subject};
use crate::trace::text::words;

// The kinds of `TrackEvent`.
pub(super) const BEGIN: i32 = 1;
pub(super) const END: i32 = 2;
const INSTANT: i32 = 3;

pub(super) struct Tracks<'a> {
    packets: Packets<'a>,
    /// Perfetto has last heard these names. The key is a process and a thread.
    names: HashMap<(i32, i32), Option<NameId>>,
    /// `None` is for what happened in no thread.
    tracks: HashMap<Option<(i32, i32)>, u32>,
    /// The key is a thread's track. States have one below it if syscalls may be there, since slices must nest.
    state_tracks: Option<HashMap<u32, u32>>,
    kernel_names: KernelNames,
    addresses: Addresses,
    disclosure: Disclosure,
}

impl TrackEvent {
    pub fn instant(category: &str, name: impl AsRef<[u8]>) -> TrackEvent {
        TrackEvent { kind: INSTANT, category: category.into(), name: text(name), ..TrackEvent::default() }
    }

    pub fn annotate(&mut self, name: &str, value: DebugValue) {
        self.debug_annotations.push(DebugAnnotation { name: name.into(), value: Some(value) });
    }
}

impl<'a> Tracks<'a> {
    pub fn new(packets: Packets<'a>, metadata: &Metadata, disclosure: Disclosure) -> Tracks<'a> {
        let (names, tracks, kernel_names) = Default::default();
        let state_tracks = metadata.events.iter().any(|event| event.has_payloads()).then(HashMap::default);
        Tracks {
            packets,
            names,
            tracks,
            state_tracks,
            kernel_names,
            addresses: Addresses::of(metadata),
            disclosure,
        }
    }

    /// Says a thread's name and process, unless those are known.
    pub fn introduce(
        &mut self,
        resolver: &Resolver,
        who: &SampleId,
        name: Option<NameId>,
        out: &mut Vec<u8>,
    ) {
        let SampleId { pid, tid, time, .. } = *who;
        if pid <= 0 || tid <= 0 || self.names.insert((pid, tid), name) == Some(name) {
            return;
        }
        let process = if pid == tid { name } else { resolver.processes.last_name(pid).or(name) };
        let process = Process { pid, cmdline: text(resolver.command(process, pid)) };
        let thread = Thread { tid, name: text(resolver.command(name, tid)), tgid: pid };
        self.packets.put(out, Some(time), Data::ProcessTree(ProcessTree { process, thread }));
    }

    fn track(&mut self, out: &mut Vec<u8>, who: &SampleId) -> u32 {
        let (packets, task) = (self.packets, (who.pid > 0 && who.tid > 0).then_some((who.pid, who.tid)));
        *self.tracks.entry(task).or_insert_with(|| {
            let (uuid, thread) = (packets.ids.next(), task.map(|(pid, tid)| ThreadDescriptor { pid, tid }));
            let name = if thread.is_some() { "" } else { "Events outside threads" };
            packets.put(
                out,
                None,
                Data::TrackDescriptor(TrackDescriptor { uuid, name: name.into(), thread, parent_uuid: 0 }),
            );
            uuid
        })
    }

    fn event(&mut self, out: &mut Vec<u8>, who: &SampleId, event: TrackEvent) {
        let track_uuid = self.track(out, who);
        self.packets.put(out, Some(who.time), Data::TrackEvent(TrackEvent { track_uuid, ..event }));
    }

    pub fn new_flow(&self) -> u64 {
        self.packets.ids.next().into()
    }

    pub fn state_event(&mut self, out: &mut Vec<u8>, who: &SampleId, event: TrackEvent) {
        let (packets, parent_uuid) = (self.packets, self.track(out, who));
        let track_uuid = self.state_tracks.as_mut().map_or(parent_uuid, |tracks| {
            *tracks.entry(parent_uuid).or_insert_with(|| {
                let uuid = packets.ids.next();
                let track = TrackDescriptor { uuid, name: "state".into(), thread: None, parent_uuid };
                packets.put(out, None, Data::TrackDescriptor(track));
                uuid
            })
        });
        packets.put(out, Some(who.time), Data::TrackEvent(TrackEvent { track_uuid, ..event }));
    }

    pub fn tracepoint(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        let mut event =
            TrackEvent::instant("tracepoint", &*event_name(&resolver.metadata.events[sample.event]));
        if let Some((format, bytes)) = resolver.payload(sample) {
            let mut kernel = self.kernel_names.at(resolver, sample);
            for field in format.own_fields() {
                event.annotate(&field.1.name, self.addresses.value((format, bytes), field, &mut kernel));
            }
        }
        self.event(out, &sample.fields.who, event);
    }
}

impl Show for Tracks<'_> {
    fn show(&mut self, resolver: &Resolver, line: &Line, out: &mut Vec<u8>) -> bool {
        let who = SampleId { pid: line.pid, tid: line.tid, time: line.time, ..SampleId::ABSENT };
        if !self.packets.covers_time(line.time) {
            return false;
        }
        match line.subject {
            Subject::Lost(count) => {
                let mut event = TrackEvent::instant("loss", "lost events");
                event.annotate("count", DebugValue::Unsigned(count));
                self.event(out, &SampleId { tid: 0, ..who }, event);
            }
            Subject::Syscall(known, stage) => {
                let mut event = TrackEvent::instant("syscall", words::name(known));
                words::values(resolver, line.time, known, stage, self.disclosure.arguments, |name, value| {
                    event.annotate(name, DebugValue::Text(value.into()))
                });
                // A call whose entry or exit is missing has no duration.
                let Stage::Returned { duration, .. } = stage else {
                    self.event(out, &who, event);
                    return true;
                };
                self.event(out, &who, TrackEvent { kind: BEGIN, ..event });
                let end = SampleId { time: line.time + duration, ..who };
                self.event(out, &end, TrackEvent { kind: END, ..TrackEvent::default() });
            }
            _ => return false,
        }
        true
    }
}
