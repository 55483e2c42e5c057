//! Cache occupancy and memory traffic, from monitoring groups of the resctrl file system.

mod group;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ferf_abi::stat::Counts;
use ferf_diagnostic::Diagnostic;
use ferf_events::{EventSet, Quantity, Tool};
use ferf_machine::Machine;
use group::{Group, Turn};

use crate::{Error, Tasks};

/// A `Meter` is one event, which has a file for each group and each cache.
struct Meter {
    quantity: Quantity,
    /// Each comes with its last value.
    files: Vec<(PathBuf, u64)>,
    /// These say since when it is on, and what it had counted up to then.
    on: Option<Instant>,
    counts: Counts,
    /// Once a reading is missing, no sum is true.
    failure: Option<Diagnostic>,
}

fn read(file: &Path) -> Result<u64, Diagnostic> {
    let text =
        std::fs::read_to_string(file).map_or_else(|error| error.to_string(), |text| text.trim().to_owned());
    text.parse().map_err(|_| lost(file, &format!("gave `{text}`")))
}

fn lost(file: &Path, how: &str) -> Diagnostic {
    Diagnostic::new(
        format!("the count was lost, as {} {how}", file.display()),
        "have fewer groups in resctrl, and let nothing change them meanwhile: AMD's CPUs count only some at a time",
    )
}

impl Meter {
    fn new(quantity: Quantity, groups: &[PathBuf]) -> Meter {
        let caches = groups.iter().flat_map(|group| group::directories(&group.join("mon_data")));
        let files: Vec<PathBuf> =
            caches.map(|cache| cache.join(quantity.name())).filter(|file| file.exists()).collect();
        let failure =
            files.is_empty().then(|| lost(Path::new(quantity.name()), "is in no directory of mon_data"));
        // AMD's CPUs start to count at the first reading, which has no value.
        files.iter().for_each(|file| drop(read(file)));
        let files = files.into_iter().map(|file| (file, 0)).collect();
        Meter { quantity, files, on: None, counts: Counts::default(), failure }
    }

    /// Brings the counts up to now.
    fn update(&mut self) -> Result<(), Diagnostic> {
        let (level, mut sum) = (self.quantity == Quantity::Occupancy, 0u64);
        for (file, last) in &mut self.files {
            let value = read(file)?;
            let before = if level || self.on.is_none() { 0 } else { *last };
            sum = sum.saturating_add(value.checked_sub(before).ok_or_else(|| lost(file, "went backwards"))?);
            *last = value;
        }
        if let Some(since) = &mut self.on {
            let start = std::mem::replace(since, Instant::now());
            let time = self.counts.enabled + (since.duration_since(start).as_nanos() as u64).max(1);
            let value = if level { sum } else { self.counts.value.saturating_add(sum) };
            self.counts = Counts { value, enabled: time, running: time };
        }
        Ok(())
    }

    fn update_unless_failed(&mut self) {
        self.failure = self.failure.take().or_else(|| self.update().err());
    }
}

/// A `Monitor` holds the events of a set that are resctrl's. Its groups go when it does.
#[derive(Default)]
pub struct Monitor {
    /// It is indexed by event.
    meters: BTreeMap<usize, Meter>,
    _groups: Vec<Group>,
    /// It is true if threads kept appearing outside the groups.
    pub raced: bool,
}

/// A task can be in only one monitoring group, so taking it would spoil the counts of whoever has it.
fn refuse_if_taken(control: &Path, own: Option<&Group>, threads: &BTreeSet<i32>) -> Result<(), Diagnostic> {
    for other in
        group::monitoring_groups(control).iter().filter(|&path| own.is_none_or(|own| own.path != *path))
    {
        if let Some(tid) = group::tasks(other).intersection(threads).next() {
            return Err(Diagnostic::new(
                format!(
                    "thread {tid} is in the monitoring group {}, and can be in only one",
                    other.display()
                ),
                "read that group's `mon_data`, or end what is using it",
            ));
        }
    }
    Ok(())
}

