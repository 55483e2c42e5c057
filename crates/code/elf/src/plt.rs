//! PLT stubs, named by what they jump to.
//!
//! Stubs have no symbols. Counting them off against the relocations, as perf does, fails when the linker
//! orders the two differently or adds a second table. Each stub loads one slot of the GOT, and that slot's
//! relocation names the function.

use foldhash::HashMap;
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, Sym};
use object::{Endianness, SymbolIndex, elf};

use crate::headers::Headers;
use crate::{Claim, LinkAddress, Names, Symbol};

enum Target<'a> {
    Named(&'a [u8]),
    /// The target is chosen at load time by the resolver at this address.
    Indirect(u64),
}

/// A `Slot` says what the loader puts in an entry of the GOT.
pub enum Slot {
    Named(Box<[u8]>),
    Own(LinkAddress),
}

/// It is indexed by the entry's address.
pub type Slots = HashMap<u64, Slot>;

impl<'a, E: FileHeader<Endian = Endianness>> Headers<'a, E> {
    pub(crate) fn slots(&self) -> Slots {
        let tables = [&b".got"[..], b".got.plt"].map(|name| self.sections.section_by_name(self.endian, name));
        let entries = tables.into_iter().flatten().flat_map(|(_, table)| {
            let start: u64 = table.sh_addr(self.endian).into();
            let size = table.data(self.endian, self.data).unwrap_or_default().len() as u64;
            (start..start.saturating_add(size)).step_by(size_of::<E::Word>())
        });
        let mut targets: HashMap<u64, Option<Target>> = entries.map(|entry| (entry, None)).collect();
        self.sections.iter().for_each(|section| _ = self.read_relocations(section, &mut targets));
        let slot = |target| match target {
            Target::Named(name) => Slot::Named(name.into()),
            Target::Indirect(address) => Slot::Own(LinkAddress(address)),
        };
        targets.into_iter().filter_map(|(entry, target)| Some((entry, slot(target?)))).collect()
    }

    pub(crate) fn read_stubs(&self, source: u8, names: &mut Names, out: &mut Vec<Symbol>) {
        let stubs = self.stubs();
        let mut targets: HashMap<u64, Option<Target>> = stubs.iter().map(|stub| (stub.slot, None)).collect();
        if !targets.is_empty() {
            self.sections.iter().for_each(|section| _ = self.read_relocations(section, &mut targets));
        }
        let mut add = |start, size, name| {
            let start = LinkAddress(start);
            out.push(Symbol { start, size, name, source, claim: Claim::Stub, open_ended: false });
        };
        if let Some((start, size)) = self.lazy_binding_code(&stubs, &targets) {
            add(start, size, names.add(&[b".plt"]));
        }
        let mut indirect = None;
        for Stub { start, size, slot } in stubs {
            let name = match targets.get(&slot) {
                Some(Some(Target::Named(name))) => names.add(&[name, b"@plt"]),
                Some(Some(Target::Indirect(resolver))) => {
                    match indirect.get_or_insert_with(|| self.indirect_functions()).get(resolver) {
                        Some(name) => names.add(&[name, b"@plt"]),
                        None => names.add(&[format!("*ABS*+{resolver:#x}@plt").as_bytes()]),
                    }
                }
                _ => continue,
            };
            add(start, size, name);
        }
    }

    /// Returns the address and size of what comes before the first stub of `.plt`: the code that calls the loader's
    /// resolver. It goes by the section's name, as in perf.
    fn lazy_binding_code(
        &self,
        stubs: &[Stub],
        targets: &HashMap<u64, Option<Target>>,
    ) -> Option<(u64, u32)> {
        let (_, section) = self.sections.section_by_name(self.endian, b".plt")?;
        let start: u64 = section.sh_addr(self.endian).into();
        let size = section.data(self.endian, self.data).ok()?.len() as u64;
        // That code can look like a stub, but no relocation fills the slot that it jumps through.
        let is_named = |stub: &&Stub| targets.get(&stub.slot).is_some_and(Option::is_some);
        let offsets = stubs.iter().filter(is_named).filter_map(|stub| stub.start.checked_sub(start));
        Some((start, u32::try_from(offsets.fold(size, u64::min)).ok().filter(|&size| size > 0)?))
    }

