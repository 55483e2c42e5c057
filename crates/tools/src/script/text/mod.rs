//! `script`: a line for each sample, and one more for each frame.

mod branches;
mod fields;
mod late;
mod layout;
mod locations;
mod sources;
mod tails;
mod traced;

use std::sync::atomic::Ordering;

use ferf_abi::attr::pmu;
use ferf_abi::auxtrace::{Mishap, Synthetic};
use ferf_abi::record::misc;
use ferf_abi::sideband::Sideband;
use ferf_abi::{CpuMode, Cursor, Kind, SampleId};
use ferf_samples::{Item, KernelNames, Print, Scene, ThreadSample, Unresolved, Walker};
pub use fields::{Class, Fields, Selection};
use layout::Layout;
pub use layout::{Options, Origin, Script};
use locations::Locations;

use crate::shared::clock::local_time;
use crate::shared::dump::auxtrace;
use crate::shared::dump::records::describe;
use crate::shared::text::{Text, put};

impl Script {
    pub fn printer(&self) -> Printer<'_> {
        Printer {
            script: self,
            locations: Locations::default(),
            walker: Walker::new(self.options.walk),
            tails: tails::Tails::default(),
            new_frames: 0,
            kernel_names: KernelNames::default(),
            widest_source: 0,
            indent_width: 0,
        }
    }
}

pub struct Printer<'a> {
    script: &'a Script,
    locations: Locations,
    walker: Walker,
    tails: tails::Tails,
    /// How many of the walker's frames the thread's last chain did not end with.
    new_frames: usize,
    kernel_names: KernelNames,
    widest_source: usize,
    indent_width: usize,
}

