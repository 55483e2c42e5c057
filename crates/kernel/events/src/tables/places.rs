//! Where tables are looked for.

use std::env;
use std::path::{Path, PathBuf};

pub(crate) const VARIABLE: &str = "FERF_TABLES";

/// Returns the data directories, the user's first.
pub(crate) fn roots() -> Vec<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(list) = set(VARIABLE) {
        return env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect();
    }
    let own = set("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local/share")));
    let shared = set("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".into());
    let all = own.into_iter().chain(env::split_paths(&shared)).filter(|path| path.is_absolute());
    all.map(|path| path.join("ferf/tables")).collect()
}

/// The paths are sorted.
pub(crate) fn children(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The paths are sorted.
pub(crate) fn json_files(directory: &Path) -> Vec<PathBuf> {
    let hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut paths = children(directory);
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "json") && !hidden(path));
    paths
}

/// Returns the name of the directory that the table of some CPUs is installed in.
pub(crate) fn own_name(ids: &[String]) -> String {
    ids.join("+").replace(|sign: char| !sign.is_ascii_alphanumeric() && !"+-".contains(sign), "_")
}

/// Returns the directories that have a mapfile: `root` or one in it, be that Intel's repository, the kernel's source or
/// any level of its `pmu-events`. The one called `own` comes first.
pub(crate) fn mapped(root: &Path, own: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let bases = [root.join(own), root.to_owned()].into_iter().chain(children(root));
    let within = |base: PathBuf| {
        let levels = ["arch", "tools/perf/pmu-events/arch"].map(|level| base.join(level));
        let architectures = levels.into_iter().chain([base.clone()]);
        [base].into_iter().chain(architectures.flat_map(|level| [level.join("x86"), level.join("arm64")]))
    };
    bases.flat_map(within).filter(|directory| directory.join("mapfile.csv").exists())
}
