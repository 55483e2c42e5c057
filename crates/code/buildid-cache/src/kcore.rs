//! Copies of a kernel's code as it runs, in `[kernel.kcore]/ID/TIME`.
//!
//! The kernel patches itself at boot, so only such a copy has the instructions that a trace went through.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ferf_abi::BuildId;
use ferf_elf::{Elf, Segment};
use ferf_kallsyms::Line;

use crate::Cache;

const DIRECTORY: &str = "[kernel.kcore]";
const PAGE: u64 = 4096;
const HEADER_SIZE: usize = 64;
const SEGMENT_SIZE: usize = 56;

/// kallsyms has no sizes, so this much is taken after the start of each function.
const LONGEST_FUNCTION: u64 = 64 << 10;

/// A `KcoreSource` is a `kcore` with the `kallsyms` and `modules` beside it, as in `/proc`.
pub struct KcoreSource {
    id: BuildId,
    file: File,
    header: Vec<u8>,
    segments: Vec<Segment>,
    kallsyms: String,
    modules: String,
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

fn named(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn open(path: &Path) -> io::Result<File> {
    let is_file = path.metadata().map_err(named(path))?.is_file();
    if is_file { File::open(path) } else { Err(invalid("it is not a file")) }.map_err(named(path))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).map(|_| bytes).map_err(named(path))
}

fn text(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&read(path)?).into_owned())
}

/// A kernel without modules has no list of them.
fn modules_in(directory: &Path) -> io::Result<String> {
    let path = directory.join("modules");
    if path.exists() { text(&path) } else { Ok(String::new()) }
}

fn functions(kallsyms: &str) -> impl Iterator<Item = Line<'_>> {
    Line::all(kallsyms.as_bytes()).filter(Line::is_function)
}

/// Returns what differs if the kernel has moved or its modules have changed.
fn layout<'a>(kallsyms: &'a str, modules: &'a str) -> impl PartialEq + 'a {
    let module = |line: &'a str| (line.split(' ').next(), line.split(' ').nth(5));
    let first = functions(kallsyms).next().map(|line| (line.address, line.name));
    (first, std::collections::BTreeSet::from_iter(modules.lines().map(module)))
}

impl KcoreSource {
    /// The kernel's build id is in `sys/kernel/notes`, beside the directory of `path`.
    pub fn open(path: &Path) -> io::Result<KcoreSource> {
        const HEADERS: u64 = 256 << 10;
        let (file, mut header) = (open(path)?, Vec::new());
        (&file).take(HEADERS).read_to_end(&mut header).map_err(named(path))?;
        let elf =
            Elf::new(header.clone().into()).filter(|elf| elf.address_size() == 8 && !elf.is_big_endian());
        let segments =
            elf.ok_or_else(|| invalid("it is not the core of a 64-bit, little-endian kernel"))?.segments();
        header.resize(HEADER_SIZE, 0);
        let directory = path.parent().unwrap_or(Path::new(""));
        let id = ferf_elf::build_id_in_notes(&read(&directory.join("../sys/kernel/notes"))?)
            .ok_or_else(|| invalid("its kernel has no build id"))?;
        let (kallsyms, modules) = (text(&directory.join("kallsyms"))?, modules_in(directory)?);
        Ok(KcoreSource { id, file, header, segments, kallsyms, modules })
    }

    /// Returns the pages that hold functions, in ascending order, each with where it is in the core.
    fn code(&self) -> Vec<Segment> {
        let all: Vec<_> = functions(&self.kallsyms).collect();
        let address_of =
            |wanted: &str| all.iter().find(|line| line.name == wanted.as_bytes()).map(|line| line.address);
        // What follows the image's text is freed after the boot, and may hold anyone's data now.
        let image = address_of("_stext").zip(address_of("_etext")).map(|(start, end)| start..end);
        let outside = all.iter().filter(|line| !line.module.is_empty() || image.is_none());
        let mut ranges: Vec<Range<u64>> = outside
            .map(|line| line.address..line.address.saturating_add(LONGEST_FUNCTION))
            .chain(image.clone())
            .collect();
        ranges.sort_by_key(|range| range.start);
        let mut merged = Vec::<Range<u64>>::new();
        for range in ranges {
            let (start, end) = (range.start / PAGE * PAGE, range.end.saturating_add(PAGE - 1) / PAGE * PAGE);
            match merged.last_mut().filter(|last| start <= last.end) {
                Some(last) => last.end = last.end.max(end),
                None => merged.push(start..end),
            }
        }
        let within = |range: &Range<u64>, segment: &Segment| {
            let (address, end) = (
                range.start.max(segment.address),
                range.end.min(segment.address.saturating_add(segment.len)),
            );
            let offset = segment.offset.checked_add(address - segment.address)?;
            (address < end).then(|| Segment { offset, len: end - address, address })
        };
        merged
            .iter()
            .filter_map(|range| self.segments.iter().find_map(|segment| within(range, segment)))
            .collect()
    }

