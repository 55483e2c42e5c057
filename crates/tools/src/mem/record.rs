//! `mem record` and `c2c record`, which are `record` with the machine's events for loads and stores.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use ferf_events::accesses::{self, Choice, Operation, Wishes};
use ferf_machine::Machine;

use crate::flags::{self, Arguments, Command, Flag, valued};
use crate::record;
use crate::shared::failure::usage;
use crate::shared::{terminal, values};

pub const EVENT: Flag =
    valued('e', "event", "event", "which accesses to sample; `-e list` shows the choices");
pub const LATENCY: &str = "sample only loads that take this many cycles (default: 30)";

pub struct Tool {
    /// It has the flags of `record` too.
    pub command: Command,
    /// Flags of `record`.
    pub preset: &'static [&'static str],
}

/// The choices that `-e` names, or else those for `operations`.
fn chosen<'a>(
    arguments: &Arguments,
    choices: &'a [Choice],
    operations: [bool; 2],
) -> Result<Vec<&'a Choice>> {
    let mut named = Vec::new();
    for given in arguments.all("event") {
        let find = |word: &str| {
            let found = choices.iter().filter(|choice| choice.name.contains(&word.to_ascii_lowercase()));
            let names = choices.iter().map(|choice| choice.name).collect::<Vec<_>>().join(", ");
            Some(found.map(|choice| choice.name).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
                .ok_or(format!("'{word}' is not one of {names}\n   fix: give other events after `--`"))
        };
        named.extend(
            given.read(|text| values::items(text).map(find).collect::<Result<Vec<_>, _>>())?.concat(),
        );
    }
    let is_joint =
        operations == [true; 2] && choices.iter().any(|choice| choice.operation == Operation::Both);
    let wanted = |choice: &&Choice| match choice.operation {
        _ if !named.is_empty() => named.contains(&choice.name),
        Operation::Load => operations[0] && !is_joint,
        Operation::Store => operations[1] && !is_joint,
        Operation::Both => is_joint,
    };
    let chosen: Vec<&Choice> = choices.iter().filter(wanted).collect();
    if chosen.is_empty() {
        bail!("this CPU samples loads and stores only together\n   fix: leave out -t");
    }
    for choice in chosen.iter().filter(|choice| choice.events.is_empty()) {
        let lack = format!("this CPU has no event for `{}`", choice.name);
        if !named.is_empty() || chosen.len() == 1 {
            bail!("{lack}\n   fix: `-e list` shows what it has");
        } else if !arguments.on("quiet") {
            terminal::warn(format!("{lack}, so those accesses are not sampled"));
        }
    }
    Ok(chosen)
}

fn list(choices: &[Choice], verbose: bool) {
    for choice in choices.iter().filter(|choice| !choice.events.is_empty()) {
        let events = if verbose { format!("{:25}", choice.events.join(",")) } else { String::new() };
        terminal::say(format!("{:13}{events}: available", choice.name));
    }
}

impl Tool {
    /// `outer` is what stood before the word `record`. `operations` says whether loads are wanted, and stores.
    pub fn record(
        &self,
        outer: &Arguments,
        operations: fn(&Arguments) -> Result<[bool; 2]>,
    ) -> Result<ExitCode> {
        let command = self.command.with_flags_of(&record::COMMAND);
        let Some(mut own) = flags::parse(command, &outer.operands[1..])? else {
            return crate::print_help(command);
        };
        // There, -f is about a recording's owner, and must not open events that hang the machine.
        if outer.in_force().any(|given| given.flag.long == "force") {
            return Err(usage!("-f is for reading a recording\n   fix: give it to `report`"));
        }
        own.inherit(outer)?;
        let operations = operations(&own)?;
        let least_latency = own.read("ldlat", |text| {
            values::integer(text).map_err(|_| "expected 0 to 65535 cycles".to_owned())
        })?;
        // What follows `--` can be flags of `record`, with their usual letters.
        let passed: Vec<Flag> =
            (record::COMMAND.flags.concat().into_iter()).filter(|flag| flag.long != EVENT.long).collect();
        let with = |words: &[String]| {
            let words: Vec<OsString> = words.iter().map(OsString::from).chain(own.operands.clone()).collect();
            own.handed_to(&record::COMMAND, &words, &[&passed])
        };
        let (typed, machine) = (with(&[])?, Machine::this());
        let facts = machine.facts();
        let unprivileged = facts.explain_paranoia(1).is_some();
        let one_side = unprivileged || typed.on("all-user") || typed.on("all-kernel");
        let cpus = typed.read("cpu", values::cpus)?;
        let choices = accesses::choices(&machine, &Wishes { least_latency, one_side, cpus })?;
        if own
            .all("event")
            .any(|given| given.read(|text| Ok(text.eq_ignore_ascii_case("list"))).unwrap_or(false))
        {
            list(&choices, own.on("verbose"));
            return Ok(ExitCode::SUCCESS);
        }
        let chosen = chosen(&own, &choices, operations)?;
        let mut words: Vec<String> = self.preset.iter().map(|&word| word.to_owned()).collect();
        let mut notes = Vec::new();
        if unprivileged && words.extract_if(.., |word| word == "--phys-data").count() > 0 {
            notes.push("physical addresses are left out: they need root, CAP_PERFMON or `sysctl kernel.perf_event_paranoid=1`");
        }
        if chosen.iter().any(|choice| choice.name == "mem-ldst") && facts.kernel.version() < [6, 1, 0] {
            notes.push("IBS gives the addresses and sources of accesses only from Linux 6.1 on");
        }
        notes.iter().filter(|_| !typed.on("quiet")).for_each(|note| terminal::say(format!("note: {note}")));
        if chosen.iter().any(|choice| choice.operation != Operation::Store) && !self.preset.contains(&"-W") {
            words.push("-W".to_owned());
        }
        words.extend(
            chosen
                .iter()
                .flat_map(|choice| &choice.events)
                .flat_map(|event| ["-e".to_owned(), event.clone()]),
        );
        if own.on("verbose") {
            terminal::say(format!("calling: record {}", words.join(" ")));
        }
        let mut arguments = with(&words)?;
        crate::shared::config::apply(record::COMMAND.name, &mut arguments);
        (record::COMMAND.run)(&arguments)
    }
}
