//! Checking that ferf and perf say the same about the benchmark's recordings.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, read_to_string};
use std::process::{ChildStdout, Command, Stdio};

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

/// Starts both commands, and lets `read` have ferf's output and then perf's, without the lines that hold a name of `left_out`.
fn outputs<T>(
    commands: [Command; 2],
    left_out: &BTreeSet<String>,
    read: impl FnOnce([BufReader<ChildStdout>; 2]) -> Result<T>,
) -> Result<T> {
    let mut children = Vec::new();
    let [perf, ferf] = commands.map(|mut command| -> Result<_> {
        let mut tool = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut grep = Command::new("grep");
        grep.args(["-avF", "-f", "/dev/null"]).args(left_out.iter().flat_map(|name| ["-e", name]));
        let mut grep = grep.stdin(tool.stdout.take().context("no pipe")?).stdout(Stdio::piped()).spawn()?;
        let output = grep.stdout.take().context("no pipe");
        children.extend([tool, grep]);
        output.map(BufReader::new)
    });
    let outcome = read([ferf?, perf?]);
    children.iter_mut().try_for_each(|child| child.wait().map(drop))?;
    outcome
}

/// Returns both names of each return address that perf gives to the start of a function, and ferf to the call that ends the
/// function before. A stray address in a broken chain can be one too.
fn names_at_last_calls(bench: &Bench) -> Result<BTreeSet<String>> {
    let commands = bench.both(&format!("script {PLAIN} -i stacks.data -F ip,sym,symoff"));
    outputs(commands, &BTreeSet::new(), |[ferf, perf]| {
        let mut names = BTreeSet::new();
        for (ours, theirs) in ferf.lines().zip(perf.lines()) {
            let (ours, theirs) = (ours?, theirs?);
            if let Some((address, next)) =
                theirs.strip_suffix("+0x0").and_then(|line| line.trim().split_once(' '))
                && let Some((before, _)) =
                    ours.trim().strip_prefix(address).and_then(|line| line.rsplit_once('+'))
                && ours != theirs
                && !ours.contains("@plt")
            {
                names.extend([before.trim(), next].map(str::to_owned));
            }
        }
        Ok(names)
    })
}

pub fn check(bench: &Bench) -> Result<()> {
    let left_out = names_at_last_calls(bench)?;
    println!("Left out, because perf blames a function's last call on the next function: {left_out:?}");
    for (what, flags) in [
        ("Rows without call graphs", "-i flat.data"),
        ("Rows with Self and Children", "-i stacks.data -g none"),
        ("Folded stacks and their rows", "-i stacks.data --no-children -g folded,0,caller,count"),
    ] {
        let line = format!("report --stdio -n --show-total-period {PLAIN} -t {SEPARATOR} {flags}");
        outputs(bench.both(&line), &left_out, |[ferf, perf]| {
            tell(what, compare_reports(&read_to_string(ferf)?, &read_to_string(perf)?))
        })?;
    }
    outputs(bench.both(&format!("script {PLAIN} -i stacks.data")), &left_out, |[ferf, perf]| {
        tell("Lines of `script`", compare_scripts(ferf, perf))
    })
}
