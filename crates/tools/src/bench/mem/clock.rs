//! What `bench mem` measures with: the time, or this thread's cycles.

use std::time::Instant;

use ferf_capture::{Counters, FaultPolicy, Target, Tasks, avoid_faults};
use ferf_events::{Parser, Purpose};
use ferf_machine::Machine;

use crate::shared::failure::{Describe, Result, failure};

pub enum Clock {
    Seconds(Instant),
    Cycles(Box<Counters>),
}

impl Clock {
    pub fn new(counts_cycles: bool) -> Result<Clock> {
        if !counts_cycles {
            return Ok(Clock::Seconds(Instant::now()));
        }
        let machine = Machine::this();
        let mut parser = Parser::new(&machine, Purpose::Counting);
        parser.add("cycles").map_err(|error| error.cause)?;
        avoid_faults(&mut parser.set, FaultPolicy::Refuse)?;
        let thread = rustix::thread::gettid().as_raw_nonzero().get();
        let target = Target { tasks: Tasks::Threads(vec![thread]), cpus: None };
        let counters = Counters::open(&parser.set, &target, false, false, &machine)?;
        if let Some(cause) = counters.refusals.iter().flatten().next() {
            return Err(cause.clone().context("cannot count the cycles for --cycles").into());
        }
        counters.set_enabled(true).describe("cannot start counting cycles")?;
        Ok(Clock::Cycles(Box::new(counters)))
    }

    fn now(&self) -> Result<f64> {
        let counters = match self {
            Clock::Seconds(start) => return Ok(start.elapsed().as_secs_f64()),
            Clock::Cycles(counters) => counters,
        };
        let cells = counters.read().describe("cannot read the cycles")?;
        // A hybrid CPU has a counter for each kind of core, and one of them runs at a time.
        let running: u64 = cells.iter().map(|cell| cell.running).sum();
        if cells.first().is_some_and(|cell| running < cell.enabled - cell.enabled / 100) {
            let shared =
                failure!("the count of cycles is incomplete, because it took turns with other events");
            return Err(shared.fix("stop the other profilers, or leave out --cycles"));
        }
        Ok(cells.iter().map(|cell| cell.value as f64).sum())
    }

    /// Returns the seconds or cycles that `work` took, and its result.
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(f64, T)> {
        let start = self.now()?;
        let result = work();
        Ok((self.now()? - start, result))
    }
}
