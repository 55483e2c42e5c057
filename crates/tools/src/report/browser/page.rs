//! One histogram on the screen.

use std::io;

use ferf_profile::{FrameId, Histogram, Key as SortKey, Order, Row};
use ferf_samples::ObjectId;
use ferf_symbols::SymbolId;
use foldhash::HashSet;

use super::outline::{Entry, Item, Outline};
use super::zoom::Zoom;
use super::{Outcome, Report, Subject, lines};
use crate::report::text::{Columns, Style, about};
use crate::shared::browser::line::{Line, Look};
use crate::shared::browser::screen::{BrowserExit, Key, Screen, View};

/// `Next` says why a page has ended.
pub(super) enum Next {
    /// The choices call for another histogram.
    Count,
    Return(Outcome),
}

/// `Interpreter` says what has become of an interpreter's own frames, in the stacks that have a function of its language.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interpreter {
    Absent,
    Folded,
    Shown,
}

pub(super) struct Page<'a> {
    pub report: &'a mut Report,
    pub subject: &'a Subject<'a>,
    pub histogram: &'a Histogram<'a>,
    /// The zooms let these rows through.
    pub rows: Vec<Row>,
    /// It is shown in the last line until the next key.
    pub note: String,
    pub columns: Columns<'a>,
    pub outline: Outline,
    pub sampled: HashSet<(ObjectId, SymbolId)>,
    pub interpreter: Interpreter,
}

impl<'a> Page<'a> {
    pub fn new<'h: 'a>(
        report: &'a mut Report,
        subject: &'a Subject<'a>,
        histogram: &'a mut Histogram<'h>,
        style: &'a Style,
        interpreter: Interpreter,
    ) -> Page<'a> {
        let mut rows = histogram.rows.clone();
        rows.retain(|&row| report.zooms.iter().all(|zoom| zoom.allows(histogram, row)));
        if histogram.query.relative {
            histogram.take_shares_of(&rows);
        }
        let (histogram, sampled) = (&*histogram, subject.profile.sampled_symbols(histogram.events.clone()));
        let (columns, outline) = (Columns::new(histogram, style), Outline::default());
        let mut page = Page {
            report,
            subject,
            histogram,
            rows,
            note: String::new(),
            columns,
            outline,
            sampled,
            interpreter,
        };
        page.list();
        page
    }

    pub fn list(&mut self) {
        self.outline.list(&self.columns, &self.rows, &self.report.folds);
        let followed = self.report.followed.take();
        let is_followed = |entry: &Entry| entry.fold.is_some_and(|(id, _)| Some(id) == followed);
        if let Some(line) = self.outline.entries.iter().position(is_followed) {
            self.report.cursor.at = line;
        }
    }

    /// Returns the next key, or else what a live caller has to see to.
    pub fn key(&mut self, screen: &mut Screen) -> Result<Result<Option<Key>, Outcome>, BrowserExit> {
        let live = self.subject.live.as_ref();
        let stale = || live.is_some_and(|live| (live.stale)());
        let is_callers = |typed| live.iter().flat_map(|live| live.keys).any(|(key, _)| key.contains(typed));
        Ok(match screen.key_unless(&stale)? {
            None if stale() => Err(Outcome::Stale),
            None => Ok(None),
            Some(Key::Char(typed)) if is_callers(typed) => Err(Outcome::Key(typed)),
            key => {
                self.note.clear();
                Ok(key)
            }
        })
    }

    pub fn title(&self) -> Line {
        let (title, style) = (&self.subject.tables[self.report.table].0, self.columns.style);
        let [samples, count] = about(self.histogram, title, style);
        // The count comes last here, because it is the least loss on a narrow screen.
        let parts = [samples.replace("  ", " ")]
            .into_iter()
            .chain(self.report.zooms.iter().map(Zoom::title))
            .chain(self.subject.live.iter().map(|live| live.state.clone()))
            .chain([count]);
        Line::new(parts.collect::<Vec<_>>().join(", "), Look::Plain).bar(true)
    }

    /// Returns the last line: a note, or else how many warnings there are and some `hints`.
    pub fn status(&self, hints: &str) -> Line {
        let warnings = self.subject.warnings.lines().filter(|line| line.starts_with("warning: ")).count();
        match warnings {
            _ if !self.note.is_empty() => Line::new(&self.note, Look::Strong),
            0 => Line::new(hints, Look::Faint),
            _ => Line::new(
                format!("W: {warnings} warning{}   ", if warnings > 1 { "s" } else { "" }),
                Look::Warning,
            )
            .with(hints, Look::Faint),
        }
    }

    /// Returns the hint for the key `I`, or nothing if that has no use.
    pub fn interpreter_hint(&self) -> &'static str {
        match self.interpreter {
            Interpreter::Absent => "",
            Interpreter::Folded => "I: show interpreter   ",
            Interpreter::Shown => "I: fold interpreter   ",
        }
    }

    fn line(&self, entry: &Entry) -> Line {
        let marked = self.frame_of(entry).is_some_and(|frame| self.has_samples(frame));
        lines::entry(&self.columns, &self.outline.rows, entry, marked)
    }

    /// Returns how many entries there is room for.
    pub fn show(&mut self, screen: &mut Screen) -> io::Result<usize> {
        let mut lines = vec![self.title()];
        let shift = self.report.cursor.shift;
        lines.extend((!self.report.no_headers).then(|| lines::header(&self.columns).shifted(shift)));
        let room = screen.room(lines.len());
        for index in self.report.cursor.window(self.outline.entries.len(), room) {
            let line = self.line(&self.outline.entries[index]);
            lines.push(line.shifted(shift).bar(index == self.report.cursor.at));
        }
        if self.outline.entries.is_empty() {
            let why = match (self.histogram.rows.is_empty(), self.rows.is_empty()) {
                (true, _) if self.subject.live.is_some() => "No samples yet.",
                (true, _) => "No sample passes the filters.",
                (_, true) => "Nothing matches. ESC zooms out.",
                _ => "Every entry is under the limit. L changes it.",
            };
            lines.push(Line::new(format!("  {why}"), Look::Plain));
        }
        let (mut hints, query) = (format!("?: help   {}", self.interpreter_hint()), self.histogram.query);
        if query.has(SortKey::Symbol) || query.call_trees {
            hints += &format!("a: annotate {}   ", lines::MARK);
        }
        if query.call_trees {
            let other = if query.order == Order::Caller { "callers" } else { "callees" };
            hints += &format!("g: flame graph   o: show {other}   ");
        }
        if let count @ 2.. = self.subject.tables.len() {
            hints += &format!("TAB: event {}/{count}", self.report.table + 1);
        }
        screen.show(View { lines, status: self.status(&hints) }).map(|()| room)
    }

    pub fn selected(&self) -> Option<&Entry> {
        self.outline.entries.get(self.report.cursor.at)
    }

    pub fn frame_of(&self, entry: &Entry) -> Option<FrameId> {
        match entry.item {
            Item::Frame { frame, .. } => Some(frame),
            Item::Rows { ref rows, only: None | Some(SortKey::Symbol) } => {
                self.histogram.frame(self.outline.rows[rows.start])
            }
            Item::Rows { .. } => None,
        }
    }

    pub fn has_samples(&self, frame: FrameId) -> bool {
        self.subject.profile.frame(frame).symbol().is_some_and(|symbol| self.sampled.contains(&symbol))
    }
}
