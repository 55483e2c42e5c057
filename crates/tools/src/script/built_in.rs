//! The scripts that ferf's own exporters stand in for, where perf's are not installed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::shared::failure::{Result, usage};

pub struct BuiltIn {
    pub name: &'static str,
    pub summary: &'static str,
    /// These are the flags to record with.
    pub record: &'static [&'static str],
    /// It is true if ferf's result serves as well as the script's, so that only the script's own flags call for that.
    replaces_installed: bool,
    /// These are ferf's own words for the report.
    report: &'static [&'static str],
    /// Each has a flag's spellings for perf's script, and the flag of ferf's that takes its value.
    flags: &'static [(&'static str, &'static str)],
}

const INPUT: (&str, &str) = ("-i --input", "--input");
const EVENT: (&str, &str) = ("-e --event", "--event");
const OUTPUT: (&str, &str) = ("-o --output", "--output");

pub const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "flamegraph",
        summary: "write a flame graph to flamegraph.html (built in)",
        record: &["-g"],
        replaces_installed: true,
        report: &["flame", "--output", "flamegraph.html"],
        flags: &[INPUT, EVENT, OUTPUT],
    },
    BuiltIn {
        name: "gecko",
        summary: "write gecko_profile.json for the Firefox Profiler (built in)",
        record: &["-F", "99", "-g"],
        replaces_installed: false,
        report: &["data", "convert", "--force", "--to-firefox", "gecko_profile.json"],
        flags: &[INPUT, ("--save-only", "--to-firefox")],
    },
    BuiltIn {
        name: "stackcollapse",
        summary: "print a line for each stack (built in)",
        record: &[],
        replaces_installed: false,
        report: &["flame", "--folded", "--output", "-"],
        flags: &[INPUT, EVENT, OUTPUT],
    },
];

pub fn named(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|script| script.name == name)
}

impl BuiltIn {
    pub fn replaces_installed(&self, words: &[OsString]) -> bool {
        self.replaces_installed && self.report(words).is_ok()
    }

    /// Returns ferf's words for those that follow the script's name.
    pub fn report(&self, words: &[OsString]) -> Result<Vec<OsString>> {
        let mut translated = Vec::from_iter(self.report.iter().map(OsString::from));
        // ferf's flame graph needs no template, so there is no download to allow.
        let mut words = words.iter().filter(|word| *word != "--" && *word != "--allow-download");
        while let Some(word) = words.next() {
            let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let name = parts.next().unwrap_or_default().to_string_lossy();
            let known = self.flags.iter().find(|(spellings, _)| spellings.split(' ').any(|one| one == name));
            let (_, flag) = known.ok_or_else(|| {
                let own = Vec::from_iter(self.flags.iter().flat_map(|(spellings, _)| spellings.split(' ')));
                usage!("the built-in script '{}' has no '{name}'", self.name)
                    .seen(format!("it takes {}", own.join(", ")))
                    .fix(format!("use `ferf {}`, or install perf's scripts", self.report.join(" ")))
            })?;
            let value = parts.next().or_else(|| words.next().map(OsString::as_os_str));
            translated.extend([flag.into(), value.ok_or_else(|| usage!("{name} needs a value"))?.into()]);
        }
        Ok(translated)
    }
}
