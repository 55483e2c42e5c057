//! A line for each stack, as `stackcollapse-perf.pl` and `difffolded.pl` write them.

use std::io::{self, Write};

use super::Flame;
use crate::flame::analysis::{Function, Kind};
use crate::shared::text::{Text, shown};

/// A semicolon would start another frame.
fn field(function: &Function) -> String {
    let name = shown(&function.name).replace(';', ":");
    match function.kind {
        Kind::Command => name.replace(' ', "_"),
        Kind::Unnamed => format!("[{name}]"),
        _ => name,
    }
}

/// Each line ends with the stack's period, after that in the base if there is one.
pub fn write(out: &mut impl Write, flame: &Flame) -> io::Result<()> {
    let fields: Vec<String> = flame.graph.functions.iter().map(field).collect();
    // Where the path ends at each depth.
    let (mut path, mut ends, mut text) = (Vec::new(), vec![0], Vec::new());
    for (node, own) in flame.graph.nodes.iter().zip(flame.graph.own(0)) {
        ends.truncate(node.depth as usize + 1);
        path.truncate(ends[node.depth as usize]);
        path.text(if node.depth == 0 { "" } else { ";" }).text(&fields[node.function as usize]);
        ends.push(path.len());
        if own.now.samples + own.base.samples == 0 {
            continue;
        }
        text.text(&path);
        if flame.base.is_some() {
            text.text(" ").decimal(own.base.period, 0);
        }
        text.text(" ").decimal(own.now.period, 0).text("\n");
        if text.len() > 1 << 18 {
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)
}