    /// Writes the files `kcore`, `kallsyms` and `modules` into a directory. Only their owner can read them.
    pub fn copy_to(&self, directory: &Path) -> io::Result<()> {
        let create =
            |name| File::options().write(true).create_new(true).mode(0o400).open(directory.join(name));
        self.write_code(&mut create("kcore")?)?;
        create("kallsyms")?.write_all(self.kallsyms.as_bytes())?;
        create("modules")?.write_all(self.modules.as_bytes())
    }

    /// Writes a core with only the code.
    fn write_code(&self, out: &mut File) -> io::Result<()> {
        const LOAD: u64 = 1;
        const READ_WRITE_EXECUTE: u64 = 7;
        let code = self.code();
        let count = u16::try_from(code.len()).ok().filter(|&count| count > 0).ok_or_else(|| {
            invalid("kallsyms has no function that lies in it, as when addresses are hidden from this user")
        })?;
        // Only the identification, the type, the machine and the version stay. There are no sections.
        let mut header = self.header[..24].to_vec();
        header.extend([0, HEADER_SIZE as u64, 0].map(u64::to_le_bytes).concat());
        header.extend(
            [0, 0, HEADER_SIZE as u16, SEGMENT_SIZE as u16, count, 0, 0, 0].map(u16::to_le_bytes).concat(),
        );
        let start = (HEADER_SIZE + SEGMENT_SIZE * code.len()).next_multiple_of(PAGE as usize);
        let mut offset = start as u64;
        for &Segment { len, address, .. } in &code {
            let words = [LOAD | READ_WRITE_EXECUTE << 32, offset, address, 0, len, len, PAGE];
            header.extend(words.map(u64::to_le_bytes).concat());
            offset = offset.saturating_add(len);
        }
        header.resize(start, 0);
        out.write_all(&header)?;
        let mut buffer = vec![0; 1 << 20];
        for segment in &code {
            for done in (0..segment.len).step_by(buffer.len()) {
                let size = (segment.len - done).min(buffer.len() as u64) as usize;
                self.file.read_exact_at(&mut buffer[..size], segment.offset.saturating_add(done))?;
                out.write_all(&buffer[..size])?;
            }
        }
        Ok(())
    }
}

impl Cache {
    fn kcores(&self, id: BuildId) -> PathBuf {
        self.root.join(DIRECTORY).join(id.to_string())
    }

    /// Returns the directory of a copy that has the same kernel and modules at the same addresses.
    pub fn same_kcore(&self, source: &KcoreSource) -> Option<PathBuf> {
        let is_same = |directory: &PathBuf| match (text(&directory.join("kallsyms")), modules_in(directory)) {
            (Ok(kallsyms), Ok(modules)) => {
                let (own, given) = (layout(&kallsyms, &modules), layout(&source.kallsyms, &source.modules));
                own == given && directory.join("kcore").is_file()
            }
            _ => false,
        };
        fs::read_dir(self.kcores(source.id)).ok()?.flatten().map(|entry| entry.path()).find(is_same)
    }

    /// Makes a copy under the name `time`, and returns its directory. Only its owner can read it.
    pub fn add_kcore(&self, source: &KcoreSource, time: &str) -> io::Result<PathBuf> {
        let all = self.kcores(source.id);
        let (partial, directory) = (all.with_extension(std::process::id().to_string()), all.join(time));
        let copy = || {
            fs::create_dir_all(&partial)?;
            source.copy_to(&partial)?;
            fs::create_dir_all(&all)?;
            fs::rename(&partial, &directory)
        };
        copy().inspect_err(|_| _ = fs::remove_dir_all(&partial)).map(|()| directory)
    }
}
