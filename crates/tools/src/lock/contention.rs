//! `ferf lock contention`.

use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use super::analysis::{Grouping, Measure};
use super::filter::{self, Filter, Lock};
use super::listing::Listing;
use super::text::View;
use super::{TableFlags, live, types, user};
use crate::record;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::{self, Naming};
use crate::shared::{cgroups, values};

flags! {
    struct Flags {
        table: TableFlags = all(),
        user: bool = switch("--user", "show the locks in programs, with their waiters and holders"),
        use_bpf: bool =
            switch("-b, --use-bpf", "watch now and read no recording, as a target or a command implies"),
        record: record::Flags = pick_as("-a, --all-cpus", "watch everything on every CPU (the default of -b)")
            + pick_as("-C, --cpu <cpu>", "watch these CPUs, such as 0,2-3")
            + pick_as("-p, --pid <pid[,pid...]>", "watch these running processes, by id or name")
            + pick("descendants")
            + pick_as("--tid <tid[,tid...]>", "watch these running threads")
            + pick_as("-m, --mmap-pages <pages>", "when watching live: the size of each CPU's ring, in pages or with a unit")
            + pick_as("--call-graph <unwind[,bytes]|fp>", "when watching live with --user: how to find stacks (default: unwind)"),
        map_nr_entries: Option<u32> =
            value("-M, --map-nr-entries <n>", "has nothing to size: ferf's tables grow", values::integer),
        max_stack: Option<usize> =
            value("--max-stack <n>", "look at only the innermost n frames (default: 8)", values::integer),
        stack_skip: Option<usize> = value(
            "--stack-skip <n>",
            "look for the caller after n frames (default: 4, or 0 when watching live)",
            values::integer,
        ),
        lock_addr: bool = switch("-l, --lock-addr", "a row for each lock"),
        lock_cgroup: bool = switch("--lock-cgroup", "a row for each cgroup"),
        lock_owner: bool =
            switch("-o, --lock-owner", "charge a wait to the task that last got the lock after waiting,\n\
            or with --user to those that released it meanwhile"),
        type_filter: Vec<Vec<u64>> =
            value("-Y, --type-filter <type[,type...]>", "only these types, such as mutex,rwsem:W", types::parse),
        lock_filter: Vec<Vec<Lock>> =
            value("-L, --lock-filter <lock[,lock...]>", "only the locks of these addresses or names", filter::locks),
        callstack_filter: Vec<Vec<String>> = value(
            "-S, --callstack-filter <text[,text...]>",
            "only the stacks with one of these in a function's name",
            filter::words,
        ),
        cgroup_filter: Vec<Vec<String>> =
            value("-G, --cgroup-filter <cgroup[,cgroup...]>", "only the tasks of these cgroups", values::names),
        field_separator: Option<String> =
            value("-x, --field-separator <text>", "put this between cells, and give nanoseconds", separator),
    }
}

pub const COMMAND: Command = Command {
    name: "lock contention",
    summary: "Show the waits of each caller, from a recording or live",
    action: &Run(run),
    operands: Operands::Command("[--] [<command>]"),
    absent: "J:inject-delay",
    ..Command::USUAL
};

fn separator(text: &str) -> Result<String, Diagnostic> {
    if text.is_empty() || text.contains([':', '+', '.']) {
        return Err(Diagnostic::new(
            "a separator cannot be empty, or have the `:`, `+` or `.` of types and callers",
            "use another, such as a comma",
        ));
    }
    Ok(text.to_owned())
}

fn grouping(flags: &Flags) -> Result<Grouping> {
    let chosen = [
        (flags.table.threads, "-t", Grouping::Task),
        (flags.lock_addr, "-l", Grouping::Lock),
        (flags.lock_cgroup, "--lock-cgroup", Grouping::Cgroup),
    ];
    let mut chosen = chosen.into_iter().filter(|(is_given, ..)| *is_given);
    match (chosen.next(), chosen.next()) {
        (Some((_, first, _)), Some((_, second, _))) => {
            Err(usage!("{first} and {second} exclude each other")
                .fix("give one, to say what a row stands for"))
        }
        _ if flags.lock_addr && flags.lock_owner => {
            Err(usage!("-l and -o exclude each other")
                .fix("pick a lock with -L, and show its owners with -o -t"))
        }
        (first, _) => Ok(first.map_or(Grouping::Stack, |(.., grouping)| grouping)),
    }
}

