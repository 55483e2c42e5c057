//! `mem record` and `c2c record`, which are `record` with the machine's events for loads and stores.

use std::process::ExitCode;

use ferf_diagnostic::diagnostic;
use ferf_events::accesses::{self, AccessRequest, Choice, Operation};
use ferf_machine::Machine;

use crate::record;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    /// `mem record` and `c2c record` give these their own letters.
    pub struct Flags {
        event: Vec<Unparsed> =
            unparsed("-e, --event <event>", "which accesses to sample; `-e list` shows the choices", |value| {
                value
            }),
        ldlat: Option<u16> =
            value("--ldlat <cycles>", "sample only loads that take this many cycles (default: 30)", |text| {
                values::integer(text).map_err(|_| "expected 0 to 65535 cycles".into())
            }),
        record: record::Flags = rest(),
    }
}

/// It says which accesses are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operations {
    pub loads: bool,
    pub stores: bool,
}

impl Operations {
    pub const BOTH: Operations = Operations { loads: true, stores: true };
}

/// Before `record`, `-f` is about a recording's owner, and must not open events that hang the machine.
pub fn inherits(flag: crate::shared::flags::Name) -> Result<bool> {
    if flag.is("force") {
        Err(usage!("-f is for reading a recording").fix("give it to `report`"))
    } else {
        Ok(true)
    }
}

/// Returns the choices that `-e` names, or else those for `operations`.
fn chosen<'a>(
    cx: &Context,
    flags: &Flags,
    choices: &'a [Choice],
    operations: Operations,
) -> Result<Vec<&'a Choice>> {
    let mut named = Vec::new();
    for event in &flags.event {
        let find = |word: &str| {
            let found = choices.iter().filter(|choice| choice.name.contains(&word.to_ascii_lowercase()));
            let names = choices.iter().map(|choice| choice.name).collect::<Vec<_>>().join(", ");
            Some(found.map(|choice| choice.name).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
                .ok_or(diagnostic!("'{word}' is not one of {names}").fix("give other events after `--`"))
        };
        named.extend(
            event.parse(|text| values::items(text).map(find).collect::<Result<Vec<_>, _>>())?.concat(),
        );
    }
    let is_joint =
        operations == Operations::BOTH && choices.iter().any(|choice| choice.operation == Operation::Both);
    let wanted = |choice: &&Choice| match choice.operation {
        _ if !named.is_empty() => named.contains(&choice.name),
        Operation::Load => operations.loads && !is_joint,
        Operation::Store => operations.stores && !is_joint,
        Operation::Both => is_joint,
    };
    let chosen: Vec<&Choice> = choices.iter().filter(wanted).collect();
    if chosen.is_empty() {
        return Err(failure!("this CPU samples loads and stores only together").fix("leave out -t"));
    }
    for choice in chosen.iter().filter(|choice| choice.events.is_empty()) {
        let lack = format!("this CPU has no event for `{}`", choice.name);
        if !named.is_empty() || chosen.len() == 1 {
            return Err(failure!("{lack}").fix("`-e list` shows what it has"));
        } else if !flags.record.quiet {
            cx.warn(format!("{lack}, so those accesses are not sampled"));
        }
    }
    Ok(chosen)
}

fn list(cx: &Context, choices: &[Choice], verbose: bool) {
    for choice in choices.iter().filter(|choice| !choice.events.is_empty()) {
        let events = if verbose { format!("{:25}", choice.events.join(",")) } else { String::new() };
        cx.say(format!("{:13}{events}: available", choice.name));
    }
}

/// With `contention`, the samples also have what `c2c` needs: weights, CPUs and physical addresses.
pub fn run(cx: &Context, flags: &Flags, operations: Operations, contention: bool) -> Result<ExitCode> {
    // What follows `--` can be flags of `record`, with their usual letters.
    let mut record = flags.record.clone();
    let Some(passed) = record::COMMAND.grammar().parse(&record.watch.command)? else {
        return cx.end_with(record::COMMAND.help(cx.program));
    };
    all::<record::Flags>().fill(&mut record, &passed, &Default::default(), cx)?;
    let machine = Machine::this();
    let facts = machine.facts();
    let unprivileged = facts.explain_paranoia(1).is_some();
    let one_side = unprivileged || record.watch.all_user || record.watch.all_kernel;
    let choices = accesses::choices(
        &machine,
        &AccessRequest { min_latency: flags.ldlat, one_side, cpus: record.watch.cpus() },
    )?;
    if flags.event.iter().any(|event| event.text.eq_ignore_ascii_case("list")) {
        list(cx, &choices, record.verbose);
        return Ok(ExitCode::SUCCESS);
    }
    let (chosen, notes) = (chosen(cx, flags, &choices, operations)?, cx.unless(record.quiet));
    if contention && unprivileged {
        notes.note("physical addresses are left out: they need root, CAP_PERFMON or `sysctl kernel.perf_event_paranoid=1`");
    }
    if chosen.iter().any(|choice| choice.name == "mem-ldst") && facts.kernel.version() < [6, 1, 0] {
        notes.note("IBS gives the addresses and sources of accesses only from Linux 6.1 on");
    }
    let weights = contention || chosen.iter().any(|choice| choice.operation != Operation::Store);
    record.weight.get_or_insert(weights);
    record.phys_data.get_or_insert(contention && !unprivileged);
    let events = || chosen.iter().flat_map(|choice| &choice.events);
    if flags.record.verbose {
        let preset = match (contention, unprivileged, weights) {
            (true, false, _) => "-W -d --phys-data --sample-cpu",
            (true, true, _) => "-W -d --sample-cpu",
            (false, _, true) => "-d -W",
            (false, _, false) => "-d",
        };
        cx.say(format!(
            "calling: record {preset}{}",
            events().map(|event| format!(" -e {event}")).collect::<String>()
        ));
    }
    record.watch.add_first(events().cloned().map(crate::shared::watching::EventFlag::Event));
    record::run(cx, &record)
}
