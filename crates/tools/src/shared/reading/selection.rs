//! The filter and symbol flags, checked before any time is spent on a recording.

use anyhow::Result;
use ferf_recording::Recording;
use ferf_samples::{Filter, Options, Session};
use ferf_symbols::Search;

use super::time::{self, Times};
use super::{Reading, filter};
use crate::flags::Arguments;
use crate::shared::progress::Bar;

pub struct Selection {
    filter: Filter,
    times: Option<Times>,
    search: Search,
}

impl Selection {
    pub fn new(arguments: &Arguments) -> Result<Selection> {
        Selection::with_times(arguments, arguments.read("time", time::parse)?)
    }

    pub(super) fn with_times(arguments: &Arguments, times: Option<Times>) -> Result<Selection> {
        Ok(Selection { filter: filter::from_flags(arguments)?, times, search: super::search(arguments)? })
    }

    /// For when the ids and CPUs said what to record.
    pub fn of_any_task(self) -> Selection {
        let filter = Filter { cpus: Vec::new(), pids: Vec::new(), tids: Vec::new(), ..self.filter };
        Selection { filter, ..self }
    }

    /// For another run, in which ids and times mean something else.
    pub fn of_any_run(self) -> Selection {
        Selection { times: None, ..self.of_any_task() }
    }

    /// That the recording has what the filter looks at.
    pub(super) fn check(&self, session: &Session) -> Result<()> {
        filter::check(&self.filter, self.times.is_some(), &session.recording().metadata)
    }

    pub(super) fn filter(self, sessions: &[Session]) -> Result<Filter> {
        let times = self.times.map(|times| time::resolve(&times, sessions)).transpose()?;
        Ok(Filter { times: times.unwrap_or_default(), ..self.filter })
    }

    /// The search in `options` is replaced.
    pub fn start(mut self, recording: Recording, options: Options, progress_bar: bool) -> Result<Reading> {
        let options = Options { search: std::mem::take(&mut self.search), ..options };
        let bar = Bar::start(options.progress.clone(), progress_bar);
        let session = Session::start(recording, options)?;
        self.check(&session)?;
        let filter = self.filter(std::slice::from_ref(&session))?;
        Ok(Reading { session, filter, bar })
    }
}
