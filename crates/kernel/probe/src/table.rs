//! The kernel's tables of probes: `kprobe_events` and `uprobe_events`.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use ferf_diagnostic::diagnostic;
use ferf_machine::{Machine, Tracefs};
use rustix::io::Errno;

use crate::{Definition, Error, Location, Result};

/// `Features` says what a kernel's definitions can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// It came with Linux 4.9.
    pub hex: bool,
    /// It came with Linux 4.12.
    pub return_offsets: bool,
    /// It came with Linux 5.4, like the next.
    pub several_points: bool,
    pub immediates: bool,
}

impl Features {
    /// Returns the features that tracefs describes. Without that, those of today's kernels.
    pub fn of(tracefs: Option<&Tracefs>) -> Features {
        let help = tracefs.and_then(|tracefs| tracefs.read("README").ok());
        let help = help.as_deref().map(String::from_utf8_lossy).filter(|help| help.contains("fetcharg"));
        let says = |words| help.as_ref().is_none_or(|help| help.contains(words));
        Features {
            hex: says("x8/16"),
            return_offsets: says("place (kretprobe)"),
            several_points: says("Create/append/"),
            immediates: says("\\imm-value"),
        }
    }
}

/// An `Installed` is a point that the kernel has.
#[derive(Clone, Debug)]
pub struct Installed {
    pub group: String,
    pub event: String,
    pub in_program: bool,
    pub(crate) returns: bool,
    pub(crate) location: String,
    /// It holds the names of its arguments.
    pub fields: Vec<String>,
}

impl Installed {
    fn parse(line: &str, in_program: bool) -> Option<Installed> {
        let mut words = line.split_whitespace();
        let (kind, name) = words.next()?.split_once(':')?;
        let ((group, event), location) = (name.split_once('/')?, words.next()?.to_owned());
        let fields = words.filter_map(|word| Some(word.split_once('=')?.0.to_owned())).collect();
        Some(Installed {
            group: group.to_owned(),
            event: event.to_owned(),
            in_program,
            returns: kind.starts_with('r'),
            location,
            fields,
        })
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.group, self.event)
    }
}

pub struct Table {
    pub tracefs: Tracefs,
}

fn kind(in_program: bool) -> &'static str {
    if in_program { "uprobe" } else { "kprobe" }
}

impl Table {
    pub fn open() -> Result<Table> {
        Machine::this()
            .tracefs()
            .map(|tracefs| Table { tracefs })
            .map_err(|cause| Error { errno: Errno::ACCESS, cause })
    }

    pub fn features(&self) -> Features {
        Features::of(Some(&self.tracefs))
    }

    pub fn has(&self, group: &str, event: &str) -> bool {
        self.tracefs.has(&format!("events/{group}/{event}"))
    }

    fn unreachable(&self, in_program: bool, error: &io::Error) -> Error {
        let kind = kind(in_program);
        let fix = match error.kind() {
            io::ErrorKind::NotFound => {
                format!("use a kernel that is built with CONFIG_{}_EVENTS", kind.to_uppercase())
            }
            io::ErrorKind::ReadOnlyFilesystem => "mount tracefs for writing".to_owned(),
            _ => "run as root".to_owned(),
        };
        let plain = || diagnostic!("cannot open {kind}_events in tracefs").because(error).fix(fix);
        Error {
            errno: Error::errno_of(error),
            cause: Machine::this().facts().explain_probes(kind).unwrap_or_else(plain),
        }
    }

    fn read(&self, in_program: bool) -> io::Result<Vec<Installed>> {
        let text = self.tracefs.read(&format!("{}_events", kind(in_program)))?;
        Ok(String::from_utf8_lossy(&text)
            .lines()
            .filter_map(|line| Installed::parse(line, in_program))
            .collect())
    }

    /// Returns the probes in the kernel, and then those in programs. It fails only if neither table can be read.
    pub fn installed(&self) -> Result<Vec<Installed>> {
        match [false, true].map(|in_program| self.read(in_program)) {
            [Err(_), Err(error)] => Err(self.unreachable(true, &error)),
            tables => Ok(tables.into_iter().flatten().flatten().collect()),
        }
    }

