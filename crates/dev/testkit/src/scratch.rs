//! A directory to run programs in, which is also their home: on this machine, or in a guest.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use crate::Board;
use crate::guest::Lease;
use crate::needs::perf;

pub struct Scratch {
    /// A guest keeps what is written in the directory, so the directory keeps to its guests. This field comes first, so
    /// that they remove their files while the directory is still there.
    leases: Arc<Mutex<BTreeMap<Board, Arc<Lease>>>>,
    directory: Arc<TempDir>,
    /// It is the guest that lines run in.
    board: Option<Board>,
}

/// `Ran` holds what a finished command left.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

/// A wait that gives up leaves this file, so that the test fails even if the rest of its line succeeds.
const TIMED_OUT: &str = ".timed-out";

/// Returns a shell loop that waits until `condition` holds. After 3,000 tries, which take over a minute, the test
/// fails.
pub fn until(condition: &str) -> String {
    format!(
        "for try in $(seq 3000) last; do {{ {condition}; }} >/dev/null 2>&1 && break; \
         [ $try != last ] || : > $HOME/{TIMED_OUT}; sleep 0.02; done"
    )
}

impl Scratch {
    /// `ferf` is the binary to put first on the path. The directory outlives the test if `FERF_KEEP` is set.
    pub fn new(ferf: &str) -> Scratch {
        let mut directory = TempDir::new().unwrap();
        directory.disable_cleanup(std::env::var_os("FERF_KEEP").is_some());
        let scratch = Scratch { directory: Arc::new(directory), board: None, leases: Arc::default() };
        fs::set_permissions(scratch.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        fs::create_dir(scratch.path("bin")).unwrap();
        std::os::unix::fs::symlink(ferf, scratch.path("bin/ferf")).unwrap();
        scratch
    }

    /// Returns the same directory in the x86-64 guest.
    pub fn guest(&self) -> Scratch {
        self.guest_on(Board::Pc)
    }

    /// Returns the same directory in a guest, where lines run as root. Fill it before the first: the guest caches what
    /// it has seen of the host's files, and what it writes reaches the host only through [`Self::fetch`].
    pub fn guest_on(&self, board: Board) -> Scratch {
        if board.is_arm64() && fs::create_dir(self.path("arm64")).is_ok() {
            std::os::unix::fs::symlink(crate::board::arm64_ferf(), self.path("arm64/ferf")).unwrap();
        }
        Scratch { board: Some(board), ..self.host() }
    }

    /// Returns the same directory on this machine.
    pub fn host(&self) -> Scratch {
        Scratch { directory: self.directory.clone(), board: None, leases: self.leases.clone() }
    }

    /// Copies a file from this guest to the same name on the host.
    #[track_caller]
    pub fn fetch(&self, name: &str) {
        assert!(self.board.is_some(), "only a guest has files to fetch");
        let output = self.output(&format!("cat '{name}'"));
        assert!(output.status.success(), "the guest has no {name}");
        fs::write(self.path(name), output.stdout).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Returns a shell command line, as a user would type it, on this machine.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        let usual = std::env::var("PATH").unwrap_or_default();
        let path = format!("{}:{}:{usual}", self.path("bin").display(), perf().display());
        command.args(["-o", "pipefail", "-c", line]).current_dir(self.directory.path()).stdin(Stdio::null());
        command
            .env("HOME", self.directory.path())
            .env("PATH", path)
            .env("LC_ALL", "C")
            .env_remove("DEBUGINFOD_URLS")
            .env("PERF_CONFIG_NOSYSTEM", "1")
            .env("FERF_TABLES", self.path("tables"))
            .env_remove("PERF_CPUID")
            .env_remove("PERF_CONFIG")
            .env_remove("PERF_CONFIG_NOGLOBAL")
            .env_remove("PERF_BUILDID_DIR");
        command
    }

    /// Starts a program that prints a line when it is ready, and then waits for its standard input to close.
    pub fn start(&self, line: &str) -> Child {
        let mut command = self.command(&format!("exec {line}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        child
    }

    fn output(&self, line: &str) -> Output {
        let Some(board) = self.board else { return self.command(line).output().unwrap() };
        let home = self.directory.path().display();
        let tools = match board.is_arm64() {
            true => "$HOME/arm64:$HOME/bin".to_owned(),
            false => format!("$HOME/bin:'{}'", perf().display()),
        };
        let path = format!("{tools}:/usr/sbin:/usr/bin:/sbin:/bin");
        let new = || Arc::new(Lease::new(board, self.directory.path()));
        let lease = self.leases.lock().unwrap().entry(board).or_insert_with(new).clone();
        lease.run(&format!(
            "export HOME='{home}' LC_ALL=C PERF_CONFIG_NOSYSTEM=1; export PATH={path}; cd || exit
                 trap '! test -e ~/{TIMED_OUT} || echo {TIMED_OUT} >&2' EXIT\n{line}"
        ))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        let output = self.output(line);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran = Ran { status: output.status, out: text(&output.stdout), err: text(&output.stderr) };
        let timed_out = self.path(TIMED_OUT).exists() || ran.err.ends_with(&format!("{TIMED_OUT}\n"));
        assert!(!timed_out, "a wait in `{line}` has timed out:\n{}", ran.err);
        ran
    }

    /// Runs a line that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        let ran = self.run(line);
        assert!(ran.status.success(), "`{line}` ended with {}:\n{}", ran.status, ran.err);
        ran
    }

    /// Returns the standard output of a line that must succeed.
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

    /// Compiles one of `programs/` with frame pointers, to a file of the same name without the ending. For a
    /// guest, this machine compiles it.
    #[track_caller]
    pub fn compile(&self, source: &str, flags: &str) {
        let (name, ending) = source.split_once('.').unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(source);
        let compiler = if ending == "cpp" { "g++" } else { "gcc" };
        let target = if self.board.is_some_and(Board::is_arm64) { "aarch64-linux-gnu-" } else { "" };
        let usual = "-O0 -fno-builtin -fno-omit-frame-pointer -pthread -Wall -Wextra -Werror -Wl,--build-id";
        self.host().ok(&format!("{target}{compiler} {usual} {flags} '{}' -o {name}", source.display()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "has timed out"]
    fn a_wait_that_gives_up_fails_a_line_that_succeeds() {
        Scratch::new("ferf").run(&format!("sleep() {{ :; }}; {}; true", until("false")));
    }
}
