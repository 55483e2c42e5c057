//! One piece of code in a dump, with its lines and its unwind table.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ferf_abi::{Cursor, Short, until_nul};
use ferf_elf::files::Bytes;

use crate::Header;

/// A `Batch` holds records of a dump that were read together.
pub(crate) struct Batch {
    pub header: Header,
    pub bytes: Bytes,
}

/// A `Code` holds what a `JIT_CODE_LOAD` and the records before it say. All of it stays in the file until it is asked
/// for.
pub struct Code {
    /// It is the runtime's number for it.
    pub index: u64,
    pub size: u32,
    /// It says where it was first loaded, which its lines refer to.
    pub loaded_at: u64,
    pub(crate) batch: Arc<Batch>,
    /// These are places in the batch, and empty for what the runtime left out.
    pub(crate) name: Range<usize>,
    pub(crate) instructions: Range<usize>,
    pub(crate) debug_info: Range<usize>,
    pub(crate) unwinding_info: Range<usize>,
    pub(crate) rows: OnceLock<Box<[Row]>>,
}

pub(crate) struct Row {
    offset: u64,
    line: u32,
    column: u32,
    file: Range<usize>,
}

/// A `Line` holds the source of the instructions from `offset` up to the next line's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// It counts from the code's start.
    pub offset: u64,
    pub file: &'a [u8],
    pub line: u32,
    /// It is 0 if it is not known.
    pub column: u32,
}

/// An `Unwinding` is a `JIT_CODE_UNWINDING_INFO`. Its pointers assume that `frames` lies at `offset`, and `index` right
/// after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwinding<'a> {
    /// This is `.eh_frame`, which is empty for code that is unwound by frame pointers.
    pub frames: &'a [u8],
    /// This is `.eh_frame_hdr`.
    pub index: &'a [u8],
    /// It counts from the code's start.
    pub offset: u64,
    /// It is true if the runtime keeps those addresses free of other code.
    pub reserved: bool,
}

impl Code {
    /// Returns ELF's number for its architecture.
    pub fn machine(&self) -> u16 {
        self.batch.header.machine
    }

    pub fn header(&self) -> &Header {
        &self.batch.header
    }

    /// Returns the addresses that it takes if it is at `start`.
    pub fn range_at(&self, start: u64) -> Range<u64> {
        start..start.saturating_add(self.size.into())
    }

    pub fn name(&self) -> &[u8] {
        &self.batch.bytes[self.name.clone()]
    }

    /// Returns fewer than `size` bytes if the runtime left some out.
    pub fn instructions(&self) -> &[u8] {
        &self.batch.bytes[self.instructions.clone()]
    }

    fn cursor(&self, place: &Range<usize>) -> Cursor<'_> {
        Cursor::new(&self.batch.bytes[place.clone()], self.header().endian)
    }

    /// Returns the lines in the order of their offsets, which all lie inside the code.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.rows().iter().map(|row| self.line(row))
    }

    pub fn line_at(&self, offset: u64) -> Option<Line<'_>> {
        let rows = self.rows();
        rows[..rows.partition_point(|row| row.offset <= offset)].last().map(|row| self.line(row))
    }

    fn line(&self, row: &Row) -> Line<'_> {
        Line {
            offset: row.offset,
            file: &self.batch.bytes[row.file.clone()],
            line: row.line,
            column: row.column,
        }
    }

    fn rows(&self) -> &[Row] {
        self.rows.get_or_init(|| {
            let mut rows = Vec::new();
            // A list that is cut short gives the lines before the cut.
            let _ = self.read_rows(&mut rows);
            // V8 and LLVM add the size of an ELF header, which is where perf's files once had their code.
            let (size, bias) = (u64::from(self.size), if self.header().is_64_bit() { 0x40 } else { 0x34 });
            let biased = rows.iter().all(|row| row.offset >= bias)
                && (self.header().from_v8 || rows.iter().any(|row| row.offset > size));
            rows.iter_mut().for_each(|row| row.offset -= if biased { bias } else { 0 });
            rows.retain(|row| row.offset < size && !row.file.is_empty());
            rows.sort_by_key(|row| row.offset);
            rows.into()
        })
    }

    fn read_rows(&self, rows: &mut Vec<Row>) -> Result<(), Short> {
        const SAME_FILE: &[u8] = b"\xff";
        let (mut c, mut file) = (self.cursor(&self.debug_info), 0..0);
        let (_address, count) = (c.u64()?, c.u64()?);
        let script = self.script_of_v8(count);
        for _ in 0..count {
            let (address, line, column) = (c.u64()?, c.u32()?, c.u32()?);
            let (start, name) = (self.debug_info.end - c.rest().len(), until_nul(c.rest()));
            let len = script.as_ref().map_or(name.len(), Range::len);
            c.bytes(len as u64 + 1)?;
            let is_text = name.len() == len && name.iter().all(|byte| (b' '..=b'~').contains(byte));
            file = match &script {
                Some(script) if !is_text => script.clone(),
                _ if name == SAME_FILE => file,
                _ => start..start + len,
            };
            let offset = address.checked_sub(self.loaded_at);
            rows.extend(offset.map(|offset| Row { offset, line, column, file: file.clone() }));
        }
        Ok(())
    }

    /// Node.js 20 writes freed memory, of the right length, in place of file names. The function's name ends with
    /// ` SCRIPT:LINE:COLUMN`, and this finds a script there whose length accounts for all `count` entries.
    fn script_of_v8(&self, count: u64) -> Option<Range<usize>> {
        let named = self.name().rsplitn(3, |&byte| byte == b':').nth(2).filter(|_| self.header().from_v8)?;
        let mut scripts = memchr::memchr_iter(b' ', named)
            .map(|space| self.name.start + space + 1..self.name.start + named.len());
        scripts.find(|script| {
            let size = count.saturating_mul(script.len() as u64 + 17).saturating_add(16);
            (self.debug_info.len() as u64).checked_sub(size).is_some_and(|padding| padding < 8)
        })
    }

    pub fn unwinding(&self) -> Option<Unwinding<'_>> {
        let mut c = self.cursor(&self.unwinding_info);
        let (size, index_size, mapped_size) = (c.u64().ok()?, c.u64().ok()?, c.u64().ok()?);
        // The specification has the index first, but V8, CPython and perf all have it last.
        let (frames, index) = (c.bytes(size.checked_sub(index_size)?).ok()?, c.bytes(index_size).ok()?);
        let offset = u64::from(self.size).next_multiple_of(8);
        Some(Unwinding { frames, index, offset, reserved: mapped_size > 0 })
    }
}
