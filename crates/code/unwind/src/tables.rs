//! An object's unwind tables, and what stands in for them where they have gaps.

use std::sync::OnceLock;

use ferf_elf::{Elf, FileOffset, LinkAddress, Section};
use ferf_gopclntab::GoTable;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    LittleEndian, RegisterRule, UnwindContext, UnwindSection,
};

use crate::rule::{Base, Row, Rule, Saved};
use crate::snapshot::REGISTERS;
use crate::{Arch, Lookup, SFrame};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
/// `Starts` holds each function's start, in order, and the offset of its entry.
type Starts = Vec<(u64, usize)>;

pub struct Tables {
    arch: &'static Arch,
    bases: BaseAddresses,
    eh_frame: Option<Section>,
    /// It holds the linker's index, and ferf's own for a file without one, as static programs are.
    header: Option<Section>,
    starts: OnceLock<Starts>,
    /// It is indexed only for an address that `.eh_frame` lacks, which says more.
    sframe: Option<(Section, OnceLock<SFrame>)>,
    /// It is read only for an address that both of those lack, because it may be compressed or in another file.
    debug_frame: OnceLock<Option<(Section, Starts)>>,
    stubs: Vec<Section>,
    /// It holds functions that are known to start without a table.
    bare_functions: Vec<u64>,
    /// It says where it starts, if it is a program.
    entry: Option<u64>,
}

/// An `Entry` holds what a table says of an address.
struct Entry {
    rule: Rule,
    /// It is true if the address is the last byte of its function.
    is_last: bool,
}

/// This is the memory that reading a table works in, which can be used again.
pub type Context = UnwindContext<usize>;

/// A `Program` is the file that some [`Tables`] are of. The last two methods are called only where those have a gap.
pub trait Program {
    fn elf(&self) -> &Elf;
    fn go_table(&self) -> Option<&GoTable>;

    fn debug_file(&self) -> Option<&Elf>;

    /// Returns the instructions of the function at `offset`.
    fn function_code(&self, offset: FileOffset) -> Option<&[u8]>;
}

/// A `GeneratedCode` is a function that a runtime has generated.
pub struct GeneratedCode<'a> {
    pub arch: &'static Arch,
    pub instructions: &'a [u8],
    /// This is empty if the runtime wrote no table.
    pub eh_frame: &'a [u8],
    /// This is where the table lies, counted from the first instruction.
    pub eh_frame_offset: u64,
}

impl GeneratedCode<'_> {
    /// Returns the rule at `distance` from its start.
    pub fn rule(&self, distance: u64, lookup: Lookup, context: &mut Context) -> Option<Rule> {
        let (arch, exact) = (self.arch, lookup == Lookup::Exact);
        let by_code =
            (arch.by_code)(self.instructions.get(distance as usize + usize::from(!exact)..)?, exact);
        by_code.map(Rule::Row).or_else(|| {
            let bases = BaseAddresses::default().set_eh_frame(self.eh_frame_offset);
            let mut section = EhFrame::new(self.eh_frame, LittleEndian);
            section.set_vendor(arch.vendor);
            section.set_address_size(arch.word_size);
            let function = section.fde_for_address(&bases, distance, EhFrame::cie_from_offset).ok()?;
            convert(arch, &bases, &section, &function, distance, context)
        })
    }
}

impl Tables {
    pub fn new(elf: &Elf) -> Option<Tables> {
        let (arch, header) = (Arch::of_elf(elf)?, elf.unwind_index());
        let mut bases = BaseAddresses::default().set_eh_frame_hdr(header.as_ref().map_or(0, |at| at.address));
        // A file without section headers has only the index's word for where the table is.
        let indexed = || {
            let parsed =
                EhFrameHdr::new(header.as_ref()?, LittleEndian).parse(&bases, arch.word_size).ok()?;
            elf.loaded_from(LinkAddress(parsed.eh_frame_ptr().direct().ok()?))
        };
        let eh_frame = elf.section(".eh_frame").or_else(indexed);
        bases = bases.set_eh_frame(eh_frame.as_ref().map_or(0, |section| section.address));
        let sections = |names: &[&str]| names.iter().filter_map(|name| elf.section(name)).collect::<Vec<_>>();
        let bare_functions: Vec<u64> =
            sections(&[".init", ".fini"]).iter().map(|section| section.address).collect();
        // A library that is no program can have the start of its code as its entry. It has `.init`, which the dynamic
        // linker lacks.
        let is_entry = |&entry: &u64| {
            let code = elf.loaded_from(LinkAddress(entry));
            entry != 0
                && (bare_functions.is_empty() || code.is_some_and(|code| (arch.clears_frame_pointer)(&code)))
        };
        Some(Tables {
            arch,
            bases,
            eh_frame,
            header,
            starts: OnceLock::new(),
            sframe: elf.sframe().map(|section| (section, OnceLock::new())),
            debug_frame: OnceLock::new(),
            stubs: sections(&[".plt", ".plt.sec", ".plt.got", ".iplt"]),
            entry: Some(elf.entry()).filter(is_entry),
            bare_functions,
        })
    }

