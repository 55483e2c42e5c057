//! The fields that list a sample's last branches.

use ferf_abi::CpuMode;
use ferf_abi::branch::Branch;

use super::line::Line;
use super::traced::step_at;
use super::{Fields, Printer};
use crate::shared::text::Text;

/// A `Form` says how the ends of a branch are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Address,
    Symbol,
    Offset,
}

impl Printer<'_> {
    pub(super) fn branches(&mut self, out: &mut Vec<u8>, of: &Line, form: Form) {
        for branch in of.details().branches.iter() {
            out.text(if form == Form::Symbol { "" } else { " " });
            for address in [branch.from, branch.to] {
                if form == Form::Address && !of.layout.fields.has(Fields::DSO) {
                    out.text("0x").hex(address);
                } else {
                    self.end(out, of, address, form);
                }
                out.text("/");
            }
            flags(out, &branch);
        }
    }

    fn end(
        &mut self,
        out: &mut Vec<u8>,
        &Line { resolver, sample, layout, .. }: &Line,
        address: u64,
        form: Form,
    ) {
        let (locations, lookup) = (&mut self.locations, self.script.lookup);
        let mut step = step_at(address);
        let mut location = locations.find(resolver, sample, step, lookup);
        if !location.is_mapped() {
            step.mode = resolver.mode_of(sample.thread, address);
            location = locations.find(resolver, sample, step, lookup);
        }
        if form == Form::Symbol {
            locations.write_bare(out, &location);
        } else if form == Form::Address {
            out.text("0x").hex(address);
        } else {
            // The kernel's code goes by its address, and has no file that offsets would be into.
            let start = resolver
                .processes
                .find(sample.thread.kernel, address)
                .filter(|_| step.mode == CpuMode::Kernel);
            out.text("0x").hex(start.map_or(location.offset, |mapping| address - mapping.start));
        }
        if layout.fields.has(Fields::DSO) {
            out.text(" ").text(locations.object_name(&location));
        }
    }
}

fn flags(out: &mut Vec<u8>, branch: &Branch) {
    let mark = |set, letter| if set { letter } else { b'-' };
    let prediction = if branch.mispredicted { b'M' } else { mark(branch.predicted, b'P') };
    out.text([prediction]).text(if branch.not_taken { "N/" } else { "/" });
    out.text([mark(branch.in_transaction, b'X'), b'/', mark(branch.aborted, b'A'), b'/']);
    out.decimal(branch.cycles, 0).text("/").text(branch.kind_name()).text("/");
    out.text(if branch.speculation == 0 { "-" } else { branch.speculation_name() }).text(" ");
}
