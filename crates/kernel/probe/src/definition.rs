//! A line of the kernel's tables of probes.

use std::fmt;
use std::path::PathBuf;

use crate::fetch::Field;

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

impl Definition {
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