    /// Returns the rule at a place in the program's code, which is given both as its offset and as its address.
    pub fn rule(
        &self,
        program: &impl Program,
        offset: FileOffset,
        LinkAddress(address): LinkAddress,
        lookup: Lookup,
        context: &mut Context,
    ) -> Rule {
        let (arch, elf, exact) = (self.arch, program.elf(), lookup == Lookup::Exact);
        let (before, code) = elf
            .bytes
            .split_at_checked((offset.0 as usize).saturating_add((!exact).into()))
            .unwrap_or_default();
        if lookup == Lookup::Call {
            let target = (arch.call_distance)(before)
                .and_then(|distance| (before.len() as u64).checked_add_signed(distance));
            return target.map_or(Rule::NotCode, |target| Rule::DirectCall(FileOffset(target)));
        }
        // Go's own table says more than the `.debug_frame` that is made from it.
        let by_go = |table| crate::go::rule(arch, table, (&elf.bytes, offset.0 as usize), address, exact);
        if let Some(rule) = program.go_table().and_then(by_go) {
            let is_other_pointer = lookup == Lookup::Candidate && !(arch.may_end_with_call)(before);
            return if is_other_pointer { Rule::NotCode } else { rule };
        }
        // The table for arm64's signal trampoline, where there is one, leaves out the interrupted function.
        let is_whole =
            |entry: &Entry| !matches!(&entry.rule, Rule::Row(row) if row.signal && row.link != arch.pc);
        let entry = self.by_loaded_table(address, context).filter(is_whole);
        // A fiber's first function returns to the start of a function, so the byte before that is another's or padding.
        if !exact && entry.as_ref().is_none_or(|entry| entry.is_last) {
            let mut starts_outermost_function = || {
                let next = self.by_loaded_table(address.wrapping_add(1), context);
                next.is_some_and(|next| next.rule == Rule::Outermost) && !(arch.may_end_with_call)(before)
            };
            if let Some(rule) =
                (arch.known_start)(code).or_else(|| starts_outermost_function().then_some(Rule::FiberStart))
            {
                return rule;
            }
        }
        let rule = (entry.map(|entry| entry.rule))
            .or_else(|| self.by_section(address, exact).map(Rule::Row))
            .or_else(|| self.by_debug_frame(address, context, elf, || program.debug_file()))
            .or_else(|| self.starts_program(address, context).then_some(Rule::Outermost))
            .or_else(|| (arch.by_code)(code, exact).map(Rule::Row))
            .or_else(|| arch.by_function.filter(|_| exact)?(program.function_code(offset)?).map(Rule::Row))
            .unwrap_or(Rule::FramePointer);
        let is_signal_return = matches!(&rule, Rule::Row(row) if row.signal);
        let is_other_pointer =
            lookup == Lookup::Candidate && !is_signal_return && !(arch.may_end_with_call)(before);
        if is_other_pointer { Rule::NotCode } else { rule }
    }

