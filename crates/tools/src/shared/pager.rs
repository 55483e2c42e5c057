//! The pager, which starts at a subcommand's first output to a terminal.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

struct Pager {
    /// What a flag before the subcommand says, which counts for more than anything else.
    forced: Option<bool>,
    wanted: bool,
    child: Option<Child>,
    /// Messages would be drawn over, so they wait until it has ended.
    messages: String,
}

static PAGER: Mutex<Pager> =
    Mutex::new(Pager { forced: None, wanted: false, child: None, messages: String::new() });

fn pager() -> MutexGuard<'static, Pager> {
    PAGER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn force(on: bool) {
    pager().forced = Some(on);
}

pub fn want(on: bool) {
    pager().wanted = on;
}

/// A shell's command line.
fn program() -> Option<OsString> {
    let installed =
        || ["/usr/bin/pager", "/usr/bin/less"].into_iter().find(|path| std::fs::metadata(path).is_ok());
    let named = std::env::var_os("PERF_PAGER").or_else(|| std::env::var_os("PAGER"));
    named
        .or_else(|| installed().map(Into::into))
        .filter(|line| !matches!(line.as_encoded_bytes().trim_ascii(), b"" | b"cat"))
}

fn start() -> Option<Child> {
    let mut command = Command::new("sh");
    // Short output passes through, colours are kept, long lines are not folded, and the text stays on the screen.
    command.env("LESS", std::env::var_os("LESS").unwrap_or_else(|| "FRSX".into()));
    // If the pager cannot be run, the shell says so and the output is still shown.
    let line = r#"eval "$0"; case $? in 126 | 127) exec cat; esac"#;
    let child = command
        .args(["-c", &format!("trap : INT; {line}")])
        .arg(program()?)
        .stdin(Stdio::piped())
        .spawn()
        .ok()?;
    // SAFETY: ignoring a signal runs no code of ours. Ctrl-C is the pager's key now, and quitting it ends ferf.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    Some(child)
}

/// Where results go.
pub fn output() -> io::Result<OwnedFd> {
    let mut pager = pager();
    if pager.child.is_none() && pager.forced.unwrap_or(pager.wanted) && io::stdout().is_terminal() {
        pager.child = start();
    }
    match pager.child.as_ref().and_then(|child| child.stdin.as_ref()) {
        Some(pipe) => pipe.as_fd().try_clone_to_owned(),
        None => io::stdout().as_fd().try_clone_to_owned(),
    }
}

/// Keeps a message for later, if the pager has the terminal that it is for.
pub fn withholds(message: &str) -> bool {
    let mut pager = pager();
    let hidden = pager.child.is_some() && io::stderr().is_terminal();
    pager.messages.extend(hidden.then_some(message));
    hidden
}

/// Waits for the user to leave it, and returns the messages that were kept.
pub fn finish() -> String {
    let mut pager = pager();
    pager.child.take().map(|mut child| child.wait());
    std::mem::take(&mut pager.messages)
}
