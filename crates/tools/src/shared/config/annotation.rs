//! The `annotate.*` settings. Most have no flag, and all hold wherever code is annotated.

use super::checked;
use super::defaults::truth;
use crate::annotate::analysis::Syntax;
use crate::annotate::text::{Figure, Labelled, Style};
use crate::shared::values;

pub fn syntax(text: &str) -> Result<Syntax, String> {
    values::one_of(text, &[("att", Syntax::Att), ("intel", Syntax::Intel)])
}

pub fn read() -> (Syntax, Style) {
    let setting = |name: &str| super::in_force().get(&format!("annotate.{name}"));
    let is = |name: &str, value: bool| setting(name).and_then(truth) == Some(value);
    let figures = [("show_nr_samples", Figure::Samples), ("show_total_period", Figure::Period)];
    let style = Style {
        figure: figures
            .into_iter()
            .find(|(name, _)| is(name, true))
            .map_or(Figure::Percent, |(_, figure)| figure),
        hide_source: is("hide_src_code", true),
        addresses: is("use_offset", false),
        labelled: match setting("offset_level").and_then(|level| checked(level, values::integer::<u8>)) {
            None | Some(..=1) => Labelled::Destinations,
            Some(2) => Labelled::AlsoCalls,
            Some(_) => Labelled::All,
        },
        line_numbers: is("show_linenr", true),
        arrivals: is("show_nr_jumps", true),
        hide_arrows: is("jump_arrows", false),
        ..Style::default()
    };
    (setting("disassembler_style").and_then(|setting| checked(setting, syntax)).unwrap_or_default(), style)
}

/// Whether a setting says outright that the source is to be shown.
pub fn shows_source() -> bool {
    super::in_force().get("annotate.hide_src_code").and_then(truth) == Some(false)
}
