//! `ferf ftrace profile`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use ferf_diagnostic::diagnostic;
use ferf_ftrace::{Ftrace, Tracer};
use foldhash::HashMap;

use super::flags::{Choices, Common, Filters, add_timing};
use super::run::{self, Target};
use crate::kallsyms::SHOW_ADDRESSES;
use crate::shared::command::Context;
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::text::{put, shown};
use crate::shared::values;

#[derive(Clone, Copy, Default)]
pub enum Key {
    #[default]
    Total,
    Mean,
    Max,
    Count,
    Name,
}

const KEYS: [(&str, Key); 5] = [
    ("total", Key::Total),
    ("avg", Key::Mean),
    ("max", Key::Max),
    ("count", Key::Count),
    ("name", Key::Name),
];

flags! {
    pub struct Flags {
        common: Common = all(),
        filters: Filters = all(),
        sort: Option<Key> = value("-s, --sort <key>", "sort by total (the default), avg, max, count or name", |text| {
            values::one_of(text, &KEYS)
        }),
        graph_opts: Vec<Choices> =
            value("--graph-opts <options>", "nosleep-time, noirqs, thresh=<usecs>, depth=<n>", |text| {
                Choices::parse(text, "nosleep-time noirqs thresh= depth=")
            }),
    }
}

/// The times are in nanoseconds.
#[derive(Clone, Copy, Default)]
struct Times {
    total: u64,
    max: u64,
    count: u64,
}

impl Times {
    fn add(&mut self, other: Times) {
        self.total = self.total.saturating_add(other.total);
        self.max = self.max.max(other.max);
        self.count += other.count;
    }

    fn mean(self) -> f64 {
        self.total as f64 / self.count as f64
    }
}

fn text(by_name: BTreeMap<String, Times>, key: Key) -> Vec<u8> {
    let (mut rows, mut out) = (Vec::from_iter(by_name), Vec::new());
    rows.sort_by(|(_, first), (_, second)| match key {
        Key::Total => second.total.cmp(&first.total),
        Key::Mean => second.mean().total_cmp(&first.mean()),
        Key::Max => second.max.cmp(&first.max),
        Key::Count => second.count.cmp(&first.count),
        Key::Name => std::cmp::Ordering::Equal,
    });
    out.extend(b"# Total (us)   Avg (us)   Max (us)      Count   Function\n");
    for (name, times) in rows {
        let [total, mean, max] =
            [times.total as f64, times.mean(), times.max as f64].map(|time| time / 1000.0);
        put!(&mut out, "{total:12.3} {mean:10.3} {max:10.3} {:10}   {}\n", times.count, shown(name));
    }
    out
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let mut plan = run::counting_plan(flags.filters.plan(Tracer::FunctionGraph));
    add_timing(&mut plan, &flags.graph_opts);
    let ftrace = Ftrace::open(cx)?;
    let target = Target::prepare(cx, &flags.common, &mut plan)?;
    let mut by_address = HashMap::<u64, Times>::default();
    target.time_calls(cx, &ftrace, run::open(cx, &flags.common, &ftrace, &plan)?, |function, time| {
        by_address.entry(function).or_default().add(Times { total: time, max: time, count: 1 });
    })?;
    if by_address.is_empty() {
        run::hint_at_threads(cx, &plan);
        return Ok(ExitCode::SUCCESS);
    }

    let mut addresses = Vec::from_iter(by_address.keys().copied());
    addresses.sort_unstable();
    let (names, mut by_name) = (ftrace.names(&addresses), BTreeMap::<String, Times>::new());
    if names.iter().all(Option::is_none) {
        cx.warn(
            diagnostic!("the functions have no names: the kernel hides their addresses").fix(SHOW_ADDRESSES),
        );
    }
    for (address, name) in addresses.iter().zip(names) {
        by_name.entry(name.unwrap_or_else(|| format!("{address:#x}"))).or_default().add(by_address[address]);
    }
    cx.end_with(text(by_name, flags.sort.unwrap_or_default()))
}
