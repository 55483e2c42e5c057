//! Which fields `script` prints for each event.

use ferf_abi::attr::field as sampled;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recording::{Event, Metadata};

use super::fields::{Class, Field, Fields, Needs};
use super::table::FIELDS;
use crate::shared::text::shown;

/// A `Selection` stands for one `-F`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    /// It is `None` for every class.
    pub class: Option<Class>,
    /// It is true if `added` stands in for the defaults.
    pub replaces: bool,
    pub added: Fields,
    pub removed: Fields,
}

/// When samples lack several fields, perf names the first of these. Any others follow in the table's order.
#[rustfmt::skip]
const CHECKED_FIRST: &[Fields] = &[
    Fields::IP, Fields::ADDR, Fields::DATA_SRC, Fields::WEIGHT, Fields::TID, Fields::PID, Fields::TIME, Fields::CPU,
    Fields::IREGS, Fields::UREGS, Fields::PHYS_ADDR, Fields::DATA_PAGE_SIZE, Fields::CODE_PAGE_SIZE,
];

/// Returns the fields whose needs an event's samples do not meet, in the order in which perf checks them.
fn unmet(event: &Event) -> Vec<(Fields, &'static str, Needs)> {
    let needing = FIELDS.iter().filter_map(|(bit, field)| Some((*bit, field.name, field.needs?)));
    let mut unmet: Vec<_> = needing.filter(|(.., needs)| !event.attr.samples(needs.sampled)).collect();
    unmet.sort_by_key(|(bit, ..)| CHECKED_FIRST.iter().take_while(|&first| first != bit).count());
    unmet
}

/// A `Chooser` decides the fields of all of a recording's events.
pub(super) struct Chooser<'a> {
    selections: &'a [Selection],
    call_chains: bool,
    /// These bits of `sample_type` are set for at least one event.
    sampled_by_any: u64,
    has_trace: bool,
}

impl<'a> Chooser<'a> {
    pub fn new(metadata: &Metadata, selections: &'a [Selection], call_chains: bool) -> Chooser<'a> {
        let sampled_by_any = metadata.events.iter().fold(0, |all, event| all | event.attr.sample_type);
        Chooser { selections, call_chains, sampled_by_any, has_trace: metadata.trace.is_some() }
    }

    fn selections_for(&self, class: Class) -> impl Iterator<Item = &Selection> {
        self.selections.iter().filter(move |selection| selection.class.is_none_or(|only| only == class))
    }

    /// Returns the defaults that an event's samples have, changed by the selections in turn. Asking for a field
    /// that they lack gives perf's error line, which programs match.
    pub fn fields(&self, event: &Event) -> Result<Fields, Diagnostic> {
        let (class, call_chains) =
            (Class::of(event), self.call_chains && event.attr.samples(sampled::CALLCHAIN));
        let mut fields = Fields::matching(|field| (field.is_default)(class, call_chains));
        let mut asked = Fields::default();
        for selection in self.selections_for(class) {
            if selection.replaces {
                (fields, asked) = Default::default();
            }
            fields = (fields | selection.added).without(selection.removed);
            asked = (asked | selection.added).without(selection.removed);
        }
        for (field, name, Needs { sampled, attribute }) in unmet(event) {
            // Branch stacks are commonly on one event of several, and each kind of sample from a trace has its own fields.
            let elsewhere =
                self.sampled_by_any & sampled != 0 && (self.has_trace || sampled == sampled::BRANCH_STACK);
            if elsewhere && field == Fields::ADDR && asked.has(field) {
                // The others show 0, so that the columns are perf's.
                continue;
            }
            if asked.has(field) && !event.attr.is_dummy() && !elsewhere {
                let event = shown(&event.name);
                return Err(diagnostic!(
                    "Samples for '{event}' event do not have {attribute} attribute set. Cannot print '{name}' field."
                ));
            }
            fields = fields.without(field);
        }
        for (_, Field { name, requires, .. }) in FIELDS.iter().filter(|(bit, _)| asked.has(*bit)) {
            let is_missing =
                |&(_, other): &(&str, Fields)| requires(class) == Some(other) && !fields.has(other);
            if let Some((other, _)) = Fields::named().find(is_missing) {
                return Err(diagnostic!("the {name} field needs the {other} field"));
            }
        }
        Ok(fields)
    }

    /// Returns those of an event's `fields` that print something themselves.
    pub fn printed(&self, event: &Event, fields: Fields) -> Fields {
        // As in perf, a branch has its target unless the user has left fields out.
        let is_narrowed =
            |selection: &Selection| selection.replaces || selection.removed != Fields::default();
        let has_target = fields.has(Fields::ADDR) || !self.selections_for(Class::Hardware).any(is_narrowed);
        let hidden = Fields::matching(|field| !(field.is_shown)(event) || fields.has(field.gives_way_to));
        if has_target { fields | Fields::TARGET } else { fields }.without(hidden)
    }
}