/// Refuses the flags that would have no effect.
fn check(flags: &Flags, is_live: bool) -> Result<()> {
    let of_kernel = [
        (
            flags.stack_skip.is_some(),
            "--stack-skip",
            "leave it out: the caller is the program's innermost frame",
        ),
        (!flags.type_filter.is_empty(), "-Y", "choose locks with -L, or waiters with -S"),
        (flags.lock_cgroup, "--lock-cgroup", "see each lock's process in the column `pid`"),
        (!flags.cgroup_filter.is_empty(), "-G", "record with `ferf lock record --user -a -G CGROUP`"),
    ];
    if let Some((_, flag, fix)) = of_kernel.into_iter().find(|&(is_given, ..)| is_given && flags.user) {
        return Err(usage!("{flag} is for the kernel's locks, and does not work with --user").fix(fix));
    }
    let has_call_graph = !matches!(flags.record.call_graph, Declinable::Absent);
    if has_call_graph && !flags.user {
        return Err(
            usage!("--call-graph needs --user").fix("give --max-stack for the depth of the kernel's stacks")
        );
    }
    if !is_live && (has_call_graph || flags.record.mmap_pages.is_some()) {
        return Err(usage!("-m and --call-graph are for watching live")
            .fix("give a target or a command, or give them to `ferf lock record`"));
    }
    Ok(())
}

fn run_user(cx: &Context, flags: &Flags, listing: Listing, is_live: bool) -> Result<ExitCode> {
    let rows = match (flags.lock_owner, flags.table.threads, flags.lock_addr) {
        (true, ..) => user::Rows::Holders,
        (_, true, _) => user::Rows::Waiters,
        (.., true) => user::Rows::Locks,
        _ => user::Rows::LocksWithStacks,
    };
    let request =
        &user::Request { flags: &flags.table, rows, separator: flags.field_separator.as_deref(), is_live };
    if is_live {
        return live::watch(
            cx,
            &flags.table,
            flags.record.clone(),
            listing,
            |record, _| user::recording::options(cx, record),
            |listing, trace| user::show(cx, request, listing, trace),
        );
    }
    let trace = traced::open(cx, &flags.table.common.reading, Naming::Fields, "lock record")?;
    trace.map_or(Ok(ExitCode::SUCCESS), |trace| user::show(cx, request, listing, trace))
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let (table, watch) = (&flags.table, &flags.record.watch);
    let has_target = watch.all_cpus
        || watch.cpu.is_some()
        || watch.pid.is_some()
        || watch.tid.is_some()
        || watch.descendants == Some(true);
    let is_live = flags.use_bpf || has_target || !watch.command.is_empty();
    check(flags, is_live)?;
    let columns = [Measure::Contended, Measure::Total, Measure::Longest, Measure::Mean];
    let mut listing = Listing::new(table, grouping(flags)?, Measure::Total, &columns);
    listing.depth = flags.max_stack.unwrap_or(listing.depth);
    // perf's number can skip the real caller, and only a recording's table has to be the same as perf's.
    listing.options.skip = flags.stack_skip.unwrap_or(if is_live { 0 } else { listing.options.skip });
    listing.options.owners = flags.lock_owner;
    listing.options.filter = Filter {
        types: flags.type_filter.concat(),
        locks: flags.lock_filter.concat(),
        functions: flags.callstack_filter.concat(),
        cgroups: flags.cgroup_filter.iter().flatten().map(|name| cgroups::path(name)).collect(),
    };
    if flags.user {
        return run_user(cx, flags, listing, is_live);
    }
    let stacks = table.common.reading.verbose && !table.common.quiet;
    let write = |view: &View, out: &mut Vec<u8>| match &flags.field_separator {
        Some(separator) => view.separated(out, separator, stacks),
        None => view.contention(out, stacks),
    };
    if is_live {
        live::watch(
            cx,
            table,
            flags.record.clone(),
            listing,
            |record, listing| live::kernel_options(cx, record, listing),
            |listing, trace| listing.show_trace(cx, table, trace, write),
        )
    } else {
        listing.show(cx, table, write)
    }
}
