//! The usual picture, with callers below. In a browser, `page/src/svg.js` adds zoom and search.

use std::io::{self, Write};

use super::{Flame, colours, label};
use crate::flame::analysis::Weights;
use crate::shared::text::{put, shown};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW: usize = 16;
/// The width is in pixels. A narrower frame is left out.
const NARROWEST: f64 = 0.1;

/// Escapes text that has been through [`shown`] for XML.
fn escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

struct Frame {
    name: String,
    colour: u32,
    row: usize,
    /// It is the period of what is to its left.
    start: u64,
    weights: Weights,
}

/// Returns the frames that are wide enough, after one for all samples.
fn frames(flame: &Flame) -> Vec<Frame> {
    let (totals, all) = flame.graph.totals(0);
    let mut frames = vec![Frame { name: "all".into(), colour: 0xdad6d0, row: 0, start: 0, weights: all }];
    // By depth, where the next frame starts.
    let mut starts = vec![0u64];
    for (node, weights) in flame.graph.nodes.iter().zip(totals) {
        let (depth, function) = (node.depth as usize, &flame.graph.functions[node.function as usize]);
        let start = starts[depth];
        starts.truncate(depth);
        starts.extend([start.saturating_add(weights.now.period), start]);
        if share(weights.now.period, all.now.period) * WIDTH >= NARROWEST {
            let (name, colour) = (label(function), colours::of_function(function));
            frames.push(Frame { name, colour, row: depth + 1, start, weights });
        }
    }
    frames
}

/// An element of its own cuts off the name, at any zoom.
fn frame(out: &mut Vec<u8>, frame: &Frame, all: Weights, compared: bool, y: usize) {
    let Weights { now, base } = frame.weights;
    let (width, before) = (share(now.period, all.now.period), share(base.period, all.base.period));
    let (colour, change) = match compared {
        true => (colours::of_change(before, width), format!("; {:+.2}%", 100.0 * (width - before))),
        false => (frame.colour, String::new()),
    };
    let (x, name) = (100.0 * share(frame.start, all.now.period), escaped(&frame.name));
    put!(out, r#"<svg x="{x:.4}%" y="{y}" width="{:.4}%" height="{}">"#, 100.0 * width, ROW - 1);
    put!(out, "<title>{name} ({} samples, {:.2}%{change})</title>", now.samples, 100.0 * width);
    put!(out, r##"<rect width="100%" height="100%" rx="3" fill="#{colour:06x}"/>"##);
    let hidden = if width * WIDTH < 24.0 { r#" display="none""# } else { "" };
    put!(out, "<text x=\"3\" y=\"11.5\"{hidden}>{name}</text></svg>\n");
}

pub fn write(out: &mut impl Write, flame: &Flame) -> io::Result<()> {
    let frames = frames(flame);
    let (all, rows) = (frames[0].weights, frames.iter().map(|frame| frame.row + 1).max().unwrap_or(1));
    let event = flame.events.first().map_or(String::new(), |event| format!(" of {}", shown(&event.name)));
    let base = flame.base.as_ref().map_or(String::new(), |base| {
        format!(". Red has a larger share than in {}, and blue a smaller one", shown(base))
    });
    let warnings = flame.warnings.iter().filter_map(|warning| warning.what.lines().next());
    let notes: Vec<String> = std::iter::once(format!("{} samples{event}{base}", all.now.samples))
        .chain(warnings.map(|warning| format!("warning: {}", shown(warning))))
        .collect();
    let bottom = 36 + rows * ROW;
    let height = bottom + (notes.len() + 1) * ROW;
    let mut text = Vec::new();
    put!(
        &mut text,
        r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Verdana, sans-serif" font-size="11">
<rect width="100%" height="100%" fill="#fff"/>
<text x="50%" y="22" text-anchor="middle" font-size="16">{}</text>
<text id="search" x="{}" y="{}" text-anchor="end" cursor="pointer"/>
<svg id="frames" x="{MARGIN}" width="{}" cursor="pointer">
"##,
        escaped(&shown(&flame.title)),
        WIDTH - MARGIN,
        bottom + ROW,
        WIDTH - 2.0 * MARGIN,
    );
    for each in &frames {
        frame(&mut text, each, all, flame.base.is_some(), bottom - (each.row + 1) * ROW);
    }
    put!(&mut text, "</svg>\n");
    for (note, line) in notes.iter().zip(1..) {
        put!(&mut text, "<text x=\"{MARGIN}\" y=\"{}\">{}</text>\n", bottom + line * ROW, escaped(note));
    }
    put!(&mut text, "<script><![CDATA[\n{}]]></script>\n</svg>\n", include_str!("../page/src/svg.js"));
    out.write_all(&text)
}
