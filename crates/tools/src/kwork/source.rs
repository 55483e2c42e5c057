//! Where the events come from, which is a recording or the running kernel, and which of them count.

use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recorder::Notice;

use super::analysis::Filter;
use super::classes::{self, Class};
use crate::record;
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::{self, Naming, Trace};
use crate::shared::text::shown;
use crate::shared::{live, reading};

flags! {
    pub struct Selection {
        reading: reading::Flags = traced::flags()
            + traced::dump_flag()
            + pick("kallsyms symfs cpu")
            + pick("vmlinux").without_letters()
            + pick_as("--time <start,stop>", "only this stretch of time, in seconds"),
        kwork: super::Flags = pick("kwork"),
        name: Option<String> = text("-n, --name <name>", "only the work of this name, such as NET_RX or vmstat_update"),
    }
}

flags! {
    pub struct Live {
        use_bpf: bool = switch("-b, --use-bpf", "watch now and read no recording, until Ctrl-C or the end of a command"),
        record: record::Flags =
            pick_as("-m, --mmap-pages <pages>", "with -b: the size of each CPU's ring, in pages or with a unit"),
    }
}

impl Selection {
    pub fn filter(&self, trace: &Trace, classes: &[Class]) -> Result<Filter> {
        let window = match &trace.times()?[..] {
            [] => 0..=u64::MAX,
            [window] => window.clone(),
            _ => return Err(usage!("--time takes one stretch of time here")),
        };
        let cpus = self.reading.cpu.clone().unwrap_or_default();
        Ok(Filter { classes: classes.into(), cpus, name: self.name.clone(), window })
    }

    /// Warns of the classes that can give no rows, and of the tracepoints that the others lack. `needed` says whether the
    /// result depends on a tracepoint.
    pub fn warn_of_classes(&self, cx: &Context, trace: &Trace, needed: impl Fn(&str) -> bool) {
        let classes = self.kwork.classes();
        if classes == [Class::Sched] {
            let fix = "use `ferf kwork top`, `ferf sched latency` or `ferf sched timehist`";
            return cx.warn(Diagnostic::new("the class sched has no handlers to show here", fix));
        }
        let is_recorded = |class: &Class| class.tracepoints().names.split(' ').any(|name| trace.has(name));
        // Without -k, a recording that was made of some classes is taken as it is.
        let wants_all = self.kwork.classes.is_some() || !classes.iter().any(is_recorded);
        let wanted =
            classes.iter().filter(|&class| *class != Class::Sched && (wants_all || is_recorded(class)));
        let names = wanted.flat_map(|class| class.tracepoints().names.split(' '));
        let missing: Vec<_> = names.filter(|name| needed(name) && !trace.has(name)).collect();
        if !missing.is_empty() {
            cx.warn(
                diagnostic!("the recording lacks the events {}", missing.join(", "))
                    .fix(format!("make it with `ferf kwork -k {} record`", classes::list(classes))),
            );
        }
    }

    /// Explains an empty result by the flags that may have caused it.
    pub fn warn_of_nothing(&self, cx: &Context) {
        let given = [
            self.name.as_ref().map(|name| format!("-n '{}'", shown(name))),
            self.reading.cpu.as_ref().map(|_| "-C".to_owned()),
            self.reading.time.as_ref().map(|_| "--time".to_owned()),
        ];
        let given: Vec<_> = given.into_iter().flatten().collect();
        if !given.is_empty() {
            cx.warn(
                diagnostic!("nothing matches {}", given.join(" and "))
                    .fix("leave that out to see the names, CPUs and times that there are"),
            );
        }
    }
}

/// Gives the recording to `show`, unless `-D` prints it.
pub fn read(
    cx: &Context,
    flags: &reading::Flags,
    naming: Naming,
    show: impl FnOnce(Trace) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let Some(trace) = traced::open(cx, flags, naming, "kwork record")? else { return Ok(ExitCode::SUCCESS) };
    let names: Vec<_> = Class::ALL.iter().flat_map(|class| class.tracepoints().names.split(' ')).collect();
    trace.need(&names, "kwork", "kwork record")?;
    show(trace)
}

impl Live {
    /// Gives `show` the events of these classes as they happen with `-b`, and otherwise the recording.
    pub fn watch_or_read(
        &self,
        cx: &Context,
        flags: &reading::Flags,
        classes: &[Class],
        naming: Naming,
        show: impl FnOnce(Trace) -> Result<ExitCode> + Send,
    ) -> Result<ExitCode> {
        if self.use_bpf {
            return self.watch(cx, flags, classes, naming, show);
        }
        if let Some(word) = self.record.watch.command.first() {
            return Err(usage!("'{}' is not a flag", shown(word.as_encoded_bytes()))
                .fix("name a recording with -i, or give -b to watch while a command runs"));
        }
        if self.record.mmap_pages.is_some() {
            return Err(usage!("-m is for watching live").fix("add -b, or give it to `ferf kwork record`"));
        }
        read(cx, flags, naming, show)
    }

    fn watch(
        &self,
        cx: &Context,
        flags: &reading::Flags,
        classes: &[Class],
        naming: Naming,
        show: impl FnOnce(Trace) -> Result<ExitCode> + Send,
    ) -> Result<ExitCode> {
        if !flags.input.is_empty() || flags.dump_raw_trace || flags.time.is_some() {
            return Err(usage!("-i, -D and --time are for a recording, but -b asks to watch live")
                .fix("leave out one or the other"));
        }
        let (search, mut record) = (reading::search(cx, flags)?, self.record.clone());
        // Even with -C, every CPU is watched, because work can be queued on one and run on another.
        super::everywhere(&mut record);
        record.mmap_pages = self.record.mmap_pages.or(record.mmap_pages);
        record.no_buildid = Some(true);
        record.watch.add_first(classes::events(classes)?);
        let options = record::options(cx, cx, &record)?;
        let mut notify = |notice: Notice| {
            if matches!(notice, Notice::Ready { .. }) && record.watch.command.is_empty() {
                cx.say("Starting trace, Hit <Ctrl+C> to stop and report");
            }
            record::tell(cx, notice, false, false);
        };
        live::record(options, &mut notify, move |recording| {
            show(traced::live(cx, flags, search, recording, naming)?)
        })
    }
}
