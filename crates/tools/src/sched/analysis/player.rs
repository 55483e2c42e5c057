//! Acting a plan out, with a thread for each task.
//!
//! The threads use no descriptors, and no table is sized by process ids or CPUs.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::plan::{Part, Step};

/// A `Semaphore` is a count that one thread waits on.
#[derive(Default)]
struct Semaphore {
    count: Mutex<usize>,
    raised: Condvar,
}

impl Semaphore {
    fn post(&self) {
        *self.count.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.raised.notify_one();
    }

    fn wait(&self) {
        let count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *self.raised.wait_while(count, |count| *count == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
    }
}

#[derive(Default)]
struct TaskSemaphores {
    start: Semaphore,
    wake: Semaphore,
}

struct Stage {
    /// Each part has an entry.
    cues: Vec<TaskSemaphores>,
    finished: Semaphore,
    cpu_ns: AtomicU64,
}

/// Its threads wait for the next run until the process ends.
pub struct Player(Arc<Stage>);

#[derive(Debug)]
pub struct NoThread {
    pub started: usize,
    pub needed: usize,
    pub cause: io::Error,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub wall: Duration,
    pub cpu: Duration,
}

/// A `Calibration` says how exact the steps are on this machine.
pub struct Calibration {
    /// It is what a step of no length takes.
    pub run_overhead: Duration,
    pub sleep_overhead: Duration,
    /// It is what a step of a millisecond takes.
    pub run_test: Duration,
    pub sleep_test: Duration,
}

fn cpu_ns() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Counting CPU time, and not the clock's, makes a thread that is preempted do all of its work.
fn run_until(end: u64) {
    while cpu_ns() < end {
        std::hint::spin_loop();
    }
}

impl Calibration {
    pub fn measure() -> Calibration {
        let shortest = |step: &dyn Fn()| {
            let once = |_| {
                let start = Instant::now();
                step();
                start.elapsed()
            };
            (0..5).map(once).min().unwrap_or_default()
        };
        let [run_overhead, run_test] = [0, 1_000_000].map(|ns| shortest(&|| run_until(cpu_ns() + ns)));
        let [sleep_overhead, sleep_test] =
            [1, 1_000_000].map(|ns| shortest(&|| std::thread::sleep(Duration::from_nanos(ns))));
        Calibration { run_overhead, sleep_overhead, run_test, sleep_test }
    }
}

impl Stage {
    fn act(&self, part: usize, steps: &[Step]) {
        let start = cpu_ns();
        // The recorded times include the cost of sleeping and waking, so that cost is not added to them.
        let mut due = start;
        for &step in steps {
            match step {
                Step::Run(ns) => {
                    due = due.saturating_add(ns);
                    run_until(due);
                }
                Step::Sleep(ns) => std::thread::sleep(Duration::from_nanos(ns)),
                Step::Wait => self.cues[part].wake.wait(),
                Step::Wake(other) => self.cues[other].wake.post(),
            }
        }
        self.cpu_ns.fetch_add(cpu_ns() - start, Ordering::Relaxed);
    }
}

impl Player {
    pub fn new(parts: Vec<Part>) -> Result<Player, NoThread> {
        let needed = parts.len();
        let cues = parts.iter().map(|_| TaskSemaphores::default()).collect();
        let stage = Arc::new(Stage { cues, finished: Semaphore::default(), cpu_ns: AtomicU64::new(0) });
        for (index, Part { name, steps, .. }) in parts.into_iter().enumerate() {
            // The colon, as in perf, tells a stand-in from the real program.
            let name = format!(":{}", String::from_utf8_lossy(&name).replace('\0', ""));
            let stage = stage.clone();
            let thread = std::thread::Builder::new().name(name).stack_size(64 << 10).spawn(move || {
                loop {
                    stage.cues[index].start.wait();
                    stage.act(index, &steps);
                    stage.finished.post();
                }
            });
            thread.map_err(|cause| NoThread { started: index, needed, cause })?;
        }
        Ok(Player(stage))
    }

    pub fn play(&self) -> Timing {
        let (stage, start) = (&self.0, Instant::now());
        stage.cues.iter().for_each(|cues| cues.start.post());
        stage.cues.iter().for_each(|_| stage.finished.wait());
        Timing { wall: start.elapsed(), cpu: Duration::from_nanos(stage.cpu_ns.swap(0, Ordering::Relaxed)) }
    }
}
