//! What a [`Writer`] is given, a [`Recording`] gives back: whole, or as far as it goes with the reason.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use ferf_abi::attr::{field, pmu};
use ferf_abi::auxtrace::Chunk;
use ferf_abi::{Attr, BuildId, CpuMode, Encoder, Endian, Kind};
use ferf_diagnostic::Diagnostic;
use ferf_recording::feature::{EventDescription, Group, NumaNode, id};
use ferf_recording::{
    BuildIdEntry, Description, Entry, Error, Feature, Flaw, Input, Metadata, Recording, Scanned, Sink,
    Writer, is_recording, is_unfinished,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::NamedTempFile;

/// A `Body` holds the words of a sample after its id.
type Body = Vec<u64>;

const NAMES: [&str; 2] = ["first", "second"];
/// It lists the kernel's ids of each event. Two of them have the same low bits.
const IDS: [[u64; 2]; 2] = [[11, 12], [13, 11 + 4096]];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Format {
    pipe_form: bool,
    endian: Endian,
    compressed: bool,
}

const PLAIN: Format = Format { pipe_form: false, endian: Endian::Native, compressed: false };

fn formats() -> Vec<Format> {
    let format = |bits: u8| Format {
        pipe_form: bits & 1 != 0,
        endian: if bits & 2 != 0 { Endian::Swapped } else { Endian::Native },
        compressed: bits & 4 != 0,
    };
    (0..8).map(format).collect()
}

fn attr(event: usize) -> Attr {
    Attr { sample_type: field::IDENTIFIER, ..Attr::new(pmu::SOFTWARE, event as u64) }
}

fn start(format: Format, file: &NamedTempFile, mut features: Vec<Feature>) -> Writer {
    let event = |index: usize| EventDescription {
        name: NAMES[index].into(),
        attr: attr(index),
        ids: IDS[index].into(),
    };
    features.push(Feature::Text(id::HOSTNAME, "host".into()));
    let description = Description {
        endian: format.endian,
        events: vec![event(0), event(1)],
        features,
        compression: format.compressed.then_some(1),
    };
    let sink = if format.pipe_form { Sink::Stream } else { Sink::File };
    Writer::start(sink(file.reopen().unwrap()), description).unwrap()
}

/// The samples take turns among the four ids.
fn encode(endian: Endian, bodies: &[Body]) -> Vec<u8> {
    let mut e = Encoder::new(endian);
    for (body, &id) in bodies.iter().zip(IDS.as_flattened().iter().cycle()) {
        e.record(Kind::SAMPLE, 0, |e| _ = e.u64(id).words(body.iter().copied()));
    }
    e.out
}

fn write(format: Format, bodies: &[Body]) -> Vec<u8> {
    let file = NamedTempFile::new().unwrap();
    let mut writer = start(format, &file, Vec::new());
    writer.write_compressed(&encode(format.endian, bodies)).unwrap();
    writer.finish(Vec::new()).unwrap();
    fs::read(file.path()).unwrap()
}

fn numbered(count: u64) -> Vec<Body> {
    (0..count).map(|number| vec![number, !number]).collect()
}

fn open(bytes: &[u8]) -> Result<Recording, Error> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    Recording::of_file(file, Path::new("x.data"))
}

fn open_piped(bytes: &[u8]) -> Result<Recording, Error> {
    let ((reader, mut writer), bytes) = (std::io::pipe().unwrap(), bytes.to_vec());
    std::thread::spawn(move || writer.write_all(&bytes));
    Recording::of_file(reader, Path::new("-"))
}

#[derive(Default)]
struct Samples {
    bodies: Vec<Body>,
    events: Vec<Option<usize>>,
}

fn scan(recording: &mut Recording) -> Result<Samples, Error> {
    let mut samples = Samples::default();
    let mut keep = |metadata: &Metadata, Entry { record, .. }: Entry| {
        if record.kind == Kind::SAMPLE {
            let mut body = record.body();
            samples.bodies.push(std::iter::from_fn(|| body.u64().ok()).skip(1).collect());
            samples.events.push(metadata.event_of(&record));
        }
        Ok(())
    };
    while recording.scan(&mut keep)? != Scanned::End {}
    Ok(samples)
}

#[test]
fn every_format_gives_back_its_events_and_samples_from_a_file_and_from_a_pipe() {
    // These fill several compressed records, whose borders fall inside samples.
    let bodies: Vec<Body> = (0..200).map(|number| (number..number + 126).collect()).collect();
    for format in formats() {
        let bytes = write(format, &bodies);
        assert_eq!(bytes.len() < 8 * 126 * bodies.len(), format.compressed, "{format:?}");
        for mut recording in [open(&bytes).unwrap(), open_piped(&bytes).unwrap()] {
            let samples = scan(&mut recording).unwrap();
            assert!(samples.bodies == bodies, "{format:?}");
            assert_eq!(samples.events, [0, 0, 1, 1].map(Some).repeat(50), "{format:?}");
            let Recording { metadata, layout, flaws, .. } = recording;
            let events =
                metadata.events.iter().map(|event| (&*event.name, event.attr.clone(), &event.ids[..]));
            assert!(
                events.eq([0, 1].map(|index| (NAMES[index], attr(index), &IDS[index][..]))),
                "{format:?}"
            );
            assert_eq!((metadata.endian, metadata.host()), (format.endian, "host"));
            assert_eq!((layout.is_none(), flaws), (format.pipe_form, Vec::new()));
        }
    }
}

