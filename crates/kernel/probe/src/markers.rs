//! Statically defined markers, as `<sys/sdt.h>` leaves them in a program's notes.

use std::path::PathBuf;
use std::sync::Arc;

use ferf_abi::{BuildId, until_nul};
use ferf_symbols::{Binary, Search};
use gimli::{Endianity, RunTimeEndian};

use crate::fetch::{Address, Base, Field};
use crate::registers::Processor;

pub struct Marker {
    /// It has `sdt_` before it.
    pub provider: String,
    pub name: String,
    pub(crate) address: u64,
    /// It is the counter that the program tests before it works out the arguments.
    pub(crate) semaphore: Option<u64>,
    /// It holds the assembler's operands, each after its size and an `@`.
    operands: String,
}

pub(crate) fn markers(binary: &Binary) -> Vec<Marker> {
    let endian = if binary.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let (mut rest, size) =
        (binary.section(".note.stapsdt").map_or(&[][..], |(_, bytes)| bytes), binary.address_size());
    let base = binary.section(".stapsdt.base").map(|(address, _)| address);
    let mut next = || {
        let [name, body] =
            [0, 4].map(|at| Some((endian.read_u32(rest.get(at..at + 4)?) as usize).next_multiple_of(4)));
        let note;
        (note, rest) = rest.get(12 + name?..)?.split_at_checked(body?)?;
        let (numbers, texts) = note.split_at_checked(3 * size)?;
        let [address, linked, semaphore] =
            [0, 1, 2].map(|index| endian.clone().read_uint(&numbers[index * size..][..size]));
        // Prelinking moves the program and leaves the notes as they are.
        let moved = base.map_or(0, |base| base.wrapping_sub(linked));
        let mut texts = texts
            .split_inclusive(|&byte| byte == 0)
            .map(|text| String::from_utf8_lossy(until_nul(text)).into_owned());
        Some(Marker {
            provider: format!("sdt_{}", texts.next()?),
            name: texts.next()?,
            address: address.wrapping_add(moved),
            semaphore: (semaphore != 0).then(|| semaphore.wrapping_add(moved)),
            operands: texts.next().unwrap_or_default(),
        })
    };
    std::iter::from_fn(&mut next).filter(|marker| binary.is_code(marker.address)).collect()
}

/// Returns the markers of each program in the build-id cache, with the path that it had.
pub fn cached_markers(search: &Arc<Search>) -> Vec<(PathBuf, BuildId, Vec<Marker>)> {
    let Some(cache) = &search.cache else { return Vec::new() };
    let read = |entry| {
        let markers = markers(&Binary::open(search, &cache.program(&entry)).ok()?);
        (!markers.is_empty()).then(|| (entry.path(), entry.id, markers))
    };
    cache.entries().unwrap_or_default().into_iter().filter_map(read).collect()
}

fn signed(text: &str) -> Option<i64> {
    let size = crate::words::number(text.strip_prefix(['-', '+']).unwrap_or(text))? as i64;
    Some(if text.starts_with('-') { size.wrapping_neg() } else { size })
}

/// `global` gives the address of a variable by its name.
fn fetch(operand: &str, processor: Processor, global: &dyn Fn(&str) -> Option<Address>) -> Option<String> {
    let relative = |register: &str, offset: &str| {
        let offset = if offset.is_empty() { 0 } else { signed(offset)? };
        Some(Address { base: Base::Fetched(processor.register_named(register)?), offset }.load(false))
    };
    if let Some(inner) = operand.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let (register, offset) = inner.split_once(',').unwrap_or((inner, ""));
        return relative(register, offset.trim_start_matches('#'));
    }
    match operand.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        Some((sum, "%rip")) => {
            let (numbers, names): (Vec<&str>, Vec<&str>) =
                sum.split('+').partition(|term| signed(term).is_some());
            let [name] = names[..] else { return None };
            Some(numbers.into_iter().filter_map(signed).fold(global(name)?, Address::moved).load(false))
        }
        Some((offset, register)) => relative(register, offset),
        None => {
            let immediate =
                if processor == Processor::X86_64 { operand.strip_prefix('$') } else { Some(operand) };
            processor.register_named(operand).or_else(|| Some(format!("\\{}", signed(immediate?)?)))
        }
    }
}

impl Marker {
    /// Returns each argument, or else its name and the operand that a probe cannot read.
    pub(crate) fn fields(
        &self,
        processor: Option<Processor>,
        global: &dyn Fn(&str) -> Option<Address>,
    ) -> Vec<Result<Field, (String, String)>> {
        let field = |(operand, number): (&str, usize)| {
            let (name, (size, place)) =
                (format!("arg{number}"), operand.split_once('@').unwrap_or(("8", operand)));
            let Some(fetch) = processor.and_then(|processor| fetch(place, processor, global)) else {
                return Err((name, operand.to_owned()));
            };
            let bytes = size.trim_end_matches('f').parse::<i8>().unwrap_or(8);
            let kind =
                format!("{}{}", if bytes < 0 { 's' } else { 'u' }, bytes.unsigned_abs().clamp(1, 8) * 8);
            Ok(Field { name: Some(name), fetch, kind: Some(kind) })
        };
        self.operands.replace(", ", ",").split_whitespace().zip(1..).map(field).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_become_fetches_and_an_indexed_one_is_given_back() {
        let read = |processor, operands: &str| {
            let marker = Marker {
                provider: String::new(),
                name: String::new(),
                address: 0,
                semaphore: None,
                operands: operands.to_owned(),
            };
            let global = |name: &str| (name == "total").then_some(Address { base: Base::File, offset: 0x40 });
            let fields = marker.fields(Some(processor), &global).into_iter();
            fields
                .map(|field| field.map_or_else(|(name, _)| name, |field| field.to_string()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(
            read(Processor::X86_64, "-4@%eax 8@-0x10(%rbp) 1@(%r9) -4@$-5 4@8+total(%rip) 8@(%rax,%rdx,8)"),
            "arg1=%ax:s32 arg2=-16(%bp):u64 arg3=+0(%r9):u8 arg4=\\-5:s32 arg5=@+0x48:u32 arg6"
        );
        assert_eq!(
            read(Processor::Aarch64, "-4@x1 8@[sp, 12] 2@[x0] -4@7"),
            "arg1=%x1:s32 arg2=+12(%sp):u64 arg3=+0(%x0):u16 arg4=\\7:s32"
        );
    }
}
