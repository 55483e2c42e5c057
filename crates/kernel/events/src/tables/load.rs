//! Choosing a machine's files, and reading them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Machine;

use super::json::{self, Json};
use super::mapfile::{self, Row};
use super::units::Units;
use super::{Missing, Tables, event, metric, places};

/// Each metric can refer to each other one. The largest published tables have under a thousand.
const MAX_METRICS: usize = 5000;

fn broken(path: &Path, why: Diagnostic) -> Missing {
    let cause = why.context(format_args!("cannot read the table {}", path.display()));
    Missing { cause: cause.fix("remove it, or replace it by running `ferf tables install`"), broken: true }
}

fn read(path: &Path) -> Result<String, Missing> {
    json::read(path).map_err(|why| broken(path, why))
}

/// `looked` are the directories whose mapfile lacks the CPU.
fn absent(id: &str, roots: &[PathBuf], looked: &[PathBuf]) -> Missing {
    let list = |paths: &[PathBuf]| {
        paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    };
    let seen = match looked {
        [] => format!("no mapfile.csv under {}", list(roots)),
        _ => format!("no line for it in the mapfile.csv of {}", list(looked)),
    };
    let what = format!("no table of events and metrics is installed for this CPU ({id})");
    Missing {
        cause: Diagnostic::diagnosed("no-tables", what, seen, "run `ferf tables install`"),
        broken: false,
    }
}

struct Reader<'a> {
    tables: Tables,
    units: Units<'a>,
    /// It holds the entries of the architecture, which a core's table can name with `ArchStdEvent`.
    standard: Vec<&'a Json<'a>>,
}

impl<'a> Reader<'a> {
    fn inherited<'e>(&self, entry: &Json<'e>) -> Option<Json<'e>>
    where
        'a: 'e,
    {
        let wanted = Some(entry.text("ArchStdEvent")).filter(|name| !name.is_empty())?;
        let is_it = |base: &&&Json| {
            ["EventName", "MetricName"].iter().any(|key| base.text(key).eq_ignore_ascii_case(wanted))
        };
        let base: &Json<'e> = self.standard.iter().find(is_it)?;
        Some(Json::Object([entry.members(), base.members()].concat()))
    }

    fn latency(&mut self, event: &str, mean: &str) {
        self.tables.latencies.extend(mean.parse().ok().map(|mean| (event.to_owned(), mean)));
    }

    /// `core` is the PMU of an entry that names none, and `typed` says that the machine has other cores too.
    fn entry(&mut self, entry: &Json, core: &str, typed: bool, topic: Option<&Rc<str>>) {
        let name = event::name(entry);
        let unit = event::unit(entry, name.as_deref().unwrap_or_default());
        let pmus = self.units.instances(if unit.is_empty() { core } else { &unit }, entry.text("Compat"));
        // Those of every system on a chip are together.
        if pmus.is_empty() && !entry.text("Compat").is_empty() {
            return;
        }
        let core_type = if unit.starts_with("cpu_") { Some(&*unit) } else { Some(core).filter(|_| typed) };
        self.tables.metrics.extend(metric::definition(entry, core_type.map(str::to_owned)));
        if let Some(name) = name {
            self.latency(&name, entry.text("RetirementLatencyMean"));
            let unit = if unit.is_empty() { core.to_owned() } else { unit };
            let topic = topic.cloned().unwrap_or_else(|| unit.as_str().into());
            self.tables.events.push(event::named(entry, name, unit, pmus, topic, &self.units));
        }
    }

    /// The kernel's files are named after their `topic`.
    fn file(&mut self, path: &Path, core: &str, typed: bool, topical: bool) -> Result<(), Missing> {
        let text = read(path)?;
        let file = Json::parse(&text).map_err(|why| broken(path, why))?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        // Intel's own layout has the latencies in a file of their own.
        for (event, latencies) in file.get("Data").map_or(&[][..], Json::members) {
            self.latency(event.as_text(), latencies.text("MEAN"));
        }
        if stem == "metricgroups" {
            let described =
                file.members().iter().map(|(name, text)| (name.as_text().into(), text.as_text().into()));
            self.tables.groups.extend(described);
        }
        let topic = topical.then(|| Rc::from(stem.replace('-', " ")));
        for entry in file.items().iter().chain(file.list("Events")).chain(file.list("Metrics")) {
            self.entry(self.inherited(entry).as_ref().unwrap_or(entry), core, typed, topic.as_ref());
        }
        if self.tables.metrics.len() > MAX_METRICS {
            return Err(broken(path, diagnostic!("it gives this CPU more than {MAX_METRICS} metrics")));
        }
        Ok(())
    }

    fn row(&mut self, row: &Row, core: &str, typed: bool) -> Result<(), Missing> {
        let path = self.tables.source.join(&row.path);
        if row.is_file() {
            return self.file(&path, row.pmu.as_deref().unwrap_or(core), typed || row.pmu.is_some(), false);
        }
        match &places::json_files(&path)[..] {
            [] => Err(broken(&path, "it is not a directory of JSON files".into())),
            files => files.iter().try_for_each(|file| self.file(file, core, typed, true)),
        }
    }

    /// Reads the tables of PMUs that go by their own identifier, and not by the CPU's.
    fn systems(&mut self) -> Result<(), Missing> {
        let vendors = places::children(&self.tables.source);
        let chips = vendors.iter().flat_map(|vendor| places::children(vendor));
        chips
            .flat_map(|chip| places::json_files(&chip.join("sys")))
            .try_for_each(|file| self.file(&file, "", false, true))
    }
}

