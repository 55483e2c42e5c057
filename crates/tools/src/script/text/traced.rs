//! The fields of branches and instructions, most of which only a hardware trace has.

use ferf_abi::attr::pmu;
use ferf_abi::auxtrace::{BranchPayload, Synthetic, taken};
use ferf_abi::{CpuMode, Cursor};
use ferf_samples::{Frame, Resolver, ThreadSample};

use super::line::Line;
use super::{Fields, Printer};
use crate::shared::dump::auxtrace;
use crate::shared::text::Text;

pub fn motion(resolver: &Resolver, sample: &ThreadSample) -> BranchPayload {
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

impl Printer<'_> {
    /// Returns whether a sample is of one of the functions to graph, or of what that calls.
    pub(super) fn is_in_graph(&mut self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        let (BranchPayload { flags, depth }, tid) = (motion(resolver, sample), sample.fields.who.tid);
        match self.graph_depths.get(&tid) {
            Some(&entered) if depth > entered || flags & (taken::CALL | taken::RETURN) == 0 => return true,
            Some(&entered) => {
                self.graph_depths.remove(&tid);
                if depth == entered && flags & taken::RETURN != 0 {
                    return true;
                }
            }
            None => {}
        }
        let target = self.locations.find(resolver, sample, step_at(sample.fields.addr), self.script.lookup);
        let is_listed = self
            .script
            .options
            .graph_functions
            .iter()
            .any(|name| name == self.locations.symbol_name(&target));
        let enters = is_listed && flags & taken::CALL != 0;
        self.graph_depths.extend(enters.then_some((tid, depth)));
        enters
    }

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
