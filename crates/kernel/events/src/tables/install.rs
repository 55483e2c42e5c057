//! Copying a machine's table from where it is published into the user's data directory.

use std::path::{Component, Path, PathBuf};

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Machine;

use super::load::{cores, distinct_ids, rows_of};
use super::{Tables, mapfile, places};

/// The tables of one CPU have a few dozen files, and those of all systems on a chip not many more.
const MAX_FILES: usize = 1000;

/// A `Source` is a tree of files: Intel's perfmon repository, or the source of Linux or any level of its `pmu-events`.
pub trait Source {
    /// Returns `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Diagnostic>;

    /// Returns the names in a directory. There are none if it is absent.
    fn list(&self, path: &str) -> Result<Vec<String>, Diagnostic>;
}

#[derive(Debug)]
pub enum InstallError {
    /// The source cannot be read, or has no sound table for the CPU. Another source may do.
    Source(Diagnostic),
    Destination(Diagnostic),
}

ferf_diagnostic::error_type!(InstallError);

impl From<&InstallError> for Diagnostic {
    fn from(error: &InstallError) -> Diagnostic {
        let (InstallError::Source(cause) | InstallError::Destination(cause)) = error;
        cause.clone()
    }
}

impl From<Diagnostic> for InstallError {
    fn from(cause: Diagnostic) -> InstallError {
        InstallError::Source(cause)
    }
}

/// Returns the ids of a machine's CPUs, which are several only on Arm.
pub fn cpu_ids(machine: &Machine) -> Vec<String> {
    distinct_ids(&cores(machine))
}

/// Returns the directory of `pmu-events/arch` that has a machine's tables.
pub fn architecture(machine: &Machine) -> &'static str {
    if cpu_ids(machine)[0].starts_with("0x") { "arm64" } else { "x86" }
}

/// Returns where the maker of a CPU publishes its tables. Arm and AMD do that in the source of Linux.
pub fn publisher(machine: &Machine) -> &'static str {
    match cpu_ids(machine)[0].starts_with("GenuineIntel") {
        true => "https://raw.githubusercontent.com/intel/perfmon/main",
        false => {
            "https://git.kernel.org/pub/scm/linux/kernel/git/torvalds/linux.git/plain/tools/perf/pmu-events/arch"
        }
    }
}

struct Copier<'a> {
    source: &'a dyn Source,
    /// It is the mapfile's directory in the source, with its slash.
    base: String,
    target: PathBuf,
    copied: usize,
}

fn unwritable(path: &Path, error: std::io::Error) -> InstallError {
    let fix = format!("make it writable, or name another directory in {}", places::VARIABLE);
    InstallError::Destination(diagnostic!("cannot write in {}", path.display()).because(&error).fix(fix))
}

impl Copier<'_> {
    fn write(&self, path: &str, bytes: &[u8]) -> Result<(), InstallError> {
        let path = self.target.join(path);
        let written = std::fs::create_dir_all(path.parent().unwrap_or(&self.target))
            .and_then(|()| std::fs::write(&path, bytes));
        written.map_err(|error| unwritable(&self.target, error))
    }

    fn file(&mut self, path: &str) -> Result<(), InstallError> {
        self.copied += 1;
        if self.copied > MAX_FILES {
            return Err(diagnostic!("its table has more than {MAX_FILES} files").into());
        }
        let bytes = self.source.read(&format!("{}{}", self.base, inside(path)?))?;
        self.write(path, &bytes.ok_or_else(|| diagnostic!("it lacks {path}, which its mapfile.csv names"))?)
    }

    /// `directory` is empty, or ends with its slash.
    fn list(&self, directory: &str) -> Result<Vec<String>, InstallError> {
        let mut names = self.source.list(&format!("{}{}", self.base, inside(directory)?))?;
        names.retain(|name| !name.starts_with('.'));
        names.truncate(MAX_FILES);
        Ok(names)
    }

    fn json_files(&mut self, directory: &str) -> Result<(), InstallError> {
        let names = self.list(directory)?.into_iter().filter(|name| name.ends_with(".json"));
        names.into_iter().try_for_each(|name| self.file(&format!("{directory}{name}")))
    }

    /// Copies the tables of PMUs that go by their own identifier.
    fn systems(&mut self) -> Result<(), InstallError> {
        let is_directory = |name: &String| !name.contains('.');
        for vendor in self.list("")?.into_iter().filter(is_directory) {
            for chip in self.list(&format!("{vendor}/"))?.into_iter().filter(is_directory) {
                self.json_files(&format!("{vendor}/{chip}/sys/"))?;
            }
        }
        Ok(())
    }
}

