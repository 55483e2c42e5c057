use std::sync::Arc;

use ferf_abi::span::{Span, Waker};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::changes::Stack;
use super::*;

const MS: u64 = 1_000_000;

/// A stack is its one byte here, and 0 stands for none.
impl Sink for Vec<(Span, u8)> {
    fn write(&mut self, _: u64, _: &Thread, span: Span, stack: Option<&Stack>) {
        self.push((span, stack.map_or(0, |stack| stack.sample[0])));
    }
}

fn stack(byte: u8) -> Arc<Stack> {
    Arc::new(Stack { sample: vec![byte], syscall: "" })
}

fn blocks() -> Change {
    Change::SwitchedOut { preempted: false }
}

fn spans_of(mut threads: Threads, changes: Vec<(u64, Change)>, end: u64) -> Vec<(Span, u8)> {
    let mut spans = Vec::new();
    for (time, change) in changes {
        threads.apply(TimedChange { time, pid: 7, tid: 7, cpu: 0, change }, &mut spans);
    }
    threads.cut(end, &mut spans);
    spans.sort_by_key(|&(span, stack)| (span.start, stack));
    spans
}

/// Returns each span's state, milliseconds and stack.
fn summary(changes: Vec<(u64, Change)>, end: u64) -> Vec<(State, u64, u8)> {
    let changes = changes.into_iter().map(|(time, change)| (time * MS, change)).collect();
    let spans = spans_of(Threads::default(), changes, end * MS);
    spans.into_iter().map(|(span, stack)| (span.state, span.length / MS, stack)).collect()
}

#[test]
fn a_wakeup_splits_a_wait_and_both_parts_have_its_stack() {
    let changes = vec![
        (0, Change::SwitchedIn),
        (2, Change::Sampled(stack(1), MS)),
        (3, Change::Leaving(stack(2))),
        (3, blocks()),
        (83, Change::Woken(Waker::Interrupt)),
        (88, Change::SwitchedIn),
    ];
    let expected =
        [(State::Running, 2, 1), (State::Running, 1, 0), (State::Blocked, 80, 2), (State::Runnable, 5, 2)];
    assert_eq!(summary(changes, 88), expected);
}

#[test]
fn a_stack_that_was_read_counts_only_if_the_same_wait_still_went_on() {
    let read = |since, byte| Change::Read(since * MS, Some(stack(byte)));
    let changes = vec![
        (0, Change::Found(Activity::Blocked)),
        (5, read(0, 1)),
        (50, Change::SwitchedIn),
        (50, blocks()),
        (100, Change::SwitchedIn),
        (100, blocks()),
        (101, read(50, 2)),
    ];
    assert_eq!(
        summary(changes, 200),
        [(State::Blocked, 50, 1), (State::Blocked, 50, 0), (State::Blocked, 100, 0)]
    );
}

#[test]
fn a_thread_that_could_run_at_the_start_is_known_by_its_first_record() {
    let first = |change| summary(vec![(0, Change::Found(Activity::Runnable)), (9, change)], 9);
    assert_eq!(first(Change::SwitchedIn), [(State::Runnable, 9, 0)]);
    assert_eq!(first(blocks()), [(State::Running, 9, 0)]);
}

#[test]
fn a_sampled_wait_stands_only_for_others_of_about_its_length() {
    let mut changes = vec![(0, Change::SwitchedIn)];
    changes.extend([(0, blocks()), (3, Change::SwitchedIn), (3, blocks()), (23, Change::SwitchedIn)]);
    changes.extend([(23, Change::Leaving(stack(1))), (23, blocks()), (26, Change::SwitchedIn)]);
    assert_eq!(
        summary(changes, 26),
        [(State::Blocked, 3, 1), (State::Blocked, 20, 0), (State::Blocked, 3, 1)]
    );
}

#[test]
fn the_time_of_a_loss_is_in_no_known_state() {
    let changes = vec![
        (0, Change::Leaving(stack(1))),
        (0, blocks()),
        (10, Change::Loss),
        (20, Change::SwitchedIn),
        (30, Change::LossOver),
        (30, Change::Found(Activity::Blocked)),
    ];
    assert_eq!(
        summary(changes, 70),
        [(State::Blocked, 10, 1), (State::Unknown, 20, 0), (State::Blocked, 40, 0)]
    );
}

#[test]
fn a_sample_of_user_space_does_not_stand_for_the_time_in_the_kernel() {
    let changes = vec![(0, Change::SwitchedIn), (10 * MS, Change::Sampled(stack(1), MS))];
    let spans = spans_of(Threads { is_clock_partial: true, ..Threads::default() }, changes, 10 * MS);
    assert_eq!(
        Vec::from_iter(spans.iter().map(|(span, stack)| (span.length, *stack))),
        [(9 * MS, 0), (MS, 1)]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_spans_add_up_to_the_lifetime_whatever_the_records_say(
        steps in prop::collection::vec((0u32..26, 0u8..12), 0..400),
        is_clock_partial: bool,
    ) {
        let (mut changes, mut time) = (vec![(0, Change::SwitchedIn)], 0);
        for (magnitude, kind) in steps {
            time += 1 << magnitude;
            changes.push((time, match kind {
                0..3 => Change::SwitchedIn,
                3 | 4 => blocks(),
                5 => Change::SwitchedOut { preempted: true },
                6 => Change::Woken(Waker::Interrupt),
                7 => Change::Sampled(stack(1), MS),
                8 => Change::Leaving(stack(2)),
                9 => [Change::Loss, Change::LossOver, Change::LossOver].into_iter().nth(magnitude as usize % 3).unwrap(),
                10 => Change::Found(Activity::Blocked),
                _ => Change::Exec,
            }));
        }
        let spans = spans_of(Threads { is_clock_partial, ..Threads::default() }, changes, time);
        prop_assert_eq!(spans.iter().map(|(span, _)| span.length).sum::<u64>(), time);
        prop_assert!(spans.iter().all(|(span, _)| span.length <= span.end - span.start));
    }
}
