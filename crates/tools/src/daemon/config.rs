//! The daemon's part of a config file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ferf_config::{Config, ConfigFile};

use super::Flags;
use super::base::check_private;
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::paths;

/// A `Wanted` is a session as the file describes it.
#[derive(Clone, PartialEq, Eq)]
pub struct Wanted {
    pub name: String,
    /// It holds the words after `record`.
    pub run: String,
}

/// Returns the file that `--config` names, or else the strongest of the usual ones that exists.
pub fn locate(flags: &Flags) -> Result<PathBuf> {
    let usual = || ConfigFile::in_force().into_iter().map(|file| file.path).rfind(|path| path.exists());
    let path = flags.config.clone().or_else(usual).ok_or_else(|| {
        failure!("there is no config file").fix(
            "make one with `ferf config daemon.base=DIRECTORY session-NAME.run='-a -g'`, or give --config",
        )
    })?;
    std::path::absolute(path).describe("cannot use that path for --config")
}

fn read(path: &Path) -> Result<Config> {
    if let Err(cause) = path.metadata() {
        return Err(failure!("cannot read {}", path.display())
            .because(cause)
            .fix("give --config a readable file"));
    }
    let mut file = ConfigFile::system();
    file.path = path.into();
    Ok(Config::read(&[file]))
}

/// A mistake on another line does not count here, so that a daemon can be stopped while its file is broken.
pub fn base(flags: &Flags) -> Result<PathBuf> {
    match &flags.base {
        Some(base) => std::path::absolute(base).describe("cannot use that path for --base"),
        None => configured_base(&locate(flags)?),
    }
}

/// A relative base counts from the file, so that it is the same wherever a command is typed.
pub fn configured_base(path: &Path) -> Result<PathBuf> {
    let config = read(path)?;
    let Some(setting) = config.get("daemon.base").filter(|setting| !setting.value.is_empty()) else {
        let unset = failure!("{} does not set daemon.base", path.display())
            .fix("add the lines `[daemon]` and `base = DIRECTORY`, or give --base");
        return Err(config.problems.first().map_or(unset, Into::into));
    };
    let base = Path::new(OsStr::from_bytes(&setting.value));
    Ok(path.parent().unwrap_or(path).join(paths::with_home(base).unwrap_or(base.into())))
}

pub fn words(run: &str) -> Option<Vec<String>> {
    shlex::split(run)
}

/// Returns all the sessions or none, because a skipped line would stop a recorder that is meant to run.
pub fn sessions(path: &Path) -> Result<Vec<Wanted>> {
    let config = read(path)?;
    if let Some(problem) = config.problems.first() {
        return Err(problem.into());
    }
    check_private(path, &path.metadata().describe(format!("cannot read {}", path.display()))?)?;
    let mut sessions = Vec::new();
    for setting in &config.settings {
        let Some(key) = setting.name.strip_prefix("session-") else { continue };
        let Some(name) = key.strip_suffix(".run").filter(|name| !name.is_empty() && !name.contains('/'))
        else {
            return Err(
                failure!("{setting} is not a session").fix("write `[session-NAME]`, and then `run = FLAGS`")
            );
        };
        if words(&setting.text()).is_none() {
            return Err(failure!("{setting} has a quote that is never closed").fix("close it"));
        }
        sessions.push(Wanted { name: name.to_owned(), run: setting.text() });
    }
    Ok(sessions)
}
