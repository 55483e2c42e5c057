//! The kinds of lock, from the kernel's `LCB_F_*`.

use ferf_diagnostic::{Diagnostic, diagnostic};

const SPIN: u64 = 1;
const READ: u64 = 1 << 1;
const WRITE: u64 = 1 << 2;
const REAL_TIME: u64 = 1 << 3;
const PER_CPU: u64 = 1 << 4;
pub const MUTEX: u64 = 1 << 5;
const ALL: u64 = (MUTEX << 1) - 1;

/// Names the lock and the way in which it is taken, as in `rwsem:W`.
pub fn with_access(flags: u64) -> String {
    let [spin, read, write, real_time, per_cpu, mutex] =
        [SPIN, READ, WRITE, REAL_TIME, PER_CPU, MUTEX].map(|bit| flags & bit != 0);
    let shared = match (spin, real_time, per_cpu) {
        _ if mutex => return "mutex".to_owned(),
        (true, ..) => ["spinlock", "rwlock"],
        (_, true, _) => ["rt-mutex", "rwlock-rt"],
        (.., true) => ["unknown", "pcpu-sem"],
        _ => [if flags == 0 { "semaphore" } else { "unknown" }, "rwsem"],
    };
    if read || write {
        format!("{}:{}", shared[1], if write { 'W' } else { 'R' })
    } else {
        shared[0].to_owned()
    }
}

/// Names only the lock.
pub fn name(flags: u64) -> String {
    with_access(flags).split(':').next().unwrap_or_default().replace("pcpu-sem", "percpu-rwsem")
}

pub fn is_rwsem(flags: u64) -> bool {
    flags == READ || flags == WRITE
}

/// Returns all the flags that a list of names stands for.
pub fn parse(text: &str) -> Result<Vec<u64>, Diagnostic> {
    let mut all = Vec::new();
    for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
        // perf's manual has spellings that its parser lacks.
        let spelled = word.replace("rtmutex", "rt-mutex").replace("percpu-rwmem", "percpu-rwsem");
        let spelled = spelled.replace("percpu-rwsem", "pcpu-sem");
        let is_meant = |&flags: &u64| match &*spelled {
            "mutex:spin" | "mutex-spin" => flags == MUTEX | SPIN,
            _ => with_access(flags) == spelled || with_access(flags).split(':').next() == Some(&spelled),
        };
        let before = all.len();
        all.extend((0..=ALL).filter(is_meant));
        if all.len() == before {
            return Err(diagnostic!(
                "'{word}' is not one of semaphore, spinlock, mutex, mutex-spin, rt-mutex, or, with or without \
                 :R or :W, rwlock, rwsem, rwlock-rt and pcpu-sem"
            ));
        }
    }
    if all.is_empty() { Err("the list is empty".into()) } else { Ok(all) }
}
