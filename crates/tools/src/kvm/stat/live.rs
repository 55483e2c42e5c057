//! `ferf kvm stat live`: one thread follows the events, and another takes and prints their table after each delay.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ferf_diagnostic::diagnostic;
use ferf_profile::traced::{Analysis, Traced, Tracepoint};
use ferf_recorder::{Notice, Options, StopHandle};
use ferf_recording::Recording;

use super::analysis::{Exits, Kind};
use super::{NEEDS, SideFlags, TableFlags, UNPAIRED, text};
use crate::record::{self, tracepoints, tracepoints::Tracepoints};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::keys::{CLEAR, Keys};
use crate::shared::{clock, live, reading};
use crate::top;

flags! {
    struct Flags {
        sides: SideFlags = all().only_inherited(),
        table: TableFlags = all(),
        delay: Option<u64> = value("-d, --display <seconds>", "the time between tables (default: 1)", top::delay),
        record: record::Flags = (pick("all-cpus pid verbose proc-map-timeout")
            + pick_as("-m, --mmap-pages <pages>", "the size of each CPU's ring, in pages or with a unit"))
        .preset(tracepoints::every_hit),
    }
}

pub const COMMAND: Command = Command {
    name: "kvm stat live",
    summary: "Show the exits of guests as they come",
    action: &Run(run),
    operands: Operands::Command("[--] [<command>]"),
    examples: &[(
        "Watch one guest, and list the exits that take over a millisecond",
        "kvm stat live -p 1234 --duration 1000",
    )],
    ..Command::USUAL
};

#[derive(Clone, Copy)]
struct Shared<'a>(&'a Mutex<Counted>);

struct Counted {
    exits: Exits,
    /// It is the time of the latest event.
    latest: u64,
    /// It is true if events have been lost since the last table.
    has_lost: bool,
}

impl<'a> Shared<'a> {
    fn lock(self) -> MutexGuard<'a, Counted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Analysis for Shared<'_> {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = Exits::TRACEPOINTS;

    fn wants(&self, kind: Kind) -> bool {
        self.lock().exits.wants(kind)
    }

    fn sample(&mut self, kind: Kind, sample: &mut Traced, out: &mut Vec<u8>) {
        let mut counted = self.lock();
        counted.exits.sample(kind, sample, out);
        counted.has_lost |= !sample.losses.none_since(counted.latest);
        counted.latest = sample.time;
    }
}

/// Prints tables until the recording has `ended`, or the user quits.
fn show(cx: &Context, flags: &Flags, shared: Shared, ended: &AtomicBool) -> Result<()> {
    let watch = &flags.record.watch;
    let heading = flags.table.heading(watch.pid.as_ref().map(|pids| &*pids.text));
    let (mut keys, delay) =
        (Keys::new(watch.command.is_empty())?, Duration::from_millis(flags.delay.unwrap_or(1000)));
    let (mut since, mut is_first) = (Instant::now(), true);
    loop {
        let is_last = ended.load(Ordering::Acquire);
        if is_last || since.elapsed() >= delay {
            since = Instant::now();
            let (table, has_lost) = {
                let mut counted = shared.lock();
                (counted.exits.table.take(), std::mem::take(&mut counted.has_lost))
            };
            // An empty rest would only wipe the last table off the screen.
            if std::mem::take(&mut is_first) || !is_last || !table.is_empty() {
                let now = clock::local_time(jiff::Timestamp::now().as_nanosecond(), "%H:%M:%S%.6f");
                cx.print(format!("{CLEAR}\n"))?;
                cx.say_laid_out(&(now + &text::table(&table, &heading)));
            }
            if has_lost {
                cx.warn(
                    diagnostic!("events were lost, so these counts are too low")
                        .fix("give larger rings with -m"),
                );
            }
        }
        if is_last || matches!(keys.next_byte(), Some(b'q' | b'Q')) {
            return Ok(());
        }
    }
}

fn follow(cx: &Context, flags: &Flags, recording: Recording, stop: &StopHandle) -> Result<ExitCode> {
    let counted = Mutex::new(Counted { exits: flags.table.analysis(Vec::new()), latest: 0, has_lost: false });
    let (shared, ended) = (Shared(&counted), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let screen = scope.spawn(|| {
            let shown = show(cx, flags, shared, &ended);
            stop.stop();
            shown
        });
        let read = || -> Result<_> {
            let mut trace = reading::traced::live(
                cx,
                &Default::default(),
                Default::default(),
                recording,
                reading::traced::Naming::Nothing,
            )?;
            flags.table.check(trace.metadata())?;
            let follower = trace.follow(shared)?;
            Ok((trace, follower))
        };
        let followed = read();
        ended.store(true, Ordering::Release);
        screen.join().map_err(|_| failure!("the thread that shows the table failed"))??;
        let (trace, follower) = followed?;
        trace.warn(&follower, UNPAIRED);
        Ok(ExitCode::SUCCESS)
    })
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let names = &format!("kvm_entry {}", flags.table.subject().tracepoints().join(" "));
    // Nothing is given a name, so no process needs describing.
    let mut record =
        record::Flags { no_buildid: Some(true), synth: Some(Vec::new()), ..flags.record.clone() };
    record.watch.add_first(Tracepoints { system: "kvm", names, needs: NEEDS }.events()?);
    let stop = StopHandle::new().describe("cannot make an eventfd")?;
    let options = Options { stop: Some(stop.clone()), ..record::options(cx, cx, &record)? };
    let mut notify = |notice: Notice| record::tell(cx, notice, false, record.verbose);
    live::record(options, &mut notify, |recording| follow(cx, flags, recording, &stop))
}
