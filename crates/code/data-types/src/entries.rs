//! Following references between DWARF's entries, across units and into dwz's shared file.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, Dwarf, Unit, UnitHeader, UnitOffset, UnitRef};

use crate::Reader;

/// Damaged debug information can have circles, so no chain of references or nesting is followed further than this.
pub(crate) const MAX_DEPTH: usize = 32;

/// A `Die` is the place of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Die {
    unit: usize,
    offset: UnitOffset,
}

struct LazyUnit {
    is_shared: bool,
    header: UnitHeader<Reader>,
    parsed: OnceLock<Option<Unit<Reader>>>,
}

pub(crate) struct Entries {
    dwarf: Dwarf<Reader>,
    /// Those of the shared file come last.
    units: Vec<LazyUnit>,
}

pub(crate) struct Entry<'a> {
    pub die: Die,
    pub unit: UnitRef<'a, Reader>,
    pub raw: DebuggingInformationEntry<Reader>,
}

impl Entry<'_> {
    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.raw.attr_value(name)?.udata_value()
    }

    pub fn name(&self) -> Option<String> {
        Some(
            self.unit
                .attr_string(self.raw.attr_value(gimli::DW_AT_name)?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    pub fn addresses(&self) -> Vec<Range<u64>> {
        let Ok(mut ranges) = self.unit.die_ranges(&self.raw) else { return Vec::new() };
        std::iter::from_fn(|| ranges.next().ok()?).map(|range| range.begin..range.end).collect()
    }
}

impl Entries {
    pub fn new(dwarf: Dwarf<Reader>) -> Entries {
        let files = [(false, Some(&dwarf)), (true, dwarf.sup())];
        let units = files.into_iter().flat_map(|(is_shared, file)| {
            let headers = file.into_iter().flat_map(|file| file.units().map_while(Result::ok));
            headers.map(move |header| LazyUnit { is_shared, header, parsed: OnceLock::new() })
        });
        Entries { units: units.collect(), dwarf }
    }

    pub fn get(&self, die: Die) -> Option<Entry<'_>> {
        let LazyUnit { is_shared, header, parsed } = &self.units[die.unit];
        let file = if *is_shared { self.dwarf.sup()? } else { &self.dwarf };
        let unit = UnitRef::new(file, parsed.get_or_init(|| file.unit(*header).ok()).as_ref()?);
        Some(Entry { die, unit, raw: unit.entry(die.offset).ok()? })
    }

    /// Returns the first entry of each of the file's own units.
    pub fn roots(&self) -> impl Iterator<Item = Entry<'_>> {
        let own = self.units.iter().enumerate().take_while(|(_, unit)| !unit.is_shared);
        own.filter_map(|(unit, lazy)| self.get(Die { unit, offset: lazy.header.root_offset() }))
    }

    pub fn children<'a>(&'a self, parent: &Entry<'a>) -> Vec<Entry<'a>> {
        let (unit, mut all) = (parent.unit, Vec::new());
        let Ok(mut tree) = unit.unit.entries_tree(Some(parent.die.offset)) else { return all };
        let Ok(mut children) = tree.root().map(|root| root.children()) else { return all };
        while let Ok(Some(child)) = children.next() {
            let raw = child.entry().clone();
            all.push(Entry { die: Die { offset: raw.offset(), ..parent.die }, unit, raw });
        }
        all
    }

    /// Returns the entry that an attribute refers to.
    pub fn follow(&self, from: &Entry, name: DwAt) -> Option<Entry<'_>> {
        let (is_shared, offset) = match from.raw.attr_value(name)? {
            AttributeValue::UnitRef(offset) => return self.get(Die { offset, ..from.die }),
            AttributeValue::DebugInfoRef(offset) => (self.units[from.die.unit].is_shared, offset),
            AttributeValue::DebugInfoRefSup(offset) => (true, offset),
            _ => return None,
        };
        let place = |unit: &LazyUnit| (unit.is_shared, unit.header.debug_info_offset());
        let unit =
            self.units.partition_point(|unit| place(unit) <= (is_shared, Some(offset))).checked_sub(1)?;
        let lazy = Some(&self.units[unit]).filter(|lazy| lazy.is_shared == is_shared)?;
        self.get(Die { unit, offset: offset.to_unit_offset(&lazy.header)? })
    }

    /// Returns the type of a variable, which an inlined copy or a definition leaves to the entry that it completes.
    pub fn type_of(&self, variable: &Entry) -> Option<Entry<'_>> {
        let origin = |entry: &Entry| {
            self.follow(entry, gimli::DW_AT_abstract_origin)
                .or_else(|| self.follow(entry, gimli::DW_AT_specification))
        };
        let mut origins = std::iter::successors(self.get(variable.die), origin).take(MAX_DEPTH);
        origins.find_map(|entry| self.follow(&entry, gimli::DW_AT_type))
    }
}