/// Makes a group under each control group that has any of the threads, so that their share of the cache stays as it is.
fn enlist(root: &Path, tasks: &Tasks, machine: &Machine) -> Result<(Vec<Group>, bool), Diagnostic> {
    const MAX_PASSES: usize = 8;
    let turn = Turn::take(root, Duration::from_secs(2))?;
    let (mut groups, mut done) = (BTreeMap::<PathBuf, Group>::new(), BTreeSet::new());
    // A thread that starts before its parent has been moved is outside.
    for _ in 0..MAX_PASSES {
        let mut left: BTreeSet<i32> =
            tasks.threads(machine).into_iter().filter(|tid| !done.contains(tid)).collect();
        groups.values().flat_map(|own| group::tasks(&own.path)).for_each(|tid| _ = left.remove(&tid));
        if left.is_empty() {
            return Ok((groups.into_values().collect(), false));
        }
        let controls = group::control_groups(root);
        controls.iter().try_for_each(|control| refuse_if_taken(control, groups.get(control), &left))?;
        for control in controls.into_iter().rev() {
            let members = if control == root { left.clone() } else { &group::tasks(&control) & &left };
            if !members.is_empty() && !groups.contains_key(&control) {
                groups.insert(control.clone(), turn.make(&control)?);
            }
            for tid in members {
                let what = format!("move thread {tid} to a monitoring group");
                groups[&control].add(tid).map_err(|error| turn.failure(&what, &error))?;
                left.remove(&tid);
                done.insert(tid);
            }
        }
    }
    Ok((groups.into_values().collect(), true))
}

impl Monitor {
    /// The events are off at first. Whether there are any or not, the groups of killed runs are removed.
    pub fn open(set: &EventSet, tasks: &Tasks, machine: &Machine) -> Result<Monitor, Error> {
        let quantity = |index: usize| match set.events[index].tool {
            Some(Tool::Resctrl(quantity)) => Some((index, quantity)),
            _ => None,
        };
        let wanted: Vec<(usize, Quantity)> = (0..set.events.len()).filter_map(quantity).collect();
        let root = machine.resctrl_root();
        root.iter().for_each(|root| drop(Turn::take(root, Duration::ZERO)));
        if wanted.is_empty() {
            return Ok(Monitor::default());
        }
        let explained =
            |cause| Error::Target(machine.facts().explain_resctrl(&machine.resctrl()).unwrap_or(cause));
        let root =
            root.ok_or_else(|| explained(Diagnostic::new("resctrl was being mounted", "try again")))?;
        let (groups, raced) = if *tasks == Tasks::All {
            Default::default()
        } else {
            enlist(&root, tasks, machine).map_err(explained)?
        };
        let paths = match &groups[..] {
            // A control group's counts include those of its monitoring groups.
            [] if *tasks == Tasks::All => group::control_groups(&root),
            [] => return Err(tasks.gone()),
            groups => groups.iter().map(|group| group.path.clone()).collect(),
        };
        let meters =
            wanted.into_iter().map(|(index, quantity)| (index, Meter::new(quantity, &paths))).collect();
        Ok(Monitor { meters, _groups: groups, raced })
    }

    pub fn set_enabled(&mut self, enabled: bool, chosen: impl Fn(usize) -> bool) {
        for (_, meter) in
            self.meters.iter_mut().filter(|(event, meter)| chosen(**event) && meter.on.is_some() != enabled)
        {
            meter.update_unless_failed();
            meter.on = enabled.then(Instant::now);
        }
    }

    /// Returns what one of its events has counted while it was on.
    pub fn read(&mut self, event: usize) -> Result<Counts, Diagnostic> {
        let Some(meter) = self.meters.get_mut(&event) else { return Ok(Counts::default()) };
        if meter.on.is_some() {
            meter.update_unless_failed();
        }
        meter.failure.clone().map_or(Ok(meter.counts), Err)
    }
}
