//! Every field of `script`, in the order in which a line has them.

use ferf_abi::attr::field as sampled;
use ferf_recording::Event;

use super::fields::{Class, Field, Fields, field, is_branch};
use super::line::{Header, Line};
use super::{Printer, branches, code, header, late, traced};
use crate::shared::dump::auxtrace;
use crate::shared::sample_fields::page_size;
use crate::shared::text::Text;

/// Each entry is `CONSTANT = descriptor => what prints it;`. One without the last part changes how others print.
/// The entries of a part become one function, in which each costs a test of one bit.
macro_rules! fields {
    ($(fn $part:ident($($parameter:ident: $type:ty),*) {
        $($constant:ident = $field:expr $(=> $print:expr)?;)*
    })*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "only numbers the constants")]
        enum Bit { $($($constant,)*)* }

        impl Fields {
            $($(pub const $constant: Fields = Fields::bit(Bit::$constant as u32);)*)*
        }

        pub const FIELDS: &[(Fields, Field)] = &[$($((Fields::$constant, $field),)*)*];

        $(
            #[inline]
            pub(super) fn $part(printed: Fields, $($parameter: $type),*) {
                $($(if printed.has(Fields::$constant) { $print; })?)*
            }
        )*
    };
}

fields! {
    // Samples and other records share this part.
    fn print_header(out: &mut Vec<u8>, of: &Header) {
        HOST = field("host").shown_for(any) => out.text(&of.script.host);
        COMM = field("comm").shown_for(any).default_for(all)
            => header::command(out, of);
        PID = field("pid").shown_for(any).needs(sampled::TID, "TID") => header::process(out, of);
        TID = field("tid").shown_for(any).default_for(all).needs(sampled::TID, "TID").gives_way_to(Fields::PID)
            => out.decimal(of.who.tid, 7).text(" ");
        CPU = field("cpu").shown_for(any).default_for(all).needs(sampled::CPU, "CPU") => header::cpu(out, of);
        MISC = field("misc").shown_for(any) => header::misc_letters(out, of);
        EXACT = field("exact").shown_for(any) => header::exactness(out, of);
        TOD = field("tod").shown_for(any) => header::time_of_day(out, of);
        TIME = field("time").shown_for(any).default_for(all).needs(sampled::TIME, "TIME") => header::time(out, of);
    }

    fn print_sample(printer: &mut Printer, out: &mut Vec<u8>, of: &Line) {
        PERIOD = field("period").shown_for(any).default_for(counters) => out.decimal(of.sample.fields.period, 10).text(" ");
        EVENT = field("event").shown_for(any).default_for(all) => out.text(&of.layout.name);
        FLAGS = field("flags").shown_for(any) => auxtrace::flags(out, traced::motion(of.resolver, of.sample).flags);
        CALLINDENT = field("callindent").shown_for(|event| is_branch(&event.attr)).with_symbols().with_history()
            => printer.call_indent(out, of);
        TRACE = field("trace").shown_for(Event::has_payloads).default_for(|class, _| class == Class::Tracepoint)
            => printer.payload(out, of);
        SYNTH = field("synth").default_for(|class, _| class == Class::Synthetic) => traced::synthetic(out, of);
        ADDR = field("addr").default_for(raw).needs(sampled::ADDR, "ADDR") => printer.data_address(out, of);
        DATA_SRC = field("data_src").default_for(raw).needs(sampled::DATA_SRC, "DATA_SRC").with_history()
            => late::data_source(out, of, &mut printer.widest_source);
        WEIGHT = field("weight").default_for(raw).needs(sampled::WEIGHT | sampled::WEIGHT_STRUCT, "WEIGHT")
            => out.decimal(of.details().weight, 16);
        INS_LAT = field("ins_lat").default_for(raw).needs(sampled::WEIGHT_STRUCT, "WEIGHT_STRUCT")
            => out.decimal(of.details().latencies[0], 16);
        RETIRE_LAT = field("retire_lat").default_for(raw).needs(sampled::WEIGHT_STRUCT, "WEIGHT_STRUCT")
            => out.decimal(of.details().latencies[1], 16);
        CGROUP = field("cgroup").needs(sampled::CGROUP, "CGROUP") => late::cgroup(out, of);
        IP = field("ip").shown_for(any).default_for(located).needs(sampled::IP, "IP") => printer.code(out, of);
        SYM = field("sym").default_for(located).with_symbols();
        SYMOFF = field("symoff").default_for(located).requires(|_| Some(Fields::SYM));
        DSO = field("dso").default_for(located);
        DSOFF = field("dsoff");
        SRCLINE = field("srcline").requires(|class| (class != Class::Tracepoint).then_some(Fields::IP));
        // This has no name, because the layout decides whether a branch's target is shown.
        TARGET = field("").shown_for(|event| is_branch(&event.attr)) => printer.data_address(out.text(" => "), of);
        IREGS = field("iregs").needs(sampled::REGS_INTR, "IREGS")
            => late::registers(out, of, of.details().intr_regs, of.event().attr.sample_regs_intr);
        UREGS = field("uregs").needs(sampled::REGS_USER, "UREGS")
            => late::registers(out, of, of.details().user_regs, of.event().attr.sample_regs_user);
        // As in perf, only the first of these three that is asked for is printed.
        BRSTACK = field("brstack").needs(sampled::BRANCH_STACK, "BRSTACK")
            => printer.branches(out, of, branches::Form::Address);
        BRSTACKSYM = field("brstacksym").needs(sampled::BRANCH_STACK, "BRSTACK").with_symbols()
            .gives_way_to(Fields::BRSTACK)
            => printer.branches(out, of, branches::Form::Symbol);
        BRSTACKOFF = field("brstackoff").needs(sampled::BRANCH_STACK, "BRSTACK")
            .gives_way_to(Fields::BRSTACK.with(Fields::BRSTACKSYM))
            => printer.branches(out, of, branches::Form::Offset);
        BPF_OUTPUT = field("bpf-output").default_for(|class, _| class == Class::Software)
            .shown_for(|event| event.attr.is_bpf_output() && !event.is_off_cpu())
            => late::bpf_output(out, of);
        // One call prints all of these, so that the code is read once.
        INSNLEN = field("insnlen").shown_for(any) => code::instruction(out, of, printer.script);
        INSN = field("insn").shown_for(any).gives_way_to(Fields::INSNLEN) => code::instruction(out, of, printer.script);
        DISASM = field("disasm").shown_for(any).gives_way_to(Fields::INSNLEN.with(Fields::INSN))
            => code::instruction(out, of, printer.script);
        BRSTACKINSNLEN = field("brstackinsnlen").needs(sampled::BRANCH_STACK, "BRSTACK").with_symbols()
            => printer.blocks(out, of);
        BRSTACKINSN = field("brstackinsn").needs(sampled::BRANCH_STACK, "BRSTACK").with_symbols()
            .gives_way_to(Fields::BRSTACKINSNLEN)
            => printer.blocks(out, of);
        BRSTACKDISASM = field("brstackdisasm").needs(sampled::BRANCH_STACK, "BRSTACK").with_symbols()
            .gives_way_to(Fields::BRSTACKINSNLEN.with(Fields::BRSTACKINSN))
            => printer.blocks(out, of);
        PHYS_ADDR = field("phys_addr").default_for(raw).needs(sampled::PHYS_ADDR, "PHYS_ADDR")
            => if let Some(address) = of.details().phys_addr { out.wide_hex(address); };
        DATA_PAGE_SIZE = field("data_page_size").default_for(raw).needs(sampled::DATA_PAGE_SIZE, "DATA_PAGE_SIZE")
            => out.text(" ").text(page_size(of.details().data_page_size));
        CODE_PAGE_SIZE = field("code_page_size").default_for(raw).needs(sampled::CODE_PAGE_SIZE, "CODE_PAGE_SIZE")
            => out.text(" ").text(page_size(of.details().code_page_size));
    }

    fn print_below(printer: &mut Printer, out: &mut Vec<u8>, of: &Line) {
        SRCCODE = field("srccode").shown_for(any).with_symbols().with_history()
            => printer.source_code.write(out, of, of.sample.fields.ip);
    }
}

