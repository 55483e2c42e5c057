//! The tables in which HotSpot describes its own structures.

use ferf_diagnostic::{Diagnostic, diagnostic};
use foldhash::HashMap;

use super::bytes::{Fields, Offset};
use crate::Memory;
use crate::memory::Pages;

/// These variables, each with `gHotSpotVM` in front, say where the tables are and how their entries are laid out.
pub(super) const EXPORTS: [&str; 15] = [
    "Structs",
    "StructEntryArrayStride",
    "StructEntryTypeNameOffset",
    "StructEntryFieldNameOffset",
    "StructEntryIsStaticOffset",
    "StructEntryOffsetOffset",
    "StructEntryAddressOffset",
    "Types",
    "TypeEntryArrayStride",
    "TypeEntryTypeNameOffset",
    "TypeEntrySizeOffset",
    "IntConstants",
    "IntConstantEntryArrayStride",
    "IntConstantEntryNameOffset",
    "IntConstantEntryValueOffset",
];

/// `Tables` has its entries by names such as `Method::_constMethod`.
#[derive(Default)]
pub(super) struct Tables {
    offsets: HashMap<String, u64>,
    addresses: HashMap<String, u64>,
    sizes: HashMap<String, u64>,
    constants: HashMap<String, i32>,
}

impl Tables {
    pub fn read(memory: &dyn Memory, exports: &[u64; EXPORTS.len()]) -> Option<Tables> {
        let value = |index: usize| memory.u64(exports[index]);
        let offset = |index: usize| Offset::try_from(value(index)?).ok();
        let (mut tables, mut pages) = (Tables::default(), Pages::new(memory));

        let [owner, name, is_static, place, address] =
            [offset(2)?, offset(3)?, offset(4)?, offset(5)?, offset(6)?];
        for_each_entry(memory, value(0)?, offset(1)?, owner, |entry| {
            let name = format!("{}::{}", pages.string(entry.u64(owner)?)?, pages.string(entry.u64(name)?)?);
            match entry.i32(is_static)? {
                0 => tables.offsets.insert(name, entry.u64(place)?),
                _ => tables.addresses.insert(name, entry.u64(address).filter(|&address| address != 0)?),
            };
            Some(())
        })?;

        let (name, size) = (offset(9)?, offset(10)?);
        for_each_entry(memory, value(7)?, offset(8)?, name, |entry| {
            tables.sizes.insert(pages.string(entry.u64(name)?)?, entry.u64(size)?);
            Some(())
        })?;

        let (name, number) = (offset(13)?, offset(14)?);
        for_each_entry(memory, value(11)?, offset(12)?, name, |entry| {
            tables.constants.insert(pages.string(entry.u64(name)?)?, entry.i32(number)?);
            Some(())
        })?;
        Some(tables)
    }

    pub fn offset(&self, name: &str) -> Result<Offset, Diagnostic> {
        self.offsets.get(name).and_then(|&offset| offset.try_into().ok()).ok_or_else(|| lacks(name))
    }

    /// Returns the address of a static field.
    pub fn address(&self, name: &str) -> Result<u64, Diagnostic> {
        self.addresses.get(name).copied().ok_or_else(|| lacks(name))
    }

    pub fn size(&self, name: &str) -> Result<Offset, Diagnostic> {
        let size = self.sizes.get(name).and_then(|&size| size.try_into().ok());
        size.filter(|&size| size > 0).ok_or_else(|| lacks(name))
    }

    pub fn constant(&self, name: &str) -> Result<i32, Diagnostic> {
        self.constants.get(name).copied().ok_or_else(|| lacks(name))
    }
}

fn lacks(name: &str) -> Diagnostic {
    diagnostic!("this build of HotSpot does not describe `{name}`").fix(super::USE_A_MAP)
}

/// A table ends with an entry that has no name. An entry that `take` cannot read is passed over.
fn for_each_entry(
    memory: &dyn Memory,
    start: u64,
    stride: Offset,
    name: Offset,
    mut take: impl FnMut(Fields) -> Option<()>,
) -> Option<()> {
    const MAX_ENTRIES: u64 = 4096;
    let mut entry = vec![0; Some(stride).filter(|&stride| stride <= 256)?.into()];
    for index in 0..MAX_ENTRIES {
        memory.read(start.wrapping_add(index * u64::from(stride)), &mut entry)?;
        if Fields(&entry).u64(name)? == 0 {
            return Some(());
        }
        take(Fields(&entry));
    }
    None
}