    /// Returns the canonical frame address, where that is a register and an offset.
    pub fn frame_address<'a>(
        &self,
        address: u64,
        elf: &Elf,
        debug_file: impl FnOnce() -> Option<&'a Elf>,
    ) -> Option<(u16, i64)> {
        let context = &mut UnwindContext::new();
        match self
            .by_loaded_table(address, context)
            .map(|entry| entry.rule)
            .or_else(|| self.by_debug_frame(address, context, elf, debug_file))?
        {
            Rule::Row(Row { base: Base::Register(register, offset), .. }) => Some((register.into(), offset)),
            _ => None,
        }
    }

    fn by_loaded_table(&self, address: u64, context: &mut Context) -> Option<Entry> {
        self.by_eh_frame(address, context).or_else(|| self.by_sframe(address))
    }

    fn by_sframe(&self, address: u64) -> Option<Entry> {
        // A stub's instructions are surer: version 1 does not state the size of the block that its rows repeat over.
        let (section, index) = self.sframe.as_ref().filter(|_| self.stubs_at(address).is_none())?;
        let index = index.get_or_init(|| SFrame::new(section, section.address));
        Some(Entry { is_last: index.is_last(self.arch, address)?, rule: index.rule(section, address)? })
    }

    fn stubs_at(&self, address: u64) -> Option<&Section> {
        self.stubs.iter().find(|stubs| address.wrapping_sub(stubs.address) < stubs.len() as u64)
    }

    fn by_eh_frame(&self, address: u64, context: &mut Context) -> Option<Entry> {
        let (section, function) = self.eh_frame_entry(address)?;
        let rule = convert(self.arch, &self.bases, &section, &function, address, context)?;
        Some(Entry { rule, is_last: !function.contains(address.wrapping_add(1)) })
    }

    /// Returns the addresses of the function that `.eh_frame` has at an address. A part that the compiler has moved away
    /// from its function counts as one of its own.
    pub fn function_at(&self, LinkAddress(address): LinkAddress) -> Option<std::ops::Range<u64>> {
        let (_, function) = self.eh_frame_entry(address)?;
        Some(function.initial_address()..function.end_address())
    }

    fn eh_frame_entry(
        &self,
        address: u64,
    ) -> Option<(EhFrame<Reader<'_>>, FrameDescriptionEntry<Reader<'_>>)> {
        let mut section = EhFrame::new(self.eh_frame.as_ref()?, LittleEndian);
        section.set_vendor(self.arch.vendor);
        section.set_address_size(self.arch.word_size);
        let header = self
            .header
            .as_ref()
            .and_then(|at| EhFrameHdr::new(at, LittleEndian).parse(&self.bases, self.arch.word_size).ok());
        let function = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => {
                table.fde_for_address(&section, &self.bases, address, EhFrame::cie_from_offset).ok()?
            }
            None => self.find(&section, self.starts.get_or_init(|| self.index(&section)), address)?,
        };
        Some((section, function))
    }

    pub(crate) fn by_debug_frame<'a>(
        &self,
        address: u64,
        context: &mut Context,
        elf: &Elf,
        debug_file: impl FnOnce() -> Option<&'a Elf>,
    ) -> Option<Rule> {
        fn parse<'a>(bytes: &'a [u8], arch: &Arch) -> DebugFrame<Reader<'a>> {
            let mut section = DebugFrame::new(bytes, LittleEndian);
            section.set_vendor(arch.vendor);
            section.set_address_size(arch.word_size);
            section
        }
        let load = || {
            let bytes = elf.section(".debug_frame").or_else(|| debug_file()?.section(".debug_frame"))?;
            let starts = self.index(&parse(&bytes, self.arch));
            Some((bytes, starts))
        };
        let (bytes, starts) = self.debug_frame.get_or_init(load).as_ref()?;
        let section = parse(bytes, self.arch);
        convert(self.arch, &self.bases, &section, &self.find(&section, starts, address)?, address, context)
    }

    fn by_section(&self, address: u64, exact: bool) -> Option<Row> {
        if exact && self.bare_functions.contains(&address) {
            return Some((self.arch.at_entry)());
        }
        let stubs = self.stubs_at(address)?;
        (self.arch.in_plt)(stubs, (address - stubs.address) as usize)
    }

    /// The dynamic linker and musl's programs start with a few instructions that have no table. They end where a table
    /// begins.
    fn starts_program(&self, address: u64, context: &mut Context) -> bool {
        const LONGEST: u64 = 128;
        self.entry.is_some_and(|entry| {
            address.wrapping_sub(entry) < LONGEST
                && (entry..address).all(|before| self.by_loaded_table(before, context).is_none())
        })
    }

    fn index<'a, S: UnwindSection<Reader<'a>>>(&self, section: &S) -> Starts {
        let (mut entries, mut starts) = (section.entries(&self.bases), Starts::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(S::cie_from_offset)
                // The linker leaves the entries of the functions that it dropped, at address zero.
                && function.initial_address() != 0
            {
                starts.push((function.initial_address(), function.offset()));
            }
        }
        starts.sort_unstable();
        starts
    }

    fn find<'a, S: UnwindSection<Reader<'a>>>(
        &self,
        section: &S,
        starts: &Starts,
        address: u64,
    ) -> Option<FrameDescriptionEntry<Reader<'a>>> {
        let &(_, offset) = starts[..starts.partition_point(|&(start, _)| start <= address)].last()?;
        let function = section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()?;
        function.contains(address).then_some(function)
    }
}

