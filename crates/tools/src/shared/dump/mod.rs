//! `report -D`: every record, as bytes and in words.

pub mod auxtrace;
mod counts;
pub mod records;

use ferf_abi::attr::{branch, field, read};
use ferf_abi::sample::{DeferredChain, Reading, Registers};
use ferf_abi::schedstat::Schedstat;
use ferf_abi::sideband::Sideband;
use ferf_abi::stat::Stat;
use ferf_abi::{CpuMode, Kind, Record, Short, Words};
use ferf_recording::{BuildIdEntry, Event};
use ferf_samples::{Item, Print, Resolver, ThreadSample};
use records::describe;

use crate::shared::sample_fields::{page_size, registers};
use crate::shared::text::{Text, put, shown};

pub struct Dump {
    /// If it is set, records are not put in order of time.
    pub as_stored: bool,
}

impl Dump {
    pub const IN_ORDER: Dump = Dump { as_stored: false };
}

impl Print for Dump {
    fn wants_stored_order(&self) -> bool {
        self.as_stored
    }

    fn wants_raw_samples(&self) -> bool {
        true
    }

    fn sample(&mut self, _: &Resolver, _: &ThreadSample, _: &mut Vec<u8>) {}

    fn record(&mut self, resolver: &Resolver, item: &Item, out: &mut Vec<u8>) {
        let (record, events) = (&item.record, &resolver.metadata.events);
        out.text("\n")
            .prefixed_hex(item.offset)
            .text("@")
            .name(item.buffer.path().as_os_str().as_encoded_bytes());
        put!(out, " [{:#x}]: event: {}\n", record.size(), record.kind.0);
        bytes(out, record.bytes());
        let all_have = |wanted| !events.is_empty() && events.iter().all(|event| event.attr.samples(wanted));
        if record.kind != Kind::SAMPLE && !resolver.metadata.is_timed() {
            out.text("-1 -1 ");
        } else {
            if events.iter().any(|event| event.attr.samples(field::CPU)) {
                // As in perf, a sample without a CPU has the kernel's -1, unsigned.
                put!(out, "{} ", item.who.cpu.max(-i32::from(record.kind == Kind::SAMPLE)) as u32);
            }
            if all_have(field::TIME) {
                put!(out, "{} ", item.who.time);
            }
        }
        out.prefixed_hex(item.offset).text(format!(" [{:#x}]: ", record.size()));
        let event = item.event.map(|event| &events[event]);
        let described = match (event, Sideband::parse(record)) {
            (Some(event), _) if record.kind == Kind::SAMPLE => sample(out, resolver, item, event),
            (Some(event), Ok(Sideband::Read { pid, tid, mut values })) => {
                Reading::parse(&mut values, event.attr.read_format)
                    .map(|reading| final_count(out, pid, tid, event, &reading))
            }
            _ if record.kind == Kind::CALLCHAIN_DEFERRED => DeferredChain::parse(record).map(|chain| {
                let (pid, tid) = (item.who.pid, item.who.tid);
                put!(
                    out,
                    "PERF_RECORD_CALLCHAIN_DEFERRED(IP, {:#x}): {pid}/{tid}: {:#x}\n",
                    record.misc,
                    chain.cookie
                );
                call_chain(out, chain.frames);
            }),
            (_, Ok(Sideband::Lost { id, count })) => {
                put!(out, "PERF_RECORD_LOST: id:{id}: lost:{count}\n");
                Ok(())
            }
            _ => {
                describe(out, record, item.who.id);
                out.pop();
                tool_record(out, record)
                    .and_then(|()| crate::shared::dump::auxtrace::dump(out.text("\n"), resolver, item))
            }
        };
        if let Err(short) = described {
            put!(out, ": {short}\n");
        }
    }
}

fn bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put!(out, ".\n. ... raw event: size {} bytes\n", bytes.len());
    for (number, line) in bytes.chunks(16).enumerate() {
        put!(out, ".  {:04x}: ", 16 * number);
        line.iter()
            .for_each(|&byte| _ = out.text(" ").text(&crate::shared::text::hex_digits(byte.into())[14..]));
        out.spaces(3 * (16 - line.len()) + 2);
        out.extend(line.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { byte } else { b'.' }));
        out.spaces(16 - line.len()).text("\n");
    }
    out.text("\n");
}

