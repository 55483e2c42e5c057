//! `ferf daemon`.

mod base;
mod client;
mod config;
mod launch;
mod protocol;
mod server;
mod session;
mod watch;

use std::path::PathBuf;

use crate::shared::command::{Command, Run};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        verbose: usize = switch("-v, --verbose", "also list the files and the uptimes"),
        separator: Option<String> =
            custom("-x, --field-separator[=<separator>]", "list with this between the fields (default: a comma)",
                |field: &mut Option<String>, given| {
                    let typed = given.value().to_string_lossy();
                    *field = given.on.then(|| if typed.is_empty() { ",".to_owned() } else { typed.into_owned() });
                    Ok(())
                }),
        base: Option<PathBuf> = raw("--base <directory>", "where the daemon keeps its files (default: daemon.base)"),
        config: Option<PathBuf> =
            raw("--config <file>", "the file with the sessions (default: ~/.perfconfig, or else /etc/perfconfig)"),
    }
}

flags! {
    pub struct StartFlags {
        daemon: Flags = all(),
        foreground: bool = switch("-f, --foreground", "stay in the foreground, and log to standard output"),
    }
}

flags! {
    pub struct SessionFlags {
        daemon: Flags = all(),
        session: Option<String> = value("--session <session>", "only this session (default: all)", |text| {
            Ok(text.to_ascii_lowercase())
        }),
    }
}

pub const COMMAND: Command = Command {
    name: "daemon",
    summary: "Keep recorders running in the background",
    action: &Run(client::list),
    operands: Operands::Words("[{start|signal|stop|ping} [<options>]]"),
    children: &[&START, &SIGNAL, &STOP, &PING],
    examples: &[("List the running sessions", "daemon"), ("List them with their files", "daemon -v")],
    // A mistake in its config is an error here, and would otherwise be a warning too.
    uses_config: false,
    ..Command::USUAL
};

const START: Command = Command {
    name: "daemon start",
    summary: "Start the daemon, and a recorder for each session of the config file",
    action: &Run(launch::start),
    examples: &[
        (
            "Start a recorder for each `session-NAME.run` of ~/.perfconfig, in the directory `daemon.base`",
            "daemon start",
        ),
        ("Run under a service manager", "daemon start --foreground --config /etc/ferf-daemon.conf"),
    ],
    ..Command::USUAL
};

const SIGNAL: Command = Command {
    name: "daemon signal",
    summary: "Send SIGUSR2 to the sessions, so that those with --switch-output write a file",
    action: &Run(client::signal),
    examples: &[("Save what one flight recorder holds", "daemon signal --session cycles")],
    ..Command::USUAL
};

const STOP: Command = Command {
    name: "daemon stop",
    summary: "Finish every session's recording, and end the daemon",
    action: &Run(client::stop),
    examples: &[("Stop the daemon of ~/.perfconfig", "daemon stop")],
    ..Command::USUAL
};

const PING: Command = Command {
    name: "daemon ping",
    summary: "Check that the sessions answer",
    action: &Run(client::ping),
    examples: &[("Check every session", "daemon ping")],
    ..Command::USUAL
};
