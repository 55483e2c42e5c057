//! The page of `report` and `top`: a table whose rows unfold into call trees.

mod flame;
mod keys;
mod lines;
mod outline;
mod page;
mod zoom;

use std::ops::Range;

use ferf_abi::SampleId;
use ferf_profile::examples::Examples;
use ferf_profile::instructions::Counts;
use ferf_profile::{Folding, Labels, Order, Profile, Query};
use ferf_samples::Resolver;
use outline::Folds;
use page::{Interpreter, Next, Page};
use zoom::Zoom;

use super::text::Style;
use crate::annotate::browser::AnnotateSettings;
use crate::shared::browser::cursor::Cursor;
use crate::shared::browser::{BrowserExit, Screen};
use crate::shared::command::Context;
use crate::shared::title::Title;
use crate::shared::values;

/// A `Subject` is what there is to look at.
pub struct Subject<'a> {
    pub resolver: Resolver<'a>,
    pub profile: &'a Profile,
    pub counts: &'a Counts,
    pub labels: &'a Labels<'a>,
    pub query: &'a Query,
    pub style: &'a Style,
    /// These are the events that share each table. There is at least one.
    pub tables: &'a [(Title, Range<usize>)],
    /// It holds what the recording says about itself.
    pub header: &'a str,
    /// It holds what is missing from the profile, as it would be printed.
    pub warnings: &'a str,
    pub examples: Option<(&'a Examples, &'a Around<'a>)>,
    pub live: Option<Live<'a>>,
}

/// This returns what `script` prints for the time around a sample.
type Around<'a> = dyn Fn(&SampleId) -> String + 'a;

/// `Live` is for a profile that a newer one will replace.
pub struct Live<'a> {
    /// It is added to the title.
    pub state: String,
    /// It returns whether the newer one is there.
    pub stale: &'a dyn Fn() -> bool,
    /// It holds the keys that the caller handles, each with what it does.
    pub keys: &'a [(&'a str, &'a str)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Quit,
    Stale,
    /// The user pressed one of [`Live::keys`].
    Key(char),
}

/// A `Report` holds what the user has chosen. It names things by their text, so it carries over from one profile to the
/// next.
#[derive(Default)]
pub struct Report {
    table: usize,
    /// These replace the query's and the style's.
    order: Option<Order>,
    relative: Option<bool>,
    limit: Option<f64>,
    /// It says whether an interpreter's own frames are shown, once the user has chosen.
    shows_interpreter: Option<bool>,
    zooms: Vec<Zoom>,
    folds: Folds,
    cursor: Cursor,
    /// It is the entry that the cursor stays on while rows change places.
    followed: Option<u64>,
    no_headers: bool,
    flame: Option<flame::Choices>,
    annotating: AnnotateSettings,
}

impl Report {
    pub fn new(cx: &Context, annotating: AnnotateSettings) -> Report {
        let no_headers = cx.setting("ui.show-headers", values::boolean) == Some(false);
        Report { annotating, no_headers, ..Report::default() }
    }

    /// It draws call trees by recursion, so it needs a large stack.
    pub fn browse(&mut self, screen: &mut Screen, subject: &Subject) -> Result<Outcome, BrowserExit> {
        let folded =
            Folding::new(&subject.resolver, subject.profile).map(|folding| folding.apply(subject.profile));
        let folded_labels = folded.as_ref().map(|profile| subject.labels.for_same_frames(profile));
        loop {
            self.table %= subject.tables.len();
            let query = Query {
                order: self.order.unwrap_or(subject.query.order),
                relative: self.relative.unwrap_or(subject.query.relative),
                ..subject.query.clone()
            };
            let mut style = subject.style.clone();
            if let Some(limit) = self.limit {
                style.limit = limit;
                style.call_graph.iter_mut().for_each(|graph| graph.threshold = limit);
            }
            // A filter may ask for the very frames that folding would take away.
            let shows = self.shows_interpreter.unwrap_or(query.filter.restricts_code());
            let (labels, interpreter) = match &folded_labels {
                None => (subject.labels, Interpreter::Absent),
                Some(_) if shows => (subject.labels, Interpreter::Shown),
                Some(labels) => (labels, Interpreter::Folded),
            };
            let mut histogram = style.histogram(labels, &query, subject.tables[self.table].1.clone());
            match Page::new(self, subject, &mut histogram, &style, interpreter).run(screen)? {
                Next::Count => {}
                Next::Return(outcome) => return Ok(outcome),
            }
        }
    }
}
