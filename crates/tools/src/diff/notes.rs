//! What a reader should know about one recording's part in a comparison.

use ferf_abi::attr::flag;
use ferf_diagnostic::{Sink, diagnostic};
use ferf_profile::Key;
use ferf_recording::Event;

use super::Read;
use crate::report;
use crate::shared::reading::{listed, warnings};
use crate::shared::text::shown;

pub fn explain(sink: &dyn Sink, read: &Read, baseline: &Read, has_rows: bool, verbose: bool) {
    let Read { session, query, profile, renames, counterparts } = read;
    let unresolved = report::unresolved_in(profile, query);
    warnings::about_the_samples(
        sink,
        session,
        &warnings::Shown { unresolved, lines: query.has_lines(), verbose },
    );
    events(sink, read, baseline, verbose);
    if session.tally().samples() == 0 {
        sink.warn("the recording has no samples");
    } else if !has_rows
        && counterparts.iter().flatten().any(|&event| session.tally().event(event).samples > 0)
    {
        sink.warn("no sample passes the filters");
    }
    if !renames.is_empty() && (query.has(Key::Object) || query.has(Key::Command)) {
        let pairs = renames
            .iter()
            .map(|rename| format!("{} with {}", shown(&rename.name), shown(&rename.in_baseline)));
        sink.warn(format!(
            "objects are matched by their contents, because their names differ: {}",
            listed(pairs, verbose)
        ));
    }
}

fn events(sink: &dyn Sink, read: &Read, baseline: &Read, verbose: bool) {
    let sampled = |read: &Read, event: usize| read.session.tally().event(event).samples > 0;
    let mut lacking = Vec::new();
    for (index, (event, own)) in baseline.events().iter().zip(&read.counterparts).enumerate() {
        let modes = |event: &Event| event.attr.flags & (flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL);
        match own.map(|own| &read.events()[own]) {
            _ if !sampled(baseline, index) => {}
            None => lacking.push(shown(&event.name)),
            Some(own) if modes(own) != modes(event) => sink.warn(
                diagnostic!(
                    "{} is compared with the baseline's {}, but only one of them leaves out the kernel or \
                     user space",
                    shown(&own.name),
                    shown(&event.name)
                )
                .fix("record both with the same modifiers, as the same user"),
            ),
            Some(_) => {}
        }
    }
    let extra: Vec<String> = (read.events().iter().enumerate())
        .filter(|&(index, _)| sampled(read, index) && !read.counterparts.contains(&Some(index)))
        .map(|(_, event)| shown(&event.name))
        .collect();
    for (events, what) in [(lacking, "it lacks the baseline's"), (extra, "the baseline lacks its")] {
        if !events.is_empty() {
            let events = listed(events.iter(), verbose);
            sink.warn(
                diagnostic!("{what} {events}, so that is not compared").fix("record both with the same -e"),
            );
        }
    }
}
