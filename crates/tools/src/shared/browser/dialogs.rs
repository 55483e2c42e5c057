//! What pages share: a question, a menu, and text to read.

use crate::shared::browser::cursor::Cursor;
use crate::shared::browser::line::{Line, Look, start_of};
use crate::shared::browser::screen::{BrowserExit, Key, Screen, View};
use crate::shared::text::shown;

/// These are the keys that work on every page.
const COMMON_KEYS: &[(&str, &str)] = &[
    ("UP DOWN HOME END", "move"),
    ("PGUP PGDN SPACE", "move by a screen"),
    ("h ? F1", "show this"),
    ("Ctrl-L, Ctrl-Z", "redraw, suspend"),
    ("Ctrl-C", "quit"),
];

/// Returns a line in parts that fit, broken after a space where there is one.
fn wrapped(text: &str, width: usize) -> Vec<Line> {
    let (text, mut lines) = (shown(text.replace('\t', " ")), Vec::new());
    let mut rest = text.as_str();
    loop {
        let fitting = start_of(rest, width).len().max(rest.ceil_char_boundary(1));
        let space =
            rest[..fitting].trim_end().rfind(' ').filter(|&space| fitting < rest.len() && space > width / 2);
        let part;
        (part, rest) = rest.split_at(space.map_or(fitting, |space| space + 1));
        lines.push(Line::new(part, Look::Plain));
        if rest.is_empty() {
            return lines;
        }
    }
}

pub(crate) fn asks_for_help(key: Key) -> bool {
    matches!(key, Key::Char('h' | '?') | Key::F(1))
}

impl Screen {
    /// Shows `message` until `ready`.
    pub fn wait(&mut self, message: &str, ready: &dyn Fn() -> bool) -> Result<(), BrowserExit> {
        while !ready() {
            self.show(View { status: Line::new(message, Look::Strong), ..View::default() })?;
            if self.key_unless(ready)? == Some(Key::Char('q')) {
                return Err(BrowserExit::Quit);
            }
        }
        Ok(())
    }

    /// Reads a line under the present view, without the spaces around it. Returns `None` if that is cancelled.
    pub(crate) fn ask(&mut self, question: &str) -> Result<Option<String>, BrowserExit> {
        let mut answer = String::new();
        loop {
            let status = Line::new(question, Look::Strong).with(" ", Look::Plain).with(&answer, Look::Plain);
            let status = status.with(" ", Look::Bar);
            let shift = status.width().saturating_sub(self.width());
            self.show(View { status: status.shifted(shift), ..self.view.clone() })?;
            match self.key()? {
                Some(Key::Enter) => return Ok(Some(answer.trim().to_owned())),
                Some(Key::Esc) => return Ok(None),
                Some(Key::Backspace) => _ = answer.pop(),
                Some(Key::Char(character)) => answer.push(character),
                _ => {}
            }
        }
    }

    /// Returns the index of the chosen item, or `None` if the menu is left.
    pub(crate) fn choose(&mut self, title: &str, items: &[String]) -> Result<Option<usize>, BrowserExit> {
        let mut cursor = Cursor::default();
        loop {
            let (room, mut lines) = (self.room(1), vec![Line::new(title, Look::Strong)]);
            for index in cursor.window(items.len(), room) {
                let line = Line::new(format!(" {}", items[index]), Look::Plain);
                lines.push(line.bar(index == cursor.at));
            }
            self.show(View { lines, status: Line::new("ENTER: choose   ESC: back", Look::Faint) })?;
            match self.key()? {
                Some(Key::Enter | Key::Right) => return Ok(Some(cursor.at).filter(|_| !items.is_empty())),
                Some(Key::Esc | Key::Left | Key::Char('q')) => return Ok(None),
                Some(key) => _ = cursor.obey(key, items.len(), room),
                None => {}
            }
        }
    }

    /// Shows text, with long lines wrapped, until a key that does not scroll it.
    pub(crate) fn read(&mut self, title: &str, text: &str) -> Result<(), BrowserExit> {
        let mut cursor = Cursor::default();
        loop {
            let (room, width) = (self.room(1), self.width());
            let all: Vec<Line> = text.lines().flat_map(|line| wrapped(line, width)).collect();
            // The cursor is the first line in sight.
            let firsts = all.len().saturating_sub(room) + 1;
            cursor.window(firsts, 1);
            let title = [Line::new(title, Look::Plain).bar(true)];
            let lines = title.into_iter().chain(all.into_iter().skip(cursor.at).take(room)).collect();
            let more = if cursor.at + 1 < firsts { "DOWN, SPACE: more   " } else { "" };
            self.show(View { lines, status: Line::new(format!("{more}ESC: back"), Look::Faint) })?;
            if self.key()?.is_some_and(|key| !cursor.obey(key, firsts, room)) {
                return Ok(());
            }
        }
    }

    /// Shows a page's keys, each with what it does.
    pub(crate) fn help(&mut self, keys: &[(&str, &str)]) -> Result<(), BrowserExit> {
        let lines = keys.iter().chain(COMMON_KEYS).map(|(key, effect)| format!(" {key:<18}{effect}\n"));
        self.read("Keys", &lines.collect::<String>())
    }
}
