//! `ferf kmem`.

pub mod analysis;
mod listings;
pub mod text;

use std::process::ExitCode;

use analysis::Memory;
use analysis::page::Pages;
use analysis::slab::Slab;
use anyhow::Result;
use ferf_profile::traced::Callers;
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};
use ferf_samples::MOST_CPUS;
use listings::{Allocators, Listings};
use text::{page, slab};

use crate::flags::{self, Arguments, Command, Flag, Operands, switch, valued};
use crate::nested::{self, Action};
use crate::shared::failure::usage;
use crate::shared::numbers::Numbers;
use crate::shared::reading::traced::Naming;
use crate::shared::tracepoint_presets::{self as traced, Preset};
use crate::shared::{reading, terminal};

const FLAGS: &[Flag] = &[
    switch(' ', "slab", "the slab allocator (the default)"),
    switch(' ', "page", "the page allocator"),
    switch(' ', "caller", "show a row for each call site"),
    switch(' ', "alloc", "show a row for each address or page"),
    switch(' ', "live", "with --page, show only what was still allocated at the end"),
    valued(
        's',
        "sort",
        "key[,key...]",
        "sort the table that was named before\n\
         slab: ptr callsite bytes hit pingpong frag (default: frag,hit,bytes)\n\
         page: page callsite bytes hit order migtype gfp (default: bytes,hit)",
    ),
    valued('l', "line", "n", "show only n rows of the table that was named before"),
    switch(' ', "raw-ip", "show call sites as addresses"),
    valued(' ', "time", "start,stop", "only these times, in seconds"),
];

pub const COMMAND: Command = Command {
    name: "kmem",
    summary: "Record and show the kernel's allocations of memory",
    operands: Operands::Words("{record|stat} [<options>]"),
    flags: &[reading::INPUT_FLAGS, traced::VERBOSE, traced::SYMBOLS, traced::VMLINUX, FLAGS],
    absent: "",
    run: |arguments| {
        nested::dispatch("kmem", arguments, &[("record", Action::Call(record)), ("stat", Action::Run(&STAT))])
    },
};

pub const NESTED: &[&Command] = &[&STAT];

const STAT: Command = Command {
    name: "kmem stat",
    summary: "Show the allocations of a recording",
    operands: Operands::None,
    run: stat,
    ..COMMAND
};

fn record(arguments: &Arguments) -> Result<ExitCode> {
    let (mut slab, mut page, mut words) = (arguments.on("slab"), arguments.on("page"), Vec::new());
    for word in &arguments.operands[1..] {
        // They can also stand among the flags of `record`, but not in the command or as a flag's value.
        let among_flags = || {
            let before = flags::parse(&crate::record::COMMAND, &words).ok().flatten();
            before.is_some_and(|before| before.operands.is_empty())
                && words.last().is_none_or(|last| last != "--")
        };
        match word.to_str() {
            Some("--slab") if among_flags() => slab = true,
            Some("--page") if among_flags() => page = true,
            _ => words.push(word.clone()),
        }
    }
    let Allocators { slab, page } = Allocators::or_default(slab, page);
    let of_slab =
        "kmalloc kmalloc_node? kfree kmem_cache_alloc kmem_cache_alloc_node? kmem_cache_free".split(' ');
    let preset = Preset {
        // A page's tracepoint does not say who asked for it.
        flags: if page { "-a -R -c 1 -g" } else { "-a -R -c 1" },
        system: "kmem",
        tracepoints: of_slab
            .filter(|_| slab)
            .chain(["mm_page_alloc", "mm_page_free"].into_iter().filter(|_| page))
            .collect(),
        needs: "a kernel built with CONFIG_EVENT_TRACING",
        used: &["slab", "page"],
    };
    traced::record(&preset, arguments, &words)
}

/// Each CPU's NUMA node.
fn nodes(metadata: &Metadata) -> Vec<Option<u32>> {
    let mut by_cpu = vec![None; MOST_CPUS];
    if let Some(Feature::NumaNodes(nodes)) = metadata.features.get(&id::NUMA_TOPOLOGY) {
        for node in nodes {
            for cpu in ferf_machine::parse_cpu_list(&node.cpus).unwrap_or_default() {
                by_cpu.get_mut(cpu as usize).map(|slot| slot.insert(node.number));
            }
        }
    }
    by_cpu
}

fn stat(arguments: &Arguments) -> Result<ExitCode> {
    let allocators = Allocators::or_default(arguments.on("slab"), arguments.on("page"));
    if arguments.on("live") && !allocators.page {
        return Err(usage!("--live is for the page allocator\n   fix: add --page"));
    }
    let (listings, numbers) = (Listings::new(arguments, allocators)?, terminal::numbers(true));
    let (raw, page_tables) = (arguments.on("raw-ip"), listings.page.iter().any(Option::is_some));
    let symbols = page_tables || listings.slab[0].is_some() && !raw;
    let naming = if symbols { Naming::Fields } else { Naming::Nothing };
    let Some(mut trace) = reading::traced::open(arguments, naming)? else { return Ok(ExitCode::SUCCESS) };
    if allocators.slab {
        let tracepoints = ["kmalloc", "kmem_cache_alloc", "kmalloc_node", "kmem_cache_alloc_node"];
        trace.need(&tracepoints, "slab allocation", "kmem record --slab")?;
    }
    if allocators.page {
        trace.need(&["mm_page_alloc"], "page allocation", "kmem record --page")?;
    }
    let metadata = trace.metadata();
    if page_tables && !trace.has_stacks("mm_page_alloc") {
        terminal::warn(
            "the pages' call sites are unknown: the samples have no call chains\n   fix: record with -g",
        );
    }
    let memory = Memory {
        slab: allocators.slab.then(|| Slab::new(nodes(metadata), listings.slab[1].is_some())),
        pages: allocators.page.then(|| Pages::new(metadata, arguments.on("live"))),
        callers: symbols.then(|| Callers::new(usize::MAX, true)),
        times: trace.times(arguments)?,
    };
    let follower = trace.follow(memory)?;
    terminal::print(text(&follower.analysis, &listings, &numbers, raw))?;
    trace.warn(&follower, "frees are not matched with an allocation");
    Ok(reading::finish((trace, follower)))
}

fn text(memory: &Memory, listings: &Listings, numbers: &Numbers, raw: bool) -> Vec<u8> {
    let mut out = Vec::new();
    if let Some(objects) = &memory.slab {
        let [by_caller, by_address] = &listings.slab;
        if let Some(listing) = by_caller {
            slab::table(
                &mut out,
                "Callsite",
                &objects.by_callsite(listing),
                memory.callers.as_ref().filter(|_| !raw),
            );
        }
        if let Some(listing) = by_address {
            slab::table(&mut out, "Alloc Ptr", &objects.by_address(listing), None);
        }
        slab::summary(&mut out, objects, numbers);
    }
    if let Some(pages) = &memory.pages {
        let (view, [by_caller, by_page]) = (page::View::new(pages, numbers), &listings.page);
        if let Some(callers) = memory.callers.as_ref().filter(|_| by_caller.is_some() || by_page.is_some()) {
            view.legend(&mut out);
            if let Some(listing) = by_caller {
                view.table(&mut out, &pages.by_callsite(listing, callers), false, callers, raw);
            }
            if let Some(listing) = by_page {
                view.table(&mut out, &pages.by_page(listing, callers), true, callers, raw);
            }
        }
        view.summary(&mut out);
    }
    out
}
