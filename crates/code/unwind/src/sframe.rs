//! `.sframe`, versions 1 to 3: a table that has only each address's frame, return address and frame pointer.

use std::ops::Range;

use ferf_abi::{Cursor, Endian};

use crate::rule::{Base, Row, Rule, Saved};
use crate::{Arch, Framing, aarch64, x86_64};

const MAGIC: u16 = 0xdee2;
/// These are the header's flags.
const SORTED: u8 = 1;
const START_IS_FROM_FIELD: u8 = 4;
/// These are the bits of a function's info byte.
const REPEATS: u8 = 0x10;
const SIGNAL_FRAME: u8 = 0x80;
/// These are the types of function in version 3.
const DEFAULT: u8 = 0;
const FLEXIBLE: u8 = 1;

/// An `SFrame` is an index of a section. The caller keeps the bytes, and gives them again for each lookup.
pub struct SFrame {
    /// GNU ld merges its inputs into one table. Other linkers put them one after another.
    headers: Vec<Header>,
    /// They are sorted by address.
    functions: Vec<Function>,
}

struct Header {
    version: u8,
    arch: &'static Arch,
    /// It holds the registers that a function must keep for its caller, and of which this format says nothing.
    untracked: &'static [u8],
    /// It says where these are from the frame address, if that is the same in every function.
    fixed_fp: Option<i64>,
    fixed_link: Option<i64>,
    /// It says where the rows are in the section.
    rows: Range<usize>,
}

struct Function {
    start: u64,
    size: u32,
    header: u32,
    /// It says where the rest of its descriptor is in the section.
    rest: usize,
}

/// An `Encoding` says how a function's rows are encoded.
struct Encoding {
    count: u32,
    info: u8,
    kind: u8,
    /// It is the size of the code that repeats, as the stubs of a PLT do.
    block: u8,
}

fn cursor(bytes: &[u8], at: usize) -> Option<Cursor<'_>> {
    Some(Cursor::new(
        bytes.get(at..)?,
        if Endian::Native.is_big() { Endian::Swapped } else { Endian::Native },
    ))
}

/// Returns an unsigned number of `1 << width` bytes, and the same bits as a signed one.
fn number(c: &mut Cursor, width: u8) -> Option<(u32, i32)> {
    match width {
        0 => c.u8().map(|bits| (bits.into(), (bits as i8).into())).ok(),
        1 => c.u16().map(|bits| (bits.into(), (bits as i16).into())).ok(),
        2 => c.u32().map(|bits| (bits, bits as i32)).ok(),
        _ => None,
    }
}

impl SFrame {
    /// Indexes a section that is linked at `address`, as far as it is whole and of a known version.
    pub fn new(section: &[u8], address: u64) -> SFrame {
        let (mut index, mut at) = (SFrame { headers: Vec::new(), functions: Vec::new() }, 0);
        while let Some(end) = index.add_table(section, at, address) {
            at = end + section[end..].iter().take_while(|&&byte| byte == 0).count();
        }
        index.functions.sort_unstable_by_key(|function| function.start);
        index
    }

