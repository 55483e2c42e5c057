//! What a futex is used for. The kernel does not know, so the evidence is the library's functions and the arguments.

/// These are the commands in a futex call's `op`, as `linux/futex.h` has them.
pub mod command {
    pub const WAIT: u64 = 0;
    pub const WAKE: u64 = 1;
    pub const REQUEUE: u64 = 3;
    pub const CMP_REQUEUE: u64 = 4;
    pub const WAKE_OP: u64 = 5;
    pub const LOCK_PI: u64 = 6;
    pub const UNLOCK_PI: u64 = 7;
    pub const WAIT_BITSET: u64 = 9;
    pub const WAKE_BITSET: u64 = 10;
    pub const WAIT_REQUEUE_PI: u64 = 11;
    pub const CMP_REQUEUE_PI: u64 = 12;
    pub const LOCK_PI2: u64 = 13;
}

/// A `Call` holds the arguments of one `futex` syscall.
#[derive(Clone, Copy)]
pub struct Call {
    pub address: u64,
    pub op: u64,
    /// A wait sleeps only if the word still holds this.
    pub value: u32,
}

impl Call {
    pub fn command(self) -> u64 {
        self.op & 0x7f
    }

    pub fn is_private(self) -> bool {
        self.op & 0x80 != 0
    }

    /// Returns whether these are the arguments of glibc's mutexes: 2 for a plain one, and `FUTEX_WAITERS` for a robust one.
    fn fits_glibc_mutex(self) -> bool {
        self.command() == command::WAIT && (self.value == 2 || self.value >> 31 != 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Mutex,
    PiMutex,
    Read,
    Write,
    /// It is one of the C library's own, such as that of a `malloc` arena or a `FILE`.
    Libc,
    Once,
    Condvar,
    Join,
    Semaphore,
    Barrier,
    Park,
    Channel,
    Future,
    Unknown,
}

/// A library's function is of the first kind that has a part of its name.
const FUNCTIONS: [(Kind, &[&str]); 12] = [
    (Kind::Libc, &["lll_lock_wait_private", "lll_lock_wake_private"]),
    (Kind::Mutex, &["lll_lock_wait", "pthread_mutex_", "::lock_contended"]),
    (Kind::Read, &["rwlock_rdlock", "rwlock_timedrdlock", "rwlock_clockrdlock", "::read_contended"]),
    (Kind::Write, &["rwlock_wrlock", "rwlock_timedwrlock", "rwlock_clockwrlock", "::write_contended"]),
    (Kind::Once, &["pthread_once", "sync::once::", "__cxa_guard_acquire"]),
    (Kind::Condvar, &["pthread_cond_", "::Condvar"]),
    (Kind::Join, &["pthread_join", "pthread_clockjoin", "pthread_timedjoin"]),
    (Kind::Semaphore, &["sem_wait", "sem_timedwait", "sem_clockwait", "sem_post", "::__atomic_semaphore"]),
    (Kind::Barrier, &["pthread_barrier_", "std::barrier<", "std::latch::", "sync::barrier::"]),
    (Kind::Channel, &["sync::mpmc::", "sync::mpsc::"]),
    (Kind::Park, &["::park", "::unpark", "::thread_parking::"]),
    (Kind::Future, &["::__atomic_futex_unsigned"]),
];

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Mutex => "mutex",
            Kind::PiMutex => "pi-mutex",
            Kind::Read | Kind::Write => "rwlock",
            Kind::Libc => "libc",
            Kind::Once => "once",
            Kind::Condvar => "condvar",
            Kind::Join => "join",
            Kind::Semaphore => "semaphore",
            Kind::Barrier => "barrier",
            Kind::Park => "park",
            Kind::Channel => "channel",
            Kind::Future => "future",
            Kind::Unknown => "unknown",
        }
    }

    pub fn with_access(self) -> &'static str {
        match self {
            Kind::Read => "rwlock:R",
            Kind::Write => "rwlock:W",
            _ => self.name(),
        }
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Kind::Mutex | Kind::PiMutex | Kind::Read | Kind::Write | Kind::Libc | Kind::Once)
    }

    pub fn is_idle(self) -> bool {
        !self.is_lock() && self != Kind::Unknown
    }
}

/// Returns whether a library's function says no more than the type of the wait does, unlike `malloc`.
pub fn is_plain_locking(function: &str) -> bool {
    const PARTS: [&str; 7] =
        ["mutex", "rwlock", "_contended", "futex", "lll_", "drop_in_place", "lock_guard"];
    matches!(function, "" | "syscall") || PARTS.iter().any(|part| function.contains(part))
}