    /// Returns the function that each resolver stands for, under its plainest name.
    fn indirect_functions(&self) -> HashMap<u64, &'a [u8]> {
        let mut functions = Vec::new();
        for table in [elf::SHT_DYNSYM, elf::SHT_SYMTAB]
            .map(|kind| self.sections.symbols(self.endian, self.data, kind).unwrap_or_default())
        {
            let indirect = table.iter().filter(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC);
            functions.extend(
                indirect.filter_map(|symbol| Some((symbol, table.symbol_name(self.endian, symbol).ok()?))),
            );
        }
        functions.sort_by_key(|(symbol, name)| (!name.starts_with(b"_"), symbol.st_bind() != elf::STB_WEAK));
        functions.into_iter().map(|(symbol, name)| (symbol.st_value(self.endian).into(), name)).collect()
    }

    fn stubs(&self) -> Vec<Stub> {
        let named =
            |name: &[u8]| self.sections.section_by_name(self.endian, name).map(|(_, section)| section);
        // In 32-bit x86 code, mold counts slots from `.got`. Its first entry starts with `endbr32; push %ecx`.
        let plt = named(b".plt").and_then(|plt| plt.data(self.endian, self.data).ok()).unwrap_or_default();
        let got = named(b".got.plt").filter(|_| !plt.starts_with(b"\xf3\x0f\x1e\xfb\x51")).or(named(b".got"));
        let got = got.map_or(0, |got| got.sh_addr(self.endian).into());
        let machine = self.header.e_machine(self.endian);
        let mut stubs = Vec::new();
        for section in [&b".plt"[..], b".plt.sec", b".plt.got", b".iplt"].into_iter().filter_map(named) {
            let code = section.data(self.endian, self.data).unwrap_or_default();
            let address: u64 = section.sh_addr(self.endian).into();
            if machine == elf::EM_AARCH64 {
                stubs.extend(aarch64_stubs(code, address));
            } else if matches!(machine, elf::EM_X86_64 | elf::EM_386) {
                // A stub that is only a jump and two bytes of padding takes eight bytes.
                let size =
                    if code.starts_with(&[0xff]) && code.get(6..8) == Some(&[0x66, 0x90]) { 8 } else { 16 };
                stubs.extend(code.chunks_exact(size).enumerate().filter_map(|(index, code)| {
                    let start = address.wrapping_add((index * size) as u64);
                    let slot = x86_slot(code, (machine == elf::EM_X86_64).then_some(start), got)?;
                    Some(Stub { start, size: size as u32, slot })
                }));
            }
        }
        stubs
    }

    fn read_relocations(
        &self,
        section: &E::SectionHeader,
        targets: &mut HashMap<u64, Option<Target<'a>>>,
    ) -> Option<()> {
        let (endian, data) = (self.endian, self.data);
        let with_addends = section.rela(endian, data).ok()?.map_or(&[][..], |(entries, _)| entries);
        let without = section.rel(endian, data).ok()?.map_or(&[][..], |(entries, _)| entries);
        if with_addends.is_empty() && without.is_empty() {
            return None;
        }
        let symbols =
            self.sections.symbol_table_by_index(endian, data, section.link(endian)).unwrap_or_default();
        let with_addends = with_addends
            .iter()
            .map(|r| (r.r_offset(endian), r.r_sym(endian, false), r.r_addend(endian).into()));
        for (slot, symbol, addend) in
            with_addends.chain(without.iter().map(|r| (r.r_offset(endian), r.r_sym(endian), 0)))
        {
            if let Some(target) = targets.get_mut(&slot.into()) {
                let name = symbols
                    .symbol(SymbolIndex(symbol as usize))
                    .and_then(|symbol| symbols.symbol_name(endian, symbol));
                *target = Some(name.map_or(Target::Indirect(addend as u64), Target::Named));
            }
        }
        Some(())
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Stub {
    start: u64,
    size: u32,
    /// It is the address of the GOT entry that it jumps through.
    slot: u64,
}

/// Returns the operand of the stub's indirect jump. `start` is given on x86-64, where the operand is relative.
fn x86_slot(stub: &[u8], start: Option<u64>, got: u64) -> Option<u64> {
    let mut rest = stub.strip_prefix(b"\xf3\x0f\x1e").and_then(|endbr| endbr.get(1..)).unwrap_or(stub);
    if rest.starts_with(b"\x41\xbb") {
        // mold loads the stub's index into r11 first.
        rest = rest.get(6..)?;
    } else if start.is_none() && rest.starts_with(b"\xb9") {
        // In 32-bit code, it uses ecx for that.
        rest = rest.get(5..)?;
    }
    let (&[opcode, mode, a, b, c, d], after) =
        rest.strip_prefix(b"\xf2").unwrap_or(rest).split_first_chunk()?;
    let operand = i32::from_le_bytes([a, b, c, d]);
    match (opcode, mode, start) {
        (0xff, 0x25, Some(start)) => {
            Some(start.wrapping_add((stub.len() - after.len()) as u64).wrapping_add_signed(operand.into()))
        }
        (0xff, 0x25, None) => Some((operand as u32).into()),
        (0xff, 0xa3, None) => Some(got.wrapping_add_signed(operand.into())),
        _ => None,
    }
}

/// Each stub is `adrp x16, PAGE; ldr x17, [x16, OFFSET]`, perhaps after `bti c`, up to its `br x17`.
fn aarch64_stubs(code: &[u8], address: u64) -> Vec<Stub> {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    let words: Vec<u32> = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let stub_at = |index: usize| {
        let (adrp, load) = (words[index], *words.get(index + 1)?);
        if adrp & 0x9f00_001f != 0x9000_0010 || load & 0xffc0_03ff != 0xf940_0211 {
            return None;
        }
        let pages = ((adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3) as i32;
        let here = address.wrapping_add(4 * index as u64);
        let page = (here & !0xfff).wrapping_add_signed(i64::from(pages << 11 >> 11) << 12);
        let before = u32::from(index > 0 && words[index - 1] == BTI_C);
        let len = words[index..].iter().take(6).position(|&word| word == BR_X17)? as u32 + 1;
        let slot = page.wrapping_add(u64::from(load >> 10 & 0xfff) * 8);
        Some(Stub { start: here - u64::from(4 * before), size: 4 * (before + len), slot })
    };
    (0..words.len()).filter_map(stub_at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm64_stub_names_the_slot_that_it_loads() {
        // adrp x16, 0x20000; ldr x17, [x16, #8]; add x16, x16, #8; br x17
        let code = [0x9000_0110u32, 0xf940_0611, 0x9100_2210, 0xd61f_0220].map(u32::to_le_bytes);
        assert_eq!(
            aarch64_stubs(code.as_flattened(), 0x600),
            [Stub { start: 0x600, size: 16, slot: 0x20008 }]
        );
    }
}