/// These are the fields of perf's that ferf lacks.
pub const ABSENT: &[&str] = &["brcntr", "metric", "ipc", "machine_pid", "vcpu"];

impl Fields {
    /// Returns the fields whose descriptors pass a test.
    pub fn matching(test: impl Fn(&Field) -> bool) -> Fields {
        FIELDS.iter().filter(|(_, field)| test(field)).fold(Fields::default(), |all, &(bit, _)| all | bit)
    }

    /// Returns each field that `-F` can name, with that name.
    pub fn named() -> impl Iterator<Item = (&'static str, Fields)> {
        FIELDS.iter().map(|(bit, field)| (field.name, *bit)).filter(|(name, _)| !name.is_empty())
    }

    pub fn need_symbols(self) -> bool {
        self.has(Fields::matching(|field| field.needs_symbols))
    }
}

fn any(_: &Event) -> bool {
    true
}

fn all(_: Class, _: bool) -> bool {
    true
}

/// A tracepoint says where it is, unless a call chain has more to say.
fn located(class: Class, call_chains: bool) -> bool {
    class != Class::Tracepoint || call_chains
}

fn counters(class: Class, _: bool) -> bool {
    !matches!(class, Class::Tracepoint | Class::Synthetic)
}

fn raw(class: Class, _: bool) -> bool {
    class == Class::Raw
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_listed_twice() {
        let names: Vec<&str> = Fields::named().map(|(name, _)| name).chain(ABSENT.iter().copied()).collect();
        assert_eq!(names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)), None);
    }
}
