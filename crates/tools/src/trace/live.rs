//! Tracing what runs now.

use std::collections::BTreeSet;
use std::os::fd::AsRawFd;
use std::sync::mpsc;

use ferf_abi::attr::{flag, pmu};
use ferf_capture::Tasks;
use ferf_machine::Machine;
use ferf_recorder::{Notice, Options};
use ferf_syscalls::{DataLimits, Syscall, Table};

use super::analysis::{OpenFile, SummaryMode, changes_descriptors};
use super::copying::Copying;
use super::show::{Source, TraceSettings};
use super::{Flags, choice, events, sharers};
use crate::record;
use crate::shared::cgroups;
use crate::shared::command::Context;
use crate::shared::failure::Result;

/// As in perf, a little of what is written is shown without being asked for.
const USUAL_DATA: DataLimits = DataLimits { written: 32, read: 0 };

type OpenFiles = BTreeSet<(i32, i32, Vec<u8>)>;

fn open_files(machine: &Machine, pids: &[i32]) -> OpenFiles {
    pids.iter()
        .flat_map(|&pid| machine.descriptors(pid).into_iter().map(move |(fd, path)| (pid, fd, path)))
        .collect()
}

/// Returns ferf, and the processes that would make more syscalls for each line that they are given.
fn feedback(cx: &Context, machine: &Machine, settings: &TraceSettings, verbose: bool) -> Vec<i32> {
    let own = std::process::id() as i32;
    let outputs = machine.descriptors(own).into_iter().filter(|(fd, _)| *fd == settings.output.as_raw_fd());
    let mut pids = machine.carriers_of(outputs.map(|(_, path)| path).collect());
    for (pid, status) in pids.iter().filter(|_| verbose).filter_map(|&pid| Some((pid, machine.status(pid)?)))
    {
        cx.note(format!(
            "leaving out {} ({pid}), which passes on the output",
            String::from_utf8_lossy(&status.name)
        ));
    }
    pids.push(own);
    pids
}

/// Has the kernel drop what the reader would.
fn leave_out(options: &mut Options, machine: &Machine, ignored: &[i32]) {
    /// These are few enough for the filter to fit a page.
    const MAX: usize = 32;
    let threads =
        ignored.iter().flat_map(|&pid| machine.threads(pid).into_iter().filter(move |&tid| tid != pid));
    let terms: Vec<_> =
        ignored.iter().copied().chain(threads).take(MAX).map(|tid| format!("common_pid!={tid}")).collect();
    if terms.is_empty() || !machine.has_kernels_pids() {
        return;
    }
    for event in options.events.events.iter_mut().filter(|event| event.attr.pmu == pmu::TRACEPOINT) {
        let own = event.filter.take().map(|filter| format!("({filter})"));
        event.filter = Some(terms.iter().cloned().chain(own).collect::<Vec<_>>().join("&&"));
    }
}

/// Returns the thread that is traced, if there is just one and no command that could start more.
fn lone_thread(options: &Options, machine: &Machine) -> Option<i32> {
    let threads = match &options.tasks {
        Some(Tasks::Threads(tids)) => tids.clone(),
        Some(tasks @ (Tasks::Processes(_) | Tasks::Set(_))) => {
            tasks.processes(machine).into_iter().flat_map(|pid| machine.threads(pid)).collect()
        }
        _ => return None,
    };
    threads.first().copied().filter(|_| threads.len() == 1)
}

