//! `data convert`. Each format is read by the program that it is for, and its totals are compared with `report`'s.

mod ctf;
mod dataset;
mod json;
mod outputs;
mod queries;
mod viewers;
mod wall;

use std::collections::BTreeMap;

use ferf_testkit::{Fabricator, Scratch};
use serde_json::Value;

use crate::with_calls;

const CONVERT: &str = "ferf data convert";

/// `ODD` is a command's name that needs escaping in every format.
const ODD: &str = "a,\"b\n\x1b[2J";

/// `Totals` holds samples and periods by event and function. All code without a symbol is one function.
#[derive(Debug, Default, PartialEq)]
struct Totals(BTreeMap<(String, String), [u64; 2]>);

impl Totals {
    fn add(&mut self, event: &str, function: &str, samples: u64, period: u64) {
        let function = if function.starts_with('[') { "" } else { function };
        let sums = self.0.entry((event.to_owned(), function.to_owned())).or_default();
        *sums = [sums[0] + samples, sums[1] + period];
    }

    fn of_report(scratch: &Scratch, inputs: &str) -> Totals {
        let report =
            json(scratch, &format!("ferf report --json -s symbol --no-children -g none -i {inputs}"));
        let mut totals = Totals::default();
        for table in list(&report["tables"]) {
            for row in list(&table["rows"]) {
                let (event, count) = (text(&table["events"][0]["name"]), &row["counts"][0]);
                totals.add(event, text(&row["symbol"]), number(&count["samples"]), number(&count["period"]));
            }
        }
        assert!(!totals.0.is_empty());
        totals
    }

    /// Sums the samples for a format that lacks one of the two.
    fn samples_by(&self, key: fn(&(String, String)) -> &String) -> BTreeMap<String, u64> {
        let mut sums = BTreeMap::new();
        self.0.iter().for_each(|(of, [samples, _])| *sums.entry(key(of).clone()).or_default() += samples);
        sums
    }

    fn by_function(&self) -> BTreeMap<String, u64> {
        self.samples_by(|(_, function)| function)
    }

    fn by_event(&self) -> BTreeMap<String, u64> {
        self.samples_by(|(event, _)| event)
    }
}

#[track_caller]
fn json(scratch: &Scratch, line: &str) -> Value {
    serde_json::from_str(&scratch.out(line)).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Null is empty.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// These are the recordings of [`with_recordings`].
const ALL: &str = "tree outside far";

/// `tree` and `outside` are of this host, the second compressed and with two events. `far` is of a host whose
/// name is no file's, and its samples are in two hours.
fn with_recordings() -> Scratch {
    let (scratch, record) = (with_calls(), "ferf record -q -g -k 1");
    scratch.ok(&format!(
        "{record} -e cpu-clock -o tree ./calls tree 100; {record} -e faults,cpu-clock -z -o outside ./calls outside 50"
    ));
    let mut file = Fabricator::on_host(&scratch.path("far"), "far/007 é", Some(3599));
    file.comm(1, 10, ODD);
    file.mmap(2, 10, 0x10000, "/absent/db");
    (1..=20).for_each(|step| file.sample(step * 90_000, 10, step % 2, step, &[0x10010, 0x10020, 0x90000]));
    file.finish();
    scratch
}
