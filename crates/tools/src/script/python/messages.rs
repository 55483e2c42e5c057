//! From records to the messages that the driver turns into calls of handlers.

use ferf_abi::Kind;
use ferf_abi::auxtrace::AuxtraceError;
use ferf_abi::sideband::Sideband;
use ferf_count::Replayed;
use ferf_samples::{Consumer, Filter, Item, Resolver, ThreadSample, Unresolved, Walk, Walker};
use ferf_tracepoints::Format;
use foldhash::HashMap;

use super::code::build_id;
use super::interpreter::Handlers;
use super::pickle::Pickle;
use super::sample::{Describer, is_synthetic};
use super::tracepoint;
use crate::script::dlfilter::Dlfilter;
use crate::script::sampled::{self, LineFinder, object_path, target};
use crate::script::text::motion;

/// The recording's own machine has this in place of a guest's process id.
const HOST: i32 = -1;
/// An error of a trace's decoder has this type.
const DECODER_ERROR: u8 = 1;

/// `Wanted` says how much of a tracepoint's samples the script takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Nothing,
    Fields,
    WholeSample,
}

pub struct Messages {
    pub out: Pickle,
    pub unresolved: Unresolved,
    pub dlfilter: Option<Dlfilter>,
    handlers: Handlers,
    filter: Filter,
    walker: Walker,
    describer: Describer,
    lines: LineFinder,
    tracepoints: HashMap<usize, Wanted>,
    /// The driver has been told of this many objects.
    objects: usize,
}

impl Messages {
    pub fn new(handlers: Handlers, filter: Filter, dlfilter: Option<Dlfilter>, walk: Walk) -> Messages {
        let (out, unresolved, tracepoints, objects, lines) = Default::default();
        let (walker, describer) = (Walker::new(walk), Describer::new());
        Messages {
            out,
            unresolved,
            dlfilter,
            handlers,
            filter,
            walker,
            describer,
            lines,
            tracepoints,
            objects,
        }
    }

    fn handles(&self, name: &str) -> bool {
        self.handlers.functions.contains_key(name)
    }

    fn chain(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let has_chain = resolver.metadata.events[sample.event].has_call_chains();
        let frames = if has_chain { self.walker.walk(resolver, sample) } else { &[] };
        self.describer.code.chain(&mut self.out, resolver, sample.thread, frames);
    }

    fn describe(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let located = resolver.locate(sample.thread, sample.step());
        self.unresolved.add(sample.event, 1, located.place.object.filter(|_| located.symbol.is_none()));
        self.describer.describe(&mut self.out, resolver, sample);
    }

    /// Tells the driver of a tracepoint, before its first sample.
    fn introduce(&mut self, resolver: &Resolver, event: usize, format: &Format) -> Wanted {
        let name = tracepoint::handler_name(resolver.metadata, &resolver.metadata.events[event]);
        let functions = &self.handlers.functions;
        let wants_sample = match (functions.get(&name), functions.get("trace_unhandled")) {
            (Some(&parameters), _) => {
                parameters == tracepoint::COMMON_PARAMETERS + format.own_fields().count() + 1
            }
            (None, Some(&parameters)) => parameters == 4,
            (None, None) => return Wanted::Nothing,
        };
        self.out.call("@format").integer(event as u64).text(name).open();
        for (_, field) in format.own_fields() {
            self.out.text(&field.name);
        }
        self.out.close_list().text(tracepoint::print_format(resolver.metadata, format)).close_call();
        if wants_sample { Wanted::WholeSample } else { Wanted::Fields }
    }

    fn tracepoint(&mut self, resolver: &Resolver, sample: &ThreadSample, format: &Format, payload: &[u8]) {
        let known = self.tracepoints.get(&sample.event).copied();
        let wanted = known.unwrap_or_else(|| self.introduce(resolver, sample.event, format));
        self.tracepoints.insert(sample.event, wanted);
        if wanted == Wanted::Nothing {
            return;
        }
        let (who, out) = (&sample.fields.who, &mut self.out);
        out.call("@tracepoint").integer(sample.event as u64).open();
        for name in ["common_preempt_count", "common_flags", "common_lock_depth"] {
            tracepoint::common(out, format, name, payload);
        }
        out.close_tuple().open().integer(who.cpu);
        out.integer(who.time / 1_000_000_000).integer(who.time % 1_000_000_000);
        tracepoint::common(out, format, "common_pid", payload);
        out.name(resolver.command(sample.thread.name, who.tid)).close_tuple().open();
        format.own_fields().for_each(|(_, field)| tracepoint::field(out, format, field, payload));
        out.close_tuple();
        self.chain(resolver, sample);
        if wanted == Wanted::WholeSample {
            self.describe(resolver, sample);
        }
        self.out.close_call();
    }

