//! The table's header, and its sorted list of functions.

use ferf_abi::until_nul;
use ferf_elf::{Claim, Elf, LinkAddress, Missing, Section, Segment, Symbol};

use crate::module::{self, Module};
use crate::{Function, u32_at, u64_at};

/// A `Layout` holds the sizes and offsets that differ between releases.
pub(crate) struct Layout {
    /// It is the size of the fixed part of a function's record.
    pub function_size: usize,
    /// These are of the record of an inlined call.
    pub call_size: usize,
    pub call_name: usize,
    pub call_site: usize,
}

impl Layout {
    fn of_header(header: &[u8]) -> Option<&'static Layout> {
        const GO_1_18: Layout = Layout { function_size: 40, call_size: 20, call_name: 12, call_site: 16 };
        const GO_1_20: Layout = Layout { function_size: 44, call_size: 16, call_name: 4, call_site: 8 };
        // The magic number is followed by two zeros, the size of the smallest instruction, and that of an address.
        match header {
            [0xf0, 0xff, 0xff, 0xff, 0, 0, 1 | 2 | 4, 8, ..] => Some(&GO_1_18),
            [0xf1, 0xff, 0xff, 0xff, 0, 0, 1 | 2 | 4, 8, ..] => Some(&GO_1_20),
            _ => None,
        }
    }
}

pub struct GoTable {
    /// It starts with the header.
    bytes: Section,
    pub(crate) layout: &'static Layout,
    pub(crate) quantum: u8,
    count: usize,
    /// These say where the parts start in `bytes`.
    names: usize,
    units: usize,
    files: usize,
    values: usize,
    functions: usize,
    text: u64,
    /// It holds the functions' lists of inlined calls, if those were found.
    pub(crate) function_data: Option<Section>,
}

impl GoTable {
    /// Returns `None` for a file without Go code, and an error for a table that is damaged or of an unknown layout.
    pub fn of(elf: &Elf) -> Result<Option<GoTable>, Missing> {
        let address = module::table_address(elf, |header| Layout::of_header(header).is_some());
        let Some(bytes) = address.and_then(|address| elf.loaded_from(LinkAddress(address))) else {
            return Ok(None);
        };
        let magic = u32_at(&bytes, 0).unwrap_or(0);
        GoTable::read(elf, bytes).map(Some).ok_or(Missing::GoTable(magic))
    }

    fn read(elf: &Elf, bytes: Section) -> Option<GoTable> {
        let layout = Layout::of_header(&bytes)?;
        let word = |index: usize| {
            usize::try_from(u64_at(&bytes, 8 * index)?).ok().filter(|&word| word < bytes.len())
        };
        let (count, names, units, files, values, functions) =
            (word(1)?, word(4)?, word(5)?, word(6)?, word(7)?, word(8)?);
        let module = Module::find(elf, bytes.address, bytes.address.checked_add(names as u64)?)?;
        let (quantum, text) = (bytes[6], module.text());
        let mut table = GoTable {
            bytes,
            layout,
            quantum,
            count,
            names,
            units,
            files,
            values,
            functions,
            text,
            function_data: None,
        };

        // The runtime makes such checks when it starts. They also bound the work of decoding by the size of the file.
        let code @ [start, end] = [table.entry(0)?, table.entry(count)?];
        let is_sorted = (0..=count).map(|index| table.entry(index)).is_sorted();
        if code != module.code() || !is_sorted || end - start > elf.bytes.len() as u64 {
            return None;
        }
        let mut candidates = module
            .function_data_candidates()
            .iter()
            .filter_map(|&address| elf.loaded_from(LinkAddress(address)));
        table.function_data = candidates.find(|data| table.has_inlined_calls_in(data));
        Some(table)
    }

    /// Returns whether the first functions with inlined calls all find sound records of those in `data`.
    fn has_inlined_calls_in(&self, data: &[u8]) -> bool {
        const CHECKED: usize = 64;
        self.functions()
            .filter_map(|function| function.has_sound_calls_in(data))
            .take(CHECKED)
            .all(|is_sound| is_sound)
    }

    /// The entry after the last function is that function's end.
    fn entry(&self, index: usize) -> Option<u64> {
        self.text.checked_add(u32_at(&self.bytes, self.functions + 8 * index)?.into())
    }

    fn function(&self, index: usize) -> Option<Function<'_>> {
        let offset = u32_at(&self.bytes, self.functions + 8 * index + 4)? as usize;
        Function::new(
            self,
            self.bytes[self.functions..].get(offset..)?,
            self.entry(index)?..self.entry(index + 1)?,
        )
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        (0..self.count).filter_map(|index| self.function(index))
    }

    /// Returns the function at a link-time address, which may also be in the padding after it.
    pub fn function_at(&self, address: u64) -> Option<Function<'_>> {
        let (entries, _) = self.bytes[self.functions..].as_chunks::<8>();
        let distance = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let after = entries.get(..=self.count)?.partition_point(|entry| u32_at(entry, 0) <= Some(distance));
        self.function(after.checked_sub(1).filter(|&index| index < self.count)?)
    }

    /// Returns a symbol for each function. Its name is at an offset in the file, which has these `segments`.
    pub fn symbols(&self, segments: &[Segment]) -> Vec<Symbol> {
        let names =
            Segment::unlink(segments, LinkAddress(self.bytes.address.wrapping_add(self.names as u64)));
        let symbol = |function: Function| {
            Some(Symbol {
                start: LinkAddress(function.entry),
                size: u32::try_from(function.end() - function.entry).ok().filter(|&size| size > 0)?,
                name: u32::try_from(names?.0).ok()?.checked_add(function.name_offset())?,
                source: 0,
                claim: Claim::Global,
                open_ended: false,
            })
        };
        self.functions().filter_map(symbol).collect()
    }

    /// Returns the name at an offset, unless that is in the middle of one.
    pub(crate) fn name(&self, offset: u32) -> Option<&[u8]> {
        let (before, name) = self.bytes.get(self.names..self.units)?.split_at_checked(offset as usize)?;
        matches!(before, [] | [.., 0]).then(|| until_nul(name))
    }

    /// Each compilation unit numbers its own files.
    pub(crate) fn file(&self, unit: u32, number: i32) -> Option<&[u8]> {
        let index = unit.checked_add(number.try_into().ok()?)?;
        let offset = u32_at(self.bytes.get(self.units..self.files)?, (index as usize).checked_mul(4)?)?;
        self.bytes.get(self.files..self.values)?.get(offset as usize..).map(until_nul)
    }

    /// The offset 0 stands for no table.
    pub(crate) fn values(&self, offset: u32) -> &[u8] {
        self.bytes[self.values..].get(offset as usize..).filter(|_| offset != 0).unwrap_or_default()
    }
}
