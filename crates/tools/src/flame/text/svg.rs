//! The usual picture, with callers below. In a browser, `page/src/svg.js` adds zoom and search.

use std::io::{self, Write};

use ferf_profile::Weight;

use super::{Flame, colours, duration, label};
use crate::flame::analysis::Weights;
use crate::shared::text::{put, shown, xml_escaped};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW: usize = 16;
/// These are the width of a character of the frames' font, and the room that a name leaves free, in pixels.
const CHARACTER: f64 = 6.7;
const PADDING: f64 = 7.0;
/// The width is in pixels. A narrower frame is left out.
const NARROWEST: f64 = 0.1;

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

fn amount(flame: &Flame, weight: Weight) -> String {
    match flame.events.first().is_some_and(|event| event.has_spans) {
        true => duration(weight.period),
        false => format!("{} samples", weight.samples),
    }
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

/// Returns as much of a name as fits a frame that is `width` pixels wide. `page/src/svg.js` does the same after a zoom.
fn fitted(name: &str, width: f64) -> String {
    let room = ((width - PADDING) / CHARACTER) as usize;
    match room {
        _ if name.chars().count() <= room => name.to_owned(),
        ..3 => String::new(),
        _ => name.chars().take(room - 1).chain(['…']).collect(),
    }
}

/// An element of its own cuts off a name whose characters are wider than usual.
fn frame(out: &mut Vec<u8>, frame: &Frame, all: Weights, flame: &Flame, y: usize) {
    let Weights { now, base } = frame.weights;
    let (width, before) = (share(now.period, all.now.period), share(base.period, all.base.period));
    let (colour, change) = match flame.base.is_some() {
        true => (colours::of_change(before, width), format!("; {:+.2}%", 100.0 * (width - before))),
        false => (frame.colour, String::new()),
    };
    let (x, name) = (100.0 * share(frame.start, all.now.period), xml_escaped(&frame.name));
    put!(out, r#"<svg x="{x:.4}%" y="{y}" width="{:.4}%" height="{}">"#, 100.0 * width, ROW - 1);
    put!(out, "<title>{name} ({}, {:.2}%{change})</title>", amount(flame, now), 100.0 * width);
    put!(out, r##"<rect width="100%" height="100%" rx="3" fill="#{colour:06x}" stroke="#fff"/>"##);
    let fitted = xml_escaped(&fitted(&frame.name, width * (WIDTH - 2.0 * MARGIN)));
    put!(out, "<text x=\"3\" y=\"11.5\">{fitted}</text></svg>\n");
}

pub fn write(out: &mut impl Write, flame: &Flame) -> io::Result<()> {
    let frames = frames(flame);
    let (all, rows) = (frames[0].weights, frames.iter().map(|frame| frame.row + 1).max().unwrap_or(1));
    let event = flame.events.first().map_or(String::new(), |event| format!(" of {}", shown(&event.name)));
    let base = flame.base.as_ref().map_or(String::new(), |base| {
        format!(". Red has a larger share than in {}, and blue a smaller one", shown(base))
    });
    let warnings = flame.warnings.iter().filter_map(|warning| warning.what.lines().next());
    let notes: Vec<String> = std::iter::once(format!("{}{event}{base}", amount(flame, all.now)))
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
<svg id="frames" x="{MARGIN}" width="{}" cursor="pointer" font-family="monospace">
"##,
        xml_escaped(&shown(&flame.title)),
        WIDTH - MARGIN,
        bottom + ROW,
        WIDTH - 2.0 * MARGIN,
    );
    for each in &frames {
        frame(&mut text, each, all, flame, bottom - (each.row + 1) * ROW);
    }
    put!(&mut text, "</svg>\n");
    for (note, line) in notes.iter().zip(1..) {
        put!(&mut text, "<text x=\"{MARGIN}\" y=\"{}\">{}</text>\n", bottom + line * ROW, xml_escaped(note));
    }
    let modules = concat!(include_str!("../page/src/patterns.js"), include_str!("../page/src/svg.js"));
    let lines = modules.split_inclusive('\n').filter(|line| !line.starts_with("import "));
    let script: String = lines.map(|line| line.strip_prefix("export ").unwrap_or(line)).collect();
    put!(&mut text, "<script><![CDATA[\n{script}]]></script>\n</svg>\n");
    out.write_all(&text)
}
