//! The threads that empty rings, unwind and compress: as many as the load needs, or one for each group of CPUs.

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::{CpuGroup, Draining, Error, refused};

/// The load is judged over at least so long. A short burst, such as that of reading a program's tables, then fades.
const PERIOD: Duration = Duration::from_millis(100);

pub(crate) struct Job<T> {
    /// It is the CPU whose records the job is about, if they are of one.
    pub cpu: Option<u32>,
    pub size: u64,
    pub input: T,
}

/// The first shard is the recorder's own thread. With `Shards::default()` it stays the only one.
#[derive(Default)]
pub(crate) struct Shards {
    /// It has a thread for each of the other shards.
    helpers: Option<ThreadPool>,
    /// For each group of CPUs, this has where its jobs run.
    places: Vec<CpuSet>,
    group_of: HashMap<u32, usize>,
    /// If it is set, each helper stays with the group of its number. Otherwise any shard goes to where its job is.
    is_fixed: bool,
    priority: Option<i32>,
    load: Option<Load>,
}

struct Load {
    max_shards: usize,
    /// Jobs have taken so long in the period that began at `since`.
    busy: Duration,
    since: Instant,
    most_jobs: usize,
}

/// Returns how many shards there are to be, if `now` of them were `busy` for that part of `period`. The rest of the
/// time is kept for bursts.
fn needed(now: usize, busy: Duration, period: Duration) -> usize {
    const SHARE: f64 = 0.25;
    ((now as f64 * busy.div_duration_f64(period) / SHARE).ceil() as usize).max(now)
}

fn cpu_set(cpus: &[u32]) -> CpuSet {
    let mut set = CpuSet::new();
    cpus.iter().map(|&cpu| cpu as usize).filter(|&cpu| cpu < CpuSet::MAX_CPU).for_each(|cpu| set.set(cpu));
    set
}

/// A thread whose cpuset has none of these CPUs stays where it is, and can empty their rings from there.
fn move_to(place: &CpuSet) {
    let _ = sched_setaffinity(None, place);
}

fn take_next<T>(items: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    items.lock().unwrap_or_else(PoisonError::into_inner).next()
}

impl Shards {
    pub fn start(draining: &Draining, groups: &[CpuGroup]) -> Result<Shards, Error> {
        let members =
            groups.iter().enumerate().flat_map(|(at, group)| group.rings.iter().map(move |&cpu| (cpu, at)));
        let mut shards = Shards {
            places: groups.iter().map(|group| cpu_set(&group.runs_on)).collect(),
            group_of: members.collect(),
            is_fixed: draining.threads.is_some(),
            priority: draining.priority,
            ..Shards::default()
        };
        if !shards.is_fixed {
            let max_shards = std::thread::available_parallelism().map_or(1, usize::from);
            shards.load =
                Some(Load { max_shards, busy: Duration::ZERO, since: Instant::now(), most_jobs: 0 });
        } else if !shards.grow_to(1 + groups.len()) {
            let what = format!("cannot start {} threads", groups.len());
            return Err(refused(what, "raise `ulimit -u`, or ask for fewer with --threads=package"));
        }
        Ok(shards)
    }

