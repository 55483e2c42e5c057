//! Putting a function's code, its samples and its source together.

use std::ops::Range;

use ferf_profile::Weight;
use ferf_profile::instructions::Counts;
use ferf_samples::{ObjectId, Place, Resolver};
use ferf_symbols::{Access, FileOffset, Function, NoCode, Origin, Source, SymbolId};

use super::source::{Files, Interleaver};
use super::targets::Namer;
use super::{Annotation, Instruction, Line, Note, Options};
use crate::shared::text::shown;

/// An `Annotator` keeps the source files that it has read.
#[derive(Default)]
pub struct Annotator {
    options: Options,
    files: Files,
}

impl Annotator {
    pub fn new(options: Options) -> Annotator {
        Annotator { options, files: Files::default() }
    }

    pub fn annotate(
        &self,
        resolver: &Resolver,
        counts: &Counts,
        object: ObjectId,
        symbol: SymbolId,
        events: Range<usize>,
    ) -> Result<Annotation, NoCode> {
        let (function, name) = (resolver.function(object, symbol)?, resolver.symbol_name(object, symbol));
        let mut instructions = self.instructions(resolver, object, &function, &name)?;
        for instruction in instructions.iter_mut().filter(|_| self.options.types) {
            instruction.data_type = resolver
                .typed_instruction(object, symbol, instruction.distance)
                .and_then(|typed| match typed.access {
                    Access::Typed(..) | Access::StackOperation | Access::StackCanary => {
                        Some(shown(typed.access.with_member().replace(" (no field)", "")))
                    }
                    _ => None,
                });
        }
        let mut local = vec![Weight::default(); events.len()];
        let end = FileOffset(function.start.0.saturating_add(function.bytes.len() as u64));
        for (offset, event, weight) in counts.within(object, function.start..end) {
            // A symbol can lie inside another. And code that the kernel has patched has other boundaries than its file.
            let own = resolver
                .symbol(Place { object: Some(object), offset })
                .is_some_and(|(found, _)| found == symbol);
            let index =
                holder(&instructions, offset.0 - function.start.0).filter(|_| own && events.contains(&event));
            let Some(index) = index else { continue };
            instructions[index].weights.resize(events.len(), Weight::default());
            instructions[index].weights[event - events.start] += weight;
            local[event - events.start] += weight;
        }
        let (lines, notes) = self.interleave(resolver, object, &function, &name, instructions);
        let global = events.clone().map(|event| counts.total(event)).collect();
        Ok(Annotation { name: name.into(), function, events, lines, local, global, notes })
    }

    fn instructions(
        &self,
        resolver: &Resolver,
        object: ObjectId,
        function: &Function,
        name: &[u8],
    ) -> Result<Vec<Instruction>, NoCode> {
        let Function { machine, ref bytes, address, .. } = *function;
        let decoded = ferf_disassembly::disassemble(machine, self.options.syntax, bytes, address);
        let namer = Namer::new(resolver, object, function, name);
        let instruction = |decoded: ferf_disassembly::Instruction| Instruction {
            distance: decoded.address.wrapping_sub(address),
            size: decoded.size,
            flow: decoded.flow,
            target: namer.target(&decoded),
            text: decoded.text,
            arrivals: 0,
            line: None,
            data_type: None,
            weights: Vec::new(),
        };
        let mut all: Vec<_> = decoded.ok_or(NoCode::Machine(machine))?.into_iter().map(instruction).collect();
        for index in 0..all.len() {
            if let Some(destination) = all[index].destination().and_then(|distance| holder(&all, distance)) {
                all[destination].arrivals += 1;
            }
        }
        Ok(all)
    }

    fn interleave(
        &self,
        resolver: &Resolver,
        object: ObjectId,
        function: &Function,
        name: &[u8],
        instructions: Vec<Instruction>,
    ) -> (Vec<Line>, Vec<Note>) {
        let wanted = self.options.source || self.options.lines;
        let line_ranges = if wanted { resolver.line_ranges(object, function) } else { Vec::new() };
        let program = (function.origin == Origin::File).then_some(&*function.file);
        let mut source = Interleaver::new((&self.files, &self.options), resolver, name, program);
        // The linker makes the PLT, so no flag would give it lines.
        let is_plt = name == b".plt" || name.ends_with(b"@plt");
        if wanted && line_ranges.is_empty() && !is_plt && resolver.object(object).source != Source::Vdso {
            source.notes.push(Note::NoLines(function.file.clone()));
        }
        let (mut lines, mut entered) = (Vec::with_capacity(instructions.len()), None);
        for instruction in instructions {
            let distance = instruction.distance;
            let index = line_ranges
                .partition_point(|line_range| line_range.distances.start <= distance)
                .checked_sub(1);
            let line_range = index
                .map(|index| &line_ranges[index])
                .filter(|line_range| distance < line_range.distances.end);
            if let Some(line_range) = line_range.filter(|_| self.options.source && entered != index) {
                let offset = FileOffset(function.start.0.wrapping_add(distance));
                source.enter(line_range, Place { object: Some(object), offset }, &mut lines);
                entered = index;
            }
            let line = line_range.map(|line_range| (line_range.file.clone(), line_range.line));
            lines.push(Line::Instruction(Instruction { line, ..instruction }));
        }
        (lines, source.notes)
    }
}

/// Finds the instruction that a distance from the function's start lies in.
fn holder(instructions: &[Instruction], distance: u64) -> Option<usize> {
    instructions.partition_point(|instruction| instruction.distance <= distance).checked_sub(1)
}
