//! Which units to read.
//!
//! Decoding entries is what takes the time. A unit that has a name must hold that text, or its offset among the
//! strings, and looking for those bytes is about twenty times faster.

use std::path::{Component, Path};

use gimli::{Endianity, Section};
use memchr::memmem::{self, Finder};
use rayon::prelude::*;

use super::{DebugInfo, Part};

/// With more offsets to look for, decoding is as quick.
const MAX_OFFSETS: usize = 12;
/// A unit that is shorter may be a skeleton, whose names are in another file.
const SKELETON: usize = 256;

/// Returns whether `wanted` is the end of `path`, in whole components.
pub(crate) fn is_file(path: &str, wanted: &str) -> bool {
    let parts = |path| Path::new(path).components().rev().filter(|part| *part != Component::CurDir);
    let mut own = parts(path);
    parts(wanted).all(|part| own.next() == Some(part))
}

impl DebugInfo {
    fn select(&'static self, wanted: impl Fn(usize) -> bool + Sync) -> Vec<&'static Part> {
        let indices = (0..self.type_units).into_par_iter();
        indices.filter(|&index| wanted(index)).filter_map(|index| Some(self.part(index)?.whole())).collect()
    }

    /// Returns whether an entry can be a copy of one in another unit, and so have a name that its own unit lacks.
    fn units_are_linked(&self) -> bool {
        let table = self.dwarf.debug_abbrev.reader().slice();
        let across = |name: gimli::DwAt| {
            // After the two zeros that end an abbreviation, the same bytes are the next one's number and tag.
            memmem::find_iter(table, &[name.0 as u8, gimli::DW_FORM_ref_addr.0 as u8])
                .any(|at| !table[..at].ends_with(&[0, 0]))
        };
        self.shared.is_some() || across(gimli::DW_AT_abstract_origin) || across(gimli::DW_AT_specification)
    }

    /// Returns at least the units with something that is called `name`, or `name<...>`. All of them for `None`.
    pub(super) fn naming(&'static self, name: Option<&str>) -> Vec<&'static Part> {
        let plain = |header: &gimli::UnitHeader<_>| header.format() == gimli::Format::Dwarf32;
        let Some(name) = name.filter(|_| !self.units_are_linked() && self.headers.iter().all(plain)) else {
            return self.select(|_| true);
        };
        let (text, endian) = (Finder::new(name), *self.dwarf.debug_str.reader());
        let starts_in = |bytes: &'static [u8]| {
            text.find_iter(bytes).filter(move |at| matches!(bytes.get(at + name.len()), Some(0 | b'<')))
        };
        // The linker lets a string be the end of another, so any match may be a start.
        let encode = |offset: usize| {
            let mut bytes = [0; 4];
            gimli::Reader::endian(&endian).write_u32(&mut bytes, offset as u32);
            Finder::new(&bytes).into_owned()
        };
        let offsets: Vec<Finder> = starts_in(endian.slice()).take(MAX_OFFSETS + 1).map(encode).collect();
        if offsets.len() > MAX_OFFSETS {
            return self.select(|_| true);
        }
        let table = self.dwarf.debug_str_offsets.reader().slice();
        let indexed: Vec<usize> = offsets.iter().flat_map(|offset| offset.find_iter(table)).collect();
        let info = self.dwarf.debug_info.reader().slice();
        self.select(|index| {
            let (start, len) = (self.headers[index].offset().0, self.headers[index].length_including_self());
            let bytes = info.get(start..start + len).unwrap_or_default();
            len < SKELETON
                || (!indexed.is_empty() && self.part(index).is_some_and(|part| part.indexes(table, &indexed)))
                || offsets.iter().any(|offset| offset.find(bytes).is_some())
                || starts_in(bytes).next().is_some()
        })
    }

    /// Returns the units with code from a source file.
    pub(crate) fn compiled_from(&'static self, wanted: &str) -> Vec<&'static Part> {
        let name = Path::new(wanted).file_name().unwrap_or_default().as_encoded_bytes();
        self.select(|index| {
            self.part(index).is_some_and(|part| {
                part.may_name(name) && part.files().iter().any(|path| is_file(path, wanted))
            })
        })
    }

    /// Returns the units that may have code at an address.
    pub(super) fn covering(&'static self, address: u64) -> Vec<&'static Part> {
        let mut headers = self.dwarf.debug_aranges.headers();
        let listed = std::iter::from_fn(|| headers.next().ok()?).find(|header| {
            let mut entries = header.entries();
            // The ranges of code that the linker dropped start at zero.
            std::iter::from_fn(|| entries.next().ok()?).any(|entry| {
                entry.address() != 0 && (entry.range().begin..entry.range().end).contains(&address)
            })
        });
        match listed.and_then(|header| self.part(self.index_at(header.debug_info_offset().0)?)) {
            Some(part) => vec![part.whole()],
            None => self.select(|index| self.part(index).is_some_and(|part| part.root().holds(address))),
        }
    }
}

impl Part {
    /// Returns whether one of `places` is in this unit's stretch of `.debug_str_offsets`, whose length is in its
    /// header.
    fn indexes(&self, table: &[u8], places: &[usize]) -> bool {
        let start = self.unit.str_offsets_base.0;
        let length = start.checked_sub(8).and_then(|at| table.get(at..at + 4));
        let endian = gimli::Reader::endian(self.file.dwarf.debug_str.reader());
        length.is_some_and(|length| {
            places.iter().any(|place| place.wrapping_sub(start) < endian.read_u32(length) as usize)
        })
    }

    /// Returns whether one of its files' names ends so, which needs no path to be put together.
    fn may_name(&self, end: &[u8]) -> bool {
        let mut files = self.unit.line_program.iter().flat_map(|program| program.header().file_names());
        files.any(|file| {
            self.file.dwarf.attr_string(&self.unit, file.path_name()).is_ok_and(|name| name.ends_with(end))
        })
    }
}
