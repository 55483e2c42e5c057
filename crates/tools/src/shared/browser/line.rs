//! One line of the screen, and how it is sent to the terminal.

use std::fmt::Write;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::palette::Palette;
use crate::shared::text::shown;

/// A `Look` says what a piece of text is. The terminal's colours, or their absence, decide how it looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Look {
    #[default]
    Plain,
    Strong,
    Faint,
    /// It marks a title, or the line under the cursor.
    Bar,
    Hot,
    Warm,
    Warning,
    /// The text is black on one of the terminal's 256 colours.
    Paint(u8),
}

impl Look {
    /// Returns the look for a share of the samples, with perf's limits.
    pub fn of_share(percent: f64) -> Look {
        match percent {
            5.0.. => Look::Hot,
            0.5.. => Look::Warm,
            _ => Look::Plain,
        }
    }

    fn start(self, out: &mut String, colours: Option<Palette>) {
        let chosen = colours.and_then(|palette| match self {
            Look::Hot => palette.hot,
            Look::Warm => palette.warm,
            Look::Plain => palette.plain,
            Look::Bar => palette.selected,
            _ => None,
        });
        if let Some([foreground, background]) = chosen {
            let _ = write!(out, "\x1b[0;{foreground};{background}m");
            return;
        }
        let code = match (self, colours.is_some()) {
            (Look::Strong, _) | (Look::Hot | Look::Warning, false) => ";1",
            (Look::Faint, _) => ";2",
            (Look::Bar, _) => ";7",
            (Look::Plain, _) | (Look::Warm | Look::Paint(_), false) => "",
            (Look::Hot, true) => ";31",
            (Look::Warm, true) => ";32",
            (Look::Warning, true) => ";1;33",
            (Look::Paint(colour), true) => &format!(";38;5;16;48;5;{colour}"),
        };
        let _ = write!(out, "\x1b[0{code}m");
    }
}

/// Whatever is put in it stays text: control characters are spelled out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    pieces: Vec<(String, Look)>,
    /// It is the look of the whole width, in place of the pieces' own.
    whole: Option<Look>,
    /// It says how many columns are out of sight on the left.
    shift: usize,
}

impl Line {
    pub fn new(text: impl AsRef<[u8]>, look: Look) -> Line {
        Line::default().with(text, look)
    }

    pub fn with(mut self, text: impl AsRef<[u8]>, look: Look) -> Line {
        self.push(text, look);
        self
    }

    pub fn push(&mut self, text: impl AsRef<[u8]>, look: Look) {
        self.pieces.push((shown(text), look));
    }

    /// Makes the line a bar across the screen, if `on`.
    pub fn bar(self, on: bool) -> Line {
        Line { whole: on.then_some(Look::Bar), ..self }
    }

    pub fn shifted(self, shift: usize) -> Line {
        Line { shift, ..self }
    }

    pub fn width(&self) -> usize {
        self.pieces.iter().map(|(text, _)| text.width()).sum()
    }

    pub fn text(&self) -> String {
        self.pieces.iter().map(|(text, _)| text.as_str()).collect()
    }

    /// Returns what draws it over an older line, from the first column.
    pub fn render(&self, width: usize, colours: Option<Palette>) -> String {
        let (mut out, mut column, end) = (String::from("\x1b[0m\x1b[K"), 0, self.shift + width);
        for (text, look) in &self.pieces {
            self.whole.unwrap_or(*look).start(&mut out, colours);
            for character in text.chars() {
                let next = column + character.width().unwrap_or(0);
                if next > end {
                    return out;
                }
                if column >= self.shift {
                    out.push(character);
                } else if next > self.shift {
                    out.push(' ');
                }
                column = next;
            }
        }
        if let Some(look) = self.whole {
            look.start(&mut out, colours);
            out.extend(std::iter::repeat_n(' ', end - column.max(self.shift)));
        }
        out
    }
}

/// Returns as much of `text` as fits in `width` columns.
pub(crate) fn start_of(text: &str, width: usize) -> &str {
    let mut used = 0;
    let overflows = |character: char| {
        used += character.width().unwrap_or(0);
        used > width
    };
    &text[..text.find(overflows).unwrap_or(text.len())]
}

/// Returns `text` in exactly `width` columns, cut or filled with spaces.
pub(crate) fn fitted(text: &str, width: usize) -> String {
    let kept = start_of(text, width);
    kept.to_owned() + &" ".repeat(width.saturating_sub(kept.width()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_is_never_cut_in_half() {
        let line = Line::new("a名前b", Look::Plain);
        assert!(line.render(4, None).ends_with("ma名"));
        assert!(line.shifted(2).render(4, None).ends_with("m 前b"));
        assert_eq!(fitted("名前", 3), "名 ");
    }
}
