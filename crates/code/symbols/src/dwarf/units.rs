//! Finding the one unit that describes an address, without reading any other.
//!
//! `addr2line` starts by reading the abbreviations and the header of the line table of every unit, and the C library has
//! 4,000. `.debug_aranges` says which unit has an address. If that unit refers to no other, it can be read by itself.

use std::ops::Range;

use gimli::{DebugAbbrevOffset, Dwarf, Reader as _, Section as _, UnitHeader};

use super::Reader;

/// A `Covering` says where to look for some addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Covering {
    /// It is an index for [`Units::alone`].
    Unit(usize),
    /// No unit describes them.
    Nothing,
    /// Only all units together can tell.
    Unknown,
}

struct Covered {
    addresses: Range<u64>,
    unit: usize,
    /// This is the highest end of the ranges that start before this one.
    earlier_end: u64,
}

#[derive(Default)]
pub(super) struct Units {
    headers: Vec<UnitHeader<Reader>>,
    /// They are sorted by their starts.
    covered: Vec<Covered>,
    /// It is true if every unit has listed its addresses. Clang's do not by default.
    pub is_complete: bool,
}

impl Units {
    /// Returns `None` for damaged sections, and for those that dwz has moved parts out of.
    pub fn new(dwarf: &Dwarf<Reader>) -> Option<Units> {
        if dwarf.sup.is_some() {
            return None;
        }
        let headers: Vec<UnitHeader<Reader>> = dwarf.units().collect::<Result<_, _>>().ok()?;
        let (mut ranges, mut is_listed) = (Vec::new(), vec![false; headers.len()]);
        for set in dwarf.debug_aranges.headers() {
            let set = set.ok()?;
            let unit = headers
                .binary_search_by_key(&Some(set.debug_info_offset()), UnitHeader::debug_info_offset)
                .ok()?;
            is_listed[unit] = true;
            for entry in set.entries() {
                let gimli::Range { begin, end } = entry.ok()?.range();
                ranges.push((begin..end, unit));
            }
        }
        Some(Units { headers, covered: sorted(ranges), is_complete: !is_listed.contains(&false) })
    }

    pub fn count(&self) -> usize {
        self.headers.len()
    }

    pub fn covering(&self, addresses: Range<u64>) -> Covering {
        let before_end =
            &self.covered[..self.covered.partition_point(|covered| covered.addresses.start < addresses.end)];
        match before_end.last() {
            Some(last) if last.earlier_end > addresses.start => Covering::Unknown,
            Some(last) if last.addresses.start <= addresses.start && addresses.end <= last.addresses.end => {
                Covering::Unit(last.unit)
            }
            Some(last) if last.addresses.end > addresses.start => Covering::Unknown,
            _ if self.is_complete => Covering::Nothing,
            _ => Covering::Unknown,
        }
    }

    /// Returns sections that hold only this unit, unless it may refer to another.
    pub fn alone(&self, dwarf: &Dwarf<Reader>, unit: usize) -> Option<Dwarf<Reader>> {
        let (header, all) = (&self.headers[unit], dwarf.debug_info.reader());
        let start = header.debug_info_offset()?.0;
        let own = all.slice().get(start..start + header.length_including_self())?;
        (!refers_to_others(dwarf, header.debug_abbrev_offset()).ok()?).then(|| Dwarf {
            debug_info: Reader::new(own, all.endian()).into(),
            debug_aranges: Reader::new(&[], all.endian()).into(),
            sup: None,
            abbreviations_cache: Default::default(),
            ..*dwarf
        })
    }
}

fn sorted(mut ranges: Vec<(Range<u64>, usize)>) -> Vec<Covered> {
    ranges.retain(|(addresses, _)| !addresses.is_empty());
    ranges.sort_unstable_by_key(|(addresses, _)| addresses.start);
    let cover = |end: &mut u64, (addresses, unit): (Range<u64>, usize)| {
        let earlier_end = std::mem::replace(end, addresses.end.max(*end));
        Some(Covered { addresses, unit, earlier_end })
    };
    ranges.into_iter().scan(0, cover).collect()
}

/// Returns whether a table of abbreviations has a form that can lead out of its unit. gimli cannot list a table.
fn refers_to_others(dwarf: &Dwarf<Reader>, table: DebugAbbrevOffset) -> gimli::Result<bool> {
    let mut bytes = *dwarf.debug_abbrev.reader();
    bytes.skip(table.0)?;
    // Each abbreviation has a code, a tag, a byte for its children, and then names and forms up to two zeros.
    while bytes.read_uleb128()? != 0 {
        bytes.read_uleb128()?;
        bytes.read_u8()?;
        loop {
            match (bytes.read_uleb128()?, gimli::DwForm(bytes.read_uleb128_u16()?)) {
                (0, gimli::DW_FORM_null) => break,
                (_, gimli::DW_FORM_ref_addr | gimli::DW_FORM_indirect) => return Ok(true),
                (_, gimli::DW_FORM_implicit_const) => _ = bytes.read_sleb128()?,
                _ => {}
            }
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::Covering::{Nothing, Unit, Unknown};
    use super::*;

    #[test]
    fn only_addresses_that_one_unit_has_lead_to_a_unit() {
        let ranges = || vec![(50..60, 2), (10..20, 0), (20..20, 4), (20..30, 1), (55..58, 3), (70..80, 0)];
        let listed = Units { covered: sorted(ranges()), is_complete: true, ..Units::default() };
        let found =
            [9, 10, 19, 20, 30, 54, 56, 60, 79, 80].map(|address| listed.covering(address..address + 1));
        assert_eq!(
            found,
            [Nothing, Unit(0), Unit(0), Unit(1), Nothing, Unit(2), Unknown, Nothing, Unit(0), Nothing]
        );
        assert_eq!(
            [10..20, 15..25, 25..35, 65..75].map(|addresses| listed.covering(addresses)),
            [Unit(0), Unknown, Unknown, Unknown]
        );
        assert_eq!(Units { is_complete: false, ..listed }.covering(9..10), Unknown);
    }
}
