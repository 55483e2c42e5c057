//! Where a copy of kallsyms says that its kernel lies.

use crate::KernelAnchor;
use crate::line::read_lines;

/// `KernelBounds` holds the addresses that a kernel's mapping is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelBounds {
    /// It is the kernel's first symbol.
    pub start: KernelAnchor,
    pub code_end: u64,
    /// It is `code_end` if the list has no variables.
    pub data_end: u64,
}

impl KernelBounds {
    /// Returns `None` if `text` has no symbols of a kernel, or hides their addresses. A list without Linux's labels for
    /// its sections, such as a unikernel's, reaches from its first function to a page after its last.
    pub fn listed_in(text: &[u8]) -> Option<KernelBounds> {
        const LABELS: [&[u8]; 4] = [b"_text", b"_stext", b"_etext", b"_edata"];
        let (mut labels, mut lowest, mut highest) = ([None; 4], None::<KernelAnchor>, 0);
        read_lines(text, |line| {
            if !line.module.is_empty() || line.address == 0 {
                return true;
            }
            if let Some(label) = LABELS.iter().position(|label| *label == line.name) {
                labels[label] = Some(line.address);
            }
            if line.is_text() {
                highest = line.address.max(highest);
                if lowest.as_ref().is_none_or(|lowest| line.address < lowest.address) {
                    lowest = Some(KernelAnchor { symbol: line.name.into(), address: line.address });
                }
            }
            true
        })
        .ok()?;
        let anchor =
            |label: usize| Some(KernelAnchor { symbol: LABELS[label].into(), address: labels[label]? });
        let start = anchor(0).or_else(|| anchor(1)).or(lowest)?;
        let code_end = labels[2].unwrap_or(highest.saturating_add(1 << 12)).max(start.address);
        Some(KernelBounds { start, code_end, data_end: labels[3].unwrap_or(code_end).max(code_end) })
    }

    /// Returns whether a mapping of `size` bytes can be of this build. A kernel moves at each boot, but keeps its size.
    pub fn has_size(&self, size: u64) -> bool {
        [self.code_end, self.data_end].iter().any(|end| end - self.start.address == size)
    }
}
