//! Emptying the rings.

use std::io;

use ferf_abi::Record;

use super::hotplug::Aliases;
use super::{Capture, CpuRing};
use crate::{Drain, DueRecords, Ring};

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
}

fn heads(rings: &[CpuRing]) -> Vec<u64> {
    rings.iter().map(|cpu_ring| cpu_ring.ring.head()).collect()
}

impl Capture {
    /// Appends each ring's new records to `out`. Backward rings keep theirs unless `all` is set.
    pub fn drain(&mut self, all: bool, out: &mut Vec<u8>, drain: &mut impl Drain) -> io::Result<()> {
        let (mut due, first) = (heads(&self.rings), out.len());
        if drain.rewrites() {
            self.preview(&due, drain);
        }
        let is_taken = |cpu_ring: &CpuRing| all || !cpu_ring.ring.is_backward();
        if all {
            self.pause_backward(true)?;
            let backward =
                self.rings.iter().zip(&mut due).filter(|(cpu_ring, _)| cpu_ring.ring.is_backward());
            backward.for_each(|(cpu_ring, due)| *due = cpu_ring.ring.head());
        }
        let tails = Vec::from_iter(self.rings.iter().map(|cpu_ring| cpu_ring.ring.tail()));
        let aliases = &self.aliases;
        let rewritten = drain.rewrites().then(|| {
            let taken = self.rings.iter_mut().zip(&due).filter(|(cpu_ring, _)| is_taken(cpu_ring));
            drain.rewrite_all(
                taken.map(|(cpu_ring, &head)| Due { ring: &mut cpu_ring.ring, head, aliases }).collect(),
            )
        });
        let mut rewritten = rewritten.into_iter().flatten();
        for ((cpu_ring, head), tail) in
            self.rings.iter_mut().zip(due).zip(tails).filter(|((cpu_ring, _), _)| is_taken(cpu_ring))
        {
            let (ring, start) = (&mut cpu_ring.ring, out.len());
            match rewritten.next() {
                Some(mut records) => out.append(&mut records),
                None if aliases.is_empty() => ring.take_all(head, out),
                None => Due { ring, head, aliases }.take_each(|record| out.extend_from_slice(record.bytes())),
            }
            cpu_ring.crowded = cpu_ring.ring.was_crowded(tail);
            if cpu_ring.ring.has_wrapped(tail, head) {
                drain.overwritten(&out[start..]);
            }
            drain.drained(cpu_ring.cpu, out, start);
        }
        if all {
            self.pause_backward(false)?;
        }
        if let Some(execs) = &mut self.execs {
            execs.add_round(&out[first..]);
        }
        Ok(())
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
