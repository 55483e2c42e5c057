//! `top --stdio`.

use std::ops::Range;

use ferf_profile::instructions::Sampled;
use ferf_profile::{Histogram, Measure, Pace, TopSnapshot};

use crate::annotate::analysis::Annotator;
use crate::annotate::{self, text::Heading};
use crate::report::text::{Columns, Style};
use crate::shared::failure::Result;
use crate::shared::text::{Text, put, shown};
use crate::shared::title::Title;

/// A `Source` is what is sampled, as the heading says it.
pub struct Source {
    /// It is a rate such as `4000Hz`, unless events differ in that.
    pub rate: Option<String>,
    /// It is a text such as `all, 2 CPUs`.
    pub target: String,
    /// It is true if the shares of guests are shown.
    pub has_guests: bool,
}

/// Returns the samples that were lost lately, and in all.
pub fn losses(pace: &Pace) -> String {
    format!("lost: {}/{}", pace.lost, pace.all_lost)
}

pub fn heading(out: &mut Vec<u8>, title: &Title, source: &Source, pace: &Pace) {
    let share = |part: u64| 100.0 * part as f64 / pace.samples.max(1) as f64;
    let rate = pace.samples as f64 / pace.time.as_secs_f64().max(1e-3);
    put!(out, "\n   PerfTop:{rate:8.0} irqs/sec  kernel:{:4.1}% ", share(pace.in_kernel));
    if source.has_guests {
        let in_user = pace.samples - pace.in_kernel - pace.in_guest_kernel - pace.in_guest_user;
        let [user, guest_kernel, guest_user] = [in_user, pace.in_guest_kernel, pace.in_guest_user].map(share);
        put!(out, "us:{user:4.1}% guest kernel:{guest_kernel:4.1}% guest us:{guest_user:4.1}% ");
        put!(out, "exact: {:4.1}% ", share(pace.exact));
        if pace.all_lost > 0 {
            put!(out, "{} ", losses(pace));
        }
    } else {
        // perf drops samples that it is too slow for. Here they wait in the rings, and can only be lost there.
        put!(out, " exact: {:4.1}% {} drop: 0/0 ", share(pace.exact), losses(pace));
    }
    out.push(b'[');
    if let Some(rate) = &source.rate.as_ref() {
        put!(out, "{rate} ");
    }
    out.text(title.name())
        .text("],  (")
        .name(source.target.as_bytes())
        .text(")\n")
        .fill(b'-', 79)
        .text("\n\n");
}

pub fn rows(out: &mut Vec<u8>, histogram: &Histogram, style: &Style, max: usize, more_than: u64) {
    let columns = Columns::new(histogram, style);
    if style.hierarchy {
        return columns.hierarchy(out, max);
    }
    let rows = histogram.rows.iter().filter(|&&row| histogram.share(&[row]) >= style.limit);
    let rows = rows.filter(|&&row| more_than == 0 || histogram.amount(row, 0, Measure::Samples) > more_than);
    rows.take(max).for_each(|&row| columns.row_and_graph(out, row));
}

/// `Annotated` is the function of `--sym-annotate`.
pub struct Annotated {
    name: String,
    annotator: Annotator,
    style: annotate::text::Style,
}

impl Annotated {
    pub fn new(name: String, flags: &crate::report::Flags) -> Result<Annotated> {
        let (options, style) = annotate::style::settings(&flags.annotation)?;
        Ok(Annotated { name, annotator: Annotator::new(options), style })
    }

    pub fn write(&self, out: &mut Vec<u8>, snapshot: &TopSnapshot, events: Range<usize>) {
        let (resolver, counts) = (snapshot.name_table.resolver(), &snapshot.counts);
        let is_it = |function: &Sampled| {
            *resolver.symbol_name(function.object, function.symbol) == *self.name.as_bytes()
        };
        let Some(Sampled { object, symbol, .. }) =
            counts.functions(&resolver, events.clone()).0.into_iter().find(is_it)
        else {
            return put!(out, "No sample has fallen in {} yet.\n", shown(&self.name));
        };
        match self.annotator.annotate(&resolver, counts, object, symbol, events.clone()) {
            Ok(annotation) => annotate::text::write_compact(
                out,
                &annotation,
                &Heading::new(resolver.metadata, counts, events),
                &self.style,
            ),
            Err(why) => put!(out, "Cannot annotate {}: {}\n", shown(&self.name), shown(why.to_string())),
        }
    }
}

/// Lists each object's sampled functions, with their addresses in its file.
pub fn symbols(snapshot: &TopSnapshot) -> Vec<u8> {
    let resolver = snapshot.name_table.resolver();
    let functions = snapshot.counts.functions(&resolver, 0..resolver.metadata.events.len()).0.into_iter();
    let mut functions = Vec::from_iter(functions.filter_map(|Sampled { object, symbol, .. }| {
        Some((object, resolver.addresses_of(object, symbol)?, symbol))
    }));
    functions.sort_by_key(|(object, addresses, _)| (&resolver.object(*object).path, addresses.start));
    let mut out = Vec::new();
    for of_object in functions.chunk_by(|a, b| a.0 == b.0) {
        let object = resolver.object(of_object[0].0);
        put!(&mut out, "dso: {} ({})\n", shown(&object.name), shown(&object.path));
        for (object, Range { start, end }, symbol) in of_object {
            put!(&mut out, " {start:x}-{end:x} {}\n", shown(resolver.symbol_name(*object, *symbol)));
        }
    }
    out
}
