//! The thread that gathers the profile.

use super::feed::{Feed, KERNEL};
use super::{browse, stdio};
use crate::annotate::browser::AnnotateSettings;
use crate::report;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::reading::Reading;
use crate::shared::reading::selection::Selection;
use ferf_diagnostic::{Log, Sink};
use ferf_profile::TopControls;
use ferf_recording::Recording;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A `View` holds what the flags say about showing the profile.
pub struct View<'a> {
    pub flags: &'a report::Flags,
    pub request: report::Request<'a>,
    pub selection: Selection,
    pub controls: TopControls,
    /// It is `None` for text.
    pub annotating: Option<AnnotateSettings>,
    pub text: stdio::Text,
    /// It is true if the sampled functions are listed at the end.
    pub lists_symbols: bool,
}

/// Gathers on this thread and shows on another, so that neither waits. Returns the recorder's `notices` and the last warnings.
pub fn follow(
    cx: &Context,
    recording: Recording,
    view: View,
    notices: &Log,
    stop: &ferf_recorder::StopHandle,
) -> Result<Vec<ferf_diagnostic::Message>> {
    /// Finding which packages would give missing symbols takes a while.
    const WARNING_INTERVAL: Duration = Duration::from_secs(10);
    let View { flags, request, selection, controls, annotating: browser, text, lists_symbols } = view;
    let options = ferf_samples::Options { symbols: true, live: true, ..Default::default() };
    let Reading { mut session, mut filter, .. } = selection.start(recording, options, false)?;
    let kernel = filter.objects.iter_mut().filter(|name| *name == KERNEL);
    kernel.for_each(|name| *name = ferf_symbols::KERNEL_NAME.to_vec());
    let mut settings = request.resolve(cx, filter, &session.recording().metadata)?;
    settings.style.colour = browser.is_none() && crate::shared::colour::is_wanted(flags.stdio_color);
    settings.query.groups_unnamed = browser.is_some();
    let feed = &Feed {
        settings,
        header: report::header(flags, &session),
        newest: Mutex::default(),
        ended: Arc::default(),
        flags,
        cx,
        controls,
    };
    let show = move || {
        let shown =
            browser.map_or_else(|| text.show(feed), |annotating| browse::show(feed, &text, annotating));
        stop.stop();
        shown
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(report::STACK_SIZE).spawn_scoped(scope, show);
        let thread = thread.describe("cannot start a thread")?;
        let (mut warnings, mut warned, mut symbols) = (Vec::new(), None::<Instant>, Vec::new());
        let watched = ferf_profile::watch(
            &mut session,
            &feed.settings.query,
            &feed.controls,
            ferf_capture::is_running,
            |session, snapshot| {
                if session.has_ended() || warned.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
                    let warn = |sink: &dyn Sink| {
                        let query = &feed.settings.query;
                        let unresolved = report::unresolved_in(&snapshot.profile, query);
                        report::warn_about_samples(sink, flags, session, unresolved, query)
                    };
                    (warnings, warned) =
                        ([notices.messages(), Log::collect(warn)].concat(), Some(Instant::now()));
                }
                if lists_symbols && session.has_ended() {
                    symbols = super::text::symbols(&snapshot);
                }
                // A command that could not be started has no table.
                if !session.has_ended() || session.tally().samples() > 0 {
                    *feed.newest() = Some((snapshot, crate::shared::reading::warnings::as_text(&warnings)));
                }
            },
        );
        feed.ended.store(true, Ordering::Relaxed);
        thread.join().map_err(|_| failure!("the thread that shows the profile failed"))??;
        cx.print(symbols)?;
        watched.map(|()| warnings).map_err(Into::into)
    })
}
