//! `ferf mem`.

pub mod accesses;
pub mod record;
pub mod text;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use record::Tool;
use text::Accesses;

use crate::flags::{self, Arguments, Command, Flag, Operands, switch, valued};
use crate::nested::{self, Action};
use crate::report;
use crate::shared::failure::usage;
use crate::shared::reading::{self, Plan, Reading, warnings};
use crate::shared::{terminal, tracepoint_presets as traced, values};

/// For both subcommands, before their name or after it.
const COMMON: &[Flag] = &[
    valued('t', "type", "load|store", "which accesses (default: load,store)"),
    switch('p', "phys-data", "record or show physical addresses"),
    switch(' ', "data-page-size", "record or show the sizes of the pages"),
    valued('C', "cpu", "cpu", "only these CPUs, such as 0,2-3"),
];

const SHOWING: &[Flag] = &[
    switch('D', "dump-raw-samples", "print a line for each sample"),
    valued('x', "field-separator", "separator", "put this between the columns"),
    switch('U', "hide-unresolved", "only code that has a symbol"),
];

/// These take the place of `--mem-mode`'s own keys when a flag changes the columns.
const LOAD_KEYS: &str = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked";
const STORE_KEYS: &str = "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked";

pub const COMMAND: Command = Command {
    name: "mem",
    summary: "Record and show where loads and stores found their data",
    operands: Operands::Words("{record|report} [<options>]"),
    flags: &[COMMON, SHOWING, reading::INPUT_FLAGS, traced::VERBOSE],
    absent: "",
    run,
};

const RECORD: Tool = Tool {
    command: Command {
        name: "mem record",
        summary: "Sample loads and stores, with their addresses and latencies",
        operands: Operands::Command("[-- <flags of record>] [<command>]"),
        flags: &[
            COMMON,
            &[
                record::EVENT,
                valued(' ', "ldlat", "cycles", record::LATENCY),
                switch('U', "all-user", "watch only user space"),
                switch('K', "all-kernel", "watch only the kernel"),
            ],
        ],
        ..COMMAND
    },
    preset: &["-d"],
};

const REPORT: Command = Command {
    name: "mem report",
    summary: "Show the sampled accesses by latency, level and data symbol",
    operands: Operands::None,
    flags: &[COMMON, SHOWING],
    ..COMMAND
};

pub fn nested() -> [&'static Command; 2] {
    [RECORD.command.with_flags_of(&crate::record::COMMAND), REPORT.with_flags_of(&report::COMMAND)]
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let actions =
        [("record", Action::Call(|outer| RECORD.record(outer, operations))), ("report", Action::Call(show))];
    nested::dispatch("mem", arguments, &actions)
}

/// Whether loads are wanted, and stores.
fn operations(arguments: &Arguments) -> Result<[bool; 2]> {
    let words = arguments.read("type", |text| values::words(text, &[("loads", 0), ("stores", 1)]))?;
    Ok([0, 1].map(|operation| words.as_ref().is_none_or(|words| words.contains(&operation))))
}

fn show(outer: &Arguments) -> Result<ExitCode> {
    let command = REPORT.with_flags_of(&report::COMMAND);
    let Some(mut own) = flags::parse(command, &outer.operands[1..])? else {
        return crate::print_help(command);
    };
    own.inherit(outer)?;
    let ([loads, _], dump) = (operations(&own)?, own.on("dump-raw-samples"));
    let mut words = Vec::new();
    if !dump {
        let added = [("phys-data", ",phys_daddr"), ("data-page-size", ",data_page_size")];
        let added: String = added.into_iter().filter(|(flag, _)| own.on(flag)).map(|(_, key)| key).collect();
        let keys = if loads { LOAD_KEYS } else { STORE_KEYS };
        words.extend(["--mem-mode", "-n"].map(OsString::from));
        words.extend((!loads || !added.is_empty()).then(|| format!("--sort={keys}{added}").into()));
    }
    let mut arguments = own.handed_to(&report::COMMAND, &words, report::COMMAND.flags)?;
    crate::shared::config::apply(report::COMMAND.name, &mut arguments);
    if dump { list(&own, &arguments) } else { (report::COMMAND.run)(&arguments) }
}

/// `arguments` are `own`, as those of `report`.
fn list(own: &Arguments, arguments: &Arguments) -> Result<ExitCode> {
    let known = [COMMAND.flags.concat(), traced::SYMBOLS.to_vec(), traced::VMLINUX.to_vec()].concat();
    let applies = |long| ["time", "stdio"].contains(&long) || known.iter().any(|flag| flag.long == long);
    if let Some(given) = own.in_force().find(|given| !applies(given.flag.long)) {
        return Err(usage!(
            "--{} has no effect with -D\n   fix: leave it out, or use `ferf script`",
            given.flag.long
        ));
    }
    let itrace = Some(ferf_itrace::Options::accesses());
    let plan = Plan { ordered: true, symbols: true, progress_bar: false, counts: false, itrace };
    let Some(Reading { mut session, filter, .. }) = reading::start(arguments, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::mem::accesses::need_accesses(&session, COMMAND.name)?;
    let separator = own.raw("field-separator").map_or(" ".into(), |text| text.to_string_lossy());
    let accesses = Accesses {
        filter: &filter,
        separator: &separator,
        physical: own.on("phys-data"),
        page_sizes: own.on("data-page-size"),
        only_resolved: own.on("hide-unresolved"),
    };
    terminal::print(accesses.header())?;
    reading::print(&mut session, || accesses.clone())?;
    let shown = warnings::Shown { unresolved: Default::default(), lines: false, verbose: own.on("verbose") };
    warnings::about_the_samples(&session, &shown);
    Ok(reading::finish(session))
}
