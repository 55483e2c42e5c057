//! A recording from start to end: what starts it, what it waits for, and what stops it.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use ferf_capture::{Control, Controlled, Signals, Target, Tasks, Workload};
use ferf_events::Event;
use ferf_machine::Machine;
use rustix::event::{PollFd, PollFlags};

use crate::opening::{self, Opened};
use crate::publisher::{Published, Publisher};
use crate::stream::Stream;
use crate::trigger::Trigger;
use crate::{
    Destination, Error, Notice, Objects, Options, StopHandle, Totals, clock, names, refused, threads, tracing,
};

/// `FLUSH_INTERVAL` is the longest that a record stays in a ring.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// A reader is two rounds behind, and this keeps that to what the eye takes for at once.
const LIVE_INTERVAL: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Workload(ExitStatus),
    Signal(i32),
    /// The target has exited, the size limit was reached, or a control command or a [`StopHandle`] said so.
    Stopped,
    /// The error has been passed on as [`Notice::Abandoned`].
    Failed,
}

pub struct Outcome {
    pub totals: Totals,
    pub end: End,
    /// They are empty if the file got no names, or is one of several.
    pub objects: Objects,
}

struct Run<'a> {
    options: Options,
    signals: Signals,
    workload: Option<Workload>,
    stream: Stream,
    /// Only files that get dated names need one.
    publisher: Option<Publisher>,
    trigger: Option<Trigger>,
    dummy: Option<usize>,
    notify: &'a mut dyn FnMut(Notice),
    wakeups: u64,
}

/// Records until the target ends or is stopped. It leaves the signals that it handles blocked.
pub fn record(options: Options, notify: &mut dyn FnMut(Notice)) -> Result<Outcome, Error> {
    let mut run = Run::prepare(options, notify)?;
    run.start()?;
    let end = run.until_end().and_then(|end| run.stop().map(|()| end)).unwrap_or_else(|error| {
        let _ = run.stream.capture.set_enabled(false, |_| true);
        (run.notify)(Notice::Abandoned(&error));
        End::Failed
    });
    // Storing names is no work for a real-time priority.
    if run.options.draining.priority.is_some() {
        let _ = ferf_capture::set_realtime_priority(None);
    }
    run.stream.gaps().iter().for_each(|cause| (run.notify)(Notice::Missed(cause)));
    let end = run.await_workload(end);
    // A runtime may write its map only as it exits, so the last file gets its names after that.
    let (objects, end) = match run.conclude(end) {
        Ok(objects) => (objects, end),
        Err(error) => {
            (run.notify)(Notice::Abandoned(&error));
            (Objects::default(), End::Failed)
        }
    };
    Ok(Outcome { totals: Totals { wakeups: run.wakeups, ..run.stream.totals() }, end, objects })
}

