//! Source lines and inlined functions.
//!
//! Only the units that an address asks for are parsed. The sections stay for as long as the program runs, which
//! lets everything borrow from them.

mod split;
mod units;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use addr2line::{Context, Location, LookupContinuation, LookupResult};
use ferf_demangle::demangle;
use ferf_elf::{Elf, LinkAddress, Section};
use foldhash::HashMap;
use gimli::{Dwarf, EndianSlice, RunTimeEndian, SectionId};

use crate::TextId;
use crate::texts::Texts;

pub(crate) use split::Split;
use units::{Covering, Units};
pub type Reader = EndianSlice<'static, RunTimeEndian>;

/// A `Scope` is one of the functions that an instruction belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// It is `None` for the function that the others were inlined into.
    pub inlined: Option<TextId>,
    /// This is `file:line` of the instruction, or of the call that was inlined.
    pub line: Option<TextId>,
}

/// A `LineRange` holds instructions that one line was compiled to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineRange {
    /// It counts from the function's start.
    pub distances: Range<u64>,
    /// It is as the compiler named it.
    pub file: Arc<[u8]>,
    pub line: u32,
}

/// `Options` says where split units are looked for, and how names are spelled.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub symfs: Option<&'a std::path::Path>,
    pub keep_mangled: bool,
    pub full_paths: bool,
}

/// Each unit that can be read by itself has a lock of its own, so workers seldom wait for each other.
pub(crate) struct Lines {
    dwarf: Arc<Dwarf<Reader>>,
    units: Units,
    by_unit: Vec<OnceLock<Option<Box<Mutex<Loaded>>>>>,
    /// It has all units, for the addresses that need them.
    whole: OnceLock<Option<Box<Mutex<Loaded>>>>,
    split: Split,
}

struct Loaded {
    context: Context<Reader>,
    names: Names,
}

/// `Names` holds what has been interned, by the address of its text in the sections or the context.
#[derive(Default)]
struct Names {
    functions: HashMap<usize, TextId>,
    lines: HashMap<(usize, u32), TextId>,
}

/// A `Detail` says how much to read. Locations of variables are as large as all the rest together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Lines,
    Variables,
}

/// These are the sections that lines and inlined functions are in.
const NEEDED: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

fn reader(elf: &Elf, section: Option<Section>) -> Reader {
    let endian = if elf.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
    EndianSlice::new(section.map_or(&[], Section::leak), endian)
}

/// `name` says what a section is called in this kind of file.
fn sections(elf: &Elf, name: fn(SectionId) -> Option<&'static str>, detail: Detail) -> Option<Dwarf<Reader>> {
    let of_variables = [SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugTypes];
    let wanted = |id| NEEDED.contains(&id) || (detail == Detail::Variables && of_variables.contains(&id));
    let read = |id| name(id).filter(|_| wanted(id)).and_then(|name| elf.section(name));
    // `.debug_info` takes as long to uncompress as the rest.
    std::thread::scope(|scope| {
        let mut info = Some(scope.spawn(|| read(SectionId::DebugInfo)));
        let mut dwarf = Dwarf::load(|id| {
            Ok::<_, ()>(reader(elf, if id == SectionId::DebugInfo { None } else { read(id) }))
        })
        .ok()?;
        dwarf.debug_info = reader(elf, info.take()?.join().ok()?).into();
        Some(dwarf)
    })
}

/// `shared` is dwz's file.
pub(crate) fn load(elf: &Elf, shared: Option<&Elf>, detail: Detail) -> Option<Dwarf<Reader>> {
    let plain = |id: SectionId| Some(id.name());
    let mut dwarf = sections(elf, plain, detail)?;
    dwarf.sup = shared.and_then(|shared| sections(shared, plain, detail)).map(Arc::new);
    dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
    Some(dwarf)
}

impl Lines {
    /// `shared` is dwz's file. `program` is the file that a package of split units is named after.
    pub fn new(elf: &Elf, shared: Option<&Elf>, program: &std::path::Path) -> Option<Lines> {
        let dwarf = Arc::new(load(elf, shared, Detail::Lines)?);
        let units = Units::new(&dwarf).unwrap_or_default();
        let split = Split::new([program, &elf.path], Detail::Lines);
        let by_unit = (0..units.count()).map(|_| OnceLock::new()).collect();
        let lines = Lines { dwarf, units, by_unit, whole: OnceLock::new(), split };
        // Without a list of every unit's addresses, all are needed soon. Damage then shows here.
        (lines.units.is_complete || lines.whole().is_some()).then_some(lines)
    }

