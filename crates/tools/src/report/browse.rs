//! `report` in the browser.

use std::io::{self, IsTerminal};

use anyhow::Result;
use ferf_profile::instructions::Counts;
use ferf_profile::{Labels, Profile};
use ferf_recording::Input;
use ferf_samples::{Fleet, Session};

use super::Settings;
use super::browser::{Report, Subject};
use crate::annotate::browser::Annotating;
use crate::flags::Arguments;
use crate::shared::{reading, terminal};

const FOR_TEXT: [&str; 8] =
    ["stdio", "stdio-color", "json", "stats", "dump-raw-trace", "header", "header-only", "field-separator"];

pub fn wants_browser(arguments: &Arguments) -> Result<bool> {
    terminal::wants_browser(arguments, &FOR_TEXT)
}

/// A recording that comes through a pipe gets text, as in perf, unless `--tui` is given.
pub fn is_piped(arguments: &Arguments) -> bool {
    matches!(reading::input(arguments), Input::Stdin) && !io::stdin().is_terminal() && !arguments.on("tui")
}

pub fn annotating(arguments: &Arguments) -> Result<Annotating> {
    reading::annotation::settings(arguments).map(|(options, style)| Annotating::new(options, style))
}

pub fn header(arguments: &Arguments, session: &Session) -> String {
    let mut text = Vec::new();
    crate::shared::header::write(&mut text, session.recording(), arguments.on("show-info"));
    String::from_utf8_lossy(&text).into_owned()
}

/// Returns whether there was anything to show.
pub fn show(
    arguments: &Arguments,
    (fleet, profile, labels): (&Fleet, &Profile, &Labels),
    (counts, annotating): (&Counts, Annotating),
    settings: &Settings,
    warnings: &str,
) -> Result<bool> {
    let tables = &super::sampled_tables(arguments, fleet, labels);
    let subject = Subject {
        scene: fleet.scene(),
        profile,
        counts,
        labels,
        query: &settings.query,
        style: &settings.style,
        tables,
        header: &fleet.sessions.iter().map(|session| header(arguments, session)).collect::<String>(),
        warnings,
        live: None,
    };
    if !tables.is_empty() {
        terminal::browse(|screen| Report::new(annotating).browse(screen, &subject).map(drop))?;
    }
    Ok(!tables.is_empty())
}
