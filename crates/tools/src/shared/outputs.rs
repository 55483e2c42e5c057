//! What a subcommand reads, so that no output takes the place of that, and the failures of its outputs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ferf_output::Inputs;
use ferf_recording::Input;

use crate::shared::failure::{Failure, failure};

/// `-` is standard input.
pub fn input_at(path: &Path) -> Input {
    if path.as_os_str() == "-" { Input::Stdin } else { Input::Path(path.into()) }
}

/// `files` are those that flags name. The program of a `command` to run, and its standard input, count too.
pub fn inputs<'a>(files: impl IntoIterator<Item = &'a PathBuf>, command: &[OsString]) -> Inputs {
    let mut inputs = Inputs::default();
    let program = command.first().filter(|word| word.as_encoded_bytes().contains(&b'/')).map(Path::new);
    files.into_iter().for_each(|path| inputs.add(&input_at(path)));
    program.into_iter().for_each(|path| inputs.add(&input_at(path)));
    inputs.add(&Input::Stdin);
    inputs
}

/// Returns the failure to open the file that `flag` names.
pub fn not_created(path: &Path, flag: &str, cause: std::io::Error) -> Failure {
    failure!("cannot create {}", path.display()).because(cause).fix(format!("name another file with {flag}"))
}

/// Returns the failure to write the whole of such a file.
pub fn not_written(path: &Path, flag: &str, cause: std::io::Error) -> Failure {
    failure!("cannot write {}", path.display()).because(cause).fix(format!("name another file with {flag}"))
}
