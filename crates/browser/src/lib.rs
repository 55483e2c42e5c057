//! Exploring a profile in a terminal.
//!
//! The caller opens a [`Screen`] and gives it to a page. A page is a loop that describes a view and waits for a
//! key. It lays out only the lines that are in sight, so its cost does not follow the size of the profile. The
//! terminal is put back as it was when the screen is dropped, at a panic, and by a signal that ends the process.

mod annotate;
mod cursor;
mod dialogs;
mod line;
mod mode;
mod report;
mod screen;

pub use annotate::{Annotating, annotate_all};
pub use mode::Mode;
pub use report::{Live, Outcome, Report, Subject};
pub use screen::{Leave, Screen, allows_colours};
