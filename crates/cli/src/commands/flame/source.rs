//! One recording that has been read: its stacks, its events and what is doubtful in it.

use anyhow::{Context, Result};
use ferf_abi::attr::field;
use ferf_analysis::flame::{self, Sampler, Timeline};
use ferf_analysis::{Labels, Profile, Query};
use ferf_recording::feature::id;
use ferf_recording::{Event, Feature, Recording};
use ferf_samples::{Options, Session, Walk};

use crate::failure::usage;
use crate::reading::selection::Selection;
use crate::reading::{Reading, warnings};
use crate::terminal;

pub struct Source {
    pub session: Session,
    pub timeline: Timeline,
    profile: Profile,
    query: Query,
}

/// `cycles` also names `cycles:u` and `cpu_core/cycles/`.
fn goes_by(event: &str, name: &str) -> bool {
    event == name
        || event.rsplit_once(':').is_some_and(|(bare, _)| bare == name)
        || event.split('/').any(|part| part == name)
}

impl Source {
    pub fn read(recording: Recording, selection: Selection, walk: Walk, quiet: bool) -> Result<Source> {
        let Reading { mut session, filter, bar: _bar } =
            selection.start(recording, Options { symbols: true, ..Options::default() }, !quiet)?;
        let query = flame::query(filter, Walk { audit: true, ..walk })?;
        let (profile, timeline) =
            Sampler::finish(session.fold(|| Sampler::new(&query))?).context("no worker ran")?;
        Ok(Source { session, timeline, profile, query })
    }

    pub fn labels(&self) -> Labels<'_> {
        Labels::new(self.session.scene(), &self.profile, &self.query)
    }

    pub fn events(&self) -> &[Event] {
        &self.session.recording().metadata.events
    }

    /// The events that have samples, or those of them that are `wanted`, in that order.
    pub fn sampled(&self, wanted: &[String]) -> Result<Vec<usize>> {
        let named = |name: &String| {
            let all = 0..self.events().len();
            let exact: Vec<usize> = all.clone().filter(|&event| self.events()[event].name == *name).collect();
            let near = || all.filter(|&event| goes_by(&self.events()[event].name, name)).collect();
            Some(if exact.is_empty() { near() } else { exact }).filter(|found| !found.is_empty()).ok_or_else(
                || {
                    let names: Vec<&str> = self.events().iter().map(|event| &*event.name).collect();
                    usage!("the recording has no event '{name}'\n   fix: give -e one of {}", names.join(", "))
                },
            )
        };
        let mut events = wanted.iter().map(named).collect::<Result<Vec<_>>>()?.concat();
        events.extend(0..if wanted.is_empty() { self.events().len() } else { 0 });
        let mut seen = vec![false; self.events().len()];
        events.retain(|&event| {
            self.session.tally().event(event).samples > 0 && !std::mem::replace(&mut seen[event], true)
        });
        Ok(events)
    }

    /// The command that was recorded, if the recorder's own words show where it starts.
    pub fn command(&self) -> Option<String> {
        let Feature::CommandLine(words) = self.session.recording().metadata.features.get(&id::CMDLINE)?
        else {
            return None;
        };
        let start = words.iter().position(|word| word == "--")? + 1;
        Some(words[start..].join(" ")).filter(|command| !command.is_empty())
    }

    /// `shown` are the events that the graph has.
    pub fn warnings(&self, shown: &[usize], verbose: bool) -> Vec<String> {
        terminal::warnings_of(|| {
            if shown.iter().any(|&event| !self.events()[event].attr.samples(field::CALLCHAIN)) {
                terminal::warn(
                    "the samples have no call chains, so no callers are shown\n   fix: record with --call-graph unwind",
                );
            }
            let shown = warnings::Shown { unresolved: self.profile.unresolved(), lines: false, verbose };
            warnings::about_the_samples(&self.session, &shown);
        })
    }
}
