//! The fields that list every instruction between a sample's last branches.

use ferf_abi::branch::Branch;
use ferf_disassembly::{Flow, Instruction};
use ferf_samples::ObjectId;
use ferf_symbols::SymbolId;

use super::line::Line;
use super::traced::step_at;
use super::{Fields, Printer, code};
use crate::shared::text::{Text, put};

/// A longer block comes from a record that has missed branches.
const LONGEST_BLOCK: u64 = 16384;

/// A `Listing` is the state of one sample's instructions.
struct Listing<'a, 'p, 'l> {
    printer: &'a mut Printer<'p>,
    out: &'a mut Vec<u8>,
    of: &'a Line<'l>,
    function: Option<(ObjectId, SymbolId)>,
    cycles: u64,
}

impl Printer<'_> {
    pub(super) fn blocks(&mut self, out: &mut Vec<u8>, of: &Line) {
        let max = self
            .script
            .options
            .max_blocks
            .filter(|&max| max > 0)
            .map_or(usize::MAX, |max| max.saturating_add(1));
        let branches = Vec::from_iter(
            of.details().branches.iter().take(max).filter(|branch| branch.from != 0 || branch.to != 0),
        );
        let (Some(newest), Some(oldest)) = (branches.first(), branches.last()) else { return };
        let mut listing = Listing { printer: self, out: out.text("\n"), of, function: None, cycles: 0 };
        listing.block(oldest.from, oldest.from, Some(oldest), false);
        for pair in branches.windows(2).rev() {
            listing.block(pair[1].to, pair[0].from, Some(&pair[0]), true);
        }
        if newest.from != of.sample.fields.ip && !newest.aborted {
            listing.block(newest.to, of.sample.fields.ip, None, false);
        }
    }
}

impl Listing<'_, '_, '_> {
    /// Lists the instructions from `start` up to and including that at `end`, which is `branch` or else the sampled one.
    fn block(&mut self, start: u64, end: u64, branch: Option<&Branch>, is_whole: bool) {
        let size = end.wrapping_sub(start);
        if size > LONGEST_BLOCK {
            return match branch {
                _ if start >> 63 != end >> 63 => {
                    put!(self.out, "\tblock {start:x}-{end:x} transfers between kernel and user\n")
                }
                Some(_) => put!(self.out, "\tblock {start:x}-{end:x} ({size}) too long to dump\n"),
                // A sample can come some branches later than the record's last.
                None => self.block(end, end, None, false),
            };
        }
        let mut bytes = vec![0; size as usize + code::LONGEST];
        let read = self.of.resolver.read_code(self.of.sample.thread, start, &mut bytes).unwrap_or(0);
        if read as u64 <= size {
            return put!(self.out, "\tcannot fetch code for block at {start:x}-{end:x}\n");
        }
        for (instruction, count) in code::decode(self.of, &bytes[..read], start).iter().zip(1..) {
            if instruction.address > end {
                break;
            }
            let ending = branch.filter(|_| instruction.address == end);
            self.instruction(instruction, &bytes[(instruction.address - start) as usize..], ending.is_some());
            ending.into_iter().for_each(|branch| self.outcome(branch, is_whole.then_some(count)));
            self.out.text("\n");
            let always_leaves =
                matches!(instruction.flow, Flow::Call | Flow::Return) || instruction.text.starts_with("jmp");
            if instruction.address == end {
                return;
            } else if branch.is_none() && always_leaves {
                return put!(self.out, "\t... not reaching sample ...\n");
            }
        }
        put!(self.out, "\tmismatch of LBR data and executable\n");
    }

    fn line(&self, address: u64) -> Option<std::sync::Arc<[u8]>> {
        let Line { resolver, sample, layout, .. } = self.of;
        let place = layout
            .fields
            .has(Fields::SRCLINE)
            .then(|| resolver.locate_if(sample.thread, step_at(address), false).place)?;
        Some(resolver.text(resolver.scopes(place, false, true).0[0].line?))
    }

    fn instruction(&mut self, instruction: &Instruction, bytes: &[u8], is_branch: bool) {
        let (&Line { resolver, sample, layout, .. }, address) = (self.of, instruction.address);
        let located = resolver.locate(sample.thread, step_at(address));
        if let Some((object, (symbol, distance))) = located.place.object.zip(located.symbol)
            && self.function.replace((object, symbol)) != Some((object, symbol))
        {
            let line = self.line(address);
            self.out.text("\t").name(&resolver.symbol_name(object, symbol));
            self.out.text(if distance == 0 { ":".to_owned() } else { format!("+{distance}:") });
            line.iter().fold(&mut *self.out, |out, line| out.text("\t").name(line)).text("\n");
        }
        if layout.fields.has(Fields::SRCCODE) {
            self.printer.source_code.write(self.out, self.of, address);
        }
        let mut text = Vec::new();
        match layout.fields.has(Fields::BRSTACKDISASM) || self.printer.script.options.disassembles {
            true => code::text(&mut text, self.of, instruction),
            false => code::bytes(&mut text, &bytes[..instruction.size.into()]).text(" "),
        };
        put!(self.out, "\t{address:016x}\t");
        self.out.left(text, if is_branch { 30 } else { 0 });
        if layout.fields.has(Fields::BRSTACKINSNLEN) {
            put!(self.out, "\tilen: {}", instruction.size);
        }
        if let Some(line) = self.line(address).filter(|_| is_branch) {
            self.out.text("\t srcline: ").name(&line);
        }
    }

    /// `instructions` is how many the branch's block has, if that is known.
    fn outcome(&mut self, branch: &Branch, instructions: Option<u32>) {
        let marks = [
            (branch.predicted, " PRED"),
            (branch.mispredicted, " MISPRED"),
            (branch.in_transaction, " INTX"),
            (branch.aborted, " ABORT"),
        ];
        marks
            .iter()
            .filter(|(is_set, _)| *is_set)
            .fold(self.out.text("\t#"), |out, (_, mark)| out.text(mark));
        if branch.cycles > 0 {
            self.cycles += u64::from(branch.cycles);
            put!(self.out, " {} cycles [{}]", branch.cycles, self.cycles);
            instructions
                .into_iter()
                .for_each(|count| put!(self.out, " {:.2} IPC", f64::from(count) / f64::from(branch.cycles)));
        }
    }
}
