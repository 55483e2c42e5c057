//! Who touched each line, and where in it.

use ferf_profile::{Histogram, Key, Value};
use ferf_samples::Place;
use ferf_symbols::{FileOffset, NoLine};
use rayon::prelude::*;

use super::table::{Table, names, span};
use super::{NodeDetail, Nodes, View, hex, memory, percent};
use crate::c2c::analysis::Fact::{self, *};
use crate::c2c::analysis::{Instruction, Line, Part, Rank, Row, RowKey};
use crate::report::text::{Style, call_graph};
use crate::shared::text::{Text, shown};

/// Symbols have this width without `--full-symbols`.
const SYMBOL_WIDTH: usize = 30;

impl View<'_> {
    fn has(&self, part: Part) -> bool {
        self.settings.parts.contains(&part)
    }

    /// Returns what a row has shares of.
    fn shares(&self) -> [Fact; 5] {
        let [remote, local] = self.settings.rank.kinds();
        [remote, local, StoreL1Hit, StoreL1Miss, StoreUnknown]
    }

    fn columns(&self) -> Table {
        let (loads, cycles) = match self.settings.rank {
            Rank::Peers => (span("Peer Snoop", &[("Rmt", 7), ("Lcl", 7)]), ["rmt peer", "lcl peer"]),
            _ => (span("HITM", &[("RmtHitm", 7), ("LclHitm", 7)]), ["rmt hitm", "lcl hitm"]),
        };
        let code = self.has(Part::Instruction);
        let all = [
            (true, span("", &[("Num", 5)])),
            (true, loads),
            (true, span("Store Refs", &[("L1 Hit", 7), ("L1 Miss", 7), ("N/A", 7)])),
            (true, span("Data address", &[("Offset", 18), ("Node", 4), ("PA cnt", 6)])),
            (self.has(Part::Process), span("", &[("Pid", 7)])),
            (self.has(Part::Thread), names("", "Tid")),
            (code, span("", &[("Code address", 18)])),
            (true, span("cycles", &[(cycles[0], 8), (cycles[1], 8), ("load", 8)])),
            (true, span("Total", &[("records", 7)])),
            (true, span("cpu", &[("cnt", 8)])),
            (code, names("", "Symbol")),
            (code || self.has(Part::Object), names("Shared", "Object")),
            (code && self.layout.source, names("", "Source:Line")),
        ];
        Table(all.into_iter().filter_map(|(wanted, span)| wanted.then_some(span)).collect())
    }

    /// Returns its symbol, and its source line if those are shown.
    fn describe(&self, code: &Instruction) -> (String, Option<String>) {
        let (resolver, offset) = (&self.resolver, FileOffset(code.offset));
        let place = Place { object: code.object, offset };
        let symbol = (code.object.zip(resolver.symbol(place)))
            .map(|(object, (symbol, distance))| (shown(resolver.symbol_name(object, symbol)), distance));
        let line = self.layout.source.then(|| {
            let (scopes, why) = resolver.scopes(place, false, true);
            match (scopes[0].line, &symbol, code.object.filter(|_| why == Some(NoLine::InObject))) {
                (Some(line), ..) => shown(resolver.text(line)),
                (_, Some((name, distance)), Some(_)) => format!("{name}+{distance}"),
                (_, None, Some(object)) => shown(resolver.bare_place(object, offset)),
                _ => "??:0".to_owned(),
            }
        });
        let name = symbol.map_or_else(|| format!("{:#018x}", code.offset), |(name, _)| name);
        let max = if self.layout.full_symbols { usize::MAX } else { SYMBOL_WIDTH };
        (format!("[{}] {name}", char::from(code.mode.letter())).chars().take(max).collect(), line)
    }

    fn cells(&self, nodes: &Nodes, line: &Line, (key, row): &(RowKey, Row)) -> Vec<String> {
        let (resolver, counts, mut cells) = (&self.resolver, &row.usage.counts, vec![String::new()]);
        let thread =
            |tid| format!("{tid:7}:{}", shown(resolver.command(resolver.processes.last_name(tid), tid)));
        let object =
            || key.object.map_or("[unknown]".to_owned(), |object| shown(&resolver.object(object).name));
        let (symbol, source) = key.instruction.map(|code| self.describe(&code)).unzip();
        cells.extend(
            self.shares().map(|fact| format!("{:.2}%", percent(counts[fact], line.usage.counts[fact]))),
        );
        cells.push(hex(key.offset));
        cells.extend(memory(nodes, &row.usage));
        cells.extend(key.pid.map(|pid| pid.to_string()));
        cells.extend(key.tid.map(thread));
        cells.extend(key.instruction.map(|code| hex(code.address)));
        cells.extend(row.mean_cycles().map(|cycles| format!("{cycles:.0}")));
        cells.extend([counts[Record].to_string(), row.cpus.len().to_string()]);
        cells.extend(symbol);
        cells.extend((self.has(Part::Instruction) || self.has(Part::Object)).then(object));
        cells.extend(source.flatten());
        cells
    }

    pub(super) fn pareto(&self, out: &mut Vec<u8>, nodes: &Nodes, mut graphs: Option<(Histogram, &Style)>) {
        let (lines, mut table) = (&self.contention.lines, self.columns());
        let cells: Vec<Vec<Vec<String>>> = (lines.par_iter())
            .map(|line| line.rows.iter().map(|row| self.cells(nodes, line, row)).collect())
            .collect();
        cells.iter().flatten().for_each(|cells| table.fit(cells));
        let last = match (self.layout.nodes, self.settings.rank) {
            (NodeDetail::Numbers, _) => "Node",
            (NodeDetail::Shares, Rank::Peers) => "Node{cpus %peers %stores}",
            (NodeDetail::Shares, _) => "Node{cpus %hitms %stores}",
            (NodeDetail::Cpus, _) => "Node{cpu list}",
        };
        if lines.is_empty() {
            out.text("#\n");
            return;
        }
        table.header(out, Some(last));
        let mut trees = graphs.as_ref().map_or(Vec::new(), |(histogram, _)| in_order(histogram)).into_iter();
        for (index, (line, cells)) in lines.iter().zip(&cells).enumerate() {
            let sums = self.shares().map(|fact| line.usage.counts[fact].to_string());
            let heading = [&[index.to_string()][..], &sums, &[hex(line.address)]].concat();
            let rule = format!("  {:-<70}\n", "");
            table
                .row(out.text(if index == 0 { "" } else { "\n" }).text(&rule), &heading)
                .text("\n")
                .text(&rule);
            for ((_, row), cells) in line.rows.iter().zip(cells) {
                nodes.write(table.row(out, cells).spaces(2), row, self.layout.nodes);
                out.text("\n");
                if let Some(((histogram, style), tree)) = graphs.as_mut().zip(trees.next()) {
                    // A branch's share is of its cache line.
                    histogram.totals[0] = line.usage.weight;
                    call_graph::write(out, histogram, tree, style);
                }
            }
        }
    }
}

/// The histogram has a row for each of the lines' rows, with that one's number as its CPU.
fn in_order(histogram: &Histogram) -> Vec<ferf_profile::Row> {
    let mut rows = histogram.rows.clone();
    rows.sort_by_cached_key(
        |&row| if let Value::Cpu(number) = histogram.value(row, Key::Cpu) { number } else { 0 },
    );
    rows
}