    fn export(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        for object in resolver.object_ids().skip(self.objects) {
            self.out.call("@object").text(object_path(resolver, object)).text(&resolver.object(object).name);
            self.out.text(build_id(resolver, object)).close_call();
            self.objects += 1;
        }
        self.out.call("@export").integer(sample.event as u64);
        self.describe(resolver, sample);
        self.chain(resolver, sample);
        let ends = [Some(sample.step()), target(resolver, sample)].into_iter().flatten();
        self.describer.code.chain(&mut self.out, resolver, sample.thread, &Vec::from_iter(ends));
        self.out.integer(sampled::branch_flags(motion(resolver, sample)));
        if is_synthetic(resolver, sample.event) {
            self.out.integer(resolver.metadata.events[sample.event].attr.config);
        }
        self.out.close_call();
    }

    fn switch(
        &mut self,
        resolver: &Resolver,
        item: &Item,
        out: bool,
        preempted: bool,
        other: Option<(i32, i32)>,
    ) {
        let (who, (other_pid, other_tid)) = (&item.who, other.unwrap_or((-1, -1)));
        if !self.filter.covers(who) {
            return;
        }
        if !self.handlers.exports {
            self.out
                .call("context_switch")
                .integer(who.time)
                .integer(who.cpu)
                .integer(who.pid)
                .integer(who.tid);
            self.out.integer(other_pid).integer(other_tid).integer(HOST).boolean(out).boolean(preempted);
            self.out.integer(0).integer(-1).close_call();
            return;
        }
        self.out.call("@switch").integer(who.time).integer(who.cpu).boolean(out).boolean(preempted);
        for (pid, tid) in [(who.pid, who.tid)].into_iter().chain(other) {
            let name = resolver.command(resolver.processes.thread(pid, tid, item.moment).name, tid);
            self.out.open().integer(pid).integer(tid).name(name).close_tuple();
        }
        self.out.close_call();
    }
}

impl Consumer for Messages {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let is_selected = sampled::is_selected(&self.filter, resolver, sample);
        if !self.dlfilter.as_mut().map_or(is_selected, |filter| filter.keeps(resolver, sample, is_selected)) {
            return;
        }
        if self.out.forget_if_full() {
            self.describer = Describer::new();
        }
        if self.handlers.source_lines {
            let found = self.lines.find(resolver, sample.thread, sample.step());
            let (file, number) = found.map_or((&[][..], 0), |range| (&range.file, range.line));
            self.out.call("@line").name(file).integer(number).close_call();
        }
        if self.handlers.instructions {
            let mut code = [0; sampled::LONGEST_INSTRUCTION];
            let length = sampled::instruction(resolver, sample, &mut code);
            self.out.call("@instruction").bytes(&code[..length]).close_call();
        }
        if let Some((format, payload)) = resolver.payload(sample) {
            self.tracepoint(resolver, sample, format, payload);
        } else if self.handlers.exports {
            self.export(resolver, sample);
        } else if self.handles("process_event") {
            self.out.call("@sample");
            self.describe(resolver, sample);
            self.chain(resolver, sample);
            self.out.close_call();
        }
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) {
        let (record, who, exports) = (&item.record, &item.who, self.handlers.exports);
        if record.kind == Kind::AUXTRACE_ERROR
            && let Ok(error) = AuxtraceError::parse(record)
        {
            self.out.call("auxtrace_error").integer(DECODER_ERROR).integer(error.code).integer(error.cpu);
            self.out.integer(error.pid).integer(error.tid).integer(error.ip).integer(error.time);
            self.out.text(error.message).integer(record.mode() as u8).integer(0).integer(0).close_call();
            return;
        }
        match Sideband::parse(record) {
            Ok(Sideband::Switch { out, preempted, other }) if exports || self.handles("context_switch") => {
                self.switch(resolver, item, out, preempted, other);
            }
            Ok(Sideband::Throttle { throttled, time, id, stream_id }) => {
                self.out.call(if throttled { "throttle" } else { "unthrottle" }).integer(time).integer(id);
                self.out.integer(stream_id).integer(who.cpu).integer(who.pid).integer(who.tid).close_call();
            }
            Ok(Sideband::Comm { tid, name, exec, .. }) if exports => {
                self.out.call("@comm").integer(tid).name(name).integer(who.time).boolean(exec).close_call();
            }
            Ok(Sideband::Fork { task, .. }) if exports => {
                self.out.call("@fork").integer(task.tid).integer(task.ptid).integer(who.time).close_call();
            }
            _ => {}
        }
    }

    fn needs_history(&self) -> bool {
        true
    }
}

/// Writes one round of a `stat record` file.
pub fn counts(out: &mut Pickle, &Replayed { setup, round, .. }: &Replayed) {
    let time = round.elapsed.as_nanos() as u64;
    let mut cells: Vec<_> = setup.cells.iter().zip(&round.counts).collect();
    cells.sort_by_key(|(cell, _)| (cell.event, cell.thread, cell.cpu));
    for (cell, counts) in cells {
        out.call(&format!("stat__{}", setup.set.events[cell.event].name.replace(':', "_")));
        out.integer(cell.cpu.map_or(-1, i64::from)).integer(cell.thread.unwrap_or(-1)).integer(time);
        out.integer(counts.value).integer(counts.enabled).integer(counts.running).close_call();
    }
    out.call("stat__interval").integer(time).close_call();
}