    /// Returns where the table that starts at `at` ends.
    fn add_table(&mut self, section: &[u8], at: usize, address: u64) -> Option<usize> {
        const HEADER_SIZE: usize = 28;
        let mut c = cursor(section, at)?;
        c.u16().ok().filter(|&magic| magic == MAGIC)?;
        let [version, flags, abi, fixed_fp, fixed_link, extra] = *c.bytes(6).ok()?.first_chunk()?;
        let (arch, untracked): (_, &[u8]) = match abi {
            2 => (&aarch64::ARCH, &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28]),
            3 => (&x86_64::ARCH, &[3, 12, 13, 14, 15]),
            _ => return None,
        };
        let stride = *[17, 20, 16].get(usize::from(version).checked_sub(1)?)?;
        let mut word = || c.u32().ok().map(|word| word as usize);
        let [count, _row_count, rows_len, descriptors, rows] = [word()?, word()?, word()?, word()?, word()?];
        let span = |offset: usize, len: usize| {
            let start = (at + HEADER_SIZE + usize::from(extra)).checked_add(offset)?;
            Some(start..start.checked_add(len).filter(|&end| end <= section.len())?)
        };
        let (descriptors, rows) = (span(descriptors, count.checked_mul(stride)?)?, span(rows, rows_len)?);
        // An assembler always counts from the field. Before the flag for that, GNU ld changed it while it sorted.
        let is_from_field = flags & START_IS_FROM_FIELD != 0 || flags & SORTED == 0;
        let fixed = |offset: u8| (offset != 0).then_some((offset as i8).into());
        let (header, end) = (self.headers.len() as u32, descriptors.end.max(rows.end));
        let (fixed_fp, fixed_link) = (fixed(fixed_fp), fixed(fixed_link));
        self.headers.push(Header { version, arch, untracked, fixed_fp, fixed_link, rows });
        for field in descriptors.step_by(stride) {
            let mut c = cursor(section, field)?;
            let distance = if version < 3 { c.i32().ok()?.into() } else { c.u64().ok()? as i64 };
            let origin = address.wrapping_add(if is_from_field { field } else { at } as u64);
            let (start, size) = (origin.wrapping_add_signed(distance), c.u32().ok()?);
            // A linker leaves the entries of the functions that it dropped, at address zero.
            if size > 0 && start != 0 {
                self.functions.push(Function { start, size, header, rest: section.len() - c.rest().len() });
            }
        }
        Some(end)
    }

    /// Returns the addresses of each function.
    pub fn functions(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions
            .iter()
            .map(|function| function.start..function.start.saturating_add(function.size.into()))
    }

    /// Returns what a chain of frame pointers makes of the function at an address.
    pub fn framing(&self, section: &[u8], address: u64) -> Framing {
        match (self.rule(section, address), self.function(address)) {
            (Some(Rule::Row(row)), Some(function)) => {
                row.framing(self.headers[function.header as usize].arch)
            }
            (Some(Rule::Outermost), _) => Framing::Outermost,
            _ => Framing::Unknown,
        }
    }

    fn function(&self, address: u64) -> Option<&Function> {
        let last =
            self.functions[..self.functions.partition_point(|function| function.start <= address)].last();
        last.filter(|function| address - function.start < function.size.into())
    }

    /// Returns whether this is the last byte of a function that is for `arch`, or `None` if it is in no such function.
    pub(crate) fn is_last(&self, arch: &Arch, address: u64) -> Option<bool> {
        let function = self.function(address)?;
        let is_last = address - function.start + 1 == u64::from(function.size);
        std::ptr::eq(self.headers[function.header as usize].arch, arch).then_some(is_last)
    }

    pub(crate) fn rule(&self, section: &[u8], address: u64) -> Option<Rule> {
        let function = self.function(address)?;
        let header = &self.headers[function.header as usize];
        let mut rest = cursor(section, function.rest)?;
        let mut rows = cursor(section.get(header.rows.clone())?, rest.u32().ok()? as usize)?;
        let encoding = if header.version < 3 {
            let (count, info) = (rest.u32().ok()?, rest.u8().ok()? & !SIGNAL_FRAME);
            Encoding {
                count,
                info,
                kind: DEFAULT,
                block: if header.version == 1 { 16 } else { rest.u8().ok()? },
            }
        } else {
            let (count, [info, kind, block]) = (rows.u16().ok()?.into(), *rows.bytes(3).ok()?.first_chunk()?);
            Encoding { count, info, kind: kind & 0x1f, block }
        };
        // A signal's frame holds every register, so it is better known by its instructions.
        if encoding.info & SIGNAL_FRAME != 0 || encoding.kind > FLEXIBLE {
            return None;
        }
        if encoding.count == 0 {
            return (header.version == 3 && encoding.kind == DEFAULT).then_some(Rule::Outermost);
        }
        let mut distance = address - function.start;
        if encoding.info & REPEATS != 0 {
            distance = distance.checked_rem(encoding.block.into())?;
        }
        let mut found = None;
        for _ in 0..encoding.count {
            if u64::from(number(&mut rows, encoding.info & 0xf)?.0) > distance {
                break;
            }
            let info = rows.u8().ok()?;
            found = Some((info, rows.bytes(u64::from(info >> 1 & 0xf) << (info >> 5 & 3)).ok()?));
        }
        let (info, words) = found.filter(|(info, _)| info >> 5 & 3 != 3)?;
        if words.is_empty() {
            return Some(Rule::Outermost);
        }
        let mut words = cursor(words, 0)?;
        let words = std::iter::from_fn(|| number(&mut words, info >> 5 & 3));
        let row = match encoding.kind {
            DEFAULT => header.default_row(info & 1 != 0, words.map(|(_, offset)| offset.into())),
            _ => header.flexible_row(words),
        };
        row.map(Rule::Row)
    }
}

