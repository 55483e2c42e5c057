//! V8's builtins, which are one stretch of machine code in its file, without unwind tables.

use std::sync::OnceLock;

use ferf_elf::{Elf, LinkAddress, Table};
use iced_x86::{Code, Decoder, DecoderOptions, Register};

use super::code::PAGE;

pub(super) struct Builtins {
    /// It is the link-time address of `code`.
    start: u64,
    pub code: Box<[u8]>,
    /// Its symbols are read only if a process turns out to run a copy of the code.
    file: Option<Elf>,
    symbols: OnceLock<Table>,
}

impl Builtins {
    /// The stretch has only local symbols, which stripping removes. But V8 exports functions that return its start and size.
    pub fn of(elf: &Elf) -> Option<Builtins> {
        let start = address_in(elf, "_ZN2v88internal23DefaultEmbeddedBlobCodeEv")?;
        let size = address_in(elf, "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv")?;
        let size = u32::from_le_bytes(*elf.loaded_from(LinkAddress(size))?.first_chunk()?);
        let code = elf.loaded_from(LinkAddress(start)).filter(|_| elf.is_code(LinkAddress(start)))?;
        let builtins = Builtins::new(start, code.get(..size as usize)?.into());
        Some(Builtins { file: Elf::new(elf.bytes.clone()), ..builtins })
    }

    pub fn new(start: u64, code: Box<[u8]>) -> Builtins {
        Builtins { start, code, file: None, symbols: OnceLock::new() }
    }

    /// Returns the offset of a link-time address, if it is in a builtin.
    pub fn offset_of(&self, address: u64) -> Option<usize> {
        self.offset_in_copy(self.start, address)
    }

    pub fn offset_in_copy(&self, start: u64, address: u64) -> Option<usize> {
        usize::try_from(address.checked_sub(start)?).ok().filter(|&offset| offset < self.code.len())
    }

    /// Returns the offset of the code that a page of memory is a copy of. V8 wants its builtins near the code that it generates,
    /// and copies them where it cannot map its file a second time, as on overlayfs.
    pub fn offset_of_page(&self, page: &[u8; PAGE as usize]) -> Option<usize> {
        let is_source = |code: &[u8]| code.len() >= 64 && page.starts_with(code);
        self.code.chunks(page.len()).position(is_source).map(|index| index * page.len())
    }

    pub fn name_at(&self, offset: usize) -> Option<String> {
        let file = self.file.as_ref().filter(|file| file.has_symtab)?;
        let symbols = self.symbols.get_or_init(|| file.table(None, file.segments()));
        let (symbol, _) = symbols.find_linked(LinkAddress(self.start.checked_add(offset as u64)?))?;
        Some(String::from_utf8_lossy(&symbols.name(symbol, false)).into_owned())
    }

    /// Returns whether this is where a bytecode's handler returns to the interpreter, which then loads the frame's bytecode.
    pub fn is_interpreter_return(&self, offset: usize) -> bool {
        // `mov -0x20(%rbp), %r12` and `mov -0x24(%rbp), %r9d`.
        self.code
            .get(offset..)
            .is_some_and(|code| code.starts_with(&[0x4c, 0x8b, 0x65, 0xe0, 0x44, 0x8b, 0x4d, 0xdc]))
    }
}

/// Returns the first address that a tiny exported function uses.
fn address_in(elf: &Elf, function: &str) -> Option<u64> {
    let range = elf.export(function)?;
    let code = elf.loaded_from(LinkAddress(range.start))?;
    let code = code.get(..usize::try_from(range.end.checked_sub(range.start)?).ok()?)?;
    Decoder::with_ip(64, code, range.start, DecoderOptions::NONE).into_iter().take(8).find_map(
        |instruction| match instruction.code() {
            Code::Mov_r32_imm32 | Code::Mov_rm64_imm32 | Code::Mov_r64_imm64 => {
                Some(instruction.immediate(1))
            }
            _ => (instruction.memory_base() == Register::RIP).then(|| instruction.memory_displacement64()),
        },
    )
}
