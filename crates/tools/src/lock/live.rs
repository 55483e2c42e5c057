//! Watching the waits that happen now.

use std::process::ExitCode;

use ferf_events::CallGraph;
use ferf_machine::Machine;
use ferf_output::Access;
use ferf_recorder::Options;

use super::TableFlags;
use super::listing::{self, Listing};
use crate::record::parse::RingSizes;
use crate::record::{self, tracepoints};
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::Declinable;
use crate::shared::reading::traced::Trace;
use crate::shared::watching::EventFlag;
use crate::shared::{cgroups, outputs, reading};

const CONTENTION: [&str; 2] = ["contention_begin", "contention_end"];
/// A wait between these two is for the `mmap_lock` of a process.
const MMAP_LOCK: [&str; 2] = ["mmap_lock_start_locking", "mmap_lock_acquire_returned"];

fn events(machine: &Machine, system: &str, names: [&str; 2]) -> Result<[EventFlag; 2]> {
    let present = machine.tracefs().map_err(|cause| cause.context("cannot watch the locks"))?.events(system);
    match names.iter().find(|name| !present.iter().any(|event| event == *name)) {
        Some(name) => {
            Err(failure!("this kernel has no tracepoint `{system}:{name}`").fix("use Linux 5.19 or later"))
        }
        None => Ok(names.map(|name| EventFlag::Event(format!("{system}:{name}")))),
    }
}

/// Returns the recorder's options for the kernel's locks.
pub fn kernel_options(cx: &Context, record: &mut record::Flags, listing: &mut Listing) -> Result<Options> {
    let machine = Machine::this();
    record.watch.add_first(events(&machine, "lock", CONTENTION)?);
    if listing.options.filter.has_mmap_lock() {
        record.watch.events.extend(events(&machine, "mmap_lock", MMAP_LOCK)?);
    }
    tracepoints::every_hit(record);
    record.mmap_pages.get_or_insert(RingSizes::of_pages(1024));
    if listing.needs_stacks() {
        let depth = listing.depth.max(1).try_into().unwrap_or(u16::MAX);
        record.call_graph = Declinable::Given(CallGraph::FramePointers { depth }.into());
    }
    let mut options = record::options(cx, cx, record)?;
    // Only the beginning of a wait needs a stack.
    options.events.events.iter_mut().skip(1).for_each(|event| event.overrides.call_graph = Some(None));
    if listing.needs_cgroups() {
        listing.options.cgroups = cgroups::sample(&mut options, &machine);
    }
    Ok(options)
}

/// Records with the options that `prepare` gives, and lets `show` read that meanwhile.
pub fn watch(
    cx: &Context,
    flags: &TableFlags,
    mut record: record::Flags,
    mut listing: Listing,
    prepare: impl FnOnce(&mut record::Flags, &mut Listing) -> Result<Options>,
    show: impl FnOnce(Listing, Trace) -> Result<ExitCode> + Send,
) -> Result<ExitCode> {
    let common = &flags.common;
    if !common.reading.input.is_empty() || common.reading.dump_raw_trace {
        return Err(usage!("-i and -D read a recording, but -b, a target or a command asks to watch live")
            .fix("leave out one or the other"));
    }
    let search = reading::search(cx, &common.reading)?;
    (record.quiet, record.no_buildid) = (common.quiet, Some(true));
    let options = prepare(&mut record, &mut listing)?;
    // A name that cannot be written is better refused before the watch than after it.
    if let Some(path) = common.output.as_ref().filter(|path| path.as_os_str() != "-") {
        let inputs = outputs::inputs(common.reading.symbol_files(), &record.watch.command);
        listing.file = Some(listing::create(path, Access::Private, &inputs)?);
    }
    let mut notify = |notice: ferf_recorder::Notice| record::tell(cx, notice, common.quiet, false);
    crate::shared::live::record(options, &mut notify, move |recording| {
        show(
            listing,
            reading::traced::live(cx, &common.reading, search, recording, reading::traced::Naming::Fields)?,
        )
    })
}
