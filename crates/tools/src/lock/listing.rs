//! From a recording, live or not, to a table and its warnings.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use ferf_abi::attr::field;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_output::{Access, Earlier, Inputs, Output};
use ferf_profile::traced::{self, Callers};

use super::TableFlags;
use super::analysis::{Grouping, Locks, Measure, Options};
use super::filter::Filter;
use super::text::View;
use super::user;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::reading::traced::{Naming, Trace};
use crate::shared::{outputs, reading};

pub struct Listing {
    pub options: Options,
    pub depth: usize,
    /// It is the file of `--output`, if that is open already.
    pub file: Option<File>,
    key: Option<Measure>,
    pub columns: Vec<Measure>,
    max: usize,
}

pub fn create(path: &Path, access: Access, inputs: &Inputs) -> Result<File> {
    Output::new(path, access, inputs)
        .and_then(|output| output.open(Earlier::Truncate))
        .map_err(|cause| outputs::not_written(path, "--output", cause))
}

impl Listing {
    pub fn plain(flags: &TableFlags, grouping: Grouping) -> Listing {
        let grouping = if flags.threads { Grouping::Task } else { grouping };
        let options = Options {
            grouping,
            skip: 4,
            filter: Filter::default(),
            owners: false,
            cgroups: Default::default(),
        };
        Listing { options, depth: 8, file: None, key: None, columns: Vec::new(), max: usize::MAX }
    }

    pub fn new(flags: &TableFlags, grouping: Grouping, key: Measure, columns: &[Measure]) -> Listing {
        let key = flags.key.unwrap_or(key);
        let mut columns = flags.field.clone().unwrap_or(columns.to_vec());
        if !columns.contains(&key) {
            columns.push(key);
        }
        let plain = Listing::plain(flags, grouping);
        Listing { key: Some(key), columns, max: flags.entries.unwrap_or(plain.max), ..plain }
    }

    pub fn needs_stacks(&self) -> bool {
        self.options.grouping == Grouping::Stack || !self.options.filter.functions.is_empty()
    }

    pub fn needs_cgroups(&self) -> bool {
        self.options.grouping == Grouping::Cgroup || !self.options.filter.cgroups.is_empty()
    }

    /// Reads the recording that the flags name.
    pub fn show(
        self,
        cx: &Context,
        flags: &TableFlags,
        write: impl Fn(&View, &mut Vec<u8>),
    ) -> Result<ExitCode> {
        let names_locks = matches!(self.options.grouping, Grouping::Lock | Grouping::Name);
        let naming = match self.needs_stacks() {
            _ if names_locks || self.options.filter.has_names() => Naming::Fields,
            true => Naming::Stacks,
            false => Naming::Nothing,
        };
        match reading::traced::open(cx, &flags.common.reading, naming, "lock record")? {
            Some(trace) => self.show_trace(cx, flags, trace, write),
            None => Ok(ExitCode::SUCCESS),
        }
    }

    fn check(&self, trace: &Trace) -> Result<()> {
        if trace.has("lock_acquire") && !trace.has("contention_begin") {
            return Err(failure!("the recording has lockdep's tracepoints, which ferf cannot analyse yet")
                .fix("use perf for this, or record with `ferf lock record`"));
        }
        if trace.has(user::recording::ENTER) && !trace.has("contention_begin") {
            return Err(failure!("the recording has the locks of programs, and not the kernel's")
                .fix("read it with `ferf lock contention --user`"));
        }
        trace.need(&["contention_begin"], "lock contention", "lock record")?;
        trace.need(&["contention_end"], "contention_end", "lock record")?;
        let has_cgroups = traced::find(trace.metadata(), "contention_begin")
            .is_some_and(|(_, event, _)| event.attr.samples(field::CGROUP));
        if self.needs_cgroups() && !has_cgroups {
            return Err(failure!("the samples have no cgroups, which --lock-cgroup and -G need")
                .fix("record with `ferf lock record --all-cgroups`, or watch live with -a"));
        }
        if !self.options.filter.functions.is_empty() && !trace.has_stacks("contention_begin") {
            return Err(failure!("the samples have no call chains, which -S needs")
                .fix("record with `ferf lock record`"));
        }
        let marks_mmap_lock = trace.has("mmap_lock_start_locking") && trace.has("mmap_lock_acquire_returned");
        if self.options.filter.has_mmap_lock() && !marks_mmap_lock {
            return Err(failure!("the recording does not say which locks are an mmap_lock")
                .fix("record with `ferf lock record -e 'mmap_lock:*'`, or watch live with -a"));
        }
        Ok(())
    }

    pub fn show_trace(
        mut self,
        cx: &Context,
        flags: &TableFlags,
        mut trace: Trace,
        write: impl Fn(&View, &mut Vec<u8>),
    ) -> Result<ExitCode> {
        self.check(&trace)?;
        let (&Options { grouping, owners, .. }, quiet) = (&self.options, flags.common.quiet);
        let callers = Callers::new(self.depth, !flags.common.reading.verbose);
        let follower = trace.follow(Locks::new(self.options.clone(), callers))?;
        let (locks, tasks, mut text) = (&follower.analysis, &follower.tasks, Vec::new());
        let rows = locks.rows(self.key, tasks);
        let (rows, columns, callers) = (&rows[..rows.len().min(self.max)], &self.columns[..], &locks.callers);
        write(&View { rows, columns, grouping, owners, header: !quiet, tasks, callers }, &mut text);
        self.deliver(cx, flags, &text)?;
        if quiet {
            return Ok(ExitCode::SUCCESS);
        }
        trace.warn(&follower, "waits have no length");
        if grouping == Grouping::Stack && !trace.has_stacks("contention_begin") {
            cx.warn(Diagnostic::new(
                "the callers are unknown: the samples have no call chains",
                "record with `ferf lock record`",
            ));
        }
        warn(cx, locks);
        Ok(ExitCode::SUCCESS)
    }

    /// perf prints these tables to standard error, so that is where scripts look for them.
    pub fn deliver(&mut self, cx: &Context, flags: &TableFlags, text: &[u8]) -> Result<()> {
        match &flags.common.output {
            Some(path) if path.as_os_str() == "-" => cx.print(text),
            Some(path) => {
                let inputs = flags.common.reading.inputs();
                let mut file = self.file.take().map_or_else(|| create(path, inputs.access(), &inputs), Ok)?;
                file.write_all(text).map_err(|cause| outputs::not_written(path, "--output", cause))
            }
            None => std::io::stderr().write_all(text).describe("cannot write to standard error"),
        }
    }
}

fn warn(cx: &Context, locks: &Locks) {
    if let count @ 1.. = locks.orphans + locks.unfinished() as u64 {
        cx.warn(format!(
            "{count} waits have no length, because only their beginning or their end was recorded"
        ));
    }
    if let count @ 1.. = locks.presumed {
        cx.warn(format!(
            "the owners of {count} waits are presumed: each got the lock before the wait began, and a task that \
             takes a free lock leaves no event"
        ));
    }
    for lock in &locks.unmet.locks {
        cx.warn(
            diagnostic!("no wait was for the lock {lock}")
                .fix("list the locks with -l: only static ones and mmap_lock have names"),
        );
    }
    for path in &locks.unmet.cgroups {
        cx.warn(diagnostic!("no wait was in the cgroup {path}").fix("list the cgroups with --lock-cgroup"));
    }
}
