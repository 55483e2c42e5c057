//! One function on the screen, and what keys do to it.

use std::io;

use super::lines::{self, Arrow};
use super::{AnnotateSettings, Subject};
use crate::annotate::analysis::{Annotation, Flow, Instruction, skids};
use crate::annotate::text::{Compact, Figure, Labelled, SKID, Style, cause_and_fix};
use crate::shared::browser::cursor::Cursor;
use crate::shared::browser::dialogs::asks_for_help;
use crate::shared::browser::line::{Line, Look};
use crate::shared::browser::screen::{BrowserExit, Key, Screen, View};
use crate::shared::text::shown;

const KEYS: &[(&str, &str)] = &[
    ("H", "go to the hottest instruction"),
    ("TAB SHIFT-TAB", "go to the next colder or hotter one"),
    ("ENTER", "follow a jump or a call"),
    ("BACKSPACE", "go back to the jump"),
    ("/", "search; n and N go on, until ESC"),
    ("s k", "show or hide the source, or its line numbers"),
    ("o O", "show offsets or addresses; show them for more instructions"),
    ("j J", "show or hide the jump's arrow, or how many jumps arrive"),
    ("n t", "show samples; show periods, samples or shares"),
    ("p b", "take local or global shares; of periods or of samples"),
    ("LEFT RIGHT", "scroll sideways"),
    ("W", "show the warnings"),
    ("q ESC LEFT", "go back"),
];

const STEPPING_KEYS: &[(&str, &str)] =
    &[("> <", "go to the next or the previous function"), ("f", "list the functions")];

/// These are the two titles and the columns' header.
const ABOVE: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Back,
    Next,
    Previous,
    List,
}

pub(super) struct Page<'a> {
    subject: &'a Subject<'a>,
    annotation: &'a Annotation,
    choices: &'a mut AnnotateSettings,
    among: Option<(usize, usize)>,
    compact: Compact<'a>,
    /// It holds the annotation's lines that are not hidden.
    rows: Vec<usize>,
    cursor: Cursor,
    /// It holds the lines of the jumps that were followed.
    trail: Vec<usize>,
    /// The text is in lower case.
    sought: Option<String>,
    /// It is shown in the last line until the next key.
    note: String,
}

