//! A line of the kernel's tables of probes.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::fetch::Field;
use crate::words::is_identifier;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Kernel(String),
    /// The offsets are in the file.
    Program {
        path: PathBuf,
        offset: u64,
        semaphore: Option<u64>,
    },
}

/// A `Definition` is one line of `kprobe_events` or `uprobe_events`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub group: String,
    pub event: String,
    pub returns: bool,
    pub location: Location,
    pub fields: Vec<Field>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Kernel(place) => f.write_str(place),
            Location::Program { path, offset, semaphore } => {
                write!(f, "{}:{offset:#x}", path.display())?;
                semaphore.iter().try_for_each(|offset| write!(f, "({offset:#x})"))
            }
        }
    }
}

fn field(word: &str) -> Field {
    let (name, rest) =
        word.split_once('=').map_or((None, word), |(name, rest)| (Some(name.to_owned()), rest));
    let (fetch, kind) =
        rest.rsplit_once(':').map_or((rest, None), |(fetch, kind)| (fetch, Some(kind.to_owned())));
    Field { name, fetch: fetch.to_owned(), kind }
}

impl Definition {
    /// Reads a line as it is printed. The place is in `program` if that is given, whichever path the line has, because
    /// the same build can be anywhere.
    pub fn parse(line: &str, program: Option<&Path>) -> Option<Definition> {
        let mut words = line.split_whitespace();
        let (kind, name) = words.next()?.split_once(':')?;
        let (group, event) =
            name.split_once('/').filter(|(group, event)| is_identifier(group) && is_identifier(event))?;
        let location = match program {
            None => Location::Kernel(words.next()?.to_owned()),
            Some(path) => {
                let offsets = words.find_map(|word| Some(word.rsplit_once(":0x")?.1))?;
                let (offset, semaphore) =
                    offsets.split_once("(0x").map_or((offsets, None), |(offset, rest)| (offset, Some(rest)));
                let hex = |digits: &str| u64::from_str_radix(digits.trim_end_matches(')'), 16);
                Location::Program {
                    path: path.into(),
                    offset: hex(offset).ok()?,
                    semaphore: semaphore.map(hex).transpose().ok()?,
                }
            }
        };
        let returns = ["p", "r"].iter().position(|known| *known == kind)? == 1;
        Some(Definition {
            group: group.to_owned(),
            event: event.to_owned(),
            returns,
            location,
            fields: words.map(field).collect(),
        })
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.group, self.event)
    }

    /// Returns what follows the name.
    pub fn body(&self) -> String {
        self.fields.iter().fold(self.location.to_string(), |body, field| format!("{body} {field}"))
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{} {}", if self.returns { 'r' } else { 'p' }, self.group, self.event, self.body())
    }
}
