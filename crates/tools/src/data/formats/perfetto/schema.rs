//! What ferf writes of `perfetto_trace.proto`. Perfetto tells a zero from a missing field, so `required` marks those
//! whose zeros must be written.

use prost::{Message, Oneof};

/// Strings must be UTF-8.
pub(super) fn text(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(bytes.as_ref()).into_owned()
}

/// Several of these, end to end, are read as one.
#[derive(Message)]
pub(super) struct Trace {
    #[prost(message, required, tag = 1)]
    pub packet: TracePacket,
}

#[derive(Message)]
pub(super) struct TracePacket {
    #[prost(uint64, optional, tag = 8)]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = 10)]
    pub sequence_id: u32,
    #[prost(message, optional, tag = 12)]
    pub interned_data: Option<InternedData>,
    #[prost(uint32, tag = 13)]
    pub sequence_flags: u32,
    #[prost(uint32, tag = 98)]
    pub machine_id: u32,
    #[prost(oneof = "Data", tags = "1, 2, 11, 45, 59, 60, 66")]
    pub data: Option<Data>,
}

#[derive(Oneof)]
pub(super) enum Data {
    #[prost(message, tag = 1)]
    FtraceEvents(FtraceEventBundle),
    #[prost(message, tag = 2)]
    ProcessTree(ProcessTree),
    #[prost(message, tag = 11)]
    TrackEvent(TrackEvent),
    #[prost(message, tag = 45)]
    SystemInfo(SystemInfo),
    #[prost(message, tag = 59)]
    Defaults(TracePacketDefaults),
    #[prost(message, tag = 60)]
    TrackDescriptor(TrackDescriptor),
    #[prost(message, tag = 66)]
    PerfSample(PerfSample),
}

#[derive(Message)]
pub(super) struct SystemInfo {
    #[prost(message, required, tag = 1)]
    pub utsname: Utsname,
    #[prost(string, tag = 17)]
    pub machine_name: String,
}

#[derive(Message)]
pub(super) struct Utsname {
    #[prost(string, tag = 1)]
    pub sysname: String,
    #[prost(string, tag = 3)]
    pub release: String,
    #[prost(string, tag = 4)]
    pub machine: String,
}

#[derive(Message)]
pub(super) struct ProcessTree {
    #[prost(message, required, tag = 1)]
    pub process: Process,
    #[prost(message, required, tag = 2)]
    pub thread: Thread,
}

#[derive(Message)]
pub(super) struct Process {
    #[prost(int32, tag = 1)]
    pub pid: i32,
    #[prost(string, tag = 3)]
    pub cmdline: String,
}

#[derive(Message)]
pub(super) struct Thread {
    #[prost(int32, tag = 1)]
    pub tid: i32,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(int32, tag = 3)]
    pub tgid: i32,
}

#[derive(Message)]
pub(super) struct TrackDescriptor {
    #[prost(uint32, tag = 1)]
    pub uuid: u32,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, optional, tag = 4)]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint32, tag = 5)]
    pub parent_uuid: u32,
}

#[derive(Message)]
pub(super) struct ThreadDescriptor {
    #[prost(int32, tag = 1)]
    pub pid: i32,
    #[prost(int32, tag = 2)]
    pub tid: i32,
}

#[derive(Message)]
pub(super) struct TrackEvent {
    #[prost(message, repeated, tag = 4)]
    pub debug_annotations: Vec<DebugAnnotation>,
    #[prost(int32, tag = 9)]
    pub kind: i32,
    #[prost(uint32, tag = 11)]
    pub track_uuid: u32,
    #[prost(string, tag = 22)]
    pub category: String,
    #[prost(string, tag = 23)]
    pub name: String,
    #[prost(fixed64, repeated, packed = "false", tag = 47)]
    pub flow_ids: Vec<u64>,
    #[prost(fixed64, repeated, packed = "false", tag = 48)]
    pub terminating_flow_ids: Vec<u64>,
}

#[derive(Message)]
pub(super) struct DebugAnnotation {
    #[prost(string, tag = 10)]
    pub name: String,
    #[prost(oneof = "DebugValue", tags = "3, 4, 6")]
    pub value: Option<DebugValue>,
}

#[derive(Oneof)]
pub(super) enum DebugValue {
    #[prost(uint64, tag = 3)]
    Unsigned(u64),
    #[prost(int64, tag = 4)]
    Signed(i64),
    #[prost(string, tag = 6)]
    Text(String),
}

