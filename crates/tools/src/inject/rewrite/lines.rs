//! The lines of a piece of generated code, as DWARF.

use ferf_jit::Code;
use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, Error, LineProgram, LineString, Sections};
use gimli::{Encoding, Format, LineEncoding, RunTimeEndian, constants};

/// Returns the name and content of each debug section for `code` at `address`. There are none for code without lines.
pub(crate) fn sections(code: &Code, address: u64) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let Some(first) = code.lines().next() else { return Ok(Vec::new()) };
    let address_size = if code.header().is_64_bit() { 8 } else { 4 };
    let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size };
    let text = |bytes: &[u8]| LineString::String(bytes.to_vec());
    let mut program =
        LineProgram::new(encoding, LineEncoding::default(), text(b""), None, text(first.file), None);
    program.begin_sequence(Some(Address::Constant(address)));
    for line in code.lines() {
        let file = program.add_file(text(line.file), program.default_directory(), None);
        let row = program.row();
        (row.address_offset, row.file) = (line.offset, file);
        (row.line, row.column) = (line.line.into(), line.column.into());
        program.generate_row();
    }
    program.end_sequence(code.size.into());

    let mut dwarf = DwarfUnit::new(encoding);
    dwarf.unit.line_program = program;
    let unit = dwarf.unit.root();
    let function = dwarf.unit.add(unit, constants::DW_TAG_subprogram);
    for (entry, name) in [(unit, first.file), (function, code.name())] {
        let entry = dwarf.unit.get_mut(entry);
        entry.set(constants::DW_AT_name, AttributeValue::String(name.to_vec()));
        entry.set(constants::DW_AT_low_pc, AttributeValue::Address(Address::Constant(address)));
        entry.set(constants::DW_AT_high_pc, AttributeValue::Udata(code.size.into()));
    }
    let endian = if code.header().endian.is_big() { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let (mut sections, mut written) = (Sections::new(EndianVec::new(endian)), Vec::new());
    dwarf.write(&mut sections)?;
    sections.for_each_mut(|id, bytes| {
        written.push((id.name(), bytes.take()));
        Ok::<(), Error>(())
    })?;
    written.retain(|(_, bytes)| !bytes.is_empty());
    Ok(written)
}
