//! The page: its markup, style and script from `page/src`, and the graph as `page/src/profile.js` reads it.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Flame, colours, label, spans};
use crate::flame::analysis::{Cell, Function, Kind, Lines, Node, Tree};
use crate::flame::excerpts::Excerpt;
use crate::shared::text::shown;

macro_rules! source {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../page/src/", $name))),+) };
}

/// Each comes after those that it imports. They become one module, so no two may declare the same name.
const MODULES: &str = source!(
    "dom.js",
    "words.js",
    "profile.js",
    "spans.js",
    "clipping.js",
    "weights.js",
    "frames.js",
    "inverted.js",
    "patterns.js",
    "search.js",
    "layout.js",
    "reveal.js",
    "paint.js",
    "details.js",
    "graph.js",
    "range.js",
    "ticks.js",
    "bands.js",
    "timeline.js",
    "table.js",
    "calls.js",
    "listing.js",
    "panel.js",
    "state.js",
    "waits.js",
    "waitpanel.js",
    "lanepaint.js",
    "lanes.js",
    "legend.js",
    "threads.js",
    "choices.js",
    "heading.js",
    "address.js",
    "keys.js",
    "main.js"
);

/// Appends five bits a character, from the lowest. All but the last of a number are from `]` to `|`.
pub(super) fn number(out: &mut Vec<u8>, mut value: u64) {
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
        Kind::NoStack => "stackless",
        Kind::State(_) => "state",
    };
    json!([label(function), kind, colours::of_function(function), function.objects])
}

/// Returns JSON without `<`, so that no name can end its element.
fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

fn counts(tree: &Tree) -> Value {
    json!({ "nodes": tree.nodes.len(), "cells": tree.cells.len() })
}

/// Returns a line of source with its tabs, which [`shown`] would spell out. Minified code can be one endless line.
fn source_line(text: &str) -> String {
    const LONGEST: usize = 300;
    let end = text.char_indices().nth(LONGEST).map_or(text.len(), |(at, _)| at);
    let kept = text[..end].split('\t').map(shown).collect::<Vec<_>>().join("\t");
    if end < text.len() { kept + "…" } else { kept }
}

/// Returns what `page/src/listing.js` reads.
fn sources(lines: &Lines, excerpts: &[Excerpt]) -> String {
    let file = |(name, excerpt): (_, &Excerpt)| {
        let text = excerpt.lines.iter().map(|(number, text)| (number.to_string(), source_line(text).into()));
        json!({ "name": shown(name), "lines": Value::Object(text.collect()), "flaw": excerpt.flaw })
    };
    // A filter can leave a file without samples, and then not even its name is given away.
    let files = lines.files.iter().zip(excerpts).map(|(name, excerpt)| match excerpt.flaw {
        None if excerpt.lines.is_empty() => Value::Null,
        _ => file((name, excerpt)),
    });
    embedded(&json!({
        "files": Value::from_iter(files),
        "sites": Value::from_iter(lines.sites.iter().map(|site| json!([site.function, site.line]))),
        "whole": counts(&lines.whole),
        "folded": lines.folded.as_ref().map(counts),
    }))
}

fn description(flame: &Flame, spans: &Value) -> String {
    let graph = &flame.graph;
    let list = |values: &mut dyn Iterator<Item = Value>| Value::Array(values.collect());
    let description = json!({
        "title": shown(&flame.title),
        "base": flame.base.as_ref().map(shown),
        "baseLength": graph.base_length,
        "isPart": flame.is_part,
        "lost": flame.lost,
        "warnings": list(&mut flame.warnings.iter().map(|warning| warning.to_string().lines().map(|line| shown(line.trim())).collect())),
        "events": list(&mut flame.events.iter().map(|event| json!({ "name": shown(&event.name), "isTime": event.is_time, "hasSpans": event.has_spans }))),
        "slicing": { "length": graph.slicing.length, "width": graph.slicing.width, "lead": graph.slicing.lead },
        "tracks": list(&mut graph.tracks.iter().map(|track| {
            json!({ "base": track.base, "event": track.event, "command": track.command, "tid": track.tid })
        })),
        "objects": list(&mut graph.objects.iter().map(|object| shown(object).into())),
        "functions": list(&mut graph.functions.iter().map(function)),
        "changes": colours::changes(),
        "nodes": graph.nodes.len(),
        "cells": graph.cells.len(),
        "folded": graph.folded.as_ref().map(counts),
        "spans": spans,
        "hasSource": graph.lines.is_some(),
    });
    embedded(&description)
}

pub fn write(out: &mut impl Write, flame: &Flame) -> io::Result<()> {
    let graph = &flame.graph;
    let trees = || {
        let lines = graph.lines.as_ref();
        let others = [
            ("folded-", graph.folded.as_ref()),
            ("lines-", lines.map(|lines| &lines.whole)),
            ("folded-lines-", lines.and_then(|lines| lines.folded.as_ref())),
        ];
        let others =
            others.into_iter().filter_map(|(prefix, tree)| Some((prefix, &tree?.nodes, &tree?.cells)));
        let encoded = [("", &graph.nodes, &graph.cells)].into_iter().chain(others).flat_map(|tree| {
            [(format!("{}nodes", tree.0), nodes(tree.1)), (format!("{}cells", tree.0), cells(tree.2))]
        });
        let sources = lines.map(|lines| ("sources".to_owned(), sources(lines, &flame.excerpts).into_bytes()));
        Vec::from_iter(encoded.chain(sources))
    };
    let rest = || {
        let (about_spans, spans) = spans::encode(graph);
        [
            ("description".to_owned(), description(flame, &about_spans).into_bytes()),
            ("spans".to_owned(), spans),
        ]
    };
    let (rest, trees) = rayon::join(rest, trees);
    write!(out, "{}<style>\n{}</style>\n", source!("head.html"), source!("page.css"))?;
    out.write_all(source!("body.html").as_bytes())?;
    for (id, data) in rest.into_iter().chain(trees) {
        write!(out, "<script type=\"text/plain\" id=\"{id}\">")?;
        out.write_all(&data)?;
        out.write_all(b"</script>\n")?;
    }
    let script: String = MODULES.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect();
    write!(out, "<script type=\"module\">\n{script}</script>\n")
}
