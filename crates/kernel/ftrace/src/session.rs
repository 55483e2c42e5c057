//! One trace, from setting the kernel up to giving it back.

use std::fs::File;
use std::io::{ErrorKind, Read};

use ferf_diagnostic::diagnostic;
use rustix::fs::OFlags;

use crate::directory::Directory;
use crate::instance::{Instance, JOURNAL, TracefsLock};
use crate::journal::{self, Saved, fingerprint};
use crate::plan::{Setting, kernel_version};
use crate::rings::Rings;
use crate::{Ftrace, NEEDS_FUNCTIONS, Plan, Result, Tracer, others};

pub struct Session<'a> {
    pub(crate) ftrace: &'a Ftrace<'a>,
    /// It is `None` if the kernel has the tracer only in the top directory.
    instance: Option<Instance>,
    saved: Vec<Saved>,
    /// It is `None` if no shared setting had to change.
    journal: Option<Instance>,
    /// The kernel removes no instance while one of these two is open.
    pipe: Option<File>,
    rings: Option<Rings>,
}

fn offers(directory: &Directory, tracer: Tracer) -> bool {
    directory.word("available_tracers").split(' ').any(|name| name == tracer.name())
}

fn check_kernel(top: &Directory, tracer: Tracer) -> Result<()> {
    if !offers(top, tracer) {
        let fix = match tracer {
            Tracer::Function => NEEDS_FUNCTIONS,
            Tracer::FunctionGraph => "run a kernel built with CONFIG_FUNCTION_GRAPH_TRACER",
        };
        top.read("available_tracers")?;
        return Err(diagnostic!("this kernel has no {} tracer", tracer.name()).fix(fix));
    }
    if std::fs::read("/proc/sys/kernel/ftrace_enabled").is_ok_and(|text| text.starts_with(b"0")) {
        return Err(diagnostic!("the kernel's function tracers are turned off")
            .fix("run `sysctl kernel.ftrace_enabled=1`"));
    }
    Ok(())
}

/// Before Linux 6.7, the first use of any instance takes the top buffer's promised size away, and leaves it at 7 KB.
fn keep_promised_size(top: &Directory) -> Result<()> {
    if kernel_version() < [6, 7, 0] && top.read("buffer_size_kb")?.contains("expanded") {
        top.set("buffer_size_kb", &top.words("buffer_size_kb")?)?;
    }
    Ok(())
}

