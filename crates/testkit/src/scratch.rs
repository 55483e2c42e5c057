//! A directory to run programs in, which is also their home.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use tempfile::TempDir;

pub struct Scratch {
    directory: TempDir,
}

/// What a finished command left.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

impl Scratch {
    /// `ferf` is the binary to put first on the path.
    pub fn new(ferf: &str) -> Scratch {
        let scratch = Scratch { directory: TempDir::new().unwrap() };
        fs::set_permissions(scratch.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        fs::create_dir(scratch.path("bin")).unwrap();
        std::os::unix::fs::symlink(ferf, scratch.path("bin/ferf")).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A shell command line, as a user would type it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap_or_default());
        command.args(["-o", "pipefail", "-c", line]).current_dir(self.directory.path()).stdin(Stdio::null());
        command
            .env("HOME", self.directory.path())
            .env("PATH", path)
            .env("LC_ALL", "C")
            .env_remove("PERF_BUILDID_DIR");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { status: output.status, out: text(&output.stdout), err: text(&output.stderr) }
    }

    /// Runs a line that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        let ran = self.run(line);
        assert!(ran.status.success(), "`{line}` ended with {}:\n{}", ran.status, ran.err);
        ran
    }

    /// The standard output of a line that must succeed.
    #[track_caller]
    pub fn out(&self, line: &str) -> String {
        self.ok(line).out
    }

    /// Runs a line that must end with `code`, and say `words` on standard error.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32, words: &str) {
        let ran = self.run(line);
        assert!(
            ran.status.code() == Some(code) && ran.err.contains(words),
            "`{line}` ended with {}:\n{}",
            ran.status,
            ran.err
        );
    }

    /// Compiles one of `programs/` with frame pointers, to a file of the same name without the ending.
    #[track_caller]
    pub fn compile(&self, source: &str, flags: &str) {
        let (name, ending) = source.split_once('.').unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(source);
        let compiler = if ending == "c" { "gcc" } else { "g++" };
        let usual = "-O0 -fno-builtin -fno-omit-frame-pointer -pthread -Wall -Wextra -Werror -Wl,--build-id";
        self.ok(&format!("{compiler} {usual} {flags} '{}' -o {name}", source.display()));
    }
}
