//! The filter and symbol flags, checked before any time is spent on a recording.

use anyhow::Result;
use ferf_recording::Recording;
use ferf_samples::{Filter, Options, Session};
use ferf_symbols::Search;

use super::time::{self, Times};
use super::{Reading, filter};
use crate::flags::Arguments;
use crate::terminal::Bar;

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

    /// The search in `options` is replaced.
    pub fn start(self, recording: Recording, options: Options, progress_bar: bool) -> Result<Reading> {
        let Selection { mut filter, times, search } = self;
        let options = Options { search, ..options };
        let bar = Bar::start(options.progress.clone(), progress_bar);
        let session = Session::start(recording, options)?;
        filter::check(&filter, times.is_some(), &session.recording().metadata)?;
        filter.times = times.map(|times| time::resolve(&times, &session)).transpose()?.unwrap_or_default();
        Ok(Reading { session, filter, bar })
    }
}
