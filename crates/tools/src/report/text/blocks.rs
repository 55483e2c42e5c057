//! `report --total-cycles`.

use ferf_profile::Histogram;
use ferf_profile::blocks::{Point, Timings};
use ferf_samples::Resolver;

use super::Style;
use crate::shared::text::{Text, put, shown};
use crate::shared::title::Title;

/// Returns the ends of a block in brackets, as source lines if both have one.
pub fn range(resolver: &Resolver, block: &[Point]) -> String {
    let lines: Option<Vec<_>> = block.iter().map(|point| point.line(resolver)).collect();
    let ends = lines.unwrap_or_else(|| block.iter().map(|point| point.name(resolver)).collect());
    format!("[{}]", shown(ends.join(&b" -> "[..])))
}

fn abridged(cycles: u64) -> String {
    match cycles {
        1_000_000.. => format!("{:.1}M", cycles as f64 / 1e6),
        1000.. => format!("{:.1}K", cycles as f64 / 1e3),
        _ => cycles.to_string(),
    }
}

/// `histogram` gives the heading, and the event.
pub fn write(out: &mut Vec<u8>, histogram: &Histogram, title: &Title, style: &Style, timings: &Timings) {
    const COLUMNS: [(&str, usize); 6] = [
        ("Sampled Cycles%", 15),
        ("Sampled Cycles", 14),
        ("Avg Cycles%", 11),
        ("Avg Cycles", 10),
        ("[Program Block Range]", 70),
        ("Shared Object", 20),
    ];
    let line = |out: &mut Vec<u8>, start: &str, cells: [String; 6]| {
        for (index, (cell, (_, width))) in cells.into_iter().zip(COLUMNS).enumerate() {
            let gap = style.separator.as_deref().unwrap_or("  ");
            out.text(if index == 0 { start } else { gap }).right(cell, width);
        }
        out.text("\n");
    };
    if !style.quiet {
        super::heading(out, histogram, title, style);
        line(out, "# ", COLUMNS.map(|(title, _)| title.to_owned()));
        line(out, "# ", COLUMNS.map(|(_, width)| ".".repeat(width)));
        put!(out, "#\n");
    }
    let resolver = &histogram.labels.resolver;
    let of_event = timings.iter().filter(|((event, _), _)| *event == histogram.events.start);
    let mut blocks = Vec::from_iter(of_event.map(|((_, block), cycles)| (block, cycles)));
    blocks.sort_by_key(|(block, cycles)| {
        (std::cmp::Reverse(cycles.sum), block[0].place.object, block[0].place.offset, block[1].place.offset)
    });
    let all: u64 = blocks.iter().map(|(_, cycles)| cycles.sum).sum();
    let all_means: u64 = blocks.iter().map(|(_, cycles)| cycles.mean()).sum();
    for (block, cycles) in blocks {
        let [share, mean_share] = [(cycles.sum, all), (cycles.mean(), all_means)]
            .map(|(part, whole)| 100.0 * part as f64 / whole as f64);
        let object =
            block[0].place.object.map(|object| shown(&resolver.object(object).name)).unwrap_or_default();
        if share >= style.limit {
            let [share, mean_share] = [share, mean_share].map(|share| format!("{share:.2}%"));
            line(
                out,
                "  ",
                [
                    share,
                    abridged(cycles.sum),
                    mean_share,
                    abridged(cycles.mean()),
                    range(resolver, block),
                    object,
                ],
            );
        }
    }
}
