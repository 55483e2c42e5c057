//! perf's config files: `/etc/perfconfig` and `~/.perfconfig`.
//!
//! The caller picks the [`ConfigFile`]s and reads them into a [`Config`]. A line that makes no sense costs only
//! itself, and becomes one of the [`Config::problems`]. [`ConfigFile::set`] changes values in place and keeps every
//! other byte. What a setting means is up to the caller.

#![forbid(unsafe_code)]

mod edit;
mod file;
mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use ferf_diagnostic::{Diagnostic, diagnostic};

pub use edit::Name;
pub use file::ConfigFile;
pub use syntax::SyntaxError;

#[derive(Debug)]
pub enum Error {
    Line { path: PathBuf, line: usize, why: SyntaxError },
    NotOwned(PathBuf),
    NotText(PathBuf),
    Read { path: PathBuf, cause: io::Error },
    Write { path: PathBuf, cause: io::Error },
}

ferf_diagnostic::error_type!(Error);

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        match error {
            Error::Line { path, line, why } => {
                diagnostic!("bad config file line {line} in {}: {why}", path.display())
                    .fix("correct that line, or remove it")
            }
            Error::NotOwned(path) => {
                diagnostic!("File {} not owned by current user or root, ignoring it.", path.display())
                    .fix("change its owner, or name it with PERF_CONFIG")
            }
            Error::NotText(path) => {
                diagnostic!("{} is not a plain text file", path.display()).fix("save the settings as UTF-8")
            }
            Error::Read { path, cause } => diagnostic!("cannot read {}", path.display())
                .because(cause)
                .fix("make it readable, or name another file with PERF_CONFIG"),
            Error::Write { path, cause } => diagnostic!("cannot write {}", path.display())
                .because(cause)
                .fix("make it and its directory writable, or name another file with PERF_CONFIG"),
        }
    }
}

/// A `Setting` holds a value, and where it was set.
#[derive(Clone, Debug)]
pub struct Setting {
    /// It is `section.key`, in lower case.
    pub name: String,
    pub value: Vec<u8>,
    path: Arc<Path>,
    line: usize,
}

impl Setting {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.value).trim().to_owned()
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {} (line {} in {})", self.name, self.text(), self.line, self.path.display())
    }
}

/// Reads a truth value, in any of perf's spellings.
pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" | "" => Some(false),
        number => number.parse::<i64>().ok().map(|number| number != 0),
    }
}

#[derive(Default)]
pub struct Config {
    /// It holds the last value of each name. Those of a section stand together, in the order that they first appear.
    pub settings: Vec<Setting>,
    pub problems: Vec<Error>,
}

impl Config {
    /// A later file overrides an earlier one, and one that does not exist is empty.
    pub fn read(files: &[ConfigFile]) -> Config {
        let mut config = Config::default();
        for file in files {
            match file.read() {
                Ok(text) => config.add(&file.path, &text),
                Err(problem) => config.problems.push(problem),
            }
        }
        config
    }

    fn add(&mut self, path: &Path, text: &[u8]) {
        let (parsed, shared) = (syntax::parse(text), Arc::<Path>::from(path));
        self.problems.extend(parsed.mistakes.iter().map(|&(line, why)| Error::Line {
            path: path.into(),
            line,
            why,
        }));
        let added = parsed.assignments.into_iter().map(|syntax::Assignment { name, value, line, .. }| {
            Setting { name, value, path: shared.clone(), line }
        });
        // Each name's place: that of its section's first setting, and then its own first one.
        let (mut sections, mut by_name) = (BTreeMap::new(), BTreeMap::new());
        for (index, setting) in self.settings.drain(..).chain(added).enumerate() {
            let name = setting.name.to_ascii_lowercase();
            let section = *sections.entry(name.split('.').next().map(str::to_owned)).or_insert(index);
            let place = by_name.get(&name).map_or((section, index), |&(place, _)| place);
            by_name.insert(name, (place, setting));
        }
        self.settings.extend(BTreeMap::from_iter(by_name.into_values()).into_values());
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name.eq_ignore_ascii_case(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_file_overrides_the_systems_key_by_key() {
        let mut config = Config::default();
        config.add(Path::new("system"), b"[a]\nx=1\ny=2\n[b]\nz=3\n");
        config.add(Path::new("user"), b"[A]\nw=4\nX=5\n");
        assert_eq!(
            config.settings.iter().map(Setting::to_string).collect::<Vec<_>>(),
            [
                "a.x = 5 (line 3 in user)",
                "a.y = 2 (line 3 in system)",
                "a.w = 4 (line 2 in user)",
                "b.z = 3 (line 5 in system)"
            ]
        );
    }
}
