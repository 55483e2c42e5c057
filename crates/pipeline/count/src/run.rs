//! One measurement from start to end: what starts it, what it waits for, and what stops it.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use ferf_abi::stat::Counts;
use ferf_capture::{
    Cell, Control, Controlled, Counters, CpuTimes, ExecWatch, Fallback, Monitor, Signals, Target, Tasks,
    Workload,
};
use ferf_events::{Event, EventSet, Tool};
use ferf_machine::Machine;
use ferf_metrics::Plan;
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::{Aggregation, Coverage, Error, Location, Round, Setup};

/// `LOOK_INTERVAL` says how often to look whether tasks that ferf did not start are still there, and which programs
/// have started.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    For(Duration),
    /// It lasts until a control command says so.
    Indefinite,
}

pub struct Options {
    pub events: EventSet,
    pub plan: Plan,
    /// It is `None` to watch the command.
    pub tasks: Option<Tasks>,
    pub cpus: Option<Vec<u32>>,
    /// With `tasks`, the command only says how long to count.
    pub command: Vec<OsString>,
    pub inherit: bool,
    pub delay: Option<Delay>,
    pub interval: Option<Duration>,
    pub max_intervals: Option<u64>,
    pub timeout: Option<Duration>,
    pub control: Option<Control>,
    /// It keeps the command's output off standard output.
    pub output_to_stderr: bool,
    /// The setup says where the CPUs are as far as this needs, if it is given.
    pub locate_cpus_for: Option<Aggregation>,
    /// It is true if ferf moves to a CPU before it starts, stops or reads the counters there.
    pub visits_cpus: bool,
    /// It is true if the setup should say what the threads are called.
    pub name_threads: bool,
    /// It is true if the setup may gain the cells of a CPU that comes online.
    pub may_add_cpus: bool,
}

pub enum Notice<'a> {
    Opened(&'a Setup),
    Enabled(bool),
    /// It carries the answer to a control command.
    Reply(String),
    /// It carries the readings at the end of an interval.
    Interval(&'a Setup, &'a Round),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Workload(ExitStatus),
    /// ferf was asked to end.
    Signal(i32),
    /// The target has exited, the time is up, or a control command said so.
    Stopped,
}

pub struct Run {
    pub setup: Setup,
    pub round: Round,
    /// It is the command's user and system time, if it was the target.
    pub times: Option<CpuTimes>,
    pub end: End,
}

pub struct Runner {
    signals: Signals,
    machine: Machine,
}

struct Running<'a, E> {
    runner: &'a Runner,
    options: &'a mut Options,
    notify: &'a mut dyn FnMut(Notice) -> Result<(), E>,
    workload: Option<Workload>,
    counters: Counters,
    /// It says how many cells the counters had at first. In the setup, the tools' follow those.
    first_cells: usize,
    execs: Option<ExecWatch>,
    monitor: Monitor,
    setup: Setup,
    started: Instant,
}

impl Runner {
    /// It leaves the signals that it handles blocked.
    pub fn new() -> Result<Runner, Error> {
        Ok(Runner { signals: Signals::hold()?, machine: Machine::this() })
    }

    /// Runs a command without counting.
    pub fn execute(&self, command: &[OsString], output_to_stderr: bool) -> Result<End, Error> {
        let mut workload = Workload::prepare(command, &self.signals, output_to_stderr)?;
        workload.start()?;
        Ok(workload.wait(&self.signals).map_or_else(End::Signal, End::Workload))
    }

    /// An error of `notify` ends the counting, and leaves the command to finish.
    pub fn measure<E: From<Error>>(
        &self,
        options: &mut Options,
        notify: &mut dyn FnMut(Notice) -> Result<(), E>,
    ) -> Result<Run, E> {
        let prepare = || Workload::prepare(&options.command, &self.signals, options.output_to_stderr);
        let workload = (!options.command.is_empty()).then(prepare).transpose().map_err(Error::from)?;
        let own = workload.as_ref().map(|workload| Tasks::Workload(workload.pid()));
        let target =
            Target { tasks: options.tasks.clone().or(own).unwrap_or(Tasks::All), cpus: options.cpus.clone() };
        let mut counters =
            Counters::open(&options.events, &target, options.inherit, options.delay.is_none(), &self.machine)
                .map_err(Error::from)?;
        counters.visits_cpus = options.visits_cpus;
        let monitor = Monitor::open(&options.events, &target.tasks, &self.machine).map_err(Error::from)?;
        let mut setup = self.describe(&counters, &target, options);
        setup.raced |= monitor.raced;
        notify(Notice::Opened(&setup))?;
        let execs = ExecWatch::open(&counters, &target.tasks, options.inherit, &self.machine);
        let (first_cells, started) = (counters.cells.len(), Instant::now());
        Running {
            runner: self,
            options,
            notify,
            workload,
            counters,
            first_cells,
            execs,
            monitor,
            setup,
            started,
        }
        .run()
    }

    fn locations(&self, options: &Options) -> Vec<Location> {
        options
            .locate_cpus_for
            .map_or(Vec::new(), |aggregation| Location::of_machine(&self.machine, aggregation))
    }

