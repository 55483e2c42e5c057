//! What a subcommand's flags say that it reads, so that no output takes the place of that.

use std::path::Path;

use ferf_output::Inputs;
use ferf_recording::Input;

use crate::flags::Arguments;
use crate::shared::reading;

/// The flags that name a file to read, other than `-i`.
const READ: [&str; 4] = ["diff", "from", "kallsyms", "vmlinux"];

/// For a subcommand that reads no recording. A command that it runs, and that command's standard input, count too.
pub fn inputs(arguments: &Arguments) -> Inputs {
    let mut inputs = Inputs::default();
    let named = arguments.in_force().filter(|given| READ.contains(&given.flag.long));
    let command = arguments.operands.first().filter(|word| word.as_encoded_bytes().contains(&b'/'));
    for path in named.filter_map(|given| given.value.as_ref()).chain(command) {
        inputs.add(&reading::input_at(Path::new(path)));
    }
    inputs.add(&Input::Stdin);
    inputs
}

/// For a subcommand that reads the recordings of `-i`, or the default one.
pub fn inputs_with_recordings(arguments: &Arguments) -> Inputs {
    let mut inputs = inputs(arguments);
    inputs.add_recording(&reading::input(arguments));
    arguments.paths("input").iter().for_each(|path| inputs.add_recording(&reading::input_at(path)));
    inputs
}

/// The failure to open the file that `flag` names.
pub fn not_created(path: &Path, flag: &str, cause: std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot create {}: {cause}\n   fix: name another file with {flag}", path.display())
}

/// The failure to write the whole of such a file.
pub fn not_written(path: &Path, flag: &str, cause: std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot write {}: {cause}\n   fix: name another file with {flag}", path.display())
}