fn call_chain(out: &mut Vec<u8>, chain: Words) {
    put!(out, "... FP chain: nr:{}\n", chain.len());
    for (index, entry) in chain.iter().enumerate() {
        let marker = CpuMode::marker_name(entry).map(|name| format!(" (PERF_CONTEXT_{name})"));
        put!(out, "..... {index:2}: {entry:016x}{}\n", marker.unwrap_or_default());
    }
}

fn final_count(out: &mut Vec<u8>, pid: i32, tid: i32, event: &Event, reading: &Reading) {
    for counter in reading.counters() {
        put!(out, "PERF_RECORD_READ: {pid} {tid} {} {}\n", shown(&event.name), counter.value);
        let has = |bit, value| (event.attr.read_format & bit != 0).then_some(value);
        let (id, lost) = (has(read::ID, counter.id), has(read::LOST, counter.lost));
        for (label, value) in [
            ("time enabled", reading.time_enabled()),
            ("time running", reading.time_running()),
            ("id", id),
            ("lost", lost),
        ] {
            if let Some(value) = &value {
                put!(out, "... {label:12} : {value}\n");
            }
        }
    }
}

/// Writes the rest of the line for a record that a tool wrote.
fn tool_record(out: &mut Vec<u8>, record: &Record) -> Result<(), Short> {
    let mut c = record.body();
    match record.kind {
        Kind::ID_INDEX => {
            let count = c.u64()?;
            put!(out, " nr: {count}");
            for _ in 0..count {
                put!(
                    out,
                    "\n ... id: {}  idx: {}  cpu: {}  tid: {}",
                    c.u64()?,
                    c.u64()?,
                    c.u64()? as i64,
                    c.u64()? as i64
                );
            }
        }
        Kind::THREAD_MAP
        | Kind::CPU_MAP
        | Kind::EVENT_UPDATE
        | Kind::STAT_CONFIG
        | Kind::STAT
        | Kind::STAT_ROUND => {
            Stat::parse(record)?.inspect(|stat| counts::record(out, stat));
        }
        Kind::TIME_CONV => put!(
            out,
            "\n... Time Shift      {}\n... Time Muliplier  {}\n... Time Zero       {}",
            c.u64()?,
            c.u64()?,
            c.u64()?
        ),
        Kind::BUILD_ID => {
            _ = BuildIdEntry::parse(record)?.map(|entry| put!(out, ": {} {}", entry.id, shown(&entry.path)))
        }
        Kind::SCHEDSTAT_CPU | Kind::SCHEDSTAT_DOMAIN => {
            if let Some(line) = Schedstat::parse(record)? {
                match line.domain {
                    Some(domain) => put!(out, "\ndomain{domain}"),
                    None => put!(out, "\ncpu{}", line.cpu),
                }
                line.counters.iter().for_each(|counter| put!(out, " {counter}"));
            }
        }
        Kind::AUXTRACE_INFO => put!(out, " type: {}", c.u32()?),
        Kind::AUXTRACE => {
            out.text(" size: ")
                .prefixed_hex(c.u64()?)
                .text("  offset: ")
                .prefixed_hex(c.u64()?)
                .text("  ref: ")
                .prefixed_hex(c.u64()?);
            put!(out, "  idx: {}  tid: {}  cpu: {}", c.u32()?, c.i32()?, c.i32()?);
        }
        _ => {}
    }
    Ok(())
}

