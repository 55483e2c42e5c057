//! From the names of metrics to a plan.

use std::ops::Range;
use std::rc::Rc;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::tables::{Definition, Grouping};
use ferf_events::{EventCache, Parser, nearest};
use ferf_machine::{Machine, Pmu, Reach};

use crate::bind::{Bound, Family, Finder, bind};
use crate::common::{self, Common, DEFAULT_GROUPS};
use crate::constants::Constants;
use crate::groups::{Packer, Place};
use crate::{Display, Formula, Plan, Scope, Sharing};

/// This is the name for all of RAPL's domains.
pub const ENERGY: &str = "energy";

/// Returns the events of the energy domains that the machine has.
pub fn energy_domains(machine: &Machine) -> Vec<String> {
    let domains =
        |pmu: &'static str| machine.alias_names(pmu).into_iter().map(move |name| format!("{pmu}/{name}/"));
    ["power", "power_core"].into_iter().flat_map(domains).collect()
}

/// An `Error` says why a metric cannot be counted.
#[derive(Debug)]
pub enum Error {
    /// It is a mistake in what was asked.
    Asked(Diagnostic),
    /// The machine lacks something that the metric needs.
    Machine(Diagnostic),
}

ferf_diagnostic::error_type!(Error);

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        let (Error::Asked(cause) | Error::Machine(cause)) = error;
        cause.clone()
    }
}

pub struct Planner<'a, 'm> {
    /// They are about the metrics of a group that were left out, and those that can have no value.
    pub warnings: Vec<Diagnostic>,
    /// If it is set, the metrics that are added from now on also get the events that only their thresholds take.
    pub counts_thresholds: bool,
    pub(crate) event_cache: Rc<EventCache<'m>>,
    pub(crate) constants: Constants<'a>,
    pub(crate) packer: Packer,
    plan: Plan,
    finder: Finder<'a, 'm>,
    sharing: Sharing,
    /// For each formula, this has where its events are, and the events that only its threshold takes.
    places: Vec<(Vec<Place>, Vec<Family>)>,
    /// It holds the positions of the formulas whose thresholds are to have all their events.
    judged: Vec<usize>,
}

impl<'a, 'm> Planner<'a, 'm> {
    pub fn new(parser: &'a mut Parser<'m>, scope: Scope<'a>, sharing: Sharing) -> Planner<'a, 'm> {
        let event_cache = parser.event_cache.clone();
        Planner {
            warnings: Vec::new(),
            constants: Constants::new(event_cache.machine, scope),
            packer: Packer::new(event_cache.machine),
            plan: Plan::default(),
            finder: Finder::new(parser),
            places: Vec::new(),
            judged: Vec::new(),
            counts_thresholds: false,
            event_cache,
            sharing,
        }
    }

    /// Returns the PMUs of the cores, without those of core types that are offline, not watched or filtered out.
    pub(crate) fn watched_cores(&self) -> Vec<Pmu> {
        let all = self.packer.cores.iter().map(|core| &core.pmu);
        let all = all.filter(|pmu| self.finder.parser.pmu_filter.objection(&pmu.name).is_none());
        all.filter(|pmu| pmu.has_cpus_among(self.constants.scope.cpus)).cloned().collect()
    }

    fn bind(&mut self, definition: &Definition) -> Result<Bound, Diagnostic> {
        let cores = self.watched_cores();
        let core = cores.iter().find(|pmu| definition.pmu.as_ref().is_none_or(|own| *own == pmu.name));
        if let (None, Some(pmu)) = (core, &definition.pmu) {
            if let Some(objection) = self.finder.parser.pmu_filter.objection(pmu) {
                return Err(objection);
            }
            return Err(match self.is_unwatched(definition) {
                true => diagnostic!("it is for {pmu}, and none of these CPUs is of that type")
                    .fix("use -C with those in that PMU's `cpus` file in sysfs"),
                false => self.event_cache.machine.facts().explain_missing_unit(pmu),
            });
        }
        let tables = definition.refers.then(|| self.event_cache.tables().ok()).flatten();
        bind(
            definition,
            tables.map_or(&[], |tables| &tables.metrics),
            core,
            &mut self.finder,
            &self.constants,
        )
    }

    /// Returns whether the machine has names for all that a metric needs.
    pub fn can_count(&mut self, definition: &Definition) -> bool {
        self.bind(&Definition { threshold: String::new(), ..definition.clone() })
            .is_ok_and(|bound| bound.unknown_latency.is_none())
    }

