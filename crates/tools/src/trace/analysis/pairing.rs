//! Joining each exit to its entry.
//!
//! They belong together only if they are of one thread and one syscall, and no record can be missing between them.

use ferf_abi::SampleId;
use ferf_abi::syscall_strings::Piece;
use ferf_samples::{Resolver, ThreadSample};
use ferf_syscalls::{Kind, Returns};

use super::descriptors::inheritance;
use super::file_tables::Inheritance;
use super::task::{State, Task};
use super::{Call, Line, Show, Stage, Subject, Tracer};

fn lost_between(resolver: &Resolver, first: u64, last: u64) -> bool {
    resolver.gaps.between(first, last)
}

/// The kernel returns an error as one of the last 4095 numbers.
pub fn errno(result: i64) -> Option<u32> {
    (-4095..0).contains(&result).then(|| -result as u32)
}

impl<S: Show> Tracer<'_, S> {
    /// Returns whether a call can be shown before its result and its duration are known.
    fn shows_entries(&self) -> bool {
        self.options.lines && self.options.longer_than.is_none() && !self.options.only_failures
    }

    /// Shows a thread's call as unfinished, unless there is none or it has been.
    pub(super) fn announce(&mut self, resolver: &Resolver, tid: i32, out: &mut Vec<u8>) {
        let shown = self.shows_entries();
        let Some(task) = self.tasks.get_mut(&tid).filter(|task| shown && task.state == State::Entered) else {
            return;
        };
        task.state = State::Announced;
        let Call { time, pid, cpu, name, .. } = task.call;
        let subject = Subject::Syscall(self.tables.know(&task.call), Stage::Unfinished);
        self.outlet.put(resolver, Line { time, origin: 0, pid, tid, cpu, name, subject, sample: None }, out);
    }

    /// Keeps the lines in the order of their times when another is about to come.
    pub(super) fn interrupt(&mut self, resolver: &Resolver, out: &mut Vec<u8>) {
        if let Some(tid) = self.current.take().filter(|_| self.options.interleave) {
            self.announce(resolver, tid, out);
        }
    }

    pub(super) fn forget(&mut self, resolver: &Resolver, tid: i32, out: &mut Vec<u8>) {
        self.announce(resolver, tid, out);
        self.tasks.remove(&tid);
    }

    /// Returns what a task that `tid` makes at `time` has of its descriptors, going by the call that `tid` is in.
    pub(super) fn inheritance_from(&self, resolver: &Resolver, tid: i32, time: u64) -> Inheritance {
        let is_in_call =
            |task: &&Task| task.state != State::Outside && !lost_between(resolver, task.call.time, time);
        let parent = self.tasks.get(&tid).filter(is_in_call);
        parent.map_or(Inheritance::Unknown, |task| inheritance(self.tables.know(&task.call)))
    }

    pub(super) fn keep(&mut self, resolver: &Resolver, who: &SampleId, piece: &Piece) {
        // The recorder took the number for one of the other table.
        if self.narrow.contains(&who.pid) != piece.narrow {
            return;
        }
        let task = self.tasks.entry(who.tid).or_default();
        if !piece.at_exit {
            if !task.early.go_on_with(piece) {
                task.early.clear();
                task.early_since = who.time;
            }
            task.early.add(piece);
        } else if !lost_between(resolver, task.call.time, who.time) {
            task.call.pieces.add(piece);
        }
    }

    /// `entry` is the number and the arguments, unless the payload is damaged. `on` is from the switches.
    pub(super) fn enter(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        entry: Option<(i64, [u64; 6])>,
        on: bool,
        out: &mut Vec<u8>,
    ) {
        let SampleId { pid, tid, time, cpu, .. } = sample.fields.who;
        let Some((number, arguments)) = entry else { return self.forget(resolver, tid, out) };
        let narrow = self.narrow.contains(&pid);
        let selected = on && self.tables.selects(narrow, number);
        if selected {
            self.outlet.show.syscall_sample(resolver, sample, out);
            self.count(resolver, sample);
            self.interrupt(resolver, out);
            self.current = Some(tid);
        }
        self.announce(resolver, tid, out);
        let shown = selected && self.shows_entries();
        let task = self.tasks.entry(tid).or_default();
        task.state = if selected { State::Entered } else { State::Hidden };
        let call = &mut task.call;
        (call.number, call.arguments, call.time, call.cpu) = (number, arguments, time, cpu);
        (call.pid, call.tid, call.name, call.narrow) = (pid, tid, sample.thread.name, narrow);
        task.cpu_history.start();
        std::mem::swap(&mut call.pieces, &mut task.early);
        task.early.clear();
        if lost_between(resolver, task.early_since, time) {
            call.pieces.clear();
        }
        if self.options.descriptors {
            let mut paths = <[_; 6]>::default();
            let kinds = self.tables.know(call).syscall.into_iter().flat_map(|syscall| syscall.kinds());
            for (index, _) in
                kinds.enumerate().filter(|(_, kind)| matches!(kind, Kind::Descriptor | Kind::Directory))
            {
                paths[index] = self.descriptors.path(call, arguments[index] as i32, resolver.gaps);
            }
            call.paths = paths;
            self.descriptors.enter(self.tables.know(call));
        }
        let known = self.tables.know(call);
        if known.syscall.is_some_and(|syscall| syscall.returns == Returns::Never) {
            task.state = State::Outside;
            if shown {
                let line = Line { sample: None, ..Line::at(sample, Subject::Syscall(known, Stage::Final)) };
                self.outlet.put(resolver, line, out);
            }
        }
    }

    /// `exit` is the number and the result.
    pub(super) fn exit(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        exit: Option<(i64, i64)>,
        on: bool,
        out: &mut Vec<u8>,
    ) {
        let SampleId { pid, tid, time, cpu, .. } = sample.fields.who;
        let Some((number, result)) = exit else { return self.forget(resolver, tid, out) };
        let task = self.tasks.get(&tid).filter(|task| task.state != State::Outside);
        let task =
            task.filter(|task| task.call.number == number && !lost_between(resolver, task.call.time, time));
        let is_covered = |task: &&Task| {
            self.coverage.joins(time.saturating_sub(task.call.time), &task.cpu_history, &self.recorded_cpus)
        };
        let entry = task.filter(is_covered).map(|task| &task.call);
        self.unjoined += u64::from(entry.is_none() && task.is_some_and(|task| task.state != State::Hidden));
        let duration = entry.map(|call| time.saturating_sub(call.time));
        let narrow = entry.map_or_else(|| self.narrow.contains(&pid), |call| call.narrow);
        if duration.is_none() {
            self.announce(resolver, tid, out);
        }
        let task = self.tasks.entry(tid).or_default();
        let state = std::mem::take(&mut task.state);
        task.early.clear();
        if duration.is_none() {
            task.call = Call { number, narrow, ..Call::default() };
        }
        let known = self.tables.know(&task.call);
        let (name, errno) = (known.syscall.map(|syscall| syscall.name), errno(result));
        if self.options.descriptors && duration.is_some() && errno.is_none() {
            self.descriptors.returned(known, result, time);
        }
        let returns = known.syscall.is_none_or(|syscall| syscall.returns != Returns::Never);
        if !on || !self.tables.selects(narrow, number) {
            return;
        }
        self.outlet.show.syscall_sample(resolver, sample, out);
        // The return from a signal handler has wiped its number.
        if number < 0 || !returns {
            self.summary.events += 1;
            return;
        }
        if let Some(thread) = self.count(resolver, sample) {
            let statistics = thread.calls.entry((narrow, number)).or_default();
            (statistics.name, statistics.number) = (name, number);
            statistics.add(errno, duration);
        }
        let long =
            self.options.longer_than.is_none_or(|least| duration.is_some_and(|duration| duration > least));
        if !self.options.lines || !long || (self.options.only_failures && errno.is_none()) {
            return;
        }
        let call = &self.tasks[&tid].call;
        let (stage, time, cpu) = match duration {
            Some(duration) => (
                Stage::Returned { result, duration, continued: state == State::Announced },
                call.time,
                call.cpu,
            ),
            None => (Stage::OnlyExit { result }, time, cpu),
        };
        self.outlet.put(
            resolver,
            Line { time, cpu, ..Line::at(sample, Subject::Syscall(self.tables.know(call), stage)) },
            out,
        );
    }
}
