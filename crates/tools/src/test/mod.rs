//! `ferf test`.

mod checks;
mod functions;
mod workloads;

use std::ffi::OsString;
use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    struct Flags {
        _in_turn: bool = switch("-F, --dont-fork", "run the tests in ferf's own process, as it does anyway")
            + switch("-S, --sequential", "run one test at a time, as ferf does anyway"),
        _objdump: Option<String> = text("--objdump <path>", "has no effect, because no test runs objdump"),
        runs: Option<u32> = value("-r, --runs-per-test <n>", "run each test this often (default: 1)", runs),
        skip: Vec<Vec<String>> =
            value("-s, --skip <tests>", "leave out the tests with these numbers or parts of names", values::names),
        verbose: usize = switch("-v, --verbose", "show what each test expected and found"),
        workload: Option<String> = text("-w, --workload <name>", "run a workload with known functions, and no tests"),
        list_workloads: bool = switch("--list-workloads", "list the names for -w"),
        recorder: Option<workloads::Recorder> = value(
            "--record-ctl <fifo:control[,ack]>",
            "have a `record --control` enable its events only while the workload runs",
            workloads::Recorder::parse,
        ),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "test",
    summary: "Check that this machine counts known work rightly, or run a known workload",
    action: &Run(run),
    operands: Operands::AmongFlags("[list] [<number or part of a name>...] | -w <name> [<argument>...]"),
    examples: &[
        ("Run all tests", "test"),
        ("Run those of page faults and of cycles, and show their counts", "test -v faults cycles"),
        ("Spin in the function test_loop, on four threads for two seconds", "test -w thloop 2 4"),
    ],
    absent: "dso failure-snippet-lines j:junit",
    ..Command::USUAL
};

fn runs(text: &str) -> Result<u32, Diagnostic> {
    Some(values::integer(text)?).filter(|&runs| runs > 0).ok_or("expected at least 1".into())
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let words = Vec::from_iter(flags.operands.iter().map(|word| word.to_string_lossy().trim().to_owned()));
    match &flags.workload {
        _ if flags.list_workloads => cx.end_with(workloads::listing()),
        Some(name) => workloads::run(name, &words, flags.recorder.as_ref()).map(|()| ExitCode::SUCCESS),
        None if flags.recorder.is_some() => {
            Err(usage!("--record-ctl is for a workload").fix("name one with -w"))
        }
        None => match words.split_first() {
            Some((first, rest)) if first.eq_ignore_ascii_case("list") => checks::list(cx, rest),
            _ => checks::run(cx, flags, &words),
        },
    }
}
