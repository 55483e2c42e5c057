//! Noticing the programs that the kernel stops watching at their exec.
//!
//! The kernel removes a task's events when it starts a program that changes its privileges or that it may not read.
//! No error says so. But the records of such a task go from its exec straight to an exit, and any other program has
//! its code mapped in between.

use std::collections::BTreeMap;

use ferf_abi::attr::field;
use ferf_abi::sideband::Sideband;
use ferf_abi::{Attr, Kind, SampleId};
use ferf_diagnostic::Diagnostic;
use foldhash::HashMap;

use crate::RingRecords;

/// An `Unwatched` holds the programs that were not watched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unwatched {
    /// It is empty if they are not known.
    pub programs: Vec<String>,
    /// It is true if no other program has started.
    pub is_all: bool,
}

impl Unwatched {
    pub fn cause(&self) -> Diagnostic {
        const MAX_NAMED: usize = 4;
        let named: Vec<_> = self.programs.iter().take(MAX_NAMED).map(|name| format!("`{name}`")).collect();
        let subject = match self.programs.len() {
            0 => "a program of this command, and what it started, are".to_owned(),
            1 => format!("{} and what it started are", named[0]),
            2..=MAX_NAMED => format!("{} and what they started are", named.join(", ")),
            _ => format!("{} and other programs are", named.join(", ")),
        };
        Diagnostic::new(
            format!(
                "{subject} missing: the kernel stops watching a task that runs a program which is set-user-id or \
                 set-group-id, has file capabilities, or cannot be read"
            ),
            "run ferf as the user and group that the program runs as, or as root with -a",
        )
    }
}

enum Change {
    Exec(String),
    Map,
    Exit,
}

pub(crate) struct Execs {
    /// It is the attr of the event that has the side-band records.
    tracker: Attr,
    /// Each comes with its time and its thread. A thread's records can be in several rings.
    pending: Vec<(u64, i32, Change)>,
    /// It is the latest time of the rounds before this one. Nothing older is still to come.
    horizon: u64,
    /// It holds the threads that have mapped nothing since their exec, with its time and their new name.
    starting: HashMap<i32, (u64, String)>,
    /// For each name, this has the shortest time from such an exec to an exit.
    ended: BTreeMap<String, u64>,
    any_started: bool,
    any_lost: bool,
}

impl Execs {
    /// Returns `None` if the records have no times to be put in order by.
    pub fn new(tracker: &Attr) -> Option<Execs> {
        tracker.samples(field::TIME).then(|| Execs {
            tracker: tracker.clone(),
            pending: Vec::new(),
            horizon: 0,
            starting: HashMap::default(),
            ended: BTreeMap::new(),
            any_started: false,
            any_lost: false,
        })
    }

    /// Takes what one pass over the rings has found.
    pub fn add_round(&mut self, rings: &[RingRecords]) {
        let records = rings.iter().flat_map(RingRecords::iter);
        for record in records.filter(|record| !matches!(record.kind, Kind::SAMPLE | Kind::SWITCH)) {
            let time = || SampleId::parse(&record, &self.tracker).map_or(0, |who| who.time);
            match Sideband::parse(&record) {
                Ok(Sideband::Comm { tid, name, exec: true, .. }) => {
                    self.pending.push((time(), tid, Change::Exec(name.escape_ascii().to_string())));
                }
                Ok(Sideband::Mmap(map)) => self.pending.push((time(), map.tid, Change::Map)),
                Ok(Sideband::Exit(task)) => self.pending.push((task.time, task.tid, Change::Exit)),
                Ok(Sideband::Lost { .. }) => self.any_lost = true,
                _ => {}
            }
        }
        self.pending.sort_by_key(|&(time, ..)| time);
        let due = self.pending.partition_point(|&(time, ..)| time <= self.horizon);
        self.horizon = self.pending.last().map_or(self.horizon, |&(time, ..)| time.max(self.horizon));
        for (time, tid, change) in self.pending.drain(..due) {
            match (change, self.starting.remove(&tid)) {
                (Change::Exec(name), _) => _ = self.starting.insert(tid, (time, name)),
                (Change::Map, _) => self.any_started = true,
                (Change::Exit, Some((since, name))) => {
                    let shortest = self.ended.entry(name).or_insert(u64::MAX);
                    *shortest = time.saturating_sub(since).min(*shortest);
                }
                (Change::Exit, None) => {}
            }
        }
    }

    /// Returns what the records up to the last round but one show. `lost` says whether a ring is known to have been
    /// full.
    pub fn unwatched(&self, lost: bool) -> Option<Unwatched> {
        // The records of a program's mappings may be the lost ones, but no program is loaded and ends this soon.
        const SHORTEST_RUN_NS: u64 = 50_000;
        let is_sure = |&(_, &lasted): &(&String, &u64)| !(lost || self.any_lost) || lasted < SHORTEST_RUN_NS;
        let programs: Vec<String> = self.ended.iter().filter(is_sure).map(|(name, _)| name.clone()).collect();
        (!programs.is_empty()).then_some(Unwatched { programs, is_all: !self.any_started })
    }
}
