//! Reading a recording while it is being made.
//!
//! The recorder writes the pipe form, and a thread reads it as it would a file. So a live subcommand has the same
//! decoder and process model as the one that takes `-i`.

use std::path::Path;

use ferf_recorder::{Destination, Notice, Options};
use ferf_recording::Recording;

use crate::shared::failure::{Describe, Failure, Result, failure};
use crate::shared::watching::UnwatchedChildren;

/// This is what messages call the pipe.
const PIPE: &str = "the live recording";

/// Records until the target ends, a signal comes, or `read` returns. That starts after [`Notice::Ready`]. A workload
/// that outlasts `read` is left running.
pub fn record<T: Send>(
    options: Options,
    notify: &mut dyn FnMut(Notice),
    read: impl FnOnce(Recording) -> Result<T> + Send,
) -> Result<T> {
    let (reader, writer) = std::io::pipe().describe("cannot make a pipe")?;
    // The default of 64 KiB would stop the recorder for every few hundred samples.
    let _ = rustix::pipe::fcntl_setpipe_size(&writer, 1 << 20);
    let destination = Destination::already_open(writer, PIPE);
    let mut read = Some(move || read(Recording::of_file(reader, Path::new(PIPE))?));
    let unwatched = UnwatchedChildren::of(options.tasks.as_ref());
    std::thread::scope(|scope| {
        let (mut thread, mut failure) = (None, None);
        let recorded =
            ferf_recorder::record(
                Options { destination, live: true, ..options },
                &mut |notice| match notice {
                    Notice::Abandoned(ferf_recorder::Error::Write { .. }) => {}
                    Notice::Abandoned(error) => failure = Some(Failure::from(error)),
                    Notice::Ready { .. } => {
                        notify(notice);
                        thread = read.take().map(|read| scope.spawn(read));
                    }
                    _ => notify(notice),
                },
            );

        let read = thread.and_then(|thread| thread.join().ok());
        if let Some(warning) = unwatched.and_then(UnwatchedChildren::warning) {
            notify(Notice::Missed(&warning));
        }
        // A reader that has ended at once leaves the recorder with nowhere to write, which is no failure of its own.
        match (recorded, read) {
            (Ok(_) | Err(ferf_recorder::Error::Write { .. }), Some(read)) => failure.map_or(read, Err),
            (Err(error), _) => Err(error.into()),
            (Ok(_), None) => Err(failure!("the thread that reads the events failed")),
        }
    })
}
