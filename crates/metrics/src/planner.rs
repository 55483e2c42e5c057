//! From the names of metrics to a plan.

use std::rc::Rc;

use ferf_events::{Parser, Shelf, nearest};
use ferf_machine::{Machine, Pmu};
use ferf_tables::{Definition, Grouping};

use crate::bind::{Bound, Family, Finder, bind};
use crate::constants::Constants;
use crate::groups::{Packer, Place};
use crate::{Formula, Plan, Scope, Sharing};

/// The name for all of RAPL's domains.
pub const ENERGY: &str = "energy";

/// The events of those that the machine has.
pub fn energy_domains(machine: &Machine) -> Vec<String> {
    let domains =
        |pmu: &'static str| machine.alias_names(pmu).into_iter().map(move |name| format!("{pmu}/{name}/"));
    ["power", "power_core"].into_iter().flat_map(domains).collect()
}

/// Each with its cause and its fix.
#[derive(Debug)]
pub enum Error {
    /// A mistake in what was asked.
    Asked(String),
    Machine(String),
}

pub struct Planner<'a, 'm> {
    /// The names that are metrics without any table, for hints.
    pub built_in: Vec<String>,
    /// About the metrics of a group that were left out.
    pub warnings: Vec<String>,
    pub(crate) shelf: Rc<Shelf<'m>>,
    pub(crate) constants: Constants<'a>,
    pub(crate) packer: Packer,
    pub(crate) plan: Plan,
    finder: Finder<'a, 'm>,
    sharing: Sharing,
    /// For each formula, where its events are.
    places: Vec<Vec<Place>>,
}

impl<'a, 'm> Planner<'a, 'm> {
    pub fn new(parser: &'a mut Parser<'m>, scope: Scope<'a>, sharing: Sharing) -> Planner<'a, 'm> {
        let shelf = parser.shelf.clone();
        Planner {
            built_in: Vec::new(),
            warnings: Vec::new(),
            constants: Constants::new(shelf.machine, scope),
            packer: Packer::new(shelf.machine),
            plan: Plan::default(),
            finder: Finder::new(parser),
            places: Vec::new(),
            shelf,
            sharing,
        }
    }

    fn bind(&mut self, definition: &Definition) -> Result<Bound, String> {
        let mut cores = self.packer.cores.iter().map(|core| &core.pmu);
        let core = cores.find(|pmu| definition.pmu.as_ref().is_none_or(|own| *own == pmu.name));
        if let (None, Some(pmu)) = (core, &definition.pmu) {
            return Err(self.shelf.machine.facts().explain_missing_unit(pmu).to_string());
        }
        let tables = definition.refers.then(|| self.shelf.tables().ok()).flatten();
        bind(
            definition,
            tables.map_or(&[], |tables| &tables.metrics),
            core,
            &mut self.finder,
            &self.constants,
        )
    }

    /// Whether the machine has names for all that a metric needs.
    pub fn can_count(&mut self, definition: &Definition) -> bool {
        self.bind(definition).is_ok()
    }

    fn place(&mut self, families: &[Family], sharing: Sharing) -> Result<Vec<Place>, String> {
        let mut places = Vec::new();
        for family in families {
            let leader =
                self.packer.slots_of(family).map(|pmu| self.finder.find_on(pmu, "slots")).transpose()?;
            places.push(leader.map(|leader| self.packer.place_share(family, &leader)));
        }
        Ok(self.packer.place(families, places, sharing))
    }

    /// Events that belong together, and need no formula.
    pub(crate) fn add_events(&mut self, names: &[&str], core: &Pmu) -> Result<(), Error> {
        let families: Result<Vec<_>, _> = names.iter().map(|name| self.finder.find_on(core, name)).collect();
        families.and_then(|families| self.place(&families, self.sharing)).map(drop).map_err(Error::Machine)
    }