#[test]
fn the_header_is_the_one_that_perf_documents() {
    for format in formats() {
        let size: u64 = if format.pipe_form { 16 } else { 104 };
        let expected = match format.endian.is_big() {
            true => [*b"2ELIFREP", size.to_be_bytes()],
            false => [*b"PERFILE2", size.to_le_bytes()],
        };
        assert_eq!(write(format, &[])[..16], *expected.as_flattened(), "{format:?}");
    }
}

#[test]
fn features_are_read_as_they_were_written() {
    let pairs = vec![("branches".to_owned(), "32".to_owned())];
    let id = BuildId::new(&[7; 16]).unwrap();
    let features = vec![
        Feature::BuildIds(vec![BuildIdEntry { mode: CpuMode::User, id, path: b"/bin/x".to_vec() }]),
        Feature::Cpus { available: 8, online: 6 },
        Feature::TotalMemoryKb(1 << 33),
        Feature::CommandLine(vec!["ferf".into(), String::new(), "é".repeat(32)]),
        Feature::NumaNodes(vec![NumaNode { number: 1, total_kb: 9, free_kb: 4, cpus: "0-3".into() }]),
        Feature::Pmus(vec![(4, "cpu".into())]),
        Feature::Groups(vec![Group { name: None, leader: 0, len: 2 }]),
        Feature::SampleTime { first: 5, last: u64::MAX },
        Feature::MemoryNodes { block_size: 1 << 27, nodes: vec![(0, vec![0, 63, 64])] },
        Feature::ClockReference { clockid: 1, wall_ns: 3, clock_ns: 2 },
        Feature::CpuCapabilities(pairs.clone()),
        Feature::PmuCapabilities(vec![("cpu_atom".into(), pairs)]),
        Feature::ElfMachine { machine: 62, flags: 1 },
        Feature::CacheLineSize(64),
    ];
    for format in formats() {
        let file = NamedTempFile::new().unwrap();
        start(format, &file, features.clone()).finish(Vec::new()).unwrap();
        let mut recording = Recording::open(&Input::Path(file.path().into()), false).unwrap();
        scan(&mut recording).unwrap();
        for feature in &features {
            assert_eq!(recording.metadata.features.get(&feature.id()), Some(feature), "{format:?}");
        }
    }
}

#[test]
fn a_file_can_be_read_while_it_is_being_written() {
    for format in formats().into_iter().filter(|format| !format.pipe_form) {
        let file = NamedTempFile::new().unwrap();
        let read = || {
            let mut recording = Recording::open(&Input::Path(file.path().into()), false).unwrap();
            let count = scan(&mut recording).unwrap().bodies.len();
            assert_eq!((&*recording.metadata.events[1].name, recording.metadata.host()), ("second", "host"));
            assert!(is_recording(file.path()));
            (count, recording.flaws, is_unfinished(file.path()))
        };
        let mut writer = start(format, &file, Vec::new());
        for written in [0, 4, 8] {
            assert_eq!(read(), (written, vec![Flaw::Unfinished], true), "{format:?}");
            writer.write_compressed(&encode(format.endian, &numbered(4))).unwrap();
        }
        writer.finish(Vec::new()).unwrap();
        assert_eq!(read(), (12, Vec::new(), false), "{format:?}");
    }
}

#[test]
fn a_cut_file_keeps_its_whole_records_and_its_names() {
    const SAMPLE_SIZE: u64 = 32;
    let (bodies, bytes) = (numbered(5), write(PLAIN, &numbered(5)));
    let first = open(&bytes).unwrap().layout.unwrap().data_offset;
    let end = first + 5 * SAMPLE_SIZE;
    for len in (first..bytes.len() as u64).step_by(4) {
        let mut recording = open(&bytes[..len as usize]).unwrap();
        let whole = ((len.min(end) - first) / SAMPLE_SIZE) as usize;
        assert_eq!(scan(&mut recording).unwrap().bodies, bodies[..whole], "{len}");
        assert_eq!(recording.flaws, [if len < end { Flaw::Cut(len) } else { Flaw::FeaturesCut }]);
        assert_eq!((&*recording.metadata.events[1].name, recording.metadata.host()), ("second", "host"));
    }
    for len in (8..first as usize).step_by(4) {
        assert!(matches!(open(&bytes[..len]), Err(Error::Damaged { .. })), "{len}");
    }
}

