//! The fields of branches and instructions, most of which only a hardware trace has.

use ferf_abi::attr::pmu;
use ferf_abi::auxtrace::{BranchPayload, Synthetic, taken};
use ferf_abi::{CpuMode, Cursor};
use ferf_samples::{Frame, Resolver, ThreadSample};

use super::line::Line;
use super::{Fields, Printer};
use crate::shared::dump::auxtrace;
use crate::shared::text::{Text, hex_digits};

pub(super) fn motion(resolver: &Resolver, sample: &ThreadSample) -> BranchPayload {
    let metadata = resolver.metadata;
    match metadata.decoded.contains(&sample.event) && metadata.events[sample.event].attr.pmu == pmu::HARDWARE
    {
        true => {
            BranchPayload::parse(metadata.events[sample.event].layout.raw(&sample.fields), metadata.endian)
        }
        false => BranchPayload::default(),
    }
}

pub(super) fn step_at(address: u64) -> Frame {
    Frame::at(CpuMode::of_address(address), address)
}

/// Prints what a hardware trace's decoder has put into a sample of its own making.
pub(super) fn synthetic(out: &mut Vec<u8>, of: &Line) {
    let event = of.event();
    if let Some(kind) = Synthetic::of(&event.attr) {
        auxtrace::payload(
            out,
            kind,
            Cursor::new(event.layout.raw(&of.sample.fields), of.resolver.metadata.endian),
        );
    }
}

/// Prints `insnlen` and `insn`, as far as they are asked for.
pub(super) fn instruction(out: &mut Vec<u8>, &Line { resolver, sample, layout, .. }: &Line) {
    let fields = layout.fields;
    let mut code = [0; 15];
    let read = resolver.read_code(sample.thread, sample.fields.ip, &mut code).unwrap_or(0);
    let len = match resolver.metadata.arch() {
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
    /// Writes the function that a branch enters or leaves, indented by the calls that are open.
    pub(super) fn call_indent(&mut self, out: &mut Vec<u8>, &Line { resolver, sample, layout, .. }: &Line) {
        let fields = layout.fields;
        let (BranchPayload { flags, depth }, lookup) = (motion(resolver, sample), self.script.lookup);
        if fields.has(Fields::DSO) && !fields.has(Fields::IP | Fields::ADDR) {
            let source = self.locations.find(resolver, sample, step_at(sample.fields.ip), lookup);
            let name = self.locations.object_name(&source);
            out.left(&name[..name.len() - 1], 1 + self.script.options.object_width).text(")\t");
        }
        let address = match () {
            _ if flags & (taken::CALL | taken::BEGIN) != 0 => sample.fields.addr,
            _ if flags & (taken::RETURN | taken::END) != 0 => sample.fields.ip,
            _ => 0,
        };
        let start = out.len();
        if address != 0 {
            let location = self.locations.find(resolver, sample, step_at(address), lookup);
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
