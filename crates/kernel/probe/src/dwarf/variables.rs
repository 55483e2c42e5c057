//! The variables that can be seen from a site.

use std::collections::BTreeSet;
use std::ops::Range;

use super::entry::has;
use super::{Absence, Code, DebugInfo, Entry, Frame, Part, Site};
use crate::fetch::{DEEPEST, Type, Value};

#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub name: &'static str,
    pub entry: Entry,
    pub is_parameter: bool,
    /// It belongs to a call that is inlined at the site.
    pub in_callee: bool,
    depth: usize,
}

impl Variable {
    fn new(entry: Entry, tag: gimli::DwTag, depth: usize, in_callee: bool) -> Option<Variable> {
        let is_parameter = tag == gimli::DW_TAG_formal_parameter;
        (is_parameter || tag == gimli::DW_TAG_variable).then_some(())?;
        Some(Variable { name: entry.name()?, entry, is_parameter, in_callee, depth })
    }
}

/// Without an address, all blocks count and no calls.
fn collect(scope: Entry, address: Option<u64>, depth: usize, in_callee: bool, out: &mut Vec<Variable>) {
    for (child, tag) in scope.children() {
        out.extend(Variable::new(child, tag, depth, in_callee));
        let called = tag == gimli::DW_TAG_inlined_subroutine;
        if (called || tag == gimli::DW_TAG_lexical_block)
            && depth < 8 * DEEPEST
            && address.map_or(!called, |address| child.holds(address))
        {
            collect(child, address, depth + 1, in_callee || called, out);
        }
    }
}

impl Part {
    /// Returns the variables outside functions and types.
    fn globals(&'static self) -> Vec<Variable> {
        let (mut all, mut outermost_other) = (Vec::new(), isize::MAX);
        self.root().walk(|entry, depth, abbreviation| {
            if depth <= outermost_other {
                let tag = abbreviation.tag();
                outermost_other =
                    if depth == 0 || tag == gimli::DW_TAG_namespace { isize::MAX } else { depth };
                all.extend(Variable::new(entry, tag, 0, false));
            }
            true
        });
        // A definition says more than its declaration.
        all.sort_by_key(|variable| variable.entry.own(gimli::DW_AT_declaration).is_some());
        all
    }

    /// Looks for perf's sign of optimized code: a list of locations in the form that gcc and rustc use.
    fn has_location_lists(&'static self) -> bool {
        let mut found = false;
        self.root().walk(|_, _, abbreviation| {
            let listed = |spec: &gimli::AttributeSpecification| {
                spec.name() == gimli::DW_AT_location && spec.form() == gimli::DW_FORM_sec_offset
            };
            found = has(abbreviation, gimli::DW_AT_location) && abbreviation.attributes().iter().any(listed);
            !found
        });
        found
    }
}

impl Code {
    pub fn looks_optimized(self) -> bool {
        self.part().has_location_lists()
    }

    /// Returns the parameters in the order of the call.
    pub fn parameters(self) -> Vec<Entry> {
        let children = self.entry.children().into_iter();
        children.filter(|&(_, tag)| tag == gimli::DW_TAG_formal_parameter).map(|(entry, _)| entry).collect()
    }
}

impl Site {
    /// Returns the local variables in the order of their declarations.
    pub fn locals(self) -> Vec<Variable> {
        let mut all = Vec::new();
        collect(self.code.entry, Some(self.address), 0, false, &mut all);
        all
    }

    pub fn globals(self) -> Vec<Variable> {
        self.code.part().globals()
    }

    /// Returns what a name means here. One of the function's that is out of scope has only its name and its other
    /// places.
    pub fn variable(self, name: &str, debug: &'static DebugInfo) -> Option<(Variable, bool)> {
        let named = |all: Vec<Variable>| all.into_iter().filter(|variable| variable.name == name);
        let anywhere = |scope: Entry| {
            let mut all = Vec::new();
            collect(scope, None, 0, false, &mut all);
            named(all).next()
        };
        // A copy leaves out the variables that it lost, and the static ones.
        let of_origin = || self.code.entry.link(gimli::DW_AT_abstract_origin).and_then(anywhere);
        let is_static =
            |variable: &Variable| variable.depth == 0 || variable.entry.own(gimli::DW_AT_location).is_some();
        let in_scope = named(self.locals()).max_by_key(|variable| (!variable.in_callee, variable.depth));
        let elsewhere = || {
            debug
                .naming(Some(name))
                .into_iter()
                .flat_map(|part| named(part.globals()))
                .min_by_key(|variable| variable.entry.own(gimli::DW_AT_location).is_none())
        };
        (in_scope
            .or_else(|| of_origin().filter(is_static))
            .or_else(|| named(self.globals()).next())
            .map(|variable| (variable, true)))
        .or_else(|| anywhere(self.code.entry).or_else(of_origin).map(|variable| (variable, false)))
        .or_else(|| elsewhere().map(|variable| (variable, true)))
    }
}

impl Frame<'_> {
    /// Works as [`Self::locate`] does, but takes a parameter that is not yet stored from where the caller put it.
    pub fn value(&self, variable: Entry) -> Result<Value, Absence> {
        if !self.is_early(variable) {
            return self.locate(variable);
        }
        let (code, parameters) = (self.site.code, self.site.code.parameters());
        // A clone has a convention of its own, and so has Rust.
        let is_c =
            code.entry.linkage_name().is_none_or(|name| !name.starts_with("_R") && !name.contains("17h"));
        let index =
            parameters.iter().position(|&other| other == variable).filter(|_| is_c && !code.entry.is_copy());
        let places = self
            .processor
            .parameters(code.entry.of_type(), parameters.iter().map_while(|entry| entry.of_type()));
        index.and_then(|index| places.into_iter().nth(index)).ok_or(Absence::Early)
    }

    pub fn can_fetch(&self, variable: Entry) -> bool {
        self.value(variable).is_ok_and(|value| value.is_fetchable(variable.of_type().and_then(Type::size)))
    }

    fn at(&self, address: u64) -> Self {
        Frame { site: Site { address, ..self.site }, ..*self }
    }

    /// Returns the instructions at which a variable can be fetched.
    pub fn reach(&self, variable: Entry) -> Vec<Range<u64>> {
        let ranges = variable.locations(gimli::DW_AT_location).into_iter().map(|(range, _)| range);
        let mut ranges: Vec<_> = ranges.filter(|range| range.end != u64::MAX).collect();
        if ranges.is_empty() {
            return if self.can_fetch(variable) { self.site.code.entry.ranges() } else { ranges };
        }
        ranges.retain(|range| !range.is_empty() && self.at(range.start).can_fetch(variable));
        ranges
    }

    /// Returns the lines of the function at all of whose stops a variable can be fetched, from the function's first.
    pub fn lines_with(&self, name: &str, debug: &'static DebugInfo) -> BTreeSet<u64> {
        let first = self.site.code.entry.declared().map_or(0, |(_, line)| line);
        let (mut good, mut bad) = (BTreeSet::new(), BTreeSet::new());
        for stop in self.site.code.stops(|_| true) {
            let has = stop
                .site
                .variable(name, debug)
                .is_some_and(|(variable, seen)| seen && self.at(stop.site.address).can_fetch(variable.entry));
            if has { &mut good } else { &mut bad }.insert(stop.line - first);
        }
        &good - &bad
    }
}
