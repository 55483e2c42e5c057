//! `ferf tables`.

mod archive;
mod server;

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::tables::{InstallError, Source, Tables};
use ferf_machine::Machine;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::text::shown;

flags! {
    struct Flags {
        from: Option<OsString> = raw("--from <source>", "take it from this URL, directory or tar archive"),
    }
}

pub const COMMAND: Command = Command {
    name: "tables",
    summary: "Show or install the vendor's table of this CPU's events and metrics",
    action: &Run(show),
    operands: Operands::Words("[install [<options>]]"),
    children: &[&INSTALL],
    examples: &[
        ("Install the names of this CPU's events, and its metrics", "tables install"),
        (
            "Take them from the distribution's source of Linux",
            "tables install --from /usr/src/linux-source-7.3.tar.xz",
        ),
        ("Show which table is in use", "tables"),
    ],
    ..Command::USUAL
};

const INSTALL: Command = Command {
    name: "tables install",
    summary: "Install the table from the CPU's maker, or else from a kernel's source in /usr/src",
    action: &Run(install),
    ..Command::USUAL
};

/// This is where distributions put the kernel's source.
const SOURCES: &str = "/usr/src";

struct Directory(PathBuf);

impl Source for Directory {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        let path = self.0.join(path);
        path.is_file()
            .then(|| std::fs::read(&path))
            .transpose()
            .map_err(|error| diagnostic!("{}", path.display()).because(error))
    }

    fn list(&self, path: &str) -> Result<Vec<String>, Diagnostic> {
        match self.0.join(path).read_dir() {
            Ok(entries) => {
                Ok(entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect())
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(Vec::new())
            }
            Err(error) => Err(diagnostic!("{path}").because(error)),
        }
    }
}

fn open(place: &OsStr, machine: &Machine) -> Result<Box<dyn Source>, Diagnostic> {
    Ok(match place.to_str().filter(|text| text.starts_with("http://") || text.starts_with("https://")) {
        Some(url) => Box::new(server::Server::new(url)),
        None if Path::new(place).is_dir() => Box::new(Directory(place.into())),
        None => {
            Box::new(archive::Archive::open(Path::new(place), ferf_events::tables::architecture(machine))?)
        }
    })
}

/// Returns the kernels' sources in a directory, as trees or as archives, from the latest version down.
fn kernel_sources(directory: &Path) -> Vec<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_source = |path: &PathBuf| {
        let is_archive = path.is_file() && name(path).starts_with("linux") && name(path).contains(".tar");
        is_archive || path.join("tools/perf/pmu-events").is_dir()
    };
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut all: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_source).collect();
    let version = |path: &Path| -> Vec<u32> {
        name(path)
            .split(|sign: char| !sign.is_ascii_digit())
            .filter_map(|number| number.parse().ok())
            .collect()
    };
    all.sort_by_key(|path| std::cmp::Reverse((version(path), path.is_dir())));
    all
}

fn describe(tables: &Tables) -> String {
    let (events, metrics) = (tables.events.len(), tables.metrics.len());
    format!("{events} events and {metrics} metrics in {}\n", shown(tables.source.to_string_lossy().as_ref()))
}

fn install(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let machine = Machine::this();
    let usual = || {
        let local = kernel_sources(Path::new(SOURCES)).into_iter().map(PathBuf::into_os_string);
        [ferf_events::tables::publisher(&machine).into()].into_iter().chain(local).collect()
    };
    let places: Vec<OsString> = flags.from.as_deref().map_or_else(usual, |place| vec![place.to_owned()]);
    let mut failures = Vec::new();
    for place in &places {
        cx.say(format!("Reading {}", place.display()));
        match open(place, &machine)
            .map_err(InstallError::Source)
            .and_then(|source| ferf_events::tables::install(&machine, &*source))
        {
            Ok(tables) => return cx.end_with(format!("Installed {}", describe(&tables)).into_bytes()),
            Err(InstallError::Destination(cause)) => return Err(cause.into()),
            Err(InstallError::Source(why)) => {
                failures.push(format!("{}: {}", place.display(), shown(why.to_string())))
            }
        }
    }
    Err(failure!("cannot install a table").seen(failures.join("\n")).fix(
        "install a recent kernel's source, as with `apt install linux-source`, or give \
         --from an archive or a tree of Linux or of Intel's perfmon",
    ))
}

fn show(cx: &Context, (): &()) -> Result<ExitCode> {
    let machine = Machine::this();
    let tables = Tables::load(&machine).map_err(|missing| missing.cause)?;
    let ids = shown(ferf_events::tables::cpu_ids(&machine).join(", "));
    cx.end_with(format!("{ids}: {}", describe(&tables)).into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_kernels_source_is_tried_first_and_headers_never() {
        let directory = tempfile::tempdir().unwrap();
        for tree in ["linux-headers-7.4.0/include", "linux-6.12/tools/perf/pmu-events"] {
            std::fs::create_dir_all(directory.path().join(tree)).unwrap();
        }
        for file in ["linux-source-6.8.0.tar.bz2", "linux-source-7.3.tar.xz", "linux-patch-7.3-rt.patch.xz"] {
            std::fs::write(directory.path().join(file), "").unwrap();
        }
        let expected = ["linux-source-7.3.tar.xz", "linux-6.12", "linux-source-6.8.0.tar.bz2"];
        assert_eq!(kernel_sources(directory.path()), expected.map(|name| directory.path().join(name)));
    }
}
