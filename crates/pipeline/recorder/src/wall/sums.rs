//! The time of one thread that has yet to get a stack.
//!
//! A thread's running time gets the stack of its next sample. So do its waits whose own stacks were not taken, but only
//! from a wait of the same class. Which waits are sampled does not depend on their stacks, so within a class the shares
//! are fair, and the totals are exact in any case.

use std::sync::Arc;

use ferf_abi::span::{Span, State, Waker};

use super::changes::Stack;

/// A turn shorter than this may be summed with others, and a pause that is longer ends a sum. Times are in nanoseconds.
const SHORT: u64 = 1_000_000;
/// A sum is taken to be spread evenly, so this is how exactly a window can cut one.
const WIDEST_SUM: u64 = 20_000_000;
/// A sum of under a hundredth of its width may be this wide, since it matters little to any window.
const WIDEST_SPARSE_SUM: u64 = 1_000_000_000;
/// A class that has had no sample for so many spans stops waiting for one.
const MAX_SPANS: usize = 512;

/// The turns of a `Class` are likely to have the same stacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Running,
    /// How long a thread is blocked depends on where, so this has the logarithm of the length.
    Blocked(u32),
    /// How long it is queued depends mostly on other threads.
    Runnable {
        is_preempted: bool,
        is_short: bool,
    },
}

impl Class {
    pub fn of(turn: &Span, is_preempted: bool) -> Class {
        match turn.state {
            State::Blocked => Class::Blocked(magnitude(turn.length)),
            State::Runnable => Class::Runnable { is_preempted, is_short: turn.length < SHORT },
            State::Running | State::Unknown => Class::Running,
        }
    }
}

fn magnitude(length: u64) -> u32 {
    length.max(1).ilog2()
}

/// `Unsampled` holds spans, the oldest first, and the last stack that their class has had.
#[derive(Default)]
pub(super) struct Unsampled {
    pub spans: Vec<Span>,
    pub last_stack: Option<Arc<Stack>>,
}

#[derive(Default)]
pub(super) struct Sums(Vec<(Class, Unsampled)>);

/// Waits are summed only with those of about their length, so that a percentile of their lengths is still known.
fn can_join(sum: &Span, turn: &Span) -> bool {
    let width = turn.end.saturating_sub(sum.start);
    let is_dense = turn.start.saturating_sub(sum.end) < SHORT && width < WIDEST_SUM;
    let is_sparse = sum.length + turn.length < width / 100 && width < WIDEST_SPARSE_SUM;
    let is_alike = || turn.length < SHORT && magnitude(sum.longest) == magnitude(turn.length);
    (is_dense || is_sparse) && (turn.state == State::Running || is_alike())
}

impl Sums {
    pub fn of(&mut self, class: Class) -> &mut Unsampled {
        let index = self.0.iter().position(|(known, _)| *known == class).unwrap_or_else(|| {
            self.0.push((class, Unsampled::default()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    /// Adds a single turn, and returns the spans that can wait no longer.
    pub fn add(&mut self, class: Class, turn: Span) -> Option<Unsampled> {
        /// The short waits of a class have about so many magnitudes, each with a sum that is still open.
        const OPEN_SUMS: usize = 10;
        let Unsampled { spans, last_stack } = self.of(class);
        let open = if matches!(class, Class::Runnable { .. }) { OPEN_SUMS } else { 1 };
        match spans.iter_mut().rev().take(open).find(|sum| can_join(sum, &turn)) {
            Some(sum) => {
                (sum.end, sum.length, sum.count) = (turn.end, sum.length + turn.length, sum.count + 1);
                sum.longest = sum.longest.max(turn.length);
                sum.waker = if sum.waker == turn.waker { turn.waker } else { Waker::Unknown };
            }
            None => spans.push(turn),
        }
        (spans.len() >= MAX_SPANS).then(|| Unsampled {
            spans: spans.drain(..MAX_SPANS / 2).collect(),
            last_stack: last_stack.clone(),
        })
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Unsampled> + use<> {
        std::mem::take(&mut self.0).into_iter().map(|(_, unsampled)| unsampled)
    }
}
