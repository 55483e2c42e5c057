//! Keys from standard input, for a subcommand that prints a table after each delay.

use std::io::{self, IsTerminal};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::shared::browser::Mode;
use crate::shared::failure::{Describe, Result};

/// This is what perf starts each table with, even in a pipe.
pub const CLEAR: &str = "\x1b[H\x1b[2J";

pub struct Keys {
    /// It is false once no more can come.
    pub open: bool,
    /// It keeps a terminal from waiting for whole lines.
    _mode: Option<Mode>,
}

impl Keys {
    /// Standard input is left alone unless `wanted`, because it can be a command's.
    pub fn new(wanted: bool) -> Result<Keys> {
        // A job in the background would be stopped for touching its terminal.
        let is_ours =
            || rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp());
        let open = wanted && (!io::stdin().is_terminal() || is_ours());
        let mode = (open && io::stdin().is_terminal()).then(Mode::keys);
        Ok(Keys { open, _mode: mode.transpose().describe("cannot read keys from the terminal")? })
    }

    /// Returns the next byte, if one comes soon.
    pub fn next_byte(&mut self) -> Option<u8> {
        const SOON: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        let (stdin, mut byte) = (io::stdin(), [0]);
        let mut fds = [PollFd::new(&stdin, PollFlags::IN)];
        if rustix::event::poll(&mut fds[..usize::from(self.open)], Some(&SOON)) != Ok(1) {
            return None;
        }
        self.open = rustix::io::read(&stdin, &mut byte) == Ok(1);
        self.open.then_some(byte[0])
    }
}