/// `Evidence` is what the library's frames at the inner end of a stack say.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    pub kind: Option<Kind>,
    /// It is true if the innermost frame is in glibc and has no name, because that is stripped.
    pub is_inside_glibc: bool,
    is_rust: bool,
}

impl Evidence {
    /// `functions` are the library's, from the innermost outwards.
    pub fn of<'a>(functions: impl Iterator<Item = &'a str>, is_inside_glibc: bool) -> Evidence {
        let mut known = functions.filter_map(|function| {
            // The parameters of a generic function can name any type.
            let path = function.trim_start_matches('<').split_inclusive('<').next()?;
            let (kind, _) =
                FUNCTIONS.iter().find(|(_, parts)| parts.iter().any(|part| path.contains(part)))?;
            Some((*kind, function))
        });
        let Some((innermost, function)) = known.next() else {
            return Evidence { is_inside_glibc, ..Evidence::default() };
        };
        // Rust builds its channels and barriers out of the others.
        let outer = known.map(|(kind, _)| kind).find(|kind| matches!(kind, Kind::Channel | Kind::Barrier));
        let kind = Some(outer.filter(|_| innermost.is_idle()).unwrap_or(innermost));
        Evidence { kind, is_inside_glibc, is_rust: function.ends_with("_contended") }
    }

    /// Returns the kind of a wait. `is_thread` says whether a number is the id of a thread.
    pub fn kind_of(self, call: Call, is_thread: impl FnOnce(u32) -> bool) -> Kind {
        match (call.command(), self.kind) {
            (command::LOCK_PI | command::LOCK_PI2, _) => Kind::PiMutex,
            (command::WAIT_REQUEUE_PI, _) => Kind::Condvar,
            // `pthread_cond_wait` takes its mutex again through functions that glibc does not export.
            (_, None | Some(Kind::Condvar)) if self.is_inside_glibc && call.fits_glibc_mutex() => Kind::Mutex,
            (_, Some(kind)) => kind,
            // `pthread_join` leaves no frame. It waits on a word that holds the thread's id, until the kernel clears that.
            _ if self.is_inside_glibc && !call.is_private() && is_thread(call.value) => Kind::Join,
            // Nor does `pthread_mutex_timedlock`. The only other wait without a frame is a semaphore's, on 0.
            _ if self.is_inside_glibc && call.value == 2 => Kind::Mutex,
            _ => Kind::Unknown,
        }
    }

    /// Returns the address of the lock that a word is part of. Readers and writers sleep on different words.
    pub fn lock_address(self, kind: Kind, call: Call) -> u64 {
        match kind {
            Kind::Write if self.is_rust => call.address.wrapping_sub(4),
            // glibc's words at 8 and 12 hold at most 3. Its first word and musl's only one hold more while a thread waits.
            Kind::Read | Kind::Write if !self.is_rust && call.value <= 3 => {
                (call.address & !7).wrapping_sub(8)
            }
            _ => call.address,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIVATE_WAIT: u64 = 128;
    const PRIVATE_WAIT_BITSET: u64 = 393;
    const SHARED_WAIT_BITSET: u64 = 265;

    #[test]
    fn a_stripped_glibc_is_known_by_its_arguments_and_no_other_code_is() {
        for (functions, is_inside_glibc, op, value, kind) in [
            (&["", "", "pthread_cond_wait"][..], true, PRIVATE_WAIT, 2, Kind::Mutex),
            (&["", "pthread_cond_wait"], true, PRIVATE_WAIT_BITSET, 2, Kind::Condvar),
            (&["__timedwait_cp", "pthread_cond_timedwait"], false, PRIVATE_WAIT, 2, Kind::Condvar),
            (&[""], true, 0, 0x8000_0007, Kind::Mutex),
            (&["", ""], true, PRIVATE_WAIT_BITSET, 2, Kind::Mutex),
            (&["", ""], true, SHARED_WAIT_BITSET, 7, Kind::Join),
            (&["", ""], true, SHARED_WAIT_BITSET, 0, Kind::Unknown),
            (&["syscall"], false, PRIVATE_WAIT, 2, Kind::Unknown),
            (&["syscall", "core::ptr::drop_in_place<std::sync::Condvar>"], false, 0, 2, Kind::Unknown),
            (&["std::thread::park", "std::sync::mpmc::list::Channel<T>::recv"], false, 0, 2, Kind::Channel),
        ] {
            let evidence = Evidence::of(functions.iter().copied(), is_inside_glibc);
            assert_eq!(evidence.kind_of(Call { address: 0, op, value }, |id| id == 7), kind, "{functions:?}");
        }
    }
}