fn sample(out: &mut Vec<u8>, resolver: &Resolver, item: &Item, event: &Event) -> Result<(), Short> {
    let (attr, sample) = (&event.attr, event.layout.parse(&item.record)?);
    let details = event.layout.details(&sample)?;
    put!(out, "PERF_RECORD_SAMPLE(IP, {:#x}): {}/{}: ", sample.misc, sample.who.pid, sample.who.tid);
    out.prefixed_hex(sample.ip)
        .text(" period: ")
        .decimal(sample.period, 0)
        .text(" addr: ")
        .prefixed_hex(sample.addr)
        .text("\n");
    if attr.samples(field::CALLCHAIN) {
        call_chain(out, sample.callchain);
        out.text(if sample.deferred_cookie().is_some() { "...... (deferred)\n" } else { "" });
    }
    if attr.samples(field::BRANCH_STACK) {
        let calls = attr.branch_sample_type & branch::CALL_STACK != 0;
        put!(
            out,
            "... branch {}stack: nr:{}\n",
            if calls { "call" } else { "" },
            details.branches.iter().len()
        );
        for (index, branch) in details.branches.iter().enumerate() {
            let marks = [
                (branch.mispredicted, 'M'),
                (branch.predicted, 'P'),
                (branch.aborted, 'A'),
                (branch.in_transaction, 'T'),
            ];
            let marks: String = marks.iter().map(|&(set, letter)| if set { letter } else { ' ' }).collect();
            put!(
                out,
                "..... {index:2}: {:016x} -> {:016x} {} cycles {marks} 0 {} {}\n",
                branch.from,
                branch.to,
                branch.cycles,
                branch.kind_name(),
                branch.speculation_name()
            );
        }
    }
    for (label, values, mask) in [
        ("user", details.user_regs, attr.sample_regs_user),
        ("intr", details.intr_regs, attr.sample_regs_intr),
    ] {
        if let Some(values @ Registers { abi, .. }) = values {
            put!(out, "... {label} regs: mask {mask:#x} ABI {}-bit\n", if abi == 1 { 32 } else { 64 });
            registers(&values, mask, resolver.metadata)
                .iter()
                .for_each(|(name, value)| put!(out, ".... {name:<5} {value:#018x}\n"));
        }
    }
    if attr.samples(field::STACK_USER) {
        put!(out, "... ustack: size {}\n", details.user_stack.len());
    }
    if attr.samples(field::WEIGHT | field::WEIGHT_STRUCT) {
        let latencies = details.latencies.iter().filter(|_| attr.samples(field::WEIGHT_STRUCT));
        put!(
            out,
            "... weight: {}{}\n",
            details.weight,
            latencies.map(|latency| format!(",{latency:#x}")).collect::<String>()
        );
    }
    if let Some(source) = &details.data_src {
        put!(out, " . data_src: {source:#x}\n");
    }
    if let Some(address) = &details.phys_addr {
        put!(out, " .. phys_addr: {address:#x}\n");
    }
    if let Some(size) = details.data_page_size {
        put!(out, " .. data page size: {}\n", page_size(Some(size)));
    }
    if let Some(size) = details.code_page_size {
        put!(out, " .. code page size: {}\n", page_size(Some(size)));
    }
    if let Some(transaction) = &details.transaction {
        put!(out, "... transaction: {transaction:x}\n");
    }
    if let Some(reading) = sample.read {
        out.text("... sample_read:\n");
        if let Some(time) = reading.time_enabled() {
            put!(out, "...... time enabled {time:016x}\n");
        }
        if let Some(time) = reading.time_running() {
            put!(out, "...... time running {time:016x}\n");
        }
        if attr.read_format & read::GROUP != 0 {
            put!(out, ".... group nr {}\n", reading.counters().count());
        }
        for counter in reading.counters() {
            let lost = if attr.read_format & read::LOST != 0 {
                format!(", lost {}", counter.lost)
            } else {
                String::new()
            };
            put!(out, "..... id {:016x}, value {:016x}{lost}\n", counter.id, counter.value);
        }
    }
    let mode = CpuMode::from_misc(sample.misc);
    let object =
        resolver.place(item.thread, mode, sample.ip).object.map(|object| &*resolver.object(object).path);
    out.text(" ... thread: ")
        .name(&resolver.command(item.thread.name, sample.who.tid))
        .text(format!(":{}\n", sample.who.tid));
    out.text(" ...... dso: ")
        .name(object.unwrap_or(if mode == CpuMode::Hypervisor { b"[hypervisor]" } else { b"<not found>" }))
        .text("\n");
    Ok(())
}
