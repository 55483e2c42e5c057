//! The lines, in perf's layout.

use ferf_abi::CpuMode;
use ferf_samples::{Resolver, ThreadSample};
use ferf_syscalls::Returns;

use super::stacks::NamedFrame;
use super::{Options, Printer, values};
use crate::shared::text::{Text, put, shown};
use crate::trace::analysis::{Known, Line, Stage, Subject, Value, errno};

/// Writes milliseconds with three decimals, the whole part right-aligned in `width`.
fn milliseconds(out: &mut Vec<u8>, ns: u64, width: usize) -> &mut Vec<u8> {
    // Floats are slow, and differ only at an exact half, which perf's rounds either way.
    if ns % 1000 == 500 {
        return out.right(format!("{:.3}", ns as f64 / 1e6), width + 4);
    }
    let us = ns.saturating_add(500) / 1000;
    out.decimal(us / 1000, width).text(".").zero_padded(us % 1000, 3)
}

pub(super) fn name<'a>(out: &'a mut Vec<u8>, name: Option<&str>, number: i64) -> &'a mut Vec<u8> {
    match name {
        Some(name) => out.text(name),
        None => out.text("syscall_").decimal(number, 0),
    }
}

pub(super) fn result(known: Known, result: i64) -> Value<'static> {
    match known.syscall.map(|syscall| syscall.returns) {
        Some(Returns::Address) => {
            Value::Hex(if known.table.wide { result as u64 } else { result as u32 as u64 })
        }
        Some(Returns::Pid) => Value::Pid(result as i32),
        _ => Value::Signed(result),
    }
}

/// Starts the next of some `name: value` pairs, which began at `start`. Without `names`, those are only values.
fn label<'a>(out: &'a mut Vec<u8>, start: usize, name: &str, names: bool) -> &'a mut Vec<u8> {
    let separator = if out.len() > start { ", " } else { "" };
    if names { out.text(separator).text(name).text(": ") } else { out.text(separator) }
}

/// Writes what `--print-sample` adds.
pub(super) fn sample(out: &mut Vec<u8>, resolver: &Resolver, sample: &ThreadSample) {
    let who = &sample.fields.who;
    put!(out, "{:>22} {:10.3} ", shown(&resolver.metadata.events[sample.event].name), who.time as f64 / 1e6);
    out.name(&resolver.command(sample.thread.name, who.tid));
    put!(out, " {}/{} [{}]\n", who.pid, who.tid, who.cpu);
}

fn frame(out: &mut Vec<u8>, frame: &NamedFrame) {
    const INDENT: usize = 39;
    frame.inlined.iter().for_each(|name| _ = out.spaces(INDENT).name(name).text(" (inlined)\n"));
    match &frame.symbol {
        Some((name, _)) => out.spaces(INDENT).name(name),
        None if frame.cut => out.spaces(INDENT).text("[cut]"),
        None => out.spaces(INDENT).text("[").prefixed_hex(frame.offset).text("]"),
    };
    out.text(" (").name(frame.object.as_deref().unwrap_or(b"[unknown]")).text(")\n");
}

impl Printer {
    /// Writes the time, the duration and the thread.
    fn start(&mut self, resolver: &Resolver, line: &Line, out: &mut Vec<u8>) {
        let options = &mut self.options;
        match line.subject {
            _ if !options.times => {}
            Subject::Syscall(_, Stage::OnlyExit { .. }) => _ = out.right("?", 10).text(" "),
            _ => {
                let origin = if options.full_times { 0 } else { line.origin };
                milliseconds(out, line.time.saturating_sub(origin), 6).text(" ");
            }
        }
        if options.cpus && line.cpu >= 0 {
            put!(out, "[{:03}] ", line.cpu);
        }
        match line.subject {
            _ if !options.durations => {}
            Subject::Syscall(_, Stage::Returned { duration, .. }) => {
                milliseconds(out.text("("), duration, 2).text(" ms): ");
            }
            Subject::Fault { .. } => _ = out.text("( 0.000 ms): "),
            _ => _ = out.text("(         ): "),
        }
        options.lone_thread.take_if(|tid| *tid != line.tid);
        if options.lone_thread.is_none() {
            if options.commands {
                let command = resolver.command(line.name, line.tid);
                out.name(&command[..command.len().min(14)]).text("/");
            }
            out.decimal(line.tid, 0).text(" ");
        }
    }

    /// A call that is `continued` has only the arguments that its exit has filled in.
    fn arguments(
        &self,
        out: &mut Vec<u8>,
        resolver: &Resolver,
        time: u64,
        known: Known,
        result: Option<i64>,
        continued: bool,
    ) {
        let Options { names, zeros, prefixes, ref types, .. } = self.options;
        let start = out.text("(").len();
        for (index, name, value) in known.values_with(result, zeros) {
            if continued && !known.call.was_filled(index) {
                continue;
            }
            // Only its name says which one it is, among so few.
            label(out, start, name, names || continued);
            match value {
                Value::Time { seconds, nanoseconds }
                    if known.table.wide && types.timespec(out, [seconds, nanoseconds], names) => {}
                _ => values::write(out, &value, resolver, time, prefixes),
            }
        }
        out.text(")");
    }