fn convert<'a, S: UnwindSection<Reader<'a>>>(
    arch: &Arch,
    bases: &BaseAddresses,
    section: &S,
    function: &FrameDescriptionEntry<Reader<'a>>,
    address: u64,
    context: &mut Context,
) -> Option<Rule> {
    let row = function.unwind_info_for_address(section, bases, context, address).ok()?;
    let number =
        |register: &gimli::Register| (usize::from(register.0) < REGISTERS).then_some(register.0 as u8);
    let code =
        |expression: &gimli::UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
    let link = function.cie().return_address_register();
    if row.register(link) == Some(RegisterRule::Undefined) {
        return Some(Rule::Outermost);
    }
    let base = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => Base::Register(number(register)?, *offset),
        CfaRule::Expression(expression) => Base::Expression(code(expression)?),
    };
    let saved = row.registers().filter_map(|(register, rule)| {
        let saved = match rule {
            RegisterRule::SameValue => return None,
            RegisterRule::Offset(offset) => Some(Saved::At(*offset)),
            RegisterRule::ValOffset(offset) => Some(Saved::Is(*offset)),
            RegisterRule::Register(other) => number(other).map(Saved::In),
            RegisterRule::Expression(expression) => code(expression).map(Saved::AtExpression),
            RegisterRule::ValExpression(expression) => code(expression).map(Saved::IsExpression),
            _ => None,
        };
        Some((number(register).filter(|&number| number <= arch.pc)?, saved.unwrap_or(Saved::Lost)))
    });
    let (saved, link, signal) = (saved.collect(), number(&link)?, function.is_signal_trampoline());
    Some(Rule::Row(Row { base, saved, link, signal }))
}

#[cfg(test)]
mod tests {
    use ferf_testkit::Scratch;

    use super::*;

    /// Returns the parts of a rule that SFrame has.
    fn essence(arch: &Arch, rule: Rule) -> Option<(Base, Vec<(u8, Saved)>)> {
        let Rule::Row(row) = rule else { return None };
        let mut saved = row.saved.into_vec();
        saved.retain(|(register, _)| [arch.fp, arch.link].contains(register));
        saved.sort_by_key(|&(register, _)| register);
        Some((row.base, saved))
    }

    #[test]
    fn sframe_says_what_eh_frame_says_at_every_address() {
        let scratch = Scratch::new("ferf");
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/../../dev/testkit/programs");
        for compiler in [
            "gcc -O2",
            "gcc -O0",
            "gcc -O2 -fuse-ld=lld",
            "aarch64-linux-gnu-gcc -O2 -mbranch-protection=standard",
            "aarch64-linux-gnu-gcc -O2 -fomit-frame-pointer",
        ] {
            // With a second input, a linker that does not merge them makes a section of two tables.
            scratch.ok(&format!(
                "echo 'int second(int (*f)(void)) {{ return f() + 1; }}' > second.c
                 {compiler} -w -Wa,--gsframe second.c {programs}/stacks.c -o program"
            ));
            let elf = Elf::open(&scratch.path("program")).unwrap();
            let (tables, section) = (Tables::new(&elf).unwrap(), elf.sframe().unwrap());
            let (context, mut compared) = (&mut UnwindContext::new(), 0);
            for address in SFrame::new(&section, section.address).functions().flatten() {
                let Some(found) = tables.by_sframe(address) else {
                    assert!(tables.stubs_at(address).is_some(), "{compiler}: {address:#x}");
                    continue;
                };
                let expected = tables.by_eh_frame(address, context).unwrap();
                assert_eq!(found.is_last, expected.is_last, "{compiler}: {address:#x}");
                let [found, expected] = [found, expected].map(|entry| essence(tables.arch, entry.rule));
                assert_eq!(found, expected, "{compiler}: {address:#x}");
                compared += 1;
            }
            assert!(compared > 1000, "{compiler}: {compared}");
        }
    }
}