    /// The inner result is the kernel's answer to the line.
    fn command(&self, in_program: bool, line: &[u8]) -> Result<io::Result<()>> {
        let file = self.tracefs.append(&format!("{}_events", kind(in_program)));
        Ok(file.map_err(|error| self.unreachable(in_program, &error))?.write_all(line))
    }

    /// Returns what the kernel has logged of a line that it refused, since Linux 5.2.
    fn complaint(&self, definition: &Definition) -> Option<String> {
        let log = String::from_utf8_lossy(&self.tracefs.read("error_log").ok()?).into_owned();
        let [message, command, caret] = *log.lines().collect::<Vec<_>>().last_chunk()?;
        let part = command.get(caret.find('^')?..)?.split_whitespace().next().unwrap_or_default();
        command.contains(&format!("{}/{} ", definition.group, definition.event)).then_some(())?;
        Some(format!("{}, at `{part}`", message.split_once("error: ")?.1))
    }

    fn add_one(&self, definition: &Definition) -> Result<()> {
        const LONGEST_LINE: usize = 4094;
        let (mut written, mut held) = (definition.clone(), None);
        // `uprobe_events` takes only a path, and ends it at a space or a `#`. The kernel keeps the file, so the name of
        // a descriptor will do.
        if let Location::Program { path, .. } = &mut written.location
            && path
                .to_str()
                .is_none_or(|path| path.contains(|sign: char| !sign.is_ascii_graphic() || sign == '#'))
            && let Ok(file) = File::open(&path)
        {
            *path = format!("/proc/self/fd/{}", held.insert(file).as_raw_fd()).into();
        }
        let line = format!("{written}\n");
        if line.len() > LONGEST_LINE {
            return Err(Error::invalid(
                format!(
                    "the definition of {} has more than the kernel's {LONGEST_LINE} bytes",
                    definition.name()
                ),
                "give it fewer arguments",
            ));
        }
        self.command(matches!(definition.location, Location::Program { .. }), line.as_bytes())?.map_err(|error| {
            let errno = Error::errno_of(&error);
            let fix = match (errno, &definition.location) {
                (Errno::ILSEQ, _) => "give the offset of an instruction's first byte",
                (_, Location::Kernel(_)) => "correct that part; if it is the place, probe a caller, because `notrace` functions and freed code take no probes",
                _ => "correct that part, or leave it out if this kernel is too old for it",
            };
            let why = self.complaint(definition).unwrap_or_else(|| error.to_string());
            Error::new(errno, format!("the kernel refused `{definition}`: {why}"), fix)
        })
    }

    /// Adds all of them, or none. Their names must be new.
    pub fn add<'a>(&self, definitions: impl IntoIterator<Item = &'a Definition>) -> Result<()> {
        let mut added: Vec<&Definition> = Vec::new();
        let outcome = definitions
            .into_iter()
            .try_for_each(|definition| self.add_one(definition).map(|()| added.push(definition)));
        for Definition { group, event, location, .. } in added.into_iter().filter(|_| outcome.is_err()) {
            let _ = self.command(
                matches!(location, Location::Program { .. }),
                format!("-:{group}/{event}\n").as_bytes(),
            );
        }
        outcome
    }

    /// Removes all the points of an event.
    pub fn remove(&self, Installed { group, event, in_program, .. }: &Installed) -> Result<()> {
        self.command(*in_program, format!("-:{group}/{event}\n").as_bytes())?.map_err(|error| {
            let fix = format!(
                "end the command that uses it, or write 0 to events/{group}/{event}/enable in tracefs"
            );
            Error::new(Error::errno_of(&error), format!("cannot remove {group}:{event}: {error}"), fix)
        })
    }

    /// Returns one point of each event that can be seen, in the order of the tables.
    pub fn events(&self) -> Vec<Installed> {
        let mut seen = foldhash::HashSet::default();
        let points = [false, true].into_iter().flat_map(|in_program| self.read(in_program)).flatten();
        points.filter(|point| seen.insert(point.name())).collect()
    }
}
