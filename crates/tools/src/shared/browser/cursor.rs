//! A place in a list that is longer and wider than the screen.

use std::ops::Range;

use crate::shared::browser::screen::Key;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    pub at: usize,
    /// It is the first line in sight.
    pub top: usize,
    /// It says how many columns are out of sight on the left.
    pub shift: usize,
}

impl Cursor {
    /// Scrolls so that the cursor is in sight, and returns the lines that are.
    pub fn window(&mut self, count: usize, room: usize) -> Range<usize> {
        self.at = self.at.min(count.saturating_sub(1));
        self.top =
            self.top.clamp((self.at + 1).saturating_sub(room), self.at).min(count.saturating_sub(room));
        self.top..count.min(self.top + room)
    }

    /// Goes to a line, and puts it in the middle of the screen if it is out of sight.
    pub fn jump(&mut self, line: usize, room: usize) {
        if !(self.top..self.top + room).contains(&line) {
            self.top = line.saturating_sub(room / 2);
        }
        self.at = line;
    }

    /// Obeys a key that moves or scrolls. Returns whether it was one.
    pub fn obey(&mut self, key: Key, count: usize, room: usize) -> bool {
        const COLUMNS: usize = 16;
        let Cursor { at, top, shift } = *self;
        match key {
            Key::Up => self.at = at.saturating_sub(1),
            Key::Down => self.at += 1,
            Key::PageUp => (self.at, self.top) = (at.saturating_sub(room), top.saturating_sub(room)),
            Key::PageDown | Key::Char(' ') => (self.at, self.top) = (at + room, top + room),
            Key::Home => self.at = 0,
            Key::End => self.at = count,
            Key::Right => self.shift += COLUMNS,
            Key::Left if shift > 0 => self.shift = shift.saturating_sub(COLUMNS),
            _ => return false,
        }
        self.window(count, room);
        true
    }
}
