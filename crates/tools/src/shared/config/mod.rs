//! What the config files mean to the subcommands.

pub mod annotation;
mod defaults;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ferf_config::{Config, ConfigFile, Setting};
use ferf_symbols::Cache;

use crate::flags::{Arguments, warn_ignored};
use crate::shared::{caching, terminal, values};

/// Reads the files, and tells the user what is wrong in them.
pub fn read(files: &[ConfigFile]) -> Config {
    let config = Config::read(files);
    config.problems.iter().for_each(|problem| terminal::warn(problem.to_string()));
    config
}

/// They are read once, even where one subcommand runs another.
pub fn in_force() -> &'static Config {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| read(&ConfigFile::in_force()));
    &CONFIG
}

/// Makes the settings the defaults of `command`.
pub fn apply(command: &str, arguments: &mut Arguments) {
    let config = in_force();
    if let Some(setting) = config.get("buildid.dir").filter(|_| Cache::named_by_environment().is_none()) {
        checked(setting, |_| directory(setting)).into_iter().for_each(Cache::choose);
    }
    if matches!(command, "record" | "inject") {
        let cap = config.get(caching::CAP_SETTING).and_then(|setting| checked(setting, cap));
        caching::configure(cap, command == "record" && arguments.on("quiet"));
    }
    config
        .get(&format!("pager.{command}"))
        .and_then(defaults::truth)
        .into_iter()
        .for_each(crate::shared::pager::want);
    defaults::apply(command, config, arguments);
}

/// The value of a setting, or a warning that names its file and line.
fn checked<T>(setting: &Setting, read: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
    read(&setting.text()).map_err(|why| warn_ignored(&setting.to_string(), &why)).ok()
}

fn directory(setting: &Setting) -> Result<PathBuf, String> {
    let path = Path::new(OsStr::from_bytes(&setting.value));
    match path.strip_prefix("~") {
        Ok(rest) => {
            std::env::home_dir().map(|home| home.join(rest)).ok_or_else(|| "there is no home".to_owned())
        }
        Err(_) if setting.value.is_empty() => {
            Err("expected a directory, or /dev/null for no cache".to_owned())
        }
        Err(_) => Ok(path.into()),
    }
}

fn cap(text: &str) -> Result<u64, String> {
    if text.eq_ignore_ascii_case("unlimited") {
        return Ok(u64::MAX);
    }
    values::size(text).map_err(|why| format!("{why}, or `unlimited`"))
}
