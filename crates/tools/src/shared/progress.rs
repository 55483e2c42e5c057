//! The progress bar.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use ferf_samples::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::shared::terminal::is_pipe;

/// A `Bar` shows the progress of work that turns out to be long, until it is dropped.
pub struct Bar(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Bar {
    pub fn start(progress: Arc<Progress>, wanted: bool) -> Bar {
        if !wanted || !io::stderr().is_terminal() {
            return Bar(None);
        }
        let (stop, stopped) = mpsc::channel();
        let draw = move || {
            let mut bar = None;
            while stopped.recv_timeout(Duration::from_millis(if bar.is_none() { 250 } else { 100 }))
                == Err(RecvTimeoutError::Timeout)
            {
                let (done, total) =
                    (progress.done.load(Ordering::Relaxed), progress.total.load(Ordering::Relaxed));
                let template =
                    if total == 0 { "Reading: {bytes}" } else { "Reading [{wide_bar}] {percent:>3}%" };
                let style =
                    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
                let bar = bar
                    .get_or_insert_with(|| ProgressBar::new(total).with_style(style.progress_chars("=> ")));
                bar.set_length(total);
                // Each byte is counted once for each of the two passes.
                bar.set_position(if total == 0 { done / 2 } else { done });
            }
            bar.inspect(ProgressBar::finish_and_clear);
        };
        Bar(Some((stop, std::thread::spawn(draw))))
    }

    /// Adapts the bar for work that writes as it goes. The bar ends if that output may reach the terminal, as through a
    /// pager.
    pub fn beside_output(self) -> Bar {
        if io::stdout().is_terminal() || is_pipe(io::stdout()) { Bar(None) } else { self }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
