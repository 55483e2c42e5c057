//! Go's `.gopclntab`: the names, source lines, inlined calls and frame sizes of a program's Go functions.
//!
//! Go's runtime needs this table for its own tracebacks, so stripping keeps it. The caller asks [`GoTable::of`] about any ELF
//! file, and then for the [`Function`] at an address. Everything is decoded on demand, from the mapped file.
//!
//! The layouts of Go 1.18 and of Go 1.20 and later are known, for 64-bit programs with the low bytes first.

#![forbid(unsafe_code)]

mod function;
mod module;
mod table;
#[cfg(test)]
mod tests;
mod values;

use ferf_elf::Elf;
pub use function::{Function, Position, Scope};
pub use table::GoTable;

/// Asks all that can be asked about some functions of an ELF file, for tests that damage one. Returns how many answers
/// there were.
pub fn read_everything(file: &[u8]) -> usize {
    let Some(Ok(Some(table))) = Elf::new(file.to_vec().into()).map(|elf| GoTable::of(&elf)) else { return 0 };
    let answers = |function: Function| {
        let middle = function.entry.midpoint(function.end());
        let at = |address| {
            let found = table.function_at(address)?;
            Some(found.scopes(address).len() + usize::from(found.frame_size(address).is_some()))
        };
        let known: usize = [function.entry, middle, function.end()].into_iter().filter_map(at).sum();
        known
            + function.lines().count()
            + usize::from(function.is_outermost() || function.writes_stack_pointer())
    };
    table.symbols(&[ferf_elf::Segment::shifted(0, 0)]).len()
        + table.functions().take(64).map(answers).sum::<usize>()
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
