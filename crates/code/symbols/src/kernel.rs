//! The kernel's symbols, from kallsyms.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use ferf_abi::BuildId;
use foldhash::HashMap;

use crate::files::unreadable;
use crate::kallsyms_copy::BUILD_ID_SYMBOL;
use crate::table::{Claim, LinkAddress, Names, Segment, Symbol, Table};
use crate::{Label, LabelKind, LiveKallsyms, Missing, elf};

pub(crate) const KALLSYMS: &str = "/proc/kallsyms";

/// The starts and ends of the sections that hold the scheduler's functions and those of spinning locks.
pub(crate) const WAITING_CODE: [&[u8]; 4] =
    [b"__sched_text_start", b"__sched_text_end", b"__lock_text_start", b"__lock_text_end"];

/// Where a symbol was during the recording. The kernel moves at each boot, and this says how far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelAnchor {
    pub symbol: Box<[u8]>,
    pub address: u64,
}

pub fn running_kernel_build_id() -> Option<BuildId> {
    elf::build_id_in_notes(&fs::read("/sys/kernel/notes").ok()?)
}

pub(crate) struct Line<'a> {
    pub address: u64,
    kind: u8,
    pub name: &'a [u8],
    /// With its brackets. Empty for the kernel itself.
    pub module: &'a [u8],
}

impl Line<'_> {
    pub fn parse(line: &[u8]) -> Option<Line<'_>> {
        let line = line.trim_ascii();
        let digits = line
            .iter()
            .position(|byte| !byte.is_ascii_hexdigit())
            .filter(|digits| (1..=16).contains(digits))?;
        let address = line[..digits]
            .iter()
            .fold(0, |sum, &digit| sum << 4 | u64::from((digit & 0xf) + 9 * (digit >> 6)));
        let (&kind, rest) = line[digits..].trim_ascii_start().split_first()?;
        let rest = rest.trim_ascii_start();
        let (name, module) = rest.split_at(memchr::memchr2(b'\t', b' ', rest).unwrap_or(rest.len()));
        Some(Line { address, kind, name, module: module.trim_ascii_start() })
    }

    /// Whether it gives its name to the addresses after it. Arm's `$x` and `$d` only mark where code and data start.
    pub fn is_code_or_data(&self) -> bool {
        b"TtWwDdBb".contains(&self.kind) && !self.name.starts_with(b"$")
    }
}

/// Calls `visit` with each line until it returns `false`.
fn read_lines(mut reader: impl BufRead, mut visit: impl FnMut(Line) -> bool) -> io::Result<()> {
    let mut text = Vec::new();
    while reader.read_until(b'\n', &mut text)? > 0 && Line::parse(&text).is_none_or(&mut visit) {
        text.clear();
    }
    Ok(())
}

/// As [`read_lines`], for the running kernel's first lines. It formats only as many as are asked for.
fn read_first_lines(visit: impl FnMut(Line) -> bool) -> io::Result<()> {
    read_lines(BufReader::with_capacity(1 << 10, File::open(KALLSYMS)?), visit)
}

/// The running kernel's first symbol and the extent of its code, unless they are hidden from this user.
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

/// Where the running kernel has one of its first symbols, unless that is hidden from this user.
pub(crate) fn running_address_of(symbol: &[u8]) -> Option<u64> {
    let mut address = None;
    let read = read_first_lines(|line| {
        address = (line.name == symbol).then_some(line.address);
        address.is_none()
    });
    read.ok().and(address).filter(|&address| address != 0)
}

/// The name and the extent of each piece of code that the running kernel has generated, such as a BPF program.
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

/// Every symbol of the running kernel, with its module's name. That is empty for the kernel's own.
pub fn running_kernel_labels() -> Result<Vec<(&'static str, Label)>, Missing> {
    let path = Path::new(KALLSYMS);
    let text: &'static [u8] = fs::read(path).map_err(|error| unreadable(path, &error))?.leak();
    let label = |Line { address, kind, name, module }: Line<'static>| {
        let kind = if b"TtWw".contains(&kind) { LabelKind::Function } else { LabelKind::Data };
        let module = str::from_utf8(module).ok()?.trim_matches(['[', ']']);
        Some((module, Label { name: str::from_utf8(name).ok()?, address, size: 0, kind }))
    };
    let labels: Vec<_> =
        text.split(|&byte| byte == b'\n').filter_map(Line::parse).filter_map(label).collect();
    if labels.iter().all(|(_, label)| label.address == 0) {
        Err(Missing::Hidden(path.into()))
    } else {
        Ok(labels)
    }
}

