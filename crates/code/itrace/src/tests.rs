//! Traces that a program's run does not make: rare packets, and noise.

use std::sync::Arc;

use ferf_abi::attr::field;
use ferf_abi::auxtrace::{AuxtraceError, BranchPayload, Chunk, Format, Info, Pt, TimeConversion, taken};
use ferf_abi::{Attr, Encoder, Endian, Kind, Record, SampleLayout};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::pieces::PSB;
use crate::{Context, Decoder, Fault, Options, Origin, Queue, World};

const BASE: u64 = 0x1000;

/// A `Code` holds the code at [`BASE`].
struct Code(Vec<u8>);

impl World for Code {
    fn context(&self, origin: Origin, _: u64) -> Context {
        Context { pid: origin.tid, tid: origin.tid, times: 0..u64::MAX, ..Context::default() }
    }

    fn process_of(&self, tid: i32) -> Option<i32> {
        Some(tid)
    }

    fn read(&self, _: &Context, address: u64, code: &mut [u8]) -> Result<usize, Option<u32>> {
        let mut rest = self.0.get(address.wrapping_sub(BASE) as usize..).ok_or(None)?;
        std::io::Read::read(&mut rest, code).map_err(|_| None)
    }
}

#[derive(Debug, PartialEq)]
enum Seen {
    /// It has the source, the target and the flags.
    Branch(u64, u64, u16),
    Other(&'static str, u64),
    Fault(u32, u64),
}

fn decode(code: &[u8], chunks: &[Vec<u8>], letters: &str, is_pt: bool, snapshots: bool) -> Vec<Seen> {
    let pt = Pt {
        tsc_bit: 1 << 10,
        mtc_period_bits: 15 << 14,
        tsc_to_ctc: [7, 2],
        base_ratio: 9,
        ..Pt::default()
    };
    let clock = Some(TimeConversion { shift: 3, factor: 5, zero: 1, ..Default::default() });
    let info = Info { pmu: 8, clock, snapshots, format: if is_pt { Format::Pt(pt) } else { Format::Bts } };
    let attr = Attr { sample_type: field::TIME, ..Attr::new(8, 1 << 10 | 9 << 14) };
    let (mut queue, mut offset) = (Queue::new(&Chunk::default()), 0);
    for bytes in chunks {
        queue.push(Chunk { offset, ..Chunk::default() }, Arc::new(bytes.clone()), 0..bytes.len());
        offset += bytes.len() as u64;
    }
    let mut decoder =
        Decoder::new(&info, &attr, Options::parse(letters).unwrap(), vec![queue], Vec::new(), 0).unwrap();
    let (events, mut e) = (decoder.events().collect::<Vec<_>>(), Encoder::default());
    while decoder.decode(&Code(code.to_vec()), usize::MAX, &mut e).is_some() {}
    let seen = |record: Record| {
        if record.kind != Kind::SAMPLE {
            return AuxtraceError::parse(&record)
                .map(|trace_error| Seen::Fault(trace_error.code, trace_error.ip));
        }
        let (name, attr, _) = &events[record.body().u64()? as usize];
        let layout = SampleLayout::new(attr);
        let sample = layout.parse(&record)?;
        Ok(match BranchPayload::parse(layout.raw(&sample), Endian::Native) {
            motion if *name == "branches" => {
                Seen::Branch(sample.ip, sample.addr, motion.flags & !taken::BRANCH)
            }
            _ => Seen::Other(name, sample.ip),
        })
    };
    Record::all(&e.out, Endian::Native).map(|record| seen(record).unwrap()).collect()
}

/// `packets` follow a PSB that has tracing on at [`BASE`].
fn follow(code: &[u8], packets: &[u8], letters: &str) -> Vec<Seen> {
    decode(code, &[[&PSB[..], b"\x3d\x00\x10\x02\x23", packets].concat()], letters, true, false)
}

#[test]
fn a_deferred_tip_goes_between_the_bits_of_its_tnt() {
    // `jz +0; jmp *%rax; jz +0`
    let seen = follow(b"\x74\x00\xff\xe0\x74\x00", b"\x0e\x2d\x04\x10", "be");
    let conditional = |from| Seen::Branch(from, from + 2, taken::CONDITIONAL);
    assert_eq!(seen, [conditional(0x1000), Seen::Branch(0x1002, 0x1004, 0), conditional(0x1004)]);
}

#[test]
fn a_packet_can_lie_across_two_records() {
    let trace = [&PSB[..], b"\x3d\x00\x10\x02\x23\x2d\x34\x12"].concat();
    for cut in 1..trace.len() {
        let seen = decode(b"\xff\xe0", &[trace[..cut].to_vec(), trace[cut..].to_vec()], "be", true, false);
        assert_eq!(seen, [Seen::Branch(0x1000, 0x1234, 0)], "{cut}");
    }
}

#[test]
fn an_aborted_transaction_branches_to_its_handler() {
    // `xbegin; nop; nop; nop`: it starts after the first, and aborts at the third.
    let packets = b"\x99\x21\x3d\x06\x10\x99\x22\x3d\x07\x10\x2d\x08\x10";
    let seen = follow(b"\xc7\xf8\x02\x00\x00\x00\x90\x90\x90", packets, "bxe");
    let at = |ip| Seen::Other("transactions", ip);
    assert_eq!(seen, [at(0x1006), at(0x1007), Seen::Branch(0x1007, 0x1008, taken::ABORT)]);
}

#[test]
fn a_loop_that_takes_no_packet_ends_in_an_error_unless_an_interrupt_ends_it() {
    assert_eq!(follow(b"\x90\xeb\xfd", b"\x06", "e"), [Seen::Fault(Fault::Endless as u32, 0x1000)]);
    assert_eq!(
        follow(b"\x90\xeb\xfd", b"\x3d\x01\x10\x01", "be"),
        [Seen::Branch(0x1001, 0, taken::ASYNC | taken::END)]
    );
}

#[test]
fn a_compressed_return_without_its_call_is_an_error() {
    assert_eq!(follow(b"\x90\xc3", b"\x06", "be"), [Seen::Fault(Fault::Mismatch as u32, 0x1001)]);
}

/// Bytes, with enough whole packets among them to get far.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let near = (prop::sample::select(&[0x2d, 0x31, 0x21, 0x3d][..]), 0..64u8)
        .prop_map(|(kind, low)| vec![kind, low, 0x10]);
    let timing = (
        prop::sample::select(vec![&b"\x19"[..], b"\x02\x73", b"\x59", b"\x02\x03", b"\x02\xa3", b"\x99"]),
        any::<[u8; 7]>(),
    );
    let part = prop_oneof![
        2 => Just([&PSB[..], b"\x3d\x00\x10\x02\x23"].concat()),
        4 => near,
        4 => any::<u8>().prop_map(|byte| vec![byte & !1]),
        2 => timing.prop_map(|(start, rest)| [start, &rest].concat()),
        1 => prop::collection::vec(any::<u8>(), 0..20),
        1 => (0..2000usize).prop_map(|len| vec![0; len]),
    ];
    prop::collection::vec(part, 0..60).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn noise_is_decoded_to_its_end(
        code in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(&b"\x74\xeb\xc3\x90\x02\xfa"[..])], 0..96),
        chunks in prop::collection::vec(noise(), 0..4),
        letters in prop::sample::select(&["i1ibxwpegl", "i3tcre", "i1nsZs2"][..]),
        is_pt: bool, snapshots: bool,
    ) {
        decode(&code, &chunks, letters, is_pt, snapshots);
    }

    #[test]
    fn any_letters_are_read_or_refused(text in "[ibcegls0-9 ,+\\-numtoé]{0,12}") {
        let _ = Options::parse(&text);
    }
}
