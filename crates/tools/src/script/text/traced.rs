//! The fields of branches and instructions, most of which only a hardware trace has.

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::auxtrace::{Motion, taken};
use ferf_abi::{Attr, CpuMode};
use ferf_samples::{Frame, Scene, ThreadSample};

use super::{Fields, Layout, Printer};
use crate::shared::text::{Text, hex_digits};

/// Whether an event has a sample for every branch, with its target.
pub(super) fn is_branch(attr: &Attr) -> bool {
    const BRANCHES: u64 = 4;
    (attr.pmu, attr.config, attr.sample_period) == (pmu::HARDWARE, BRANCHES, 1)
        && !attr.has(flag::FREQ)
        && attr.samples(field::ADDR)
}

pub(super) fn motion(scene: &Scene, hit: &ThreadSample) -> Motion {
    let metadata = scene.metadata;
    match metadata.decoded.contains(&hit.event) && metadata.events[hit.event].attr.pmu == pmu::HARDWARE {
        true => Motion::parse(metadata.events[hit.event].layout.raw(&hit.sample), metadata.endian),
        false => Motion::default(),
    }
}

pub(super) fn step_at(address: u64) -> Frame {
    Frame::at(CpuMode::of_address(address), address)
}

/// `insnlen` and `insn`.
#[inline]
pub(super) fn instruction(out: &mut Vec<u8>, scene: &Scene, hit: &ThreadSample, fields: Fields) {
    if !fields.has(Fields::INSN | Fields::INSNLEN) {
        return;
    }
    let mut code = [0; 15];
    let read = scene.read_code(hit.thread, hit.sample.ip, &mut code).unwrap_or(0);
    let len = match scene.metadata.arch() {
        "x86_64" => ferf_disassembly::transfers(64, &code[..read]).next().map_or(0, |(size, ..)| size.into()),
        "aarch64" if read >= 4 => 4,
        _ => 0,
    };
    if fields.has(Fields::INSNLEN) {
        out.text(" ilen: ").decimal(len, 0);
    }
    if fields.has(Fields::INSN) && len > 0 {
        out.text(" insn:");
        code[..len].iter().for_each(|&byte| _ = out.text(" ").text(&hex_digits(byte.into())[14..]));
    }
}

impl Printer<'_> {
    /// The rest of a branch's line.
    pub(super) fn branch(
        &mut self,
        out: &mut Vec<u8>,
        (scene, hit): (&Scene, &ThreadSample),
        layout: &Layout,
        target: bool,
    ) {
        let fields = layout.fields;
        if fields.has(Fields::CALLINDENT) {
            self.call_indent(out, scene, hit, fields);
        }
        if fields.has(Fields::IP) {
            self.code(out, scene, hit, layout);
        }
        if target {
            self.data_address(out.text(" => "), scene, hit, fields);
        }
        instruction(out, scene, hit, fields);
        out.text("\n");
    }

    /// The function that a branch enters or leaves, indented by the calls that are open.
    fn call_indent(&mut self, out: &mut Vec<u8>, scene: &Scene, hit: &ThreadSample, fields: Fields) {
        let (Motion { flags, depth }, lookup) = (motion(scene, hit), self.script.lookup);
        if fields.has(Fields::DSO) && !fields.has(Fields::IP | Fields::ADDR) {
            let source = self.locations.find(scene, hit, step_at(hit.sample.ip), lookup);
            let name = self.locations.object_name(&source);
            out.left(&name[..name.len() - 1], 1 + self.script.options.object_width).text(")\t");
        }
        let address = match () {
            _ if flags & (taken::CALL | taken::BEGIN) != 0 => hit.sample.addr,
            _ if flags & (taken::RETURN | taken::END) != 0 => hit.sample.ip,
            _ => 0,
        };
        let start = out.len();
        if address != 0 {
            let location = self.locations.find(scene, hit, step_at(address), lookup);
            out.spaces(4 * usize::from(depth));
            if location.is_named() {
                out.text(self.locations.symbol_name(&location))
            } else {
                out.wide_hex(address)
            };
        }
        // As in perf, the column's width changes seldom.
        let len = out.len() - start;
        if len > self.indent_width || (len > 0 && len + 52 < self.indent_width) {
            self.indent_width = (len + 4).next_multiple_of(32);
        }
        out.spaces(self.indent_width.saturating_sub(len));
    }
}
