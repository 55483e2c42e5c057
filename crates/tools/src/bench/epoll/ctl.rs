//! `bench epoll ctl`: threads add, change and remove their own descriptors in one instance.

use std::os::fd::OwnedFd;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::{self, Errno};

use super::{Common, label};
use crate::bench::random::Random;
use crate::bench::threads::{self, THREAD_FAILED};
use crate::bench::{Bench, text};
use crate::shared::failure::{Describe, Result};

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Modify,
    Delete,
}

const OPERATIONS: [Operation; 3] = [Operation::Add, Operation::Modify, Operation::Delete];

struct Worker {
    random: Random,
    /// It counts the successes of each operation.
    done: [u64; 3],
}

impl Operation {
    fn apply(self, instance: &OwnedFd, eventfd: &OwnedFd) -> io::Result<()> {
        let data = EventData::new_u64(0);
        match self {
            Operation::Add => epoll::add(instance, eventfd, data, EventFlags::IN),
            Operation::Modify => epoll::modify(instance, eventfd, data, EventFlags::OUT),
            Operation::Delete => epoll::delete(instance, eventfd),
        }
    }
}

impl Worker {
    fn attempt(&mut self, operation: Operation, instance: &OwnedFd, eventfd: &OwnedFd) -> io::Result<()> {
        match operation.apply(instance, eventfd) {
            // A random operation often does not fit its descriptor.
            Err(Errno::EXIST | Errno::NOENT) => Ok(()),
            result => result.map(|()| self.done[operation as usize] += 1),
        }
    }
}

pub fn run(bench: &Bench, flags: &Common) -> Result<()> {
    let (threads, instance) = (flags.threads(0)?, flags.instance()?);
    let (eventfds, instance, randomize) = (flags.eventfds(&threads)?, &instance.outer, flags.randomize);
    if let Some(levels @ 1..) = flags.nested {
        flags.note(bench, format!("Nesting level(s): {levels}"))?;
    }
    flags.summary(bench, &threads, "doing epoll_ctl ops")?;
    if randomize {
        // With half of them added, each operation succeeds as often from the start.
        let mut half = eventfds.iter().flat_map(|own| own.iter().step_by(2));
        half.try_for_each(|eventfd| Operation::Add.apply(instance, eventfd)).describe(THREAD_FAILED)?;
    }
    let step = |index: usize, worker: &mut Worker| {
        let own = &eventfds[index];
        if randomize {
            let (operation, eventfd) =
                (OPERATIONS[worker.random.below(3)], &own[worker.random.below(own.len())]);
            worker.attempt(operation, instance, eventfd)?;
        } else {
            for eventfd in own {
                OPERATIONS
                    .into_iter()
                    .try_for_each(|operation| worker.attempt(operation, instance, eventfd))?;
            }
        }
        threads::pause(250);
        Ok(())
    };
    let start = |index| Worker { random: Random(index as u64), done: [0; 3] };
    let (workers, _) = threads.repeat(bench, flags.seconds(), start, step)?;
    for (index, Worker { done: [added, modified, deleted], .. }) in workers.iter().enumerate() {
        let counts = match flags.descriptors() {
            1 => format!("add: {added:04}; mod: {modified:04}; del: {deleted:04}s ops"),
            _ => format!("add: {added:04} ops; mod: {modified:04} ops; del: {deleted:04} ops"),
        };
        bench.line(format!("{} [ {counts} ]", label(index, &eventfds[index])))?;
    }
    bench.line("")?;
    ["ADD", "MOD", "DEL"].into_iter().enumerate().try_for_each(|(operation, name)| {
        let (mean, error) =
            text::mean(&Vec::from_iter(workers.iter().map(|worker| worker.done[operation] as f64)));
        bench.line(format!("Averaged {} {name} operations (+- {error:.2}%)", mean as u64))
    })
}
