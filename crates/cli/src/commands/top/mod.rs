//! `ferf top`.

mod browse;
mod flags;
mod text;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use ferf_abi::attr::pmu;
use ferf_analysis::{Glimpse, Labels, Steering};
use ferf_browser::Annotating;
use ferf_capture::Tasks;
use ferf_events::Rate;
use ferf_recorder::Options;
use ferf_recording::Recording;
use ferf_views::top::Source;

use super::report::{self, Settings};
use crate::failure::usage;
use crate::flags::{Arguments, Command};
use crate::reading::Reading;
use crate::reading::selection::Selection;
use crate::{terminal, values, watching};

pub const COMMAND: Command = Command {
    name: "top",
    summary: "Show where samples fall, as they come",
    operands: "[--] [<command>]",
    flags: &[watching::FLAGS, flags::SAMPLING, flags::OWN, flags::SHOWING, crate::reading::annotation::FLAGS],
    absent: flags::ABSENT,
    run,
};

/// What perf's `top` calls the kernel.
const KERNEL: &[u8] = b"[kernel]";

/// What the thread that shows the profile has of the one that gathers it.
struct Feed<'a> {
    /// As if they were given to `report`.
    arguments: &'a Arguments,
    settings: Settings,
    steering: Steering,
    header: String,
    /// The latest that has not been taken, with its warnings.
    newest: Mutex<Option<(Glimpse, String)>>,
    ended: Arc<AtomicBool>,
}

impl Feed<'_> {
    fn newest(&self) -> MutexGuard<'_, Option<(Glimpse, String)>> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Option<(Glimpse, String)> {
        self.newest().take()
    }

    fn has_news(&self) -> bool {
        self.newest().is_some()
    }

    fn labels<'g>(&self, glimpse: &'g Glimpse) -> Labels<'g> {
        let labels = Labels::new(glimpse.still.scene(), &glimpse.profile, &self.settings.query);
        labels.with_object_renamed(ferf_symbols::KERNEL_NAME, KERNEL)
    }

    /// Obeys a key that does the same in the browser and with `--stdio`.
    fn steer(&self, key: char) {
        let Steering { zeroing, hidden: [kernel, user], .. } = &self.steering;
        let switches = [('z', zeroing), ('K', kernel), ('U', user)];
        switches
            .iter()
            .filter(|(own, _)| *own == key)
            .for_each(|(_, on)| _ = on.fetch_not(Ordering::Relaxed));
    }
}

