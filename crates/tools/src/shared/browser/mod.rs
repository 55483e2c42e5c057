//! Exploring a profile in a terminal.
//!
//! The caller opens a [`Screen`] and gives it to a page. A page is a loop that describes a view and waits for a
//! key. It lays out only the lines that are in sight, so its cost does not follow the size of the profile. The
//! terminal is put back as it was when the screen is dropped, at a panic, and by a signal that ends the process.

pub mod cursor;
pub mod dialogs;
pub mod line;
mod mode;
mod palette;
pub mod screen;

use std::fs::File;
use std::io::{self, IsTerminal};

pub use mode::Mode;
pub use screen::{BrowserExit, Screen, allows_colours};

use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};

/// Returns whether standard output is a terminal that can be drawn on, and keys can be read.
fn can_browse() -> bool {
    io::stdout().is_terminal()
        && std::env::var_os("TERM").is_some_and(|name| !name.is_empty() && name != "dumb")
        && (io::stdin().is_terminal() || File::open("/dev/tty").is_ok())
}

/// `for_text` is a typed flag whose meaning is in printed text. As in perf, `--tui` gives text where there is no terminal.
pub fn is_wanted(tui: Option<bool>, for_text: Option<&str>) -> Result<bool> {
    match (tui, for_text) {
        (Some(true), Some(flag)) => Err(usage!("--tui and --{flag} exclude each other")),
        _ => Ok(tui != Some(false) && for_text.is_none() && can_browse()),
    }
}

/// Gives `pages` the whole terminal.
pub fn open(cx: &Context, pages: impl FnOnce(&mut Screen) -> Result<(), BrowserExit>) -> Result<()> {
    match Screen::open(palette::Palette::of(cx))
        .map_err(BrowserExit::Failed)
        .and_then(|mut screen| pages(&mut screen))
    {
        Err(BrowserExit::Failed(cause)) => {
            Err(failure!("cannot use the terminal").because(cause).fix("ask for text with --stdio"))
        }
        Ok(()) | Err(BrowserExit::Quit) => Ok(()),
    }
}
