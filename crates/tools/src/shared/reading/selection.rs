//! The filter and symbol flags, checked before any time is spent on a recording.

use ferf_recording::Recording;
use ferf_samples::{Filter, Options, Session, Sides, Switching};
use ferf_symbols::Search;

use super::time::{self, Times};
use super::{Flags, Reading, filter};
use crate::shared::command::Context;
use crate::shared::failure::Result;
use crate::shared::progress::Bar;

pub struct Selection {
    filter: Filter,
    times: Option<Times>,
    search: Search,
}

impl Selection {
    pub fn new(cx: &Context, flags: &Flags) -> Result<Selection> {
        Selection::with_times(cx, flags, flags.time.as_ref().map(|times| times.value.clone()))
    }

    pub(super) fn with_times(cx: &Context, flags: &Flags, times: Option<Times>) -> Result<Selection> {
        let filter = Filter {
            cpus: flags.cpu.clone().unwrap_or_default(),

            pids: flags.pid.clone().unwrap_or_default(),
            tids: flags.tid.clone().unwrap_or_default(),
            commands: flags.comms.clone().unwrap_or_default(),
            objects: flags.dsos.clone().unwrap_or_default(),
            symbols: flags.symbols.clone().unwrap_or_default(),
            sides: flags.sides,
            switching: (flags.switch_on.is_some() || flags.switch_off.is_some()).then(|| Switching {
                on: flags.switch_on.clone(),
                off: flags.switch_off.clone(),
                shows_changes: flags.show_on_off_events,
            }),
            ..Filter::default()
        };
        Ok(Selection { filter, times, search: super::search(cx, flags)? })
    }

    /// Lets the processes with these names pass, beside those of `--pid`.
    pub fn with_process_names(self, process_names: Vec<Vec<u8>>) -> Selection {
        Selection { filter: Filter { process_names, ..self.filter }, ..self }
    }

    /// Adapts the selection for when the ids and CPUs said what to record.
    pub fn of_any_task(self) -> Selection {
        let filter = Filter { cpus: Vec::new(), pids: Vec::new(), tids: Vec::new(), ..self.filter };
        Selection { filter, ..self }.with_process_names(Vec::new())
    }

    /// Adapts the selection for another run, in which ids and times mean something else.
    pub fn of_any_run(self) -> Selection {
        Selection { times: None, ..self.of_any_task() }
    }

    pub(super) fn switching(&self) -> Option<Switching> {
        self.filter.switching.clone()
    }

    /// Returns whether the host's samples count. If not, its symbols need not be loaded ahead.
    pub(super) fn shows_host(&self) -> bool {
        self.filter.sides != Some(Sides::Guest)
    }

    /// Checks that the recording has what the filter looks at.
    pub(super) fn check(&self, session: &Session) -> Result<()> {
        filter::check(&self.filter, self.times.is_some(), &session.recording().metadata)
    }

    pub(super) fn filter(self, sessions: &mut [Session]) -> Result<Filter> {
        let times = self.times.map(|times| time::resolve(&times, sessions)).transpose()?.unwrap_or_default();
        sessions.iter_mut().for_each(|session| session.clip_spans(&times));
        Ok(Filter { times, ..self.filter })
    }

    /// The search in `options` is replaced.
    pub fn start(self, recording: Recording, options: Options, progress_bar: bool) -> Result<Reading> {
        self.start_naming(None, recording, options, progress_bar)
    }

    /// Does what [`Self::start`] does, for one of several recordings. A filter that does not fit it says its `name`.
    pub fn start_naming(
        mut self,
        name: Option<&std::path::Path>,
        recording: Recording,
        options: Options,
        progress_bar: bool,
    ) -> Result<Reading> {
        let (search, symbols) = (std::mem::take(&mut self.search), options.symbols && self.shows_host());
        let options = Options { search, symbols, switching: self.switching(), ..options };
        let bar = Bar::start(options.progress.clone(), progress_bar);
        let mut session = Session::start(recording, options)?;
        let filter = self.check(&session).and_then(|()| self.filter(std::slice::from_mut(&mut session)));
        let filter = filter
            .map_err(|failure| name.iter().fold(failure, |failure, name| failure.context(name.display())))?;
        Ok(Reading { session, filter, bar })
    }
}
