//! What keys do to the table.

use std::io::{self, Write};

use ferf_output::Access;
use ferf_profile::{FrameId, Key as SortKey};

use super::outline::{Fold, Folds, Item};
use super::page::{Interpreter, Next, Page};
use super::zoom::{self, Zoom};
use super::{Outcome, Subject, flame, lines};
use crate::shared::browser::dialogs::asks_for_help;
use crate::shared::browser::screen::{BrowserExit, Key, Screen};
use crate::shared::text::{Text, shown};

const KEYS: &[(&str, &str)] = &[
    ("ENTER +", "expand or collapse (without call chains: the menu)"),
    ("e c, E C", "expand or collapse all of this entry, or of all entries"),
    ("a", "annotate this function: * marks those that have samples"),
    ("r", "show what happened around one of this function's samples"),
    ("g", "show a flame graph"),
    ("o", "start call chains from callers or from callees"),
    ("t d k", "zoom into this thread, this object or the kernel, and out"),
    ("/", "keep the symbols that hold some text"),
    ("ESC LEFT", "zoom out"),
    ("TAB SHIFT-TAB", "switch events"),
    ("m", "show what can be done with this entry"),
    ("F", "take shares of what is shown, or of all"),
    ("L", "hide entries under a share"),
    ("LEFT RIGHT", "scroll sideways"),
    ("H", "show or hide the column headers"),
    ("P", "write the table, as it is expanded, to perf.hist.N"),
    ("i W", "show the recording's header, or the warnings"),
    ("q", "quit"),
];

const INTERPRETER_KEY: &[(&str, &str)] =
    &[("I", "show the interpreter's own frames, or count them for their callers")];

