//! The fields that list a sample's last branches.

use ferf_abi::CpuMode;
use ferf_abi::branch::{Branch, Branches};
use ferf_samples::{Scene, ThreadSample};

use super::traced::step_at;
use super::{Fields, Printer};
use crate::shared::text::Text;

impl Printer<'_> {
    pub(super) fn branches(
        &mut self,
        out: &mut Vec<u8>,
        at: (&Scene, &ThreadSample),
        branches: Branches,
        fields: Fields,
    ) {
        // As in perf, only the first of these that is asked for is printed.
        let forms = [Fields::BRSTACK, Fields::BRSTACKSYM, Fields::BRSTACKOFF];
        let Some(form) = forms.into_iter().find(|&form| fields.has(form)) else { return };
        for branch in branches.iter() {
            out.text(if form == Fields::BRSTACKSYM { "" } else { " " });
            for address in [branch.from, branch.to] {
                if form == Fields::BRSTACK && !fields.has(Fields::DSO) {
                    out.text("0x").hex(address);
                } else {
                    self.end(out, at, address, form, fields);
                }
                out.text("/");
            }
            flags(out, &branch);
        }
    }

    fn end(
        &mut self,
        out: &mut Vec<u8>,
        (scene, hit): (&Scene, &ThreadSample),
        address: u64,
        form: Fields,
        fields: Fields,
    ) {
        let (locations, lookup) = (&mut self.locations, self.script.lookup);
        let mut step = step_at(address);
        let mut location = locations.find(scene, hit, step, lookup);
        if !location.is_mapped() {
            step.mode = scene.mode_of(hit.thread, address);
            location = locations.find(scene, hit, step, lookup);
        }
        if form == Fields::BRSTACKSYM {
            locations.write_bare(out, &location);
        } else if form == Fields::BRSTACK {
            out.text("0x").hex(address);
        } else {
            // The kernel's code goes by its address, and has no file that offsets would be into.
            let start =
                scene.processes.find(hit.thread.kernel, address).filter(|_| step.mode == CpuMode::Kernel);
            out.text("0x").hex(start.map_or(location.offset, |mapping| address - mapping.start));
        }
        if fields.has(Fields::DSO) {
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
