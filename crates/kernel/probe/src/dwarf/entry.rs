//! An entry of the debug information, whose attributes are decoded when they are asked for.

use std::ops::Range;

use ferf_symbols::Reader;
use gimli::{Abbreviation, AttributeValue, DwAt, DwTag, UnitOffset};

use super::Part;
use crate::fetch::DEEPEST;

pub(super) type Value = AttributeValue<Reader>;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(super) part: &'static Part,
    pub(super) offset: UnitOffset,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Entry) -> bool {
        self.key() == other.key()
    }
}

pub(super) fn has(abbreviation: &Abbreviation, name: DwAt) -> bool {
    abbreviation.attributes().iter().any(|spec| spec.name() == name)
}

impl Entry {
    pub(super) fn key(self) -> (usize, usize) {
        (std::ptr::from_ref(self.part).addr(), self.offset.0)
    }

    /// Calls `visit` with this entry and all within it, each with its depth, until it returns `false`.
    pub(super) fn walk(self, mut visit: impl FnMut(Entry, isize, &Abbreviation) -> bool) -> Option<()> {
        let mut reader = self.part.unit.entries_raw(Some(self.offset)).ok()?;
        loop {
            let (offset, depth) = (reader.next_offset(), reader.next_depth());
            if depth <= 0 && offset != self.offset {
                return Some(());
            }
            if let Some(abbreviation) = reader.read_abbreviation().ok()? {
                visit(Entry { offset, ..self }, depth, abbreviation).then_some(())?;
                reader.skip_attributes(abbreviation.attributes()).ok()?;
            }
        }
    }

    pub(super) fn children(self) -> Vec<(Entry, DwTag)> {
        let mut children = Vec::new();
        self.walk(|entry, depth, abbreviation| {
            children.extend((depth == 1).then(|| (entry, abbreviation.tag())));
            true
        });
        children
    }

    pub(super) fn tag(self) -> Option<DwTag> {
        Some(self.part.unit.entries_raw(Some(self.offset)).ok()?.read_abbreviation().ok()??.tag())
    }

    /// Returns an attribute of this very entry.
    pub(super) fn own(self, name: DwAt) -> Option<Value> {
        let mut reader = self.part.unit.entries_raw(Some(self.offset)).ok()?;
        let specs = reader.read_abbreviation().ok()??.attributes();
        let index = specs.iter().position(|spec| spec.name() == name)?;
        reader.skip_attributes(&specs[..index]).ok()?;
        Some(reader.read_attribute(specs[index]).ok()?.value())
    }

    pub(super) fn link(self, name: DwAt) -> Option<Entry> {
        match self.own(name)? {
            Value::UnitRef(offset) => Some(Entry { offset, ..self }),
            Value::DebugInfoRef(offset) => self.part.file.entry_at(offset.0),
            Value::DebugInfoRefSup(offset) => self.part.file.shared?.entry_at(offset.0),
            Value::DebugTypesRef(signature) => self.part.file.type_signed(signature),
            _ => None,
        }
    }

    /// Returns this entry, then the one that it is a copy of, and then the declaration of that.
    pub(super) fn lineage(self) -> impl Iterator<Item = Entry> {
        let source = |entry: &Entry| {
            entry.link(gimli::DW_AT_abstract_origin).or_else(|| entry.link(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self), source).take(DEEPEST)
    }

    /// Returns whether it is one of several instances of a function, and not the only one.
    pub fn is_copy(self) -> bool {
        self.own(gimli::DW_AT_abstract_origin).is_some()
    }

    pub(super) fn number(self, name: DwAt) -> Option<u64> {
        self.lineage().find_map(|entry| entry.own(name))?.udata_value()
    }

    fn text(self, name: DwAt) -> Option<&'static str> {
        let (entry, value) = self.lineage().find_map(|entry| Some((entry, entry.own(name)?)))?;
        str::from_utf8(entry.part.file.dwarf.attr_string(&entry.part.unit, value).ok()?.slice()).ok()
    }

    pub fn name(self) -> Option<&'static str> {
        self.text(gimli::DW_AT_name)
    }

    pub fn linkage_name(self) -> Option<&'static str> {
        self.text(gimli::DW_AT_linkage_name).or_else(|| self.text(gimli::DW_AT_MIPS_linkage_name))
    }

    fn position(self, file: DwAt, line: DwAt) -> Option<(&'static str, u64)> {
        let path = self.lineage().find_map(|entry| match entry.own(file)? {
            Value::FileIndex(index) => entry.part.files().get(usize::try_from(index).ok()?),
            _ => None,
        });
        Some((path?, self.number(line)?))
    }

    /// Returns its file and line.
    pub fn declared(self) -> Option<(&'static str, u64)> {
        self.position(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)
    }

    /// Returns the file and line of the call, for an inlined copy.
    pub fn called(self) -> Option<(&'static str, u64)> {
        self.position(gimli::DW_AT_call_file, gimli::DW_AT_call_line)
    }

    fn address(self, name: DwAt) -> Option<u64> {
        self.part.file.dwarf.attr_address(&self.part.unit, self.own(name)?).ok()?
    }

    pub fn ranges(self) -> Vec<Range<u64>> {
        let listed = || {
            let mut list =
                self.part.file.dwarf.attr_ranges(&self.part.unit, self.own(gimli::DW_AT_ranges)?).ok()??;
            Some(std::iter::from_fn(|| list.next().ok()?).map(|range| range.begin..range.end).collect())
        };
        let single = || {
            let start = self.address(gimli::DW_AT_low_pc)?;
            let sized = || start.checked_add(self.own(gimli::DW_AT_high_pc)?.udata_value()?);
            Some(start..self.address(gimli::DW_AT_high_pc).or_else(sized)?)
        };
        listed().unwrap_or_else(|| single().into_iter().collect())
    }

    pub fn holds(self, address: u64) -> bool {
        self.ranges().iter().any(|range| range.contains(&address))
    }

    /// Returns the first instruction that runs.
    pub fn start(self) -> Option<u64> {
        let lowest = || self.address(gimli::DW_AT_low_pc).or_else(|| Some(self.ranges().first()?.start));
        // DWARF 5 lets it be a distance.
        let distance = || self.own(gimli::DW_AT_entry_pc).and_then(|value| value.udata_value()).unwrap_or(0);
        self.address(gimli::DW_AT_entry_pc).or_else(|| lowest()?.checked_add(distance()))
    }
}
