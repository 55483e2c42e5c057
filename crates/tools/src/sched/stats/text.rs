//! The tables of `sched stats`.

use super::analysis::{DomainGrowth, Growth};
use super::counters::{self, Ratio, Row, Value};
use crate::shared::text::{Text, put, shown};

const WIDTH: usize = 100;
/// The names of the counters have this many columns.
const NAMES: usize = 65;
const SUMMARY: &str = "<ALL CPUS SUMMARY>";

const LEGEND: [(&str, &str); 4] = [
    ("DESC", "Description of the field"),
    ("COUNT", "Value of the field"),
    ("PCT_CHANGE", "Percent change with corresponding base value"),
    ("AVG_JIFFIES", "Avg time in jiffies between two consecutive occurrence of event"),
];

fn cell(value: Value) -> String {
    match value {
        Value::Count(count) => count.to_string(),
        Value::Mean(mean) => format!("{mean:.2}"),
    }
}

/// Returns by how much a value has changed. A rise from 0 has no percentage.
fn change(old: Value, new: Value) -> String {
    let [old, new] = [old, new].map(|value| match value {
        Value::Count(count) => count as f64,
        Value::Mean(mean) => mean,
    });
    match (old, new) {
        (0.0, 0.0) => "0.00%".into(),
        (0.0, _) => "n/a".into(),
        _ => format!("{:.2}%", (new - old) / old * 100.0),
    }
}

fn label(domain: &DomainGrowth) -> String {
    domain.name.as_ref().map_or_else(|| domain.number.to_string(), shown)
}

struct Tables {
    out: Vec<u8>,
    verbose: bool,
}

impl Tables {
    fn start(verbose: bool, jiffies: &[u64]) -> Tables {
        let mut tables = Tables { out: b"Description\n".into(), verbose };
        tables.rule("");
        LEGEND.iter().for_each(|(column, meaning)| put!(&mut tables.out, "{column:30}-> {meaning}\n"));
        tables.rule("");
        let jiffies: Vec<_> = jiffies.iter().map(|jiffies| format!("{jiffies:11}")).collect();
        put!(&mut tables.out, "\n{:NAMES$}: {}\n", "Time elapsed (in jiffies)", jiffies.join(","));
        tables
    }

    fn rule(&mut self, heading: &str) {
        let heading = if heading.is_empty() { String::new() } else { format!(" {heading} ") };
        put!(&mut self.out, "{heading:-^WIDTH$}\n");
    }

    /// Writes one table. A row has the same counter of a second recording beside it, if there is one.
    fn table<'a>(
        &mut self,
        title: &str,
        columns: &str,
        rows: impl Iterator<Item = (&'a Row, Option<&'a Row>)>,
    ) {
        put!(&mut self.out, "{title}\n");
        self.rule("");
        put!(&mut self.out, "{:NAMES$}{columns}\n", "DESC");
        let mut category = None;
        for (row, second) in rows {
            if category.replace(row.category) != Some(row.category) {
                self.rule(row.category);
            }
            self.row(row, second);
        }
        self.rule("");
    }

    fn row(&mut self, row: &Row, second: Option<&Row>) {
        let (out, name) = (&mut self.out, if self.verbose { &row.meaning } else { &row.name });
        put!(out, "{name:NAMES$}: {:>11}", cell(row.value));
        if let Some(second) = second {
            put!(out, ",{:>11}  | {:>9} |", cell(second.value), change(row.value, second.value));
        }
        match (row.ratio, second.and_then(|second| second.ratio)) {
            (Some(Ratio::Percent(old)), Some(Ratio::Percent(new))) => {
                put!(out, "  ( {old:8.2}%,  {new:8.2}% )")
            }
            (Some(Ratio::Interval(old)), Some(Ratio::Interval(new))) => {
                put!(out, "  $ {old:11.2}, {new:11.2} $")
            }
            (Some(Ratio::Percent(percent)), _) => put!(out, "  ( {percent:8.2}% )"),
            (Some(Ratio::Interval(jiffies)), _) => put!(out, "  $ {jiffies:11.2} $"),
            (None, _) => {}
        }
        out.text("\n");
    }

    fn cpu(&mut self, growth: &Growth, cpu: &str, own: &[u64], domains: &[DomainGrowth]) {
        self.rule("");
        let rows = counters::of_cpu(own);
        self.table(&format!("CPU: {cpu}"), "        COUNT   PCT_CHANGE", rows.iter().map(|row| (row, None)));
        for domain in domains {
            let cpus = domain.cpu_list.as_ref().map(|list| format!(" | DOMAIN_CPUS: {}", shown(list)));
            let title = format!("CPU: {cpu} | DOMAIN: {}{}", label(domain), cpus.unwrap_or_default());
            let rows = counters::of_domain(growth.version, &domain.counters, growth.jiffies);
            self.table(&title, "        COUNT    AVG_JIFFIES", rows.iter().map(|row| (row, None)));
        }
    }
}

pub fn report(growth: &Growth, verbose: bool) -> Vec<u8> {
    let mut tables = Tables::start(verbose, &[growth.jiffies]);
    tables.cpu(growth, SUMMARY, &growth.mean_of_cpus(), &growth.means_of_domains());
    for cpu in &growth.cpus {
        tables.cpu(growth, &cpu.cpu.to_string(), &cpu.counters, &cpu.domains);
    }
    tables.out
}

/// Pairs rows by their names, because the versions order them differently.
fn paired<'a>(old: &'a [Row], new: &'a [Row]) -> impl Iterator<Item = (&'a Row, Option<&'a Row>)> {
    old.iter().filter_map(|row| Some((row, Some(new.iter().find(|other| other.name == row.name)?))))
}

/// Returns the comparison of the means, and what it leaves out because one recording lacks it.
pub fn diff(old: &Growth, new: &Growth, verbose: bool) -> (Vec<u8>, Vec<String>) {
    const COUNTS: &str = "       COUNT1      COUNT2   PCT_CHANGE";
    let mut tables = Tables::start(verbose, &[old.jiffies, new.jiffies]);
    let [old_rows, new_rows] = [old, new].map(|growth| counters::of_cpu(&growth.mean_of_cpus()));
    tables.rule("");
    let columns = format!("{COUNTS}    PCT_CHANGE1 PCT_CHANGE2");
    tables.table(&format!("CPU: {SUMMARY}"), &columns, paired(&old_rows, &new_rows));
    let (mut unpaired, mut new_domains, mut versions_differ) = (Vec::new(), new.means_of_domains(), false);
    for domain in old.means_of_domains() {
        let Some(place) = new_domains.iter().position(|other| other.is_level_of(&domain)) else {
            unpaired.push(domain);
            continue;
        };
        let old_rows = counters::of_domain(old.version, &domain.counters, old.jiffies);
        let new_rows = counters::of_domain(new.version, &new_domains.remove(place).counters, new.jiffies);
        versions_differ |= old_rows.len() != new_rows.len();
        let title = format!("CPU: {SUMMARY} | DOMAIN: {}", label(&domain));
        tables.table(
            &title,
            &format!("{COUNTS}     AVG_JIFFIES1 AVG_JIFFIES2"),
            paired(&old_rows, &new_rows),
        );
    }
    let domains = unpaired.iter().chain(&new_domains).map(|domain| format!("the domain {}", label(domain)));
    (
        tables.out,
        domains.chain(versions_differ.then(|| "its version's counters of imbalance".into())).collect(),
    )
}
