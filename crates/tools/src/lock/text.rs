//! `lock report`, `lock contention` and `lock info`.

use ferf_profile::traced::{Caller, Callers, Tasks};

use super::analysis::{Grouping, Measure, Row, Waits};
use super::types;
use crate::shared::text::{Text, put, shown};

pub struct View<'a> {
    pub rows: &'a [&'a Row],
    pub columns: &'a [Measure],
    pub grouping: Grouping,
    /// It is true if the rows are the locks' owners.
    pub owners: bool,
    pub header: bool,
    pub tasks: &'a Tasks,
    pub callers: &'a Callers,
}

pub fn title_and_width(measure: Measure) -> (&'static str, usize) {
    match measure {
        Measure::Acquired => ("acquired", 10),
        Measure::Contended => ("contended", 10),
        Measure::Mean => ("avg wait", 12),
        Measure::Total => ("total wait", 12),
        Measure::Longest => ("max wait", 12),
        Measure::Shortest => ("min wait", 12),
    }
}

pub fn duration(ns: u64) -> String {
    // In single precision, so that a half rounds as in perf.
    let units = [(3600e9, "h "), (60e9, "m "), (1e9, "s "), (1e6, "ms"), (1e3, "us")];
    let unit = units.into_iter().find(|&(size, _)| ns as f32 >= size);
    unit.map_or_else(|| format!("{ns} ns"), |(size, name)| format!("{:.2} {name}", ns as f32 / size))
}

pub fn titles(out: &mut Vec<u8>, columns: &[Measure]) {
    for (title, width) in columns.iter().copied().map(title_and_width) {
        out.right(title, width).text(" ");
    }
}

pub fn cells(out: &mut Vec<u8>, columns: &[Measure], waits: &Waits) {
    for &measure in columns {
        let (value, counts) = (waits.get(measure), matches!(measure, Measure::Acquired | Measure::Contended));
        out.right(if counts { value.to_string() } else { duration(value) }, title_and_width(measure).1)
            .text(" ");
    }
}

/// Returns a name in a form that cannot make more cells.
pub fn escaped(name: &str, separator: &str) -> String {
    let escape: String = separator.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    name.replace(separator, &escape)
}

fn place(caller: &Caller) -> Option<String> {
    let (name, offset) = caller.function.as_ref()?;
    Some(if *offset == 0 { shown(name) } else { format!("{}+{offset:#x}", shown(name)) })
}

impl View<'_> {
    fn caller(&self, row: &Row) -> String {
        let Some(caller) = row.caller.map(|caller| &self.callers[caller]) else {
            return "Unknown".to_owned();
        };
        place(caller).unwrap_or_else(|| format!("{:#x}", caller.address))
    }

    fn tid(&self, row: &Row) -> i32 {
        row.task.map_or(-1, |task| self.tasks[task].tid)
    }

    fn command(&self, row: &Row) -> String {
        let Some(task) = row.task.map(|task| &self.tasks[task]) else { return shown(&row.name) };
        if task.name.is_empty() { format!(":{}", task.tid) } else { shown(&task.name) }
    }

    pub fn report(&self, out: &mut Vec<u8>) {
        if self.header {
            titles(out.right("Name ", 21), self.columns);
            out.text("\n\n");
        }
        for row in self.rows {
            let name = if self.grouping == Grouping::Task { self.command(row) } else { shown(&row.name) };
            let name =
                if name.len() < 20 { name } else { format!("{}...", &name[..name.floor_char_boundary(16)]) };
            cells(out.right(name, 20).text(" "), self.columns, &row.waits);
            out.text("\n");
        }
    }

    fn frames(&self, row: &Row) -> impl Iterator<Item = (u64, String)> {
        let frames = row.stack.iter().map(|&frame| &self.callers[frame]);
        frames.map(|frame| (frame.address, place(frame).unwrap_or_default()))
    }

    fn task_title(&self) -> &'static str {
        if self.owners { "owner" } else { "comm" }
    }

    /// With `stacks`, each caller's row is followed by its frames.
    pub fn contention(&self, out: &mut Vec<u8>, stacks: bool) {
        if self.header {
            titles(out, self.columns);
            match self.grouping {
                Grouping::Task => put!(out, "         pid   {}\n\n", self.task_title()),
                Grouping::Stack => put!(out, "        type   caller\n\n"),
                Grouping::Lock | Grouping::Name => put!(out, "           address   symbol\n\n"),
                Grouping::Cgroup => put!(out, "  cgroup\n\n"),
            }
        }
        for row in self.rows {
            cells(out, self.columns, &row.waits);
            match self.grouping {
                Grouping::Task => put!(out, "  {:10}   {}\n", self.tid(row), self.command(row)),
                Grouping::Stack => {
                    put!(out, "  {:>10}   {}\n", types::with_access(row.flags), self.caller(row))
                }
                Grouping::Lock | Grouping::Name => {
                    put!(out, "  {:016x}   {} ({})\n", row.lock, shown(&row.name), types::name(row.flags))
                }
                Grouping::Cgroup => put!(out, "  {}\n", shown(&row.name)),
            }
            for (address, place) in self.frames(row).filter(|_| stacks) {
                put!(out, "\t\t\t{address:#x}  {place}\n");
            }
        }
    }

    /// Writes what [`View::contention`] does, with `separator` between the cells and with times in nanoseconds.
    pub fn separated(&self, out: &mut Vec<u8>, separator: &str, stacks: bool) {
        let (between, stacks) = (format!("{separator} "), stacks && self.grouping == Grouping::Stack);
        if self.header {
            let mut titles: Vec<_> = self.columns.iter().map(|&measure| title_and_width(measure).0).collect();
            match self.grouping {
                Grouping::Task => titles.extend(["pid", self.task_title()]),
                Grouping::Stack => titles.extend(["type", "caller"]),
                Grouping::Lock | Grouping::Name => titles.extend(["address", "symbol", "type"]),
                Grouping::Cgroup => titles.push("cgroup"),
            }
            titles.extend(stacks.then_some("stacktrace"));
            put!(out, "# output: {}\n", titles.join(&between));
        }
        let safe = |name: String| escaped(&name, separator);
        for row in self.rows {
            let mut cells: Vec<_> =
                self.columns.iter().map(|&measure| row.waits.get(measure).to_string()).collect();
            match self.grouping {
                Grouping::Task => cells.extend([self.tid(row).to_string(), safe(self.command(row))]),
                Grouping::Stack => cells.extend([types::with_access(row.flags), safe(self.caller(row))]),
                Grouping::Lock | Grouping::Name => {
                    cells.extend([format!("{:x}", row.lock), safe(shown(&row.name)), types::name(row.flags)])
                }
                Grouping::Cgroup => cells.push(safe(shown(&row.name))),
            }
            if stacks {
                let frames = self.frames(row).map(|(address, place)| format!("{address:#x} {}", safe(place)));
                cells.push(frames.collect::<Vec<_>>().join(": "));
            }
            put!(out, "{}\n", cells.join(&between));
        }
    }

    pub fn info(&self, out: &mut Vec<u8>) {
        let threads = self.grouping == Grouping::Task;
        out.text(if threads { " Thread ID: comm\n" } else { "Address of instance: name of class\n" });
        for row in self.rows {
            match threads {
                true => put!(out, "{:10}: {}\n", self.tid(row), self.command(row)),
                false => put!(out, " {:#x}: {}\n", row.lock, shown(&row.name)),
            }
        }
    }
}
