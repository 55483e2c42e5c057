//! V8, as Node.js 20 and 22 have it on x86-64.
//!
//! V8 keeps its frames on the thread's stack, with frame pointers, so the copy of the stack gives their order. The heap, which
//! is read a moment later, gives their names: a frame has its function, and its program counter leads to the code whose tables
//! have the lines and the inlined functions.

mod builtins;
mod code;
mod example;
mod frameless;
mod functions;
mod heap;
mod layout;
mod maglev;
mod optimized;
mod positions;
mod reader;
mod recent;
mod stack;

use std::sync::Arc;
use std::time::Duration;

use builtins::Builtins;
pub use example::read_damaged_v8;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_elf::{Elf, LinkAddress};
use layout::Layout;

use crate::{Reader, Recognized, Runtime};

struct V8 {
    layout: Layout,
    builtins: Builtins,
}

pub(crate) fn recognize(elf: &Elf) -> Option<Recognized> {
    elf.export("v8dbg_SmiTag")?;
    let fix = "run `node --perf-basic-prof`, which names the code itself";
    Some(read(elf).map(|v8| Arc::new(v8) as _).map_err(|cause| cause.fix(fix)))
}

fn read(elf: &Elf) -> Result<V8, Diagnostic> {
    const EM_X86_64: u16 = 62;
    const EM_AARCH64: u16 = 183;
    match elf.machine() {
        EM_X86_64 => {}
        EM_AARCH64 => return Err(diagnostic!("ferf reads V8 only on x86-64, and this is for arm64")),
        other => {
            return Err(diagnostic!("ferf reads V8 only on x86-64, and this is for ELF machine {other}"));
        }
    }
    let part = |name| exported_number(elf, &format!("_ZN2v88internal7Version6{name}_E"));
    let version = part("major")
        .zip(part("minor"))
        .ok_or(diagnostic!("this build of V8 does not export its version"))?;
    let mut layout = Layout::new(version, |name| exported_number(elf, &format!("v8dbg_{name}")))?;
    layout.bytecode_sizes =
        exported_bytes(elf, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE").unwrap_or_default();
    if version == (12, 4) {
        let name = "_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts";
        layout.translation_operands =
            exported_bytes(elf, name).unwrap_or_default().into_iter().step_by(4).collect();
    }
    let builtins =
        Builtins::of(elf).ok_or(diagnostic!("this build of V8 does not say where its builtins are"))?;
    Ok(V8 { layout, builtins })
}

fn exported_bytes(elf: &Elf, name: &str) -> Option<Vec<u8>> {
    const MAX_SIZE: u64 = 4096;
    let range = elf.export(name)?;
    let size = range.end.checked_sub(range.start).filter(|&size| size <= MAX_SIZE)? as usize;
    // A variable that starts as zero takes no room in the file.
    let loaded = elf.loaded_from(LinkAddress(range.start));
    Some(loaded.as_deref().and_then(|bytes| bytes.get(..size)).map_or_else(|| vec![0; size], <[u8]>::to_vec))
}

fn exported_number(elf: &Elf, name: &str) -> Option<i32> {
    exported_bytes(elf, name)?.first_chunk().copied().map(i32::from_le_bytes)
}

impl Runtime for V8 {
    fn object_name(&self) -> &'static str {
        "[javascript]"
    }

    /// A young function can be found until the second scavenge after the sample, and those can be a few milliseconds apart.
    fn patience(&self) -> Duration {
        Duration::from_millis(2)
    }

    /// The bias is of no use, because V8 maps its builtins a second time, next to the code that it generates.
    fn reader(self: Arc<Self>, _bias: u64) -> Box<dyn Reader> {
        Box::new(reader::V8Reader::new(self))
    }
}