/// Returns DWARF's expression for a register plus an offset.
fn sum(register: u8, offset: i32) -> Vec<u8> {
    let start = [gimli::DW_OP_bregx.0, register, 0, gimli::DW_OP_const4s.0];
    [&start[..], &offset.to_le_bytes(), &[gimli::DW_OP_plus.0]].concat()
}

impl Header {
    fn row(&self, base: Base, link: Option<Saved>, fp: Option<Saved>) -> Row {
        let tracked = [(self.arch.link, link, self.fixed_link), (self.arch.fp, fp, self.fixed_fp)];
        let tracked = tracked
            .into_iter()
            .filter_map(|(register, saved, fixed)| Some((register, saved.or(fixed.map(Saved::At))?)));
        // A caller whose frame is based on one of these must not be given this function's value.
        let lost = self.untracked.iter().map(|&register| (register, Saved::Lost));
        Row { base, saved: tracked.chain(lost).collect(), link: self.arch.link, signal: false }
    }

    /// The offsets are those of the frame address, of the return address unless that is fixed, and of the frame pointer.
    fn default_row(&self, is_from_sp: bool, mut offsets: impl Iterator<Item = i64>) -> Option<Row> {
        let base = Base::Register(if is_from_sp { self.arch.sp } else { self.arch.fp }, offsets.next()?);
        // Zero only fills the place of a return address that is still in its register.
        let link =
            if self.fixed_link.is_some() { None } else { offsets.next().filter(|&offset| offset != 0) };
        Some(self.row(base, link.map(Saved::At), offsets.next().map(Saved::At)))
    }

