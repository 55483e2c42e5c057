//! What there is to say about a field. `table.rs` lists them.

use ferf_abi::Attr;
use ferf_abi::attr::{field as sampled, flag, pmu};
use ferf_abi::auxtrace::SYNTHETIC;
use ferf_recording::Event;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields(u64);

impl std::ops::BitOr for Fields {
    type Output = Fields;

    #[inline]
    fn bitor(self, other: Fields) -> Fields {
        self.with(other)
    }
}

impl Fields {
    pub(super) const fn bit(number: u32) -> Fields {
        Fields(1 << number)
    }

    pub(super) const fn with(self, other: Fields) -> Fields {
        Fields(self.0 | other.0)
    }

    /// Returns whether it has any of `fields`.
    #[inline]
    pub fn has(self, fields: Fields) -> bool {
        self.0 & fields.0 != 0
    }

    pub fn without(self, fields: Fields) -> Fields {
        Fields(self.0 & !fields.0)
    }
}

/// These are the classes of event that `-F CLASS:FIELDS` tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Hardware,
    Software,
    Tracepoint,
    Raw,
    Breakpoint,
    /// Only a hardware trace's decoder makes these.
    Synthetic,
    Other,
}

impl Class {
    pub(super) fn of(event: &Event) -> Class {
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

/// `Needs` says what a field needs of a sample.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    /// Any of these bits of an attr's `sample_type` will do.
    pub sampled: u64,
    /// perf's error line calls them this.
    pub attribute: &'static str,
}

/// A `Field` holds all that is particular to one field, but for the code that prints it.
#[derive(Clone, Copy)]
pub struct Field {
    pub(super) name: &'static str,
    pub(super) needs: Option<Needs>,
    /// It is given an event's class, and whether call chains are sampled and shown for the event.
    pub(super) is_default: fn(Class, bool) -> bool,
    /// It tells whether an event's lines have room for the field. Those of branches have it for few.
    pub(super) is_shown: fn(&Event) -> bool,
    /// It gives the field without which asking for this one is a mistake.
    pub(super) requires: fn(Class) -> Option<Fields>,
    /// Beside any of these, it prints nothing itself.
    pub(super) gives_way_to: Fields,
    pub(super) needs_symbols: bool,
    /// It is true if the field's text depends on earlier lines, so that one worker must print them all.
    pub(super) needs_history: bool,
}

/// Starts the descriptor of a field that is printed only on request, and not for branches.
pub(super) const fn field(name: &'static str) -> Field {
    Field {
        name,
        needs: None,
        is_default: |_, _| false,
        is_shown: |event| !is_branch(&event.attr),
        requires: |_| None,
        gives_way_to: Fields(0),
        needs_symbols: false,
        needs_history: false,
    }
}

impl Field {
    pub(super) const fn needs(self, sampled: u64, attribute: &'static str) -> Field {
        Field { needs: Some(Needs { sampled, attribute }), ..self }
    }

    pub(super) const fn default_for(self, is_default: fn(Class, bool) -> bool) -> Field {
        Field { is_default, ..self }
    }

    pub(super) const fn shown_for(self, is_shown: fn(&Event) -> bool) -> Field {
        Field { is_shown, ..self }
    }

    pub(super) const fn requires(self, requires: fn(Class) -> Option<Fields>) -> Field {
        Field { requires, ..self }
    }

    pub(super) const fn gives_way_to(self, gives_way_to: Fields) -> Field {
        Field { gives_way_to, ..self }
    }

    pub(super) const fn with_symbols(self) -> Field {
        Field { needs_symbols: true, ..self }
    }

    pub(super) const fn with_history(self) -> Field {
        Field { needs_history: true, ..self }
    }
}

/// Returns whether an event has a sample for every branch, with its target.
pub(super) fn is_branch(attr: &Attr) -> bool {
    const BRANCHES: u64 = 4;
    (attr.pmu, attr.config, attr.sample_period) == (pmu::HARDWARE, BRANCHES, 1)
        && !attr.has(flag::FREQ)
        && attr.samples(sampled::ADDR)
}