    fn describe(&self, counters: &Counters, target: &Target, options: &Options) -> Setup {
        let machine = &self.machine;
        let everywhere = || (target.tasks == Tasks::All).then(|| machine.online_cpus()).flatten();
        let cpus = target.cpus.clone().or_else(everywhere).unwrap_or_default();
        let name =
            |tid| options.name_threads.then(|| machine.status(tid)).flatten().map(|status| status.name);
        let mut threads: Vec<_> =
            counters.threads.iter().map(|&tid| (tid, name(tid).unwrap_or_default())).collect();
        threads.sort_unstable();
        let (cpu, thread) = (cpus.first().copied(), threads.first().map(|(tid, _)| *tid));
        let tools = counters.set.events.iter().enumerate().filter(|(_, event)| event.tool.is_some());
        Setup {
            set: counters.set.clone(),
            plan: options.plan.clone(),
            refusals: counters.refusals.clone(),
            cells: counters
                .cells
                .iter()
                .copied()
                .chain(tools.map(|(event, _)| Cell { event, cpu, thread }))
                .collect(),
            locations: self.locations(options),
            unprivileged: counters.fallbacks.contains(&Fallback::UserSpace),
            raced: counters.raced,
            missed: None,
            coverage: None,
            cpus,
            threads,
        }
    }
}

