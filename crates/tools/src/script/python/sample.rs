//! The dictionary that describes a sample, with perf's keys in perf's order.

use ferf_abi::attr::pmu;
use ferf_abi::sample::Details;
use ferf_abi::{Attr, CpuMode, DataSource, Encoder};
use ferf_samples::{Resolver, ThreadSample};

use super::code::{Code, SAMPLED, TARGET};
use super::pickle::Pickle;
use crate::script::sampled::{NO_DATA_SOURCE, branch_flags, ids, target};
use crate::script::text::motion;
use crate::shared::dump::auxtrace;
use crate::shared::sample_fields;

/// Each bit of a branch's flags has one of these letters.
const BRANCH_LETTERS: &[u8] = b"bcrosyiABExg";
/// These are bits of `read_format`.
const READS_TIME_ENABLED: u64 = 1;
const READS_TIME_RUNNING: u64 = 2;
const READS_LOST: u64 = 16;

/// Returns whether the event's samples are a decoder's own, which are of no PMU.
pub fn is_synthetic(resolver: &Resolver, event: usize) -> bool {
    resolver.metadata.decoded.contains(&event) && resolver.metadata.events[event].attr.pmu > pmu::BREAKPOINT
}

fn counters(out: &mut Pickle, attr: &Attr, sample: &ThreadSample) {
    let read = sample.fields.read;
    if attr.read_format & READS_TIME_ENABLED != 0 {
        out.name("time_enabled").integer(read.and_then(|read| read.time_enabled()).unwrap_or(0));
    }
    if attr.read_format & READS_TIME_RUNNING != 0 {
        out.name("time_running").integer(read.and_then(|read| read.time_running()).unwrap_or(0));
    }
    out.name("values").open();
    let values = read.into_iter().flat_map(|read| read.counters()).map(|one| [one.id, one.value, one.lost]);
    for [id, value, lost] in values.chain(read.is_none().then_some([0; 3])) {
        out.open().integer(id).integer(value);
        if attr.read_format & READS_LOST != 0 {
            out.integer(lost);
        }
        out.close_tuple();
    }
    out.close_list();
}

/// A `Describer` keeps what many samples have in common.
pub struct Describer {
    pub code: Code,
    /// Each event has the number under which the reader keeps its attr.
    attrs: foldhash::HashMap<usize, u32>,
    sources: foldhash::HashMap<u64, String>,
}

impl Describer {
    pub fn new() -> Describer {
        Describer { code: Code::new(), attrs: Default::default(), sources: Default::default() }
    }

    /// Writes the dictionary. The driver fills in its call chain.
    pub fn describe(&mut self, out: &mut Pickle, resolver: &Resolver, sample: &ThreadSample) {
        let (event, details) = (&resolver.metadata.events[sample.event], resolver.details(sample));
        out.open().name("ev_name").name(&event.name).name("attr");
        if let Some(&number) = self.attrs.get(&sample.event) {
            out.recall(number);
        } else {
            let mut encoder = Encoder::default();
            event.attr.encode(&mut encoder);
            self.attrs.insert(sample.event, out.bytes(&encoder.out).remember());
        }
        self.numbers(out.name("sample"), resolver, sample, &details);
        out.name("raw_buf").bytes(details.raw);
        out.name("comm").name(resolver.command(sample.thread.name, sample.fields.who.tid));
        self.code.place(out, resolver, sample.thread, sample.step(), SAMPLED);
        out.name("callchain").none();
        self.branches(out, resolver, sample, &details);
        for (key, registers, mask) in [
            ("iregs", &details.intr_regs, event.attr.sample_regs_intr),
            ("uregs", &details.user_regs, event.attr.sample_regs_user),
        ] {
            if let Some(registers) = registers {
                let each = sample_fields::registers(registers, mask, resolver.metadata).into_iter();
                let each = Vec::from_iter(each.map(|(name, value)| format!("{name:>5}:{value:#x} ")));
                out.name(key).text(format!("ABI:{} {}", registers.abi, each.concat()));
            }
        }
        out.close_dictionary();
    }

    fn numbers(&mut self, out: &mut Pickle, resolver: &Resolver, sample: &ThreadSample, details: &Details) {
        let (attr, fields) = (&resolver.metadata.events[sample.event].attr, &sample.fields);
        let who = &fields.who;
        let [id, stream_id] = ids(resolver, sample);
        out.open().name("id").integer(id).name("stream_id").integer(stream_id);
        out.name("pid").integer(who.pid).name("tid").integer(who.tid).name("cpu").integer(who.cpu as u32);
        out.name("ip")
            .integer(fields.ip)
            .name("time")
            .integer(who.time)
            .name("period")
            .integer(fields.period);
        out.name("phys_addr").integer(details.phys_addr.unwrap_or(0)).name("addr").integer(fields.addr);
        counters(out, attr, sample);
        out.name("weight").integer(details.weight).name("ins_lat").integer(details.latencies[0]);
        out.name("transaction").integer(details.transaction.unwrap_or(0));
        let source = details.data_src.unwrap_or(NO_DATA_SOURCE);
        let decoded = self.sources.entry(source).or_insert_with(|| DataSource(source).to_string());
        out.name("datasrc").integer(source).name("datasrc_decode").name(decoded);
        out.name("cpumode").integer(CpuMode::from_misc(fields.misc) as u8);
        if let Some(frame) = target(resolver, sample) {
            out.name("addr_correlates_sym").boolean(true);
            self.code.place(out, resolver, sample.thread, frame, TARGET);
        }
        let flags = branch_flags(motion(resolver, sample));
        if flags != 0 {
            let set = BRANCH_LETTERS.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
            out.name("flags").name(Vec::from_iter(set.map(|(_, &letter)| letter)));
            let mut words = Vec::new();
            auxtrace::flags(&mut words, motion(resolver, sample).flags);
            out.name("flags_disp").name(words.trim_ascii());
        }
        out.close_dictionary();
    }

    fn branches(&mut self, out: &mut Pickle, resolver: &Resolver, sample: &ThreadSample, details: &Details) {
        out.name("brstack").open();
        for branch in details.branches.iter() {
            out.open().name("from").integer(branch.from).name("to").integer(branch.to);
            out.name("mispred").boolean(branch.mispredicted).name("predicted").boolean(branch.predicted);
            out.name("in_tx").boolean(branch.in_transaction).name("abort").boolean(branch.aborted);
            out.name("cycles").integer(branch.cycles);
            Code::branch_object(out.name("from_dsoname"), resolver, sample.thread, branch.from);
            Code::branch_object(out.name("to_dsoname"), resolver, sample.thread, branch.to);
            out.close_dictionary();
        }
        out.close_list().name("brstacksym").open();
        for branch in details.branches.iter() {
            let mark = |is_set, letter| if is_set { letter } else { "-" };
            self.code.branch_symbol(out.open().name("from"), resolver, sample.thread, branch.from);
            self.code.branch_symbol(out.name("to"), resolver, sample.thread, branch.to);
            out.name("pred").name(if branch.mispredicted { "M" } else { mark(branch.predicted, "P") });
            out.name("in_tx").name(mark(branch.in_transaction, "X"));
            out.name("abort").name(mark(branch.aborted, "A")).close_dictionary();
        }
        out.close_list();
    }
}
