//! `sched timehist`: a line for each turn on a CPU.

use ferf_profile::traced::{ByTask, TaskId, Traced};

use super::{chain, digits, label, milliseconds};
use crate::sched::analysis::history::{Line, Show};
use crate::sched::analysis::{Event, Switch};
use crate::shared::text::{Text, put};

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// It is true if there are lines at all, and not only a summary.
    pub lines: bool,
    pub wakeups: bool,
    pub migrations: bool,
    pub next: bool,
    pub state: bool,
    pub priorities: bool,
    pub pre_migrations: bool,
    /// It is true if the recording does not say on which CPUs the switches were.
    pub lacks_cpus: bool,
    /// It is the number of CPUs, if each is to have a column.
    pub visual: Option<usize>,
}

pub struct Lines {
    options: Options,
    /// It is the width of the column of tasks. As in perf, it grows with the longest so far.
    pub(super) width: usize,
    /// Each label comes with the version of the task that it was made from.
    labels: ByTask<(u32, Vec<u8>)>,
    /// It holds the second of the last line, and its text.
    second: (u64, Vec<u8>),
}

impl Lines {
    pub fn new(options: Options) -> Lines {
        Lines { options, width: 30, labels: ByTask::default(), second: (u64::MAX, Vec::new()) }
    }

    pub fn header(&self, out: &mut Vec<u8>) {
        let digits: Option<String> =
            self.options.visual.map(|cpus| (0..=cpus).map(|cpu| format!("{:x}", cpu % 16)).collect());
        let rules = digits.as_ref().map(|digits| "-".repeat(digits.len()));
        let (blanks, dashes) = (digits.as_ref().map(|digits| " ".repeat(digits.len())), "-".repeat(30));
        for (time, cpu, visual, [task, priority], [wait, delay, run, moved], state) in [
            (
                "time",
                "cpu",
                digits,
                ["task name", "prio"],
                ["wait time", "sch delay", "run time", "pre-mig time"],
                "state",
            ),
            ("", "", blanks, ["[tid/pid]", ""], ["(msec)"; 4], ""),
            (
                &dashes[..15],
                &dashes[..6],
                rules,
                [&dashes[..], &dashes[..8]],
                [&dashes[..9]; 4],
                &dashes[..5],
            ),
        ] {
            let visual = visual.map(|visual| format!(" {visual} ")).unwrap_or_default();
            put!(out, "{time:>15} {cpu:>6} {visual} {task:30}");
            if self.options.priorities {
                put!(out, "  {priority:8}");
            }
            put!(out, "  {wait:>9}  {delay:>9}  {run:>9}");
            if self.options.pre_migrations {
                put!(out, "  {moved:>9}");
            }
            if self.options.state && !state.is_empty() {
                put!(out, "  {state}");
            }
            out.text("\n");
        }
    }

    #[inline]
    fn label(&mut self, id: TaskId, sample: &Traced) -> &[u8] {
        let (task, (version, text)) = (&sample.tasks[id], self.labels.at(id));
        if *version != task.version {
            (*version, *text) = (task.version, label(task));
            self.width = self.width.max(text.len());
        }
        text
    }

    /// Writes the time, the CPU, and `mark` in that CPU's column.
    #[inline(always)]
    fn start(&mut self, out: &mut Vec<u8>, time: u64, cpu: usize, mark: &str) {
        let (second, micros) = (time / 1_000_000_000, (time % 1_000_000_000) as u32 / 1000);
        if self.second.0 != second {
            self.second = (second, format!("{second:8}.").into_bytes());
        }
        out.text(&self.second.1)
            .text(digits::<6>(micros))
            .text(" [")
            .text(if self.options.lacks_cpus { *b"-001" } else { digits::<4>(cpu as u32) })
            .text("] ");
        if let Some(cpus) = self.options.visual {
            let before = cpu.min(cpus);
            out.spaces(1 + before).text(mark).spaces(cpus - before + mark.len());
        }
        out.text(" ");
    }

    #[inline]
    fn task(&mut self, out: &mut Vec<u8>, id: TaskId, sample: &Traced) {
        let end = out.len();
        out.text(self.label(id, sample)).resize(end + self.width + 1, b' ');
    }
}

impl Show for Lines {
    #[inline]
    fn turn(&mut self, line: &Line, sample: &Traced, out: &mut Vec<u8>) {
        let (Options { lines, wakeups, next, state, .. }, switch) = (self.options, line.switch);
        if !lines {
            return;
        }
        let idle = sample.tasks[switch.previous].is_idle();
        self.start(out, line.time, sample.cpu, if idle { "i" } else { "s" });
        if idle {
            out.left("<idle>", self.width + 1);
        } else {
            self.task(out, switch.previous, sample);
        }
        if self.options.priorities {
            let text = match (line.priority, Switch::previous_priority(sample)) {
                (Some(first), Some(last)) if first != last => format!("{first}->{last}"),
                (_, last) => last.map_or("?".to_owned(), |last| last.to_string()),
            };
            put!(out, " {text:8} ");
        }
        for ns in [line.wait, line.delay, line.run] {
            milliseconds(out, ns, 6);
        }
        if self.options.pre_migrations {
            milliseconds(out, line.before_migration, 6);
        }
        if state {
            out.spaces(5).text([if idle { b'I' } else { switch.state.0 }, b' ']);
        }
        if next {
            let end = out.len() + 1 + self.width;
            out.text(" next: ").name(switch.next_name(sample));
            out.text("[").decimal(sample.tasks[switch.next.task].tid, 0).text("]");
            out.spaces(end.saturating_sub(out.len()));
        } else if wakeups {
            out.spaces(2 + self.width);
        }
        if let Some(stack) = line.stack {
            chain(out.spaces(2), stack.iter().map(|&frame| &line.callers[frame]));
        }
        out.text("\n");
    }

    fn other(&mut self, event: &Event, sample: &mut Traced, out: &mut Vec<u8>) {
        let (task, mark, what) = match *event {
            _ if !self.options.lines => return,
            Event::Wakeup { task, .. } if self.options.wakeups => (task, " ", "awakened: "),
            // perf has the mark and all after it further to the right.
            Event::Migration { task, .. } if self.options.migrations => (task, " m", "migrated: "),
            _ => return,
        };
        self.start(out, sample.time, sample.cpu, mark);
        let current = sample.current();
        self.task(out, current, sample);
        out.spaces(34).text(what).text(self.label(task, sample));
        if let Event::Migration { from, to, .. } = event {
            put!(out, " cpu {from} => {to}");
        }
        out.text("\n");
    }
}