/// The symbols of one kallsyms file: the kernel's under the empty name, and each module's under its own.
pub(crate) struct Kallsyms {
    parts: HashMap<Box<[u8]>, (Vec<Symbol>, Names)>,
    first_functions: HashMap<Box<[u8]>, u64>,
    /// The modules' build ids, which only ferf's copies state.
    builds: HashMap<Box<[u8]>, BuildId>,
    /// Where this file has the anchor's symbol.
    pub anchor: Option<u64>,
    /// Where it has those of [`WAITING_CODE`], which a table can lose to their aliases.
    pub waiting_code: [Option<u64>; 4],
}

impl Kallsyms {
    /// Reads the kernel's own symbols, or else those of its modules.
    pub fn read(path: &Path, anchor: Option<&KernelAnchor>, modules: bool) -> Result<Kallsyms, Missing> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        Kallsyms::parse(BufReader::with_capacity(1 << 16, file), path, anchor, modules)
    }

    /// As [`Self::read`], for `text` that has come from `path`.
    pub fn parse(
        text: impl BufRead,
        path: &Path,
        anchor: Option<&KernelAnchor>,
        modules: bool,
    ) -> Result<Kallsyms, Missing> {
        let mut kallsyms = Kallsyms {
            builds: HashMap::default(),
            parts: HashMap::default(),
            first_functions: HashMap::default(),
            anchor: None,
            waiting_code: [None; 4],
        };
        let (mut own, mut hidden) = (Default::default(), None);
        let read = read_lines(text, |line| {
            let Line { address, kind, name, module } = line;
            hidden = Some(hidden.unwrap_or(true) && address == 0);
            if kallsyms.anchor.is_none() && anchor.is_some_and(|anchor| *anchor.symbol == *name) {
                kallsyms.anchor = Some(address);
            }
            if let Some(mark) = WAITING_CODE.iter().position(|mark| *mark == name) {
                kallsyms.waiting_code[mark] = Some(address);
            }
            if let (b'a', Some(digits)) = (kind, name.strip_prefix(BUILD_ID_SYMBOL.as_bytes())) {
                let id = hex::decode(digits).ok().and_then(|bytes| BuildId::new(&bytes));
                kallsyms.builds.extend(id.map(|id| (module.into(), id)));
            }
            if !line.is_code_or_data() || module.is_empty() == modules {
                return true;
            }
            if modules && b"TtWw".contains(&kind) {
                let first = kallsyms.first_functions.entry(module.into()).or_insert(address);
                *first = address.min(*first);
            }
            let (symbols, names) =
                if modules { kallsyms.parts.entry(module.into()).or_default() } else { &mut own };
            // Of several names for one address, perf shows the last.
            symbols.pop_if(|symbol| symbol.start.0 == address);
            let (start, name) = (LinkAddress(address), names.add(&[name]));
            symbols.push(Symbol {
                start,
                size: u32::MAX,
                name,
                source: 0,
                claim: Claim::Global,
                open_ended: true,
            });
            true
        });
        read.map_err(|error| unreadable(path, &error))?;
        kallsyms.parts.insert(Box::default(), own);
        match hidden {
            None => Err(Missing::Unreadable(path.into(), io::ErrorKind::InvalidData, None)),
            Some(true) => Err(Missing::Hidden(path.into())),
            Some(false) => Ok(kallsyms),
        }
    }

    /// A module lies elsewhere each time that it is loaded, and starts with its code.
    pub fn start_of(&self, module: &[u8]) -> Option<u64> {
        self.first_functions.get(module).map(|first| first & !0xfff)
    }

    pub fn build_of(&self, module: &[u8]) -> Option<BuildId> {
        self.builds.get(module).copied()
    }

    /// A module stays, because a recording has an object for each time that it was loaded.
    pub fn take(&mut self, module: &[u8], segment: Segment) -> Option<Table> {
        let (mut symbols, names) =
            if module.is_empty() { self.parts.remove(module)? } else { self.parts.get(module)?.clone() };
        symbols.iter_mut().max_by_key(|symbol| symbol.start)?.size = 2 << 12;
        Some(Table::new(symbols, vec![names.into_bytes()], vec![segment]))
    }
}
