//! Arm's SPE for `-D`: what the recording says of its CPUs, and a line for each packet.

use ferf_abi::auxtrace::SpeCpu;
use ferf_itrace::spe::{Packet, address, class};

use super::packets::bytes;
use crate::shared::text::{Text, put};

/// These are the names of the events packet's bits. The others are each maker's own.
#[rustfmt::skip]
const EVENTS: [&str; 26] = [
    "EXCEPTION-GEN", "RETIRED", "L1D-ACCESS", "L1D-REFILL", "TLB-ACCESS", "TLB-REFILL", "NOT-TAKEN", "MISPRED",
    "LLC-ACCESS", "LLC-REFILL", "REMOTE-ACCESS", "ALIGNMENT", "", "", "", "", "TXN", "SVE-PARTIAL-PRED",
    "SVE-EMPTY-PRED", "L2D-ACCESS", "L2D-MISS", "HITM", "LFB", "SNOOPED", "STREAMING-SVE", "SMCU",
];

pub(super) fn info(out: &mut Vec<u8>, pmu: u32, cpus: &[SpeCpu]) {
    if cpus.is_empty() {
        return put!(out, "  PMU Type           :{pmu}\n");
    }
    put!(out, "  Header version     :2\n  Header size        :4\n  PMU type v2        :{pmu}\n");
    put!(out, "  CPU number         :{}\n", cpus.len());
    for &SpeCpu { cpu, midr, pmu, min_interval, events } in cpus {
        put!(
            out,
            "    Magic            :0x1010101010101010\n    CPU #            :{cpu}\n    Num of params    :4\n"
        );
        put!(out, "    MIDR             :{midr:#x}\n    PMU Type         :{}\n", pmu as i64);
        put!(out, "    Min Interval     :{min_interval}\n    Event Filter     :{events:#x}\n");
    }
}

pub(super) fn packets(out: &mut Vec<u8>, trace: &[u8]) {
    put!(out, ".\n. ... ARM SPE data: size {:#x} bytes\n", trace.len());
    let mut at = 0;
    while at < trace.len() {
        let parsed = Packet::parse(&trace[at..]);
        let size = match parsed {
            Ok((Packet::Padding, size)) => {
                size + trace[at + size..].iter().take(16 - size).take_while(|&&byte| byte == 0).count()
            }
            Ok((_, size)) => size,
            Err(_) => 1,
        };
        bytes(out, at, &trace[at..at + size], 16);
        match parsed {
            Ok((parsed, _)) => packet(out, parsed),
            Err(_) => put!(out, "Bad packet!"),
        }
        out.text("\n");
        at += size;
    }
}

fn packet(out: &mut Vec<u8>, packet: Packet) {
    match packet {
        Packet::Padding => put!(out, "PAD"),
        Packet::End => put!(out, "END"),
        Packet::Timestamp(ticks) => put!(out, "TS {ticks}"),
        Packet::DataSource(source) => put!(out, "DATA-SOURCE {source}"),
        Packet::Context { index, id } => put!(out, "CONTEXT {id:#x} el{}", index + 1),
        Packet::Counter { index, cycles } => {
            put!(out, "LAT {cycles} {}", ["TOT", "ISSUE", "XLAT"].get(usize::from(index)).unwrap_or(&""))
        }
        Packet::Address { index, payload } => {
            let (place, top) = (payload << 8 >> 8, payload >> 56);
            let mut code = |name| put!(out, "{name} {place:#x} el{} ns={}", top >> 5 & 3, top >> 7);
            match index {
                address::INSTRUCTION => code("PC"),
                address::TARGET => code("TGT"),
                address::PREVIOUS_TARGET => code("PBT"),
                address::VIRTUAL => put!(out, "VA {payload:#x}"),
                address::PHYSICAL => {
                    put!(out, "PA {place:#x} ns={} ch={} pat={:x}", top >> 7, top >> 6 & 1, top & 15)
                }
                _ => put!(out, "ADDR {payload:#x} ({index})"),
            }
        }
        Packet::Events(events) => {
            let name = |bit: &usize| EVENTS.get(*bit).filter(|name| !name.is_empty());
            let bits = || (0..64).filter(|bit| events >> bit & 1 != 0);
            bits().filter_map(|bit| name(&bit)).fold(out.text("EV"), |out, name| out.text(" ").text(name));
            let unnamed: Vec<String> =
                bits().filter(|bit| name(bit).is_none()).map(|bit| bit.to_string()).collect();
            if !unnamed.is_empty() {
                put!(out, " IMPDEF:{}", unnamed.join(","));
            }
        }
        Packet::Operation { class, subclass } => operation(out, class, subclass),
    }
}

fn operation(out: &mut Vec<u8>, class: u8, subclass: u8) {
    let (is, vector_bits) = (|mask: u8, value: u8| subclass & mask == value, 32 << (subclass >> 4 & 7));
    let access = ["LD", "ST"][usize::from(subclass & 1)];
    // The start of the line, and the names of the subclass's bits.
    let (start, bits): (String, &[(u8, &str)]) = match class {
        class::BRANCH => ("B".into(), &[(1, "COND"), (2, "IND"), (4, "GCS")]),
        class::OTHER if is(0x89, 0x08) => {
            (format!("SVE-OTHER EVLEN {vector_bits}"), &[(2, "FP"), (4, "PRED")])
        }
        class::OTHER if is(0x89, 0x88) => {
            (format!("SME-OTHER ETS {}", 128 << (subclass >> 3 & 14 | subclass >> 2 & 1)), &[(2, "FP")])
        }
        class::OTHER if is(0xf8, 0) => ("OTHER".into(), &[(4, "ASE"), (2, "FP"), (1, "COND-SELECT")]),
        class::ACCESS if is(0xe2, 0x02) => (access.into(), &[(4, "AT"), (8, "EXCL"), (16, "AR")]),
        class::ACCESS if is(0x0a, 0x08) => {
            (format!("{access} SVE-SME-REG EVLEN {vector_bits}"), &[(4, "PRED"), (0x80, "SG")])
        }
        class::ACCESS if is(0xfa, 0x40) => (format!("{access} GCS"), &[(4, "COMM")]),
        class::ACCESS => {
            let kind = match subclass & 0xfe {
                0x00 => " GP-REG",
                0x04 => " SIMD-FP",
                0x10 => " UNSPEC-REG",
                0x14 => " MTE-TAG",
                0x20 => " MEMCPY",
                0x24 if subclass & 1 != 0 => " MEMSET",
                0x30 => " NV-SYSREG",
                _ => "",
            };
            (format!("{access}{kind}"), &[])
        }
        _ => (format!("OP-TYPE {subclass:#x} ({class})"), &[]),
    };
    bits.iter()
        .filter(|(bit, _)| subclass & bit != 0)
        .fold(out.text(start), |out, (_, name)| out.text(" ").text(name));
    out.text(match class {
        class::BRANCH => ["", " CR-BL", " CR-RET", " CR-NON-BL-RET"][usize::from(subclass >> 3 & 3)],
        class::OTHER if is(0xf9, 0) => " INSN-OTHER",
        _ => "",
    });
}
