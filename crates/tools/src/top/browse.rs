//! `top` in the browser.

use std::sync::atomic::Ordering;

use ferf_profile::TopSnapshot;

use super::Feed;
use super::stdio::Text;
use crate::annotate::browser::AnnotateSettings;
use crate::report::browser::{Live, Outcome, Report, Subject};
use crate::shared::browser::{BrowserExit, Screen};
use crate::shared::failure::Result;

const KEYS: &[(&str, &str)] = &[
    ("f", "freeze the table, or let it go on"),
    ("z", "show only what came since the last refresh, or older samples too"),
    ("K U", "hide or show samples of the kernel, or of user space"),
];

/// If the source ends first, the last table is left on the terminal.
pub fn show(feed: &Feed, text: &Text, annotating: AnnotateSettings) -> Result<()> {
    let mut last = None;
    crate::shared::browser::open(feed.cx, |screen| {
        browse(screen, Report::new(feed.cx, annotating), feed, text, &mut last)
    })?;
    match feed.take().or(last) {
        Some((snapshot, _)) if feed.ended.load(Ordering::Relaxed) => {
            feed.cx.print(text.table(feed, &snapshot, 0))
        }
        _ => Ok(()),
    }
}

fn state(feed: &Feed, text: &Text, snapshot: &TopSnapshot, frozen: bool) -> String {
    let controls = &feed.controls;
    let [zeroing, kernel, user] = [&controls.zeroing, &controls.hides_kernel, &controls.hides_user]
        .map(|on| on.load(Ordering::Relaxed));
    let marks = [(frozen, " [frozen]"), (zeroing, " [z]"), (kernel, " [no kernel]"), (user, " [no user]")];
    let rate = text.source.rate.iter().map(|rate| format!("{rate}, "));
    let marks = marks.into_iter().filter(|(on, _)| *on).map(|(_, mark)| mark.to_owned());
    rate.chain([super::text::losses(&snapshot.pace)]).chain(marks).collect()
}

fn browse(
    screen: &mut Screen,
    mut report: Report,
    feed: &Feed,
    text: &Text,
    last: &mut Option<(TopSnapshot, String)>,
) -> Result<(), BrowserExit> {
    let mut frozen = false;
    screen.closer = feed.ended.clone();
    screen.wait("Collecting samples...", &|| feed.has_news())?;
    loop {
        if !frozen && feed.has_news() {
            *last = feed.take();
        }
        let Some((snapshot, warnings)) = &last else { return Ok(()) };
        let (resolver, stale) = (snapshot.name_table.resolver(), || !frozen && feed.has_news());
        let subject = Subject {
            resolver,
            profile: &snapshot.profile,
            counts: &snapshot.counts,
            labels: &feed.labels(snapshot),
            query: &feed.settings.query,
            style: &feed.settings.style,
            tables: &crate::shared::title::tables(feed.flags.group, resolver.metadata),
            header: &feed.header,
            warnings,
            examples: None,
            live: Some(Live { state: state(feed, text, snapshot, frozen), stale: &stale, keys: KEYS }),
        };
        match report.browse(screen, &subject)? {
            Outcome::Quit => return Ok(()),
            Outcome::Key('f') => frozen = !frozen,
            Outcome::Key(key) => feed.steer(key),
            Outcome::Stale => {}
        }
    }
}