fn source(arguments: &Arguments, options: &Options) -> Source {
    let rate = match options.sampling.rate {
        _ if options.events.events.iter().any(|event| event.attr.pmu == pmu::TRACEPOINT) => None,
        Rate::Period(period) => Some(period.to_string()),
        Rate::Frequency(hz) => Some(format!(
            "{}Hz",
            hz.unwrap_or(4000).min(ferf_machine::Machine::this().limits().max_sample_rate)
        )),
        Rate::Highest => Some(format!("{}Hz", ferf_machine::Machine::this().limits().max_sample_rate)),
    };
    let typed = |flag| arguments.raw(flag).unwrap_or_default().to_string_lossy();
    let tasks = match &options.tasks {
        Some(Tasks::Processes(_)) => format!("target_pid: {}", typed("pid")),
        Some(Tasks::Threads(_)) => format!("target_tid: {}", typed("tid")),
        Some(Tasks::User(_)) => format!("uid: {}", typed("uid")),
        Some(_) => "all".to_owned(),
        None => format!("command: {}", options.command[0].display()),
    };
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    let cpus = match (&options.cpus, &options.tasks) {
        (Some(cpus), _) => format!(", CPU{}: {}", plural(cpus.len()), typed("cpu")),
        (None, Some(Tasks::All | Tasks::User(_))) => {
            let count = ferf_machine::Machine::this().online_cpus().map_or(1, |cpus| cpus.len());
            format!(", {count} CPU{}", plural(count))
        }
        _ => String::new(),
    };
    Source { rate, target: tasks + &cpus }
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let steering = Steering {
        delay_ms: arguments.read("delay", flags::delay)?.unwrap_or(2000).into(),
        zeroing: arguments.on("zero").into(),
        hidden: ["hide_kernel_symbols", "hide_user_symbols"].map(|flag| arguments.on(flag).into()),
    };
    if arguments.on("hide_kernel_symbols") && arguments.on("hide_user_symbols") {
        return Err(usage!("-K and -U together leave nothing to show\n   fix: give only one of them"));
    }
    // The screen is about to be cleared, so what the recorder says is said again at the end.
    let (options, mut said) = terminal::gather(|| super::record::options(&flags::for_record(arguments)?));
    let options = options.inspect_err(|_| terminal::say(&said))?;
    let events = &options.events.events;
    if events.iter().any(|event| event.sample_read) {
        return Err(usage!(
            "`top` cannot show events with :S\n   fix: leave it out, or use `record` and `report`"
        ));
    }
    let showing =
        &flags::for_report(arguments, events.iter().all(|event| event.attr.pmu == pmu::TRACEPOINT))?;
    let request = (report::Request::new(showing)?, Selection::new(showing)?);
    let annotating = report::annotating(showing)?;
    let text = text::Text {
        source: source(arguments, &options),
        entries: arguments.read("entries", values::integer)?.filter(|&entries| entries > 0),
        keys: options.command.is_empty(),
    };
    let (browser, verbose) = (report::wants_browser(showing)?, arguments.on("verbose"));
    let notices = Mutex::new(std::mem::take(&mut said));
    let notices = || notices.lock().unwrap_or_else(PoisonError::into_inner);
    let mut notify = |notice: ferf_recorder::Notice| {
        *notices() += &terminal::gather(|| super::record::tell(notice, false, verbose)).1
    };
    let read = |recording| {
        follow(recording, showing, request, steering, (browser.then_some(annotating), text), &|| {
            notices().clone()
        })
    };
    let warnings = crate::live::record(options, &mut notify, read);
    terminal::say(warnings.as_ref().unwrap_or(&notices()));
    warnings.map(|_| ExitCode::SUCCESS)
}

/// Gathers on this thread and shows on another, so that neither waits. Returns the last warnings.
fn follow(
    recording: Recording,
    arguments: &Arguments,
    (request, selection): (report::Request, Selection),
    steering: Steering,
    (browser, text): (Option<Annotating>, text::Text),
    notices: &(dyn Fn() -> String + Sync),
) -> Result<String> {
    /// Finding which packages would give missing symbols takes a while.
    const WARNING_INTERVAL: Duration = Duration::from_secs(10);
    let options = ferf_samples::Options { symbols: true, live: true, ..Default::default() };
    let Reading { mut session, mut filter, .. } = selection.start(recording, options, false)?;
    let kernel = filter.objects.iter_mut().filter(|name| *name == KERNEL);
    kernel.for_each(|name| *name = ferf_symbols::KERNEL_NAME.to_vec());
    let feed = &Feed {
        settings: request.resolve(filter, &session.recording().metadata)?,
        header: report::header(arguments, &session),
        newest: Mutex::default(),
        ended: Arc::default(),
        arguments,
        steering,
    };
    let show = move || {
        let shown =
            browser.map_or_else(|| text.show(feed), |annotating| browse::show(feed, &text, annotating));
        // The recorder takes this as it would Ctrl-C.
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT);
        shown
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(report::STACK_SIZE).spawn_scoped(scope, show);
        let thread = thread.context("cannot start a thread")?;
        let (mut warnings, mut warned) = (String::new(), None::<Instant>);
        let watched = ferf_analysis::watch(
            &mut session,
            &feed.settings.query,
            &feed.steering,
            ferf_capture::is_running,
            |session, glimpse| {
                if session.has_ended() || warned.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
                    let warn = || {
                        report::warn_about_samples(arguments, session, &glimpse.profile, &feed.settings.query)
                    };
                    (warnings, warned) = (notices() + &terminal::gather(warn).1, Some(Instant::now()));
                }
                // A command that could not be started has no table.
                if !session.has_ended() || session.tally().samples() > 0 {
                    *feed.newest() = Some((glimpse, warnings.clone()));
                }
            },
        );
        feed.ended.store(true, Ordering::Relaxed);
        thread.join().map_err(|_| anyhow!("the thread that shows the profile failed"))??;
        watched.map(|()| warnings).map_err(Into::into)
    })
}
