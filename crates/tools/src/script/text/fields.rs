//! Which fields `script` prints for each event.

use ferf_abi::attr::{field as sampled, pmu};
use ferf_abi::auxtrace::SYNTHETIC;
use ferf_recording::Event;

macro_rules! fields {
    ($($constant:ident = $name:literal,)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "only numbers the constants")]
        enum Bit { $($constant,)* }

        impl Fields {
            $(pub const $constant: Fields = Fields(1 << Bit::$constant as u32);)*
            pub const NAMES: &[(&str, Fields)] = &[$(($name, Fields::$constant),)*];
        }
    };
}

/// A set of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields(u64);

fields! {
    COMM = "comm", TID = "tid", PID = "pid", TIME = "time", CPU = "cpu", EVENT = "event", TRACE = "trace",
    IP = "ip", SYM = "sym", DSO = "dso", ADDR = "addr", SYMOFF = "symoff", PERIOD = "period", IREGS = "iregs",
    UREGS = "uregs", BRSTACK = "brstack", DATA_SRC = "data_src", WEIGHT = "weight", PHYS_ADDR = "phys_addr",
    MISC = "misc", TOD = "tod", DATA_PAGE_SIZE = "data_page_size", CODE_PAGE_SIZE = "code_page_size",
    INS_LAT = "ins_lat", SRCLINE = "srcline", BRSTACKSYM = "brstacksym", BRSTACKOFF = "brstackoff", EXACT = "exact",
    HOST = "host", RETIRE_LAT = "retire_lat",
    FLAGS = "flags", CALLINDENT = "callindent", INSN = "insn", INSNLEN = "insnlen", SYNTH = "synth",
}

impl std::ops::BitOr for Fields {
    type Output = Fields;

    #[inline]
    fn bitor(self, other: Fields) -> Fields {
        Fields(self.0 | other.0)
    }
}

impl Fields {
    pub const BRANCHES: Fields = Fields(Fields::BRSTACK.0 | Fields::BRSTACKSYM.0 | Fields::BRSTACKOFF.0);

    /// Whether it has any of `fields`.
    #[inline]
    pub fn has(self, fields: Fields) -> bool {
        self.0 & fields.0 != 0
    }

    pub fn without(self, fields: Fields) -> Fields {
        Fields(self.0 & !fields.0)
    }
}

/// The classes of event that `-F CLASS:FIELDS` tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Hardware,
    Software,
    Tracepoint,
    Raw,
    Breakpoint,
    /// What only a hardware trace's decoder makes.
    Synthetic,
    Other,
}

impl Class {
    fn of(event: &Event) -> Class {
        match event.attr.pmu {
            pmu::HARDWARE => Class::Hardware,
            pmu::SOFTWARE => Class::Software,
            pmu::TRACEPOINT => Class::Tracepoint,
            pmu::RAW => Class::Raw,
            pmu::BREAKPOINT => Class::Breakpoint,
            SYNTHETIC => Class::Synthetic,
            _ => Class::Other,
        }
    }
}

/// One `-F`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    /// `None` for every class.
    pub class: Option<Class>,
    /// Whether `added` stands in for the defaults.
    pub replaces: bool,
    pub added: Fields,
    pub removed: Fields,
}

