//! `ferf kmem`.

pub mod analysis;
mod listings;
pub mod text;

use std::process::ExitCode;

use analysis::Memory;
use analysis::page::Pages;
use analysis::slab::Slab;
use ferf_diagnostic::Diagnostic;
use ferf_profile::traced::Callers;
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};
use ferf_samples::MAX_CPUS;
use listings::{Allocator, Allocators, Listings, Rows, Selector};
use text::{page, slab};

use crate::record::tracepoints::{self, Tracepoints};
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::numbers::Numbers;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

flags! {
    struct Flags {
        reading: reading::Flags = reading::traced::flags()
            + pick("kallsyms symfs")
            + pick("vmlinux").without_letters()
            + pick_as("--time <start,stop>", "only these times, in seconds"),
        selectors: Vec<Selector> =
            constant("--slab", "the slab allocator (the default)", Selector::Allocator(Allocator::Slab))
                + constant("--page", "the page allocator", Selector::Allocator(Allocator::Page))
                + constant("--caller", "show a row for each call site", Selector::Rows(Rows::ByCaller))
                + constant("--alloc", "show a row for each address or page", Selector::Rows(Rows::ByAddress))
                + unparsed(
                    "-s, --sort <key[,key...]>",
                    "sort the table that was named before\n\
                     slab: ptr callsite bytes hit pingpong frag (default: frag,hit,bytes)\n\
                     page: page callsite bytes hit order migtype gfp (default: bytes,hit)",
                    Selector::Sort,
                )
                + value("-l, --line <n>", "show only n rows of the table that was named before", |text| {
                    Ok(Selector::Lines(if text == "-1" { usize::MAX } else { values::integer(text)? }))
                }),
        default: Option<Allocator> = setting("kmem.default", |text| {
            values::one_of(text, &[("slab", Allocator::Slab), ("page", Allocator::Page)])
        }),
        live: bool = switch("--live", "with --page, show only what was still allocated at the end"),
        raw_ip: bool = switch("--raw-ip", "show call sites as addresses"),
    }
}

flags! {
    struct RecordFlags {
        kmem: Flags = pick("slab page") + settings("kmem."),
        record: crate::record::Flags =
            all().preset(tracepoints::every_hit).preset(|flags| flags.watch.all_cpus = true),
    }
}

pub const COMMAND: Command = Command {
    name: "kmem",
    summary: "Record and show the kernel's allocations of memory",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|stat} [<options>]"),
    children: &[&RECORD, &STAT],
    examples: &[
        ("Record the allocations of five seconds", "kmem record sleep 5"),
        ("Show them by caller", "kmem stat --caller"),
    ],
    paged: true,
    ..Command::USUAL
};

const RECORD: Command = Command {
    name: "kmem record",
    summary: "Record the allocators' tracepoints on every CPU",
    action: &Run(record),
    inherits: |flag| if flag.is_among("slab page") { Ok(true) } else { tracepoints::inherits(flag) },
    ..Command::based_on(&crate::record::COMMAND)
};

const STAT: Command = Command {
    name: "kmem stat",
    summary: "Show the allocations of a recording",
    action: &Run(stat),
    ..Command::USUAL
};

fn record(cx: &Context, flags: &RecordFlags) -> Result<ExitCode> {
    let Allocators { slab, page } = Allocators::new(&flags.kmem.selectors, flags.kmem.default);
    let of_slab = "kmalloc kmalloc_node? kfree kmem_cache_alloc kmem_cache_alloc_node? kmem_cache_free ";
    let names =
        [if slab { of_slab } else { "" }, if page { "mm_page_alloc mm_page_free" } else { "" }].concat();
    // A page's tracepoint does not say who asked for it.
    let record =
        crate::record::Flags { call_chains: flags.record.call_chains || page, ..flags.record.clone() };
    Tracepoints { system: "kmem", names: &names, needs: "a kernel built with CONFIG_EVENT_TRACING" }
        .record(cx, record)
}

/// Returns each CPU's NUMA node.
fn nodes(metadata: &Metadata) -> Vec<Option<u32>> {
    let mut by_cpu = vec![None; MAX_CPUS];
    if let Some(Feature::NumaNodes(nodes)) = metadata.features.get(&id::NUMA_TOPOLOGY) {
        for node in nodes {
            for cpu in ferf_machine::parse_cpu_list(&node.cpus).unwrap_or_default() {
                by_cpu.get_mut(cpu as usize).map(|slot| slot.insert(node.number));
            }
        }
    }
    by_cpu
}

fn stat(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let allocators = Allocators::new(&flags.selectors, flags.default);
    if flags.live && !allocators.page {
        return Err(usage!("--live is for the page allocator").fix("add --page"));
    }
    let (listings, numbers) = (Listings::new(&flags.selectors, allocators)?, Numbers::of_locale(true));
    let (raw, page_tables) =
        (flags.raw_ip, listings.page.by_caller.is_some() || listings.page.by_address.is_some());
    let symbols = page_tables || listings.slab.by_caller.is_some() && !raw;
    let naming = if symbols { Naming::Fields } else { Naming::Nothing };
    let Some(mut trace) = reading::traced::open(cx, &flags.reading, naming, "kmem record")? else {
        return Ok(ExitCode::SUCCESS);
    };
    if allocators.slab {
        let tracepoints = ["kmalloc", "kmem_cache_alloc", "kmalloc_node", "kmem_cache_alloc_node"];
        trace.need(&tracepoints, "slab allocation", "kmem record --slab")?;
    }
    if allocators.page {
        trace.need(&["mm_page_alloc"], "page allocation", "kmem record --page")?;
    }
    let metadata = trace.metadata();
    if page_tables && !trace.has_stacks("mm_page_alloc") {
        cx.warn(Diagnostic::new(
            "the pages' call sites are unknown: the samples have no call chains",
            "record with -g",
        ));
    }
    let memory = Memory {
        slab: allocators.slab.then(|| Slab::new(nodes(metadata), listings.slab.by_address.is_some())),
        pages: allocators.page.then(|| Pages::new(metadata, flags.live)),
        callers: symbols.then(|| Callers::new(usize::MAX, true)),
        times: trace.times()?,
    };
    let follower = trace.follow(memory)?;
    cx.print(text(&follower.analysis, &listings, &numbers, raw))?;
    trace.warn(&follower, "frees are not matched with an allocation");
    Ok(reading::finish((trace, follower)))
}

fn text(memory: &Memory, listings: &Listings, numbers: &Numbers, raw: bool) -> Vec<u8> {
    let mut out = Vec::new();
    if let Some(objects) = &memory.slab {
        let listings::Tables { by_caller, by_address } = &listings.slab;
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
        let (view, listings::Tables { by_caller, by_address: by_page }) =
            (page::View::new(pages, numbers), &listings.page);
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
