//! `--control`: commands from another program, and the acknowledgements it waits for.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use ferf_events::Event;
use rustix::event::{PollFd, PollFlags, Timespec};

pub struct Control {
    /// It is `None` once the other end has closed.
    commands: Option<File>,
    acknowledgements: Option<File>,
}

enum Command {
    /// It applies to every event, or to the one with this name.
    Enable(bool, Option<String>),
    List,
    Stop,
    Ping,
    Snapshot,
    /// It holds what to say about a line that is none.
    Unknown(String),
}

impl Command {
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

    /// Returns the commands that have arrived. As with perf, a write that ends without a newline is a command too.
    fn take(&mut self) -> Vec<Command> {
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

    fn acknowledge(&mut self) {
        // perf sends the NUL too, and programs read five bytes.
        if let Some(file) = &mut self.acknowledgements {
            let _ = file.write_all(b"ack\n\0");
        }
    }
}

/// A `Controlled` is a measurement that takes commands.
pub trait Controlled {
    type Error;

    fn control(&mut self) -> Option<&mut Control>;

    fn events(&self) -> &[Event];

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Self::Error>;

    /// Starts or stops the events that go by this name, which may be none.
    fn set_named_enabled(&mut self, enabled: bool, name: &str) -> Result<(), Self::Error>;

    fn take_snapshot(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }

    fn reply(&mut self, text: String) -> Result<(), Self::Error>;

    /// Carries out the commands that have arrived. Returns whether one said to stop.
    fn obey(&mut self) -> Result<bool, Self::Error> {
        let mut stop = false;
        for command in self.control().map(Control::take).unwrap_or_default() {
            match command {
                Command::Enable(enabled, None) => self.set_enabled(enabled)?,
                Command::Enable(enabled, Some(name)) => {
                    self.set_named_enabled(enabled, &name)?;
                    let outcome = match self.events().iter().any(|event| event.goes_by(&name)) {
                        true if enabled => "enabled",
                        true => "disabled",
                        false => "not found",
                    };
                    self.reply(format!("Event {name} {outcome}"))?;
                }
                Command::List => {
                    let names: Vec<&str> = self.events().iter().map(|event| event.name.as_str()).collect();
                    self.reply(names.join("\n"))?;
                }
                Command::Stop => stop = true,
                Command::Ping => {}
                Command::Snapshot => self.take_snapshot()?,
                Command::Unknown(complaint) => self.reply(complaint)?,
            }
            self.control().into_iter().for_each(Control::acknowledge);
        }
        Ok(stop)
    }
}
