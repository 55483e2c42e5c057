//! The settings that change the browser's colours.

use ferf_diagnostic::Diagnostic;

use crate::shared::command::Context;
use crate::shared::values;

/// A `Pair` has the terminal's codes for a foreground and a background.
pub(super) type Pair = [u8; 2];

/// Each is `None` where the usual look stays.
#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub(super) hot: Option<Pair>,
    pub(super) warm: Option<Pair>,
    pub(super) plain: Option<Pair>,
    pub(super) selected: Option<Pair>,
}

/// Parses a foreground and a background, such as `red, default`.
fn pair(text: &str) -> Result<Pair, Diagnostic> {
    const FOREGROUNDS: [(&str, u8); 11] = [
        ("black", 30),
        ("red", 31),
        ("green", 32),
        ("yellow", 33),
        ("blue", 34),
        ("magenta", 35),
        ("cyan", 36),
        ("lightgray", 37),
        ("default", 39),
        ("gray", 90),
        ("white", 97),
    ];
    match values::words(text, &FOREGROUNDS)?[..] {
        [foreground, background] => Ok([foreground, background + 10]),
        _ => Err("expected two colours, as in 'red, default'".into()),
    }
}

impl Palette {
    /// It is `None` if there are to be no colours at all.
    pub fn of(cx: &Context) -> Option<Palette> {
        let [hot, warm, plain, selected] =
            ["top", "medium", "normal", "selected"].map(|name| cx.setting(&format!("colors.{name}"), pair));
        super::allows_colours().then_some(Palette { hot, warm, plain, selected })
    }
}
