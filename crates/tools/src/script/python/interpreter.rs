//! The user's Python as a child process, which runs the driver and reads messages from a socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};

use tempfile::TempDir;

use super::Job;
use super::pickle::{BATCH_END, BATCH_START};
use crate::script::installed;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::paths;

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("modules/", $name)))),*] };
}

const MODULES: [(&str, &str); 8] = modules![
    "ferf_driver.py",
    "ferf_database.py",
    "ferf_calls.py",
    "ferf_formats.py",
    "perf_trace_context.py",
    "Core.py",
    "EventClass.py",
    "Util.py"
];

/// `Handlers` holds what the script has defined, so that nothing else is sent.
#[derive(serde::Deserialize)]
pub struct Handlers {
    /// Each function has the number of its positional parameters.
    pub functions: std::collections::HashMap<String, usize>,
    pub exports: bool,
    pub pairs_calls: bool,
    /// It is what the script has given to `perf_set_itrace_options`.
    pub itrace: Option<String>,
    pub source_lines: bool,
    pub instructions: bool,
}

pub struct Interpreter {
    child: Child,
    socket: UnixStream,
    _modules: TempDir,
}

/// An active virtual environment is first on the path, but `sudo` and service managers may keep only its variable.
fn python() -> PathBuf {
    let of_environment = std::env::var_os("VIRTUAL_ENV").map(|root| Path::new(&root).join("bin/python3"));
    of_environment.filter(|path| path.is_file()).unwrap_or_else(|| "python3".into())
}

fn unpack() -> io::Result<TempDir> {
    let directory = tempfile::Builder::new().prefix("ferf-script-").tempdir()?;
    MODULES.iter().try_for_each(|(name, text)| std::fs::write(directory.path().join(name), text))?;
    Ok(directory)
}

impl Interpreter {
    pub fn start(cx: &Context, script: &Path, job: &Job) -> Result<Interpreter> {
        let modules = unpack().map_err(|cause| {
            failure!("cannot unpack the script's helper modules")
                .because(cause)
                .fix("set TMPDIR to a directory that can be written")
        })?;
        // The pager starts here, before there is a socket that it could inherit.
        let output = cx.stdout()?;
        let (socket, theirs) = UnixStream::pair().describe("cannot make a socket for the script")?;
        rustix::io::fcntl_setfd(&theirs, rustix::io::FdFlags::empty()).describe("cannot pass on a socket")?;
        let mut command = Command::new(python());
        command.arg(modules.path().join(MODULES[0].0)).arg(theirs.as_raw_fd().to_string());
        command.arg(paths::own_binary()?).arg(job.chooses_itrace.to_string()).arg(script).args(job.arguments);
        command.env(installed::EXEC_PATH, installed::exec_path()).stdout(output);
        let child = command.spawn().map_err(|cause| {
            failure!("cannot start python3, which runs {}", script.display())
                .because(cause)
                .fix("install Python 3.8 or later, or put its directory on PATH")
        })?;
        Ok(Interpreter { child, socket, _modules: modules })
    }

    /// Waits until the script has begun. Returns `None` if it has ended instead.
    pub fn handlers(&self) -> Option<Handlers> {
        let mut line = String::new();
        BufReader::new(&self.socket).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    /// Fails once the script has ended.
    pub fn send(&self, messages: &[u8]) -> io::Result<()> {
        [BATCH_START, messages, BATCH_END].iter().try_for_each(|part| (&self.socket).write_all(part))
    }

    /// Returns the script's status. If the input `is_whole`, the script's `trace_end` runs first.
    pub fn finish(mut self, is_whole: bool) -> Result<ExitCode> {
        if is_whole {
            // A script that has ended already cannot take this, and its status says why.
            let _ = self.socket.write_all(b"N.");
        }
        drop(self.socket);
        let status = self.child.wait().describe("cannot wait for python3")?;
        match (status.code(), status.signal().unwrap_or(0)) {
            (Some(code), _) => Ok(ExitCode::from(code as u8)),
            (None, signal @ (libc::SIGPIPE | libc::SIGINT)) => Ok(ExitCode::from(128 + signal as u8)),
            (None, signal) => Err(failure!("python3 was ended by signal {signal} while it ran the script")),
        }
    }
}