    fn place(&mut self, families: &[Family], sharing: Sharing) -> Result<Vec<Place>, Diagnostic> {
        let mut places = Vec::new();
        for family in families {
            let leader =
                self.packer.slots_of(family).map(|pmu| self.finder.find_on(pmu, "slots")).transpose()?;
            places.push(leader.map(|leader| self.packer.place_share(family, &leader)));
        }
        Ok(self.packer.place(families, places, sharing))
    }

    /// Returns whether a metric is for a core type that the machine has, and that is not watched.
    fn is_unwatched(&self, definition: &Definition) -> bool {
        let is_own = |pmu: &Pmu| definition.pmu.as_ref() == Some(&pmu.name);
        self.packer.cores.iter().any(|core| is_own(&core.pmu)) && !self.watched_cores().iter().any(is_own)
    }

    /// It is shown with the event `row`, or else with its first.
    pub(crate) fn add_metric(
        &mut self,
        definition: &Definition,
        display: Display,
        row: Option<&str>,
    ) -> Result<(), Error> {
        let Definition { name, pmu, scale, .. } = definition.clone();
        if self.plan.formulas.iter().any(|formula| formula.name == name && formula.pmu == pmu) {
            return Ok(());
        }
        let failed = |why: Diagnostic| Error::Machine(why.context(format_args!("cannot count `{name}`")));
        let Bound { program, mut events, needed, unknown_latency } = self.bind(definition).map_err(failed)?;
        self.warnings.extend(unknown_latency.map(|event| {
            diagnostic!(
                "`{name}` has no value: this CPU's table lacks the retirement latency of `{event}`, and ferf does not sample it").fix("use another metric, or add the mean to the table that `ferf tables` names"
            )
        }));
        let spare = events.split_off(needed);
        let group = match definition.grouping {
            Grouping::Always => true,
            Grouping::Never => false,
            Grouping::WithoutWatchdog => !self.packer.watchdog,
            Grouping::WithoutSmt => !self.event_cache.machine.has_smt(),
        };
        let places = self
            .place(&events, Sharing { group: group && self.sharing.group, ..self.sharing })
            .map_err(failed)?;
        let shown = row.and_then(|row| events.iter().position(|family| family[0].goes_by(row))).unwrap_or(0);
        if self.counts_thresholds && program.threshold.is_some() {
            self.judged.push(self.places.len());
        }
        self.places.push((places, spare));
        self.plan.formulas.push(Formula { name, pmu, scale, display, events: Vec::new(), shown, program });
        Ok(())
    }

    /// Those that take the cores' counters are added for each core type, unless the types are merged.
    fn add_common(&mut self, all: &[Common], display: &Display) -> Result<(), Error> {
        let mut types = self.watched_cores();
        types
            .retain(|pmu| matches!(pmu.reach, Reach::CoreType(_)) && !self.constants.scope.merges_core_types);
        for common in all.iter().filter(|common| !common.hardware || types.is_empty()) {
            self.add_metric(&common.definition, display.clone(), Some(common.row))?;
        }
        for pmu in &types {
            for common in all.iter().filter(|common| common.hardware) {
                let own = Definition { pmu: Some(pmu.name.clone()), ..common.definition.clone() };
                self.add_metric(&own, display.clone(), Some(common.row))?;
            }
        }
        Ok(())
    }

    /// Adds the metrics of some of [`DEFAULT_GROUPS`]. Top-down goes with the first.
    pub fn add_defaults(&mut self, details: Range<usize>) -> Result<(), Error> {
        let mut all = common::all(self.constants.scope.whole_cpus);
        all.retain(|common| details.contains(&common.detail));
        // Each of these few events is counted once and by itself, so on most CPUs none has to take turns.
        for common in all.iter_mut().filter(|common| common.detail == 0) {
            common.definition.grouping = Grouping::Never;
        }
        self.add_common(&all, &Display::Row)?;
        if details.contains(&0) {
            self.add_default_topdown();
        }
        Ok(())
    }

