//! Compiled BPF objects: their programs, loaded, and the events that their sections name.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use aya::programs::{Program, ProgramError};
use ferf_machine::Machine;
use object::elf::{EM_BPF, FileHeader64, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use rustix::io::Errno;

use crate::{Error, Result};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    /// It is written as `-e` takes a probe.
    Probe(String),
    Tracepoint(String, String),
}

/// Returns what a section's name asks for, in libbpf's spelling or in perf's.
fn hook(section: &str) -> Option<Hook> {
    let tracepoint = |(system, name): (&str, &str)| Hook::Tracepoint(system.to_owned(), name.to_owned());
    match section.split_once('/') {
        Some((kind @ ("kprobe" | "kretprobe" | "uprobe" | "uretprobe"), place)) => {
            Some(Hook::Probe(format!("{kind}:{place}")))
        }
        Some(("tracepoint" | "tp", name)) => name.split_once('/').map(tracepoint),
        _ if !section.contains('=') => {
            section.split_once(':').filter(|_| !section.contains('/')).map(tracepoint)
        }
        _ => {
            Some(Hook::Probe(match section.strip_prefix("exec=").map(|rest| rest.split_once([';', '\n'])) {
                Some(parts) => format!("uprobe:{}:{}", parts?.0, parts?.1),
                None => format!("kprobe:{section}"),
            }))
        }
    }
}

/// The loader knows only libbpf's spelling, so this gives the sections bare kinds for names, in a longer table.
fn rename(bytes: &mut Vec<u8>, kinds: &[(usize, &str)]) -> Option<()> {
    let header = *FileHeader64::<Endianness>::parse(&bytes[..]).ok()?;
    let (endian, end) = (header.endian().ok()?, bytes.len() as u64);
    let (count, index) = (header.e_shnum(endian).into(), usize::from(header.e_shstrndx.get(endian).0));
    let names = header.section_headers(endian, &bytes[..]).ok()?.get(index)?;
    let mut table = object::read::elf::SectionHeader::data(names, endian, &bytes[..]).ok()?.to_vec();
    let headers = bytes.get_mut(usize::try_from(header.e_shoff(endian)).ok()?..)?;
    let (headers, _) = object::slice_from_bytes_mut::<SectionHeader64<Endianness>>(headers, count).ok()?;
    for &(section, kind) in kinds {
        headers.get_mut(section)?.sh_name.set(endian, table.len().try_into().ok()?);
        table.extend(kind.bytes().chain([0]));
    }
    headers[index].sh_offset.set(endian, end);
    headers[index].sh_size.set(endian, table.len() as u64);
    bytes.extend(table);
    Some(())
}

/// Returns an error with all its causes.
fn chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn refusal(path: &Path, program: &str, error: ProgramError) -> Error {
    match error {
        ProgramError::LoadError { io_error, verifier_log } => {
            let log = verifier_log.to_string();
            let what = format!(
                "the kernel refused `{program}` of {}: {io_error}\nthe verifier's log:\n{}",
                path.display(),
                log.trim_end()
            );
            Error::new(Error::errno_of(&io_error), what, "correct the program as the log's last lines say")
        }
        other => Error::invalid(
            format!("cannot load `{program}` of {}: {}", path.display(), chain(&other)),
            "correct the program",
        ),
    }
}

/// Returns each program's hook and descriptor. A program keeps its maps alive.
pub(crate) fn load(path: &Path) -> Result<Vec<(Hook, OwnedFd)>> {
    const COMPILE: &str = "compile one with `clang -O2 -g -target bpf -c prog.c -o prog.o`";
    let shown = path.display();
    let regular = path
        .metadata()
        .and_then(|status| if status.is_file() { Ok(()) } else { Err(io::ErrorKind::InvalidInput.into()) });
    let mut bytes = regular
        .and_then(|()| std::fs::read(path))
        .map_err(|error| Error::absent(format!("cannot read {shown}"), COMPILE).because(error))?;
    let not_bpf = || Error::invalid(format!("{shown} is not a BPF object"), COMPILE);
    let elf = ElfFile64::<Endianness>::parse(&bytes[..])
        .ok()
        .filter(|elf| elf.elf_header().e_machine(elf.endian()) == EM_BPF)
        .ok_or_else(not_bpf)?;
    let (mut programs, mut renamed) = (Vec::new(), Vec::new());
    for symbol in elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        let Some(section) =
            section.filter(|section| section.kind() == SectionKind::Text && section.name() != Ok(".text"))
        else {
            continue;
        };
        let name = section.name().unwrap_or_default();
        let hook = hook(name).ok_or_else(|| {
            let fix = "name it `kprobe/FUNC`, `kretprobe/FUNC`, `uprobe/PATH:FUNC`, `uretprobe/PATH:FUNC` or `tracepoint/SYSTEM/NAME`";
            Error::invalid(format!("the section `{name}` of {shown} names no probe and no tracepoint"), fix)
        })?;
        if name.contains(' ') {
            let what = format!(
                "the section `{name}` of {shown} asks for variables as its program's arguments, which ferf does not pass"
            );
            return Err(Error::invalid(what, "read them from the registers that the program is given"));
        }
        if !["kprobe/", "kretprobe/", "uprobe/", "uretprobe/", "tracepoint/", "tp/"]
            .iter()
            .any(|kind| name.starts_with(kind))
        {
            renamed.push((
                section.index().0,
                if matches!(hook, Hook::Probe(_)) { "kprobe" } else { "tracepoint" },
            ));
        }
        programs.push((symbol.name().unwrap_or_default().to_owned(), hook));
    }
    if programs.is_empty() {
        return Err(Error::invalid(
            format!("{shown} has no program in a section that names an event"),
            "put one in a section such as `kprobe/vfs_read`",
        ));
    }
    if !renamed.is_empty() {
        rename(&mut bytes, &renamed).ok_or_else(not_bpf)?;
    }
    if let Some(cause) = Machine::this().facts().explain_bpf() {
        return Err(Error { errno: Errno::PERM, cause });
    }
    let unusable = |why: String| {
        Error::invalid(
            format!("cannot load {shown}: {why}"),
            "correct its maps and its types, or compile it with -g",
        )
    };
    let mut loaded = aya::Ebpf::load(&bytes).map_err(|error| unusable(chain(&error)))?;
    let load = |(name, hook): (String, Hook)| {
        let program =
            loaded.program_mut(&name).ok_or_else(|| unusable(format!("`{name}` is not a program")))?;
        match program {
            Program::KProbe(program) => program.load(),
            Program::UProbe(program) => program.load(),
            Program::TracePoint(program) => program.load(),
            _ => Err(ProgramError::UnexpectedProgramType),
        }
        .and_then(|()| Ok((hook, program.fd()?.as_fd().try_clone_to_owned()?)))
        .map_err(|error| refusal(path, &name, error))
    };
    programs.into_iter().map(load).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_sections_are_understood() {
        let probe = |text: &str| Some(Hook::Probe(text.to_owned()));
        assert_eq!(hook("uretprobe//bin/a:f"), probe("uretprobe:/bin/a:f"));
        assert_eq!(hook("exec=/bin/a;e=f%return"), probe("uprobe:/bin/a:e=f%return"));
        assert_eq!(hook("func=vfs_read"), probe("kprobe:func=vfs_read"));
        assert_eq!(hook("tp/sched/sched_switch"), hook("sched:sched_switch"));
        assert_eq!(["xdp", "kprobe", "raw_tp/x", "exec=/bin/a"].map(hook), [None, None, None, None]);
    }
}
