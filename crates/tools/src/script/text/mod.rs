//! `script`: a line for each sample, and one more for each frame.

mod blocks;
mod branches;
mod code;
mod fields;
mod header;
mod late;
mod layout;
mod line;
mod locations;
mod names;
mod selection;
mod source_code;
mod sources;
mod spans;
mod table;
mod tails;
mod traced;

use ferf_abi::attr::pmu;
use ferf_abi::auxtrace::AuxtraceError;
use ferf_abi::sideband::Sideband;
use ferf_abi::{CpuMode, Kind, SampleId};
use ferf_samples::{Item, KernelNames, Print, Resolver, ThreadSample, Unresolved, Walker};
pub use fields::{Class, Fields};
use foldhash::HashMap;
pub use layout::{Options, Origin, Script};
use line::{Header, Line};
use locations::Locations;
pub use selection::Selection;
pub use table::ABSENT;
pub use traced::motion;

use crate::shared::dump::auxtrace;
use crate::shared::dump::records::describe;
use crate::shared::text::Text;

/// Returns whether the data address of an event's samples is shown with its symbol.
pub fn has_code_address(attr: &ferf_abi::Attr) -> bool {
    const PAGE_FAULTS: [u64; 3] = [2, 5, 6];
    (attr.pmu == pmu::SOFTWARE && PAGE_FAULTS.contains(&attr.config)) || fields::is_branch(attr)
}

impl Script {
    pub fn printer(&self) -> Printer<'_> {
        Printer {
            script: self,
            locations: Locations::new(),
            walker: Walker::new(self.options.walk),
            tails: tails::Tails::default(),
            kernel_names: KernelNames::default(),
            widest_source: 0,
            indent_width: 0,
            source_code: source_code::SourceCode::default(),
            graph_depths: HashMap::default(),
            latest_time: 0,
            misordered: 0,
        }
    }
}

pub struct Printer<'a> {
    script: &'a Script,
    locations: Locations,
    walker: Walker,
    tails: tails::Tails,
    kernel_names: KernelNames,
    widest_source: usize,
    indent_width: usize,
    source_code: source_code::SourceCode,
    /// A thread that is inside one of the functions to graph has the depth of that call here.
    graph_depths: HashMap<i32, u16>,
    latest_time: u64,
    misordered: u64,
}

impl Printer<'_> {
    pub fn unresolved(self) -> Unresolved {
        self.locations.unresolved
    }

    /// Returns how many samples were older than one before them, if the options check that.
    pub fn misordered(&self) -> u64 {
        self.misordered
    }

    fn allows_code(&self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        let filter = &self.script.options.filter;
        let place = resolver.place(sample.thread, CpuMode::from_misc(sample.fields.misc), sample.fields.ip);
        if self.script.addresses.iter().any(|range| range.contains(&sample.fields.ip)) {
            return filter.allows_object(resolver, place.object);
        }
        let symbol = if filter.symbols.is_empty() { None } else { resolver.symbol(place) };
        filter.allows_code(resolver, place.object, symbol.map(|(symbol, _)| symbol).ok_or(sample.fields.ip))
    }

    #[inline(never)]
    fn payload(&mut self, out: &mut Vec<u8>, &Line { resolver, sample, .. }: &Line) {
        if let Some((format, bytes)) = resolver.payload(sample) {
            format.print(out, bytes, &mut self.kernel_names.at(resolver, sample));
        }
    }

    /// Finds the frames that [`Self::code`] has to look up. They are fetched while the start of the line is printed.
    #[inline]
    fn prepare_code(&mut self, &Line { resolver, sample, layout, .. }: &Line) {
        let (lookup, locations) = (self.script.lookup, &mut self.locations);
        locations.prefetch(sample, sample.step());
        if !layout.call_chain {
            return;
        }
        let stack = &mut self.tails.of(sample.thread, sample.fields.who.tid, layout.fields).stack;
        let stops = &self.script.options.stop_at;
        if stops.is_empty() {
            self.walker.walk_changes(resolver, sample, stack);
        } else {
            let steps = self.walker.walk(resolver, sample);
            let last = steps.iter().position(|&step| {
                let location = locations.find(resolver, sample, step, lookup);
                stops.iter().any(|name| name == locations.symbol_name(&location))
            });
            stack.change_to(last.map_or(steps, |last| &steps[..=last]));
        }
        stack.new_frames().iter().for_each(|&step| locations.prefetch(sample, step));
    }

    /// Writes the sampled instruction, or the call chain.
    #[inline]
    fn code(&mut self, out: &mut Vec<u8>, &Line { resolver, sample, layout, .. }: &Line) {
        let (fields, lookup, locations) = (layout.fields, self.script.lookup, &mut self.locations);
        let sampled = sample.step();
        let location = locations.find(resolver, sample, sampled, lookup);
        if lookup.symbols {
            locations.count(sample, &location);
        }
        if !layout.call_chain {
            locations.write(out.text(" ").wide_hex(sampled.address), &location, fields);
            if fields.has(Fields::SRCLINE) {
                locations.write_line(out, resolver, sample, sampled);
            }
            return;
        }
        out.text("\n");
        self.tails.of(sample.thread, sample.fields.who.tid, fields).print(out, |out, step| {
            let location = locations.find(resolver, sample, step, lookup);
            locations.write_frame(out, (resolver, sample), step, &location, fields);
        });
    }

    fn data_address(&mut self, out: &mut Vec<u8>, &Line { resolver, sample, layout, .. }: &Line) {
        let (attr, address) = (&resolver.metadata.events[sample.event].attr, sample.fields.addr);
        out.wide_hex(address);
        if has_code_address(attr) {
            let location =
                self.locations.find(resolver, sample, traced::step_at(address), self.script.lookup);
            self.locations.write(out, &location, layout.fields);
        }
    }
}