impl<'a> Run<'a> {
    fn prepare(mut options: Options, notify: &'a mut dyn FnMut(Notice)) -> Result<Run<'a>, Error> {
        let machine = Machine::this();
        tracing::reconcile(&mut options, &machine)?;
        threads::check(&options, &machine)?;
        if options.usual_clock && options.sampling.clock.is_none() {
            options.sampling.clock = clock::usual(&options);
        }
        let signals = Signals::hold()?;

        let prepare =
            || Workload::prepare(&options.command, &signals, options.destination == Destination::Stdout);
        let workload = (!options.command.is_empty()).then(prepare).transpose()?;
        let tasks = options
            .tasks
            .clone()
            .or(workload.as_ref().map(|workload| Tasks::Workload(workload.pid())))
            .unwrap_or(Tasks::All);
        if let Some(priority) = options.draining.priority {
            ferf_capture::set_realtime_priority(Some(priority)).map_err(|cause| {
                let fix = format!("run as root, or with `ulimit -r` at {priority} or more");
                refused(format!("cannot take the real-time priority {priority}: {cause}"), fix)
            })?;
        }
        let target = Target { tasks, cpus: options.cpus.clone() };
        let Opened { capture, dummy, unwound } = opening::open(&mut options, &target, &machine, notify)?;
        let triggers = options
            .switching
            .as_ref()
            .map(|switching| switching.events.clone())
            .filter(|set| !set.events.is_empty());
        Ok(Run {
            trigger: triggers.map(|set| Trigger::start(set, &target, &machine)).transpose()?,
            stream: Stream::new(&options, capture, &target, &unwound, machine)?,
            publisher: options
                .switching
                .as_ref()
                .map(|switching| Publisher::start(switching.keep))
                .transpose()?,
            options,
            signals,
            workload,
            dummy,
            notify,
            wakeups: 0,
        })
    }

    fn start(&mut self) -> Result<(), Error> {
        let delayed = self.options.schedule.is_some();
        let watched = self.workload.as_ref().filter(|_| self.options.tasks.is_none()).map(Workload::pid);
        (self.notify)(Notice::Ready { capture: &self.stream.capture, workload: watched });
        if !self.stream.start_file(watched)? {
            (self.notify)(Notice::KernelHidden);
        }
        if let Some(tasks) = &self.options.tasks {
            // Events first and `/proc` second: whatever is mapped in between is then seen twice, not never.
            self.stream.set_enabled(true, |event| !delayed || Some(event) == self.dummy)?;
            let mut running = if tasks.is_attached() { self.stream.discard()? } else { Vec::new() };
            running.extend(tasks.processes(&Machine::this()));
            running.sort_unstable();
            running.dedup();
            self.stream.add_processes(running.clone())?;
            // On a quiet machine, the samples so far are mostly of the recorder, as it read `/proc`.
            if *tasks == Tasks::All && !self.stream.capture.set.events.iter().any(|event| event.sample_read) {
                self.stream.drop_samples()?;
            }
            self.stream.add_threads(tasks, &running);
            self.stream.add_ongoing_calls(tasks)?;
        }
        if delayed {
            (self.notify)(Notice::Enabled(false));
        }
        self.workload.as_mut().map_or(Ok(()), Workload::start)?;
        (self.notify)(Notice::Started);
        Ok(())
    }

    fn until_end(&mut self) -> Result<End, Error> {
        self.stream.files.place()?;
        let (started, switching) = (Instant::now(), self.options.switching.clone().unwrap_or_default());
        let mut toggles: VecDeque<_> =
            self.options.schedule.iter().flatten().copied().zip([true, false].into_iter().cycle()).collect();
        let interval = if self.options.live { LIVE_INTERVAL } else { FLUSH_INTERVAL };
        let mut next_switch = switching.interval;
        let (mut last_round, mut last_tidying) = (started, started);
        loop {
            let patience = self.stream.patience();
            let deadlines = toggles.front().map(|&(at, _)| at).into_iter().chain(next_switch);
            let timeout = deadlines
                .map(|at| at.saturating_sub(started.elapsed()))
                .chain(patience)
                .fold(interval, Duration::min);
            let others: Vec<_> = [self.signals.as_fd()]
                .into_iter()
                .chain(self.options.control.as_ref().and_then(|control| control.fd()))
                .chain(self.publisher.as_ref().map(Publisher::as_fd))
                .chain(self.trigger.as_ref().map(Trigger::as_fd))
                .chain(self.options.stop.as_ref().map(StopHandle::as_fd))
                .collect();
            let alive = self.stream.capture.wait(&others, timeout)?;
            // Looking for a runtime's samples mostly finds none.
            let has_work = self.stream.capture.holds(1) || self.stream.has_unread_waits();
            if patience.is_none() || has_work || last_round.elapsed() >= interval {
                (self.wakeups, last_round) = (self.wakeups + 1, Instant::now());
                if self.is_round_due() {
                    self.stream.flush(false)?;
                }
                if last_tidying.elapsed() >= FLUSH_INTERVAL {
                    self.stream.tidy();
                    last_tidying = last_round;
                }
            }
            self.announce_published()?;
            let mut switch = self.trigger.as_mut().map_or(Ok(false), Trigger::take)?;
            while let Some(signal) = self.signals.take() {
                match signal {
                    _ if Signals::asks_to_end(signal) => return Ok(End::Signal(signal)),
                    libc::SIGUSR2 => {
                        switch |= switching.on_signal;
                        self.snapshot()?;
                    }
                    _ => {}
                }
            }
            if self.options.stop.as_ref().is_some_and(StopHandle::take) {
                return Ok(End::Stopped);
            }
            if let Some(status) = self.workload.as_mut().and_then(Workload::status) {
                return Ok(End::Workload(status));
            }
            let written = self.stream.files.finished_size + self.stream.files.size;
            let full = self.options.max_size.is_some_and(|max| written >= max);
            if full {
                (self.notify)(Notice::SizeReached(written));
            }
            // A workload's events can end before it does, as when it runs a set-user-id program.
            if full || self.obey()? || (!alive && self.options.tasks.is_some()) {
                return Ok(End::Stopped);
            }
            while let Some((_, enabled)) = toggles.pop_front_if(|(at, _)| *at <= started.elapsed()) {
                self.set_enabled(enabled)?;
            }
            if next_switch.is_some_and(|at| at <= started.elapsed()) {
                (switch, next_switch) = (
                    true,
                    next_switch
                        .zip(switching.interval)
                        .map(|(at, interval)| started.elapsed().max(at + interval)),
                );
            }
            if switch || switching.size.is_some_and(|max| self.stream.files.size >= max) {
                self.stream.note_end();
                self.stream.finish_file()?;
                self.publish(false)?;
                let running = self.stream.take_processes();
                self.stream.start_file(None)?;
                self.stream.add_processes(running)?;
                self.stream.files.place()?;
            }
        }
    }

    /// A round takes from all rings or from none, because readers rely on that for the order of records. A hardware trace
    /// cannot wait.
    fn is_round_due(&self) -> bool {
        let (min_bytes, capture) = (self.options.draining.min_bytes, &self.stream.capture);
        min_bytes <= 1 || capture.holds(min_bytes) || tracing::event(&capture.set).is_some()
    }

    /// Keeps what the AUX rings hold, if they are overwritten.
    fn snapshot(&mut self) -> Result<(), Error> {
        if self.options.tracing.snapshots.is_none() {
            return Ok(());
        }
        self.stream.take_traces(true)?;
        self.stream.flush(false)
    }

    /// Hands the finished file over for its names and its dated name.
    fn publish(&mut self, is_last: bool) -> Result<(), Error> {
        let sources = self.stream.take_sources(is_last);
        if let (Some(publisher), Some(file)) = (&self.publisher, self.stream.files.take_finished()?) {
            publisher.add(file, sources);
        }
        Ok(())
    }

    fn announce_published(&mut self) -> Result<(), Error> {
        for Published { name, naming } in self.publisher.as_ref().map_or_else(Vec::new, Publisher::take) {
            if let Err(cause) = naming {
                (self.notify)(Notice::Unnamed(&cause));
            }
            (self.notify)(Notice::Dumped(&name.map_err(|cause| self.stream.files.failed(cause))?));
        }
        Ok(())
    }

    /// Gives the last file its names, unless it was abandoned, and waits for the earlier ones to get theirs.
    fn conclude(&mut self, end: End) -> Result<Objects, Error> {
        if self.publisher.is_some() {
            let handed = if end == End::Failed { Ok(()) } else { self.publish(true) };
            self.publisher.iter_mut().for_each(Publisher::close);
            return self.announce_published().and(handed).map(|()| Objects::default());
        }
        let sources = self.stream.take_sources(true).filter(|_| end != End::Failed);
        let Some((file, sources)) = self.stream.files.current().zip(sources) else {
            return Ok(Objects::default());
        };
        let (objects, naming) = names::store(file, self.options.destination.path(), sources);
        if let Err(cause) = naming {
            (self.notify)(Notice::Unnamed(&cause));
        }
        Ok(objects)
    }

    fn stop(&mut self) -> Result<(), Error> {
        // Only the records of switches can show that a thread stood still while it was read.
        if self.stream.has_unread_waits() {
            self.stream.flush(false)?;
            self.stream.read_blocked(true);
        }
        self.stream.note_end();
        self.stream.set_enabled(false, |_| true)?;
        if self.options.tracing.snapshots.is_some_and(|snapshots| snapshots.at_end) {
            self.snapshot()?;
        }
        self.stream.finish_file()
    }

    /// Ends a workload that is still running, as perf does, but leaves it alone after a failure of ferf's
    /// own. A further signal or stop ends the wait.
    fn await_workload(&mut self, end: End) -> End {
        let Some(workload) = &mut self.workload else { return end };
        if end != End::Failed {
            workload.terminate();
        } else if self.options.live {
            return end;
        }
        let stop = self.options.stop.as_ref();
        while workload.status().is_none() {
            let sources = [self.signals.as_fd()].into_iter().chain(stop.map(StopHandle::as_fd));
            let mut sources: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let _ = rustix::event::poll(&mut sources, None);
            let signal = self.signals.take().filter(|&signal| Signals::asks_to_end(signal));
            if signal.is_some() || stop.is_some_and(StopHandle::take) {
                workload.terminate();
                return signal.filter(|_| !matches!(end, End::Signal(_))).map_or(end, End::Signal);
            }
        }
        end
    }
}

impl Controlled for Run<'_> {
    type Error = Error;

