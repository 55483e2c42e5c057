//! A trace as it is stored, with a line for each packet.

use ferf_abi::auxtrace::BTS_RECORD;
use ferf_itrace::Packet;

use crate::shared::text::{Text, hex_digits, put};

/// Writes the start of a line. It has room for `room` bytes.
pub(super) fn bytes<'a>(out: &'a mut Vec<u8>, offset: usize, bytes: &[u8], room: usize) -> &'a mut Vec<u8> {
    out.text(".  ").text(&hex_digits(offset as u64)[8..]).text(": ");
    bytes.iter().for_each(|&byte| _ = out.text(" ").text(&hex_digits(byte.into())[14..]));
    out.spaces(3 * room.saturating_sub(bytes.len()) + 1)
}

pub(super) fn pt(out: &mut Vec<u8>, trace: &[u8]) {
    put!(out, ".\n. ... Intel Processor Trace data: size {} bytes\n", trace.len());
    let (mut at, mut item) = (0, 0);
    while at < trace.len() {
        let parsed = Packet::parse(&trace[at..], &mut item);
        // Padding shares its packet's line, up to eight bytes in all.
        let size = parsed.map_or(1, |(_, size)| {
            size + trace[at + size..]
                .iter()
                .take(8usize.saturating_sub(size))
                .take_while(|&&byte| byte == 0)
                .count()
        });
        bytes(out, at, &trace[at..at + size], 16);
        match parsed {
            Some((parsed, _)) => packet(out, parsed),
            None => _ = out.text("Bad packet!"),
        }
        out.text("\n");
        at += size;
    }
}

fn packet(out: &mut Vec<u8>, packet: Packet) {
    let (name, value) = match packet {
        Packet::Tnt { bits, count } => {
            out.text("TNT ")
                .extend((0..count).rev().map(|bit| if bits >> bit & 1 != 0 { b'T' } else { b'N' }));
            out.text(" (").decimal(count, 0).text(")");
            return;
        }
        Packet::Tip(ip) | Packet::TipPge(ip) | Packet::TipPgd(ip) | Packet::Fup(ip) => {
            let name = match packet {
                Packet::Tip(_) => "TIP",
                Packet::TipPge(_) => "TIP.PGE",
                Packet::TipPgd(_) => "TIP.PGD",
                _ => "FUP",
            };
            if ip.form == 0 {
                return put!(out, "{name} no ip");
            }
            (name, ip.bits)
        }
        Packet::Tsc(value) => ("TSC", value),
        Packet::Mtc(value) => ("MTC", value.into()),
        Packet::Cyc(value) => ("CYC", value),
        Packet::Cbr(value) => ("CBR", value.into()),
        Packet::Vmcs(value) => ("VMCS", value),
        Packet::Mnt(value) => ("MNT", value),
        _ => return worded(out, packet),
    };
    out.text(name).text(" 0x").hex(value);
}

fn worded(out: &mut Vec<u8>, packet: Packet) {
    let bit = u8::from;
    match packet {
        Packet::Pad => put!(out, "PAD"),
        Packet::Ovf => put!(out, "OVF"),
        Packet::Psb => put!(out, "PSB"),
        Packet::PsbEnd => put!(out, "PSBEND"),
        Packet::TraceStop => put!(out, "TraceSTOP"),
        Packet::Pip(value) => put!(out, "PIP {:#x} (NR={})", value >> 1, value & 1),
        Packet::ModeExec { bits, interrupts } => put!(out, "MODE.Exec IF:{} {bits}", bit(interrupts)),
        Packet::ModeTsx { inside, abort } => {
            put!(out, "MODE.TSX TXAbort:{} InTX:{}", bit(abort), bit(inside))
        }
        Packet::Tma { ctc, fast } => put!(out, "TMA CTC {ctc:#x} FC {fast:#x}"),
        Packet::Ptw { payload, ip } => put!(out, "PTWRITE {payload:#x} IP:{}", bit(ip)),
        Packet::ExStop { ip } => put!(out, "EXSTOP IP:{}", bit(ip)),
        Packet::Bep { ip } => put!(out, "BEP IP:{}", bit(ip)),
        Packet::Mwait(value) => {
            put!(out, "MWAIT {value:#x} Hints {:#x} Extensions {:#x}", value & 0xff, value >> 32 & 3)
        }
        Packet::Pwre(value) => {
            let (state, below) = (value >> 12 & 15, value >> 8 & 15);
            put!(out, "PWRE {value:#x} HW:{} CState:{state} Sub-CState:{below}", value >> 7 & 1)
        }
        Packet::Pwrx(value) => {
            let (last, deepest, why) = (value >> 4 & 15, value & 15, value >> 8 & 15);
            put!(out, "PWRX {value:#x} Last CState:{last} Deepest CState:{deepest} Wake Reason {why:#x}")
        }
        Packet::Bbp { kind, short } => put!(out, "BBP SZ {}-byte Type {kind:#x}", if short { 4 } else { 8 }),
        Packet::Bip { id, value } => put!(out, "BIP ID {id:#04x} Value {value:#x}"),
        Packet::Cfe { kind, vector, ip } => {
            put!(out, "CFE IP:{} Type {kind:#04x} Vector {vector:#x}", bit(ip))
        }
        Packet::Evd { kind, value } => put!(out, "EVD Type {kind:#04x} Payload {value:#x}"),
        _ => {}
    }
}

pub(super) fn bts(out: &mut Vec<u8>, trace: &[u8]) {
    put!(out, ".\n. ... Intel BTS data: size {} bytes\n", trace.len());
    for (number, record) in trace.chunks(BTS_RECORD).enumerate() {
        bytes(out, number * BTS_RECORD, record, BTS_RECORD);
        let &[from, to, flags] = record.as_chunks().0 else {
            return put!(out, "Bad record!\n");
        };
        let [from, to, flags] = [from, to, flags].map(u64::from_le_bytes);
        put!(out, "{from:x} -> {to:x} {}\n", if flags & 0x10 != 0 { "pred" } else { "miss" });
    }
}
