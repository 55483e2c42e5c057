//! The time from one tracepoint to the next of another in the same thread.

use ferf_tracepoints::FieldReader;
use foldhash::{HashMap, HashSet};

use crate::rings::Item;
use crate::{Ftrace, Plan, Result, Session, Tracepoint};

/// An event has its time before it can be read, so the latest ones wait this many nanoseconds for any that are earlier.
const MARGIN: u64 = 100_000_000;

#[derive(Clone, Copy)]
enum Mark {
    Start { thread: i32 },
    End { thread: i32 },
    GapStart,
    GapEnd,
}

#[derive(Default)]
struct Pairing {
    waiting: Vec<(u64, Mark)>,
    starts: HashMap<i32, u64>,
    open_gaps: usize,
}

impl Pairing {
    /// A thread can have run on the CPU that has a gap, so no thread's start outlasts one.
    fn pair_until(&mut self, limit: u64, mut visit: impl FnMut(u64)) {
        self.waiting.sort_by_key(|&(time, _)| time);
        let ready = self.waiting.partition_point(|&(time, _)| time < limit);
        for (time, mark) in self.waiting.drain(..ready) {
            match mark {
                Mark::Start { thread } if self.open_gaps == 0 => _ = self.starts.insert(thread, time),
                Mark::Start { .. } => {}
                Mark::End { thread } => {
                    if let Some(start) = self.starts.remove(&thread) {
                        visit(time.saturating_sub(start));
                    }
                }
                Mark::GapStart => {
                    self.starts.clear();
                    self.open_gaps += 1;
                }
                Mark::GapEnd => self.open_gaps -= 1,
            }
        }
    }
}

pub struct Pairs {
    start_id: u64,
    end_id: u64,
    fields: [FieldReader; 2],
    /// The kernel also lets through the switches and wakeups in which a traced thread is only the other party.
    threads: Option<HashSet<i32>>,
    pairing: Pairing,
}

impl Pairs {
    pub fn new(ftrace: &Ftrace, plan: &Plan, start: &Tracepoint, end: &Tracepoint) -> Result<Pairs> {
        let (start_id, fields) = ftrace.fields(&start.file("format"), ["common_type", "common_pid"])?;
        let (end_id, []) = ftrace.fields(&end.file("format"), [])?;
        let threads =
            plan.threads.as_ref().filter(|_| !plan.inherit).map(|ids| ids.iter().copied().collect());
        Ok(Pairs { start_id, end_id, fields, threads, pairing: Pairing::default() })
    }

    /// Gives `visit` the nanoseconds of each pair that is certain by now. Returns whether there was anything to read.
    pub fn read(&mut self, session: &mut Session, visit: impl FnMut(u64)) -> Result<bool> {
        let ([kind, thread], waiting) = (&self.fields, &mut self.pairing.waiting);
        let mut cpu = 0;
        let round = session.rings()?.read(|item| match item {
            Item::Ring { index } => cpu = index as i32,
            Item::Gap { start, end } => waiting.extend([(start, Mark::GapStart), (end, Mark::GapEnd)]),
            Item::Event { time, payload } => {
                // Each CPU has an idle thread of its own, and all of them have the id 0.
                let thread = thread.number(payload).filter(|&id| id != 0).map_or(!cpu, |id| id as i32);
                if self.threads.as_ref().is_none_or(|threads| threads.contains(&thread)) {
                    // One tracepoint can be both, which gives the time between its hits.
                    let is = |id| kind.number(payload) == Some(id);
                    waiting.extend(is(self.end_id).then_some((time, Mark::End { thread })));
                    waiting.extend(is(self.start_id).then_some((time, Mark::Start { thread })));
                }
            }
        })?;
        self.pairing.pair_until(round.complete_until.saturating_sub(MARGIN), visit);
        Ok(round.has_read)
    }

    /// Gives `visit` the remaining pairs, once everything has been read.
    pub fn finish(mut self, visit: impl FnMut(u64)) {
        self.pairing.pair_until(u64::MAX, visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_paired_across_cpus_and_never_across_a_gap() {
        let (start, end) = (|thread| Mark::Start { thread }, |thread| Mark::End { thread });
        let first_cpu =
            [(10, start(1)), (40, start(1)), (55, start(2)), (70, end(1)), (71, end(2)), (80, start(2))];
        let second_cpu = [(11, end(2)), (13, end(1)), (50, Mark::GapStart), (60, Mark::GapEnd), (89, end(2))];
        let mut pairing = Pairing { waiting: [&first_cpu[..], &second_cpu].concat(), ..Pairing::default() };
        let mut times = Vec::new();
        for limit in [12, 56, u64::MAX] {
            pairing.pair_until(limit, |time| times.push(time));
        }
        assert_eq!(times, [3, 9]);
    }
}
