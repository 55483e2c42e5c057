//! Tracing until the command or the target ends, or a signal comes.

use std::time::{Duration, Instant};

use ferf_capture::{Signals, Tasks, Workload};
use ferf_diagnostic::diagnostic;
use ferf_ftrace::{Calls, Ftrace, Plan, Session};
use ferf_machine::Machine;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::flags::Common;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::watching::{self, target};

/// The buffers are read on a timer. A reader that waited on them would have the traced function wake it, which would
/// show in that function's calls and time.
const PAUSE_WHEN_BUSY: Duration = Duration::from_millis(1);
const PAUSE_WHEN_IDLE: Duration = Duration::from_millis(5);

/// The kernel learns a task's name when that next leaves its CPU, so text that is read too soon has `<...>` instead.
const PAUSE_FOR_NAMES: Duration = Duration::from_millis(50);

/// Whether a running target has ended is looked up this often.
const TARGET_CHECK: Duration = Duration::from_millis(100);

pub struct Target {
    signals: Signals,
    workload: Option<Workload>,
    tasks: Tasks,
    machine: Machine,
    delay: Duration,
    waits_for_names: bool,
}

impl Target {
    /// Completes the plan with the tasks and CPUs. It comes before the session, so the command inherits none of its files.
    pub fn prepare(cx: &Context, flags: &Common, plan: &mut Plan) -> Result<Target> {
        let watch = watching::Flags { command: flags.command.clone(), ..flags.watch.clone() };
        let ((tasks, cpus), machine) = (target::target(cx, &watch)?, Machine::this());
        let named = watch.pids().or(watch.tids()).unwrap_or_default();
        if let Some(id) = named.iter().find(|&&id| machine.status(id).is_none()) {
            return Err(failure!("there is no process or thread {id}").fix("look up its id with `ps -eL`"));
        }
        // A machine can have more CPUs than a process may have files by default.
        ferf_capture::raise_file_limit();
        let signals = Signals::hold().describe("cannot catch signals")?;
        let workload =
            (!watch.command.is_empty()).then(|| Workload::prepare(&watch.command, &signals, false));
        let workload = workload.transpose()?;
        let tasks =
            tasks.or(workload.as_ref().map(|workload| Tasks::Workload(workload.pid()))).unwrap_or(Tasks::All);
        plan.threads = match &tasks {
            Tasks::All => None,
            Tasks::Workload(pid) => Some(vec![*pid]),
            Tasks::Threads(tids) => Some(tids.clone()),
            _ => Some(tasks.processes(&machine).into_iter().flat_map(|pid| machine.threads(pid)).collect()),
        };
        // To the kernel, an empty list means every thread.
        if plan.threads.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                failure!("the target exited before it could be traced").fix("give ferf the command to start")
            );
        }
        (plan.cpus, plan.buffer_kb) = (cpus, flags.buffer_kb.or(plan.buffer_kb));
        plan.inherit = flags.inherit && plan.threads.is_some();
        Ok(Target {
            signals,
            workload,
            tasks,
            machine,
            delay: Duration::from_nanos(flags.delay.unwrap_or(0)),
            waits_for_names: false,
        })
    }

    pub fn waiting_for_names(self) -> Target {
        Target { waits_for_names: true, ..self }
    }

    /// A signal ends the pause early, and so does the command's end.
    fn pause(&self, had_events: bool, limit: Option<Duration>) {
        let usual = match had_events {
            _ if self.waits_for_names => PAUSE_FOR_NAMES,
            true => PAUSE_WHEN_BUSY,
            false => PAUSE_WHEN_IDLE,
        };
        let pause = Timespec::try_from(limit.map_or(usual, |limit| limit.min(usual))).unwrap_or_default();
        let _ = poll(&mut [PollFd::new(&self.signals, PollFlags::IN)], Some(&pause));
    }

    fn is_interrupted(&self) -> bool {
        std::iter::from_fn(|| self.signals.take()).any(Signals::asks_to_end)
    }

    fn read_until_end(
        &mut self,
        session: &mut Session,
        read: &mut impl FnMut(&mut Session) -> Result<bool>,
    ) -> Result<()> {
        // Setting up takes a while, and the command must not run if the user has given up meanwhile.
        if self.is_interrupted() {
            return Ok(());
        }
        let mut is_recording = self.delay.is_zero();
        session.set_recording(is_recording)?;
        self.workload.as_mut().map_or(Ok(()), Workload::start)?;
        let (start, mut checked, mut had_events) = (Instant::now(), Instant::now(), true);
        while !self.is_interrupted() && self.workload.as_mut().and_then(Workload::status).is_none() {
            if !is_recording && start.elapsed() >= self.delay {
                is_recording = true;
                session.set_recording(true)?;
            }
            if checked.elapsed() >= TARGET_CHECK {
                checked = Instant::now();
                if !self.tasks.may_run(&self.machine) {
                    break;
                }
            }
            let has_events = read(session)?;
            if !has_events {
                self.pause(had_events, (!is_recording).then(|| self.delay.saturating_sub(start.elapsed())));
            }
            had_events = has_events;
        }
        Ok(())
    }

    /// Runs the session to its end, and says what it has missed. `read` returns whether it found anything.
    pub fn follow(
        mut self,
        cx: &Context,
        mut session: Session,
        mut read: impl FnMut(&mut Session) -> Result<bool>,
    ) -> Result<()> {
        // The first read opens the buffers, which could take longer than they take to fill.
        let ended = read(&mut session).and_then(|_| self.read_until_end(&mut session, &mut read));
        let stopped = session.set_recording(false);
        self.workload.iter_mut().for_each(Workload::terminate);
        ended?;
        stopped?;
        while read(&mut session)? && !self.is_interrupted() {}
        let (lost, disturbed) = (session.lost_events(), session.disturbed_settings());
        if lost > 0 {
            cx.warn(
                diagnostic!("{lost} events were lost, so calls are missing")
                    .fix("trace fewer functions or tasks, or give each CPU a larger buffer, as with -m 64M"),
            );
        }
        if !disturbed.is_empty() {
            cx.warn(
                diagnostic!(
                    "another program changed {} meanwhile, so the result may be wrong",
                    disturbed.join(", ")
                )
                .fix("trace again once it has ended"),
            );
        }
        drop(session);
        Signals::let_through().describe("cannot release signals")
    }

    /// Does what [`Self::follow`] does, and gives `visit` each call's function and nanoseconds.
    pub fn time_calls(
        self,
        cx: &Context,
        ftrace: &Ftrace,
        session: Session,
        mut visit: impl FnMut(u64, u64),
    ) -> Result<()> {
        let mut calls = Calls::new(ftrace)?;
        self.follow(cx, session, |session| Ok(calls.read(session, &mut visit)?))?;
        if calls.has_overflowed {
            cx.warn(
                diagnostic!("some calls were nested more deeply than the kernel can follow, and are missing")
                    .fix("trace fewer functions, with -T or -N"),
            );
        }
        Ok(())
    }
}

/// A burst of calls fills the kernel's usual buffer in a few milliseconds, so those who count them start with more.
pub fn counting_plan(plan: Plan) -> Plan {
    const MAX_KB: u64 = 16 << 10;
    const MAX_TOTAL_KB: u64 = 256 << 10;
    const MIN_KB: u64 = 2 << 10;
    let machine = Machine::this();
    let total = (machine.memory_kb().unwrap_or(0) / 32).min(MAX_TOTAL_KB);
    let each = total / machine.online_cpus().map_or(1, |cpus| cpus.len().max(1) as u64);
    Plan { buffer_kb: (each >= MIN_KB).then_some(each.min(MAX_KB)), ..plan }
}

pub fn open<'a>(cx: &Context, flags: &Common, ftrace: &'a Ftrace, plan: &Plan) -> Result<Session<'a>> {
    let session = Session::open(ftrace, plan)?;
    cx.unless(!flags.verbose).say(session.describe());
    Ok(session)
}

/// Says why there may have been nothing to count.
pub fn hint_at_threads(cx: &Context, plan: &Plan) {
    if plan.threads.is_some() && !plan.inherit {
        cx.note(
            "nothing was counted; the threads and processes that the target starts count only with --inherit",
        );
    }
}
