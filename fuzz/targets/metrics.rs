//! An expression on each line. They become the metrics `m0`, `m1` and so on, which can refer to each other.

#![no_main]

use ferf_events::{Parser, Purpose};
use ferf_metrics::{Planner, Scope, Sharing, Value};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    ferf_fuzz::confine();
    let metric = |(number, line)| json!({"MetricName": format!("m{number}"), "MetricExpr": line, "MetricGroup": "all"});
    let table = serde_json::Value::from_iter(text.lines().enumerate().map(metric));
    std::fs::write("tables/arch/x86/server/fuzzed.json", table.to_string()).unwrap();
    let mut parser = Parser::new(ferf_fuzz::machine(text.as_bytes()), Purpose::Counting);
    let mut planner = Planner::new(&mut parser, Scope::default(), Sharing { group: true, merge: true });
    if planner.add("all").is_ok() {
        for formula in planner.finish().0.formulas {
            assert!(formula.shown_event() < parser.set.numbers());
            formula.evaluate(|number| Value::exact(number as f64), 1.0);
        }
    }
});
