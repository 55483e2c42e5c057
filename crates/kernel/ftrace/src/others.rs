//! The traces of other programs, which a session must neither destroy nor disturb.

use ferf_diagnostic::diagnostic;

use crate::directory::Directory;
use crate::instance::{JOURNAL, is_temporary};
use crate::journal::{self, Saved};
use crate::{Result, Tracer};

/// Fails if the top directory is in use. Choosing a tracer there empties its buffer.
pub(crate) fn check_top_is_free(top: &Directory, tracer: Tracer) -> Result<()> {
    let running = top.word("current_tracer");
    let has_commands = || top.words("set_ftrace_filter").unwrap_or_default().concat().contains(':');
    let (seen, command) = if running != "nop" {
        (format!("current_tracer is `{running}`"), "echo nop > current_tracer")
    } else if !top.word("set_event").is_empty() {
        ("set_event has tracepoints".to_owned(), "echo > set_event")
    } else if top.word("function_profile_enabled") == "1" {
        ("the function profiler is on".to_owned(), "echo 0 > function_profile_enabled")
    } else if has_commands() {
        ("set_ftrace_filter has commands".to_owned(), "echo '!FUNCTION:COMMAND' >> set_ftrace_filter")
    } else if top.count(&["entries"]) > 0 {
        ("`trace` holds events that nobody has read".to_owned(), "echo > trace")
    } else {
        return Ok(());
    };
    Err(diagnostic!("this kernel has only one {} tracer, and its buffer is in use", tracer.name())
        .seen(seen)
        .fix(format!("wait for that trace, or give it up with `{command}` in /sys/kernel/tracing")))
}

/// Fails if another command has changed one of these settings, because it will put it back at any time.
pub(crate) fn check_not_borrowed(top: &Directory, files: &[&str]) -> Result<()> {
    for name in top.names("instances").iter().filter(|name| is_temporary(name) && name.ends_with(JOURNAL)) {
        let theirs = top.child(&format!("instances/{name}")).and_then(|directory| journal::read(&directory));
        let is_needed = |saved: &&Saved| saved.is_changed() && files.contains(&saved.file.as_str());
        if let Some(saved) = theirs.unwrap_or_default().iter().rfind(is_needed) {
            return Err(diagnostic!(
                "another `ftrace` has set {}, of which the kernel has only one",
                saved.file
            )
            .seen(format!("instances/{name} in tracefs"))
            .fix(format!("wait for process {}", name.split('_').nth(1).unwrap_or_default())));
        }
    }
    Ok(())
}

/// Fails if a running tracer would be affected by a change to `file`, which is a setting of `tracer`.
pub(crate) fn check_unused(top: &Directory, tracer: Tracer, file: &str) -> Result<()> {
    let instances = top.names("instances").into_iter().map(|name| format!("instances/{name}/"));
    for place in [String::new()].into_iter().chain(instances) {
        let running = top.word(&format!("{place}current_tracer"));
        // The tracers of latencies have the same threshold.
        let has_threshold = !["", "nop", "function", "blk", "mmiotrace"].contains(&running.as_str());
        if running == tracer.name() || file == "tracing_thresh" && has_threshold {
            return Err(diagnostic!("this needs another {file}, which would change a trace that is running")
                .seen(format!("{place}current_tracer in tracefs is `{running}`"))
                .fix(format!("wait for that trace, or end it with `echo nop > {place}current_tracer`")));
        }
    }
    Ok(())
}
