//! What the targets share. Start them with `fuzz/run`, which gives each a directory to live in.

use std::ffi::OsString;
use std::sync::{LazyLock, Once};
use std::{env, fs};

use ferf_machine::Machine;
use ferf_testkit::Scratch;

/// Makes that directory the root, so that no path in an input leads to a file of this machine.
///
/// Call it for each input, and not at the start: libFuzzer first opens `/dev/null`, and may start copies of itself.
pub fn confine() {
    static CONFINED: Once = Once::new();
    CONFINED.call_once(|| {
        env::set_current_dir(env::var_os("FUZZ_ROOT").expect("start the target with fuzz/run")).unwrap();
        let scratch = Scratch::new("ferf");
        for name in MODELS.into_iter().filter(|name| !fs::exists(name).unwrap()) {
            scratch.model(name);
            fs::rename(scratch.path(name), name).unwrap();
        }
        drop(scratch);
        std::os::unix::fs::chroot(".").unwrap();
    });
}

const MODELS: [&str; 2] = ["intel", "hybrid"];

/// One of the tests' models of a machine.
pub fn machine(input: &[u8]) -> &'static Machine {
    static MACHINES: LazyLock<[Machine; 2]> = LazyLock::new(|| MODELS.map(Machine::at));
    choose(input, &*MACHINES)
}

/// Goes by a hash, so that an input is nothing but a file of its kind, and a finding can be given to ferf as it is.
pub fn choose<'a, T>(input: &[u8], choices: &'a [T]) -> &'a T {
    let words = input.chunks(8).map(|word| word.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    let hash =
        words.fold(0u64, |hash, word| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    &choices[(hash >> 32) as usize % choices.len()]
}

/// Runs a command line in this process.
pub fn ferf(line: &str) {
    eprintln!("ferf {line}");
    ferf_cli::run("ferf", &Vec::from_iter(line.split(' ').map(OsString::from)));
}
