//! The stream's part in `--off-cpu`, `--wall` and `lock --user`, which make samples of their own for waits.

use ferf_abi::attr::{flag, read};
use ferf_capture::Tasks;
use ferf_events::{Event, WallRole};

use super::Stream;
use crate::Error;
use crate::off_cpu::OffCpu;
use crate::wall::Wall;

impl Stream {
    /// Returns a time before which all records are in the rings.
    pub(super) fn horizon(&self) -> u64 {
        self.off_cpu.as_ref().map(OffCpu::now).or(self.wall.as_ref().map(Wall::now)).unwrap_or(0)
    }

    /// Returns how many of the records that waits are made from have been lost, at least.
    fn losses(&self, is_crowded: bool) -> u64 {
        // The kernel reports a loss only with its ring's next record, which may be long in coming.
        let (events, counted) =
            (&self.capture.set.events, if is_crowded { self.capture.lost() } else { Vec::new() });
        if self.wall.is_none() || events[0].attr.read_format & read::LOST == 0 {
            return self.inspector.totals.lost.max(counted.iter().sum());
        }
        // A stack that is lost is only one that was not sampled.
        let tells_of_turns = |event: &Event| {
            event.attr.has(flag::COMM) || matches!(event.wall_role, Some(WallRole::Wakeups { .. }))
        };
        events.iter().zip(counted).filter(|(event, _)| tells_of_turns(event)).map(|(_, lost)| lost).sum()
    }

    /// Replaces the round's records of switches by the waits that have ended before `horizon`.
    pub(super) fn pair_waits(&mut self, horizon: u64) -> Result<(), Error> {
        if self.off_cpu.is_none() && self.wall.is_none() {
            return Ok(());
        }
        let crowded = self.capture.crowded();
        let lost = self.losses(!crowded.is_empty()).max(self.lost_before_pairing);
        let has_lost = lost > std::mem::replace(&mut self.lost_before_pairing, lost);
        if let Some(off_cpu) = &mut self.off_cpu {
            self.round.rings.iter_mut().for_each(|ring| off_cpu.take_from(&mut ring.records));
            off_cpu.pair(&mut self.round.trailing, horizon, has_lost);
        }
        if let Some(wall) = &mut self.wall {
            wall.take_from(&mut self.round.rings, has_lost.then_some(&crowded));
            wall.advance(horizon, &mut self.round.trailing);
            wall.adapt(&self.capture)?;
        }
        self.read_blocked(false);
        Ok(())
    }

    /// Reads the stacks of the threads that stay blocked without one: `all`, or as many as a round has time for.
    pub fn read_blocked(&mut self, all: bool) {
        if let (Some(wall), Some(unwinding)) = (&mut self.wall, &mut self.inspector.unwinding) {
            wall.read_blocked(unwinding, all);
        }
    }

    /// Returns whether a round has work to do even if the rings are empty.
    pub fn has_unread_waits(&self) -> bool {
        self.wall.as_ref().is_some_and(Wall::has_unread_waits)
    }

    /// Returns the threads of these processes that have events, by their processes and their own ids.
    fn watched_threads(&self, tasks: &Tasks, pids: &[i32]) -> Vec<(i32, i32)> {
        let (machine, watched) = (&self.machine, self.capture.threads());
        let threads =
            pids.iter().flat_map(|&pid| machine.threads(pid).into_iter().map(move |tid| (pid, tid)));
        threads.filter(|(_, tid)| *tasks == Tasks::All || watched.contains(tid)).collect()
    }

    /// Starts to account for the time of the threads that these processes have already. One without events would seem to
    /// stay in its first state for ever.
    pub fn add_threads(&mut self, tasks: &Tasks, pids: &[i32]) {
        let threads = self.wall.is_some().then(|| self.watched_threads(tasks, pids));
        if let Some((wall, threads)) = self.wall.as_mut().zip(threads) {
            wall.start(threads);
        }
    }

    /// Writes samples for the known threads that are blocked in the syscall of `ongoing_calls`.
    pub fn add_ongoing_calls(&mut self, tasks: &Tasks) -> Result<(), Error> {
        if self.ongoing_calls.is_none() {
            return Ok(());
        }
        let mut pids = Vec::from_iter(self.inspector.known.iter().copied());
        pids.retain(|&pid| pid != std::process::id() as i32);
        // The unwinder learns of processes in a round.
        self.flush(false)?;
        for (pid, tid) in self.watched_threads(tasks, &pids) {
            let readers = self.ongoing_calls.as_mut().zip(self.inspector.unwinding.as_mut());
            let Some(sample) = readers.and_then(|(calls, unwinding)| calls.sample(pid, tid, unwinding))
            else {
                continue;
            };
            self.round.trailing.extend(sample);
            self.inspector.totals.samples += 1;
            // The first stack in a program takes long enough for the rings to fill.
            if self.capture.holds(1) {
                self.flush(false)?;
            }
        }
        Ok(())
    }

    /// Starts or stops the chosen events, but for those that only stand by.
    pub fn set_enabled(&mut self, enabled: bool, chosen: impl Fn(usize) -> bool) -> std::io::Result<()> {
        self.wall.iter_mut().for_each(|wall| wall.set_enabled(enabled, &chosen));
        let is_wanted = |event| self.wall.as_ref().is_none_or(|wall| !enabled || wall.wants(event));
        self.capture.set_enabled(enabled, |event| chosen(event) && is_wanted(event))
    }

    /// Writes the waits of `--off-cpu` that are going on. Unless they are `continuing`, their ends will not be seen.
    pub fn cut_waits(&mut self, continuing: bool) -> Result<(), Error> {
        let Some(now) = self.off_cpu.as_ref().map(OffCpu::now) else { return Ok(()) };
        self.flush(false)?;
        self.off_cpu.iter_mut().for_each(|off_cpu| off_cpu.cut(&mut self.round.trailing, now, continuing));
        self.write_round()
    }
}
