//! From a recording and its base to what the views show.

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};

use super::analysis::Builder;
use super::source::Source;
use super::text::{Event, Flame};
use crate::shared::failure::{Result, failure};

/// Returns, for each of a recording's events, its place among the `shown` ones.
fn numbers(source: &Source, shown: &[Option<usize>]) -> Vec<Option<u32>> {
    let mut places = vec![None; source.events().len()];
    for (place, event) in (0..).zip(shown).filter_map(|(place, event)| Some((place, (*event)?))) {
        places[event].get_or_insert(place);
    }
    places
}

pub struct Drawing {
    builder: Builder,
    events: Vec<Event>,
    base: Option<String>,
    lost: u64,
    warnings: Vec<Diagnostic>,
    verbose: bool,
}

impl Drawing {
    pub fn new(
        sink: &dyn Sink,
        mut builder: Builder,
        source: &Source,
        shown: &[usize],
        verbose: bool,
    ) -> Drawing {
        let events: Vec<_> = shown.iter().copied().map(Some).collect();
        builder.add(&source.labels(), &source.timeline, &numbers(source, &events));
        let event = |&event: &usize| {
            let event = &source.events()[event];
            Event { name: event.name.clone(), is_time: event.counts_time(), has_spans: event.has_spans() }
        };
        Drawing {
            builder,
            events: shown.iter().map(event).collect(),
            base: None,
            lost: source.fleet.lost(),
            warnings: source.warnings(sink, shown, verbose),
            verbose,
        }
    }

    /// Events are paired by name. If none can be, the first of each are.
    pub fn compare(&mut self, sink: &dyn Sink, base: &Source, name: String) -> Result<()> {
        let sampled = base.sampled(&[])?;
        let Some(&first) = sampled.first() else {
            return Err(
                failure!("{name} has no samples to compare with").fix("give --diff another recording")
            );
        };
        let like =
            |event: &Event| sampled.iter().copied().find(|&other| base.events()[other].name == event.name);
        let mut paired: Vec<Option<usize>> = self.events.iter().map(like).collect();
        if let (true, Some(event)) = (paired.iter().all(Option::is_none), self.events.first()) {
            paired[0] = Some(first);
            self.warnings.push(
                diagnostic!("{} is compared with {} of {name}", event.name, base.events()[first].name)
                    .fix("record both with the same -e"),
            );
        }
        for (event, _) in self.events.iter().zip(&paired).filter(|(_, other)| other.is_none()) {
            self.warnings.push(
                diagnostic!("{name} has no samples of {}, so all of those count as new", event.name)
                    .fix("record both with the same -e"),
            );
        }
        if let Some(names) = self.builder.add_base(&base.labels(), &base.timeline, &numbers(base, &paired)) {
            let [old, new] = names.map(crate::shared::text::shown);
            self.warnings
                .push(diagnostic!("the command {old} of {name} is taken to be the same program as {new}"));
        }
        let shown: Vec<usize> = paired.into_iter().flatten().collect();
        let warnings = base.warnings(sink, &shown, self.verbose);
        self.warnings.extend(warnings.into_iter().map(|warning| warning.context(format!("in {name}"))));
        self.base = Some(name);
        Ok(())
    }

    pub fn finish(self, title: String) -> Flame {
        let Drawing { builder, events, base, lost, warnings, .. } = self;
        Flame {
            graph: builder.finish(),
            title,
            events,
            base,
            is_part: false,
            lost,
            warnings,
            excerpts: Vec::new(),
        }
    }
}
