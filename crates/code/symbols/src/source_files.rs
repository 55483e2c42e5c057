//! Source files, and which of their lines a function's code is from.

use std::io::Read;
use std::path::{Path, PathBuf};

use ferf_elf::files::{self, under};

use crate::{Function, LineRange, Object, Symbolizer};

/// Finds and reads the file that was `compiled`.
///
/// With a `directory` it is looked for only there, less as many of its own directories as it takes. Otherwise it
/// is looked for under each of `roots`, and then where it was.
pub fn read_source<'a>(
    compiled: &Path,
    directory: Option<&Path>,
    roots: impl Iterator<Item = &'a Path>,
) -> Option<(PathBuf, String)> {
    // Debug information can name anything, and the files of `/proc` are endless or wait for input.
    const LARGEST: u64 = 256 << 20;
    let parts: Vec<_> = compiled.strip_prefix("/").unwrap_or(compiled).iter().collect();
    let places: Vec<PathBuf> = match directory {
        Some(root) => {
            (0..parts.len()).map(|cut| root.join(parts[cut..].iter().collect::<PathBuf>())).collect()
        }
        None => roots.map(|root| under(root, compiled)).chain([compiled.to_owned()]).collect(),
    };
    places.into_iter().find_map(|path| {
        let (file, mut bytes) = (files::open(&path).ok()?, Vec::new());
        let size = Some(file.metadata().ok()?.len()).filter(|&size| size <= LARGEST)?;
        file.take(size).read_to_end(&mut bytes).ok()?;
        Some((path, String::from_utf8_lossy(&bytes).into_owned()))
    })
}

impl Symbolizer {
    /// Returns the function's lines in order of address. The result is empty without debug information.
    pub fn line_ranges(&self, object: &Object, function: &Function) -> Vec<LineRange> {
        let size = function.bytes.len() as u64;
        let Some((code, _)) = object.jit_code(function.start) else {
            let lines = self.lines(object, function.start);
            let ranges = lines.map(|(lines, address)| lines.line_ranges(address, size)).unwrap_or_default();
            return if ranges.is_empty() { self.go_line_ranges(object, function.start) } else { ranges };
        };
        let ends = code.lines().skip(1).map(|next| next.offset).chain([size]);
        let line_range = |(line, end): (ferf_jit::Line, u64)| LineRange {
            distances: line.offset..end,
            file: line.file.into(),
            line: line.line,
        };
        code.lines().zip(ends).map(line_range).collect()
    }
}
