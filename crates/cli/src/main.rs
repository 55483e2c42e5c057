//! The `ferf` binary.

mod c_library;

fn main() -> std::process::ExitCode {
    c_library::keep_to_itself();
    ferf_cli::end_quietly_on_closed_pipe();
    ferf_mapping::survive_cuts();
    ferf_cli::run(&Vec::from_iter(std::env::args_os().skip(1)))
}
