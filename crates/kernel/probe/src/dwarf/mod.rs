//! Debug information, read a unit at a time and kept for as long as the program runs.

mod code;
mod entry;
mod lines;
mod location;
mod search;
mod types;
mod variables;

use std::sync::OnceLock;

pub(crate) use code::{Code, Site};
pub(crate) use entry::Entry;
use ferf_symbols::{Binary, Reader};
use gimli::{Dwarf, Unit, UnitHeader, UnitOffset, UnitType};
use lines::Lines;
pub(crate) use lines::Stop;
pub(crate) use location::{Absence, Frame};
pub(crate) use variables::Variable;

/// A `DebugInfo` holds the units of one file.
pub(crate) struct DebugInfo {
    binary: &'static Binary,
    dwarf: &'static Dwarf<Reader>,
    /// It holds those of `.debug_info`, and from `type_units` on those of `.debug_types`.
    headers: Vec<UnitHeader<Reader>>,
    type_units: usize,
    parts: Vec<OnceLock<Option<Box<Part>>>>,
    /// It is dwz's file.
    shared: Option<&'static DebugInfo>,
    /// For a split unit, this is the part of it that stayed in the program.
    skeleton: Option<&'static Part>,
}

/// A `Part` is a unit.
pub(crate) struct Part {
    file: &'static DebugInfo,
    unit: Unit<Reader>,
    split: OnceLock<Option<&'static Part>>,
    code: OnceLock<Vec<Code>>,
    lines: OnceLock<Lines>,
    files: OnceLock<Vec<String>>,
}

impl DebugInfo {
    pub fn of(binary: &'static Binary) -> Option<&'static DebugInfo> {
        Some(DebugInfo::new(binary, Box::leak(binary.dwarf()?.into()), None))
    }

    fn new(
        binary: &'static Binary,
        dwarf: &'static Dwarf<Reader>,
        skeleton: Option<&'static Part>,
    ) -> &'static DebugInfo {
        let mut headers: Vec<_> = dwarf.units().map_while(Result::ok).collect();
        let type_units = headers.len();
        headers.extend(dwarf.type_units().map_while(Result::ok));
        let parts = headers.iter().map(|_| OnceLock::new()).collect();
        let shared =
            dwarf.sup().filter(|_| skeleton.is_none()).map(|shared| DebugInfo::new(binary, shared, None));
        Box::leak(Box::new(DebugInfo { binary, dwarf, headers, type_units, parts, shared, skeleton }))
    }

    fn part(&'static self, index: usize) -> Option<&'static Part> {
        let load = || {
            let mut unit = self.dwarf.unit(self.headers[index]).ok()?;
            if let Some(skeleton) = self.skeleton {
                unit.copy_relocated_attributes(&skeleton.unit);
            }
            let (split, code, lines, files) = Default::default();
            Some(Box::new(Part { file: self, unit, split, code, lines, files }))
        };
        self.parts.get(index)?.get_or_init(load).as_deref()
    }

    /// Returns the unit that holds an offset in `.debug_info`.
    fn index_at(&self, offset: usize) -> Option<usize> {
        self.headers[..self.type_units].partition_point(|header| header.offset().0 <= offset).checked_sub(1)
    }

    fn entry_at(&'static self, offset: usize) -> Option<Entry> {
        let part = self.part(self.index_at(offset)?)?;
        Some(Entry { part, offset: UnitOffset(offset - part.unit.header.offset().0) })
    }

    fn type_signed(&'static self, wanted: gimli::DebugTypeSignature) -> Option<Entry> {
        self.headers.iter().enumerate().find_map(|(index, header)| match header.type_() {
            UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset }
                if type_signature == wanted =>
            {
                Some(Entry { part: self.part(index)?, offset: type_offset })
            }
            _ => None,
        })
    }
}

impl Part {
    /// Returns the unit that has the entries, which for a skeleton is in another file.
    fn whole(&'static self) -> &'static Part {
        let load = || {
            let dwarf = self.file.binary.split_dwarf(self.file.dwarf, &self.unit)?;
            let file = DebugInfo::new(self.file.binary, Box::leak(dwarf.into()), Some(self));
            (0..file.type_units)
                .filter_map(|index| file.part(index))
                .find(|part| part.unit.dwo_id == self.unit.dwo_id)
        };
        self.split.get_or_init(load).unwrap_or(self)
    }

    fn root(&'static self) -> Entry {
        Entry { part: self, offset: self.unit.header.root_offset() }
    }
}
