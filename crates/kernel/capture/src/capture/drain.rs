//! Emptying the rings.

use std::io;

use ferf_abi::Record;

use super::hotplug::Aliases;
use super::{Capture, CpuRing};
use crate::{Drain, DueRecords, Ring, RingRecords};

struct Due<'a> {
    ring: &'a mut Ring,
    head: u64,
    aliases: &'a Aliases,
}

impl DueRecords for Due<'_> {
    fn size(&self) -> u64 {
        self.head.abs_diff(self.ring.tail())
    }

    fn take_each(self, mut visit: impl FnMut(&Record)) {
        self.ring.take_each(self.head, |record| self.aliases.apply(record, &mut visit));
    }

    fn take_all(self, out: &mut Vec<u8>) {
        match self.aliases.is_empty() {
            true => self.ring.take_all(self.head, out),
            false => self.take_each(|record| out.extend_from_slice(record.bytes())),
        }
    }
}

fn heads(rings: &[CpuRing]) -> Vec<u64> {
    rings.iter().map(|cpu_ring| cpu_ring.ring.head()).collect()
}

impl Capture {
    /// Replaces `out` with each ring's new records. Backward rings keep theirs unless `all` is set.
    pub fn drain(&mut self, all: bool, out: &mut Vec<RingRecords>, drain: &mut impl Drain) -> io::Result<()> {
        let mut due = heads(&self.rings);
        if drain.previews() {
            self.preview(&due, drain);
        }
        if all {
            self.pause_backward(true)?;
        }
        out.resize_with(self.rings.len(), RingRecords::default);
        for ((CpuRing { ring, cpu, .. }, due), out) in self.rings.iter().zip(&mut due).zip(&mut *out) {
            out.cpu = *cpu;
            out.records.clear();
            if ring.is_backward() {
                *due = if all { ring.head() } else { ring.tail() };
            }
        }
        let tails = Vec::from_iter(self.rings.iter().map(|cpu_ring| cpu_ring.ring.tail()));
        let (rings, aliases) = (self.rings.iter_mut().zip(&due), &self.aliases);
        let rings = rings.map(|(CpuRing { ring, .. }, &head)| Due { ring, head, aliases });
        drain.take(rings.zip(&mut *out).filter(|(due, _)| due.size() > 0).collect());
        for (((cpu_ring, head), tail), out) in self.rings.iter_mut().zip(due).zip(tails).zip(&mut *out) {
            cpu_ring.crowded = cpu_ring.ring.was_crowded(tail);
            if cpu_ring.ring.has_wrapped(tail, head) {
                drain.overwritten(&out.records);
            }
            drain.drained(out.cpu, &mut out.records);
        }
        if all {
            self.pause_backward(false)?;
        }
        if let Some(execs) = &mut self.execs {
            execs.add_round(out);
        }
        Ok(())
    }

    /// Returns whether a forward ring holds at least `bytes`, or is a quarter full.
    pub fn holds(&self, bytes: u64) -> bool {
        self.rings.iter().any(|cpu_ring| cpu_ring.ring.holds(bytes))
    }

    fn preview(&mut self, due: &[u64], drain: &mut impl Drain) {
        // Whatever led to a record that is due was written before that, so it is below these later heads.
        for ((head, due), cpu_ring) in heads(&self.rings).into_iter().zip(due).zip(&mut self.rings) {
            if !cpu_ring.ring.is_backward() {
                cpu_ring.ring.preview(head, |record, position, new| {
                    self.aliases.apply(record, |record| drain.preview(record, position < *due, new))
                });
            }
        }
        drain.previewed();
    }

    /// The kernel would overwrite a backward ring's records while they are read.
    fn pause_backward(&self, paused: bool) -> io::Result<()> {
        let mut backward = self.rings.iter().filter(|cpu_ring| cpu_ring.ring.is_backward());
        backward.try_for_each(|cpu_ring| self.opened[cpu_ring.owner].fd.set_paused(paused))
    }
}
