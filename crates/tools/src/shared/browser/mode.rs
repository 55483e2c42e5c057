//! Changing the terminal's settings, and putting them back however the process ends.

use std::backtrace::Backtrace;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};
use signal_hook::low_level;

/// This enters the alternate screen, with no cursor and no wrapping. A character of unexpected width then spoils only
/// its line.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

/// This holds the terminal, its settings from before, and whether all of its screen is taken.
static BEFORE: OnceLock<(BorrowedFd, Termios, bool)> = OnceLock::new();
static CHANGED: AtomicBool = AtomicBool::new(false);

/// While it lives, keys arrive one by one and are not echoed. A process can use one kind only.
pub struct Mode(());

impl Mode {
    /// Sets the mode for standard input. Output and the keys that send signals work as before.
    pub fn keys() -> io::Result<Mode> {
        Mode::enter(rustix::stdio::stdin(), false)
    }

    pub(crate) fn full_screen() -> io::Result<Mode> {
        Mode::enter(rustix::stdio::stdout(), true)
    }

    fn enter(terminal: BorrowedFd<'static>, full: bool) -> io::Result<Mode> {
        if BEFORE.set((terminal, tcgetattr(terminal)?, full)).is_ok() {
            guard_exits()?;
        }
        change().map(|()| Mode(()))
    }

    /// Stops the job, as Ctrl-Z would have, and returns when it is continued.
    pub(crate) fn suspend(&self) -> io::Result<()> {
        restore();
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        // Another thread may be the one that takes the signal, and stops this one only a moment later.
        std::thread::sleep(std::time::Duration::from_millis(100));
        change()
    }
}

impl Drop for Mode {
    fn drop(&mut self) {
        restore();
    }
}

fn change() -> io::Result<()> {
    let Some((terminal, before, full)) = BEFORE.get() else { return Ok(()) };
    let mut settings = before.clone();
    settings.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
    settings.special_codes[SpecialCodeIndex::VMIN] = 1;
    if *full {
        settings.make_raw();
    }
    tcsetattr(terminal, OptionalActions::Drain, &settings)?;
    CHANGED.store(true, Ordering::SeqCst);
    rustix::io::write(terminal, if *full { ENTER } else { b"" }).ok();
    Ok(())
}

/// It makes only system calls, so a signal handler may call it.
fn restore() {
    if let (true, Some((terminal, before, full))) = (CHANGED.swap(false, Ordering::SeqCst), BEFORE.get()) {
        rustix::io::write(terminal, if *full { LEAVE } else { b"" }).ok();
        tcsetattr(terminal, OptionalActions::Now, before).ok();
    }
}

fn guard_exits() -> io::Result<()> {
    std::panic::set_hook(Box::new(|panic| {
        restore();
        let _ = writeln!(io::stderr(), "ferf {panic}\nstack backtrace:\n{}", Backtrace::force_capture());
    }));
    // A failed allocation and a stack overflow abort.
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGABRT] {
        let end = move || {
            restore();
            let _ = low_level::emulate_default_handler(signal);
        };
        // SAFETY: `restore` takes no lock and allocates nothing, and the other call is made for handlers.
        unsafe { low_level::register(signal, end) }?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ferf_testkit::{Scratch, needs};

    use super::*;

    #[test]
    fn a_panic_puts_the_terminal_back_and_prints_its_backtrace() {
        if std::env::var_os("IN_TERMINAL").is_some() {
            std::mem::forget(Mode::full_screen().unwrap());
            panic!("on purpose");
        }
        needs!(Tmux);
        let (scratch, program) = (Scratch::new("/bin/false"), std::env::current_exe().unwrap());
        let line = format!("IN_TERMINAL=1 '{}' --nocapture a_panic_puts", program.display());
        let text = scratch.terminal(&line, 120, 200).ended();
        assert!(text.contains("\non purpose\nstack backtrace:\n"), "{text}");
        assert!(text.contains(module_path!()), "{text}");
    }
}