    pub fn count(&self) -> usize {
        1 + self.helpers.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    /// Returns whether there are now so many.
    pub fn grow_to(&mut self, count: usize) -> bool {
        if count <= self.count() {
            return true;
        }
        let (places, priority) =
            (if self.is_fixed { self.places.clone() } else { Vec::new() }, self.priority);
        let settle = move |number: usize| {
            places.get(number).into_iter().for_each(move_to);
            // The recorder's own thread has been allowed the same.
            let _ = priority.map(|_| ferf_capture::set_realtime_priority(priority));
        };
        let helpers = ThreadPoolBuilder::new().num_threads(count - 1).start_handler(settle).build();
        helpers.map(|helpers| self.helpers = Some(helpers)).is_ok()
    }

    /// Has each job done by one shard, which gets the one of `states` that has its number.
    pub fn share<S: Default + Send, T: Send>(
        &mut self,
        states: &mut Vec<S>,
        mut jobs: Vec<Job<T>>,
        work: impl Fn(&mut S, T) + Sync,
    ) {
        let (start, count) = (Instant::now(), jobs.len());
        states.resize_with(self.count(), S::default);
        // The fullest ring is the first to lose samples.
        jobs.sort_by_key(|job| Reverse(job.size));
        match self.is_fixed {
            true => self.give_to_owners(states, jobs, work),
            false => self.give_to_any(states, jobs, work),
        }
        self.note_load(start.elapsed(), count);
    }

    fn group(&self, job: &Job<impl Send>) -> Option<usize> {
        self.group_of.get(&job.cpu?).copied()
    }

    fn give_to_any<S: Send, T: Send>(
        &self,
        states: &mut [S],
        jobs: Vec<Job<T>>,
        work: impl Fn(&mut S, T) + Sync,
    ) {
        let (count, jobs) = (jobs.len(), Mutex::new(jobs.into_iter()));
        let run = |state: &mut S| {
            for job in std::iter::from_fn(|| take_next(&jobs)) {
                self.group(&job).into_iter().for_each(|group| move_to(&self.places[group]));
                work(state, job.input);
            }
        };
        let home = (count > 0 && !self.places.is_empty()).then(|| sched_getaffinity(None).ok()).flatten();
        let (own, others) = states.split_at_mut(1);
        match &self.helpers {
            Some(helpers) => helpers.in_place_scope(|scope| {
                others.iter_mut().take(count.saturating_sub(1)).for_each(|state| scope.spawn(|_| run(state)));
                run(&mut own[0]);
            }),
            None => run(&mut own[0]),
        }
        // The threads that this one starts would otherwise stay on the last ring's CPU too.
        home.iter().for_each(move_to);
    }

    /// The recorder's own thread does the jobs of the CPUs that are in no group.
    fn give_to_owners<S: Send, T: Send>(
        &self,
        states: &mut [S],
        jobs: Vec<Job<T>>,
        work: impl Fn(&mut S, T) + Sync,
    ) {
        let mut inputs = Vec::from_iter(states.iter().map(|_| Vec::new()));
        jobs.into_iter()
            .for_each(|job| inputs[self.group(&job).map_or(0, |group| group + 1)].push(job.input));
        let needs_helpers = inputs[1..].iter().any(|inputs| !inputs.is_empty());
        let shares = Vec::from_iter(states.iter_mut().zip(inputs).map(std::iter::once).map(Mutex::new));
        let run = |shard: usize| {
            if let Some((state, inputs)) = take_next(&shares[shard]) {
                inputs.into_iter().for_each(|input| work(state, input));
            }
        };
        if let Some(helpers) = self.helpers.as_ref().filter(|_| needs_helpers) {
            helpers.broadcast(|helper| run(helper.index() + 1));
        }
        run(0);
    }

    /// If no more threads can start, the samples that are then lost are counted as usual.
    fn note_load(&mut self, busy: Duration, jobs: usize) {
        let Some(mut load) = self.load.take() else { return };
        (load.busy, load.most_jobs) = (load.busy + busy, load.most_jobs.max(jobs));
        let period = load.since.elapsed();
        if period >= PERIOD {
            if !self.grow_to(needed(self.count(), load.busy, period).min(load.max_shards).min(load.most_jobs))
            {
                return;
            }
            load = Load { busy: Duration::ZERO, since: Instant::now(), most_jobs: 0, ..load };
        }
        self.load = Some(load);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Affinity, Threads};

    #[test]
    fn shards_are_added_until_rounds_take_a_quarter_of_the_time() {
        let needed = |now, busy| needed(now, Duration::from_millis(busy), Duration::from_millis(100));
        assert_eq!(
            [needed(1, 25), needed(1, 26), needed(1, 100), needed(4, 50), needed(4, 1)],
            [1, 2, 4, 8, 4]
        );
    }

    fn allowed_cpus() -> Vec<u32> {
        let set = sched_getaffinity(None).unwrap();
        (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).map(|cpu| cpu as u32).collect()
    }

    /// Returns for each shard the rings that it was given, each with the CPUs that it could run on then.
    fn run_jobs(draining: &Draining, groups: &[CpuGroup], rings: &[u32]) -> Vec<Vec<(u32, Vec<u32>)>> {
        let jobs = rings.iter().map(|&cpu| Job { cpu: Some(cpu), size: 1, input: cpu }).collect();
        let mut done: Vec<Vec<_>> = Vec::new();
        let mut shards = Shards::start(draining, groups).unwrap();
        shards.share(&mut done, jobs, |done, ring| done.push((ring, allowed_cpus())));
        done
    }

    #[test]
    fn jobs_run_where_their_group_says_and_a_ring_in_no_group_is_emptied_too() {
        let all = allowed_cpus();
        let (first, last) = (vec![all[0]], vec![all[all.len() - 1]]);
        let groups = [
            CpuGroup { rings: vec![10, 11], runs_on: last.clone() },
            CpuGroup { rings: vec![12], runs_on: first.clone() },
        ];
        let fixed = Draining { threads: Some(Threads::PerCpu), ..Draining::default() };
        assert_eq!(
            run_jobs(&fixed, &groups, &[10, 11, 12, 13]),
            [
                vec![(13, all.clone())],
                vec![(10, last.clone()), (11, last.clone())],
                vec![(12, first.clone())]
            ]
        );
        let moving = Draining { affinity: Some(Affinity::Cpu), ..Draining::default() };
        assert_eq!(run_jobs(&moving, &groups, &[10, 12]), [[(10, last), (12, first)]]);
        assert_eq!(allowed_cpus(), all);
    }
}