impl Printer<'_> {
    pub fn unresolved(self) -> Unresolved {
        self.locations.unresolved
    }

    /// The part of a line that samples and other records share.
    #[inline]
    fn start(
        &mut self,
        out: &mut Vec<u8>,
        layout: &Layout,
        command: &[u8],
        who: &SampleId,
        (kind, bits): (Kind, u16),
    ) {
        let (fields, options) = (layout.fields, &self.script.options);
        if fields.has(Fields::HOST) {
            out.text(&self.script.host);
        }
        if fields.has(Fields::COMM) {
            out.right(crate::shared::text::printable(command), if layout.call_chain { 0 } else { 16 })
                .text(" ");
        }
        match (fields.has(Fields::PID), fields.has(Fields::TID)) {
            (true, true) => {
                _ = out.decimal(who.pid, 7).text("/").left(itoa::Buffer::new().format(who.tid), 7).text(" ")
            }
            (true, false) => _ = out.decimal(who.pid, 7).text(" "),
            (false, true) => _ = out.decimal(who.tid, 7).text(" "),
            (false, false) => {}
        }
        if fields.has(Fields::CPU) {
            match u64::try_from(who.cpu) {
                Ok(cpu) => _ = out.text("[").zero_padded(cpu, 3).text("] "),
                Err(_) => put!(out, "[{:03}] ", who.cpu),
            }
        }
        if fields.has(Fields::MISC) {
            out.left(misc_letters(kind, bits), 6);
        }
        if fields.has(Fields::EXACT) {
            out.left(
                if kind != Kind::SAMPLE {
                    ""
                } else if bits & misc::EXACT_IP != 0 {
                    "exact"
                } else {
                    "skid"
                },
                6,
            );
        }
        if fields.has(Fields::TOD) {
            let format = if options.nanoseconds { "%F %T%.9f " } else { "%F %T%.6f " };
            out.text(local_time(i128::from(who.time) + self.script.wall_offset, format));
        }
        if fields.has(Fields::TIME) {
            let origin = match options.origin {
                _ if who.time == 0 => 0,
                Origin::Clock => 0,
                Origin::FirstLine => *options.times.first.get_or_init(|| who.time),
                Origin::PreviousLine => match options.times.previous.swap(who.time, Ordering::Relaxed) {
                    0 => who.time,
                    previous => previous,
                },
            };
            out.seconds(who.time.saturating_sub(origin), 5, options.nanoseconds).text(": ");
        }
    }

    fn allows_code(&self, scene: &Scene, hit: &ThreadSample) -> bool {
        let filter = &self.script.options.filter;
        let place = scene.place(hit.thread, CpuMode::from_misc(hit.sample.misc), hit.sample.ip);
        let symbol = if filter.symbols.is_empty() { None } else { scene.symbol(place) };
        filter.allows_code(scene, place.object, symbol.map(|(symbol, _)| symbol).ok_or(hit.sample.ip))
    }

    #[inline(never)]
    fn payload(&mut self, out: &mut Vec<u8>, scene: &Scene, hit: &ThreadSample) {
        if let Some((format, bytes)) = scene.payload(hit) {
            format.print(out, bytes, &mut self.kernel_names.at(scene, hit));
        }
    }

    /// Finds the frames that [`Self::code`] has to look up. They are fetched while the start of the line is printed.
    #[inline]
    fn prepare_code(&mut self, scene: &Scene, hit: &ThreadSample, layout: &Layout) {
        let (lookup, locations) = (self.script.lookup, &mut self.locations);
        locations.expect(hit, hit.step());
        if !layout.call_chain {
            return;
        }
        let (mut steps, stops) = (self.walker.walk(scene, hit), &self.script.options.stop_at);
        if !stops.is_empty() {
            let last = steps.iter().position(|&step| {
                let location = locations.find(scene, hit, step, lookup);
                stops.iter().any(|name| name == locations.symbol_name(&location))
            });
            steps = last.map_or(steps, |last| &steps[..=last]);
        }
        let new = self.tails.of(hit.thread, hit.sample.who.tid, layout.fields).keep(steps);
        new.iter().for_each(|&step| locations.expect(hit, step));
        self.new_frames = new.len();
    }

    /// The sampled instruction, or the call chain.
    #[inline]
    fn code(&mut self, out: &mut Vec<u8>, scene: &Scene, hit: &ThreadSample, layout: &Layout) {
        let (fields, lookup, locations) = (layout.fields, self.script.lookup, &mut self.locations);
        let sampled = hit.step();
        let location = locations.find(scene, hit, sampled, lookup);
        if lookup.symbols {
            locations.count(hit, &location);
        }
        if !layout.call_chain {
            locations.write(out.text(" ").wide_hex(sampled.address), &location, fields);
            if fields.has(Fields::SRCLINE) {
                locations.write_line(out, scene, hit, sampled);
            }
            return;
        }
        out.text("\n");
        let (tail, new) =
            (self.tails.of(hit.thread, hit.sample.who.tid, fields), &self.walker.steps()[..self.new_frames]);
        tail.print(out, new, |out, step| {
            let location = locations.find(scene, hit, step, lookup);
            locations.write_frame(out, (scene, hit), step, &location, fields);
        });
    }

    fn data_address(&mut self, out: &mut Vec<u8>, scene: &Scene, hit: &ThreadSample, fields: Fields) {
        const PAGE_FAULTS: [u64; 3] = [2, 5, 6];
        let (attr, address) = (&scene.metadata.events[hit.event].attr, hit.sample.addr);
        out.wide_hex(address);
        if (attr.pmu == pmu::SOFTWARE && PAGE_FAULTS.contains(&attr.config)) || traced::is_branch(attr) {
            let location = self.locations.find(scene, hit, traced::step_at(address), self.script.lookup);
            self.locations.write(out, &location, fields);
        }
    }
}

