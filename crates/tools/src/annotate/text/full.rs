//! `--stdio`: every instruction with its address, as objdump prints it.

use super::{Figure, Heading, Style, WARM, file, opening, prose, summary};
use crate::annotate::analysis::{Annotation, Instruction, Line, Target};
use crate::shared::text::{Text, put};

pub fn write(out: &mut Vec<u8>, annotation: &Annotation, heading: &Heading, style: &Style) {
    if style.by_line {
        summary(out, annotation, style);
    }
    let each = if style.figure == Figure::Period { 12 } else { 8 };
    let (width, start) = (each * annotation.events.len(), out.len());
    put!(
        out,
        " {:width$}|\tSource code & Disassembly of {} for {} ({} samples, percent: {})\n",
        style.figure_name(),
        style.path(file(annotation)),
        heading.events,
        annotation.local[0].samples,
        style.basis_name(),
    );
    let len = out.len() - start;
    out.fill(b'-', len + 4).text("\n");
    let write_prose = |out: &mut Vec<u8>, (number, text): (Option<u32>, String)| {
        let line = format!(" : {:4} {text}", number.map_or(String::new(), |number| number.to_string()));
        out.spaces(width).text(line.trim_end()).text("\n");
    };
    for text in [String::new()].into_iter().chain(opening(annotation)) {
        write_prose(out, (None, text));
    }
    let mut last_line = None;
    for line in annotation.lines.iter().filter(|line| !style.hides(line)) {
        if matches!(line, Line::Function(_)) && !style.line_numbers {
            continue;
        }
        let Line::Instruction(instruction) = line else {
            prose(line).into_iter().for_each(|prose| write_prose(out, prose));
            continue;
        };
        for column in 0..annotation.events.len() {
            let share = annotation.percent(instruction.weight(column), column, style.basis);
            let figure = style.figure(annotation, instruction, column);
            style.paint(out, share, |out| _ = out.text(" ").right(figure, each - 1));
        }
        let heat = annotation.heat(instruction, style.basis);
        style.paint(out.text(" :   "), heat, |out| {
            code(out, annotation, instruction, style);
            instruction.data_type.iter().for_each(|data_type| put!(out, "\t\t# data-type: {data_type}"));
            let line = instruction.line.as_ref().filter(|_| style.by_line && heat > WARM);
            if let Some(line) = line.filter(|&line| last_line.replace(line) != Some(line)) {
                put!(out, " // {}", style.place(line));
            }
        });
        out.text("\n");
    }
}

fn code(out: &mut Vec<u8>, annotation: &Annotation, instruction: &Instruction, style: &Style) {
    let start = out.len();
    let len = out.hex(annotation.function.address.wrapping_add(instruction.distance)).text(":").len() - start;
    out.spaces(8 - len % 8).text(style.bytes(annotation, instruction)).text(&instruction.text);
    let Some(Target { is_operand, address, name, .. }) = &instruction.target else { return };
    out.text(if *is_operand { "" } else { "        # " });
    if let Some(address) = address {
        out.hex(*address);
    }
    if let Some(name) = name {
        out.text(if address.is_some() { " <" } else { "<" }).name(name).text(">");
    }
}
