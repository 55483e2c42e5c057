//! `--stdio2` and the browser: jumps with arrows and offsets, and names in place of addresses.

use super::{Figure, Heading, Labelled, Style, file, opening, prose, summary};
use crate::annotate::analysis::{Annotation, Flow, Instruction, Line, Target};
use crate::shared::text::{Text, put, rounded, shown};

/// `Compact` makes the parts of each line of one annotation. No part can steer a terminal.
pub struct Compact<'a> {
    annotation: &'a Annotation,
    style: Style,
    label_width: usize,
    arrivals_width: usize,
    mnemonic_width: usize,
}

/// Splits off the mnemonic with the prefixes before it, which have no padding.
fn mnemonic_and_operands(text: &str) -> (&str, &str) {
    text.split_once(' ').map_or((text, ""), |(mnemonic, operands)| (mnemonic, operands.trim_start()))
}

impl<'a> Compact<'a> {
    pub fn new(annotation: &'a Annotation, style: Style) -> Compact<'a> {
        let (function, instructions) = (&annotation.function, annotation.instructions());
        let end =
            (function.bytes.len() as u64).saturating_add(if style.addresses { function.address } else { 0 });
        let numbers = annotation.lines.iter().map(|line| match line {
            Line::Source { number, .. } | Line::Unread { number, .. } if style.line_numbers => *number,
            _ => 0,
        });
        let max = instructions.clone().map(|instruction| instruction.arrivals).max().unwrap_or(0);
        let mnemonics = instructions.map(|instruction| mnemonic_and_operands(&instruction.text).0.len());
        Compact {
            annotation,
            style,
            label_width: format!("{end:x}").len().max(numbers.max().unwrap_or(0).to_string().len() - 1),
            arrivals_width: if style.arrivals { max.to_string().len() + 1 } else { 0 },
            mnemonic_width: mnemonics.max().unwrap_or(0),
        }
    }

    /// Returns the line about the events, and the one about the function.
    pub fn titles(&self, heading: &Heading) -> [String; 2] {
        let Heading { events, frequency, weight } = heading;
        let samples = rounded(weight.samples);
        let plural = if self.annotation.events.len() > 1 { "s" } else { "" };
        let frequency = frequency.map_or(String::new(), |frequency| format!(" {frequency} Hz,"));
        let (period, basis) = (weight.period, self.style.basis_name());
        [
            format!(
                "Samples: {samples} of event{plural} '{events}',{frequency} Event count (approx.): {period}, [percent: {basis}]"
            ),
            format!("{}() {}", shown(&self.annotation.name), shown(file(self.annotation))),
        ]
    }

    /// Returns the width of [`Self::figures`].
    pub fn figures_width(&self) -> usize {
        self.annotation.events.len() * if self.style.figure == Figure::Period { 12 } else { 8 }
    }

    /// The result is blank unless the line has samples.
    pub fn figures(&self, line: &Line) -> String {
        let (columns, width) = (self.annotation.events.len(), self.figures_width());
        let Some(instruction) = line.instruction().filter(|instruction| !instruction.weights.is_empty())
        else {
            return " ".repeat(width);
        };
        let figure = |column| self.style.figure(self.annotation, instruction, column);
        (0..columns).map(|column| format!("{:>1$} ", figure(column), width / columns - 1)).collect()
    }

    fn place(&self, distance: u64) -> u64 {
        distance.wrapping_add(if self.style.addresses { self.annotation.function.address } else { 0 })
    }

    /// Returns an instruction's offset or a source line's number, if it is to have one. All are equally wide.
    pub fn label(&self, line: &Line) -> String {
        let (Style { labelled, addresses, line_numbers, arrivals, .. }, width) =
            (self.style, self.label_width);
        let whole = self.arrivals_width + width + 2;
        let instruction = match line {
            Line::Source { number, .. } | Line::Unread { number, .. } if line_numbers => {
                return format!("{number:<whole$}");
            }
            Line::Instruction(instruction) => instruction,
            _ => return " ".repeat(whole),
        };
        let least = match instruction {
            Instruction { arrivals: 1.., .. } => Labelled::Destinations,
            Instruction { flow: Flow::Call, .. } => Labelled::AlsoCalls,
            _ => Labelled::All,
        };
        if labelled < least && !addresses {
            return " ".repeat(whole);
        }
        let place = self.place(instruction.distance);
        let count = if arrivals && instruction.arrivals > 0 {
            format!("{} ", instruction.arrivals)
        } else {
            String::new()
        };
        format!("{count:>0$}{place:width$x}: ", self.arrivals_width)
    }

    /// An instruction's text starts with two columns for an arrow.
    pub fn text(&self, line: &Line) -> String {
        let Line::Instruction(instruction) = line else { return prose(line).unwrap_or_default().1 };
        let arrow = match (instruction.flow, instruction.destination()) {
            (Flow::Jump, Some(destination)) if destination > instruction.distance => '↓',
            (Flow::Jump, Some(_)) => '↑',
            (Flow::Jump | Flow::Call, _) => '→',
            (Flow::Return, _) => '←',
            (Flow::Next, _) => ' ',
        };
        let (mnemonic, operands) = mnemonic_and_operands(&instruction.text);
        let operands = match &instruction.target {
            Some(target) => self.with_target(operands, instruction, target),
            None => operands.to_owned(),
        };
        let (bytes, width) = (self.style.bytes(self.annotation, instruction), self.mnemonic_width);
        format!("{arrow} {bytes}{mnemonic:width$} {operands}").trim_end().to_owned()
            + &instruction
                .data_type
                .as_ref()
                .map(|data_type| format!("    # data-type: {data_type}"))
                .unwrap_or_default()
    }

    fn with_target(&self, operands: &str, instruction: &Instruction, target: &Target) -> String {
        let address = format!("{:x}", target.address.unwrap_or_default());
        let name = target.name.as_ref().map(shown);
        match (instruction.destination(), name) {
            (Some(destination), _) => format!("{operands}{:x}", self.place(destination)),
            (None, name) if target.is_operand => format!("{operands}{}", name.unwrap_or(address)),
            (None, Some(name)) => {
                with_name(operands, &name).unwrap_or_else(|| format!("{operands}  # {name}"))
            }
            (None, None) => format!("{operands}  # {address}"),
        }
    }
}

/// Puts a name in place of `0x10(%rip)`, or of the `rip+0x10` in brackets.
fn with_name(operands: &str, name: &str) -> Option<String> {
    let range = match operands.find("(%rip)") {
        Some(end) => {
            let start = operands[..end].trim_end_matches(|c: char| c.is_ascii_hexdigit() || "x-".contains(c));
            start.len()..end + "(%rip)".len()
        }
        None => {
            let start = operands.find("[rip")? + 1;
            start..start + operands[start..].find(']')?
        }
    };
    Some([&operands[..range.start], name, &operands[range.end..]].concat())
}

pub fn write(out: &mut Vec<u8>, annotation: &Annotation, heading: &Heading, style: &Style) {
    if style.by_line {
        summary(out, annotation, style);
    }
    let compact = Compact::new(annotation, *style);
    let [events, function] = compact.titles(heading);
    put!(out, "{events}\n{function}\n");
    // As in perf, the figures have their title on the first line, unless that has samples.
    let mut title = Some(format!("{:1$}", style.figure_name(), compact.figures_width()));
    let indent = compact.figures_width() + 1 + compact.arrivals_width + compact.label_width + 2;
    for text in opening(annotation).into_iter().filter(|_| !style.hide_source) {
        let text = format!("{:indent$}{text}", title.take().unwrap_or_default());
        out.text(text.trim_end()).text("\n");
    }
    for line in annotation.lines.iter().filter(|line| !style.hides(line)) {
        let heat = line.instruction().map_or(0.0, |instruction| annotation.heat(instruction, style.basis));
        let figures = compact.figures(line);
        let figures = title.take().filter(|_| figures.trim().is_empty()).unwrap_or(figures);
        let text = format!("{figures} {}{}", compact.label(line), compact.text(line));
        style.paint(out, heat, |out| _ = out.text(text.trim_end()));
        out.text("\n");
    }
}
