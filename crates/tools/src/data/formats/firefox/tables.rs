//! The stacks, functions and libraries that all threads share. Each table is an array for each of its columns.

use std::io::{self, BufWriter, Write};

use ferf_abi::span::{Span, State};
use ferf_profile::interner::Interner;
use ferf_profile::{Function, Naming};
use serde_json::{Value, json};

use super::{column, integer};

/// The profiler takes the grey one for whatever has none.
pub(super) const CATEGORIES: [(&str, &str); 7] = [
    ("Other", "grey"),
    ("User", "yellow"),
    ("Kernel", "orange"),
    ("Running", "green"),
    ("Runnable", "red"),
    ("Blocked", "blue"),
    ("Unknown", "purple"),
];
pub(super) const SUBCATEGORIES: [&str; 2] = ["Other", "Summed or estimated"];

pub(super) fn category_of(state: State) -> u32 {
    3 + state as u32
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Frame {
    function: u32,
    category: u32,
    is_inexact: bool,
    inlined: bool,
    line: Option<u32>,
}

#[derive(Default)]
pub(super) struct Tables {
    strings: Interner<String>,
    /// Each library has its name among the strings, its path and its build id. Each is also a resource.
    libraries: Interner<(u32, String, String)>,
    /// Each function has a name, a library and perhaps a source.
    functions: Interner<(u32, u32, Option<u32>)>,
    /// Each source is a file's name among the strings.
    sources: Interner<u32>,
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

fn optional(out: &mut BufWriter<&mut dyn Write>, value: Option<u32>) -> io::Result<()> {
    match value {
        Some(value) => integer(out, value),
        None => out.write_all(b"null"),
    }
}

impl Tables {
    /// The first strings are the names of markers: those of the states, and then this one.
    pub const WAKEUP: u32 = State::ALL.len() as u32;

    pub fn new() -> Tables {
        let mut tables = Tables::default();
        for name in State::ALL.map(State::name).into_iter().chain(["wakeup"]) {
            tables.string(name);
        }
        tables
    }

    pub fn string(&mut self, text: &str) -> u32 {
        self.strings.intern(text.to_owned())
    }

    /// Returns the same stack in the colour of a span's state, which the profiler takes from the innermost frame.
    pub fn in_state(&mut self, node: u32, span: &Span) -> u32 {
        let (caller, frame) = self.nodes.values[node as usize];
        let is_inexact = span.is_estimate || crate::data::formats::timeline::is_sum(span);
        let frame =
            Frame { category: category_of(span.state), is_inexact, ..self.frames.values[frame as usize] };
        self.nodes.intern((caller, self.frames.intern(frame)))
    }

    pub fn frame(&mut self, function: Function, [name, path, build_id]: [String; 3]) -> u32 {
        let library = self.libraries.intern((self.strings.intern(name), path, build_id));
        let (file, line) = function.line.unzip();
        let source = file.map(|file| self.sources.intern(self.strings.intern(file)));
        self.frames.intern(Frame {
            line,
            is_inexact: false,
            function: self.functions.intern((self.strings.intern(function.name), library, source)),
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
        column(out, "prefix", nodes.iter().map(Ok), |out, (caller, _)| optional(out, caller.checked_sub(1)))?;

        write!(out, "}},\"frameTable\":{{\"length\":{}", frames.len())?;
        integers(out, "func", frames, |frame| frame.function)?;
        integers(out, "category", frames, |frame| frame.category)?;
        integers(out, "inlineDepth", frames, |frame| frame.inlined.into())?;
        integers(out, "subcategory", frames, |frame| frame.is_inexact.into())?;
        column(out, "line", frames.iter().map(|frame| Ok(frame.line)), optional)?;
        constants(out, frames.len(), &[("address", "-1"), ("innerWindowID", "0")])?;
        constants(out, frames.len(), &["nativeSymbol", "column"].map(|name| (name, "null")))?;

        write!(out, "}},\"funcTable\":{{\"length\":{}", functions.len())?;
        integers(out, "name", functions, |&(name, ..)| name)?;
        integers(out, "resource", functions, |&(_, library, _)| library)?;
        column(out, "source", functions.iter().map(|&(.., source)| Ok(source)), optional)?;
        constants(out, functions.len(), &[("isJS", "false"), ("relevantForJS", "false")])?;
        constants(out, functions.len(), &["lineNumber", "columnNumber"].map(|name| (name, "null")))?;

        write!(out, "}},\"resourceTable\":{{\"length\":{}", libraries.len())?;
        integers(out, "name", libraries, |&(name, ..)| name)?;
        column(out, "lib", (0..libraries.len() as u32).map(Ok), integer)?;
        constants(out, libraries.len(), &[("type", "1"), ("host", "null")])?;

        out.write_all(b"},\"nativeSymbols\":{\"length\":0")?;
        constants(out, 0, &["libIndex", "address", "name", "functionSize"].map(|name| (name, "")))?;

        let sources = &self.sources.values;
        write!(out, "}},\"sources\":{{\"length\":{}", sources.len())?;
        integers(out, "filename", sources, |&name| name)?;
        constants(
            out,
            sources.len(),
            &[("id", "null"), ("startLine", "1"), ("startColumn", "1"), ("sourceMapURL", "null")],
        )?;
        out.write_all(b"}")?;
        column(out, "stringArray", strings.iter().map(Ok), |out, text| {
            Ok(serde_json::to_writer(out, text)?)
        })?;
        out.write_all(b"}")
    }
}