/// What each field needs of a sample, and perf's name for that.
const NEEDS: &[(Fields, u64, &str)] = &[
    (Fields::IP, sampled::IP, "IP"),
    (Fields::ADDR, sampled::ADDR, "ADDR"),
    (Fields::DATA_SRC, sampled::DATA_SRC, "DATA_SRC"),
    (Fields::WEIGHT, sampled::WEIGHT | sampled::WEIGHT_STRUCT, "WEIGHT"),
    (Fields::TID, sampled::TID, "TID"),
    (Fields::PID, sampled::TID, "TID"),
    (Fields::TIME, sampled::TIME, "TIME"),
    (Fields::CPU, sampled::CPU, "CPU"),
    (Fields::IREGS, sampled::REGS_INTR, "IREGS"),
    (Fields::UREGS, sampled::REGS_USER, "UREGS"),
    (Fields::PHYS_ADDR, sampled::PHYS_ADDR, "PHYS_ADDR"),
    (Fields::DATA_PAGE_SIZE, sampled::DATA_PAGE_SIZE, "DATA_PAGE_SIZE"),
    (Fields::CODE_PAGE_SIZE, sampled::CODE_PAGE_SIZE, "CODE_PAGE_SIZE"),
    (Fields::INS_LAT, sampled::WEIGHT_STRUCT, "WEIGHT_STRUCT"),
    (Fields::RETIRE_LAT, sampled::WEIGHT_STRUCT, "WEIGHT_STRUCT"),
    (Fields::BRSTACK, sampled::BRANCH_STACK, "BRSTACK"),
    (Fields::BRSTACKSYM, sampled::BRANCH_STACK, "BRSTACK"),
    (Fields::BRSTACKOFF, sampled::BRANCH_STACK, "BRSTACK"),
];

/// The fields for an event: the defaults that its samples have, changed by `selections` in turn. Asking for
/// one that they lack gives perf's error line, which programs match.
pub fn fields_for(
    event: &Event,
    sampled_by_any: u64,
    selections: &[Selection],
    call_chains: bool,
    traced: bool,
) -> Result<Fields, String> {
    let class = Class::of(event);
    let (start, location) = (
        Fields::COMM | Fields::TID | Fields::CPU | Fields::TIME | Fields::EVENT,
        Fields::IP | Fields::SYM | Fields::SYMOFF | Fields::DSO,
    );
    let memory = Fields::ADDR
        | Fields::DATA_SRC
        | Fields::WEIGHT
        | Fields::INS_LAT
        | Fields::RETIRE_LAT
        | Fields::PHYS_ADDR
        | Fields::DATA_PAGE_SIZE
        | Fields::CODE_PAGE_SIZE;
    let mut fields = match class {
        Class::Tracepoint if call_chains && event.attr.samples(sampled::CALLCHAIN) => {
            start | Fields::TRACE | location
        }
        Class::Tracepoint => start | Fields::TRACE,
        Class::Synthetic => start | location | Fields::SYNTH,
        Class::Raw => start | location | Fields::PERIOD | memory,
        _ => start | location | Fields::PERIOD,
    };
    let mut asked = Fields::default();
    for selection in selections.iter().filter(|selection| selection.class.is_none_or(|only| only == class)) {
        if selection.replaces {
            (fields, asked) = Default::default();
        }
        fields = (fields | selection.added).without(selection.removed);
        asked = (asked | selection.added).without(selection.removed);
    }
    for &(field, needed, attribute) in NEEDS.iter().filter(|(_, needed, _)| !event.attr.samples(*needed)) {
        // Branch stacks are commonly on one event of several, and each kind of sample from a trace has its own fields.
        let elsewhere = Fields::BRANCHES.has(field) && sampled_by_any & sampled::BRANCH_STACK != 0;
        let traced = traced && sampled_by_any & needed != 0;
        if traced && field == Fields::ADDR && asked.has(field) {
            // The others show 0, so that the columns are perf's.
            continue;
        }
        if asked.has(field) && !event.attr.is_dummy() && !elsewhere && !traced {
            let name = Fields::NAMES.iter().find(|(_, known)| *known == field).map_or("", |(name, _)| name);
            let event = crate::shared::text::shown(&event.name);
            return Err(format!(
                "Samples for '{event}' event do not have {attribute} attribute set. Cannot print '{name}' field."
            ));
        }
        fields = fields.without(field);
    }
    if asked.has(Fields::SYMOFF) && !fields.has(Fields::SYM) {
        return Err("the symoff field needs the sym field".to_owned());
    }
    if asked.has(Fields::SRCLINE) && !fields.has(Fields::IP) && class != Class::Tracepoint {
        return Err("the srcline field needs the ip field".to_owned());
    }
    Ok(fields)
}