#[test]
fn a_pipe_that_ends_inside_a_record_says_where_that_starts() {
    let bytes = write(Format { pipe_form: true, ..PLAIN }, &numbered(3));
    let mut recording = open_piped(&bytes[..bytes.len() - 1]).unwrap();
    assert_eq!(scan(&mut recording).unwrap().bodies, numbered(2));
    assert_eq!(recording.flaws, [Flaw::Cut(bytes.len() as u64 - 32)]);
}

#[test]
fn compressed_data_that_ends_inside_a_record_loses_only_that() {
    let (format, file) = (Format { compressed: true, ..PLAIN }, NamedTempFile::new().unwrap());
    let mut writer = start(format, &file, Vec::new());
    writer.write_compressed(&encode(format.endian, &numbered(3))[..80]).unwrap();
    writer.finish(Vec::new()).unwrap();
    let mut recording = Recording::of_file(file.into_file(), Path::new("x.data")).unwrap();
    assert_eq!(scan(&mut recording).unwrap().bodies, numbered(2));
    assert_eq!(recording.flaws, [Flaw::CompressedCut]);
}

#[test]
fn a_record_without_a_size_is_damage_at_its_offset() {
    let mut bytes = write(PLAIN, &numbered(3));
    let second = open(&bytes).unwrap().layout.unwrap().data_offset + 32;
    bytes[second as usize + 6..][..2].fill(0);
    let error = scan(&mut open(&bytes).unwrap()).err().unwrap();
    let what = format!("x.data is damaged at offset {second:#x}: a record claims a size of 0 bytes");
    assert_eq!(Diagnostic::from(error), Diagnostic::new(what, "copy or record it again"));
}

#[test]
fn another_kind_of_file_is_named() {
    for (bytes, expected) in
        [(&b""[..], "empty"), (b"\x1f\x8b\x08", "gzip-compressed data"), (b"a line\n", "text")]
    {
        assert!(matches!(open(bytes), Err(Error::Foreign { kind, .. }) if kind == expected), "{expected}");
    }
}

#[test]
fn a_hardware_trace_is_not_taken_for_records() {
    for format in formats() {
        let (file, trace) = (NamedTempFile::new().unwrap(), encode(format.endian, &numbered(7)));
        let mut writer = start(format, &file, Vec::new());
        writer.write_trace(&Chunk::default(), &trace).unwrap();
        writer.write_compressed(&encode(format.endian, &numbered(2))).unwrap();
        writer.finish(Vec::new()).unwrap();
        let mut recording = open_piped(&fs::read(file.path()).unwrap()).unwrap();
        assert_eq!(scan(&mut recording).unwrap().bodies, numbered(2), "{format:?}");
    }
}

#[test]
fn only_the_file_form_stores_names() {
    for format in formats() {
        let file = NamedTempFile::new().unwrap();
        let mut writer = start(format, &file, Vec::new());
        writer.finish(Vec::new()).and_then(|()| writer.append_names(b"main")).unwrap();
        let recording = Recording::of_file(File::open(file.path()).unwrap(), file.path()).unwrap();
        assert_eq!(recording.names, (!format.pipe_form).then(|| b"main".to_vec()));
    }
}

#[test]
fn a_directory_is_read_file_by_file() {
    let (directory, bodies) = (tempfile::tempdir().unwrap(), numbered(6));
    fs::write(directory.path().join("data"), write(PLAIN, &bodies[..2])).unwrap();
    fs::write(directory.path().join("data.0"), encode(PLAIN.endian, &bodies[2..3])).unwrap();
    fs::write(directory.path().join("data.1"), encode(PLAIN.endian, &bodies[3..])).unwrap();
    let mut recording = Recording::open(&Input::Path(directory.path().into()), false).unwrap();
    assert!(!recording.is_sequential());
    assert_eq!(scan(&mut recording).unwrap().bodies, bodies);
}

fn any_bodies() -> impl Strategy<Value = Vec<Body>> {
    prop::collection::vec(prop::collection::vec(any::<u64>(), 0..20), 0..30)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 200, ..Config::default() })]

    #[test]
    fn a_cut_never_changes_a_sample(bodies in any_bodies(), format in prop::sample::select(formats()), cut: prop::sample::Index) {
        let bytes = write(format, &bodies);
        prop_assert_eq!(&scan(&mut open(&bytes)?)?.bodies, &bodies);
        if let Ok(mut recording) = open(&bytes[..cut.index(bytes.len())]) {
            prop_assert!(bodies.starts_with(&scan(&mut recording)?.bodies));
            // A pipe has no length to tell a cut between two records by.
            prop_assert!(format.pipe_form || !recording.flaws.is_empty());
        }
    }

    #[test]
    fn a_damaged_byte_has_the_same_effect_in_a_file_and_in_a_pipe(
        bodies in any_bodies(), format in prop::sample::select(formats()), at: prop::sample::Index, byte: u8,
    ) {
        let mut bytes = write(format, &bodies);
        *at.get_mut(&mut bytes) = byte;
        let read = |opened: Result<Recording, Error>| Some(scan(&mut opened.ok()?).ok()?.bodies);
        prop_assert_eq!(read(open(&bytes)), read(open_piped(&bytes)));
    }
}