    pub(crate) fn add_metric(&mut self, definition: &Definition) -> Result<(), Error> {
        let Definition { name, pmu, scale, .. } = definition.clone();
        if self.plan.formulas.iter().any(|formula| formula.name == name && formula.pmu == pmu) {
            return Ok(());
        }
        let failed = |why| Error::Machine(format!("cannot count `{name}`: {why}"));
        let Bound { steps, events } = self.bind(definition).map_err(failed)?;
        let group = match definition.grouping {
            Grouping::Always => true,
            Grouping::Never => false,
            Grouping::WithoutWatchdog => !self.packer.watchdog,
            Grouping::WithoutSmt => !self.shelf.machine.has_smt(),
        };
        let places = self
            .place(&events, Sharing { group: group && self.sharing.group, ..self.sharing })
            .map_err(failed)?;
        self.places.push(places);
        self.plan.formulas.push(Formula { name, pmu, scale, events: Vec::new(), steps });
        Ok(())
    }

    fn add_energy(&mut self) -> Result<(), Error> {
        let machine = self.shelf.machine;
        match &energy_domains(machine)[..] {
            [] => {
                let cause = machine.facts().explain_no_energy().map(|cause| cause.to_string());
                let none = "the `power` PMU has no domains on this CPU\n   fix: measure with a meter, or through hwmon";
                Err(Error::Machine(format!("cannot count energy: {}", cause.as_deref().unwrap_or(none))))
            }
            domains => domains.iter().try_for_each(|domain| {
                let family = self.finder.find(domain, None).map_err(Error::Machine)?;
                self.place(&[family], Sharing { group: false, merge: true }).map(drop).map_err(Error::Machine)
            }),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let metrics = self.shelf.tables().into_iter().flat_map(|tables| &tables.metrics);
        let known =
            metrics.flat_map(|metric| [&metric.name].into_iter().chain(&metric.alias).chain(&metric.groups));
        let known = known.chain(&self.built_in).cloned().chain([ENERGY.to_owned()]);
        let what = format!("`{name}` is not a metric that ferf has");
        match (nearest(name, known), self.shelf.tables_or_cause()) {
            (Some(nearest), _) => Error::Asked(format!("{what}\n   fix: did you mean `{nearest}`?")),
            (None, Ok(_)) => Error::Asked(format!("{what}\n   fix: see `ferf list metric metricgroup`")),
            (None, Err(cause)) => Error::Asked(format!("{what}, and {cause}")),
        }
    }

    /// A metric on each core type that has it, or as much of a group as the machine can count.
    pub fn add(&mut self, name: &str) -> Result<(), Error> {
        if name.eq_ignore_ascii_case(ENERGY) {
            return self.add_energy();
        }
        let shelf = self.shelf.clone();
        let all = shelf.tables().into_iter().flat_map(|tables| &tables.metrics);
        let chosen: Vec<&Definition> =
            all.filter(|metric| metric.goes_by(name) || metric.is_in(name)).collect();
        let failures =
            chosen.iter().filter_map(|metric| Some((metric.name.as_str(), self.add_metric(metric).err()?)));
        let (names, errors): (Vec<&str>, Vec<Error>) = failures.unzip();
        match errors.into_iter().next() {
            None if chosen.is_empty() => return Err(self.unknown(name)),
            None => {}
            Some(error) if names.len() == chosen.len() => return Err(error),
            Some(Error::Asked(why) | Error::Machine(why)) => {
                self.warnings.push(format!("`{name}` goes without {}: {why}", names.join(", ")));
            }
        }
        Ok(())
    }

    /// Appends the events to the parser's set.
    pub fn finish(mut self) -> (Plan, Vec<String>) {
        let numbers = self.packer.finish(&mut self.finder.parser.set);
        for (formula, places) in self.plan.formulas.iter_mut().zip(self.places) {
            formula.events = places.into_iter().map(|(team, member)| numbers[team][member]).collect();
        }
        (self.plan, self.warnings)
    }
}
