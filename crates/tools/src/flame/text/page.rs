//! The page: its markup, style and script from `page/src`, and the graph as `page/src/profile.js` reads it.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Flame, colours, label};
use crate::flame::analysis::{Function, Graph, Kind};
use crate::shared::text::shown;

macro_rules! source {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../page/src/", $name))),+) };
}

/// Each comes after those that it imports. They become one module, so no two may declare the same name.
const MODULES: &str = source!(
    "dom.js",
    "words.js",
    "profile.js",
    "weights.js",
    "frames.js",
    "search.js",
    "layout.js",
    "paint.js",
    "details.js",
    "graph.js",
    "timeline.js",
    "table.js",
    "heading.js",
    "choices.js",
    "main.js"
);

/// Appends five bits a character, from the lowest. All but the last of a number are from `]` to `|`.
fn number(out: &mut Vec<u8>, mut value: u64) {
    while value >= 32 {
        out.push(b']' + (value % 32) as u8);
        value /= 32;
    }
    out.push(b'=' + value as u8);
}

/// Encodes, for each node, its function and how many callers of the node before it are not its own.
fn nodes(graph: &Graph) -> Vec<u8> {
    let (mut out, mut next) = (Vec::with_capacity(4 * graph.nodes.len()), 0);
    for node in &graph.nodes {
        number(&mut out, node.function.into());
        number(&mut out, (next - node.depth).into());
        next = node.depth + 1;
    }
    out
}

/// Encodes, for each cell, how far its node is from the last cell's, its track, slice, samples and period.
fn cells(graph: &Graph) -> Vec<u8> {
    let (mut out, mut last) = (Vec::with_capacity(12 * graph.cells.len()), 0);
    for cell in &graph.cells {
        let [step, track, slice] = [cell.node - last, cell.track, cell.slice].map(u64::from);
        for value in [step, track, slice, cell.weight.samples, cell.weight.period] {
            number(&mut out, value);
        }
        last = cell.node;
    }
    out
}

fn function(function: &Function) -> Value {
    let kind = match function.kind {
        Kind::Command => "command",
        Kind::User => "user",
        Kind::Kernel => "kernel",
        Kind::Unnamed => "unnamed",
        Kind::Cut => "cut",
    };
    json!([label(function), kind, colours::of_function(function), function.objects])
}

/// Returns JSON without `<`, so that no name can end its element.
fn description(flame: &Flame) -> String {
    let graph = &flame.graph;
    let list = |values: &mut dyn Iterator<Item = Value>| Value::Array(values.collect());
    let description = json!({
        "title": shown(&flame.title),
        "base": flame.base.as_ref().map(shown),
        "lost": flame.lost,
        "warnings": list(&mut flame.warnings.iter().map(|warning| warning.to_string().lines().map(|line| shown(line.trim())).collect())),
        "events": list(&mut flame.events.iter().map(|event| json!({ "name": shown(&event.name), "isTime": event.is_time }))),
        "slicing": { "length": graph.slicing.length, "width": graph.slicing.width, "lead": graph.slicing.lead },
        "tracks": list(&mut graph.tracks.iter().map(|track| {
            json!({ "base": track.base, "event": track.event, "command": track.command, "tid": track.tid })
        })),
        "objects": list(&mut graph.objects.iter().map(|object| shown(object).into())),
        "functions": list(&mut graph.functions.iter().map(function)),
        "changes": colours::changes(),
        "nodes": graph.nodes.len(),
        "cells": graph.cells.len(),
    });
    description.to_string().replace('<', "\\u003c")
}

pub fn write(out: &mut impl Write, flame: &Flame) -> io::Result<()> {
    let (description, (nodes, cells)) =
        rayon::join(|| description(flame), || (nodes(&flame.graph), cells(&flame.graph)));
    write!(out, "{}<style>\n{}</style>\n", source!("head.html"), source!("page.css"))?;
    out.write_all(source!("body.html").as_bytes())?;
    for (id, data) in [("description", description.as_bytes()), ("nodes", &nodes), ("cells", &cells)] {
        write!(out, "<script type=\"text/plain\" id=\"{id}\">")?;
        out.write_all(data)?;
        out.write_all(b"</script>\n")?;
    }
    let script: String = MODULES.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect();
    write!(out, "<script type=\"module\">\n{script}</script>\n")
}
