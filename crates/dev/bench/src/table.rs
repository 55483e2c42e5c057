//! Ratios beside their targets, as Markdown.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

pub struct Table {
    text: String,
    pub missed: bool,
}

impl Table {
    pub fn new(first: &str, second: &str) -> Table {
        Table {
            text: format!("| work | {first} | {second} | ratio | target |\n|---|--:|--:|--:|---|\n"),
            missed: false,
        }
    }

    pub fn time(&mut self, work: &str, first: f64, second: f64, target: Target) {
        let text = |seconds: f64| {
            if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.2} s") }
        };
        self.row(work, [first, second].map(text), first / second, target);
    }

    pub fn memory(&mut self, work: &str, first_kb: u64, second_kb: u64, target: Target) {
        self.row(
            work,
            [first_kb, second_kb].map(|kb| format!("{} MiB", kb >> 10)),
            first_kb as f64 / second_kb as f64,
            target,
        );
    }

    pub fn amount(&mut self, work: &str, first: f64, second: f64, target: Target) {
        self.row(work, [first, second].map(|amount| format!("{amount:.0}")), first / second, target);
    }

    fn row(&mut self, work: &str, [first, second]: [String; 2], ratio: f64, target: Target) {
        let (wanted, met) = match target {
            Target::AtLeast(least) => (format!("at least {least}"), ratio >= least),
            Target::AtMost(max) => (format!("at most {max}"), ratio <= max),
            Target::None => (String::new(), true),
        };
        self.missed |= !met;
        let decimals = if ratio < 0.1 {
            3
        } else if ratio < 2.0 {
            2
        } else {
            1
        };
        self.text += &format!(
            "| {work} | {first} | {second} | {ratio:.decimals$} | {wanted}{} |\n",
            if met { "" } else { ": MISSED" }
        );
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
