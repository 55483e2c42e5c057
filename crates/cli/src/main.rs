//! The `ferf` binary, which sets up the process.

mod c_library;

use std::path::Path;

fn main() -> std::process::ExitCode {
    // SAFETY: this is the program's first step, so no other thread looks up a user or a host.
    unsafe { c_library::keep_to_itself() };
    c_library::end_quietly_on_closed_pipe();
    c_library::give_large_blocks_back();
    ferf_mapping::survive_cuts();
    let mut words = std::env::args_os();
    let runs_as_perf =
        words.next().is_some_and(|path| Path::new(&path).file_name().is_some_and(|name| name == "perf"));
    let words = Vec::from_iter(words);
    for (name, value) in ferf_cli::environment(&words) {
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::set_var(name, value) };
    }
    ferf_cli::run(if runs_as_perf { "perf" } else { "ferf" }, &words)
}
