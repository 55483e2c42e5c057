//! `report` in the browser.

use std::io::{self, IsTerminal};

use ferf_abi::SampleId;
use ferf_profile::examples::Examples;
use ferf_profile::instructions::Counts;
use ferf_profile::{Labels, Profile};
use ferf_recording::Input;
use ferf_samples::{Fleet, Session};

use super::browser::{Report, Subject};
use super::{Flags, Settings};
use crate::annotate::browser::AnnotateSettings;
use crate::shared::command::Context;
use crate::shared::failure::Result;
use crate::shared::flags::Mode;

pub fn wants_browser(flags: &Flags) -> Result<bool> {
    crate::shared::browser::is_wanted(flags.tui, flags.given.only_for(Mode::Text))
}

/// A recording that comes through a pipe gets text, as in perf, unless `--tui` is given.
pub fn is_piped(flags: &Flags) -> bool {
    matches!(flags.reading.input(), Input::Stdin) && !io::stdin().is_terminal() && flags.tui != Some(true)
}

pub fn annotating(flags: &Flags) -> Result<AnnotateSettings> {
    crate::annotate::style::settings(&flags.annotation)
        .map(|(options, style)| AnnotateSettings::new(options, style))
}

pub fn header(flags: &Flags, session: &Session) -> String {
    let mut text = Vec::new();
    crate::shared::header::write(&mut text, session.recording(), flags.reading.show_info);
    String::from_utf8_lossy(&text).into_owned()
}

/// Returns whether there was anything to show.
pub fn show(
    (cx, flags): (&Context, &Flags),
    (fleet, profile, labels): (&Fleet, &Profile, &Labels),
    (counts, examples, annotating): (&Counts, &Examples, AnnotateSettings),
    settings: &Settings,
    warnings: &str,
) -> Result<bool> {
    let tables = &super::sampled_tables(flags, fleet, labels);
    let around = |who: &SampleId| {
        let reach = flags.samples_context.unwrap_or(1_000_000);
        let times = who.time.saturating_sub(reach)..=who.time.saturating_add(reach);
        crate::script::text_of(cx, &flags.reading, times)
            .unwrap_or_else(|failure| failure.diagnostic.to_string())
    };
    let subject = Subject {
        resolver: fleet.resolver(),
        profile,
        counts,
        labels,
        query: &settings.query,
        style: &settings.style,
        tables,
        header: &fleet.sessions.iter().map(|session| header(flags, session)).collect::<String>(),
        warnings,
        examples: flags.samples.map(|_| (examples, &around as _)),
        live: None,
    };
    if !tables.is_empty() {
        crate::shared::browser::open(cx, |screen| {
            Report::new(cx, annotating).browse(screen, &subject).map(drop)
        })?;
    }
    Ok(!tables.is_empty())
}