impl Print for Printer<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        let (script, fields) = (self.script, &sample.fields);
        let filter = &script.options.filter;
        let Some(layout) =
            script.layouts.get(sample.event).filter(|layout| layout.fields != Fields::default())
        else {
            return;
        };
        if !filter.covers_sample(resolver, sample)
            || !filter.allows_thread(resolver, sample)
            || (filter.restricts_code() && !self.allows_code(resolver, sample))
        {
            return;
        }
        if script.options.only_checks {
            self.misordered +=
                u64::from(fields.who.time < std::mem::replace(&mut self.latest_time, fields.who.time));
            return;
        } else if !script.options.graph_functions.is_empty() && !self.is_in_graph(resolver, sample) {
            return;
        }
        let line = Line::new(resolver, sample, layout);
        if layout.fields.has(Fields::IP) {
            self.prepare_code(&line);
        }
        let (who, command) = (&fields.who, &resolver.command(sample.thread.name, fields.who.tid));
        let header = Header { script, layout, command, who, kind: Kind::SAMPLE, misc: fields.misc };
        table::print_header(layout.printed, out, &header);
        table::print_sample(layout.printed, self, out, &line);
        out.text("\n");
        table::print_below(layout.printed, self, out, &line);
    }

    fn record(&mut self, resolver: &Resolver, item: &Item, out: &mut Vec<u8>) {
        let (script, record) = (self.script, &item.record);
        if record.kind == Kind::AUXTRACE_ERROR
            && let Ok(trace_error) = AuxtraceError::parse(record)
        {
            return auxtrace::trace_error(out, &trace_error);
        }
        if !script.options.records.contains(&record.kind) {
            return;
        }
        if let Some(layout) = item.event.and_then(|event| script.layouts.get(event)) {
            // A record is shown under the thread that it is about, which need not be the one that caused it.
            let (pid, tid) = match Sideband::parse(record) {
                Ok(Sideband::Mmap(map)) => (map.pid, map.tid),
                Ok(Sideband::Comm { pid, tid, .. } | Sideband::Namespaces { pid, tid, .. }) => (pid, tid),
                Ok(Sideband::Fork { task, .. } | Sideband::Exit(task)) => (task.pid, task.tid),
                _ => (item.who.pid, item.who.tid),
            };
            let who =
                if resolver.metadata.is_timed() { item.who } else { SampleId { pid, tid, ..SampleId::ZERO } };
            if !script.options.filter.allows_cpu(&who) {
                return;
            }
            // The kernel's own mappings belong to no thread, and perf shows them under the idle one.
            let (pid, tid) = if pid == -1 { (0, 0) } else { (pid, tid) };
            let command = resolver.command(resolver.processes.thread(pid, tid, item.moment).name, tid);
            let header =
                Header { script, layout, command: &command, who: &who, kind: record.kind, misc: record.misc };
            table::print_header(layout.printed, out, &header);
        }
        describe(out, record, item.who.id);
    }

    fn wants_stored_order(&self) -> bool {
        self.script.options.records.contains(&Kind::FINISHED_ROUND)
    }

    fn needs_history(&self) -> bool {
        match self.script.options.origin {
            _ if self.script.options.walk.stitch
                || self.script.fields_need_history
                || self.script.options.only_checks =>
            {
                true
            }
            Origin::Clock => false,
            Origin::FirstLine => self.script.options.times.first.get().is_none(),
            Origin::PreviousLine => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared::testing::interpreted;

    #[test]
    fn a_frame_of_a_runtime_has_a_line_between_the_native_ones() {
        let ([mut session], mut text) = (interpreted(2), Vec::new());
        let script =
            Script::new(Options { call_chains: true, ..Options::default() }, &session.resolver()).unwrap();
        session.print(|| script.printer(), |more| std::io::Write::write_all(&mut text, more)).unwrap();
        let text = String::from_utf8(text).unwrap();
        let frames =
            text.lines().filter_map(|line| Some(line.strip_prefix('\t')?.trim_start().split_once(' ')?.1));
        let native = "[unknown] (/gone/interpreter)";
        assert_eq!(Vec::from_iter(frames), [native, "parse_line+0x0 ([python])", native].repeat(2));
    }
}
