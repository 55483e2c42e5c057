//! `ferf ftrace latency`.

use std::process::ExitCode;

use ferf_ftrace::{Ftrace, Pairs, Plan, Tracer};

use super::flags::{Common, add_timing, patterns};
use super::histogram::{Histogram, Scale, Unit};
use super::run::{self, Target};
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::values;

const MAX_BUCKETS: u64 = 100_000;

flags! {
    pub struct Flags {
        common: Common = all(),
        functions: Vec<Vec<String>> = value("-T, --trace-funcs <func>", "the function to time", patterns),
        events: Vec<Vec<String>> =
            value("-e, --events <start,end>", "time what lies between two tracepoints in a thread", values::names),
        use_bpf: bool = switch("-b, --use-bpf", "changes nothing: ferf makes the same histogram without BPF"),
        use_nsec: bool = switch("-n, --use-nsec", "count in nanoseconds, and not in microseconds"),
        bucket_range: Option<u32> =
            value("--bucket-range <n>", "give all buckets this width (default: powers of two)", values::integer),
        min_latency: Option<u32> =
            value("--min-latency <n>", "with --bucket-range: where the first bucket ends", values::integer),
        max_latency: Option<u32> =
            value("--max-latency <n>", "with --bucket-range: where the last bucket starts", values::integer),
        hide_empty: bool = switch("--hide-empty", "leave out the empty buckets"),
    }
}

fn scale(flags: &Flags) -> Result<Scale> {
    // As in perf, a zero stands for the default.
    let [width, min, max] = [flags.bucket_range, flags.min_latency, flags.max_latency]
        .map(|number| number.map(u64::from).filter(|&number| number > 0));
    let Some(width) = width else {
        return match min.map(|_| "--min-latency").or(max.map(|_| "--max-latency")) {
            Some(flag) => {
                Err(usage!("{flag} works only with --bucket-range").fix("add it, as in --bucket-range 10"))
            }
            None => Ok(Scale::Doubling),
        };
    };
    if max.is_some_and(|max| max < min.unwrap_or(0) + width) {
        return Err(
            usage!("no bucket fits below --max-latency").fix("raise it to --min-latency plus --bucket-range")
        );
    }
    let start = min.unwrap_or(width);
    match max.map(|max| (max - start) / width) {
        Some(MAX_BUCKETS..) => {
            Err(usage!("that makes over {MAX_BUCKETS} buckets").fix("raise --bucket-range"))
        }
        steps => Ok(Scale::Even { start, width, steps }),
    }
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let unit = if flags.use_nsec { Unit::Nanoseconds } else { Unit::Microseconds };
    let (mut histogram, mut plan) =
        (Histogram::new(unit, scale(flags)?), run::counting_plan(Plan::default()));
    match (&flags.functions.concat()[..], &flags.events.concat()[..]) {
        ([function], []) => {
            (plan.tracer, plan.functions) = (Some(Tracer::FunctionGraph), vec![function.clone()]);
            add_timing(&mut plan, &[]);
            let ftrace = Ftrace::open(cx)?;
            let target = Target::prepare(cx, &flags.common, &mut plan)?;
            let session = run::open(cx, &flags.common, &ftrace, &plan)?;
            let matches = session.matched_functions()?.len();
            if matches > 1 {
                cx.note(format!("`{function}` matches {matches} functions, which are counted together"));
            }
            target.time_calls(cx, &ftrace, session, |_, nanoseconds| histogram.add(nanoseconds))?;
        }
        ([], [start, end]) => {
            let ftrace = Ftrace::open(cx)?;
            let (start, end) = (ftrace.tracepoint(start)?, ftrace.tracepoint(end)?);
            let target = Target::prepare(cx, &flags.common, &mut plan)?;
            let mut pairs = Pairs::new(&ftrace, &plan, &start, &end)?;
            plan.tracepoints = vec![start, end];
            let mut add = |nanoseconds| histogram.add(nanoseconds);
            let session = run::open(cx, &flags.common, &ftrace, &plan)?;
            target.follow(cx, session, |session| Ok(pairs.read(session, &mut add)?))?;
            pairs.finish(add);
        }
        _ => {
            return Err(usage!("`ftrace latency` times either one function or one pair of tracepoints")
                .fix("give -T FUNCTION or -e START,END; `ftrace profile` times several functions"));
        }
    }
    if histogram.is_empty() {
        run::hint_at_threads(cx, &plan);
    }
    cx.end_with(histogram.text(flags.hide_empty))
}