    fn whole(&self) -> Option<&Mutex<Loaded>> {
        self.whole.get_or_init(|| Loaded::new(self.dwarf.clone())).as_deref()
    }

    /// Returns the least that has to be read for `size` bytes of code.
    fn loaded(&self, start: u64, size: u64) -> Option<MutexGuard<'_, Loaded>> {
        let loaded = match self.units.covering(start..start.saturating_add(size)) {
            Covering::Nothing => None,
            Covering::Unknown => self.whole(),
            Covering::Unit(unit) => {
                let load = || Loaded::new(Arc::new(self.units.alone(&self.dwarf, unit)?));
                self.by_unit[unit].get_or_init(load).as_deref().or_else(|| self.whole())
            }
        };
        Some(loaded?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns the line of the instruction itself, which needs only the line table.
    pub fn line(&self, LinkAddress(address): LinkAddress, options: Options, texts: &Texts) -> Option<TextId> {
        let Loaded { context, names } = &mut *self.loaded(address, 1)?;
        names.line(context.find_location(address).ok()?, options, texts)
    }

    /// Returns the lines of `size` bytes of code.
    pub fn line_ranges(&self, LinkAddress(start): LinkAddress, size: u64) -> Vec<LineRange> {
        let Some(loaded) = self.loaded(start, size) else { return Vec::new() };
        let rows =
            loaded.context.find_location_range(start, start.saturating_add(size)).into_iter().flatten();
        let mut files = HashMap::<&str, Arc<[u8]>>::default();
        let mut line_ranges = Vec::new();
        for (address, len, location) in rows {
            let (Some(path), Some(line @ 1..)) = (location.file, location.line) else { continue };
            let file = files.entry(path).or_insert_with(|| path.as_bytes().into()).clone();
            let distances = address.saturating_sub(start)..address.saturating_add(len).saturating_sub(start);
            line_ranges.push(LineRange { distances, file, line });
        }
        line_ranges.sort_by_key(|line_range| line_range.distances.start);
        line_ranges
    }

    /// Appends the functions at an address, from the innermost outwards. `lines` says whether those are wanted.
    pub fn scopes(
        &self,
        address: LinkAddress,
        lines: bool,
        options: Options,
        texts: &Texts,
        out: &mut Vec<Scope>,
    ) {
        let Some(mut loaded) = self.loaded(address.0, 1) else { return };
        let Loaded { context, names } = &mut *loaded;
        let mut lookup = context.find_frames(address.0);
        let frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames,
                LookupResult::Load { load, continuation } => {
                    let found = self.split.find(&load.parent, load.dwo_id, load.comp_dir, load.path, options);
                    lookup = continuation.resume(found.map(Arc::new))
                }
            }
        };
        let Ok(mut frames) = frames else { return };
        let mut next = frames.next().ok().flatten();
        while let Some(frame) = next {
            next = frames.next().ok().flatten();
            let name = frame.function.map_or(&b"[unknown]"[..], |function| function.name.slice());
            out.push(Scope {
                inlined: next.is_some().then(|| names.function(name, options, texts)),
                line: names.line(frame.location.filter(|_| lines), options, texts),
            });
        }
    }
}

impl Loaded {
    fn new(dwarf: Arc<Dwarf<Reader>>) -> Option<Box<Mutex<Loaded>>> {
        let context = Context::from_arc_dwarf(dwarf).ok()?;
        Some(Box::new(Mutex::new(Loaded { context, names: Names::default() })))
    }
}

impl Names {
    fn function(&mut self, name: &'static [u8], options: Options, texts: &Texts) -> TextId {
        *self.functions.entry(name.as_ptr().addr()).or_insert_with(|| {
            texts.intern(
                &(!options.keep_mangled).then(|| demangle(name)).flatten().unwrap_or_else(|| name.into()),
            )
        })
    }

    fn line(&mut self, location: Option<Location>, options: Options, texts: &Texts) -> Option<TextId> {
        let location = location?;
        let (path, number) = (location.file?, location.line.unwrap_or(0));
        let intern = || texts.intern_line(path.as_bytes(), number, options.full_paths);
        Some(*self.lines.entry((path.as_ptr().addr(), number)).or_insert_with(intern))
    }
}
