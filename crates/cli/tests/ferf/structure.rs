//! The rules of ARCHITECTURE.md that the compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ferf_testkit::needs::checked_out;
use regex_lite::Regex;

/// A crate may use those of its own group and of the groups before it.
const GROUPS: [&str; 7] = ["format", "code", "kernel", "pipeline", "ferf", "tools", "cli"];

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Returns each crate's directory, with the number of its group.
fn crates() -> Vec<(PathBuf, usize)> {
    let members =
        |group: PathBuf| if group.join("Cargo.toml").exists() { vec![group] } else { entries(&group) };
    let of_group = |(number, group)| {
        members(checked_out("crates").join(group)).into_iter().map(move |path| (path, number))
    };
    GROUPS.into_iter().enumerate().flat_map(of_group).collect()
}

/// Returns the Rust source of a file, or of all that are under a directory, without comment lines.
fn source(path: &Path) -> String {
    if path.is_dir() && !path.ends_with("node_modules") {
        return entries(path).iter().map(|path| source(path)).collect();
    }
    let text = path.extension().filter(|ending| *ending == "rs").map(|_| fs::read_to_string(path).unwrap());
    text.unwrap_or_default()
        .split_inclusive('\n')
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect()
}

#[test]
fn a_crate_uses_no_later_group() {
    let manifest = |path: &Path| fs::read_to_string(path.join("Cargo.toml")).unwrap();
    let name = Regex::new(r#"(?m)^name = "(.*)""#).unwrap();
    let groups: BTreeMap<String, usize> = crates()
        .into_iter()
        .map(|(path, group)| (name.captures(&manifest(&path)).unwrap()[1].to_owned(), group))
        .collect();
    let mut checked = 0;
    for (path, group) in crates() {
        let text = manifest(&path);
        let lines = text.split("[dev-dependencies]").next().unwrap().lines();
        for used in lines
            .filter_map(|line| line.strip_suffix(".workspace = true"))
            .filter(|used| used.starts_with("ferf"))
        {
            assert!(groups[used] <= group, "{} uses {used}", path.display());
            checked += 1;
        }
    }
    assert!(checked > groups.len());
}

#[test]
fn a_crate_without_unsafe_code_forbids_it() {
    let keyword = Regex::new(r"\bunsafe\b").unwrap();
    for (path, _) in crates() {
        let text = source(&path.join("src"));
        assert!(keyword.is_match(&text) || text.contains("#![forbid(unsafe_code)]"), "{}", path.display());
    }
}

#[test]
fn the_tools_do_not_import_each_other_in_a_circle() {
    let (paths, word) = (Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap(), Regex::new(r"\w+").unwrap());
    let mut uses = BTreeMap::new();
    for path in entries(&checked_out("crates/tools/src")) {
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap().to_owned(), source(&path));
        let named = paths.captures_iter(&text).flat_map(|path| word.find_iter(path.get(1).unwrap().as_str()));
        let others: BTreeSet<String> =
            named.map(|used| used.as_str().to_owned()).filter(|used| *used != name).collect();
        uses.insert(name, others);
    }
    assert!(uses["top"].contains("report"));
    // Whatever cannot be taken away from the bottom up is in a circle, or uses one.
    while let Some(name) =
        uses.keys().find(|&name| uses[name].iter().all(|used| !uses.contains_key(used))).cloned()
    {
        uses.remove(&name);
    }
    assert!(uses.is_empty(), "{uses:?}");
}
