//! Working on each CPU's counters from that CPU.

use std::io;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::Batch;

/// Calls `work` with each batch and its position, on the batch's CPU if this thread may run there.
///
/// The kernel interrupts another CPU once for each call that concerns a counter there, so one move saves many
/// interrupts. The work is just as right from elsewhere, so a move that fails is no error.
pub(super) fn on_their_cpus<'a>(
    batches: impl Iterator<Item = &'a Batch>,
    mut work: impl FnMut(usize, &Batch) -> io::Result<()>,
) -> io::Result<()> {
    let allowed = sched_getaffinity(None).ok();
    let mut batches: Vec<_> = batches.enumerate().collect();
    batches.sort_by_key(|(_, batch)| batch.cpu);
    let mut moved = false;
    let outcome = batches.chunk_by(|(_, a), (_, b)| a.cpu == b.cpu).try_for_each(|together| {
        let is_allowed = |&cpu: &usize| cpu < CpuSet::MAX_CPU && allowed.is_some_and(|set| set.is_set(cpu));
        if let Some(cpu) = together[0].1.cpu.map(|cpu| cpu as usize).filter(is_allowed) {
            let mut only = CpuSet::new();
            only.set(cpu);
            moved |= sched_setaffinity(None, &only).is_ok();
        }
        together.iter().try_for_each(|&(position, batch)| work(position, batch))
    });
    if let Some(allowed) = allowed.filter(|_| moved) {
        // The next run's command would inherit a single CPU.
        sched_setaffinity(None, &allowed)?;
    }
    outcome
}
