//! `c2c report`.

mod nodes;
mod pareto;
mod summary;
mod table;

use ferf_profile::Histogram;
use ferf_samples::Resolver;
pub use nodes::NodeDetail;
use nodes::Nodes;
use table::{Table, span};

use super::analysis::Fact::*;
use super::analysis::{Contention, Line, Part, Rank, Settings, Usage};
use crate::report::text::Style;
use crate::shared::text::{Text, put, shown};

/// These are the words of `--coalesce`.
pub const PARTS: [(&str, Part); 4] =
    [("pid", Part::Process), ("tid", Part::Thread), ("iaddr", Part::Instruction), ("dso", Part::Object)];

#[derive(Clone, Copy)]
pub struct Layout {
    pub nodes: NodeDetail,
    pub full_symbols: bool,
    pub source: bool,
}

pub struct View<'a> {
    pub resolver: Resolver<'a>,
    pub contention: &'a Contention,
    pub settings: &'a Settings<'a>,
    pub layout: Layout,
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn title(out: &mut Vec<u8>, text: &str) {
    const WIDTH: usize = 49;
    put!(out, "{0:=<WIDTH$}\n{text:WIDTH$}\n{0:=<WIDTH$}\n", "");
}

fn hex(number: u64) -> String {
    format!("{number:#x}")
}

fn memory(nodes: &Nodes, usage: &Usage) -> [String; 2] {
    [nodes.of_memory(&usage.physical), usage.physical.len().to_string()]
}

impl View<'_> {
    /// Writes what `--stats` shows.
    pub fn summary(&self, out: &mut Vec<u8>) {
        summary::write(out, self.contention);
        title(out.text("\n"), "                 c2c details");
        for (index, event) in self.resolver.metadata.events.iter().enumerate() {
            summary::entry(out, if index == 0 { "Events" } else { "" }, shown(&event.name));
        }
        let rank = match self.settings.rank {
            Rank::AllHitms => "Total HITMs",
            Rank::LocalHitms => "Local HITMs",
            Rank::RemoteHitms => "Remote HITMs",
            Rank::Peers => "Peer Snoop",
        };
        summary::entry(out, "Cachelines sort on", rank);
        let parts = self.settings.parts.iter().filter_map(|part| PARTS.iter().find(|(_, own)| own == part));
        let parts: String = parts.flat_map(|(word, _)| [",", word]).collect();
        summary::entry(out, "Cacheline data grouping", format!("offset{parts}"));
    }

    /// Writes the lines, and then each one's rows. `graphs` is a histogram of [`Contention::stacks`].
    pub fn tables(&self, out: &mut Vec<u8>, graphs: Option<(Histogram, &Style)>) {
        let nodes = Nodes::new(self.resolver.metadata);
        title(out.text("\n"), "           Shared Data Cache Line Table");
        self.lines(out, &nodes);
        title(out.text("\n"), "      Shared Cache Line Distribution Pareto");
        self.pareto(out, &nodes, graphs);
    }

    fn lines(&self, out: &mut Vec<u8>, nodes: &Nodes) {
        let rank = self.settings.rank;
        let share = |upper, lower| span(upper, &[(lower, 7)]);
        let mut table = Table(vec![
            span("", &[("Index", 5)]),
            span("Cacheline", &[("Address", 18), ("Node", 4), ("PA cnt", 6)]),
            match rank {
                Rank::AllHitms => share("Tot", "Hitm"),
                Rank::LocalHitms => share("Lcl", "Hitm"),
                Rank::RemoteHitms => share("Rmt", "Hitm"),
                Rank::Peers => share("Peer", "Snoop"),
            },
            match rank {
                Rank::Peers => span("Load Peer", &[("Total", 7), ("Local", 7), ("Remote", 7)]),
                _ => span("Load Hitm", &[("Total", 7), ("LclHitm", 7), ("RmtHitm", 7)]),
            },
            share("Total", "records"),
            share("Total", "Loads"),
            share("Total", "Stores"),
            span("Stores", &[("L1Hit", 7), ("L1Miss", 7), ("N/A", 7)]),
            span("Core Load Hit", &[("FB", 7), ("L1", 7), ("L2", 7)]),
            span("LLC Load Hit", &[("LclHit", 8), ("LclHitm", 7)]),
            span("RMT Load Hit", &[("RmtHit", 8), ("RmtHitm", 7)]),
            span("Load Dram", &[("Lcl", 8), ("Rmt", 8)]),
        ]);
        let [remote, local] = rank.kinds();
        #[rustfmt::skip]
        let facts = [
            local, remote, Record, Load, Store, StoreL1Hit, StoreL1Miss, StoreUnknown, FillBuffer, L1, L2, LastLevel,
            LocalHitm, RemoteHit, RemoteHitm, LocalRam, RemoteRam,
        ];
        let cells = |(index, line): (usize, &Line)| {
            let counts = &line.usage.counts;
            let share = percent(counts.sum(rank.facts()), self.contention.totals.sum(rank.facts()));
            let mut cells = vec![index.to_string(), hex(line.address)];
            cells.extend(memory(nodes, &line.usage));
            cells.extend([format!("{share:.2}%"), counts.sum(&rank.kinds()).to_string()]);
            cells.extend(facts.map(|fact| counts[fact].to_string()));
            cells
        };
        let rows: Vec<Vec<String>> = self.contention.lines.iter().enumerate().map(cells).collect();
        rows.iter().for_each(|cells| table.fit(cells));
        table.header(out, None);
        rows.iter().for_each(|cells| _ = table.row(out, cells).text("\n"));
    }
}
