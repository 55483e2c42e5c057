//! Which source gives an object its unwind rules.

use ferf_elf::{Elf, FileOffset};
use ferf_gopclntab::GoTable;
use ferf_unwind::{Arch, Context, GeneratedCode, Lookup, Program, Rule, RuleSource, Tables};

use crate::{Object, Source, Symbolizer};

struct ObjectFile<'a> {
    symbolizer: &'a Symbolizer,
    object: &'a Object,
    elf: &'a Elf,
}

impl Program for ObjectFile<'_> {
    fn elf(&self) -> &Elf {
        self.elf
    }

    fn go_table(&self) -> Option<&GoTable> {
        self.symbolizer.go_table(self.object).ok()?
    }

    fn debug_file(&self) -> Option<&Elf> {
        self.symbolizer.debug_file(self.object)
    }

    fn function_code(&self, offset: FileOffset) -> Option<&[u8]> {
        self.symbolizer.function_code(self.object, offset)
    }
}

impl RuleSource for Symbolizer {
    type Object = Object;

    fn read_rule(&self, object: &Object, offset: FileOffset, lookup: Lookup, context: &mut Context) -> Rule {
        if let Some(stored) = object.stored_content().and_then(|stored| stored.rules.get(offset, lookup)) {
            return stored.clone();
        }
        match object.source {
            Source::File | Source::Vdso | Source::Vdso32 => {
                self.rule_in_file(object, offset, lookup, context)
            }
            Source::Jit(_) => Rule::FramePointer,
            Source::JitDump(_) => rule_in_dump(object, offset, lookup, context).unwrap_or(Rule::FramePointer),
            _ => Rule::NotCode,
        }
    }

    fn is_file(object: &Object) -> bool {
        matches!(object.source, Source::File | Source::Vdso | Source::Vdso32)
    }
}

impl Symbolizer {
    fn rule_in_file(
        &self,
        object: &Object,
        offset: FileOffset,
        lookup: Lookup,
        context: &mut Context,
    ) -> Rule {
        let Ok(image) = self.image(object) else { return Rule::NoFile };
        let elf = &image.elf;
        let Some(address) = image.linked(offset).filter(|&address| elf.is_code(address)) else {
            return Rule::NotCode;
        };
        match object.tables.get_or_init(|| Tables::new(elf).map(Box::new)) {
            Some(tables) => {
                tables.rule(&ObjectFile { symbolizer: self, object, elf }, offset, address, lookup, context)
            }
            None => Rule::FramePointer,
        }
    }
}

/// Code from a jitdump comes with its instructions, and perhaps with a table.
fn rule_in_dump(object: &Object, offset: FileOffset, lookup: Lookup, context: &mut Context) -> Option<Rule> {
    let (code, distance) = object.jit_code(offset)?;
    let (eh_frame, eh_frame_offset) =
        code.unwinding().map(|table| (table.frames, table.offset)).unwrap_or_default();
    let arch = Arch::of_machine(code.machine())?;
    GeneratedCode { arch, instructions: code.instructions(), eh_frame, eh_frame_offset }
        .rule(distance, lookup, context)
}