impl<E: From<Error>> Running<'_, E> {
    fn run(mut self) -> Result<Run, E> {
        match self.options.delay {
            Some(_) => (self.notify)(Notice::Enabled(false))?,
            None => self.counters.start().map_err(Error::from)?,
        }
        self.monitor.set_enabled(self.options.delay.is_none(), |_| true);
        self.started = Instant::now();
        self.workload.as_mut().map_or(Ok(()), Workload::start).map_err(Error::from)?;
        let ended = self.until_end();
        let elapsed = self.started.elapsed();
        let counts = self.counters.set_enabled(false).and_then(|()| self.counters.read());
        self.setup.missed = self.counters.missed_cpus(&self.runner.machine);
        self.monitor.set_enabled(false, |_| true);
        let last = match (&mut self.workload, &ended) {
            (Some(workload), Ok(Some(End::Signal(_)))) => {
                workload.terminate();
                None
            }
            (Some(workload), _) => {
                if matches!(ended, Ok(Some(End::Stopped))) {
                    workload.terminate();
                }
                Some(workload.wait(&self.runner.signals))
            }
            (None, _) => None,
        };
        let (ended, round) = (ended?, self.round(counts.map_err(Error::from)?, elapsed));
        if self.options.interval.is_some() && ended.is_some() {
            (self.notify)(Notice::Interval(&self.setup, &round))?;
        }
        let end = match (ended, last) {
            (_, Some(Err(signal))) => End::Signal(signal),
            (None, Some(Ok(status))) => End::Workload(status),
            (ended, _) => ended.unwrap_or(End::Stopped),
        };
        let times =
            self.workload.and_then(|workload| workload.times).filter(|_| self.options.tasks.is_none());
        Ok(Run { setup: self.setup, round, times, end })
    }

    /// Adds the times that ferf measures itself to the kernel's counts.
    fn round(&mut self, mut counts: Vec<Counts>, elapsed: Duration) -> Round {
        let times = self.workload.as_ref().and_then(|workload| workload.times);
        let tools =
            self.setup.set.events.iter().enumerate().filter_map(|(index, event)| Some((index, event.tool?)));
        let late = counts.split_off(self.first_cells);
        counts.extend(tools.map(|(index, tool)| {
            let time = match tool {
                Tool::Resctrl(_) => {
                    let reading = self.monitor.read(index);
                    return reading
                        .map_err(|cause| self.setup.refusals[index] = Some(cause))
                        .unwrap_or_default();
                }
                Tool::Duration => Some(elapsed),
                Tool::User => times.map(|times| times.user),
                Tool::System => times.map(|times| times.system),
            };
            let counted = |value: u64| Counts { value, enabled: value.max(1), running: value.max(1) };
            time.map(|time| counted(time.as_nanos() as u64)).unwrap_or_default()
        }));
        counts.extend(late);
        let mut round = Round { counts, elapsed };
        self.check_coverage(&mut round, times);
        round
    }

    /// `times` are the command's, once it has ended.
    fn check_coverage(&mut self, round: &mut Round, times: Option<CpuTimes>) {
        let Options { tasks, cpus, inherit, delay, control, .. } = &*self.options;
        let counts_all =
            tasks.is_none() && cpus.is_none() && *inherit && delay.is_none() && control.is_none();
        let unwatched = self.execs.as_mut().and_then(ExecWatch::unwatched);
        if tasks.is_none() && unwatched.as_ref().is_some_and(|unwatched| unwatched.is_all) {
            // The counters were on only for a moment of the exec.
            let cells = self.setup.cells.iter().zip(&mut round.counts);
            cells
                .filter(|(cell, _)| self.setup.follows_task(cell))
                .for_each(|(_, counts)| *counts = Counts::default());
        }
        let misses_children = self.execs.as_ref().is_none_or(|execs| execs.misses_children);
        let counted = self.setup.counted_time(round);
        self.setup.coverage =
            Coverage::new(unwatched, misses_children, counted, times.filter(|_| counts_all));
    }

    fn follow_cpus(&mut self) {
        let known = self.counters.cells.len();
        self.counters.follow_cpus(&self.runner.machine, self.options.may_add_cpus);
        let (setup, added) = (&mut self.setup, &self.counters.cells[known..]);
        if added.is_empty() {
            return;
        }
        setup.cells.extend(added);
        setup.cpus.extend(added.iter().filter_map(|cell| cell.cpu));
        setup.cpus.sort_unstable();
        setup.cpus.dedup();
        // A CPU that has gone offline meanwhile has lost its place in sysfs.
        let found = self.runner.locations(self.options);
        setup.locations.resize(setup.locations.len().max(found.len()), Location::UNKNOWN);
        for cpu in
            added.iter().filter_map(|cell| cell.cpu).map(|cpu| cpu as usize).filter(|&cpu| cpu < found.len())
        {
            setup.locations[cpu] = found[cpu];
        }
    }

    /// Returns `None` after the last interval that was asked for.
    fn until_end(&mut self) -> Result<Option<End>, E> {
        let mut delay = if let Some(Delay::For(delay)) = self.options.delay { Some(delay) } else { None };
        let (mut next_interval, mut intervals, mut interrupted) = (self.options.interval, 0, false);
        let attached =
            self.options.tasks.clone().filter(|tasks| self.workload.is_none() && tasks.is_attached());
        loop {
            // The clock for intervals and the timeout starts after the delay.
            let deadline = delay.or(next_interval.into_iter().chain(self.options.timeout).min());
            let left = deadline.map(|at| at.saturating_sub(self.started.elapsed()));
            let looks = attached.is_some() || self.execs.is_some();
            self.wait(left.into_iter().chain(looks.then_some(LOOK_INTERVAL)).min())?;
            self.follow_cpus();
            self.execs.iter_mut().for_each(ExecWatch::empty_rings);
            while let Some((signal, typed)) = self.runner.signals.take_with_origin() {
                // Ctrl-C has reached the command too, which may have work to finish. A second one ends the wait.
                let shared = signal == libc::SIGINT && typed && self.workload.is_some();
                if Signals::asks_to_end(signal) && (!shared || std::mem::replace(&mut interrupted, true)) {
                    return Ok(Some(End::Signal(signal)));
                }
            }
            if let Some(status) = self.workload.as_mut().and_then(Workload::status) {
                return Ok(Some(if interrupted { End::Signal(libc::SIGINT) } else { End::Workload(status) }));
            }
            if delay.take_if(|at| *at <= self.started.elapsed()).is_some() {
                self.started = Instant::now();
                self.set_enabled(true)?;
            }
            let now = self.started.elapsed();
            let due = |at: Option<Duration>| delay.is_none() && at.is_some_and(|at| at <= now);
            let gone = attached.as_ref().is_some_and(|tasks| !tasks.may_run(&self.runner.machine));
            if self.obey()? || gone || due(self.options.timeout) {
                return Ok(Some(End::Stopped));
            }
            if let (true, Some(interval)) = (due(next_interval), self.options.interval) {
                let round = self.round(self.counters.read().map_err(Error::from)?, now);
                (self.notify)(Notice::Interval(&self.setup, &round))?;
                // Intervals keep to the clock, and one that was slept through is not made up for.
                let late = self.started.elapsed();
                next_interval = Some(
                    late + interval - Duration::from_nanos((late.as_nanos() % interval.as_nanos()) as u64),
                );
                intervals += 1;
                if Some(intervals) == self.options.max_intervals {
                    return Ok(None);
                }
            }
        }
    }

    fn wait(&self, timeout: Option<Duration>) -> Result<(), E> {
        let control = self.options.control.as_ref().and_then(Control::fd);
        let fds = [self.runner.signals.as_fd()].into_iter().chain(control).chain(self.counters.hotplug_fd());
        let mut fds: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, timeout.as_ref()))
            .map_err(|errno| Error::Counters(errno.into()))?;
        Ok(())
    }
}

impl<E: From<Error>> Controlled for Running<'_, E> {
    type Error = E;

    fn control(&mut self) -> Option<&mut Control> {
        self.options.control.as_mut()
    }

    fn events(&self) -> &[Event] {
        &self.setup.set.events
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), E> {
        self.counters.set_enabled(enabled).map_err(Error::from)?;
        self.monitor.set_enabled(enabled, |_| true);
        (self.notify)(Notice::Enabled(enabled))
    }

    fn set_named_enabled(&mut self, enabled: bool, name: &str) -> Result<(), E> {
        let named = |event: usize| self.setup.set.events[event].goes_by(name);
        self.counters.set_groups_enabled(enabled, named).map_err(Error::from)?;
        self.monitor.set_enabled(enabled, named);
        Ok(())
    }

    fn reply(&mut self, text: String) -> Result<(), E> {
        (self.notify)(Notice::Reply(text))
    }
}
