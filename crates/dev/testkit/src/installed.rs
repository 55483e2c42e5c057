//! Where the scripts in `.ci` put what the tests need.

use std::path::PathBuf;

/// Returns the path of what was installed under that name.
pub fn installed(name: &str) -> PathBuf {
    let home = || std::env::home_dir().unwrap_or_default().join(".cache");
    std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("ferf").join(name)
}
