//! The waits as text.

use ferf_abi::span::{State, Waker};

use super::analysis::{Activity, LongWait, Waits};
use crate::report::Flags;
use crate::shared::reading::waits::WITHOUT_WAKERS;
use crate::shared::text::{Text, put, shown};

const THREADS: usize = 10;
const PLACES: usize = 20;
const FRAMES: usize = 12;
const CALLERS: usize = 3;

fn milliseconds(ns: u64) -> String {
    format!("{:.3}", ns as f64 / 1e6)
}

fn seconds(ns: u64, flags: &Flags) -> String {
    shown(Vec::new().seconds(ns, 0, flags.reading.ns))
}

fn threads(out: &mut Vec<u8>, waits: &Waits) {
    let mut all = [0u64; 4];
    for thread in &waits.threads {
        all.iter_mut().zip(thread.by_state).for_each(|(sum, time)| *sum = sum.saturating_add(time));
    }
    let states = if all[State::Unknown as usize] > 0 { 4 } else { 3 };
    let line = |out: &mut Vec<u8>, times: &[u64; 4], name: &str| {
        let total = times.iter().fold(0, |sum: u64, &time| sum.saturating_add(time));
        out.text(" ");
        times[..states].iter().chain([&total]).for_each(|&time| _ = out.right(milliseconds(time), 13));
        put!(out, "  {name}\n");
    };
    out.text("#\n# Each thread's time, in milliseconds:\n#\n#");
    ["Running", "Runnable", "Blocked", "Unknown"][..states].iter().for_each(|title| _ = out.right(title, 13));
    out.text("        Total  Thread\n");
    for thread in waits.threads.iter().take(THREADS) {
        line(out, &thread.by_state, &format!("{}:{}", thread.tid, shown(&thread.name)));
    }
    if waits.threads.len() > 1 {
        line(out, &all, &format!("all {} threads", waits.threads.len()));
    }
}

fn places(out: &mut Vec<u8>, waits: &Waits, flags: &Flags) {
    let all = waits.places.iter().map(|row| row.total as f64).sum::<f64>();
    let count = match flags.percent_limit {
        Some(limit) => waits.places.partition_point(|row| 100.0 * row.total as f64 >= limit * all),
        None => waits.places.len().min(PLACES),
    };
    let rows = &waits.places[..count];
    let syscall = |name: &Option<String>| shown(name.as_deref().unwrap_or("-"));
    let width = rows.iter().map(|row| syscall(&row.place.syscall).len()).fold("Syscall".len(), usize::max);
    out.text("#\n# Waits by syscall and by the application's innermost function, in milliseconds:\n#\n");
    put!(out, "#        Total      Count         p99     Longest  State     {:width$}  Caller\n", "Syscall");
    for row in rows {
        let mark = if row.is_estimate { "~" } else { "" };
        let marked = |text: Option<String>| text.map_or("-".to_owned(), |text| format!("{mark}{text}"));
        let [total, p99, longest] =
            [Some(row.total), row.p99, row.longest].map(|ns| marked(ns.map(milliseconds)));
        let (count, state) = (marked(row.count.map(|count| count.to_string())), row.place.state.name());
        put!(
            out,
            "{total:>14} {count:>10} {p99:>11} {longest:>11}  {state:8}  {:width$}  {}\n",
            syscall(&row.place.syscall),
            shown(&row.place.caller)
        );
    }
    if let more @ 1.. = waits.places.len() - count {
        put!(out, "# --percent-limit 0 shows the other {more}.\n");
    }
    if rows.iter().any(|row| row.count.is_none()) {
        out.text("# - is a figure that was lost when short waits were summed.\n");
    }
    let mut activities = waits.longest.iter().flat_map(|wait| &wait.meanwhile);
    if rows.iter().any(|row| row.is_estimate) || activities.any(|activity| activity.is_estimate) {
        out.text("# ~ marks an estimate: only some of these waits had their stacks sampled.\n");
    }
}

fn in_syscall(syscall: &Option<String>) -> String {
    syscall.as_ref().map_or(String::new(), |name| format!(" in {}", shown(name)))
}

fn activity(out: &mut Vec<u8>, Activity { place, callers, length, is_estimate }: &Activity, wait: &LongWait) {
    let chain: Vec<String> =
        [&place.caller].into_iter().chain(callers.iter().take(CALLERS)).map(shown).collect();
    let share = 100.0 * *length as f64 / wait.span.length.max(1) as f64;
    let share = format!("{}{share:.1}", if *is_estimate { "~" } else { "" });
    put!(
        out,
        "       {share:>6}% {}{}: {}\n",
        place.state.name(),
        in_syscall(&place.syscall),
        chain.join(" <- ")
    );
}

fn long_wait(out: &mut Vec<u8>, wait: &LongWait, flags: &Flags) {
    let span = &wait.span;
    let least = if span.began_earlier || span.ended_later { "at least " } else { "" };
    put!(
        out,
        "\n  {}:{} was {}{} for {least}{} ms, ",
        wait.tid,
        shown(&wait.name),
        span.state.name(),
        in_syscall(&wait.syscall),
        milliseconds(span.length)
    );
    put!(out, "at {},{}\n", seconds(span.start, flags), seconds(span.end, flags));
    // Below the application's frames, two say what it waited for: the one that it called, and the scheduler's caller.
    let kernel = &wait.stack[..wait.stack.iter().take_while(|(_, is_kernel)| *is_kernel).count()];
    let user = &wait.stack[wait.own_depth.saturating_sub(1).max(kernel.len())..];
    let cause = kernel.iter().find(|(name, _)| !name.contains("schedule"));
    cause.iter().for_each(|(name, _)| put!(out, "      [k] {}\n", shown(name)));
    user.iter().take(FRAMES).for_each(|(name, _)| put!(out, "      {}\n", shown(name)));
    out.text(if wait.stack.is_empty() { "      [no stack]\n" } else { "" });
    if let more @ 1.. = user.len().saturating_sub(FRAMES) {
        put!(out, "      ... and {more} more\n");
    }
    let Some(waker) = wait.waker.as_ref().map(shown) else { return };
    match (span.waker, &wait.meanwhile[..]) {
        (Waker::Thread { .. }, []) => put!(out, "    woken by {waker}, which was not recorded\n"),
        (_, []) => put!(out, "    woken by {waker}\n"),
        _ => put!(out, "    woken by {waker}, which meanwhile was:\n"),
    }
    wait.meanwhile.iter().for_each(|each| activity(out, each, wait));
}

pub fn write(out: &mut Vec<u8>, waits: &Waits, recording: Option<&str>, flags: &Flags) {
    if waits.threads.is_empty() {
        return;
    }
    let (what, (first, last)) = (if waits.is_wall_time { "Wall-clock time" } else { "Waits" }, waits.times);
    let of = recording.map_or(String::new(), |name| format!(" of {}", shown(name)));
    let times = (last > 0).then(|| format!(" from {} to {}", seconds(first, flags), seconds(last, flags)));
    put!(out, "# {what}{of}{}\n", times.unwrap_or_default());
    if waits.is_wall_time {
        threads(out, waits);
    }
    places(out, waits, flags);
    if !waits.longest.is_empty() {
        out.text("#\n# The longest waits, of which only a few are from any one row above:\n");
        waits.longest.iter().for_each(|wait| long_wait(out, wait, flags));
    }
    out.text("\n");
    if waits.is_wall_time && !waits.has_wakers {
        put!(out, "# No waker was recorded, so {WITHOUT_WAKERS}.\n#\n");
    }
}
