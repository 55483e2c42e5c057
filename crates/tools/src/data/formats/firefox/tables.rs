//! The stacks, functions and libraries that all threads share. Each table is an array for each of its columns.

use std::io::{self, BufWriter, Write};

use ferf_profile::interner::Interner;
use ferf_profile::{Function, Naming};
use serde_json::{Value, json};

use super::{column, integer};

/// The profiler takes the grey one for whatever has none.
pub(super) const CATEGORIES: [(&str, &str); 3] =
    [("Other", "grey"), ("User", "yellow"), ("Kernel", "orange")];

#[derive(PartialEq, Eq, Hash)]
struct Frame {
    function: u32,
    category: u32,
    inlined: bool,
}

#[derive(Default)]
pub(super) struct Tables {
    strings: Interner<String>,
    /// Each library has its name among the strings, its path and its build id. Each is also a resource.
    libraries: Interner<(u32, String, String)>,
    /// Each function has a name and a library.
    functions: Interner<(u32, u32)>,
    frames: Interner<Frame>,
    /// Each is one more than its caller's node or else 0, and a frame.
    nodes: Interner<(u32, u32)>,
}

/// Adds columns that have one value throughout.
fn constants(out: &mut BufWriter<&mut dyn Write>, length: usize, columns: &[(&str, &str)]) -> io::Result<()> {
    columns.iter().try_for_each(|&(name, value)| {
        column(out, name, (0..length).map(Ok), |out, _| out.write_all(value.as_bytes()))
    })
}

fn integers<T>(
    out: &mut BufWriter<&mut dyn Write>,
    name: &str,
    rows: &[T],
    of: fn(&T) -> u32,
) -> io::Result<()> {
    column(out, name, rows.iter().map(of).map(Ok), integer)
}

impl Tables {
    pub fn frame(&mut self, function: Function, [name, path, build_id]: [String; 3]) -> u32 {
        let library = self.libraries.intern((self.strings.intern(name), path, build_id));
        self.frames.intern(Frame {
            function: self.functions.intern((self.strings.intern(function.name), library)),
            category: if function.naming == Naming::Cut { 0 } else { 1 + u32::from(function.is_of_kernel) },
            inlined: function.naming == Naming::Inlined,
        })
    }

    pub fn node(&mut self, caller: Option<u32>, frame: u32) -> u32 {
        self.nodes.intern((caller.map_or(0, |caller| caller + 1), frame))
    }

    /// Adds the members `libs` and `shared`.
    pub fn write(&self, out: &mut BufWriter<&mut dyn Write>) -> io::Result<()> {
        let (strings, libraries, functions) =
            (&self.strings.values, &self.libraries.values, &self.functions.values);
        let (frames, nodes) = (&self.frames.values, &self.nodes.values);
        column(out, "libs", libraries.iter().map(Ok), |out, (name, path, build_id)| {
            let name = &strings[*name as usize];
            let library: Value = json!({
                "name": name, "path": path, "debugName": name, "debugPath": path, "arch": "", "breakpadId": "", "codeId": build_id,
            });
            write!(out, "{library}")
        })?;

        write!(out, ",\"shared\":{{\"stackTable\":{{\"length\":{}", nodes.len())?;
        integers(out, "frame", nodes, |&(_, frame)| frame)?;
        column(out, "prefix", nodes.iter().map(Ok), |out, (caller, _)| match caller.checked_sub(1) {
            Some(caller) => integer(out, caller),
            None => out.write_all(b"null"),
        })?;

        write!(out, "}},\"frameTable\":{{\"length\":{}", frames.len())?;
        integers(out, "func", frames, |frame| frame.function)?;
        integers(out, "category", frames, |frame| frame.category)?;
        integers(out, "inlineDepth", frames, |frame| frame.inlined.into())?;
        constants(out, frames.len(), &[("address", "-1"), ("subcategory", "0"), ("innerWindowID", "0")])?;
        constants(out, frames.len(), &["nativeSymbol", "line", "column"].map(|name| (name, "null")))?;

        write!(out, "}},\"funcTable\":{{\"length\":{}", functions.len())?;
        integers(out, "name", functions, |&(name, _)| name)?;
        integers(out, "resource", functions, |&(_, library)| library)?;
        constants(out, functions.len(), &[("isJS", "false"), ("relevantForJS", "false")])?;
        constants(
            out,
            functions.len(),
            &["source", "lineNumber", "columnNumber"].map(|name| (name, "null")),
        )?;

        write!(out, "}},\"resourceTable\":{{\"length\":{}", libraries.len())?;
        integers(out, "name", libraries, |&(name, ..)| name)?;
        column(out, "lib", (0..libraries.len() as u32).map(Ok), integer)?;
        constants(out, libraries.len(), &[("type", "1"), ("host", "null")])?;

        for (table, columns) in [
            ("nativeSymbols", &["libIndex", "address", "name", "functionSize"][..]),
            ("sources", &["id", "filename", "startLine", "startColumn", "sourceMapURL"]),
        ] {
            write!(out, "}},\"{table}\":{{\"length\":0")?;
            columns.iter().try_for_each(|name| write!(out, ",\"{name}\":[]"))?;
        }
        out.write_all(b"}")?;
        column(out, "stringArray", strings.iter().map(Ok), |out, text| {
            Ok(serde_json::to_writer(out, text)?)
        })?;
        out.write_all(b"}")
    }
}
