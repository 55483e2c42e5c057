//! Hardware traces in words: their records for `-D`, and what decoding makes of them for `script`.

mod packets;
mod spe;

use ferf_abi::auxtrace::{AuxtraceError, Format, Info, Synthetic, taken};
use ferf_abi::{Cursor, Kind, Short};
use ferf_samples::{Item, Resolver};

use crate::shared::text::{Text, put};

/// Writes the lines of `-D` after the one that names the record.
pub(crate) fn dump(out: &mut Vec<u8>, resolver: &Resolver, item: &Item) -> Result<(), Short> {
    match (item.record.kind, &resolver.metadata.trace) {
        (Kind::AUXTRACE_INFO, _) => _ = Info::parse(&item.record)?.inspect(|parsed| info(out, parsed, item)),
        (Kind::AUXTRACE, Some(info)) => {
            let trace = &item.buffer[item.buffer.trace_after(&item.record)];
            match info.format {
                Format::Pt(_) => packets::pt(out, trace),
                Format::Bts => packets::bts(out, trace),
                Format::Spe(_) => spe::packets(out, trace),
                Format::CoreSight(_) | Format::Ptt => {}
            }
        }
        (Kind::AUXTRACE_ERROR, _) => trace_error(out, &AuxtraceError::parse(&item.record)?),
        _ => {}
    }
    Ok(())
}

fn info(out: &mut Vec<u8>, info: &Info, item: &Item) {
    match &info.format {
        Format::Pt(_) | Format::Bts => {}
        Format::Spe(cpus) => return spe::info(out, info.pmu, cpus),
        Format::CoreSight(_) | Format::Ptt => return put!(out, "  PMU Type           {}\n", info.pmu),
    }
    // The words are shown as they are stored, and only as many as the writer knew.
    let mut c = item.record.body();
    let mut words = std::iter::from_fn(|| c.u64().ok()).skip(1);
    let mut lines = |names: &[&str]| {
        for (name, word) in names.iter().zip(words.by_ref()) {
            out.text("  ").left(name, 19 + usize::from(info.pt().is_some()));
            if name.contains(" bit") { out.prefixed_hex(word) } else { out.decimal(word, 0) }.text("\n");
        }
    };
    lines(&["PMU Type", "Time Shift", "Time Multiplier", "Time Zero", "Cap Time Zero"]);
    let Some(pt) = info.pt() else { return lines(&["Snapshot mode"]) };
    lines(&["TSC bit", "NoRETComp bit", "Have sched_switch", "Snapshot mode", "Per-cpu maps", "MTC bit"]);
    lines(&["MTC freq bits", "TSC:CTC numerator", "TSC:CTC denominator", "CYC bit", "Max non-turbo ratio"]);
    if let Some(len) = words.next() {
        put!(out, "  Filter string len.  {len}\n");
        out.text("  Filter string       ").name(&pt.filter).text("\n");
        let after = words.nth(if len == 0 { 0 } else { len as usize / 8 + 1 });
        if let Some(able) = &after {
            put!(out, "  Cap Event Trace     {able}\n");
        }
    }
}

pub(crate) fn trace_error(out: &mut Vec<u8>, trace_error: &AuxtraceError) {
    let AuxtraceError { code, cpu, pid, tid, ip, time, message } = *trace_error;
    out.text(" instruction trace error type 1 time ");
    if time == 0 {
        out.text("0")
    } else {
        out.seconds(time, 0, true)
    };
    put!(out, " cpu {cpu} pid {pid} tid {tid} ip ");
    out.prefixed_hex(ip).text(format!(" code {code}: ")).name(message).text("\n");
}

