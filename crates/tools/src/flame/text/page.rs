//! The page: its markup, style and script from `page/src`, and the graph as `page/src/profile.js` reads it.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Flame, colours, label};
use crate::flame::analysis::{Cell, Function, Kind, Node};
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
fn nodes(nodes: &[Node]) -> Vec<u8> {
    let (mut out, mut next) = (Vec::with_capacity(4 * nodes.len()), 0);
    for node in nodes {
        number(&mut out, node.function.into());
        number(&mut out, (next - node.depth).into());
        next = node.depth + 1;
    }
    out
}

/// Encodes, for each cell, how far its node is from the last cell's, its track, slice, samples and period.
fn cells(cells: &[Cell]) -> Vec<u8> {
    let (mut out, mut last) = (Vec::with_capacity(12 * cells.len()), 0);
    for cell in cells {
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
        Kind::User | Kind::Runtime => "user",
        Kind::Kernel => "kernel",
        Kind::Unnamed | Kind::Stripped => "unnamed",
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
        "folded": graph.folded.as_ref().map(|tree| json!({ "nodes": tree.nodes.len(), "cells": tree.cells.len() })),
    });
    description.to_string().replace('<', "\\u003c")
}

pub fn write(out: &mut impl Write, flame: &Flame) -> io::Result<()> {
    let graph = &flame.graph;
    let trees = || {
        let folded = graph
            .folded
            .iter()
            .flat_map(|tree| [("folded-nodes", nodes(&tree.nodes)), ("folded-cells", cells(&tree.cells))]);
        Vec::from_iter(
            [("nodes", nodes(&graph.nodes)), ("cells", cells(&graph.cells))].into_iter().chain(folded),
        )
    };
    let (description, trees) = rayon::join(|| description(flame), trees);
    write!(out, "{}<style>\n{}</style>\n", source!("head.html"), source!("page.css"))?;
    out.write_all(source!("body.html").as_bytes())?;
    for (id, data) in [("description", description.into_bytes())].into_iter().chain(trees) {
        write!(out, "<script type=\"text/plain\" id=\"{id}\">")?;
        out.write_all(&data)?;
        out.write_all(b"</script>\n")?;
    }
    let script: String = MODULES.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect();
    write!(out, "<script type=\"module\">\n{script}</script>\n")
}
