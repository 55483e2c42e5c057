//! Starting the daemon and its recorders.
//!
//! Each needs a system call in the new process before its work begins. So each starts as `daemon start`, with a
//! variable that says what it is to become.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};

use rustix::process::{Signal, set_parent_process_death_signal, setsid};

use super::base::{Base, open_output};
use super::server::Server;
use super::{StartFlags, config};
use crate::shared::command::Context;
use crate::shared::failure::{Describe, FAILED, Result, failure};
use crate::shared::paths;

/// It is set for the process that is to be the daemon in the background.
const DETACHED: &str = "FERF_DAEMON_DETACHED";

/// It is set for a process that is to be a recorder, to the daemon's id, a space and the session's `run`.
const SESSION: &str = "FERF_DAEMON_SESSION";

/// A `Program` is ferf's own binary. Its path is taken once, so it still holds after an upgrade has replaced the file.
pub struct Program {
    path: PathBuf,
    name: &'static str,
}

impl Program {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(self.name).env_remove(DETACHED).env_remove(SESSION).stdin(Stdio::null());
        command
    }

    /// The recorder gets a process group, so that a key at the daemon's terminal does not reach it.
    pub fn start_recorder(&self, run: &str, directory: &Path, output: File) -> io::Result<Child> {
        let mut command = self.command();
        command.args(["daemon", "start"]).env(SESSION, format!("{} {run}", std::process::id()));
        command.current_dir(directory).process_group(0).stdout(output.try_clone()?).stderr(output).spawn()
    }

    /// However the daemon ends, the kernel then tells the recorder to finish its file.
    fn become_recorder(&self, session: &str) -> Result<ExitCode> {
        set_parent_process_death_signal(Some(Signal::TERM))
            .describe("cannot tie the recorder to the daemon")?;
        let (daemon, run) = session.split_once(' ').unwrap_or_default();
        if daemon != std::os::unix::process::parent_id().to_string() {
            return Err(
                failure!("the daemon has ended before this session could start").fix("start it again")
            );
        }
        let mut command = self.command();
        command.args(["record", "--control=fifo:control,ack"]).args(config::words(run).unwrap_or_default());
        Err(command.exec()).describe(format!("cannot run {}", self.path.display()))
    }

    /// Returns once the daemon takes requests, or has said on standard error why it cannot.
    fn start_daemon(&self, config: &Path, base: &Path) -> io::Result<ExitCode> {
        let mut command = self.command();
        command.args(["daemon", "start", "--config"]).arg(config).arg("--base").arg(base);
        // The daemon must not keep the user's directory from being unmounted.
        let mut daemon = command.env(DETACHED, "1").current_dir("/").stdout(Stdio::piped()).spawn()?;
        if daemon.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok()) {
            return Ok(ExitCode::SUCCESS);
        }
        daemon.wait().map(|_| FAILED.into())
    }
}

/// Leaves the terminal for the log, and tells the process that waits in [`Program::start_daemon`].
fn detach(output: &File) -> io::Result<()> {
    setsid()?;
    let mut waiter = File::from(rustix::io::fcntl_dupfd_cloexec(io::stdout(), 3)?);
    rustix::stdio::dup2_stdout(output)?;
    rustix::stdio::dup2_stderr(output)?;
    waiter.write_all(b"\n")
}

pub fn start(cx: &Context, flags: &StartFlags) -> Result<ExitCode> {
    let program = Program { path: paths::own_binary()?, name: cx.program };
    if let Ok(session) = std::env::var(SESSION) {
        return program.become_recorder(&session);
    }
    let (config, base) = (config::locate(&flags.daemon)?, config::base(&flags.daemon)?);
    let is_detached = std::env::var_os(DETACHED).is_some();
    if !flags.foreground && !is_detached {
        return program.start_daemon(&config, &base).describe("cannot start the daemon");
    }
    let server = Server::new(cx, program, Base::open(base)?, config)?;
    if is_detached {
        detach(&open_output(&server.base.path)?).describe("cannot go into the background")?;
    }
    server.run()
}