fn branch_name(flags: u16) -> Option<&'static str> {
    use taken::{ABORT, ASYNC, BRANCH, CALL, CONDITIONAL, INTERRUPT, RETURN, SYSTEM, VM_ENTRY};
    const NAMES: [(u16, &str); 12] = [
        (CONDITIONAL, "jcc"),
        (0, "jmp"),
        (CALL, "call"),
        (RETURN, "return"),
        (CALL | INTERRUPT, "int"),
        (RETURN | INTERRUPT, "iret"),
        (CALL | SYSTEM, "syscall"),
        (RETURN | SYSTEM, "sysret"),
        (ASYNC, "async"),
        (CALL | ASYNC | INTERRUPT, "hw int"),
        (ABORT, "tx abrt"),
        (CALL | VM_ENTRY, "vmentry"),
    ];
    NAMES.iter().find(|(bits, _)| bits | BRANCH == flags).map(|(_, name)| *name)
}

/// Writes the `flags` field.
pub(crate) fn flags(out: &mut Vec<u8>, flags: u16) {
    use taken::{BEGIN, END, IN_TRANSACTION, MISPREDICTED, NOT_TAKEN};
    const WIDTH: usize = 21;
    let (start, has) = (out.text("  ").len(), |bit| flags & bit != 0);
    let pad = |out: &mut Vec<u8>, width: usize| _ = out.spaces((start + width).saturating_sub(out.len()));
    if let Some(name) = branch_name(flags & !(BEGIN | END | IN_TRANSACTION | MISPREDICTED | NOT_TAKEN)) {
        let edge = [(BEGIN, "tr strt "), (END, "tr end  ")].into_iter().find(|(bit, _)| has(*bit));
        out.text(edge.map_or("", |(_, words)| words)).text(name).text(
            match (has(MISPREDICTED), has(NOT_TAKEN)) {
                (true, true) => "/miss,not_taken/",
                (true, false) => "/miss/",
                (false, true) => "/not_taken/",
                (false, false) => "",
            },
        );
        if has(IN_TRANSACTION) {
            pad(out, WIDTH - 4);
            out.text(" (x)");
        }
    } else {
        out.extend((0..).zip(b"bcrosyiABExgmn").filter(|(bit, _)| has(1 << bit)).map(|pair| pair.1));
    }
    pad(out, WIDTH);
    out.text(" ");
}

/// Writes the `synth` field.
pub(crate) fn payload(out: &mut Vec<u8>, kind: Synthetic, mut c: Cursor) {
    let (start, first) = (out.len(), c.u32().unwrap_or(0));
    let mut halves = c;
    let (low, word) = (halves.u32().unwrap_or(0), c.u64().unwrap_or(0));
    let bits = |from: u32, count: u32| word >> from & ((1 << count) - 1);
    match kind {
        Synthetic::PtWrite => {
            out.text(format!(" IP: {} payload: ", first & 1)).prefixed_hex(word).text(" ");
            let bytes = word.to_le_bytes();
            let (text, rest) = bytes.split_at(ferf_abi::until_nul(&bytes).len());
            if text.iter().all(|byte| (b' '..=b'~').contains(byte)) && rest.iter().all(|&byte| byte == 0) {
                out.text(text);
            }
            out.text(" ");
        }
        Synthetic::Mwait => {
            out.text(" hints: ")
                .prefixed_hex(bits(0, 8))
                .text(" extensions: ")
                .prefixed_hex(bits(32, 2))
                .text(" ");
        }
        Synthetic::PowerEntry => {
            put!(out, " hw: {} cstate: {} sub-cstate: {} ", bits(7, 1), bits(12, 4), bits(8, 4))
        }
        Synthetic::Stop => put!(out, " IP: {} ", first & 1),
        Synthetic::PowerExit => {
            put!(out, " deepest cstate: {} last cstate: {} wake reason: ", bits(0, 4), bits(4, 4));
            out.prefixed_hex(bits(8, 4)).text(" ");
        }
        Synthetic::Frequency => {
            let (ratio, base) = (first & 0xff, first >> 16 & 0xff);
            put!(out, " cbr: {ratio:2} freq: {:4} MHz ", low.saturating_add(500) / 1000);
            (1000 * ratio).checked_div(base).inspect(|share| put!(out, "({:3}%) ", (share + 5) / 10));
        }
        Synthetic::Sync => _ = out.text(" psb offs: ").prefixed_hex(word),
    }
    out.spaces((start + 34).saturating_sub(out.len()));
}
