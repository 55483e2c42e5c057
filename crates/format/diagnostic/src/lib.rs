//! The one form in which ferf says that something is wrong: what it is, the facts that show it, and the fix.
//!
//! Code that fails returns a [`Diagnostic`], or an error that converts into one. Code that carries on gives it to the
//! [`Sink`] that its caller has passed in. Nothing here prints.

#![forbid(unsafe_code)]

use std::borrow::Borrow;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// These name each explanation that fits the facts, for scripts. A mistake in what was asked has none.
    pub codes: Box<[&'static str]>,
    pub what: String,
    /// It holds the facts that show it, one on each line. It is empty if they would add nothing.
    pub seen: String,
    /// It is empty if the user can do nothing, or if `what` already says what is expected.
    pub fix: String,
    /// It is the system's error number, if a system call's failure is the cause.
    pub errno: Option<i32>,
}

/// Makes a [`Diagnostic`] from a format that says what is wrong, as in `diagnostic!("no {name}").fix("add it")`.
#[macro_export]
macro_rules! diagnostic {
    ($($format:tt)*) => { $crate::Diagnostic::from(format!($($format)*)) };
}

/// Lets a type for which `Diagnostic: From<&T>` holds convert by value too, so that `?` works.
#[macro_export]
macro_rules! into_diagnostic {
    ($name:ty) => {
        impl From<$name> for $crate::Diagnostic {
            fn from(error: $name) -> $crate::Diagnostic {
                $crate::Diagnostic::from(&error)
            }
        }
    };
}

/// Makes such a type an error that also prints as its diagnostic does.
#[macro_export]
macro_rules! error_type {
    ($name:ty) => {
        $crate::into_diagnostic!($name);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&$crate::Diagnostic::from(self), f)
            }
        }

        impl std::error::Error for $name {}
    };
}

impl Diagnostic {
    pub fn new(what: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
        Diagnostic::from(what.into()).fix(fix)
    }

    /// Makes the result of a diagnosis, which scripts know by its `code`.
    pub fn diagnosed(
        code: &'static str,
        what: impl Into<String>,
        seen: impl Into<String>,
        fix: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic { codes: [code].into(), ..Diagnostic::new(what, fix).seen(seen) }
    }

    pub fn seen(self, seen: impl Into<String>) -> Diagnostic {
        Diagnostic { seen: seen.into(), ..self }
    }

    pub fn fix(self, fix: impl Into<String>) -> Diagnostic {
        Diagnostic { fix: fix.into(), ..self }
    }

    /// Adds the system's error after what could not be done.
    pub fn because(self, cause: impl Borrow<io::Error>) -> Diagnostic {
        let cause = cause.borrow();
        Diagnostic { what: format!("{}: {cause}", self.what), errno: cause.raw_os_error(), ..self }
    }

    /// Says first what this is the cause of, or where it was found.
    pub fn context(self, effect: impl fmt::Display) -> Diagnostic {
        self.prefixed(format_args!("{effect}: "))
    }

    /// Puts `words` directly before what is wrong, for a cause that continues a sentence.
    pub fn prefixed(self, words: impl fmt::Display) -> Diagnostic {
        Diagnostic { what: format!("{words}{}", self.what), ..self }
    }

    /// Joins two causes that the facts cannot tell apart.
    pub fn or(self, other: Diagnostic) -> Diagnostic {
        Diagnostic {
            codes: [self.codes, other.codes].concat().into(),
            what: format!("{}, or {}", self.what, other.what),
            seen: if other.seen.is_empty() { self.seen } else { format!("{}; {}", self.seen, other.seen) },
            fix: format!("{}; or else {}", self.fix, other.fix),
            errno: self.errno.or(other.errno),
        }
    }
}

impl From<String> for Diagnostic {
    fn from(what: String) -> Diagnostic {
        Diagnostic { what, ..Diagnostic::default() }
    }
}

impl From<&str> for Diagnostic {
    fn from(what: &str) -> Diagnostic {
        what.to_owned().into()
    }
}

impl From<&Diagnostic> for Diagnostic {
    fn from(diagnostic: &Diagnostic) -> Diagnostic {
        diagnostic.clone()
    }
}

impl std::error::Error for Diagnostic {}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        self.seen.lines().try_for_each(|line| write!(f, "\n  seen: {line}"))?;
        if self.fix.is_empty() { Ok(()) } else { write!(f, "\n   fix: {}", self.fix) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    /// The result may be wrong or incomplete.
    Warning,
    /// The result is right, but ferf got it in another way than was asked.
    Note,
    /// It reports progress, or is a line of perf's that programs match, so nothing is printed before it.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub level: Level,
    pub diagnostic: Diagnostic,
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.level {
            Level::Error => "error: ",
            Level::Warning => "warning: ",
            Level::Note => "note: ",
            Level::Plain => "",
        };
        write!(f, "{prefix}{}", self.diagnostic)
    }
}

/// A `Sink` takes the messages of work that carries on. It can be a terminal, or a [`Log`].
pub trait Sink: Sync {
    fn emit(&self, message: Message);
}

impl dyn Sink + '_ {
    pub fn error(&self, diagnostic: impl Into<Diagnostic>) {
        self.emit(Message { level: Level::Error, diagnostic: diagnostic.into() });
    }

    pub fn warn(&self, diagnostic: impl Into<Diagnostic>) {
        self.emit(Message { level: Level::Warning, diagnostic: diagnostic.into() });
    }

    pub fn note(&self, diagnostic: impl Into<Diagnostic>) {
        self.emit(Message { level: Level::Note, diagnostic: diagnostic.into() });
    }

    pub fn say(&self, diagnostic: impl Into<Diagnostic>) {
        self.emit(Message { level: Level::Plain, diagnostic: diagnostic.into() });
    }
}

/// This sink drops every message, as `--quiet` asks.
pub struct Silent;

impl Sink for Silent {
    fn emit(&self, _: Message) {}
}

/// A `Log` keeps messages, to show them later or in another place.
#[derive(Default)]
pub struct Log(Mutex<Vec<Message>>);

impl Log {
    /// Returns what `work` has sent to its sink.
    pub fn collect(work: impl FnOnce(&dyn Sink)) -> Vec<Message> {
        let log = Log::default();
        work(&log);
        log.messages()
    }

    pub fn messages(&self) -> Vec<Message> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Sink for Log {
    fn emit(&self, message: Message) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parts_that_are_there_get_a_line() {
        let messages = Log::collect(|sink| {
            sink.warn(diagnostic!("{} is gone", "a").seen("b\nc").fix("d").context("no names"));
            sink.say("done");
        });
        assert_eq!(
            Vec::from_iter(messages.iter().map(Message::to_string)),
            ["warning: no names: a is gone\n  seen: b\n  seen: c\n   fix: d", "done"]
        );
    }
}
