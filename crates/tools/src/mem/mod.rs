//! `ferf mem`.

pub mod accesses;
pub mod record;
pub mod text;

use std::process::ExitCode;

use record::Operations;
use text::Accesses;

use crate::report;
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, Plan, Reading, warnings};
use crate::shared::values;

flags! {
    struct Flags {
        report: ReportFlags =
            pick("type phys-data data-page-size cpu dump-raw-samples field-separator hide-unresolved force")
                + pick_as("-i, --input <file>", "the recording, or - for standard input (default: perf.data)")
                + pick_as("-v, --verbose", "say more, such as which objects have symbols"),
    }
}

flags! {
    struct RecordFlags {
        operations: Option<Operations> = type_flag(),
        accesses: record::Flags = (pick_as("-p, --phys-data", "record or show physical addresses")
            + pick_as("--data-page-size", "record or show the sizes of the pages")
            + pick_as("-C, --cpu <cpu>", "only these CPUs, such as 0,2-3")
            + pick_as("-U, --all-user", "watch only user space")
            + pick_as("-K, --all-kernel", "watch only the kernel")
            + rest())
        .preset(|flags: &mut record::Flags| flags.record.data = true),
    }
}

flags! {
    struct ReportFlags {
        operations: Option<Operations> = type_flag(),
        phys_data: bool = switch("-p, --phys-data", "record or show physical addresses"),
        data_page_size: bool = switch("--data-page-size", "record or show the sizes of the pages"),
        type_profile: bool = switch("-T, --type-profile", "sort by the types that are accessed"),
        dump_raw_samples: bool = switch("-D, --dump-raw-samples", "print a line for each sample"),
        report: report::Flags = (pick_as("-C, --cpu <cpu>", "only these CPUs, such as 0,2-3")
            + pick_as("-x, --field-separator <separator>", "put this between the columns")
            + pick_as("-U, --hide-unresolved", "only code that has a symbol")
            + rest().without("waits event"))
        .preset(|flags: &mut report::Flags| (flags.mem_mode, flags.show_nr_samples) = (true, true))
        .preset(|flags: &mut report::Flags| flags.reading.made_by = Some("mem record")),
    }
}

fn type_flag() -> Table<Option<Operations>> {
    value("-t, --type <load|store>", "which accesses (default: load,store)", |text| {
        let are_loads = values::words(text, &[("loads", true), ("stores", false)])?;
        Ok(Operations { loads: are_loads.contains(&true), stores: are_loads.contains(&false) })
    })
}

/// These take the place of `--mem-mode`'s own keys when a flag changes the columns.
const LOAD_KEYS: &str = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked";
const STORE_KEYS: &str = "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked";

pub const COMMAND: Command = Command {
    name: "mem",
    summary: "Record and show where loads and stores found their data",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|report} [<options>]"),
    children: &[&RECORD, &REPORT],
    examples: &[
        ("Sample loads that take 50 cycles or more", "mem record -t load --ldlat 50 -- ./app"),
        ("Show where they found their data", "mem report --stdio -s mem,symbol"),
    ],
    paged: true,
    ..Command::USUAL
};

const RECORD: Command = Command {
    name: "mem record",
    summary: "Sample loads and stores, with their addresses and latencies",
    action: &Run(|cx, flags: &RecordFlags| {
        record::run(cx, &flags.accesses, flags.operations.unwrap_or(Operations::BOTH), false)
    }),
    operands: Operands::Command("[-- <flags of record>] [<command>]"),
    inherits: record::inherits,
    ..Command::based_on(&crate::record::COMMAND)
};

const REPORT: Command = Command {
    name: "mem report",
    summary: "Show the sampled accesses by latency, level and data symbol",
    action: &Run(show),
    ..Command::based_on(&report::COMMAND)
};

fn show(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    if flags.dump_raw_samples {
        return list(cx, flags);
    }
    let (mut report, loads) =
        (flags.report.clone(), flags.operations.is_none_or(|operations| operations.loads));
    let added = [(flags.phys_data, ",phys_daddr"), (flags.data_page_size, ",data_page_size")];
    let added: String = added.into_iter().filter_map(|(is_on, key)| is_on.then_some(key)).collect();
    if flags.type_profile {
        let keys = report.sort.unwrap_or(Unparsed::preset("sort", "mem,snoop,tlb"));
        report.sort = Some(keys.with_text(format!("{},type{added}", keys.text)));
    } else if !loads || !added.is_empty() {
        let keys = if loads { LOAD_KEYS } else { STORE_KEYS };
        report.sort.get_or_insert(Unparsed::preset("sort", format!("{keys}{added}")));
    }
    report::run(cx, &report)
}

fn list(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    const APPLY: &str = "type phys-data data-page-size cpu dump-raw-samples field-separator hide-unresolved \
        input force verbose kallsyms symfs vmlinux time stdio";
    if let Some(flag) = flags.report.given.find(|given| given.on && !given.name.is_among(APPLY)) {
        return Err(usage!("--{flag} has no effect with -D").fix("leave it out, or use `ferf script`"));
    }
    let itrace = Some(ferf_itrace::Options::accesses());
    let plan = Plan {
        ordered: true,
        symbols: true,
        callers: false,
        progress_bar: false,
        counts: None,
        parallelism: false,
        itrace,
    };
    let Some(Reading { mut session, filter, .. }) = reading::start(cx, &flags.report.reading, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::mem::accesses::need_accesses(&session, COMMAND.name)?;
    let separator = flags.report.field_separator.as_deref().map_or(" ".into(), |text| text.to_string_lossy());
    let accesses = Accesses {
        filter: &filter,
        separator: &separator,
        physical: flags.phys_data,
        page_sizes: flags.data_page_size,
        only_resolved: flags.report.hide_unresolved,
    };
    cx.print(accesses.header())?;
    reading::print(cx, &mut session, || accesses.clone())?;
    let shown = warnings::Shown {
        unresolved: Default::default(),
        lines: false,
        verbose: flags.report.reading.verbose,
    };
    warnings::about_the_samples(cx, &session, &shown);
    Ok(reading::finish(session))
}
