//! Checking that ferf and perf say the same about the benchmark's recordings.

use std::io::BufReader;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use ferf_testkit::output::{Agreement, SEPARATOR, compare_reports, compare_scripts};

use crate::Bench;

/// Debian's perf adds parameters to C++ names, and misses some inlined functions.
pub const PLAIN: &str = "--no-demangle --no-inline";

fn tell(what: &str, outcome: Result<Agreement, String>) -> Result<()> {
    let Agreement { equal, stubs } = outcome.map_err(|difference| anyhow!("{what} differ: {difference}"))?;
    println!("{what}: {equal} equal perf's, and {stubs} differ by the name of a PLT stub.");
    Ok(())
}

pub fn check(bench: &Bench) -> Result<()> {
    for (what, flags) in [
        ("Rows without call graphs", "-i flat.data"),
        ("Rows with Self and Children", "-i stacks.data -g none"),
        ("Folded stacks and their rows", "-i stacks.data --no-children -g folded,0,caller,count"),
    ] {
        let [perf, ferf] = bench
            .both(&format!("report --stdio -n --show-total-period {PLAIN} -t {SEPARATOR} {flags}"))
            .map(|mut command| command.output());
        tell(
            what,
            compare_reports(&String::from_utf8_lossy(&ferf?.stdout), &String::from_utf8_lossy(&perf?.stdout)),
        )?;
    }
    let [perf, ferf] = bench
        .both(&format!("script {PLAIN} -i stacks.data"))
        .map(|mut command| command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn());
    let mut children = [ferf?, perf?];
    let [ferf, perf] =
        children.each_mut().map(|child| child.stdout.take().map(BufReader::new).context("no pipe"));
    let outcome = compare_scripts(ferf?, perf?);
    children.iter_mut().try_for_each(|child| child.wait().map(drop))?;
    tell("Lines of `script`", outcome)
}
