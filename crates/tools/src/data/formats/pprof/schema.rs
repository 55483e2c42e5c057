//! What ferf writes of pprof's `profile.proto`. Texts are places in the string table, and ids start at 1.

use prost::Message;

/// Several of these, end to end, are read as one.
#[derive(Message)]
pub(super) struct Profile {
    #[prost(message, repeated, tag = 1)]
    pub sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    pub sample: Vec<Sample>,
    #[prost(message, repeated, tag = 3)]
    pub mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = 4)]
    pub location: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    pub function: Vec<Function>,
    #[prost(string, repeated, tag = 6)]
    pub string_table: Vec<String>,
    #[prost(uint64, tag = 9)]
    pub time_nanos: u64,
    #[prost(uint64, tag = 10)]
    pub duration_nanos: u64,
    #[prost(uint32, repeated, tag = 13)]
    pub comment: Vec<u32>,
    #[prost(uint32, tag = 14)]
    pub default_sample_type: u32,
}

#[derive(Message)]
pub(super) struct ValueType {
    #[prost(uint32, tag = 1)]
    pub name: u32,
    #[prost(uint32, tag = 2)]
    pub unit: u32,
}

#[derive(Message)]
pub(super) struct Sample {
    #[prost(uint32, repeated, tag = 1)]
    pub location_id: Vec<u32>,
    #[prost(uint64, repeated, tag = 2)]
    pub value: Vec<u64>,
    #[prost(message, repeated, tag = 3)]
    pub label: Vec<Label>,
}

#[derive(Message)]
pub(super) struct Label {
    #[prost(uint32, tag = 1)]
    pub key: u32,
    #[prost(uint32, tag = 2)]
    pub text: u32,
}

#[derive(Message)]
pub(super) struct Mapping {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint32, tag = 5)]
    pub filename: u32,
    #[prost(uint32, tag = 6)]
    pub build_id: u32,
    #[prost(bool, tag = 7)]
    pub has_functions: bool,
    #[prost(bool, tag = 8)]
    pub has_filenames: bool,
    #[prost(bool, tag = 9)]
    pub has_line_numbers: bool,
    #[prost(bool, tag = 10)]
    pub has_inline_frames: bool,
}

#[derive(Message)]
pub(super) struct Location {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint32, tag = 2)]
    pub mapping_id: u32,
    #[prost(message, repeated, tag = 4)]
    pub line: Vec<Line>,
}

#[derive(Message)]
pub(super) struct Line {
    #[prost(uint32, tag = 1)]
    pub function_id: u32,
    #[prost(uint32, tag = 2)]
    pub line: u32,
}

#[derive(Message)]
pub(super) struct Function {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint32, tag = 2)]
    pub name: u32,
    #[prost(uint32, tag = 4)]
    pub filename: u32,
}
