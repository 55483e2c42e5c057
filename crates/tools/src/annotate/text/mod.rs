//! `annotate`: `--stdio`, `--stdio2`, and the rows that the browser shares with the latter.

mod compact;
mod full;
mod notes;

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

pub use compact::{Compact, write as write_compact};
use ferf_abi::attr::flag;
use ferf_profile::Weight;
use ferf_profile::instructions::Counts;
use ferf_recording::Metadata;
pub use full::write as write_full;
pub use notes::{SKID, cause_and_fix};

use super::analysis::{Annotation, Basis, Instruction, Line, SourceLine};
use crate::shared::colour;
use crate::shared::text::{Text, put, shown};
use crate::shared::title::Title;

/// As in perf, this is the share from which a line is worth a look.
pub const WARM: f64 = 0.5;

/// A `Figure` is what stands beside each instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Figure {
    #[default]
    Percent,
    Samples,
    Period,
}

/// This says which instructions have their offset or address before them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Labelled {
    #[default]
    Destinations,
    AlsoCalls,
    All,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub figure: Figure,
    pub basis: Basis,
    pub hide_source: bool,
    /// Instructions' bytes are shown too.
    pub raw: bool,
    pub full_paths: bool,
    /// It adds a summary by source line, and the line beside each warm instruction.
    pub by_line: bool,
    pub colour: bool,
    /// The rest is for the compact form.
    pub addresses: bool,
    pub labelled: Labelled,
    pub line_numbers: bool,
    /// It shows how many jumps lead to each instruction.
    pub arrivals: bool,
    pub hide_arrows: bool,
}

/// A `Heading` describes the events that are shown side by side.
#[derive(Clone, Debug)]
pub struct Heading {
    /// It reads `cycles`, or `anon group { cycles, instructions }`.
    pub events: String,
    /// It is the frequency in Hz, if the first event was sampled by one.
    pub frequency: Option<u64>,
    /// It holds the samples that passed the filter, and their period.
    pub weight: Weight,
}

impl Heading {
    pub fn new(metadata: &Metadata, counts: &Counts, events: Range<usize>) -> Heading {
        let group =
            metadata.groups().into_iter().find(|(_, own)| *own == events).and_then(|(group, _)| group);
        let title = Title {
            group: group.map(|group| group.name.clone().unwrap_or_else(|| "anon group".to_owned())),
            events: metadata.events[events.clone()].iter().map(|event| event.name.clone()).collect(),
        };
        let first = Some(&metadata.events[events.start].attr);
        Heading {
            events: title.name(),
            frequency: first.filter(|attr| attr.has(flag::FREQ)).map(|attr| attr.sample_period),
            weight: counts.kept(events),
        }
    }
}

impl Style {
    pub fn figure_name(&self) -> &'static str {
        match self.figure {
            Figure::Percent => "Percent",
            Figure::Samples => "Samples",
            Figure::Period => "Period",
        }
    }

    pub fn basis_name(&self) -> String {
        let Basis { global, hits } = self.basis;
        format!("{} {}", if global { "global" } else { "local" }, if hits { "hits" } else { "period" })
    }

    fn figure(&self, annotation: &Annotation, instruction: &Instruction, column: usize) -> String {
        let weight = instruction.weight(column);
        match self.figure {
            // Most instructions have no samples, and formatting a float is slow.
            Figure::Percent if weight == Weight::default() => "0.00".to_owned(),
            Figure::Percent => format!("{:.2}", annotation.percent(weight, column, self.basis)),
            Figure::Samples => weight.samples.to_string(),
            Figure::Period => weight.period.to_string(),
        }
    }

    /// Returns whether the line is left out.
    pub fn hides(&self, line: &Line) -> bool {
        self.hide_source && line.instruction().is_none()
    }

    fn path(&self, path: &[u8]) -> String {
        shown(if self.full_paths { path } else { path.rsplit(|&byte| byte == b'/').next().unwrap_or(path) })
    }

    /// Returns `file:line`.
    pub fn place(&self, (file, number): &SourceLine) -> String {
        format!("{}:{number}", self.path(file))
    }

    fn paint(&self, out: &mut Vec<u8>, percent: f64, write: impl FnOnce(&mut Vec<u8>)) {
        colour::paint(out, colour::of_share(percent).filter(|_| self.colour), write);
    }

    /// Returns the instruction's bytes, if they are wanted.
    fn bytes(&self, annotation: &Annotation, instruction: &Instruction) -> String {
        if !self.raw {
            return String::new();
        }
        let bytes = &annotation.function.bytes[instruction.distance as usize..][..instruction.size.into()];
        format!("{:24}", bytes.iter().map(|byte| format!("{byte:02x} ")).collect::<String>())
    }
}

fn file(annotation: &Annotation) -> &[u8] {
    annotation.function.file.as_os_str().as_bytes()
}

/// Returns what objdump says before a function.
fn opening(annotation: &Annotation) -> [String; 5] {
    let section = annotation.function.section.as_ref();
    let section = section.map_or(String::new(), |name| format!("Disassembly of section {}:", shown(name)));
    let label = format!("{:016x} <{}>:", annotation.function.address, shown(&annotation.name));
    [String::new(), String::new(), section, String::new(), label]
}

/// Returns the text of a line that is no instruction, and its number in its file.
fn prose(line: &Line) -> Option<(Option<u32>, String)> {
    match line {
        Line::Function(name) => Some((None, format!("{}():", shown(name)))),
        Line::Source { number, text } => Some((Some(*number), shown(without_tabs(text.trim_end())))),
        Line::Unread { file, number } => Some((Some(*number), format!("{}:{number}", shown(file)))),
        Line::Instruction(_) => None,
    }
}

fn without_tabs(text: &str) -> String {
    let mut parts = text.split('\t');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| format!("{text}{:1$}{part}", "", 8 - text.chars().count() % 8))
}

/// Writes the warm source lines for `-l`, the heaviest first.
fn summary(out: &mut Vec<u8>, annotation: &Annotation, style: &Style) {
    put!(out, "\nSorted summary for file {}\n{}\n\n", shown(file(annotation)), "-".repeat(46));
    let before = out.len();
    for (line, weights) in annotation.by_line() {
        let shares: Vec<f64> = weights
            .iter()
            .zip(0..)
            .map(|(&weight, column)| annotation.percent(weight, column, style.basis))
            .collect();
        let heat = shares.iter().copied().fold(0.0, f64::max);
        if heat > WARM {
            style.paint(out, heat, |out| {
                shares.iter().for_each(|share| put!(out, " {share:7.2}"));
                put!(out, " {}", line.map_or("??:0".to_owned(), |line| style.place(line)));
            });
            out.text("\n");
        }
    }
    if out.len() == before {
        put!(out, " Nothing higher than {WARM:.1}%\n");
    }
}