    fn add_energy(&mut self) -> Result<(), Error> {
        let machine = self.event_cache.machine;
        match &energy_domains(machine)[..] {
            [] => {
                let cause = machine.facts().explain_no_energy();
                let none = Diagnostic::new(
                    "the `power` PMU has no domains on this CPU",
                    "measure with a meter, or through hwmon",
                );
                Err(Error::Machine(cause.unwrap_or(none).context("cannot count energy")))
            }
            domains => domains.iter().try_for_each(|domain| {
                let family = self.finder.find(domain, None).map_err(Error::Machine)?;
                self.place(&[family], Sharing { group: false, merge: true }).map(drop).map_err(Error::Machine)
            }),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let own: Vec<Definition> = common::all(false).into_iter().map(|common| common.definition).collect();
        let metrics = self.event_cache.tables().into_iter().flat_map(|tables| &tables.metrics).chain(&own);
        let known =
            metrics.flat_map(|metric| [&metric.name].into_iter().chain(&metric.alias).chain(&metric.groups));
        let known = known.cloned().chain([ENERGY.to_owned()]);
        let what = format!("`{name}` is not a metric that ferf has");
        match (nearest(name, known), self.event_cache.tables_or_cause()) {
            (Some(nearest), _) => Error::Asked(Diagnostic::new(what, format!("did you mean `{nearest}`?"))),
            (None, Ok(_)) => Error::Asked(Diagnostic::new(what, "see `ferf list metric metricgroup`")),
            (None, Err(cause)) => Error::Asked(cause.prefixed(format_args!("{what}, and "))),
        }
    }

    /// Adds a metric on each core type that has it, or as much of a group as the machine can count.
    pub fn add(&mut self, name: &str) -> Result<(), Error> {
        if name.eq_ignore_ascii_case(ENERGY) {
            return self.add_energy();
        }
        let is_named = |metric: &Definition| metric.goes_by(name) || metric.is_in(name);
        let mut common = common::all(self.constants.scope.whole_cpus);
        common.retain(|common| is_named(&common.definition));
        self.add_common(&common, &Display::Asked)?;
        // Of the groups of common metrics, the tables add only to the first.
        if !common.is_empty() && !name.eq_ignore_ascii_case(DEFAULT_GROUPS[0]) {
            return Ok(());
        }
        let (event_cache, built_in) = (self.event_cache.clone(), self.built_in_topdown());
        let all = event_cache.tables().into_iter().flat_map(|tables| &tables.metrics);
        let mut chosen: Vec<&Definition> = all.filter(|metric| is_named(metric)).collect();
        if chosen.is_empty() && built_in.iter().any(is_named) {
            self.check_whole_cores()?;
            chosen.extend(built_in.iter().filter(|metric| is_named(metric)));
        }
        if !chosen.iter().all(|metric| self.is_unwatched(metric)) {
            chosen.retain(|metric| !self.is_unwatched(metric));
        }
        let mut failure = |metric: &Definition| self.add_metric(metric, Display::Asked, None).err();
        let failures = chosen.iter().filter_map(|metric| Some((metric.name.as_str(), failure(metric)?)));
        let (names, errors): (Vec<&str>, Vec<Error>) = failures.unzip();
        match errors.into_iter().next() {
            None if chosen.is_empty() && common.is_empty() => return Err(self.unknown(name)),
            None => {}
            Some(error) if names.len() == chosen.len() && common.is_empty() => return Err(error),
            Some(Error::Asked(why) | Error::Machine(why)) => {
                self.warnings.push(why.context(format_args!("`{name}` goes without {}", names.join(", "))));
            }
        }
        Ok(())
    }

    /// It comes after all metrics, so a threshold shares their events and never pushes one out of its group.
    fn place_thresholds(&mut self) {
        for formula in std::mem::take(&mut self.judged) {
            let mut lacking = self.places[formula].1.clone();
            lacking.retain(|family| self.packer.find(family).is_none());
            if let Err(why) = self.place(&lacking, self.sharing) {
                let name = &self.plan.formulas[formula].name;
                self.warnings.push(why.context(format_args!("`{name}` goes without its threshold")));
            }
        }
    }

    /// Appends the events to the parser's set.
    pub fn finish(mut self) -> (Plan, Vec<Diagnostic>) {
        self.place_thresholds();
        let with_spare = |(own, spare): &(Vec<Place>, Vec<Family>)| {
            own.iter().copied().map(Some).chain(spare.iter().map(|family| self.packer.find(family))).collect()
        };
        let places: Vec<Vec<Option<Place>>> = self.places.iter().map(with_spare).collect();
        let typed = self.finder.parser.set.numbers();
        let numbers = self.packer.finish(&mut self.finder.parser.set);
        let number = |(team, member): Place| numbers[team][member];
        let mut asked = Vec::new();
        for ((formula, places), (own, _)) in self.plan.formulas.iter_mut().zip(places).zip(self.places) {
            formula.events = places.into_iter().map(|place| place.map(number)).collect();
            // The leader of a group has a row if any of its members has.
            let own = own.into_iter().flat_map(|(team, member)| [(team, 0), (team, member)]).map(number);
            match formula.display {
                Display::Asked => asked.extend(own),
                _ => self.plan.hidden.extend(own),
            }
        }
        self.plan.hidden.retain(|number| *number >= typed && !asked.contains(number));
        (self.plan, self.warnings)
    }
}
