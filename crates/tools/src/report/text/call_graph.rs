//! The call graph under a row.

use ferf_profile::{Branch, FrameId, Histogram, Key, Measure, Row, Threshold, Weight};

use super::Style;
use crate::shared::colour;

use crate::shared::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// It draws a tree, with shares of all samples.
    Graph,
    /// It draws a tree, with shares of the parent.
    Fractal,
    /// It lists whole stacks, a frame a line.
    Flat,
    /// It lists whole stacks, a stack a line.
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Percent,
    Period,
    Count,
}

#[derive(Clone, Copy, Debug)]
pub struct CallGraph {
    pub shape: Shape,
    pub unit: Unit,
    /// It is the percentage under which branches are left out.
    pub threshold: f64,
    /// It is the most branches to show side by side.
    pub max: usize,
}

impl CallGraph {
    pub fn pruning(&self) -> Threshold {
        if self.shape == Shape::Fractal {
            Threshold::OfParent(self.threshold)
        } else {
            Threshold::OfTotal(self.threshold)
        }
    }

    fn share(&self, weight: Weight, parent: Weight, total: Weight) -> f64 {
        let whole = if self.shape == Shape::Fractal { parent } else { total };
        if whole.period == 0 { 0.0 } else { weight.period as f64 * 100.0 / whole.period as f64 }
    }

    /// Returns what a branch weighs, in this graph's unit.
    pub fn amount<'a>(
        &self,
        out: &'a mut Vec<u8>,
        weight: Weight,
        parent: Weight,
        total: Weight,
    ) -> &'a mut Vec<u8> {
        match self.unit {
            Unit::Percent => out.percent(self.share(weight, parent, total), 0),
            Unit::Period => out.decimal(weight.period, 0),
            Unit::Count => out.decimal(weight.samples, 0),
        }
    }

    /// Returns the share under which a row has no call graph at all.
    pub(super) fn min_row_share(&self) -> f64 {
        if self.shape == Shape::Fractal { 0.0 } else { self.threshold }
    }
}

struct Drawing<'a> {
    out: &'a mut Vec<u8>,
    histogram: &'a Histogram<'a>,
    graph: CallGraph,
    colour: bool,
    /// Each line starts with this: the margin, and a bar for each branch that goes on further down.
    margin: Vec<u8>,
}

pub(crate) fn write(out: &mut Vec<u8>, histogram: &Histogram, row: Row, style: &Style) {
    let Some((graph, tree)) =
        style.call_graph.and_then(|graph| Some((graph, histogram.call_tree(row, graph.pruning())?)))
    else {
        return;
    };
    let (start, total) = (out.len(), histogram.totals[0].period);
    let mut drawing = Drawing { out, histogram, graph, colour: style.colour, margin: vec![b' '; 12] };
    if matches!(graph.shape, Shape::Flat | Shape::Folded) {
        let stacks = tree.stacks(graph.pruning().least(total, 0));
        return stacks
            .iter()
            .take(graph.max)
            .for_each(|(frames, weight)| drawing.stack(frames, *weight, style));
    }
    let whole =
        Weight { period: histogram.amount(row, 0, Measure::Children), samples: tree.root.total().samples };
    let mut branches = &tree.root.branches;
    // A trunk that holds all of the row needs no percentage.
    if let [trunk] = &branches[..]
        && trunk.total().period == whole.period
    {
        // In a table that leads with the symbol, the first frame would only repeat it.
        let repeats = style.symbol_first
            && !histogram.query.walk.history
            && !histogram.query.tree_lines
            && histogram.value(row, Key::Symbol).names(histogram.labels.name(trunk.frames[0]));
        for (index, depth) in (usize::from(repeats)..trunk.frames.len()).take(graph.max).enumerate() {
            if index == 0 {
                drawing.out.text(&drawing.margin).text("|\n").text(&drawing.margin).text("---");
                drawing.margin.spaces(3);
            } else {
                drawing.out.text(&drawing.margin);
            }
            drawing.line(trunk, depth);
        }
        branches = &trunk.branches;
    }
    drawing.branches(branches, whole);
    if out.len() > start {
        out.text("\n");
    }
}

/// Writes a frame as a call graph names it.
pub fn frame_name<'a>(out: &'a mut Vec<u8>, histogram: &Histogram, frame: FrameId) -> &'a mut Vec<u8> {
    let labels = histogram.labels;
    match labels.name(frame) {
        Ok(name) => out.name(name),
        Err(address) => out.prefixed_hex(address),
    };
    let line = (histogram.query.tree_lines && labels.name(frame).is_ok()).then(|| labels.line(frame, false));
    if let Some(line) = line.filter(|line| !line.is_empty()) {
        out.text(" ").name(&line);
    }
    out.text(inlined_mark(labels.is_inlined(frame)))
}

impl Drawing<'_> {
    fn name(&mut self, frame: FrameId) -> &mut Vec<u8> {
        frame_name(self.out, self.histogram, frame)
    }

    fn line(&mut self, branch: &Branch, depth: usize) {
        self.name(branch.frames[depth])
            .text(branch.branch_stats.get(depth).map(super::note).unwrap_or_default())
            .text("\n");
    }

    fn amount(&mut self, weight: Weight, parent: Weight) -> &mut Vec<u8> {
        let (graph, total) = (self.graph, self.histogram.totals[0]);
        let colour = colour::of_share(graph.share(weight, parent, total))
            .filter(|_| self.colour && graph.unit == Unit::Percent);
        colour::paint(self.out, colour, |out| _ = graph.amount(out, weight, parent, total));
        self.out
    }

    fn stack(&mut self, frames: &[FrameId], weight: Weight, style: &Style) {
        let flat = self.graph.shape == Shape::Flat;
        self.out.spaces(if flat { 11 } else { 0 });
        self.amount(weight, weight);
        for (index, &frame) in frames.iter().enumerate() {
            match index {
                _ if flat => self.out.text("\n").spaces(16),
                0 => self.out.text(" "),
                _ => self.out.text(style.separator.as_deref().unwrap_or(";")),
            };
            self.name(frame);
        }
        self.out.text(if flat { "\n\n" } else { "\n" });
    }

    fn branches(&mut self, branches: &[Branch], parent: Weight) {
        const GAP: usize = 10;
        let (margin, shown) = (self.margin.len(), &branches[..branches.len().min(self.graph.max)]);
        let listed: Weight = shown.iter().map(Branch::total).sum();
        let rest = Weight {
            period: parent.period.saturating_sub(listed.period),
            samples: parent.samples.saturating_sub(listed.samples),
        };
        let shows_rest = self.graph.shape == Shape::Fractal && rest.period > 0 && listed.period > 0;
        for (index, branch) in shown.iter().enumerate() {
            let bar = if index + 1 < branches.len() || shows_rest { "|" } else { " " };
            self.out
                .text(&self.margin)
                .text("|")
                .spaces(GAP)
                .text("\n")
                .text(&self.margin)
                .text(bar)
                .text("--");
            self.amount(branch.total(), parent).text("--");
            self.margin.text(bar).spaces(GAP);
            for depth in 0..branch.frames.len() {
                self.out.text(if depth == 0 { &[][..] } else { &self.margin });
                self.line(branch, depth);
            }
            self.branches(&branch.branches, branch.below);
            self.margin.truncate(margin);
        }
        if shows_rest {
            self.out.text(&self.margin).text(" --");
            self.amount(rest, parent).text("--[...]\n");
        }
    }
}

pub(super) fn inlined_mark(inlined: bool) -> &'static str {
    if inlined { " (inlined)" } else { "" }
}
