//! Single facts about the running kernel, from `/proc/kallsyms` and sysfs.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::ops::Range;
use std::path::Path;

use ferf_abi::BuildId;
use ferf_elf::files::unreadable;
use ferf_elf::{Label, LabelKind, Missing};

use crate::line::{KALLSYMS, Line, read_lines};
use crate::{KernelAnchor, LiveKallsyms};

pub fn running_kernel_build_id() -> Option<BuildId> {
    ferf_elf::build_id_in_notes(&fs::read("/sys/kernel/notes").ok()?)
}

/// Works as [`read_lines`] does, for the running kernel's first lines. It formats only as many as are asked for.
fn read_first_lines(visit: impl FnMut(Line) -> bool) -> io::Result<()> {
    read_lines(BufReader::with_capacity(1 << 10, File::open(KALLSYMS)?), visit)
}

/// Returns the running kernel's first symbol and the extent of its code, unless they are hidden from this user.
///
/// The kernel formats kallsyms as it is read, which takes 60 ms for all of it. This reads only the start,
/// and takes the size from `/proc/iomem`. Where that is hidden, the code is taken to reach to the top.
pub fn running_kernel_text() -> Option<(KernelAnchor, Range<u64>)> {
    let mut anchor = None;
    let found = read_first_lines(|line| {
        if line.name == b"_text" || line.name == b"_stext" {
            anchor = Some(KernelAnchor { symbol: line.name.into(), address: line.address });
        }
        anchor.is_none()
    });
    let anchor = found.ok().and(anchor).filter(|anchor| anchor.address != 0)?;
    let size = || {
        let regions = fs::read_to_string("/proc/iomem").ok()?;
        let (first, last) =
            regions.lines().find_map(|line| line.trim().strip_suffix(" : Kernel code"))?.split_once('-')?;
        u64::from_str_radix(last, 16)
            .ok()?
            .checked_sub(u64::from_str_radix(first, 16).ok()?)
            .filter(|&size| size > 0)
    };
    let text = anchor.address..size().map_or(u64::MAX, |size| anchor.address.saturating_add(size + 1));
    Some((anchor, text))
}

/// Returns where the running kernel has one of its first symbols, unless that is hidden from this user.
pub fn running_address_of(symbol: &[u8]) -> Option<u64> {
    let mut address = None;
    let read = read_first_lines(|line| {
        address = (line.name == symbol).then_some(line.address);
        address.is_none()
    });
    read.ok().and(address).filter(|&address| address != 0)
}

/// Returns the name and the extent of each piece of code that the running kernel has generated, such as a BPF program.
///
/// kallsyms gives no sizes, so each is taken to reach to the next symbol, within reason.
pub fn running_generated_code(kallsyms: &LiveKallsyms) -> Vec<(Vec<u8>, Range<u64>)> {
    const LARGEST: u64 = 1 << 20;
    let (mut starts, mut generated) = (Vec::new(), Vec::new());
    let _ = read_lines(&*kallsyms.text().unwrap_or_default(), |Line { address, name, module, .. }| {
        starts.push(address);
        if address != 0 && (module == b"[bpf]" || module.starts_with(b"[__builtin__")) {
            generated.push((name.to_vec(), address));
        }
        true
    });
    starts.sort_unstable();
    let extent = |start: u64| {
        let next = starts.get(starts.partition_point(|&other| other <= start));
        start..start.saturating_add(LARGEST).min(next.copied().unwrap_or(u64::MAX))
    };
    generated.into_iter().map(|(name, start)| (name, extent(start))).collect()
}

/// Returns every symbol of the running kernel, with its module's name. That is empty for the kernel's own.
pub fn running_kernel_labels() -> Result<Vec<(&'static str, Label)>, Missing> {
    let path = Path::new(KALLSYMS);
    let text: &'static [u8] = fs::read(path).map_err(|error| unreadable(path, &error))?.leak();
    let label = |line: Line<'static>| {
        let Line { address, name, module, .. } = line;
        let kind = if line.is_text() { LabelKind::Function } else { LabelKind::Data };
        let module = str::from_utf8(module).ok()?.trim_matches(['[', ']']);
        Some((module, Label { name: str::from_utf8(name).ok()?, address, size: 0, kind }))
    };
    let labels: Vec<_> = Line::all(text).filter_map(label).collect();
    if labels.iter().all(|(_, label)| label.address == 0) {
        Err(Missing::Hidden(path.into()))
    } else {
        Ok(labels)
    }
}
