//! What the shared settings were, kept where a later run finds it.
//!
//! The journal is a row of markers in the buffer of an idle instance. So it lasts exactly as long as the settings do, and
//! every container that can see them can see it. A file could promise neither.

use std::io::Write;

use ferf_diagnostic::{Sink, diagnostic};
use rustix::fs::OFlags;

use crate::Result;
use crate::directory::Directory;

const MARK: &str = "ferf-journal ";

/// Older kernels cut a marker at 1024 bytes.
const LINE_BYTES: usize = 500;

/// A `Saved` is one setting at the top of tracefs that a session depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Saved {
    pub file: String,
    pub before: Vec<String>,
    /// It is the [`fingerprint`] of the session's value. It is `None` while that is being written, and for a setting that
    /// changes during a run.
    pub left: Option<u64>,
}

/// This is FNV-1a, because a later version must get the same number.
pub(crate) fn fingerprint(words: &[String]) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    words.join(" ").bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

impl Saved {
    pub fn is_changed(&self) -> bool {
        self.left != Some(fingerprint(&self.before))
    }

    /// Returns whether the value is no longer the session's.
    pub fn is_disturbed(&self, top: &Directory) -> bool {
        self.left.is_some_and(|left| top.words(&self.file).is_ok_and(|now| fingerprint(&now) != left))
    }

    fn is_back(&self, top: &Directory) -> bool {
        top.words(&self.file).is_ok_and(|now| now == self.before)
    }

    fn left_line(&self) -> Option<String> {
        self.left.map(|left| format!("left {} {left}", self.file))
    }

    /// The file is named after its words, so a value that was cut short belongs to none.
    fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in &self.before {
            match lines.last_mut().filter(|line| line.len() + word.len() < LINE_BYTES) {
                Some(line) => *line += &format!(" {word}"),
                None => lines.push(format!("words {word}")),
            }
        }
        lines.into_iter().chain([format!("were {}", self.file)]).chain(self.left_line()).collect()
    }
}

fn parse(text: &str) -> Vec<Saved> {
    let (mut all, mut before) = (Vec::<Saved>::new(), Vec::new());
    for (_, line) in text.lines().filter_map(|line| line.split_once(MARK)) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["words", ref words @ ..] => before.extend(words.iter().map(|&word| word.to_owned())),
            ["were", file] => {
                all.push(Saved { file: file.to_owned(), before: std::mem::take(&mut before), left: None });
            }
            ["left", file, left] => {
                all.iter_mut()
                    .filter(|saved| saved.file == file)
                    .for_each(|saved| saved.left = left.parse().ok());
            }
            _ => {}
        }
    }
    all
}

pub(crate) fn read(journal: &Directory) -> Result<Vec<Saved>> {
    journal.read("trace").map(|text| parse(&text))
}

fn append(journal: &Directory, lines: impl IntoIterator<Item = String>) -> Result<()> {
    let mut file = journal.open("trace_marker", OFlags::WRONLY)?;
    let written = lines.into_iter().try_for_each(|line| file.write_all(format!("{MARK}{line}\n").as_bytes()));
    written.map_err(|error| journal.failure("write", "trace_marker", error))
}

/// Fills a new journal, and makes sure that it can be read back.
pub(crate) fn write(journal: &Directory, all: &[Saved]) -> Result<()> {
    // An instance starts with the options of the top directory, whatever those are.
    for (option, value) in [("markers", "1"), ("raw", "0"), ("hex", "0"), ("bin", "0"), ("fields", "0")] {
        let _ = journal.set(&format!("options/{option}"), &[value]);
    }
    // This clock keeps the lines in order when ferf moves to another CPU.
    journal.set("trace_clock", &["counter"])?;
    append(journal, all.iter().flat_map(Saved::lines))?;
    if read(journal)? != all {
        return Err(diagnostic!("cannot save the settings of tracefs, so they were left alone")
            .fix("shorten its lists of functions, such as set_graph_function"));
    }
    Ok(())
}

pub(crate) fn write_left(journal: &Directory, saved: &Saved) -> Result<()> {
    append(journal, saved.left_line())
}

/// Returns a file which shows that another program now traces in the top directory, after a session that ran there.
fn sign_of_takeover<'a>(top: &Directory, all: &'a [Saved]) -> Option<&'a str> {
    all.iter().find(|saved| saved.file == "current_tracer")?;
    if !top.word("set_event").is_empty() {
        return Some("set_event");
    }
    let taken = all.iter().find(|saved| saved.is_disturbed(top) && !saved.is_back(top))?;
    (top.word("current_tracer") != "nop").then_some(&taken.file)
}

/// Puts back the settings that nobody else has changed since. It fails if the journal must be kept.
pub(crate) fn restore(top: &Directory, all: &[Saved], sink: &dyn Sink) -> Result<()> {
    if let Some(file) = sign_of_takeover(top, all) {
        return Err(diagnostic!("another program has taken over ferf's trace, so its settings stay for now")
            .seen(format!("{file} in tracefs has changed"))
            .fix("run `ferf ftrace` again once that trace has ended, which puts the rest back"));
    }
    for saved in all.iter().rev().filter(|saved| !saved.is_disturbed(top) && !saved.is_back(top)) {
        match top.set(&saved.file, &saved.before) {
            Ok(()) => {}
            // The tracer is still on, and would follow every call if its filters went.
            Err(problem) if saved.file == "current_tracer" => return Err(problem),
            Err(problem) => sink.warn(problem.context(format!("{} is not as it was", saved.file))),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_that_is_cut_anywhere_holds_only_whole_values() {
        let before: Vec<String> = (0..300).map(|number| format!("function_{number}")).collect();
        let all = [
            Saved { file: "set_graph_notrace".into(), before: Vec::new(), left: Some(7) },
            Saved { file: "set_graph_function".into(), before, left: None },
        ];
        let marker = |line| format!("  ferf-1  [000] .....  1: tracing_mark_write: {MARK}{line}\n");
        let lines: Vec<String> = all.iter().flat_map(Saved::lines).map(marker).collect();
        assert_eq!(parse(&lines.concat()), all);
        for kept in 2..lines.len() {
            assert_eq!(parse(&lines[..kept].concat()), all[..1]);
        }
    }
}