/// Refuses a path that would lead out of the table's directory.
fn inside(path: &str) -> Result<&str, Diagnostic> {
    let is_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    if is_inside { Ok(path) } else { Err(diagnostic!("it names the file {path:?}, which is outside of it")) }
}

/// Returns the directory of the source's mapfile, and its text.
fn find_mapfile(source: &dyn Source, architecture: &str) -> Result<(String, String), Diagnostic> {
    let levels = ["", "arch/", "tools/perf/pmu-events/arch/"].map(|level| format!("{level}{architecture}/"));
    for base in [String::new()].into_iter().chain(levels) {
        if let Some(bytes) = source.read(&format!("{base}mapfile.csv"))? {
            return Ok((base, String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()));
        }
    }
    Err(diagnostic!("it has no mapfile.csv for {architecture}"))
}

/// Installs the table of a machine's CPUs, in place of one that was installed for them before. That stays unless the new
/// one is whole and can be read.
pub fn install(machine: &Machine, source: &dyn Source) -> Result<Tables, InstallError> {
    let Some(root) = places::roots().into_iter().next() else {
        let fix = format!("set HOME, or name a directory in {}", places::VARIABLE);
        return Err(InstallError::Destination(Diagnostic::new("there is no directory for tables", fix)));
    };
    let (cores, ids) = (cores(machine), cpu_ids(machine));
    let (base, mapfile) = find_mapfile(source, architecture(machine))?;
    let rows = rows_of(&mapfile, &cores);
    if rows.is_empty() {
        return Err(diagnostic!("it has no table for this CPU ({})", ids.join(", ")).into());
    }
    let staging = std::fs::create_dir_all(&root).and_then(|()| tempfile::tempdir_in(&root));
    let staging = staging.map_err(|error| unwritable(&root, error))?;
    let mut copier = Copier { source, base, target: staging.path().join("new"), copied: 0 };
    for (row, _) in &rows {
        if row.is_file() { copier.file(&row.path)? } else { copier.json_files(&format!("{}/", row.path))? }
    }
    if !rows[0].0.is_file() {
        copier.json_files("")?;
        if machine.pmu_names().iter().any(|pmu| machine.pmu_detail(pmu, "identifier").is_some()) {
            copier.systems()?;
        }
    }
    // Another CPU that shares the directory must not find a line whose files are absent.
    let is_own = |line: &&str| {
        ids.iter().flat_map(|id| mapfile::rows(line, id)).any(|row| rows.iter().any(|(own, _)| *own == row))
    };
    copier.write(
        "mapfile.csv",
        mapfile.lines().filter(is_own).flat_map(|line| [line, "\n"]).collect::<String>().as_bytes(),
    )?;
    let unsound = |what: String| Diagnostic::from(what.replace(&format!("{}/", copier.target.display()), ""));
    let mut tables = Tables::read(machine, copier.target.clone(), &rows, cores.len() > 1)
        .map_err(|missing| unsound(missing.cause.what))?;
    if tables.events.is_empty() {
        return Err(diagnostic!("its table for this CPU has no events").into());
    }
    tables.source = root.join(places::own_name(&ids));
    let put_aside = if tables.source.exists() {
        std::fs::rename(&tables.source, staging.path().join("old"))
    } else {
        Ok(())
    };
    put_aside
        .and_then(|()| std::fs::rename(&copier.target, &tables.source))
        .map_err(|error| unwritable(&root, error))?;
    Ok(tables)
}