pub fn run(cx: &Context, flags: &Flags) -> Result<()> {
    let (machine, table, verbose) = (Machine::this(), Table::native(), flags.record.verbose);
    let choice = choice::choose(flags, &table)?;
    let selected = |call: Option<&Syscall>| {
        choice.syscalls.as_ref().is_some_and(|chosen| chosen.has(call.map(|call| call.name)))
    };
    let mut settings = TraceSettings::read(cx, flags)?;
    let watch = &flags.record.watch;
    // Descriptors can be followed only by seeing all that their process does.
    let partial = watch.cpu.is_some() || watch.tid.is_some() || watch.no_inherit == Some(true);
    settings.tracing.descriptors = settings.tracing.lines
        && !partial
        && table.all().any(|(_, call)| selected(Some(call)) && call.takes_descriptor());
    let descriptors = settings.tracing.descriptors;
    let wanted =
        |call: Option<&Syscall>| selected(call) || descriptors && call.is_some_and(changes_descriptors);
    let numbers = 0..=table.all().last().map_or(0, |(number, _)| number.into());
    // The kernel's filter cannot tell a 32-bit program's numbers from the others, so it lets both through. Leaving a
    // call out is meant to spare the rings, which it would not if its number were kept for such programs.
    let narrow = table.narrow().filter(|_| !selected(None));
    let is_narrow_wanted = |number| narrow.as_ref().is_some_and(|narrow| wanted(narrow.get(number)));
    let numbers: Vec<bool> =
        numbers.map(|number| wanted(table.get(number)) || is_narrow_wanted(number)).collect();
    let filter = events::number_filter(&numbers, selected(None));
    settings.tracing.chosen_by_number = filter.is_some() && narrow.is_none();
    let mut options = events::options(cx, flags, &choice, filter)?;
    if settings.tracing.summary == Some(SummaryMode::Cgroup) {
        settings.cgroups = cgroups::sample(&mut options, &machine);
    }
    if options.tasks == Some(Tasks::All) {
        let pids = feedback(cx, &machine, &settings, verbose);
        settings.tracing.ignored.extend(pids);
    } else if let Some(Tasks::Set(set)) = &options.tasks
        && set.descendants
    {
        // The terminal or the pager that shows the lines can be among the descendants.
        let (pids, roots) = (feedback(cx, &machine, &settings, verbose), set.roots());
        settings.tracing.ignored.extend(pids.into_iter().filter(|pid| !roots.contains(pid)));
    }
    settings.tracing.filter.cpus = options.cpus.clone().unwrap_or_default();
    leave_out(&mut options, &machine, &settings.tracing.ignored);
    settings.tracing.shown = vec![true; options.events.events.len() - usize::from(flags.sched)];
    settings
        .find_switches(&options.events.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>())?;
    let strings = settings.tracing.lines && flags.strings != Some(false);
    let (copies, data) = (|call: &Syscall| strings && wanted(Some(call)), flags.data_limits()?);
    let mut copying = Copying::start(
        cx,
        &mut options,
        &table,
        copies,
        data.unwrap_or(USUAL_DATA),
        &settings.tracing.ignored,
    );
    let alone = options.sampling.flags & flag::INHERIT == 0 && options.tasks.is_none();
    let (tasks, lone) = (options.tasks.clone(), lone_thread(&options, &machine));
    let followed = settings.tracing.descriptors && options.schedule.is_none();
    let ignored = settings.tracing.ignored.clone();

    let (sender, receiver) = mpsc::channel();
    let (mut sender, mut pids, mut before, mut lone) = (Some(sender), Vec::new(), OpenFiles::new(), lone);
    let mut notify = |notice: Notice| {
        copying.hear(cx, &notice);
        match notice {
            Notice::Ready { workload, .. } => {
                pids =
                    tasks.as_ref().map_or(workload.into_iter().collect(), |tasks| tasks.processes(&machine));
                before = if followed { open_files(&machine, &pids) } else { OpenFiles::new() };
                lone = lone.or(workload.filter(|_| alone));
            }
            Notice::Started => {}
            Notice::Enabled(_) => return,
            _ => return record::tell(cx, notice, false, verbose),
        }
        // A workload stands still until it is started. Of the others' files, those that have not changed were
        // open when the trace began.
        if matches!(notice, Notice::Started) == tasks.is_some() {
            if tasks.is_some() && followed {
                before = &before & &open_files(&machine, &pids);
            }
            let file = |(pid, fd, path): (i32, i32, Vec<u8>)| {
                let lasts = machine
                    .descriptor_flags(pid, fd)
                    .is_some_and(|flags| flags & libc::O_CLOEXEC as u32 == 0);
                (pid, fd, OpenFile { path: path.into(), lasts, since: 0 })
            };
            let files = std::mem::take(&mut before).into_iter().map(file).collect();
            let unfollowed = if tasks.is_some() && descriptors {
                sharers::irregular(&machine, &pids, &ignored)
            } else {
                Vec::new()
            };
            if let Some(sender) = sender.take() {
                _ = sender.send(Source { files, unfollowed, lone_thread: lone, live: true });
            }
        }
    };
    let choice = &choice;
    crate::shared::live::record(options, &mut notify, move |recording| {
        let session = settings.start(cx, recording)?;
        // Without a sample the recorder may have failed, and then tells nothing more.
        let source = if session.has_ended() { receiver.try_recv().ok() } else { receiver.recv().ok() };
        settings.show(cx, session, table, choice.syscalls.clone(), source.unwrap_or_default())
    })
}
