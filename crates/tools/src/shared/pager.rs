//! The pager, which starts at a subcommand's first output to a terminal.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, ChildStdin, Command, Stdio};

pub struct Pager {
    child: Child,
    input: ChildStdin,
}

/// Returns the pager as a shell's command line.
fn program() -> Option<OsString> {
    let installed =
        || ["/usr/bin/pager", "/usr/bin/less"].into_iter().find(|path| std::fs::metadata(path).is_ok());
    let named = std::env::var_os("PERF_PAGER").or_else(|| std::env::var_os("PAGER"));
    named
        .or_else(|| installed().map(Into::into))
        .filter(|line| !matches!(line.as_encoded_bytes().trim_ascii(), b"" | b"cat"))
}

impl Pager {
    pub fn start() -> Option<Pager> {
        let mut command = Command::new("sh");
        // Short output passes through, colours are kept, long lines are not folded, and the text stays on the screen.
        command.env("LESS", std::env::var_os("LESS").unwrap_or_else(|| "FRSX".into()));
        // If the pager cannot be run, the shell says so and the output is still shown.
        let line = r#"eval "$0"; case $? in 126 | 127) exec cat; esac"#;
        let mut child = command
            .args(["-c", &format!("trap : INT; {line}")])
            .arg(program()?)
            .stdin(Stdio::piped())
            .spawn()
            .ok()?;
        // SAFETY: ignoring a signal runs no code of ours. Ctrl-C is the pager's key now, and quitting it ends ferf.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
        Some(Pager { input: child.stdin.take()?, child })
    }

    pub fn input(&self) -> BorrowedFd<'_> {
        self.input.as_fd()
    }

    /// Waits for the user to leave it.
    pub fn wait(mut self) {
        drop(self.input);
        let _ = self.child.wait();
    }
}