    fn syscall(
        &mut self,
        resolver: &Resolver,
        line: &Line,
        (known, stage): (Known, Stage),
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        let (returned, continued) = match stage {
            Stage::Returned { result, continued, .. } => (Some(result), continued),
            Stage::OnlyExit { result } => (Some(result), true),
            Stage::Unfinished | Stage::Final => (None, false),
        };
        out.text(if continued { " ... [continued]: " } else { "" });
        name(out, known.syscall.map(|syscall| syscall.name), known.call.number);
        let now = line.sample.map_or(line.time, |sample| sample.fields.who.time);
        self.arguments(out, resolver, now, known, returned, continued);
        let width = out.text(if continued { ")" } else { "" }).len() - start;
        if stage == Stage::Unfinished {
            out.spaces(self.options.alignment.saturating_sub(width + 4)).text(" ...");
            return;
        }
        out.spaces(self.options.alignment.saturating_sub(width + 1)).text(" = ");
        match returned.map(|returned| (returned, errno(returned))) {
            None => _ = out.text("?"),
            Some((_, Some(errno))) => {
                let (name, words) = self.errors.get(errno);
                out.text("-1 ").text(name).text(" (").text(words).text(")");
            }
            Some((returned, None)) => values::write(out, &result(known, returned), resolver, now, false),
        }
    }

    fn fault(&mut self, resolver: &Resolver, sample: &ThreadSample, major: bool, out: &mut Vec<u8>) {
        let [code, data] = self.stacks.of_fault(resolver, sample);
        out.text(if major { "majfault [" } else { "minfault [" });
        match &code.symbol {
            Some((name, distance)) => out.name(name).text("+0x").hex(*distance),
            None => out.text("0x").hex(code.offset),
        };
        out.text("] => ");
        if let Some(object) = &data.object.as_ref() {
            _ = out.name(object).text("@");
        }
        let in_kernel = CpuMode::from_misc(sample.fields.misc) == CpuMode::Kernel;
        out.text("0x").hex(data.offset).text(if data.object.is_some() { " (d" } else { " (?" });
        out.text(if in_kernel { "k)" } else { ".)" });
    }

    fn event(&mut self, resolver: &Resolver, sample: &ThreadSample, known: Option<Known>, out: &mut Vec<u8>) {
        let time = sample.fields.who.time;
        out.name(resolver.metadata.events[sample.event].name.as_bytes());
        if let Some(known) = known.filter(|_| !self.options.print_formats) {
            return self.arguments(out, resolver, time, known, None, false);
        }
        let (start, mut kernel) = (out.text("(").len(), self.kernel_names.at(resolver, sample));
        let Options { names, zeros, prefixes, cpu_lists, probe_addresses, ref types, .. } = self.options;
        match resolver.payload(sample) {
            Some((format, bytes)) if self.options.print_formats => format.print(out, bytes, &mut kernel),
            Some((format, bytes)) => {
                for (index, field) in format.own_fields() {
                    if !probe_addresses && field.name == "__probe_ip" {
                        continue;
                    }
                    let value = format.value_of(field, bytes).and_then(|raw| {
                        types.enumerator(field, raw).map(Value::Word).or_else(|| values::of_field(field, raw))
                    });
                    if !zeros
                        && matches!(
                            value,
                            Some(Value::Signed(0) | Value::Unsigned(0) | Value::Hex(0) | Value::Pid(0))
                        )
                    {
                        continue;
                    }
                    label(out, start, &field.name, names);
                    if let Some(value) = value {
                        values::write(out, &value, resolver, time, prefixes);
                    } else if let Some(cpus) = format.cpus(field, bytes) {
                        values::cpus(out, &cpus, cpu_lists);
                    } else {
                        format.print_field(out, bytes, index, true, &mut kernel);
                    }
                }
            }
            None => {}
        }
        out.text(")");
    }

    pub(super) fn text(&mut self, resolver: &Resolver, line: &Line, out: &mut Vec<u8>) {
        if let Subject::Lost(count) = line.subject {
            return put!(out, "LOST {count} events!\n");
        }
        self.start(resolver, line, out);
        match (line.subject, line.sample) {
            (Subject::Syscall(known, stage), _) => self.syscall(resolver, line, (known, stage), out),
            (Subject::Fault { major }, Some(sample)) => self.fault(resolver, sample, major, out),
            (Subject::Event(known), Some(sample)) => self.event(resolver, sample, known, out),
            _ => {}
        }
        out.text("\n");
        self.stacks.frames.iter().for_each(|each| frame(out, each));
    }
}
