//! What the counters of each version are called, what they mean, and what is derived from them.

/// A `Row` is one line of a table.
pub struct Row {
    /// It is the heading that the row stands under, which is empty for a CPU's own counters.
    pub category: &'static str,
    pub name: String,
    pub meaning: String,
    pub value: Value,
    pub ratio: Option<Ratio>,
}

#[derive(Clone, Copy)]
pub enum Value {
    Count(u64),
    Mean(f64),
}

/// A `Ratio` is what stands beside a value.
#[derive(Clone, Copy)]
pub enum Ratio {
    /// The value is this percentage of the counter before it.
    Percent(f64),
    /// On average, this many jiffies passed between two of the events.
    Interval(f64),
}

/// As in perf, it is 0 where there is nothing to divide by.
fn quotient(dividend: u64, divisor: u64) -> f64 {
    if divisor == 0 { 0.0 } else { dividend as f64 / divisor as f64 }
}

const CPU: [(&str, &str); 9] = [
    ("yld_count", "calls of sched_yield()"),
    ("array_exp", "unused, and always 0"),
    ("sched_count", "calls of schedule()"),
    ("sched_goidle", "of those, calls that found nothing to run"),
    ("ttwu_count", "wakeups that this CPU made"),
    ("ttwu_local", "of those, wakeups of a task on this same CPU"),
    ("rq_cpu_time", "nanoseconds that tasks ran"),
    ("run_delay", "nanoseconds that tasks waited for the CPU"),
    ("pcount", "turns that tasks had on the CPU"),
];

pub fn of_cpu(counters: &[u64]) -> Vec<Row> {
    let row = |(index, (&(name, meaning), &count)): (usize, (&(&str, &str), &u64))| Row {
        category: "",
        name: name.into(),
        meaning: meaning.into(),
        value: Value::Count(count),
        ratio: matches!(name, "sched_goidle" | "ttwu_local" | "run_delay")
            .then(|| Ratio::Percent(100.0 * quotient(count, counters[index - 1]))),
    };
    CPU.iter().zip(counters).enumerate().map(row).collect()
}

/// Load is balanced in three states of a CPU. Each has a prefix, a heading and its words for `-v`.
const BUSY: [&str; 3] = ["busy", "<Category busy>", "busy CPU"];
const IDLE: [&str; 3] = ["idle", "<Category idle>", "idle CPU"];
const NEWLY_IDLE: [&str; 3] = ["newidle", "<Category newidle>", "newly idle CPU"];

/// Each state has these counters, of which a version has either the one imbalance or the four.
const BALANCING: [(&str, &str); 12] = [
    ("count", "attempts to balance load"),
    ("balanced", "attempts that found no imbalance"),
    ("failed", "attempts that could move no task"),
    ("imbalance", "sum of the imbalances"),
    ("imbalance_load", "sum of the imbalances in load"),
    ("imbalance_util", "sum of the imbalances in utilization"),
    ("imbalance_task", "sum of the imbalances in tasks"),
    ("imbalance_misfit", "tasks found on too small a CPU"),
    ("gained", "tasks pulled here"),
    ("hot_gained", "tasks pulled in spite of a warm cache"),
    ("nobusyq", "attempts that found no busier CPU"),
    ("nobusyg", "attempts that found no busier group"),
];

const OTHERS: [(&str, [(&str, &str); 3]); 4] = [
    (
        "<Category active_load_balance()>",
        [
            ("alb_count", "attempts to push a task away from a busy CPU"),
            ("alb_failed", "of those, attempts that moved no task"),
            ("alb_pushed", "of those, attempts that moved one"),
        ],
    ),
    (
        "<Category sched_balance_exec()>",
        [
            ("sbe_count", "sbe_count, which the kernel leaves at 0"),
            ("sbe_balanced", "sbe_balanced, which the kernel leaves at 0"),
            ("sbe_pushed", "sbe_pushed, which the kernel leaves at 0"),
        ],
    ),
    (
        "<Category sched_balance_fork()>",
        [
            ("sbf_count", "sbf_count, which the kernel leaves at 0"),
            ("sbf_balanced", "sbf_balanced, which the kernel leaves at 0"),
            ("sbf_pushed", "sbf_pushed, which the kernel leaves at 0"),
        ],
    ),
    (
        "<Wakeup Info>",
        [
            ("ttwu_wake_remote", "wakeups of a task on another CPU of the domain"),
            ("ttwu_move_affine", "wakeups that moved the task to its waker"),
            ("ttwu_move_balance", "wakeups that began passive balancing"),
        ],
    ),
];

pub fn of_domain(version: u16, counters: &[u64], jiffies: u64) -> Vec<Row> {
    let (mut rows, mut counters) = (Vec::new(), counters.iter().copied());
    let states = if version == 15 { [IDLE, BUSY, NEWLY_IDLE] } else { [BUSY, IDLE, NEWLY_IDLE] };
    let absent =
        |name: &str| if version >= 17 { name == "imbalance" } else { name.starts_with("imbalance_") };
    for [prefix, category, state] in states {
        let (mut attempts, mut fruitless, mut pulled) = (0, 0, 0);
        let mut add = |mark: &str, name: &str, meaning: &str, value, ratio| {
            let (name, meaning) = (format!("{mark}{prefix}_lb_{name}"), format!("{mark}{state}: {meaning}"));
            rows.push(Row { category, name, meaning, value, ratio });
        };
        for (&(name, meaning), count) in BALANCING.iter().filter(|(name, _)| !absent(name)).zip(&mut counters)
        {
            match name {
                "count" => attempts = count,
                "balanced" | "failed" => fruitless += count,
                "gained" => pulled = count,
                _ => {}
            }
            let is_attempt = meaning.starts_with("attempts");
            add(
                "",
                name,
                meaning,
                Value::Count(count),
                is_attempt.then(|| Ratio::Interval(quotient(jiffies, count))),
            );
        }
        // The kernel goes on counting while it prints, so the parts can exceed the whole.
        let successes = attempts.saturating_sub(fruitless);
        add("*", "success_count", "attempts that moved a task", Value::Count(successes), None);
        add(
            "*",
            "avg_pulled",
            "tasks pulled by each of those",
            Value::Mean(quotient(pulled, successes)),
            None,
        );
    }
    for (category, names) in OTHERS {
        rows.extend(names.into_iter().zip(&mut counters).map(|((name, meaning), count)| Row {
            category,
            name: name.into(),
            meaning: meaning.into(),
            value: Value::Count(count),
            ratio: None,
        }));
    }
    rows
}