impl Page<'_> {
    /// Shows the page and obeys keys until one ends it.
    pub fn run(mut self, screen: &mut Screen) -> Result<Next, BrowserExit> {
        loop {
            if let Some(next) = flame::run(&mut self, screen)? {
                return Ok(next);
            }
            let room = self.show(screen)?;
            let next = match self.key(screen)? {
                Ok(Some(key)) if self.report.cursor.obey(key, self.outline.entries.len(), room) => None,
                Ok(Some(key)) => self.obey(key, screen)?,
                Ok(None) => None,
                Err(outcome) => {
                    let at = self.report.cursor.at;
                    let followed = self.selected().and_then(|entry| entry.fold);
                    self.report.followed = followed.filter(|&(_, open)| open || at > 0).map(|(id, _)| id);
                    Some(Next::Return(outcome))
                }
            };
            if let Some(next) = next {
                return Ok(next);
            }
        }
    }

    pub fn annotate(&mut self, frame: Option<FrameId>, screen: &mut Screen) -> Result<(), BrowserExit> {
        let symbol = frame.map(|frame| self.subject.profile.frame(frame).symbol());
        self.note = match symbol {
            None => "Only a function can be annotated: sort by symbol, or open a call chain.",
            Some(None) => "This code has no symbol, so it cannot be annotated.",
            Some(Some(symbol)) if !self.sampled.contains(&symbol) => {
                "No sample fell in this function itself, only in those that it calls."
            }
            Some(Some((object, symbol))) => {
                let (Subject { resolver, counts, .. }, events) =
                    (self.subject, self.histogram.events.clone());
                return crate::annotate::browser::annotate(
                    screen,
                    resolver,
                    counts,
                    object,
                    symbol,
                    events,
                    &mut self.report.annotating,
                );
            }
        }
        .to_owned();
        Ok(())
    }

    fn examples(&mut self, screen: &mut Screen) -> Result<(), BrowserExit> {
        let Some((examples, around)) = self.subject.examples else {
            self.note = "No samples were kept: start `report` with --samples 10.".to_owned();
            return Ok(());
        };
        let frame = self.selected().and_then(|entry| self.frame_of(entry));
        let function = frame.and_then(|frame| self.subject.profile.frame(frame).symbol());
        let Some(samples) = function
            .and_then(|(object, symbol)| examples.get(&(self.histogram.events.start, object, symbol)))
        else {
            self.note = "Choose a function that samples fell in.".to_owned();
            return Ok(());
        };
        let titles = Vec::from_iter(samples.iter().map(|who| {
            let cpu = if who.cpu < 0 { String::new() } else { format!(" on CPU {}", who.cpu) };
            format!("{}{cpu} in thread {}", shown(Vec::new().seconds(who.time, 0, true)), who.tid)
        }));
        screen
            .choose("Samples", &titles)?
            .map_or(Ok(()), |index| screen.read(&titles[index], &around(&samples[index])))
    }

    /// Returns what `d` or `t` would zoom into from the selected entry.
    fn zoom_for(&self, key: SortKey) -> Option<Zoom> {
        let upwards = self.outline.entries.get(..=self.report.cursor.at)?.iter().rev();
        let name = upwards.into_iter().find_map(|entry| match entry.item {
            Item::Frame { frame, .. } if key == SortKey::Object => {
                Some(Some(shown(self.subject.labels.object_name(frame))))
            }
            Item::Frame { .. } => None,
            Item::Rows { ref rows, .. } => {
                let mut values =
                    self.outline.rows[rows.clone()].iter().map(|&row| self.histogram.value(row, key));
                Some(
                    values
                        .next()
                        .filter(|first| values.all(|value| value == *first))
                        .map(|value| zoom::text(&value)),
                )
            }
        });
        Some(Zoom::Value(key, name??))
    }

    /// Zooms in, or out if a zoom of that kind is in force. `key` is the sort key that it needs.
    fn zoom(&mut self, key: Option<SortKey>, name: &str) -> Option<Next> {
        let Some(key) = key.filter(|&key| self.histogram.query.has(key)) else {
            self.note = format!("The rows are not sorted by that: add {name} to --sort.");
            return None;
        };
        let kind = if key == SortKey::Symbol { Zoom::Kernel } else { Zoom::Value(key, String::new()) };
        if self.report.zooms.extract_if(.., |zoom| zoom.is_like(&kind)).count() == 0 {
            let zoom = if kind == Zoom::Kernel { Some(kind) } else { self.zoom_for(key) };
            self.note = "Choose an entry that has just one of those.".to_owned();
            self.report.zooms.push(zoom?);
        }
        self.afresh()
    }

    /// Counts again, with the cursor at the top.
    fn afresh(&mut self) -> Option<Next> {
        self.report.cursor = Default::default();
        Some(Next::Count)
    }

    pub fn switch_interpreter(&mut self) -> Next {
        self.report.shows_interpreter = Some(self.interpreter == Interpreter::Folded);
        Next::Count
    }

    /// Sets the fold of the selected entry. For one that has none, closing goes for the entry that it is under.
    fn fold(&mut self, fold: Fold) {
        let Some(selected) = self.selected() else { return };
        let mut upwards = self.outline.entries[..self.report.cursor.at].iter().rev();
        let parent =
            || upwards.find(|entry| entry.depth < selected.depth)?.fold.filter(|_| fold == Fold::Closed);
        if let Some((id, _)) = selected.fold.or_else(parent) {
            self.report.folds.chosen.insert(id, fold);
            self.report.followed = Some(id);
            self.list();
        }
    }

    fn fold_all(&mut self, usual: Fold) {
        let upwards = self.outline.entries.iter().take(self.report.cursor.at + 1).rev();
        let top = upwards.into_iter().find(|entry| entry.depth == 0).and_then(|entry| entry.fold);
        (self.report.folds, self.report.followed) =
            (Folds { usual, ..Folds::default() }, top.map(|(id, _)| id));
        self.list();
    }

    fn menu(&mut self, screen: &mut Screen) -> Result<Option<Next>, BrowserExit> {
        let frame =
            self.selected().and_then(|entry| self.frame_of(entry)).filter(|&frame| self.has_samples(frame));
        let name = frame.and_then(|frame| self.subject.labels.name(frame).ok()).map(shown);
        let mut items = Vec::from_iter(name.map(|name| ('a', format!("Annotate {name}"))));
        let object = Some(SortKey::Object).filter(|&key| self.histogram.query.has(key));
        for (typed, key, kind) in [('t', zoom::thread_key(self.histogram), "thread"), ('d', object, "DSO")] {
            if let Some(zoom @ Zoom::Value(_, name)) = &key.and_then(|key| self.zoom_for(key)) {
                let way =
                    if self.report.zooms.iter().any(|other| other.is_like(zoom)) { "out of" } else { "into" };
                items.push((typed, format!("Zoom {way} {name} {kind}")));
            }
        }
        items.extend(self.histogram.query.call_trees.then(|| ('g', "Show a flame graph".to_owned())));
        items.push(('q', "Quit".to_owned()));
        let (keys, texts): (Vec<char>, Vec<String>) = items.into_iter().unzip();
        screen
            .choose("What to do", &texts)?
            .map_or(Ok(None), |index| self.obey(Key::Char(keys[index]), screen))
    }

    /// Writes the outline to a new file, and returns its name.
    fn print(&self) -> io::Result<String> {
        let mut number = 0;
        let (name, mut file) = loop {
            let name = format!("perf.hist.{number}");
            match Access::Private.create_new(name.as_ref()) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                file => break (name, file?),
            }
        };
        let line = |entry| {
            lines::entry(&self.columns, &self.outline.rows, entry, false).text()[1..].to_owned() + "\n"
        };
        file.write_all(self.outline.entries.iter().map(line).collect::<String>().as_bytes()).map(|()| name)
    }

    /// Obeys a key that does the same in the flame graph. `keys` are the page's own.
    pub fn obey_common(
        &mut self,
        key: Key,
        keys: &[(&str, &str)],
        screen: &mut Screen,
    ) -> Result<(), BrowserExit> {
        let Subject { header, warnings, live, .. } = self.subject;
        match key {
            Key::Char('i') => screen.read("Header", header),
            Key::Char('W') => screen.read("Warnings", if warnings.is_empty() { "None." } else { warnings }),
            _ if asks_for_help(key) => {
                let interpreter = if self.interpreter == Interpreter::Absent { &[] } else { INTERPRETER_KEY };
                screen.help(&[keys, interpreter, live.as_ref().map_or(&[], |live| live.keys)].concat())
            }
            Key::Char(typed) => {
                self.note = format!("The key '{typed}' does nothing here. ? lists the keys.");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn obey(&mut self, key: Key, screen: &mut Screen) -> Result<Option<Next>, BrowserExit> {
        let (query, tables) = (self.histogram.query, self.subject.tables.len());
        match key {
            Key::Char('q' | 'Q') => return Ok(Some(Next::Return(Outcome::Quit))),
            Key::Enter | Key::Char('+') => match self.selected().and_then(|entry| entry.fold) {
                Some((_, open)) => self.fold(if open { Fold::Closed } else { Fold::Open }),
                None if key == Key::Enter => return self.menu(screen),
                None => {}
            },
            Key::Char('e') => self.fold(Fold::Deep),
            Key::Char('c') => self.fold(Fold::Closed),
            Key::Char('E') => self.fold_all(Fold::Deep),
            Key::Char('C') => self.fold_all(Fold::Closed),
            Key::Char('m') => return self.menu(screen),
            Key::Char('a') => {
                self.annotate(self.selected().and_then(|entry| self.frame_of(entry)), screen)?
            }
            Key::Char('r') => self.examples(screen)?,
            Key::Char('g' | 'o') if !query.call_trees => {
                self.note = "That needs call chains: record with -g or --call-graph.".to_owned();
            }
            Key::Char('g') => self.report.flame = Some(flame::Choices::default()),
            Key::Char('o') => {
                self.report.order = Some(query.order.reversed());
                self.report.followed = self.selected().and_then(|entry| entry.fold).map(|(id, _)| id);
                return Ok(Some(Next::Count));
            }
            Key::Char('t') => return Ok(self.zoom(zoom::thread_key(self.histogram), "comm or tid")),
            Key::Char('d') => return Ok(self.zoom(Some(SortKey::Object), "dso")),
            Key::Char('k') => return Ok(self.zoom(Some(SortKey::Symbol), "symbol")),
            Key::Char('/') => {
                let Some(part) = screen.ask("Symbol to show:")? else { return Ok(None) };
                self.report.zooms.retain(|zoom| !matches!(zoom, Zoom::Search(_)));
                self.report.zooms.extend((!part.is_empty()).then(|| Zoom::search(part)));
                return Ok(self.afresh());
            }
            Key::Esc | Key::Left if self.report.zooms.pop().is_some() => return Ok(self.afresh()),
            Key::Esc => self.note = "Press q to quit.".to_owned(),
            Key::Tab | Key::BackTab => {
                self.report.table += if key == Key::Tab { 1 } else { tables - 1 };
                return Ok(self.afresh());
            }
            Key::Char('F') => {
                self.report.relative = Some(!query.relative);
                return Ok(Some(Next::Count));
            }
            Key::Char('L') => {
                let Some(answer) = screen.ask("Hide entries under this percentage:")? else {
                    return Ok(None);
                };
                match answer
                    .trim_end_matches(['%', ' '])
                    .parse()
                    .ok()
                    .filter(|limit| (0.0..=100.0).contains(limit))
                {
                    None => self.note = format!("'{answer}' is not a number from 0 to 100."),
                    limit => {
                        self.report.limit = limit;
                        return Ok(Some(Next::Count));
                    }
                }
            }
            Key::Char('I') if self.interpreter != Interpreter::Absent => {
                self.report.followed = self.selected().and_then(|entry| entry.fold).map(|(id, _)| id);
                return Ok(Some(self.switch_interpreter()));
            }
            Key::Char('H') => self.report.no_headers ^= true,
            Key::Char('P') => {
                self.note = match self.print() {
                    Ok(name) => format!("{name} written!"),
                    Err(cause) => format!("Cannot write perf.hist.N in this directory: {cause}"),
                }
            }
            _ => self.obey_common(key, KEYS, screen)?,
        }
        Ok(None)
    }
}
