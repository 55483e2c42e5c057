//! Copies of the running kernel's kallsyms, and finding a few addresses in one without reading all of it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use ferf_abi::BuildId;

use crate::line::Line;
use crate::{KALLSYMS, KernelAnchor, loaded_module_build_id, loaded_modules};

/// This is the name of the symbol that states a module's build id in a copy. Its type is `a`, which perf passes over.
pub(crate) const BUILD_ID_SYMBOL: &str = "__ferf_build_id_";

/// The kernel formats kallsyms as it is read, which takes a tenth of a second. With this, that is done once.
#[derive(Default)]
pub struct LiveKallsyms(Mutex<Option<Arc<[u8]>>>);

impl LiveKallsyms {
    /// Returns the text, and after it a line for each module with the build that the symbols are of.
    pub fn text(&self) -> io::Result<Arc<[u8]>> {
        let mut copy = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(text) = &*copy {
            return Ok(text.clone());
        }
        let (mut text, root) = (std::fs::read(KALLSYMS)?, Path::new("/"));
        for (name, ..) in loaded_modules(root) {
            if let Some(id) = loaded_module_build_id(root, &name) {
                writeln!(text, "{:016} a {BUILD_ID_SYMBOL}{id}\t[{name}]", 0)?;
            }
        }
        Ok(copy.insert(text.into()).clone())
    }

    /// Drops the text unless it has this build of a module, which was then loaded after it was read.
    pub fn forget_unless_it_has(&self, id: BuildId) {
        let mark = format!("{BUILD_ID_SYMBOL}{id}");
        let lacks = |text: &mut Arc<[u8]>| memchr::memmem::rfind(text, mark.as_bytes()).is_none();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take_if(lacks);
    }
}

impl std::fmt::Debug for LiveKallsyms {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("LiveKallsyms").finish_non_exhaustive()
    }
}

/// Returns the lines that give the anchor and these recorded addresses the symbols that all of `text` would. The kernel
/// lists its own symbols first and by address, so a binary search finds each.
pub fn excerpt(text: &[u8], anchor: &KernelAnchor, addresses: impl Iterator<Item = u64>) -> Option<Vec<u8>> {
    let lines_from = |at: usize| text[at..].split_inclusive(|&byte| byte == b'\n');
    let (anchor_line, parsed) = lines_from(0)
        .find_map(|line| Some((line, Line::parse(line).filter(|line| *line.name == *anchor.symbol)?)))?;
    let mut addresses: Vec<u64> =
        addresses.map(|address| address.wrapping_sub(anchor.address).wrapping_add(parsed.address)).collect();
    addresses.sort_unstable();
    let is_own = |line: &Line| line.module.is_empty();
    let counts = |line: &&[u8]| Line::parse(line).is_some_and(|line| is_own(&line) && line.is_code_or_data());
    let (mut wanted, mut next_start) = (vec![anchor_line], 0);
    for address in addresses {
        if address < next_start {
            continue;
        }
        let at = partition(text, |line| is_own(line) && line.address <= address);
        wanted.extend(text[..at].split_inclusive(|&byte| byte == b'\n').rev().find(counts));
        // The next symbol is where this one ends.
        let next = lines_from(at)
            .take_while(|line| Line::parse(line).is_some_and(|line| is_own(&line)))
            .find(counts);
        next_start = next.and_then(Line::parse).map_or(u64::MAX, |line| line.address);
        wanted.extend(next);
    }
    wanted.sort_by_key(|line| line.as_ptr());
    Some(wanted.concat())
}

/// Returns the start of the first line that is not `before`.
fn partition(text: &[u8], before: impl Fn(&Line) -> bool) -> usize {
    let (mut low, mut high) = (0, text.len());
    while low < high {
        let middle = low.midpoint(high);
        let start = memchr::memrchr(b'\n', &text[..middle]).map_or(0, |at| at + 1);
        let end = memchr::memchr(b'\n', &text[middle..]).map_or(text.len(), |at| middle + at + 1);
        if Line::parse(&text[start..end]).is_some_and(|line| before(&line)) {
            low = end;
        } else {
            high = start;
        }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kallsyms;
    use ferf_elf::FileOffset;
    use ferf_elf::Segment;

    #[test]
    fn an_excerpt_names_its_addresses_as_the_whole_does() {
        let text = b"0000 A percpu\n1000 T _text\n1000 t first\n1010 t second\n1020 t alias\n1020 T third\n1028 r constant\n\
            1040 D data\n0800 t low\t[module]\n9000 t high\t[module]\n";
        let anchor = KernelAnchor { symbol: b"_text"[..].into(), address: 0x5000 };
        let named = |text: &[u8], address| {
            let mut kallsyms = Kallsyms::parse(text, Path::new(""), Some(&anchor), false).unwrap();
            let table = kallsyms.take(b"", Segment::shifted(0x5000, 0x1000)).unwrap();
            let (id, distance) = table.find(FileOffset(address))?;
            Some((table.name(id, false).to_vec(), distance, table.extent(id)))
        };
        for addresses in (0x4ff8..0x5050).step_by(4).flat_map(|a| [4, 8, 24].map(|step| [a, a + step])) {
            let part = excerpt(text, &anchor, addresses.into_iter()).unwrap();
            assert_eq!(
                addresses.map(|at| named(&part, at)),
                addresses.map(|at| named(text, at)),
                "{addresses:x?}"
            );
        }
    }
}
