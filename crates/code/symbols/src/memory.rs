//! The code at any place of an object, for following a hardware trace.

use std::io::Read;

use ferf_elf::FileOffset;

use crate::{Object, Source, Symbolizer};

impl Symbolizer {
    /// Copies what there is from `offset` on. Returns `None` if ferf has none of the object's code.
    pub fn read_code(&self, object: &Object, offset: FileOffset, code: &mut [u8]) -> Option<usize> {
        let mut copy = |bytes: Option<&[u8]>| bytes.unwrap_or_default().read(code).ok();
        match &object.source {
            Source::File | Source::Vdso | Source::Vdso32 => {
                copy(self.image(object).ok()?.elf.bytes.get(usize::try_from(offset.0).ok()?..))
            }
            Source::JitDump(_) => {
                copy(object.jit_code(offset).and_then(|(code, at)| code.instructions().get(at as usize..)))
            }
            // The kernel patches its own code, so its memory is truer than its file.
            Source::Kernel(_) | Source::Module(_) => {
                let asked = self.search().vmlinux.is_some() && matches!(object.source, Source::Kernel(_));
                if !asked && let Ok(kcore) = self.kcore() {
                    let address = kcore.address(object, offset).ok()?;
                    // Memory can end with the page.
                    let to_page = code.len().min(4096 - address as usize % 4096);
                    let bytes = kcore.read(address, code.len()).or_else(|_| kcore.read(address, to_page));
                    return bytes.unwrap_or_default().as_slice().read(code).ok();
                }
                // A module's file has no targets in its calls, and only symbols say how far the kernel was moved.
                let image = self.image(object).ok().filter(|_| matches!(object.source, Source::Kernel(_)));
                let image = image.filter(|image| image.elf.has_symtab)?;
                copy(image.linked(offset).and_then(|address| image.elf.loaded_from(address)).as_deref())
            }
            Source::Jit(_) | Source::Guest(_) | Source::Generated | Source::Nameless => None,
        }
    }
}
