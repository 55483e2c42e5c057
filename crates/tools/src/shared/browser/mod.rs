//! Exploring a profile in a terminal.
//!
//! The caller opens a [`Screen`] and gives it to a page. A page is a loop that describes a view and waits for a
//! key. It lays out only the lines that are in sight, so its cost does not follow the size of the profile. The
//! terminal is put back as it was when the screen is dropped, at a panic, and by a signal that ends the process.

pub mod cursor;
pub mod dialogs;
pub mod line;
mod mode;
pub mod screen;

pub use mode::Mode;
pub use screen::{Leave, Screen, allows_colours};
