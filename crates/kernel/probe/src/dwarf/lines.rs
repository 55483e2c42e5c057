//! Between source lines and addresses.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::search::is_file;
use super::{Code, Part, Site};

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    file: u32,
    line: u32,
    statement: bool,
    prologue_end: bool,
}

/// `Lines` holds a unit's line table, by address. Rows of one address keep their order.
pub(crate) struct Lines(Vec<Row>);

/// A `Stop` is the start of a statement, or of an inlined call.
pub(crate) struct Stop {
    pub site: Site,
    pub file: &'static str,
    pub line: u64,
    /// It is the first statement at the address, which may be another.
    first: Option<(&'static str, u64)>,
}

impl Stop {
    pub fn is_first(&self) -> bool {
        self.first.is_none_or(|first| first == (self.file, self.line))
    }

    /// Returns the other line of its file that starts at the same address.
    pub fn shared_with(&self) -> Option<u64> {
        self.first.filter(|&(file, line)| file == self.file && line != self.line).map(|(_, line)| line)
    }
}

impl Part {
    fn owner(&'static self) -> &'static Part {
        self.file.skeleton.unwrap_or(self)
    }

    /// Returns whole paths, by their number.
    pub(super) fn files(&'static self) -> &'static [String] {
        let Part { file: debug, unit, .. } = self.owner();
        self.files.get_or_init(|| {
            let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
                return Vec::new();
            };
            let path = |index: usize| {
                let file = header.file(index as u64)?;
                // Directory 0 is the compilation directory itself.
                let directory = file.directory(header).filter(|_| file.directory_index() != 0);
                let parts =
                    [directory, Some(file.path_name())].map(|part| debug.dwarf.attr_string(unit, part?).ok());
                let parts = [unit.comp_dir].into_iter().chain(parts).flatten();
                let path: PathBuf =
                    parts.map(|part| String::from_utf8_lossy(part.slice()).into_owned()).collect();
                Some(path.components().collect::<PathBuf>().to_string_lossy().into_owned())
            };
            (0..=header.file_names().len()).map(|index| path(index).unwrap_or_default()).collect()
        })
    }

    fn rows(&'static self) -> &'static [Row] {
        let read = || {
            let (mut all, mut dropped) = (Vec::new(), None);
            let Some(mut rows) = self.owner().unit.line_program.clone().map(|program| program.rows()) else {
                return Lines(all);
            };
            while let Ok(Some((_, row))) = rows.next_row() {
                if row.end_sequence() {
                    dropped = None;
                } else if !*dropped.get_or_insert(row.address() == 0) {
                    all.push(Row {
                        address: row.address(),
                        file: row.file_index() as u32,
                        line: row.line().map_or(0, |line| line.get() as u32),
                        statement: row.is_stmt(),
                        prologue_end: row.prologue_end(),
                    });
                }
            }
            all.sort_by_key(|row| row.address);
            Lines(all)
        };
        &self.lines.get_or_init(read).0
    }

    fn rows_from(&'static self, address: u64) -> &'static [Row] {
        &self.rows()[self.rows().partition_point(|row| row.address < address)..]
    }

    fn place_of(&'static self, row: &Row) -> (&'static str, u64) {
        (self.files().get(row.file as usize).map_or("", String::as_str), row.line.into())
    }

    /// Returns where the lines start that `wanted` accepts, in the order of perf's definitions. `seen_from` picks the
    /// function of each, from the nest at its address.
    pub(crate) fn stops(
        &'static self,
        wanted: impl Fn(&str, u64) -> bool,
        seen_from: impl Fn(&[Code], &str, u64) -> Option<Code>,
    ) -> Vec<Stop> {
        let rows =
            self.rows().iter().filter(|row| row.statement).map(|row| (row.address, self.place_of(row), true));
        let starts = self.code().iter().flat_map(|code| {
            let places = [code.entry.called(), code.entry.declared()].into_iter().flatten();
            places
                .filter(|&(file, line)| wanted(file, line))
                .filter_map(|place| Some((code.entry.start()?, place, false)))
        });
        let (mut stops, mut seen) = (Vec::new(), BTreeSet::new());
        for (address, (file, line), has_row) in
            rows.filter(|&(_, (file, line), _)| wanted(file, line)).chain(starts)
        {
            let nest = self.nest(address);
            let Some(site) = seen_from(&nest, file, line).map(|code| Site { address, code }) else {
                continue;
            };
            let stop = Stop { site, file, line, first: site.line() };
            if (has_row || stop.shared_with().is_none()) && seen.insert((address, line)) {
                stops.push(stop);
            }
        }
        stops
    }

    /// Returns the stops of a file's lines, each seen from the function that is written around it.
    pub(crate) fn stops_in(&'static self, file: &str, wanted: impl Fn(u64) -> bool) -> Vec<Stop> {
        self.stops(
            |path, line| wanted(line) && is_file(path, file),
            |nest, path, line| around(nest, path, line).or(nest.first().copied()),
        )
    }

    pub(crate) fn path_of(&'static self, file: &str) -> Option<&'static str> {
        self.files().iter().map(String::as_str).find(|path| is_file(path, file))
    }
}

/// Returns the function of a nest that starts nearest above a line.
fn around(nest: &[Code], file: &str, line: u64) -> Option<Code> {
    let start = |code: &Code| code.entry.declared().filter(|&(path, start)| path == file && start <= line);
    nest.iter()
        .filter_map(|code| Some((start(code)?.1, *code)))
        .max_by_key(|&(start, _)| start)
        .map(|(_, code)| code)
}

impl Code {
    /// Returns the stops of its own lines, which `wanted` is given as they are numbered in the file.
    pub fn stops(self, wanted: impl Fn(u64) -> bool) -> Vec<Stop> {
        let Some((file, first)) = self.entry.declared() else { return Vec::new() };
        let own = |nest: &[Code], path: &str, line| {
            let is_it = |code: Code| code.entry.declared() == Some((file, first));
            (nest.contains(&self) && around(nest, path, line).is_some_and(is_it)).then_some(self)
        };
        self.part().stops(|path, line| line >= first && wanted(line) && path == file, own)
    }

    /// Returns the second row of the function, which is where gcc has stored the parameters of unoptimized code.
    pub fn second_row(self) -> Option<u64> {
        let rows = self.part().rows_from(self.entry.start()?).iter().take(2);
        let mut rows = rows.filter(|row| self.entry.holds(row.address));
        rows.clone().find(|row| row.prologue_end).or_else(|| rows.next_back()).map(|row| row.address)
    }

    /// Only LLVM says this.
    pub fn prologue_end(self) -> Option<u64> {
        let rows = self.part().rows_from(self.entry.start()?).iter();
        rows.take_while(|row| self.entry.holds(row.address))
            .find(|row| row.prologue_end)
            .map(|row| row.address)
    }
}

impl Site {
    /// Returns the first statement at the address, or the function's own line at its entry.
    pub fn line(self) -> Option<(&'static str, u64)> {
        let part = self.code.part();
        if self.code.function.start() == Some(self.address) {
            return self.code.function.declared();
        }
        let before = part.rows().len() - part.rows_from(self.address.saturating_add(1)).len();
        let address = part.rows()[..before].last()?.address;
        let rows = part.rows_from(address).iter().take_while(|row| row.address == address);
        rows.clone().find(|row| row.statement).or_else(|| rows.last()).map(|row| part.place_of(row))
    }
}