    /// Each of the three has a control word and an offset, or a zero if there is nothing to say.
    fn flexible_row(&self, mut words: impl Iterator<Item = (u32, i32)>) -> Option<Row> {
        let mut pair = || match words.next() {
            None | Some((0, _)) => Some(None),
            Some((control, _)) => {
                let register = u8::try_from(control >> 3).ok().filter(|&number| number < self.arch.pc)?;
                Some(Some(((control & 1 != 0).then_some(register), control & 2 != 0, words.next()?.1)))
            }
        };
        let base = match pair()?? {
            (register, false, offset) => Base::Register(register?, offset.into()),
            (register, true, offset) => {
                Base::Expression([sum(register?, offset), vec![gimli::DW_OP_deref.0]].concat().into())
            }
        };
        let saved = |(register, is_in_memory, offset): (Option<u8>, bool, i32)| match (register, is_in_memory)
        {
            (None, true) => Saved::At(offset.into()),
            (None, false) => Saved::Is(offset.into()),
            (Some(register), true) => Saved::AtExpression(sum(register, offset).into()),
            (Some(register), false) if offset == 0 => Saved::In(register),
            (Some(register), false) => Saved::IsExpression(sum(register, offset).into()),
        };
        Some(self.row(base, pair()?.map(saved), pair()?.map(saved)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is what binutils 2.45 and 2.46 link at 0x8000 for `push %rbp; mov %rsp, %rbp; .skip 300; leave; ret` at
    /// 0x1000.
    const FRAMED: [&str; 2] = [
        "e2de02050300f8000100000004000000130000000000000014000000e48fffff320100000000000004000000010000000000030801000510f004000410f031010508f0",
        "e2de03050300f8000100000004000000180000000000000010000000e48fffffffffffff320100000000000004000100000000030801000510f004000410f031010508f0",
    ];
    /// This is from 2.46 too: a function that realigns its stack through r10, then one with `.cfi_undefined rip`.
    const REALIGNED: &str = "e2de03050300f80002000000040000001b0000000000000020000000e48fffffffffffff0300000000000000d78fffffffffffff010000001400000003000001000004390801045100020a33f800330001000000000000";

    fn rule(text: &str, address: u64) -> Option<Rule> {
        let section = hex::decode(text).unwrap();
        SFrame::new(&section, 0x8000).rule(&section, address)
    }

    /// Returns the frame address, and where the frame pointer is.
    fn frame(text: &str, address: u64) -> (Base, Option<Saved>) {
        let Some(Rule::Row(row)) = rule(text, address) else { panic!("no row at {address:#x}") };
        assert!(row.saved.contains(&(16, Saved::At(-8))) && row.saved.contains(&(3, Saved::Lost)));
        (row.base, row.saved.iter().find(|saved| saved.0 == 6).map(|saved| saved.1.clone()))
    }

    #[test]
    fn versions_2_and_3_give_the_rows_that_objdump_lists() {
        for text in FRAMED {
            assert_eq!(frame(text, 0x1000), (Base::Register(7, 8), None));
            assert_eq!(frame(text, 0x1003), (Base::Register(7, 16), Some(Saved::At(-16))));
            assert_eq!(frame(text, 0x1130), (Base::Register(6, 16), Some(Saved::At(-16))));
            assert_eq!(frame(text, 0x1131), (Base::Register(7, 8), Some(Saved::At(-16))));
            assert_eq!([0xfff, 0x1132].map(|address| rule(text, address)), [None, None]);
        }
        assert_eq!(frame(REALIGNED, 0x1001), (Base::Register(10, 0), None));
        // `DW_OP_bregx rbp 0; DW_OP_const4s N; DW_OP_plus`, and for the frame address `DW_OP_deref`.
        let base = Base::Expression([0x92, 6, 0, 0x0d, 0xf8, 0xff, 0xff, 0xff, 0x22, 6].into());
        let fp = Saved::AtExpression([0x92, 6, 0, 0x0d, 0, 0, 0, 0, 0x22].into());
        assert_eq!(frame(REALIGNED, 0x1002), (base, Some(fp)));
        assert_eq!(rule(REALIGNED, 0x1003), Some(Rule::Outermost));
    }

    #[test]
    fn a_cut_section_has_no_rules_and_a_damaged_one_names_only_registers_that_exist() {
        for whole in FRAMED.into_iter().chain([REALIGNED]).map(|text| hex::decode(text).unwrap()) {
            for at in 0..whole.len() {
                assert_eq!(SFrame::new(&whole[..at], 0x8000).functions().count(), 0);
                for byte in 0..=u8::MAX {
                    let mut section = whole.clone();
                    section[at] = byte;
                    let index = SFrame::new(&section, 0x8000);
                    for address in index.functions().flat_map(|all| [all.start, all.end - 1]) {
                        let Some(Rule::Row(row)) = index.rule(&section, address) else { continue };
                        assert!(
                            row.saved.iter().all(|saved| usize::from(saved.0) < crate::snapshot::REGISTERS)
                        );
                    }
                }
            }
        }
    }
}
