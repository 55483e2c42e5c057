//! `ferf lock contention --user`: the locks in programs, which the kernel sees as futexes.

mod analysis;
mod kinds;
mod locks;
pub mod recording;
mod stacks;
mod text;

use std::process::ExitCode;

use analysis::{Futexes, Options};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_samples::Resolver;
use stacks::Stacks;
pub use text::Rows;
use text::View;

use super::TableFlags;
use super::analysis::Measure;
use super::filter::Filter;
use super::listing::Listing;
use crate::shared::command::Context;
use crate::shared::failure::Result;
use crate::shared::reading::traced::Trace;
use crate::shared::text::shown;

/// A `Request` holds what the flags ask for beyond a [`Listing`].
pub struct Request<'a> {
    pub flags: &'a TableFlags,
    pub rows: Rows,
    pub separator: Option<&'a str>,
    pub is_live: bool,
}

pub fn show(cx: &Context, request: &Request, mut listing: Listing, mut trace: Trace) -> Result<ExitCode> {
    recording::check(&trace)?;
    let (flags, filter) = (request.flags, listing.options.filter.clone());
    let (quiet, verbose) = (flags.common.quiet, flags.common.reading.verbose);
    let ignored = request.is_live.then(|| std::process::id() as i32);
    let options = Options { threads: flags.threads, filter: filter.clone(), ignored };
    let mut follower = trace.follow(Futexes::new(options, Stacks::new(listing.depth.max(1), verbose)))?;
    let end = follower.advance_to_end(&trace.resolver());
    follower.analysis.finish(end, &mut follower.losses);
    let (futexes, resolver, mut text) = (&follower.analysis, &trace.resolver(), Vec::new());
    let view = View {
        futexes,
        tasks: &follower.tasks,
        resolver,
        rows: request.rows,
        columns: &listing.columns,
        key: flags.key.unwrap_or(Measure::Total),
        entries: flags.entries,
        threads: flags.threads,
        header: !quiet,
        verbose,
    };
    match request.separator {
        Some(separator) => view.separated(&mut text, separator),
        None => view.tables(&mut text),
    }
    listing.deliver(cx, flags, &text)?;
    if !quiet {
        trace.warn(&follower, "waits are left out");
        recording::warn(cx, &trace);
        warn(cx, futexes, resolver, &filter);
    }
    Ok(ExitCode::SUCCESS)
}

fn warn(cx: &Context, futexes: &Futexes, resolver: &Resolver, filter: &Filter) {
    if let count @ 1.. = futexes.ongoing_at_end {
        let limit =
            if resolver.gaps.end.is_some() { "the end of the watch" } else { "the last recorded event" };
        cx.warn(format!("{count} waits for locks had not ended, and count only up to {limit}"));
    }
    if let count @ 1.. = futexes.ongoing_at_start {
        cx.warn(format!("{count} waits for locks began before the watch, and count only from its start"));
    }
    if let count @ 1.. = futexes.without_entry {
        cx.warn(format!("{count} waits are left out, because they began before the watch and name no futex"));
    }
    let is_unnamed = futexes.locks.iter().any(|lock| lock.variable.is_none());
    // A recording holds the names of its functions, so their absence gives no warning.
    for object in resolver.objects().filter(|object| is_unnamed && object.has_stored_names()) {
        if let Some(why) = object.missing_file() {
            cx.warn(Diagnostic::new(
                format!("{}: its variables have no names, because {why}", shown(&object.path)),
                why.fix(),
            ));
        }
    }
    for wanted in filter.locks.iter().filter(|wanted| !futexes.locks.iter().any(|lock| lock.is(wanted))) {
        cx.warn(
            diagnostic!("no wait was for the lock {wanted}").fix("list the locks with -l, and without -L"),
        );
    }
}
