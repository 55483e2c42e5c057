//! `ferf top`.

mod browse;
mod feed;
mod flags;
mod stdio;
mod text;

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use feed::{Feed, follow};
use ferf_abi::attr::pmu;
use ferf_capture::Tasks;
use ferf_events::Rate;
use ferf_profile::Steering;
use ferf_recorder::Options;
use text::Source;

use crate::flags::{Arguments, Command, Operands};
use crate::report;
use crate::shared::failure::usage;
use crate::shared::reading::selection::Selection;
use crate::shared::{terminal, values, watching};

pub const COMMAND: Command = Command {
    name: "top",
    summary: "Show where samples fall, as they come",
    operands: Operands::Command("[--] [<command>]"),
    flags: &[
        watching::FLAGS,
        flags::SAMPLING,
        flags::OWN,
        flags::SHOWING,
        crate::shared::reading::annotation::FLAGS,
    ],
    absent: flags::ABSENT,
    run,
};

fn source(arguments: &Arguments, options: &Options) -> Source {
    let machine = ferf_machine::Machine::this();
    let most = machine.limits().max_sample_rate;
    let rate = match options.sampling.rate {
        _ if options.events.events.iter().any(|event| event.attr.pmu == pmu::TRACEPOINT) => None,
        Rate::Period(period) => Some(period.to_string()),
        Rate::Frequency(hz) => Some(format!("{}Hz", hz.unwrap_or(4000).min(most))),
        Rate::Highest => Some(format!("{}Hz", most)),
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
            let count = machine.online_cpus().map_or(1, |cpus| cpus.len());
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
    let (options, said) = terminal::gather(|| crate::record::options(&flags::for_record(arguments)?));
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
    // Only tracepoints add keys, so without them a mistake is found before the command starts.
    if events.iter().all(|event| event.attr.pmu != pmu::TRACEPOINT) {
        request.0.check_keys(&Default::default())?;
    }
    let annotating = report::annotating(showing)?;
    let text = stdio::Text {
        source: source(arguments, &options),
        entries: arguments.read("entries", values::integer)?.filter(|&entries| entries > 0),
        keys: options.command.is_empty(),
    };
    let (browser, verbose) = (report::wants_browser(showing)?, arguments.on("verbose"));
    let notices = Mutex::new(said);
    let notices = || notices.lock().unwrap_or_else(PoisonError::into_inner);
    let mut notify = |notice: ferf_recorder::Notice| {
        *notices() += &terminal::gather(|| crate::record::tell(notice, false, verbose)).1
    };
    let read = |recording| {
        follow(recording, showing, request, steering, (browser.then_some(annotating), text), &|| {
            notices().clone()
        })
    };
    let warnings = crate::shared::live::record(options, &mut notify, read);
    terminal::say(warnings.as_ref().unwrap_or(&notices()));
    warnings.map(|_| ExitCode::SUCCESS)
}
