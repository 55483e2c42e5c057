//! The daemon, which keeps its sessions as the config file says and answers clients.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use libc::{SIGCHLD, SIGINT, SIGPIPE, SIGTERM};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::base::Base;
use super::config::{self, Wanted};
use super::launch::Program;
use super::protocol::{self, Reply, Request};
use super::session::Session;
use super::watch::Watch;
use crate::shared::clock::local_time;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::text::shown;

/// A client that stalls keeps the daemon waiting for no longer than this.
const CLIENT_TIME: Duration = Duration::from_secs(10);

/// A full disk is no reason to stop the recorders, so a failure to log is passed over.
fn log(line: impl AsRef<str>) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let time = local_time(now.as_nanos() as i128, "%Y-%m-%d %H:%M:%S");
    let _ = writeln!(io::stdout(), "[{time}.{:06}] {}", now.subsec_micros(), shown(line.as_ref()));
}

/// Returns a socket that signals make readable. They are caught and not blocked, which the recorders would inherit.
fn catch_signals(is_ending: &Arc<AtomicBool>) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_ending.clone())?;
    }
    // With SIGPIPE caught, a client that has gone is only a failed write.
    for signal in [SIGINT, SIGTERM, SIGCHLD, SIGPIPE] {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    reader.set_nonblocking(true).map(|()| reader)
}

pub struct Server {
    pub base: Base,
    program: Program,
    watch: Watch,
    wanted: Vec<Wanted>,
    /// It is what the file gave as the base at the start.
    configured_base: Option<PathBuf>,
    config_problem: Option<String>,
    sessions: Vec<Session>,
    started: Instant,
    signals: UnixStream,
    is_ending: Arc<AtomicBool>,
    listener: UnixListener,
    /// It is dropped before the clients below are let go, so that they can start the next daemon at once.
    _lock: File,
    awaiting_end: Vec<UnixStream>,
}

impl Server {
    pub fn new(cx: &Context, program: Program, base: Base, config: PathBuf) -> Result<Server> {
        // The watch comes first, so that no change is missed. The file's own mistakes say more than its failure does.
        let (watch, wanted) = (Watch::new(config.clone()), config::sessions(&config)?);
        let watch = watch.map_err(|cause| {
            failure!("cannot watch {} for changes", config.display())
                .because(cause)
                .fix("make its directory readable, or raise the limits in /proc/sys/fs/inotify")
        })?;
        let (lock, is_ending) = (base.lock()?, Arc::default());
        let orphans = base.stop_orphans()?;
        if !orphans.is_empty() {
            cx.note(format!("stopped the sessions of a daemon that was killed: {}", orphans.join(", ")));
        }
        if wanted.is_empty() {
            cx.note(format!("{} has no [session-NAME] yet; the daemon waits for one", config.display()));
        }
        Ok(Server {
            signals: catch_signals(&is_ending).describe("cannot catch signals")?,
            listener: base.listen()?,
            configured_base: config::configured_base(&config).ok(),
            config_problem: None,
            sessions: Vec::new(),
            started: Instant::now(),
            _lock: lock,
            awaiting_end: Vec::new(),
            base,
            program,
            watch,
            wanted,
            is_ending,
        })
    }

    fn reload(&mut self) {
        match config::sessions(&self.watch.path) {
            Ok(wanted) => {
                (self.wanted, self.config_problem) = (wanted, None);
                // Those that have ended by themselves get another try.
                self.sessions.retain(Session::is_running);
            }
            Err(failure) => {
                log(format!("reconfig: keeping the sessions as they are: {}", failure.diagnostic.what));
                self.config_problem = Some(failure.diagnostic.what);
            }
        }
        if config::configured_base(&self.watch.path).is_ok_and(|base| self.configured_base != Some(base)) {
            log(
                "reconfig: daemon.base has changed, which only a new daemon follows; reach this one with --base",
            );
        }
    }

    /// Takes the sessions one step towards what is wanted. A changed one starts once its old recorder has finished.
    fn reconcile(&mut self) {
        if self.is_ending.load(Ordering::Relaxed) {
            self.wanted.clear();
        }
        for session in &mut self.sessions {
            if let Some(end) = session.check() {
                log(format!("session '{}' {end}", session.wanted.name));
            }
            if !self.wanted.contains(&session.wanted) {
                session.stop();
            }
        }
        self.sessions.retain(|session| session.is_running() || !session.is_stopping());
        for wanted in &self.wanted {
            if self.sessions.iter().all(|session| session.wanted.name != wanted.name) {
                let session = Session::start(&self.program, wanted.clone(), self.base.session(&wanted.name));
                let (state, name) = (session.state(true), &wanted.name);
                log(match state.end {
                    None => format!("reconfig: running session [{name}:{}]: {}", state.pid, state.run),
                    Some(end) => format!("session '{name}' {end}"),
                });
                self.sessions.push(session);
            }
        }
        let place =
            |session: &Session| self.wanted.iter().position(|wanted| wanted.name == session.wanted.name);
        self.sessions.sort_by_key(|session| place(session).unwrap_or(usize::MAX));
    }

    fn answer(&mut self, client: UnixStream) -> io::Result<()> {
        client.set_read_timeout(Some(CLIENT_TIME))?;
        client.set_write_timeout(Some(CLIENT_TIME))?;
        let request = protocol::receive(&client)?;
        let (only, act): (_, fn(&mut Session) -> bool) = match &request {
            Request::Ping(name) => (name.as_ref(), Session::ping),
            Request::Signal(name) => (name.as_ref(), Session::signal),
            Request::List | Request::Stop => (None, |session| !session.is_stopping()),
        };
        let mut sessions = Vec::new();
        for session in self.sessions.iter_mut().filter(|it| only.is_none_or(|name| *name == it.wanted.name)) {
            let reached = act(session);
            if let Some(end) = session.check() {
                log(format!("session '{}' {end}", session.wanted.name));
            }
            sessions.push(session.state(reached));
        }
        let (pid, minutes) = (std::process::id(), self.started.elapsed().as_secs() / 60);
        let sent = protocol::send(
            &client,
            &Reply { pid, minutes, sessions, config_problem: self.config_problem.clone() },
        );
        if let Request::Stop = request {
            self.is_ending.store(true, Ordering::Relaxed);
            self.awaiting_end.push(client);
        }
        sent
    }

    fn wait(&mut self) {
        // No descriptor says that a recorder has taken too long to stop.
        let timeout =
            self.sessions.iter().any(Session::is_stopping).then_some(Timespec { tv_sec: 1, tv_nsec: 0 });
        let mut sources = [
            PollFd::new(&self.signals, PollFlags::IN),
            PollFd::new(&self.listener, PollFlags::IN),
            PollFd::new(&self.watch.inotify, PollFlags::IN),
        ];
        let _ = poll(&mut sources, timeout.as_ref());
        let _ = self.signals.read(&mut [0; 256]);
    }

    pub fn run(mut self) -> Result<ExitCode> {
        log(format!("daemon started (pid {})", std::process::id()));
        self.reconcile();
        while !self.is_ending.load(Ordering::Relaxed) || !self.sessions.is_empty() {
            self.wait();
            // A client that has saved the file before it connected is answered as the new file says.
            let client = self.listener.accept();
            if self.watch.take_change() {
                self.reload();
            }
            self.reconcile();
            if let Ok((client, _)) = client {
                if let Err(cause) = self.answer(client) {
                    log(format!("cannot answer a client: {cause}"));
                }
                self.reconcile();
            }
        }
        self.base.remove_socket();
        log("daemon exited");
        Ok(ExitCode::SUCCESS)
    }
}