/// Returns each id of the machine's CPUs, with the PMU of events that name none. Only Arm's core types have an id each.
pub(crate) fn cores(machine: &Machine) -> Vec<(String, String)> {
    let mut pmus = machine.core_pmu_names();
    pmus.retain(|pmu| !pmu.starts_with("cpu_"));
    if pmus.is_empty() {
        pmus.push("cpu".to_owned());
    }
    pmus.into_iter()
        .map(|pmu| (mapfile::cpu_id(machine, &pmu).unwrap_or("unknown".to_owned()), pmu))
        .collect()
}

/// `Rows` holds the rows of a machine's CPUs, each with the PMU of the events that name none.
type Rows = Vec<(Row, String)>;

pub(crate) fn rows_of(mapfile: &str, cores: &[(String, String)]) -> Rows {
    cores
        .iter()
        .flat_map(|(id, pmu)| mapfile::rows(mapfile, id).into_iter().map(|row| (row, pmu.clone())))
        .collect()
}

/// Returns the ids of the cores, without repeats.
pub(crate) fn distinct_ids(cores: &[(String, String)]) -> Vec<String> {
    let mut ids: Vec<String> = cores.iter().map(|(id, _)| id.clone()).collect();
    ids.dedup();
    ids
}

fn find(cores: &[(String, String)]) -> Result<(PathBuf, Rows), Missing> {
    let (roots, mut looked) = (places::roots(), Vec::new());
    for directory in
        roots.iter().flat_map(|root| places::mapped(root, &places::own_name(&distinct_ids(cores))))
    {
        let rows = rows_of(&read(&directory.join("mapfile.csv"))?, cores);
        if !rows.is_empty() {
            return Ok((directory, rows));
        }
        looked.extend((!looked.contains(&directory)).then_some(directory));
    }
    Err(absent(&cores[0].0, &roots, &looked))
}

impl Tables {
    pub fn load(machine: &Machine) -> Result<Tables, Missing> {
        let cores = cores(machine);
        let (directory, rows) = find(&cores)?;
        Tables::read(machine, directory, &rows, cores.len() > 1)
    }

    /// It reads only the mapfiles.
    pub fn is_installed(machine: &Machine) -> bool {
        find(&cores(machine)).is_ok()
    }

    pub(crate) fn read(
        machine: &Machine,
        source: PathBuf,
        rows: &[(Row, String)],
        typed: bool,
    ) -> Result<Tables, Missing> {
        let of_kernel = !rows[0].0.is_file();
        let paths = if of_kernel { places::json_files(&source) } else { Vec::new() };
        let texts = paths.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
        let files =
            paths.iter().zip(&texts).map(|(path, text)| Json::parse(text).map_err(|why| broken(path, why)));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let mut reader = Reader {
            tables: Tables { source, ..Tables::default() },
            units: Units::new(machine),
            standard: files.iter().flat_map(Json::items).collect(),
        };
        rows.iter().try_for_each(|(row, core)| reader.row(row, core, typed))?;
        if of_kernel && reader.units.pmus.iter().any(|pmu| machine.pmu_detail(pmu, "identifier").is_some()) {
            reader.systems()?;
        }
        let mut tables = reader.tables;
        tables.events.sort_by(|a, b| (&a.name, &a.unit).cmp(&(&b.name, &b.unit)));
        tables.events.dedup_by(|a, b| (&a.name, &a.unit) == (&b.name, &b.unit));
        Ok(tables)
    }
}
