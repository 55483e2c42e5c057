//! A directory of tracefs, and its files as lists of words.

use std::fs::File;
use std::io::{self, Read, Write};

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Tracefs;
use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use rustix::io::Errno;

use crate::Result;

pub(crate) struct Directory {
    pub file: File,
    /// It is the path from the top, with a slash at its end. It is empty for the top itself.
    pub path: String,
}

/// This word stands for a list of tasks that have all exited. It lets no task through, where no list lets all through.
const EMPTIED: &str = "emptied";

/// Each word that is written to these files is a pattern, which the kernel takes or refuses by itself.
fn lists_functions(file: &str) -> bool {
    ["set_ftrace_filter", "set_ftrace_notrace", "set_graph_function", "set_graph_notrace"].contains(&file)
}

/// Returns the words that would give a setting the value that `text` shows.
fn words_of(text: &str) -> Vec<String> {
    // A buffer that has never been used shows its small size first, and then the one that it will have.
    let text = text.split_once("(expanded:").map_or(text, |(_, size)| size.trim().trim_end_matches(')'));
    let lines = text.lines().filter(|line| !line.starts_with('#') && *line != "no pid");
    // A function is followed by its module, and that by any command that is attached to it.
    let word = |line: &str| match line.split_once(" [") {
        Some((name, rest)) => name.to_owned() + rest.split_once(']').map_or("", |(_, command)| command),
        None => line.trim().to_owned(),
    };
    let mut words: Vec<String> = lines.map(word).filter(|word| !word.is_empty()).collect();
    words.sort();
    words.dedup();
    words
}

impl Directory {
    pub fn top(tracefs: &Tracefs) -> Result<Directory> {
        let file = tracefs.open(".").map_err(|error| explain("open tracefs", &error))?;
        Ok(Directory { file, path: String::new() })
    }

    pub fn child(&self, name: &str) -> Result<Directory> {
        Ok(Directory { file: self.open(name, OFlags::DIRECTORY)?, path: format!("{}{name}/", self.path) })
    }

    pub fn failure(&self, verb: &str, name: &str, error: impl Into<io::Error>) -> Diagnostic {
        explain(&format!("{verb} {}{name} in tracefs", self.path), &error.into())
    }

    pub fn open(&self, name: &str, flags: OFlags) -> Result<File> {
        let opened = rustix::fs::openat(&self.file, name, flags | OFlags::CLOEXEC, Mode::empty());
        opened.map(File::from).map_err(|error| self.failure("open", name, error))
    }

    pub fn has(&self, name: &str) -> bool {
        rustix::fs::statat(&self.file, name, AtFlags::empty()).is_ok()
    }

    /// Returns the sorted names in the directory `name`.
    pub fn names(&self, name: &str) -> Vec<String> {
        let entries = self.open(name, OFlags::DIRECTORY).ok().and_then(|file| Dir::new(file).ok());
        let entries = entries.into_iter().flatten().map_while(|entry| entry.ok());
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| name != "." && name != "..");
        names.sort();
        names
    }

    pub fn read(&self, name: &str) -> Result<String> {
        // Some files answer only the first read, and so must fit it.
        let (mut file, mut bytes) = (self.open(name, OFlags::RDONLY)?, vec![0; 8192]);
        let read = file.read(&mut bytes).and_then(|len| {
            bytes.truncate(len);
            file.read_to_end(&mut bytes)
        });
        read.map_err(|error| self.failure("read", name, error))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns a setting's value, sorted so that equal lists compare equal.
    pub fn words(&self, name: &str) -> Result<Vec<String>> {
        let text = self.read(name)?;
        let is_emptied = text.is_empty() && name.starts_with("set_ftrace_") && name.ends_with("_pid");
        Ok(words_of(if is_emptied { EMPTIED } else { &text }))
    }

    /// Returns a setting that is one word, which is empty if the kernel lacks the setting.
    pub fn word(&self, name: &str) -> String {
        self.words(name).unwrap_or_default().concat()
    }

    /// Replaces a setting's value. If the kernel refuses a function, the others are still written.
    pub fn set(&self, name: &str, words: &[impl AsRef<str>]) -> Result<()> {
        let mut file = self.open(name, OFlags::WRONLY | OFlags::TRUNC)?;
        // Nothing can be written that empties a list so.
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).filter(|&word| word != EMPTIED).collect();
        let mut outcome = Ok(());
        for chunk in words.chunks(if lists_functions(name) { 1 } else { usize::MAX }) {
            let text = chunk.join(" ");
            let written = file.write_all(format!("{text}\n").as_bytes()).map_err(|error| {
                if lists_functions(name) && Errno::from_io_error(&error) == Some(Errno::INVAL) {
                    diagnostic!("no function that can be traced matches `{text}`")
                        .fix("look for its name with `ferf ftrace -F '*PART*'`; an inlined function has none")
                } else {
                    self.failure(&format!("write `{text}` to"), name, error)
                }
            });
            outcome = outcome.and(written);
        }
        outcome
    }

    /// Returns the sum of these counters of every CPU's buffer.
    pub fn count(&self, counters: &[&str]) -> u64 {
        let of_cpu = |cpu: &String| -> u64 {
            let text = self.read(&format!("per_cpu/{cpu}/stats")).unwrap_or_default();
            let lines = text.lines().filter_map(|line| line.split_once(": "));
            lines.filter(|(name, _)| counters.contains(name)).filter_map(|(_, n)| n.parse::<u64>().ok()).sum()
        };
        self.names("per_cpu").iter().map(of_cpu).sum()
    }
}

fn explain(action: &str, error: &io::Error) -> Diagnostic {
    let fix = match Errno::from_io_error(error) {
        Some(Errno::ACCESS) => "run as root",
        Some(Errno::PERM) => "run as root, on a kernel whose lockdown is not `confidentiality`",
        Some(Errno::ROFS) => "mount tracefs for writing",
        Some(Errno::BUSY) => {
            "wait for the program that has a file of tracefs open: `lsof | grep trace` shows it"
        }
        Some(Errno::NOMEM) => "ask for a smaller buffer with -m, or free some memory",
        Some(Errno::NOENT) => crate::NEEDS_FUNCTIONS,
        _ => "see `error_log` in tracefs, and `dmesg`",
    };
    diagnostic!("cannot {action}").because(error).fix(fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_read_as_the_words_that_would_set_it() {
        assert!(words_of("#### all functions enabled ####\n").is_empty() && words_of("no pid\n").is_empty());
        assert_eq!(words_of("7 (expanded: 1408)\n"), ["1408"]);
        assert_eq!(
            words_of("z\nb [ext4]\na [xfs]:traceoff:unlimited\nz\n"),
            ["a:traceoff:unlimited", "b", "z"]
        );
    }
}
