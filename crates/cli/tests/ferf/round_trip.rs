//! The writer against the reader.

use std::fs;

use ferf_abi::attr::{field, flag};
use ferf_abi::sideband::{FileIdentity, Mmap, Sideband, SidebandWriter};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, Record, SampleId};
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{Description, Entry, Event, Feature, Input, Metadata, Recording, Scanned, Sink, Writer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::scratch;

/// A `Content` is what a reader makes of a sample, a name or a mapping: its kind, its sample id, its numbers and its
/// text.
type Content = (Kind, (i32, u64, i32), Vec<u64>, Vec<u8>);

fn content() -> impl Strategy<Value = Content> {
    let kind = prop::sample::select(&[Kind::SAMPLE, Kind::COMM, Kind::MMAP][..]);
    let (numbers, text) =
        (prop::collection::vec(any::<u64>(), 3..40), prop::collection::vec(1..=255u8, 0..70));
    (kind, any::<(i32, u64, i32)>(), numbers, text).prop_map(|(kind, who, numbers, text)| match kind {
        Kind::SAMPLE => (kind, who, numbers, Vec::new()),
        Kind::COMM => (kind, who, Vec::new(), text),
        _ => (kind, who, numbers[..3].to_vec(), text),
    })
}

fn encode(e: &mut Encoder, attr: &Attr, &(kind, (pid, time, cpu), ref numbers, ref text): &Content) {
    let who = SampleId { pid, tid: pid, time, cpu, ..SampleId::ZERO };
    let mut sideband = SidebandWriter { encoder: e, attr, who };
    match (kind, &numbers[..]) {
        (Kind::COMM, _) => sideband.comm(pid, pid, text, false),
        (Kind::MMAP, &[start, len, pgoff]) => {
            let (mode, identity) = (CpuMode::User, FileIdentity::PathOnly);
            sideband.mmap(&Mmap {
                mode,
                pid,
                tid: pid,
                start,
                len,
                pgoff,
                identity,
                prot: 5,
                flags: 2,
                path: text,
            });
        }
        _ => {
            _ = e.record(kind, 0, |e| {
                e.u64(numbers[0]).i32(pid).i32(pid).u64(time).i32(cpu).u32(0).u64(numbers[1]);
                e.u64(numbers.len() as u64 - 2).words(numbers[2..].iter().copied());
            })
        }
    }
}

fn decode(record: &Record, event: &Event) -> Option<Content> {
    let who = || SampleId::parse(record, &event.attr).unwrap();
    let (who, numbers, text) = match (record.kind, Sideband::parse(record).unwrap()) {
        (Kind::SAMPLE, _) => {
            let sample = event.layout.parse(record).unwrap();
            (
                sample.who,
                [sample.ip, sample.period].into_iter().chain(sample.callchain.iter()).collect(),
                &[][..],
            )
        }
        (_, Sideband::Comm { name, .. }) => (who(), Vec::new(), name),
        (_, Sideband::Mmap(map)) => (who(), vec![map.start, map.len, map.pgoff], map.path),
        _ => return None,
    };
    Some((record.kind, (who.pid, who.time, who.cpu), numbers, text.to_vec()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_is_read_back_in_both_byte_orders(
        written in prop::collection::vec(content(), 1..40), pipe_form: bool, packed: bool, config: u64, host in "\\PC{0,80}",
    ) {
        let scratch = scratch();
        let sample_type = field::IP | field::TID | field::TIME | field::CPU | field::PERIOD | field::CALLCHAIN;
        let attr = Attr { sample_type, flags: flag::SAMPLE_ID_ALL | flag::FREQ, ..Attr::new(4, config) };
        for endian in [Endian::Native, Endian::Swapped] {
            let events = vec![EventDescription { name: "event".into(), attr: attr.clone(), ids: vec![config] }];
            let features = vec![Feature::Text(id::HOSTNAME, host.clone())];
            let sink = if pipe_form { Sink::Stream } else { Sink::File }(fs::File::create(scratch.path("x")).unwrap());
            let mut writer = Writer::start(sink, Description { endian, events, features, compression: packed.then_some(1) }).unwrap();
            let mut e = Encoder::new(endian);
            written.iter().for_each(|content| encode(&mut e, &attr, content));
            writer.write_compressed(&e.out).unwrap();
            writer.finish(Vec::new()).unwrap();

            let (mut recording, mut read) = (Recording::open(&Input::Path(scratch.path("x")), false).unwrap(), Vec::new());
            let mut keep = |metadata: &Metadata, entry: Entry| {
                read.extend(metadata.events.first().and_then(|event| decode(&entry.record, event)));
                Ok(())
            };
            while recording.scan(&mut keep).unwrap() != Scanned::End {}
            let event = &recording.metadata.events[0];
            prop_assert_eq!((&read, &event.attr, &event.ids[..]), (&written, &attr, &[config][..]));
            prop_assert_eq!((recording.metadata.text(id::HOSTNAME), &recording.flaws[..]), (Some(&*host), &[][..]));
        }
    }
}
