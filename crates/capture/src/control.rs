//! `--control`: commands from another program, and the acknowledgements it waits for.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec};

pub struct Control {
    /// `None` once the other end has closed.
    commands: Option<File>,
    acknowledgements: Option<File>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    /// For every event, or for the one with this name.
    Enable(bool, Option<String>),
    List,
    Stop,
    Ping,
    Snapshot,
    /// What to say about a line that is none.
    Unknown(String),
}

impl Command {
    /// perf's answer to enabling or disabling one event. `enabled` is `None` if there is none of that name.
    pub fn outcome(name: &str, enabled: Option<bool>) -> String {
        format!(
            "Event {name} {}",
            enabled.map_or("not found", |enabled| if enabled { "enabled" } else { "disabled" })
        )
    }

    fn parse(line: &str) -> Command {
        let (verb, name) = line
            .split_once(char::is_whitespace)
            .map_or((line, None), |(verb, name)| (verb, Some(name.trim().to_owned())));
        match (verb.to_ascii_lowercase().as_str(), name) {
            ("enable", name) => Command::Enable(true, name),
            ("disable", name) => Command::Enable(false, name),
            ("evlist", None) => Command::List,
            ("stop", None) => Command::Stop,
            ("snapshot", None) => Command::Snapshot,
            ("ping", None) => Command::Ping,
            _ => Command::Unknown(format!(
                "'{line}' is not a control command: use enable, disable, evlist, ping, snapshot or stop"
            )),
        }
    }
}

impl Control {
    pub fn new(commands: File, acknowledgements: Option<File>) -> Control {
        Control { commands: Some(commands), acknowledgements }
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.commands.as_ref().map(File::as_fd)
    }

    /// The commands that have arrived. As with perf, a write that ends without a newline is a command too.
    pub fn take(&mut self) -> Vec<Command> {
        let ready = |file: &&mut File| {
            rustix::event::poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        };
        let mut bytes = [0; 4096];
        let Some(read) = self.commands.as_mut().filter(ready).map(|file| file.read(&mut bytes)) else {
            return Vec::new();
        };
        let len = read.unwrap_or(0);
        self.commands.take_if(|_| len == 0);
        String::from_utf8_lossy(&bytes[..len])
            .split(['\n', '\0'])
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(Command::parse)
            .collect()
    }

    pub fn acknowledge(&mut self) {
        // perf sends the NUL too, and programs read five bytes.
        let _ = self.acknowledgements.as_mut().map(|file| file.write_all(b"ack\n\0"));
    }
}