impl<'a> Session<'a> {
    /// Sets everything up. Nothing is recorded before [`Self::set_recording`].
    pub fn open(ftrace: &'a Ftrace<'a>, plan: &Plan) -> Result<Session<'a>> {
        let top = &ftrace.top;
        plan.tracer.map_or(Ok(()), |tracer| check_kernel(top, tracer))?;
        let lock = TracefsLock::take(top, ftrace.sink)?;
        let instance = Some(lock.make("")?);
        let mut session =
            Session { ftrace, instance, saved: Vec::new(), journal: None, pipe: None, rings: None };
        keep_promised_size(top)?;
        if let Some(tracer) = plan.tracer.filter(|&tracer| !offers(session.buffer(), tracer)) {
            session.instance.take().map_or(Ok(()), |instance| instance.remove(top))?;
            others::check_not_borrowed(top, &["current_tracer"])?;
            others::check_top_is_free(top, tracer)?;
        }
        let (shared, own): (Vec<_>, Vec<_>) = (plan.settings(&ftrace.machine, top, session.buffer())?)
            .into_iter()
            .partition(|setting| setting.is_global || session.instance.is_none());
        if let Some(tracer) = plan.tracer {
            session.borrow(&lock, tracer, &shared, plan.inherit)?;
        }
        for Setting { file, words, .. } in own {
            if session.buffer().words(&file)? != words {
                session.buffer().set(&file, &words)?;
            }
        }
        Ok(session)
    }

    /// Makes the settings that lie outside the instance, once the journal has what they were.
    fn borrow(
        &mut self,
        lock: &TracefsLock,
        tracer: Tracer,
        settings: &[Setting],
        inherit: bool,
    ) -> Result<()> {
        let top = &self.ftrace.top;
        let changes_later = |file: &str| file == "tracing_on" || inherit && file.ends_with("_pid");
        others::check_not_borrowed(top, &Vec::from_iter(settings.iter().map(|setting| &*setting.file)))?;
        let mut saved = Vec::new();
        for Setting { file, words, is_global } in settings {
            let before = top.words(file)?;
            if before != *words && *is_global {
                others::check_unused(top, tracer, file)?;
            }
            let left = (before == *words && !changes_later(file)).then(|| fingerprint(words));
            saved.push(Saved { file: file.clone(), before, left });
        }
        if saved.iter().any(Saved::is_changed) {
            journal::write(&self.journal.insert(lock.make(JOURNAL)?).directory, &saved)?;
        }
        self.saved = saved;
        let Some(journal) = &self.journal else { return Ok(()) };
        for (saved, setting) in self.saved.iter_mut().zip(settings).filter(|(saved, _)| saved.is_changed()) {
            top.set(&setting.file, &setting.words)?;
            if !changes_later(&setting.file) {
                // The kernel shows a pattern as its matches, and rounds a size.
                saved.left = Some(fingerprint(&top.words(&setting.file)?));
                journal::write_left(&journal.directory, saved)?;
            }
        }
        Ok(())
    }

    pub(crate) fn buffer(&self) -> &Directory {
        self.instance.as_ref().map_or(&self.ftrace.top, |instance| &instance.directory)
    }

    /// Says where the session runs, and which shared settings it has changed.
    pub fn describe(&self) -> String {
        let place = self.instance.as_ref().map_or("the top directory", |instance| &instance.directory.path);
        let changed =
            Vec::from_iter(self.saved.iter().filter(|saved| saved.is_changed()).map(|saved| &*saved.file));
        let changed = if changed.is_empty() { "none".to_owned() } else { changed.join(", ") };
        format!("tracing in {place} of tracefs; shared settings to put back: {changed}")
    }

    /// Returns the names that the plan's `functions` have matched.
    pub fn matched_functions(&self) -> Result<Vec<String>> {
        self.buffer().words("set_ftrace_filter")
    }

    pub fn set_recording(&self, on: bool) -> Result<()> {
        self.buffer().set("tracing_on", &[u8::from(on).to_string()])
    }

    /// Returns the kernel's headings for the text. It must be called before anything is recorded.
    pub fn headings(&self) -> Result<String> {
        self.buffer().read("trace")
    }

    /// Takes some of the kernel's text, without waiting. Returns its length.
    pub fn read_text(&mut self, bytes: &mut [u8]) -> Result<usize> {
        let pipe = match self.pipe.take() {
            Some(pipe) => pipe,
            None => self.buffer().open("trace_pipe", OFlags::RDONLY | OFlags::NONBLOCK)?,
        };
        match self.pipe.insert(pipe).read(bytes) {
            Ok(len) => Ok(len),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
            Err(error) => Err(self.buffer().failure("read", "trace_pipe", error)),
        }
    }

    pub(crate) fn rings(&mut self) -> Result<&mut Rings> {
        let rings = match self.rings.take() {
            Some(rings) => rings,
            None => Rings::open(self.ftrace, self.buffer())?,
        };
        Ok(self.rings.insert(rings))
    }

    /// Returns how many events were never read. It is meant for the end, when all that is left has been.
    pub fn lost_events(&self) -> u64 {
        self.buffer().count(&["overrun", "commit overrun", "dropped events", "entries"])
    }

    /// Returns the settings that another program has changed since the start.
    pub fn disturbed_settings(&self) -> Vec<&str> {
        let disturbed = self.saved.iter().filter(|saved| saved.is_disturbed(&self.ftrace.top));
        disturbed.map(|saved| &*saved.file).collect()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let Ftrace { top, sink, .. } = self.ftrace;
        (self.pipe, self.rings) = (None, None);
        let removed = self.instance.take().map_or(Ok(()), |instance| instance.remove(top));
        let restored = self.journal.take().map_or(Ok(()), |journal| {
            journal::restore(top, &self.saved, *sink).and_then(|()| journal.remove(top))
        });
        [removed, restored].into_iter().filter_map(Result::err).for_each(|problem| sink.warn(problem));
    }
}
