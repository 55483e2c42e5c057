//! `ferf top`.

mod browse;
mod feed;
mod flags;
mod gather;
mod stdio;
mod text;

use std::process::ExitCode;

use feed::Feed;
use ferf_abi::attr::pmu;
use ferf_capture::Tasks;
use ferf_diagnostic::{Log, Sink};
use ferf_events::Rate;
use ferf_profile::TopControls;
use ferf_recorder::Options;
pub use flags::{Flags, delay};
use gather::follow;
use text::{Annotated, Source};

use crate::report;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Describe, Result, usage};
use crate::shared::flags::{Operands, Spelled};
use crate::shared::reading::selection::Selection;

pub const COMMAND: Command = Command {
    name: "top",
    summary: "Show where samples fall, as they come",
    action: &Run(run),
    operands: Operands::Command("[--] [<command>]"),
    examples: &[
        ("Watch where the machine spends its time", "top"),
        ("Watch one process, with its call stacks", "top -g -p 1234"),
    ],

    ..Command::USUAL
};

fn source(flags: &Flags, options: &Options) -> Source {
    let machine = ferf_machine::Machine::this();
    let max = machine.limits().max_sample_rate;
    let rate = match options.sampling.rate {
        _ if options.events.events.iter().any(|event| event.attr.pmu == pmu::TRACEPOINT) => None,
        Rate::Period(period) => Some(period.to_string()),
        Rate::Frequency(hz) => Some(format!("{}Hz", hz.unwrap_or(4000).min(max))),
        Rate::Highest => Some(format!("{}Hz", max)),
    };
    fn typed<V>(value: &Option<Spelled<V>>) -> &str {
        value.as_ref().map_or("", |value| &value.text)
    }
    let watch = &flags.record.watch;
    let tasks = match &options.tasks {
        Some(Tasks::Processes(_) | Tasks::Set(_)) => format!("target_pid: {}", typed(&watch.pid)),
        Some(Tasks::Threads(_)) => format!("target_tid: {}", typed(&watch.tid)),
        Some(Tasks::User(_)) => format!("uid: {}", typed(&watch.uid)),
        Some(_) => "all".to_owned(),
        None => format!("command: {}", options.command[0].display()),
    };
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    let cpus = match (&options.cpus, &options.tasks) {
        (Some(cpus), _) => format!(", CPU{}: {}", plural(cpus.len()), typed(&watch.cpu)),
        (None, Some(Tasks::All | Tasks::User(_))) => {
            let count = machine.online_cpus().map_or(1, |cpus| cpus.len());
            format!(", {count} CPU{}", plural(count))
        }
        _ => String::new(),
    };
    let has_guests = watch.sides.is_some_and(ferf_samples::Sides::include_guests);
    Source { rate, target: tasks + &cpus, has_guests }
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let controls = TopControls {
        delay_ms: flags.delay.unwrap_or(2000).into(),
        zeroing: flags.zero.into(),
        hides_kernel: flags.hide_kernel_symbols.into(),
        hides_user: flags.hide_user_symbols.into(),
    };
    if flags.hide_kernel_symbols && flags.hide_user_symbols {
        return Err(usage!("-K and -U together leave nothing to show").fix("give only one of them"));
    }
    // The screen is about to be cleared, so what the recorder says is said again at the end.
    let (notices, stop) =
        (Log::default(), ferf_recorder::StopHandle::new().describe("cannot make an eventfd")?);
    let pass_on =
        |messages: Vec<ferf_diagnostic::Message>| messages.into_iter().for_each(|message| cx.emit(message));
    let options = crate::record::options(cx, &notices, &flags.for_record())
        .inspect_err(|_| pass_on(notices.messages()))?;
    let options = Options { stop: Some(stop.clone()), ..options };
    let events = &options.events.events;
    if events.iter().any(|event| event.sample_read) {
        return Err(
            usage!("`top` cannot show events with :S").fix("leave it out, or use `record` and `report`")
        );
    }
    let showing = &flags.for_report(events.iter().all(|event| event.attr.pmu == pmu::TRACEPOINT));
    let (request, selection) = (report::Request::new(showing)?, Selection::new(cx, &showing.reading)?);
    // Only tracepoints add keys, so without them a mistake is found before the command starts.
    if events.iter().all(|event| event.attr.pmu != pmu::TRACEPOINT) {
        request.check_keys(cx, &Default::default())?;
    }
    let annotating = report::annotating(showing)?;
    let text = stdio::Text {
        source: source(flags, &options),
        entries: flags.entries.filter(|&entries| entries > 0),
        keys: options.command.is_empty(),
        more_than: flags.count_filter.unwrap_or(0),
        annotated: flags.sym_annotate.clone().map(|symbol| Annotated::new(symbol, showing)).transpose()?,
    };
    let needs_text = flags.count_filter.is_some() || flags.sym_annotate.is_some();
    if needs_text && showing.tui == Some(true) {
        return Err(usage!("--count-filter and --sym-annotate are for --stdio, and not for --tui"));
    }
    let (browser, verbose) = (!needs_text && report::wants_browser(showing)?, flags.record.verbose);
    let mut notify = |notice: ferf_recorder::Notice| crate::record::tell(&notices, notice, false, verbose);
    let view = gather::View {
        flags: showing,
        request,
        selection,
        controls,
        annotating: browser.then_some(annotating),
        text,
        lists_symbols: flags.dump_symtab,
    };
    let warnings = crate::shared::live::record(options, &mut notify, |recording| {
        follow(cx, recording, view, &notices, &stop)
    });
    // The view has what the recorder said until the last refresh, but not what it says at its end.
    let (mut messages, mut late) =
        (warnings.as_ref().map_or_else(|_| Vec::new(), Vec::clone), notices.messages());
    late.retain(|notice| messages.iter().all(|message| message.diagnostic.what != notice.diagnostic.what));
    messages.extend(late);
    pass_on(messages);
    warnings.map(|_| ExitCode::SUCCESS)
}
