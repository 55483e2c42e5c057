//! The terminal: views go out, and keys come in.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use crossterm::event::KeyCode as Key;
use crossterm::event::{self, Event, KeyEvent, KeyModifiers};

use super::palette::Palette;
use crate::shared::browser::Mode;
use crate::shared::browser::line::Line;

/// This says why every page is to end at once.
#[derive(Debug)]
pub enum BrowserExit {
    /// Ctrl-C was pressed, or [`Screen::closer`] was set.
    Quit,
    Failed(io::Error),
}

impl From<io::Error> for BrowserExit {
    fn from(error: io::Error) -> BrowserExit {
        BrowserExit::Failed(error)
    }
}

/// A `View` is all that is on the screen.
#[derive(Clone, Default)]
pub(crate) struct View {
    /// The lines run from the top. Those that do not fit are left out.
    pub lines: Vec<Line>,
    /// It is the last line of the screen.
    pub status: Line,
}

pub fn allows_colours() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub struct Screen {
    mode: Mode,
    colours: Option<Palette>,
    size: (usize, usize),
    /// It holds the view that was shown last, and what was sent for each of its lines.
    pub(crate) view: View,
    sent: Vec<String>,
    /// Another thread sets this to end every page.
    pub closer: Arc<AtomicBool>,
}

impl Screen {
    /// Standard output must be a terminal.
    pub(super) fn open(colours: Option<Palette>) -> io::Result<Screen> {
        // Fails if there is nowhere to read keys from.
        event::poll(Duration::ZERO)?;
        let mut screen = Screen {
            mode: Mode::full_screen()?,
            colours,
            size: (0, 0),
            view: View::default(),
            sent: Vec::new(),
            closer: Arc::default(),
        };
        screen.measure().map(|()| screen)
    }

    fn measure(&mut self) -> io::Result<()> {
        let size = rustix::termios::tcgetwinsize(io::stdout())?;
        // A serial line does not know its size.
        let or = |known: u16, usual| if known == 0 { usual } else { usize::from(known) };
        self.size = (or(size.ws_col, 80), or(size.ws_row, 24));
        self.sent.clear();
        Ok(())
    }

    pub(crate) fn width(&self) -> usize {
        self.size.0
    }

    /// Returns how many lines fit between `above` others and the status line: at least one.
    pub(crate) fn room(&self, above: usize) -> usize {
        self.size.1.saturating_sub(above + 1).max(1)
    }

    pub(crate) fn has_colours(&self) -> bool {
        self.colours.is_some()
    }

    /// Sends the lines that have changed.
    pub(crate) fn show(&mut self, view: View) -> io::Result<()> {
        let ((width, height), blank, mut out) = (self.size, Line::default(), String::new());
        self.sent.resize(height, String::new());
        let lines = view.lines.iter().chain(std::iter::repeat(&blank)).take(height - 1).chain([&view.status]);
        for ((line, sent), row) in lines.zip(&mut self.sent).zip(1..) {
            let text = line.render(width, self.colours);
            if text != *sent {
                let _ = write!(out, "\x1b[{row}H{text}");
                *sent = text;
            }
        }
        self.view = view;
        let mut stdout = io::stdout().lock();
        stdout.write_all(out.as_bytes()).and_then(|()| stdout.flush())
    }

    /// Returns the next key, or `None` when the page should be laid out again, as after a resize.
    pub(crate) fn key(&mut self) -> Result<Option<Key>, BrowserExit> {
        self.key_unless(&|| false)
    }

    /// Returns the next key like [`Self::key`], and `None` as soon as `stale` says so.
    pub(crate) fn key_unless(&mut self, stale: &dyn Fn() -> bool) -> Result<Option<Key>, BrowserExit> {
        while !event::poll(Duration::from_millis(50))? {
            if self.closer.load(Ordering::Relaxed) {
                return Err(BrowserExit::Quit);
            }
            if stale() {
                return Ok(None);
            }
            // This fails once the terminal is gone.
            rustix::termios::tcgetwinsize(io::stdout()).map_err(io::Error::from)?;
        }
        if let Event::Key(KeyEvent { code, modifiers, .. }) = event::read()? {
            match (code, modifiers.contains(KeyModifiers::CONTROL)) {
                (Key::Char('c'), true) => return Err(BrowserExit::Quit),
                (Key::Char('z'), true) => self.mode.suspend()?,
                (Key::Char('h'), true) => return Ok(Some(Key::Backspace)),
                (Key::Char('j'), true) => return Ok(Some(Key::Enter)),
                (Key::Char(_), true) => {}
                _ => return Ok(Some(code)),
            }
        }
        self.measure()?;
        Ok(None)
    }
}
