//! `report --stats`.

use ferf_abi::Kind;
use ferf_recording::Metadata;
use ferf_samples::Tally;

use crate::shared::text::{put, shown};

pub fn write(out: &mut Vec<u8>, metadata: &Metadata, tally: &Tally) {
    let mut counts = tally.others.clone();
    counts.insert(Kind::SAMPLE, tally.samples());
    let total: u64 = counts.values().sum();
    let traced = metadata.features.contains_key(&ferf_recording::feature::id::AUXTRACE);
    let note = if traced {
        " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)"
    } else {
        ""
    };
    put!(out, "\nAggregated stats:{note}\n{:>20} events: {total:10}\n", "TOTAL");
    for (kind, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        let name = kind.name().map_or_else(|| format!("UNKNOWN_{}", kind.0), str::to_owned);
        put!(out, "{name:>20} events: {count:10}  ({:4.1}%)\n", 100.0 * count as f64 / total as f64);
    }
    for (index, event) in metadata.events.iter().enumerate() {
        let own = tally.event(index);
        let counts = [
            ("SAMPLE", own.samples),
            ("LOST_SAMPLES", own.lost_samples),
            ("LOST_SAMPLES (BPF)", own.filtered_samples),
        ];
        if counts.iter().any(|&(_, count)| count > 0) {
            put!(out, "{} stats:\n", shown(&event.name));
        }
        for (name, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
            put!(out, "{name:>20} events: {count:10}\n");
        }
    }
}
