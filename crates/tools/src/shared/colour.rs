//! Colours in text that is printed.

use std::io::IsTerminal;

use ferf_diagnostic::Diagnostic;

use crate::shared::flags::prelude::*;
use crate::shared::text::Text;
use crate::shared::values;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    Never,
    OnTerminal,
}

pub fn when(text: &str) -> Result<When, Diagnostic> {
    let words = [("always", When::Always), ("never", When::Never), ("auto", When::OnTerminal)];
    match values::boolean(text) {
        _ if text.is_empty() => Ok(When::Always),
        Ok(true) => Ok(When::OnTerminal),
        Ok(false) => Ok(When::Never),
        Err(_) => values::one_of(text, &words),
    }
}

pub fn flag() -> Table<Option<When>> {
    value("--stdio-color [<mode>]", "always, never or auto (the default)", when)
        .setting("color.ui")
        .only_for(Mode::Text)
}

pub fn is_wanted(when: Option<When>) -> bool {
    is_wanted_on(&std::io::stdout(), when)
}

pub fn is_wanted_on(stream: &impl IsTerminal, when: Option<When>) -> bool {
    match when.unwrap_or(When::OnTerminal) {
        When::OnTerminal => stream.is_terminal() && super::browser::allows_colours(),
        when => when == When::Always,
    }
}

pub const RED: &str = "\x1b[31m";
pub const GREEN: &str = "\x1b[32m";

/// Returns the colour that perf gives to a share.
pub fn of_share(percent: f64) -> Option<&'static str> {
    (percent > 0.5).then_some(if percent >= 5.0 { RED } else { GREEN })
}

pub fn paint(out: &mut Vec<u8>, colour: Option<&str>, write: impl FnOnce(&mut Vec<u8>)) {
    write(out.text(colour.unwrap_or_default()));
    out.text(colour.map_or("", |_| "\x1b[m"));
}
