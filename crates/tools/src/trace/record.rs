//! `trace record`: `record` with the events that `trace -i` needs.

use std::process::ExitCode;

use ferf_machine::Machine;
use ferf_syscalls::Table as SyscallTable;

use super::copying::Copying;
use super::{choice, events};
use crate::record;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::watching::EventFlag;

/// These flags of `trace` can stand before `record`.
const OWN: &str = "syscalls pf strings string-limit";

flags! {
    struct Flags {
        trace: super::Flags = pick(OWN).without_letters().only_inherited(),
        record: record::Flags = all(),
    }
}

pub const COMMAND: Command = Command {
    name: "trace record",
    summary: "Record syscalls and page faults, for `trace -i`",
    action: &Run(run),
    // A shorter word is a command to trace.
    min_letters: usize::MAX,
    inherits: |flag| match flag.is_among(OWN) {
        true => Ok(true),
        false => Err(usage!("--{} has no effect before `record`", flag.long)
            .fix("put record's flags after it, and give the others to `trace -i`")),
    },
    ..Command::based_on(&record::COMMAND)
};

fn run(cx: &Context, Flags { trace, record: typed }: &Flags) -> Result<ExitCode> {
    let (machine, table, mut flags) = (Machine::this(), SyscallTable::native(), typed.clone());
    let (choice, syscalls, mut first) =
        (choice::choose(trace, &table)?, trace.syscalls != Some(false), Vec::new());
    if syscalls {
        first.extend([EventFlag::Event(events::syscall_events(&machine)?), EventFlag::ExcludeOwn]);
    }
    first.extend(choice.fault_events().map(|name| EventFlag::Event(name.to_owned())));
    flags.watch.add_first(first);
    flags.data |= choice.has_faults();
    // They tell when a thread was on a CPU that is not recorded, where it can leave its syscall and enter another.
    flags.switch_events |= syscalls && typed.watch.cpu.is_some();
    flags.count = flags.count.or(flags.freq.is_none().then_some(1));
    let mut options = record::options(cx, cx, &flags)?;
    options.ring_size = options.ring_size.or(events::usual_ring(&machine));
    // In these cases the strings of calls that are not recorded would end up in the file.
    let mut narrowing = typed.watch.events.iter().filter(|flag| !matches!(flag, EventFlag::ExcludeOwn));
    let is_filtered = matches!(narrowing.next(), Some(EventFlag::Filter(_)));
    let safe = machine.has_kernels_pids() && typed.watch.cgroup.is_empty() && !is_filtered;
    let copies = syscalls && safe && trace.strings != Some(false);
    // A program's data goes into a file only on request.
    let data = trace.data_limits()?.unwrap_or_default();
    let mut copying =
        Copying::start(cx, &mut options, &table, |_| copies, data, &[std::process::id() as i32]);
    record::run_with(cx, &flags, options, &mut |notice| copying.hear(cx, notice))
}
