//! The subcommands that ask a running daemon.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::Duration;

use ferf_diagnostic::diagnostic;

use super::base::{Absence, Base};
use super::protocol::{self, Reply, Request, SessionState};
use super::session::PATIENCE;
use super::{Flags, SessionFlags, config};
use crate::shared::command::Context;
use crate::shared::failure::{FAILED, Failure, Result, failure};
use crate::shared::text::shown;

/// The daemon may first have to wait for a recorder.
const REPLY_TIME: Duration = PATIENCE.saturating_mul(2);

fn explain(base: &Base, absence: Absence) -> Failure {
    let path = base.path.display();
    match (absence, base.recording_sessions()) {
        (Absence::NotRunning, orphans) if !orphans.is_empty() => failure!(
            "no daemon runs in {path}, but these of its sessions still record: {}",
            orphans.join(", ")
        )
        .fix("`ferf daemon stop` ends them, and so does `ferf daemon start`"),
        (Absence::NotRunning, _) => {
            failure!("no daemon runs in {path}").fix("start one with `ferf daemon start`")
        }
        (Absence::Foreign(pid), _) => failure!("the daemon in {path} is perf's, which ferf cannot talk to")
            .fix(format!("use perf for it, or end it with `kill {pid}` and start ferf's")),
        (Absence::Unreachable(cause), _) => {
            failure!("cannot reach the daemon in {path}").because(cause).fix("run as the user who started it")
        }
    }
}

fn exchange(base: &Base, stream: &UnixStream, request: &Request) -> Result<Reply> {
    let sent = stream.set_read_timeout(Some(REPLY_TIME)).and_then(|()| protocol::send(stream, request));
    sent.and_then(|()| protocol::receive(stream)).map_err(|cause| {
        failure!("the daemon does not answer")
            .because(cause)
            .fix(format!("see {}/output", base.path.display()))
    })
}

fn ask(flags: &Flags, request: &Request) -> Result<(Base, Reply)> {
    let base = Base::open(config::base(flags)?)?;
    let reply = exchange(&base, &base.connect().map_err(|absence| explain(&base, absence))?, request)?;
    Ok((base, reply))
}

fn has_ended(base: &Base, session: &SessionState) -> Option<Failure> {
    let (name, end) = (&session.name, session.end.as_ref()?);
    Some(failure!("session '{name}' no longer records: {end}").fix(format!(
        "{}/output says why; it starts again when the config file is saved or touched",
        base.session(name).display()
    )))
}

/// An `Entry` is the daemon or a session in the listing.
struct Entry {
    /// These start its line with `-x`.
    fields: Vec<String>,
    title: String,
    files: Vec<(&'static str, String)>,
    minutes: u64,
}

impl Entry {
    fn text(self, flags: &Flags) -> String {
        if let Some(separator) = &flags.separator {
            let files = self.files.into_iter().map(|(_, path)| path);
            let fields = self.fields.into_iter().chain(files).chain([self.minutes.to_string()]);
            return Vec::from_iter(fields.map(shown)).join(separator) + "\n";
        }
        let details = self.files.into_iter().chain([("up:", format!("{} minutes", self.minutes))]);
        let details =
            details.filter(|_| flags.verbose > 0).map(|(label, value)| format!("  {label:9}{value}"));
        [self.title].into_iter().chain(details).map(|line| shown(line) + "\n").collect()
    }
}

pub fn list(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let (base, reply) = ask(flags, &Request::List)?;
    let path = base.path.display();
    let daemon = Entry {
        fields: vec![reply.pid.to_string(), "daemon".to_owned(), path.to_string()],
        title: format!("[{}:daemon] base: {path}", reply.pid),
        files: vec![("output:", format!("{path}/output")), ("lock:", format!("{path}/lock"))],
        minutes: reply.minutes,
    };
    let session = |SessionState { name, run, pid, minutes, .. }: &SessionState| {
        let path = base.session(name).display().to_string();
        let files = [("base:", ""), ("output:", "/output"), ("control:", "/control"), ("ack:", "/ack")];
        Entry {
            fields: vec![pid.to_string(), name.clone(), run.clone()],
            title: format!("[{pid}:{name}] perf record {run}"),
            files: files.map(|(label, file)| (label, format!("{path}{file}"))).to_vec(),
            minutes: *minutes,
        }
    };
    let sessions =
        reply.sessions.iter().filter(|session| session.reached && session.end.is_none()).map(session);
    cx.print([daemon].into_iter().chain(sessions).map(|entry| entry.text(flags)).collect::<String>())?;
    reply
        .sessions
        .iter()
        .filter_map(|session| has_ended(&base, session))
        .for_each(|end| cx.warn(end.diagnostic));
    if let Some(problem) = reply.config_problem {
        cx.warn(
            diagnostic!("the daemon has not taken the latest config: {problem}")
                .fix("correct that, and save it"),
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn chosen(flags: &SessionFlags) -> Option<String> {
    flags.session.clone().filter(|name| name != "all")
}

/// As with perf, the words tell the outcome and the status does not.
pub fn ping(cx: &Context, flags: &SessionFlags) -> Result<ExitCode> {
    let (_, reply) = ask(&flags.daemon, &Request::Ping(chosen(flags)))?;
    let line = |session: &SessionState| {
        format!("{:4} {}\n", if session.reached { "OK" } else { "FAIL" }, session.name)
    };
    match chosen(flags) {
        Some(name) if reply.sessions.is_empty() => cx.end_with(format!("FAIL {} (not found)\n", shown(name))),
        _ => cx.end_with(reply.sessions.iter().map(line).collect::<String>()),
    }
}

pub fn signal(cx: &Context, flags: &SessionFlags) -> Result<ExitCode> {
    let (base, reply) = ask(&flags.daemon, &Request::Signal(chosen(flags)))?;
    if reply.sessions.is_empty() {
        let name = chosen(flags).map_or(String::new(), |name| format!(" '{name}'"));
        return Err(
            failure!("the daemon has no session{name}").fix("`ferf daemon` lists those of its config file")
        );
    }
    let mut status = ExitCode::SUCCESS;
    for session @ SessionState { name, pid, .. } in &reply.sessions {
        if session.reached {
            cx.print(format!("signal {} sent to session '{name} [{pid}]'\n", libc::SIGUSR2))?;
        } else {
            let unready = || failure!("session '{name}' is still starting or stopping").fix("try again");
            has_ended(&base, session).unwrap_or_else(unready).report(cx);
            status = FAILED.into();
        }
    }
    Ok(status)
}

pub fn stop(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let base = Base::open(config::base(flags)?)?;
    match base.connect() {
        Ok(mut stream) => {
            exchange(&base, &stream, &Request::Stop)?;
            stream.read_to_end(&mut Vec::new()).map_err(|cause| {
                failure!("the daemon has not ended")
                    .because(cause)
                    .fix(format!("see {}/output", base.path.display()))
            })?;
        }
        Err(Absence::NotRunning) if !base.recording_sessions().is_empty() => {
            let _lock = base.lock()?;
            cx.note(format!(
                "stopped the sessions of a daemon that was killed: {}",
                base.stop_orphans()?.join(", ")
            ));
        }
        Err(absence) => return Err(explain(&base, absence)),
    }
    Ok(ExitCode::SUCCESS)
}
