//! `lock report`, `lock contention` and `lock info`.

use ferf_profile::traced::{Caller, Callers, Tasks};

use super::analysis::{Measure, Row};
use crate::shared::text::{Text, put, shown};

pub struct View<'a> {
    pub rows: &'a [&'a Row],
    pub columns: &'a [Measure],
    /// It is true if the rows are threads.
    pub threads: bool,
    pub header: bool,
    pub tasks: &'a Tasks,
    pub callers: &'a Callers,
}

fn title_and_width(measure: Measure) -> (&'static str, usize) {
    match measure {
        Measure::Acquired => ("acquired", 10),
        Measure::Contended => ("contended", 10),
        Measure::Mean => ("avg wait", 12),
        Measure::Total => ("total wait", 12),
        Measure::Longest => ("max wait", 12),
        Measure::Shortest => ("min wait", 12),
    }
}

fn duration(ns: u64) -> String {
    // In single precision, so that a half rounds as in perf.
    let units = [(3600e9, "h "), (60e9, "m "), (1e9, "s "), (1e6, "ms"), (1e3, "us")];
    let unit = units.into_iter().find(|&(size, _)| ns as f32 >= size);
    unit.map_or_else(|| format!("{ns} ns"), |(size, name)| format!("{:.2} {name}", ns as f32 / size))
}

/// Names a lock's type from the kernel's `LCB_F_*`.
fn lock_type(flags: u64) -> String {
    let [spin, read, write, real_time, per_cpu, mutex] = [0, 1, 2, 3, 4, 5].map(|bit| flags >> bit & 1 == 1);
    let shared = match (spin, real_time, per_cpu) {
        _ if mutex => return "mutex".to_owned(),
        (true, ..) => ["spinlock", "rwlock"],
        (_, true, _) => ["rt-mutex", "rwlock-rt"],
        (.., true) => ["unknown", "pcpu-sem"],
        _ => [if flags == 0 { "semaphore" } else { "unknown" }, "rwsem"],
    };
    if read || write {
        format!("{}:{}", shared[1], if write { 'W' } else { 'R' })
    } else {
        shared[0].to_owned()
    }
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

    /// It is empty for a lock that was allocated, as most are.
    fn lock_name(&self, row: &Row) -> String {
        row.variable.map(|variable| shown(self.callers[variable].name())).unwrap_or_default()
    }

    fn command(&self, row: &Row) -> String {
        let task = &self.tasks[row.task];
        if task.name.is_empty() { format!(":{}", task.tid) } else { shown(&task.name) }
    }

    fn titles(&self, out: &mut Vec<u8>) {
        for (title, width) in self.columns.iter().copied().map(title_and_width) {
            out.right(title, width).text(" ");
        }
    }

    fn cells(&self, out: &mut Vec<u8>, row: &Row) {
        for &measure in self.columns {
            let (value, counts) =
                (row.waits.get(measure), matches!(measure, Measure::Acquired | Measure::Contended));
            out.right(if counts { value.to_string() } else { duration(value) }, title_and_width(measure).1)
                .text(" ");
        }
    }

    pub fn report(&self, out: &mut Vec<u8>) {
        if self.header {
            self.titles(out.right("Name ", 21));
            out.text("\n\n");
        }
        for row in self.rows {
            let name = if self.threads { self.command(row) } else { self.lock_name(row) };
            let name =
                if name.len() < 20 { name } else { format!("{}...", &name[..name.floor_char_boundary(16)]) };
            self.cells(out.right(name, 20).text(" "), row);
            out.text("\n");
        }
    }

    /// With `stacks`, each caller's row is followed by its frames.
    pub fn contention(&self, out: &mut Vec<u8>, stacks: bool) {
        if self.header {
            self.titles(out);
            out.text(if self.threads { "         pid   comm\n\n" } else { "        type   caller\n\n" });
        }
        for row in self.rows {
            self.cells(out, row);
            if self.threads {
                put!(out, "  {:10}   {}\n", self.tasks[row.task].tid, self.command(row));
                continue;
            }
            put!(out, "  {:>10}   {}\n", lock_type(row.flags), self.caller(row));
            for frame in row.stack.iter().filter(|_| stacks).map(|&frame| &self.callers[frame]) {
                put!(out, "\t\t\t{:#x}  {}\n", frame.address, place(frame).unwrap_or_default());
            }
        }
    }

    pub fn info(&self, out: &mut Vec<u8>) {
        out.text(if self.threads { " Thread ID: comm\n" } else { "Address of instance: name of class\n" });
        for row in self.rows {
            match self.threads {
                true => put!(out, "{:10}: {}\n", self.tasks[row.task].tid, self.command(row)),
                false => put!(out, " {:#x}: {}\n", row.lock, self.lock_name(row)),
            }
        }
    }
}
