//! `trace record`: `record` with the events that `trace -i` needs.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use ferf_machine::Machine;
use ferf_syscalls::Table;

use super::copying::Copying;
use super::{choice, data_limit, events, refuse};
use crate::flags::Arguments;
use crate::record;

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let own = ["syscalls", "pf", "strings", "string-limit"];
    let why = "has no effect before `record`\n   fix: put record's flags after it, and give the others to `trace -i`";
    refuse(arguments, |flag| !own.contains(&flag), why)?;
    let (machine, table) = (Machine::this(), Table::native());
    let Some(typed) = crate::flags::parse(&record::COMMAND, &arguments.operands[1..])? else {
        return crate::print_help(&record::COMMAND);
    };
    let (choice, syscalls) =
        (choice::choose(arguments, &table)?, arguments.choice("syscalls") != Some(false));
    let mut words: Vec<OsString> = Vec::new();
    if syscalls {
        words.extend(["-e".into(), events::syscall_events(&machine)?.into(), "--exclude-perf".into()]);
    }
    for name in choice.fault_events() {
        words.extend(["--data".into(), "-e".into(), name.into()]);
    }
    // They tell when a thread was on a CPU that is not recorded, where it can leave its syscall and enter another.
    words.extend((syscalls && typed.on("cpu")).then(|| "--switch-events".into()));
    words.extend((!typed.on("freq")).then(|| "-c1".into()));
    words.extend(arguments.operands[1..].iter().cloned());
    let Some(mut parsed) = crate::flags::parse(&record::COMMAND, &words)? else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::shared::config::apply(record::COMMAND.name, &mut parsed);
    let mut options = record::options(&parsed)?;
    options.ring_size = options.ring_size.or(events::usual_ring(&machine));
    // In these cases the strings of calls that are not recorded would end up in the file.
    let narrowed =
        typed.in_force().map(|given| given.flag.long).find(|flag| ["event", "filter"].contains(flag));
    let safe = machine.has_kernels_pids() && !typed.on("cgroup") && narrowed != Some("filter");
    let copied = table.all().filter(|_| syscalls && safe && arguments.choice("strings") != Some(false));
    let mut copying =
        Copying::start(&mut options, copied, data_limit(arguments)?, &[std::process::id() as i32]);
    record::run_with(&parsed, options, &mut |notice| copying.hear(notice))
}
