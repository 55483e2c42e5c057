//! A profile of the last seconds of a live source.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use ferf_abi::CpuMode;
use ferf_abi::record::misc;
use ferf_samples::{Consumer, NameTable, Resolver, Session, ThreadSample};

use crate::frames::Unnamed;
use crate::instructions::{Counter, Counts};
use crate::{Collector, Profile, Query};

/// A `TopControls` holds what another thread can change while the profile is gathered.
#[derive(Debug, Default)]
pub struct TopControls {
    /// It is the time from one snapshot to the next.
    pub delay_ms: AtomicU64,
    /// It is true if each starts from nothing, and not from seven eighths of the one before.
    pub zeroing: AtomicBool,
    pub hides_kernel: AtomicBool,
    pub hides_user: AtomicBool,
}

/// It says which samples are passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Hidden {
    kernel: bool,
    user: bool,
}

/// A `Pace` holds what came since the snapshot before.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    pub time: Duration,
    pub samples: u64,
    pub in_kernel: u64,
    pub in_guest_kernel: u64,
    pub in_guest_user: u64,
    /// It counts the samples that the CPU says are of the very instruction.
    pub exact: u64,
    pub lost: u64,
    /// It counts the losses since the start.
    pub all_lost: u64,
}

pub struct TopSnapshot {
    pub name_table: NameTable,
    pub profile: Profile,
    pub counts: Counts,
    pub pace: Pace,
}

struct Worker<'q> {
    folds: (Collector<'q>, Counter<'q>),
    hidden: Hidden,
    pace: Pace,
}

impl Consumer for Worker<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let mode = CpuMode::from_misc(sample.fields.misc);
        self.pace.samples += 1;
        self.pace.in_kernel += u64::from(mode == CpuMode::Kernel);
        self.pace.in_guest_kernel += u64::from(mode == CpuMode::GuestKernel);
        self.pace.in_guest_user += u64::from(mode == CpuMode::GuestUser);
        self.pace.exact += u64::from(sample.fields.misc & misc::EXACT_IP != 0);
        let in_kernel = matches!(mode, CpuMode::Kernel | CpuMode::GuestKernel);
        let is_hidden = if in_kernel { self.hidden.kernel } else { self.hidden.user };
        if !is_hidden {
            self.folds.sample(resolver, sample);
        }
    }

    fn flush(&mut self, resolver: &Resolver) {
        self.folds.flush(resolver);
    }
}

/// Gives `show` a snapshot after each delay, and a last one when the session ends. `running` says whether a thread
/// still exists. Memory follows the threads that do, and the stacks that have not decayed.
pub fn watch(
    session: &mut Session,
    query: &Query,
    controls: &TopControls,
    running: impl Fn(i32) -> bool,
    mut show: impl FnMut(&Session, TopSnapshot),
) -> Result<(), ferf_recording::Error> {
    /// `SWEEP` is the longest that exited processes pile up.
    const SWEEP: Duration = Duration::from_secs(2);
    /// `FIRST` is the longest that the screen stays empty.
    const FIRST: Duration = Duration::from_millis(500);
    const CPUS_PER_WORKER: usize = 16;
    let (mut profile, mut counts, mut pace) = (Profile::default(), Counts::default(), Pace::default());
    let (mut since, mut longest, mut shown) = (Instant::now(), FIRST, false);
    let now_hidden =
        || Hidden { kernel: controls.hides_kernel.load(Relaxed), user: controls.hides_user.load(Relaxed) };
    let mut hidden = now_hidden();
    loop {
        if std::mem::replace(&mut hidden, now_hidden()) != hidden || (shown && controls.zeroing.load(Relaxed))
        {
            (profile, counts) = Default::default();
        }
        let folds = || (Collector::new(query).with_unnamed(Unnamed::ByOffset), Counter::new(&query.filter));
        let count = rayon::current_num_threads().div_ceil(CPUS_PER_WORKER);
        let mut workers: Vec<_> =
            (0..count).map(|_| Worker { folds: folds(), hidden, pace: Pace::default() }).collect();
        if std::mem::take(&mut shown) {
            workers[0].folds.0.resume_decayed(&profile);
            counts.decay(7.0 / 8.0);
        } else {
            workers[0].folds.0.resume(&profile);
        }
        let is_due =
            || since.elapsed() >= longest.min(Duration::from_millis(controls.delay_ms.load(Relaxed)));
        let start = Instant::now();
        session
            .fold_while(&mut workers, || !is_due() && now_hidden() == hidden && start.elapsed() < SWEEP)?;
        for Worker { pace: share, .. } in &workers {
            pace.samples += share.samples;
            pace.in_kernel += share.in_kernel;
            pace.in_guest_kernel += share.in_guest_kernel;
            pace.in_guest_user += share.in_guest_user;
            pace.exact += share.exact;
        }
        let (collectors, counters) = workers.into_iter().map(|worker| worker.folds).unzip();
        profile = Collector::finish(collectors).unwrap_or_default();
        counts.add(Counter::finish(counters));
        let mut mentioned = profile.mentioned();
        mentioned.objects.extend(counts.objects());
        if is_due() || session.has_ended() {
            let all_lost = session.tally().lost();
            let past = Pace { time: since.elapsed(), lost: all_lost - pace.all_lost, all_lost, ..pace };
            (since, longest, shown, pace) =
                (Instant::now(), Duration::MAX, true, Pace { all_lost, ..Pace::default() });
            let name_table = session.name_table(&mentioned);
            show(
                session,
                TopSnapshot { name_table, profile: profile.clone(), counts: counts.clone(), pace: past },
            );
        }
        if session.has_ended() {
            return Ok(());
        }
        session.forget(&running, &mentioned);
    }
}
