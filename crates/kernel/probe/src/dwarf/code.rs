//! Functions and their inlined copies: by name, and at an address.

use foldhash::HashMap;
use rayon::prelude::*;

use super::entry::has;
use super::search::is_file;
use super::{DebugInfo, Entry, Part};
use crate::name::Name;

/// A `Code` is a function that has instructions, or an inlined copy of one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Code {
    pub entry: Entry,
    /// It is the function that it is part of, which may be itself.
    pub function: Entry,
}

/// A `Site` holds an instruction, and the function or copy that it is seen from.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub address: u64,
    pub code: Code,
}

impl Code {
    pub fn is_inlined(self) -> bool {
        self.entry != self.function
    }

    pub fn part(self) -> &'static Part {
        self.entry.part
    }

    /// gcc splits a function in two, and may inline the second half back. That is no second call.
    fn is_own_half(self) -> bool {
        self.is_inlined() && self.entry.called().is_some_and(|call| Some(call) == self.entry.declared())
    }
}

impl Part {
    /// Returns the code in the order of the entries, so a function comes before the copies in it.
    pub(super) fn code(&'static self) -> &'static [Code] {
        self.code.get_or_init(|| {
            let (mut all, mut functions) = (Vec::new(), Vec::<(isize, Option<Entry>)>::new());
            self.root().walk(|entry, depth, abbreviation| {
                let tag = abbreviation.tag();
                if (tag == gimli::DW_TAG_subprogram || tag == gimli::DW_TAG_inlined_subroutine)
                    && [gimli::DW_AT_low_pc, gimli::DW_AT_ranges]
                        .into_iter()
                        .any(|name| has(abbreviation, name))
                {
                    if tag == gimli::DW_TAG_subprogram {
                        functions.retain(|&(outer, _)| outer < depth);
                        // The linker gives the functions that it dropped the lowest or the highest addresses.
                        functions.push((
                            depth,
                            entry.start().filter(|start| (2..u64::MAX - 1).contains(start)).map(|_| entry),
                        ));
                    }
                    let own = usize::from(tag == gimli::DW_TAG_subprogram) as isize;
                    let function =
                        functions.iter().rfind(|&&(outer, _)| outer < depth + own).and_then(|found| found.1);
                    all.extend(function.map(|function| Code { entry, function }));
                }
                true
            });
            all
        })
    }

    /// Returns the function at an address, and then the copies, each within the one before.
    pub(super) fn nest(&'static self, address: u64) -> Vec<Code> {
        let code = self.code();
        let Some(at) = code.iter().position(|code| !code.is_inlined() && code.entry.holds(address)) else {
            return Vec::new();
        };
        let within = code[at..].iter().filter(|other| other.function == code[at].function);
        within.filter(|code| code.entry.holds(address)).copied().collect()
    }

    fn copies(&'static self, name: &Name, file: Option<&str>) -> Vec<Code> {
        let mut known = HashMap::default();
        let mut found: Vec<(usize, Code)> = Vec::new();
        for &code in self.code() {
            let origin = code.entry.link(gimli::DW_AT_abstract_origin).unwrap_or(code.entry);
            let fits = |entry: Entry| {
                name.fits_entry(entry.name(), || entry.linkage_name())
                    && file.is_none_or(|file| entry.declared().is_some_and(|(path, _)| is_file(path, file)))
            };
            // A constructor's versions share their origin, and each has its own symbol.
            let fitting = if code.is_inlined() {
                *known.entry(origin.key()).or_insert_with(|| fits(origin))
            } else {
                fits(code.entry)
            };
            if fitting && !code.is_own_half() {
                let own = if code.is_inlined() { usize::MAX } else { code.entry.offset.0 };
                found.push((own.min(origin.offset.0), code));
            }
        }
        // perf's order, in which a function's copies stay together.
        found.sort_by_key(|&(order, _)| order);
        found.into_iter().map(|(_, code)| code).collect()
    }
}

impl DebugInfo {
    /// Returns every function and inlined copy of a name, that is declared in `file` if one is given.
    pub fn functions(&'static self, name: &Name, file: Option<&str>) -> Vec<Code> {
        self.naming(name.needle()).into_par_iter().flat_map_iter(|part| part.copies(name, file)).collect()
    }

    /// Returns the function at an address, and then the copies, each within the one before.
    pub fn nest(&'static self, address: u64) -> Vec<Code> {
        self.covering(address)
            .into_iter()
            .map(|part| part.nest(address))
            .find(|nest| !nest.is_empty())
            .unwrap_or_default()
    }
}
