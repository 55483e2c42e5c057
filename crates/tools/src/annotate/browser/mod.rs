//! The page of one function's instructions, and the way from one function to the next.

mod lines;
mod page;

use std::ops::Range;

use ferf_profile::instructions::{Counts, Sampled};
use ferf_samples::{ObjectId, Resolver};
use ferf_symbols::SymbolId;
use page::{Exit, Page};

use super::analysis::{Annotator, NoCode, Options};
use super::text::{Heading, Style};
use crate::shared::browser::{BrowserExit, Screen};
use crate::shared::text::shown;

/// These settings say how code is read and shown. What the user changes carries over from one function to the next.
#[derive(Default)]
pub struct AnnotateSettings {
    annotator: Annotator,
    style: Style,
}

impl AnnotateSettings {
    pub fn new(options: Options, style: Style) -> AnnotateSettings {
        AnnotateSettings { annotator: Annotator::new(options), style }
    }
}

/// A `Subject` holds the samples that pages show.
struct Subject<'a> {
    resolver: &'a Resolver<'a>,
    counts: &'a Counts,
    events: Range<usize>,
    heading: Heading,
}

impl<'a> Subject<'a> {
    fn new(resolver: &'a Resolver<'a>, counts: &'a Counts, events: Range<usize>) -> Subject<'a> {
        let heading = Heading::new(resolver.metadata, counts, events.clone());
        Subject { resolver, counts, events, heading }
    }

    /// `among` says which of several functions this is, if keys can step to the others.
    fn open(
        &self,
        screen: &mut Screen,
        (object, symbol): (ObjectId, SymbolId),
        choices: &mut AnnotateSettings,
        among: Option<(usize, usize)>,
    ) -> Result<Result<Exit, NoCode>, BrowserExit> {
        match choices.annotator.annotate(self.resolver, self.counts, object, symbol, self.events.clone()) {
            Ok(annotation) => Page::new(self, &annotation, choices, among).run(screen).map(Ok),
            Err(why) => Ok(Err(why)),
        }
    }

    fn explain(
        &self,
        screen: &mut Screen,
        (object, symbol): (ObjectId, SymbolId),
        why: &NoCode,
    ) -> Result<(), BrowserExit> {
        let (name, path) = (self.resolver.symbol_name(object, symbol), &self.resolver.object(object).path);
        let text = ferf_diagnostic::Diagnostic::new(shown(why.to_string()), why.fix())
            .context(shown(path))
            .to_string();
        screen.read(&format!("Cannot annotate {}", shown(name)), &text)
    }

    fn visit(
        &self,
        screen: &mut Screen,
        function: (ObjectId, SymbolId),
        choices: &mut AnnotateSettings,
    ) -> Result<(), BrowserExit> {
        self.open(screen, function, choices, None)?
            .map_or_else(|why| self.explain(screen, function, &why), |_| Ok(()))
    }
}

/// Shows a function until the user goes back, or else why it cannot be shown.
pub fn annotate(
    screen: &mut Screen,
    resolver: &Resolver,
    counts: &Counts,
    object: ObjectId,
    symbol: SymbolId,
    events: Range<usize>,
    choices: &mut AnnotateSettings,
) -> Result<(), BrowserExit> {
    Subject::new(resolver, counts, events).visit(screen, (object, symbol), choices)
}

/// Shows the first function of the first table, with keys for the others. `skip_missing` passes over those whose
/// code cannot be had.
pub fn annotate_all(
    screen: &mut Screen,
    resolver: &Resolver,
    counts: &Counts,
    tables: &[(Range<usize>, Vec<Sampled>)],
    skip_missing: bool,
    choices: &mut AnnotateSettings,
) -> Result<(), BrowserExit> {
    let subjects: Vec<_> =
        tables.iter().map(|(events, _)| Subject::new(resolver, counts, events.clone())).collect();
    let mut all: Vec<(&Subject, &Sampled)> = (subjects.iter().zip(tables))
        .flat_map(|(subject, (_, functions))| functions.iter().map(move |function| (subject, function)))
        .collect();
    let item = |&(subject, function): &(&Subject, &Sampled)| {
        let share = 100.0 * function.weights[0].period as f64
            / counts.total(subject.events.start).period.max(1) as f64;
        let (name, object) =
            (resolver.symbol_name(function.object, function.symbol), resolver.object(function.object));
        let events = if tables.len() > 1 { format!("{}  ", subject.heading.events) } else { String::new() };
        format!("{share:6.2}%  {events}{}  ({})", shown(name), shown(&object.name))
    };
    let (mut at, mut backwards) = (0, false);
    while let Some(&(subject, &Sampled { object, symbol, .. })) = all.get(at) {
        let (count, among) = (all.len(), Some((at + 1, all.len())).filter(|_| all.len() > 1));
        let list =
            |screen: &mut Screen| screen.choose("Functions", &all.iter().map(item).collect::<Vec<_>>());
        at = match subject.open(screen, (object, symbol), choices, among)? {
            Ok(Exit::Back) => break,
            Ok(Exit::List) => list(screen)?.unwrap_or(at),
            Ok(step) => {
                backwards = step == Exit::Previous;
                (at + if backwards { count - 1 } else { 1 }) % count
            }
            Err(_) if skip_missing && count > 1 => {
                all.remove(at);
                (at + if backwards { count - 2 } else { 0 }) % (count - 1)
            }
            Err(why) => {
                subject.explain(screen, (object, symbol), &why)?;
                among.map_or(Ok(None), |_| list(screen))?.unwrap_or(count)
            }
        };
    }
    Ok(())
}