impl<'a> Page<'a> {
    pub fn new(
        subject: &'a Subject<'a>,
        annotation: &'a Annotation,
        choices: &'a mut AnnotateSettings,
        among: Option<(usize, usize)>,
    ) -> Page<'a> {
        let (compact, (rows, cursor, trail, sought, note)) =
            (Compact::new(annotation, choices.style), Default::default());
        Page { subject, annotation, choices, among, compact, rows, cursor, trail, sought, note }
    }

    pub fn run(mut self, screen: &mut Screen) -> Result<Exit, BrowserExit> {
        self.restyle(self.choices.style);
        self.cursor.jump(self.hot_rows().first().copied().unwrap_or(0), screen.room(ABOVE));
        loop {
            self.show(screen)?;
            let Some(key) = screen.key()? else { continue };
            self.note.clear();
            if let Some(exit) = self.obey(key, screen)? {
                return Ok(exit);
            }
        }
    }

    /// Keeps the cursor on its line, or the next that is shown, and at its height.
    fn restyle(&mut self, style: Style) {
        let (line, height) = (self.line(), self.cursor.at.saturating_sub(self.cursor.top));
        let lines = &self.annotation.lines;
        self.rows = (0..lines.len()).filter(|&line| !style.hides(&lines[line])).collect();
        self.cursor.at = self.row_of(line);
        self.cursor.top = self.cursor.at.saturating_sub(height);
        (self.compact, self.choices.style) = (Compact::new(self.annotation, style), style);
    }

    fn line(&self) -> usize {
        self.rows.get(self.cursor.at).copied().unwrap_or(0)
    }

    fn row_of(&self, line: usize) -> usize {
        self.rows.partition_point(|&shown| shown < line)
    }

    fn instruction(&self, row: usize) -> Option<&'a Instruction> {
        self.annotation.lines[*self.rows.get(row)?].instruction()
    }

    /// Returns the rows with samples, the hottest first.
    fn hot_rows(&self) -> Vec<usize> {
        let heat = |row| Some((self.annotation.heat(self.instruction(row)?, self.choices.style.basis), row));
        let mut hot: Vec<_> = (0..self.rows.len()).filter_map(heat).filter(|&(heat, _)| heat > 0.0).collect();
        hot.sort_by(|a, b| b.0.total_cmp(&a.0));
        hot.into_iter().map(|(_, row)| row).collect()
    }

    fn arrow(&self) -> Option<Arrow> {
        let destination = self.instruction(self.cursor.at)?.destination()?;
        let holds = |&row: &usize| self.instruction(row).is_some_and(|found| found.distance <= destination);
        Some(Arrow { from: self.cursor.at, to: (0..self.rows.len()).rfind(holds)? })
    }

    fn show(&mut self, screen: &mut Screen) -> io::Result<()> {
        let window = self.cursor.window(self.rows.len(), screen.room(ABOVE));
        let (style, shift) = (&self.choices.style, self.cursor.shift);
        let [events, function] = self.compact.titles(&self.subject.heading);
        let skidding = self.subject.resolver.metadata.events[self.subject.events.clone()]
            .iter()
            .find(|event| skids(event));
        let header =
            Line::new(format!("{:1$}", style.figure_name(), self.compact.figures_width()), Look::Strong)
                .with("│", Look::Faint)
                .with(skidding.map_or(String::new(), |event| format!(" {} {SKID}", event.name)), Look::Faint);
        let bar = |text: String| Line::new(text, Look::Plain).bar(true);
        // What the shares are of comes last in perf's title, where a narrow screen would cut it off.
        let (events, basis) = events.rsplit_once(", ").unwrap_or((&events, ""));
        let mut lines =
            vec![bar(events.replace("  ", " ")), bar(format!("{basis} {function}")), header.shifted(shift)];
        let arrow = self.arrow().filter(|_| !style.hide_arrows);
        lines.extend(window.map(|row| {
            let line = lines::line(
                (self.annotation, &self.compact, style),
                &self.annotation.lines[self.rows[row]],
                row,
                arrow,
            );
            line.shifted(shift).bar(row == self.cursor.at)
        }));
        screen.show(View { lines, status: self.status() })
    }

    fn status(&self) -> Line {
        if !self.note.is_empty() {
            return Line::new(&self.note, Look::Strong);
        }
        let warnings = match self.annotation.notes.len() {
            0 => String::new(),
            count => format!("W: {count} warning{}   ", if count > 1 { "s" } else { "" }),
        };
        let mut hints = match &self.sought {
            Some(_) => "n, N: next, previous match   ESC: end the search   ".to_owned(),
            None => "?: help   H: hottest   ".to_owned(),
        };
        hints.extend(self.among.map(|(number, count)| format!("> < f: function {number}/{count}   ")));
        let line = self.instruction(self.cursor.at).and_then(|instruction| instruction.line.as_ref());
        let place = line.map(|line| self.choices.style.place(line)).unwrap_or_default();
        Line::new(warnings, Look::Warning).with(hints, Look::Faint).with(place, Look::Plain)
    }

    fn obey(&mut self, key: Key, screen: &mut Screen) -> Result<Option<Exit>, BrowserExit> {
        let (room, steps) = (screen.room(ABOVE), self.among.is_some());
        match key {
            _ if self.cursor.obey(key, self.rows.len(), room) => {}
            _ if asks_for_help(key) => {
                screen.help(&[KEYS, if steps { STEPPING_KEYS } else { &[] }].concat())?
            }
            Key::Esc if self.sought.is_some() => self.sought = None,
            Key::Esc | Key::Left | Key::Char('q') => return Ok(Some(Exit::Back)),
            Key::Char('>') if steps => return Ok(Some(Exit::Next)),
            Key::Char('<') if steps => return Ok(Some(Exit::Previous)),
            Key::Char('f') if steps => return Ok(Some(Exit::List)),
            Key::Char('H') | Key::Tab | Key::BackTab => self.go_to_hot(key, room),
            Key::Enter => self.follow(screen)?,
            Key::Backspace => {
                self.trail.pop().into_iter().for_each(|line| self.cursor.jump(self.row_of(line), room))
            }
            Key::Char('/') => {
                self.sought = screen
                    .ask("Search for:")?
                    .filter(|text| !text.is_empty())
                    .map(|text| text.to_lowercase());
                self.search(true, room);
            }
            Key::Char(key @ ('n' | 'N')) if self.sought.is_some() => self.search(key == 'n', room),
            Key::Char('W') => screen.read("Warnings", &self.warnings())?,
            Key::Char(key) => self.restyle(toggled(self.choices.style, key)),
            _ => {}
        }
        Ok(None)
    }

    fn go_to_hot(&mut self, key: Key, room: usize) {
        let hot = self.hot_rows();
        let rank = match (key, hot.iter().position(|&row| row == self.cursor.at)) {
            (Key::Tab, Some(rank)) => (rank + 1) % hot.len(),
            (Key::BackTab, Some(rank)) => (rank + hot.len() - 1) % hot.len(),
            _ => 0,
        };
        match hot.get(rank) {
            Some(&row) => self.cursor.jump(row, room),
            None => self.note = "No sample fell in this function.".to_owned(),
        }
    }

    fn follow(&mut self, screen: &mut Screen) -> Result<(), BrowserExit> {
        if let Some(arrow) = self.arrow() {
            self.trail.push(self.line());
            self.cursor.jump(arrow.to, screen.room(ABOVE));
            return Ok(());
        }
        let branch = self
            .instruction(self.cursor.at)
            .filter(|instruction| matches!(instruction.flow, Flow::Jump | Flow::Call));
        self.note = match branch.map(|branch| branch.target.as_ref()) {
            None => "ENTER follows a jump or a call.",
            Some(Some(target)) if target.distance.is_some() => "It calls this same function.",
            Some(target) => match target.and_then(|target| target.symbol) {
                Some(function) => {
                    self.subject.visit(screen, function, self.choices)?;
                    self.restyle(self.choices.style);
                    ""
                }
                None if target.is_some_and(|target| target.name.is_some()) => {
                    "That function is in another object."
                }
                None => "The instruction does not say which function it goes to.",
            },
        }
        .to_owned();
        Ok(())
    }

    /// Searches from the row after the cursor, and around the end.
    fn search(&mut self, forwards: bool, room: usize) {
        let (Some(sought), count) = (&self.sought, self.rows.len()) else { return };
        // The padding after a mnemonic varies, and nobody types it.
        let plain = |text: &str| text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let (wanted, at) = (plain(sought), self.cursor.at);
        let mut rows = (1..=count).map(|step| (at + if forwards { step } else { count - step }) % count);
        match rows
            .find(|&row| plain(&self.compact.text(&self.annotation.lines[self.rows[row]])).contains(&wanted))
        {
            Some(row) => self.cursor.jump(row, room),
            None => (self.note, self.sought) = (format!("No line has '{sought}'."), None),
        }
    }

    fn warnings(&self) -> String {
        let warning = |(file, cause, fix): (&std::path::Path, _, _)| {
            format!(
                "warning: {}\n",
                ferf_diagnostic::Diagnostic::new(cause, fix)
                    .context(shown(file.as_os_str().as_encoded_bytes()))
            )
        };
        let text: String = self.annotation.notes.iter().map(cause_and_fix).map(warning).collect();
        if text.is_empty() { "There are none.".to_owned() } else { text }
    }
}

fn toggled(mut style: Style, key: char) -> Style {
    match key {
        's' => style.hide_source ^= true,
        'k' => style.line_numbers ^= true,
        'o' => style.addresses ^= true,
        'j' => style.hide_arrows ^= true,
        'J' => style.arrivals ^= true,
        'p' => style.basis.global ^= true,
        'b' => style.basis.hits ^= true,
        'O' => {
            style.labelled = match style.labelled {
                Labelled::Destinations => Labelled::AlsoCalls,
                Labelled::AlsoCalls => Labelled::All,
                Labelled::All => Labelled::Destinations,
            }
        }
        'n' | 't' => {
            style.figure = match (style.figure, key) {
                (Figure::Percent, 't') => Figure::Period,
                (Figure::Samples, _) => Figure::Percent,
                _ => Figure::Samples,
            }
        }
        _ => {}
    }
    style
}
