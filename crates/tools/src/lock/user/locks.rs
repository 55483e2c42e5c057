//! A program's locks: which words belong to each, its name, and its sums.

use ferf_profile::traced::TaskId;
use ferf_samples::{Backing, Resolver, ThreadSample};
use foldhash::HashMap;

use super::kinds::{Call, Kind};
use super::stacks::StackId;
use crate::lock::analysis::Waits;
use crate::lock::filter;
use crate::shared::text::shown;

/// A `Word` is a futex as the kernel knows it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Word {
    /// An exec gives a process a new address space.
    Private { pid: i32, space: u32, address: u64 },
    /// Each process can have it at another address.
    Shared { file: u32, offset: u64 },
}

impl Word {
    pub fn of(resolver: &Resolver, sample: &ThreadSample, call: Call) -> Word {
        match (!call.is_private()).then(|| resolver.backing(sample.thread, call.address)) {
            Some(Backing::Shared { file, shift }) => {
                Word::Shared { file, offset: call.address.wrapping_add(shift) }
            }
            _ => Word::Private {
                pid: sample.fields.who.pid,
                space: sample.thread.maps.space(),
                address: call.address,
            },
        }
    }
}

/// A `Party` is who waited or who held a lock.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Party {
    Stack(StackId),
    Thread(TaskId),
}

/// A `Cause` is what a part of a wait is charged to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    Holder(Party),
    /// The lock was released, and the waiter had yet to run.
    WakingUp,
    /// No release was seen.
    Unknown,
}

pub struct Lock {
    /// These three are those of its first wait.
    pub kind: Kind,
    pub task: TaskId,
    pub address: u64,
    pub is_shared: bool,
    /// It is the global variable, with the lock's offset in it.
    pub variable: Option<(String, u64)>,
    /// It is the place in a program or library, which says where a global without a name is.
    place: Option<String>,
    pub waits: Waits,
    pub waiters: HashMap<(Party, Kind), Waits>,
    pub causes: HashMap<Cause, Waits>,
    /// These are the threads that wait now.
    pub waiting: Vec<TaskId>,
    /// It holds the waits that gave up since the last release, and the time of the first.
    pub given_up: Option<(u64, Waits)>,
}

impl Lock {
    pub fn new(resolver: &Resolver, sample: &ThreadSample, task: TaskId, kind: Kind, call: Call) -> Lock {
        let (is_shared, global) = (
            matches!(Word::of(resolver, sample, call), Word::Shared { .. }),
            resolver.global(sample.thread, call.address),
        );
        let place = (global.as_ref())
            .map(|global| format!("{}[{:x}]", shown(&resolver.object(global.object).name), global.address.0));
        let variable = global.and_then(|global| global.variable).map(|(name, offset)| (shown(name), offset));
        let (waits, waiters, causes, waiting, given_up) = Default::default();
        let address = call.address;
        Lock { kind, task, address, is_shared, variable, place, waits, waiters, causes, waiting, given_up }
    }

    pub fn name(&self) -> String {
        match (&self.variable, &self.place) {
            (Some((name, 0)), _) | (None, Some(name)) => name.clone(),
            (Some((name, offset)), _) => format!("{name}+{offset:#x}"),
            (None, None) => format!("{:#x}", self.address),
        }
    }

    /// Returns whether `-L` names it. A variable's name can be given without its namespace or its offset.
    pub fn is(&self, wanted: &filter::Lock) -> bool {
        let variable = self.variable.as_ref().map(|(name, _)| name.as_str());
        let short = variable.and_then(|name| name.rsplit("::").next());
        match wanted {
            // A name such as `db` reads as an address too.
            filter::Lock::Address(address) => {
                *address == self.address
                    || short.is_some_and(|name| u64::from_str_radix(name, 16) == Ok(*address))
            }
            filter::Lock::Name(name) => *name == self.name() || [variable, short].contains(&Some(name)),
        }
    }

    /// Charges the waits that gave up, if there are any.
    pub fn charge_given_up(&mut self, cause: Cause) {
        if let Some((_, waits)) = self.given_up.take() {
            self.causes.entry(cause).or_default().merge(&waits);
        }
    }
}
