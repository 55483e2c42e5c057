//! Recordings that have been read as one: their stacks, their events and what is doubtful in them.

use ferf_diagnostic::{Diagnostic, Sink};
use ferf_profile::{Joiner, Labels, Profile, Query};
use ferf_recording::{Event, Recording};
use ferf_samples::{Fleet, Options, Unresolved, Walk};

use super::analysis::{self, Sampler, Timeline};
use crate::shared::failure::{Result, failure};
use crate::shared::reading::selection::Selection;
use crate::shared::reading::{Readings, events, fleet, warnings};

pub struct Source {
    pub fleet: Fleet,
    names: Vec<String>,
    /// Each recording has an entry.
    unresolved: Vec<Unresolved>,
    /// It counts each event's samples.
    samples: Vec<u64>,
    pub timeline: Timeline,
    profile: Profile,
    query: Query,
}

/// `Detail` says what tells stacks apart.
#[derive(Clone, Copy)]
pub struct Detail {
    pub walk: Walk,
    /// If it is set, code without symbols goes by its function, and not only by its object.
    pub groups_unnamed: bool,
    pub lines: bool,
    /// It is the widest slice of time, in nanoseconds. A base needs slices as fine as those of the recording.
    pub max_slice: u64,
}

impl Source {
    pub fn read(recording: Recording, selection: Selection, detail: Detail, quiet: bool) -> Result<Source> {
        let options =
            Options { symbols: true, itrace: Some(ferf_itrace::Options::profile()), ..Options::default() };
        Source::join(selection.start(recording, options, !quiet)?.into(), detail)
    }

    pub fn join(Readings { sessions, names, filter, bar: _bar }: Readings, detail: Detail) -> Result<Source> {
        let (mut fleet, query) = (
            Fleet::new(sessions),
            analysis::query(filter, Walk { audit: true, ..detail.walk }, detail.groups_unnamed, detail.lines)
                .map_err(|error| failure!("cannot read the profile: {error}"))?,
        );
        let (mut joiner, mut timeline) = (Joiner::new(&query), Timeline::default());
        let (mut unresolved, mut samples) = (Vec::new(), Vec::new());
        for member in 0..names.len() {
            let samplers = fleet.sessions[member].fold(|| Sampler::new(&query, detail.max_slice))?;
            let (profile, visits) = Sampler::finish(samplers).ok_or("no worker ran")?;
            unresolved.push(profile.unresolved());
            timeline.add(visits, joiner.add(&mut fleet, member, (profile, Default::default())));
            let events = fleet.events(member);
            samples.resize(fleet.resolver().metadata.events.len(), 0);
            let tally = fleet.sessions[member].tally();
            events.iter().enumerate().for_each(|(own, &event)| samples[event] += tally.event(own).samples);
        }
        let profile = joiner.finish().0;
        Ok(Source { fleet, names, unresolved, samples, timeline, profile, query })
    }

    pub fn labels(&self) -> Labels<'_> {
        Labels::new(self.fleet.resolver(), &self.profile, &self.query)
    }

    pub fn events(&self) -> &[Event] {
        &self.fleet.resolver().metadata.events
    }

    /// Returns the events that have samples, or those of them that the lists of `wanted` name, in that order.
    pub fn sampled(&self, wanted: &[&str]) -> Result<Vec<usize>> {
        let lists = wanted.iter().map(|list| events::listed(self.events(), list));
        let mut events = lists.collect::<Result<Vec<_>>>()?.concat();
        events.extend(0..if wanted.is_empty() { self.events().len() } else { 0 });
        let mut seen = vec![false; self.events().len()];
        events.retain(|&event| self.samples[event] > 0 && !std::mem::replace(&mut seen[event], true));
        Ok(events)
    }

    /// `shown` are the events that the graph has.
    pub fn warnings(&self, sink: &dyn Sink, shown: &[usize], verbose: bool) -> Vec<Diagnostic> {
        warnings::collect(sink, |sink| {
            if shown.iter().any(|&event| !self.events()[event].has_call_chains()) {
                sink.warn(Diagnostic::new(
                    "the samples have no call chains, so no callers are shown",
                    "record with --call-graph unwind",
                ));
            }
            fleet::warn_about_clocks(sink, &self.fleet.sessions, &self.names);
            fleet::warn_about_each(sink, &self.names, |sink, member| {
                let shown = warnings::Shown {
                    unresolved: self.unresolved[member].clone(),
                    lines: self.query.tree_lines,
                    verbose,
                };
                warnings::about_the_samples(sink, &self.fleet.sessions[member], &shown);
            });
        })
    }
}