    fn control(&mut self) -> Option<&mut Control> {
        self.options.control.as_mut()
    }

    fn events(&self) -> &[Event] {
        &self.stream.capture.set.events
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        self.stream.set_enabled(enabled, |event| Some(event) != self.dummy)?;
        (self.notify)(Notice::Enabled(enabled));
        if !enabled {
            self.stream.note_pause()?;
        }
        self.stream.cut_waits(enabled)
    }

    fn set_named_enabled(&mut self, enabled: bool, name: &str) -> Result<(), Error> {
        let are_named: Vec<bool> = self.events().iter().map(|event| event.goes_by(name)).collect();
        self.stream.set_enabled(enabled, |event| are_named[event])?;
        let continuing = enabled || !self.events().iter().any(|event| event.off_cpu && event.goes_by(name));
        if !enabled {
            self.stream.note_pause()?;
        }
        self.stream.cut_waits(continuing)
    }

    fn take_snapshot(&mut self) -> Result<(), Error> {
        match self.options.tracing.snapshots {
            Some(_) => self.snapshot(),
            None => self.reply("there is no snapshot to take: record a trace with -S".to_owned()),
        }
    }

    fn reply(&mut self, text: String) -> Result<(), Error> {
        (self.notify)(Notice::Reply(text));
        Ok(())
    }
}