impl Print for Printer<'_> {
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample, out: &mut Vec<u8>) {
        let (script, sample) = (self.script, &hit.sample);
        let filter = &script.options.filter;
        let Some(layout) = script.layouts.get(hit.event).filter(|layout| layout.fields != Fields::default())
        else {
            return;
        };
        if !filter.covers(&sample.who)
            || !filter.allows_thread(scene, hit)
            || (filter.restricts_code() && !self.allows_code(scene, hit))
        {
            return;
        }
        let fields = layout.fields;
        if fields.has(Fields::IP) {
            self.prepare_code(scene, hit, layout);
        }
        self.start(
            out,
            layout,
            &scene.command(hit.thread.name, sample.who.tid),
            &sample.who,
            (Kind::SAMPLE, sample.misc),
        );
        if fields.has(Fields::PERIOD) {
            out.decimal(sample.period, 10).text(" ");
        }
        if fields.has(Fields::EVENT) {
            out.text(&layout.name);
        }
        if fields.has(Fields::FLAGS) {
            auxtrace::flags(out, traced::motion(scene, hit).flags);
        }
        if let Some(target) = layout.branch {
            return self.branch(out, (scene, hit), layout, target);
        }
        if layout.payload {
            self.payload(out, scene, hit);
        }
        let event = &scene.metadata.events[hit.event];
        if let (true, Some(kind)) = (fields.has(Fields::SYNTH), Synthetic::of(&event.attr)) {
            auxtrace::payload(out, kind, Cursor::new(event.layout.raw(sample), scene.metadata.endian));
        }
        if fields.has(Fields::ADDR) {
            self.data_address(out, scene, hit, fields);
        }
        let details = late::is_needed(fields).then(|| event.layout.details(sample).unwrap_or_default());
        details
            .as_ref()
            .inspect(|details| late::before_location(out, details, fields, &mut self.widest_source));
        if fields.has(Fields::IP) {
            self.code(out, scene, hit, layout);
        }
        if let Some(details) = &details {
            late::after_location(out, details, fields, &event.attr, scene.metadata);
            self.branches(out, (scene, hit), details.branches, fields);
        }
        traced::instruction(out, scene, hit, fields);
        details.inspect(|details| late::after_branches(out, details, fields));
        out.text("\n");
    }

    fn record(&mut self, scene: &Scene, item: &Item, out: &mut Vec<u8>) {
        let (script, record) = (self.script, &item.record);
        if record.kind == Kind::AUXTRACE_ERROR
            && let Ok(mishap) = Mishap::parse(record)
        {
            return auxtrace::mishap(out, &mishap);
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
                if scene.metadata.is_timed() { item.who } else { SampleId { pid, tid, ..SampleId::ZERO } };
            if !script.options.filter.allows_cpu(&who) {
                return;
            }
            // The kernel's own mappings belong to no thread, and perf shows them under the idle one.
            let (pid, tid) = if pid == -1 { (0, 0) } else { (pid, tid) };
            let command = scene.command(scene.processes.thread(pid, tid, item.moment).name, tid);
            self.start(out, layout, &command, &who, (record.kind, record.misc));
        }
        describe(out, record, item.who.id);
    }

    fn wants_stored_order(&self) -> bool {
        self.script.options.records.contains(&Kind::FINISHED_ROUND)
    }

    fn needs_history(&self) -> bool {
        match self.script.options.origin {
            _ if self.script.options.walk.stitch => true,
            _ if self
                .script
                .layouts
                .iter()
                .any(|layout| layout.fields.has(Fields::DATA_SRC | Fields::CALLINDENT)) =>
            {
                true
            }
            Origin::Clock => false,
            Origin::FirstLine => self.script.options.times.first.get().is_none(),
            Origin::PreviousLine => true,
        }
    }
}

fn misc_letters(kind: Kind, bits: u16) -> String {
    let mode = ["", "K", "U", "H", "G", "g"][CpuMode::from_misc(bits) as usize];
    let marks: &[(u16, &str)] = match kind {
        Kind::MMAP | Kind::MMAP2 => &[(misc::MMAP_DATA, "M")],
        Kind::COMM => &[(misc::COMM_EXEC, "E")],
        Kind::SWITCH | Kind::SWITCH_CPU_WIDE => &[(misc::SWITCH_OUT, "S"), (misc::SWITCH_OUT_PREEMPT, "p")],
        _ => &[],
    };
    [mode]
        .into_iter()
        .chain(marks.iter().filter(|(bit, _)| bits & bit != 0).map(|(_, letter)| *letter))
        .collect()
}
