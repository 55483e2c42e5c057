//! Counting around a closure.

use ferf_capture::{Counters, Target, Tasks};
use ferf_count::{Round, Row, Setup, Shape, Sums, Table};
use ferf_diagnostic::diagnostic;
use ferf_events::{Parser, Purpose};
use ferf_machine::Machine;

use crate::Error;

/// A `Count` says what a counter reported, and how far to trust it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Count {
    /// It counted all the time.
    Exact(u64),
    /// It took turns with other events, so this is scaled up from a part of the time.
    Estimated(u64),
    /// It never got one of the CPU's counters.
    NeverScheduled,
    /// This machine cannot count it, for this reason.
    Unsupported(String),
}

impl Count {
    /// Returns the number, if it is exact or estimated.
    pub fn value(&self) -> Option<u64> {
        if let Count::Exact(value) | Count::Estimated(value) = self { Some(*value) } else { None }
    }
}

/// A `Counted` is one event's result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Counted {
    /// It is the event's name. `:u` is added if this user may count only user space.
    pub event: String,
    /// The count is in the kernel's unit, so clocks are in nanoseconds.
    pub count: Count,
}

fn counted(setup: &Setup, row: &Row) -> Counted {
    let own =
        setup.set.events.iter().zip(&setup.refusals).filter(|(event, _)| event.number == row.event.number);
    let refusal = own.filter_map(|(_, refusal)| refusal.as_ref()).next();
    let count = match row.count {
        ferf_count::Count::Exact(value) => Count::Exact(value),
        ferf_count::Count::Estimated { value, .. } => Count::Estimated(value),
        ferf_count::Count::NeverScheduled | ferf_count::Count::Idle => Count::NeverScheduled,
        ferf_count::Count::Unsupported => {
            Count::Unsupported(refusal.map(ToString::to_string).unwrap_or_default())
        }
    };
    Counted { event: row.name.to_owned(), count }
}

/// Runs `work`, and counts `events` in this thread and in the threads and processes that it starts meanwhile.
///
/// `events` is what follows `ferf stat -e`, such as `cycles:u,instructions:u` or `{branches,branch-misses}`. There is
/// a result for each, in order. Counts include the few thousand instructions that turn the counters on and off. Each
/// event takes an open file, so the process's soft limit on those is raised to its hard limit.
///
/// Intel's `topdown-*` events need `slots`, whose count comes last if it had to be added.
///
/// # Errors
///
/// `work` is not run if an event is misspelt or is known to hang this machine, or if this user may count nothing. An
/// event that the machine merely lacks is [`Count::Unsupported`].
pub fn count<T>(events: &str, work: impl FnOnce() -> T) -> Result<(T, Vec<Counted>), Error> {
    let machine = Machine::this();
    let mut parser = Parser::new(&machine, Purpose::Counting);
    parser.add(events).map_err(Error::of)?;
    if let Some(event) = parser.set.events.iter().find(|event| event.tool.is_some()) {
        let fix = "use `task-clock`, or `std::time::Instant`";
        return Err(Error::of(diagnostic!("`{}` is no counter", event.name).fix(fix)));
    }
    parser.set.group_under_slots(&machine);
    ferf_capture::avoid_faults(&mut parser.set, ferf_capture::FaultPolicy::Refuse).map_err(Error::of)?;
    let thread = rustix::thread::gettid().as_raw_nonzero().get();
    let target = Target { tasks: Tasks::Threads(vec![thread]), cpus: None };
    let counters = Counters::open(&parser.set, &target, true, false, &machine).map_err(Error::of)?;

    let failed = |cause| Error::of(ferf_count::Error::Counters(cause));
    counters.start().map_err(failed)?;
    let result = work();
    counters.set_enabled(false).map_err(failed)?;
    let round = Round { counts: counters.read().map_err(failed)?, ..Round::default() };

    let Counters { set, refusals, cells, .. } = counters;
    let setup = Setup { set, refusals, cells, ..Setup::default() };
    let table = Table::new(&setup, &[Sums::new(&setup, &round, &Shape::MERGED)], Shape::MERGED);
    let mut rows: Vec<&Row> = table.rows.iter().collect();
    rows.sort_by_key(|row| row.event.number);
    Ok((result, rows.into_iter().map(|row| counted(&setup, row)).collect()))
}
