//! `report --waits --json`. `docs/reference/wall.md` describes the members.

use ferf_abi::span::{State, Waker};
use serde_json::{Value, json};

use super::analysis::{Activity, LongWait, Place, PlaceRow, ThreadTime, Waits};
use crate::shared::text::Text;

fn thread(thread: &ThreadTime) -> Value {
    let mut members = json!({"pid": thread.pid, "tid": thread.tid, "comm": thread.name});
    for (state, time) in State::ALL.into_iter().zip(thread.by_state) {
        members[format!("{}_ns", state.name())] = time.into();
    }
    members
}

fn row(row: &PlaceRow) -> Value {
    let Place { state, syscall, caller } = &row.place;
    json!({
        "state": state.name(), "syscall": syscall, "caller": caller, "count": row.count, "total_ns": row.total,
        "p99_ns": row.p99, "longest_ns": row.longest, "estimated": row.is_estimate,
    })
}

fn activity(Activity { place, callers, length, is_estimate }: &Activity) -> Value {
    let stack: Vec<&String> = [&place.caller].into_iter().chain(callers).collect();
    json!({"state": place.state.name(), "syscall": place.syscall, "stack": stack, "total_ns": length, "estimated": is_estimate})
}

fn long_wait(wait: &LongWait) -> Value {
    let (span, stack) = (&wait.span, Vec::from_iter(wait.stack.iter().map(|(name, _)| name)));
    let waker_tid = if let Waker::Thread { tid: tid @ 1.., .. } = span.waker { Some(tid) } else { None };
    json!({
        "pid": wait.pid, "tid": wait.tid, "comm": wait.name, "state": span.state.name(), "syscall": wait.syscall,
        "start_ns": span.start, "length_ns": span.length, "began_earlier": span.began_earlier, "ended_later": span.ended_later,
        "stack": stack, "waker": wait.waker, "waker_tid": waker_tid, "meanwhile": Value::from_iter(wait.meanwhile.iter().map(activity)),
    })
}

pub fn write(out: &mut Vec<u8>, all: &[(&str, Waits)]) {
    let recording = |(name, waits): &(&str, Waits)| {
        json!({
            "recording": name, "start_ns": waits.times.0, "end_ns": waits.times.1, "no_stack_ns": waits.without_stack,
            "threads": Value::from_iter(waits.threads.iter().map(thread)),
            "waits": Value::from_iter(waits.places.iter().map(row)),
            "longest": Value::from_iter(waits.longest.iter().map(long_wait)),
        })
    };
    out.text(json!({"version": 1, "recordings": Value::from_iter(all.iter().map(recording))}).to_string())
        .text("\n");
}