#[derive(Message)]
pub(super) struct FtraceEventBundle {
    #[prost(uint32, required, tag = 1)]
    pub cpu: u32,
    #[prost(message, required, tag = 2)]
    pub event: FtraceEvent,
}

#[derive(Message)]
pub(super) struct FtraceEvent {
    #[prost(uint64, required, tag = 1)]
    pub timestamp: u64,
    #[prost(int32, required, tag = 2)]
    pub pid: i32,
    #[prost(oneof = "Scheduling", tags = "4, 20")]
    pub event: Option<Scheduling>,
}

#[derive(Oneof)]
pub(super) enum Scheduling {
    #[prost(message, tag = 4)]
    Switch(SchedSwitch),
    #[prost(message, tag = 20)]
    Waking(SchedWaking),
}

#[derive(Message)]
pub(super) struct SchedSwitch {
    #[prost(string, tag = 1)]
    pub prev_comm: String,
    #[prost(int32, tag = 2)]
    pub prev_pid: i32,
    #[prost(int32, tag = 3)]
    pub prev_prio: i32,
    #[prost(uint64, tag = 4)]
    pub prev_state: u64,
    #[prost(string, tag = 5)]
    pub next_comm: String,
    #[prost(int32, tag = 6)]
    pub next_pid: i32,
    #[prost(int32, tag = 7)]
    pub next_prio: i32,
}

#[derive(Message)]
pub(super) struct SchedWaking {
    #[prost(string, tag = 1)]
    pub comm: String,
    #[prost(int32, tag = 2)]
    pub pid: i32,
    #[prost(int32, tag = 3)]
    pub prio: i32,
    #[prost(int32, tag = 4)]
    pub success: i32,
    #[prost(int32, tag = 5)]
    pub target_cpu: i32,
}

#[derive(Message)]
pub(super) struct TracePacketDefaults {
    #[prost(message, required, tag = 12)]
    pub perf_sample_defaults: PerfSampleDefaults,
}

#[derive(Message)]
pub(super) struct PerfSampleDefaults {
    #[prost(message, required, tag = 1)]
    pub timebase: Timebase,
}

#[derive(Message)]
pub(super) struct Timebase {
    #[prost(string, tag = 10)]
    pub name: String,
}

#[derive(Message)]
pub(super) struct PerfSample {
    #[prost(uint32, required, tag = 1)]
    pub cpu: u32,
    #[prost(int32, required, tag = 2)]
    pub pid: i32,
    #[prost(int32, required, tag = 3)]
    pub tid: i32,
    #[prost(uint64, tag = 4)]
    pub callstack_iid: u64,
    #[prost(int32, tag = 5)]
    pub cpu_mode: i32,
    #[prost(uint64, required, tag = 6)]
    pub timebase_count: u64,
}

#[derive(Message)]
pub(super) struct InternedData {
    #[prost(message, repeated, tag = 5)]
    pub function_names: Vec<InternedString>,
    #[prost(message, repeated, tag = 6)]
    pub frames: Vec<Frame>,
    #[prost(message, repeated, tag = 7)]
    pub callstacks: Vec<Callstack>,
    #[prost(message, repeated, tag = 16)]
    pub build_ids: Vec<InternedString>,
    #[prost(message, repeated, tag = 17)]
    pub mapping_paths: Vec<InternedString>,
    #[prost(message, repeated, tag = 18)]
    pub source_paths: Vec<InternedString>,
    #[prost(message, repeated, tag = 19)]
    pub mappings: Vec<Mapping>,
}

#[derive(Message)]
pub(super) struct InternedString {
    #[prost(uint32, tag = 1)]
    pub iid: u32,
    #[prost(bytes, required, tag = 2)]
    pub bytes: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Frame {
    #[prost(uint32, tag = 1)]
    pub iid: u32,
    #[prost(uint32, tag = 2)]
    pub function_name_id: u32,
    #[prost(uint32, tag = 3)]
    pub mapping_id: u32,
    #[prost(uint32, tag = 5)]
    pub source_path_iid: u32,
    #[prost(uint32, tag = 6)]
    pub line_number: u32,
}

#[derive(Message)]
pub(super) struct Callstack {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    /// The frames run from the outermost.
    #[prost(uint32, repeated, packed = "false", tag = 2)]
    pub frame_ids: Vec<u32>,
}

#[derive(Message)]
pub(super) struct Mapping {
    #[prost(uint32, tag = 1)]
    pub iid: u32,
    #[prost(uint32, tag = 2)]
    pub build_id: u32,
    #[prost(uint32, tag = 7)]
    pub path_string_id: u32,
}
