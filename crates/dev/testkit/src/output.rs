//! Comparing ferf's output with perf's, allowing only for the differences in `docs/compatibility.md`.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

/// This character is put between the columns with `-t`, because no name holds it.
pub const SEPARATOR: char = '\x01';

/// An `Agreement` says what two outputs have in common.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Agreement {
    pub equal: usize,
    /// It counts lines that involve a PLT stub, which perf misnames.
    pub stubs: usize,
}

/// Returns each row's cells after its event's title, and each folded stack after its row's cells.
pub fn rows(report: &str) -> Vec<Vec<&str>> {
    let (mut title, mut row, mut rows) = ("", Vec::new(), Vec::new());
    for line in report.lines().filter(|line| !line.is_empty()) {
        if let Some((_, event)) =
            line.strip_prefix("# Samples:").and_then(|line| line.split_once(" of event"))
        {
            title = event;
        } else if line.starts_with(' ') {
            row = [title].into_iter().chain(line.split(SEPARATOR).map(str::trim)).collect();
            rows.push(row.clone());
        } else if !line.starts_with('#') {
            rows.push(
                row.iter().copied().filter(|cell| !is_amount(cell)).chain(line.split(SEPARATOR)).collect(),
            );
        }
    }
    rows
}

fn is_amount(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_digit() || b" .%".contains(&byte))
}

/// Returns a row without what perf gets wrong: the mode of a caller, and the ends of `perf-exec` and of very long
/// names.
fn essence(row: &[&str]) -> String {
    let cell = |cell: &&str| match cell.as_bytes() {
        [b'[', _, b']', b' ', ..] => cell[4..].to_owned(),
        _ if cell.starts_with("perf-ex") => "perf-exec".to_owned(),
        _ => cell[..cell.floor_char_boundary(1000)].split_whitespace().collect::<Vec<_>>().join(" "),
    };
    row.iter().map(cell).collect::<Vec<_>>().join(" | ")
}

/// Returns whether a row is of an address without a name whose top bit is set.
fn is_high_address(row: &[&str]) -> bool {
    let address = row.last().and_then(|cell| u64::from_str_radix(cell.split_once(" 0x")?.1, 16).ok());
    address.is_some_and(|address| address >> 63 == 1)
}

/// Checks that perf has each of ferf's rows and folded stacks, in any order, and that it has no more others
/// than PLT stubs explain. Both reports were made with `-t` [`SEPARATOR`].
pub fn compare_reports(ferf: &str, perf: &str) -> Result<Agreement, String> {
    let mut unmatched = HashMap::<String, usize>::new();
    rows(perf).iter().for_each(|row| *unmatched.entry(essence(row)).or_default() += 1);
    let mut agreement = Agreement::default();
    // perf can print the row of one high address several times.
    let mut may_repeat = HashSet::new();
    for row in rows(ferf) {
        may_repeat.extend(is_high_address(&row).then(|| essence(&row)));
        let stub = row.iter().any(|cell| cell.ends_with("@plt"));
        match unmatched.get_mut(&essence(&row)).filter(|count| **count > 0) {
            Some(count) => (*count, agreement.equal) = (*count - 1, agreement.equal + 1),
            None if stub => agreement.stubs += 1,
            None => return Err(format!("perf lacks this row: {}", essence(&row))),
        }
    }
    unmatched.retain(|row, count| *count > 0 && !may_repeat.contains(row));
    // An older perf takes the stubs for a part of the function before them.
    let is_stubs = |row: &String| row.contains("@plt") || row.split([' ', ';']).any(|word| word == "_init");
    let (misnamed, others): (Vec<_>, Vec<_>) = unmatched.into_keys().partition(is_stubs);
    match others.first().or(misnamed.first().filter(|_| agreement.stubs == 0)) {
        Some(row) => Err(format!("ferf lacks this row: {row}")),
        None if agreement.equal == 0 => Err("the reports are empty".to_owned()),
        None => Ok(agreement),
    }
}

/// Returns whether two lines are the same but for what perf calls each of ferf's PLT stubs. That depends on the linker
/// and the C library: it can be another stub, `_init` or nothing.
fn differ_in_stubs(ours: &str, theirs: &str) -> bool {
    fn words(line: &str) -> Vec<&str> {
        line.split([' ', '\t', '/', '(', ')']).filter(|word| !word.is_empty()).collect()
    }
    let (our_words, their_words) = (words(ours), words(theirs));
    let fits = |(ours, theirs): (&&str, &&str)| ours == theirs || ours.contains("@plt");
    let word_for_word = our_words.len() == their_words.len() && our_words.iter().zip(&their_words).all(fits);
    // A C++ name can be several words, so there only the line's start and any object at its end must be the same.
    let objects = [ours, theirs].map(|line| line.rsplit_once(" (").map(|(_, object)| object));
    let is_long = |line: &str| line.contains("::") || line.contains("operator") || line.contains(")@plt");
    let around_name =
        (is_long(ours) || is_long(theirs)) && ours.get(..17) == theirs.get(..17) && objects[0] == objects[1];
    ours.contains("@plt") && (word_for_word || around_name)
}

/// Returns whether two lines are the same, but that perf shows a thread by its id. It does that from the thread's exit
/// record on.
fn forgets_the_name(ours: &str, theirs: &str) -> bool {
    let Some((tid, rest)) = theirs.trim_start().strip_prefix(':').and_then(|line| line.split_once(' '))
    else {
        return false;
    };
    tid.parse::<u32>().is_ok() && ours.ends_with(rest) && !rest.trim().is_empty()
}

/// Does the same for the samples of `data convert --to-json`. A frame that perf cannot name has no `symbol` and no
/// `dso`.
pub fn compare_json(ferf: &str, perf: &str) -> Result<Agreement, String> {
    // A frame is on one line from here on, with its address first.
    let lines = |text: &str| {
        text.replace(",\n\t\t\t\t\t\"symbol\"", " \"symbol\"").replace(",\n\t\t\t\t\t\"dso\"", " \"dso\"")
    };
    let (ferf, perf) = (lines(ferf), lines(perf));
    let address = |line: &str| line.split(" \"symbol\"").next().map(str::to_owned);
    let differing: Vec<_> = ferf.lines().zip(perf.lines()).filter(|(ours, theirs)| ours != theirs).collect();
    let stubs = differing
        .iter()
        .filter(|(ours, theirs)| ours.contains("@plt") && address(ours) == address(theirs))
        .count();
    if differing.len() > stubs || ferf.lines().count() != perf.lines().count() {
        return Err(format!("{:?}", &differing[..differing.len().min(5)]));
    }
    Ok(Agreement { equal: ferf.lines().count() - stubs, stubs })
}

/// Checks that two outputs of `script` are the same bytes, but for the names of PLT stubs.
pub fn compare_scripts(ferf: impl BufRead, perf: impl BufRead) -> Result<Agreement, String> {
    let (mut ours, mut theirs, mut agreement) = (ferf.split(b'\n'), perf.split(b'\n'), Agreement::default());
    loop {
        let [ours, theirs] = [ours.next(), theirs.next()]
            .map(|line| line.map(|line| String::from_utf8_lossy(&line.unwrap()).into_owned()));
        match (ours, theirs) {
            (None, None) if agreement.equal == 0 => return Err("the outputs are empty".to_owned()),
            (None, None) => return Ok(agreement),
            (ours, theirs) if ours == theirs => agreement.equal += 1,
            (Some(ours), Some(theirs)) if forgets_the_name(&ours, &theirs) => agreement.equal += 1,
            (Some(ours), Some(theirs)) if differ_in_stubs(&ours, &theirs) => agreement.stubs += 1,
            (ours, theirs) => {
                return Err(format!(
                    "line {}:\nferf: {ours:?}\nperf: {theirs:?}",
                    agreement.equal + agreement.stubs + 1
                ));
            }
        }
    }
}

/// Returns the first line that has `part`, which may start with the newline before it, with one space between its
/// words.
#[track_caller]
pub fn line_with(text: &str, part: &str) -> String {
    let end = text.find(part).unwrap_or_else(|| panic!("no `{part}` in:\n{text}")) + part.len();
    let line =
        text[text[..end].rfind('\n').map_or(0, |start| start + 1)..].lines().next().unwrap_or_default();
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the cells of that line, in a table with bars.
#[track_caller]
pub fn cells(table: &str, part: &str) -> Vec<String> {
    line_with(table, part).split('|').map(|cell| cell.trim().to_owned()).collect()
}

/// Returns the fields of each line of `stat -x';'`.
pub fn counts(text: &str) -> Vec<Vec<&str>> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split(';').collect())
        .collect()
}

/// Returns each attr that `-vv` prints, on one line.
pub fn attrs(log: &str) -> Vec<String> {
    let fields = |block: &str| {
        block.split("\n---").next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    log.split("perf_event_attr:\n").skip(1).map(fields).collect()
}

/// Does the same for comparing what is counted. It leaves out the sizes, the fields that are 0 and the names in
/// brackets, and the attrs that perf prints for its own times and for its trials.
pub fn bare_attrs(log: &str) -> Vec<String> {
    let bare = |attr: &String| {
        let unnamed: String =
            attr.split('(').map(|part| part.rsplit(')').next().unwrap_or_default()).collect();
        let mut words: Vec<&str> = unnamed.split_whitespace().collect();
        while let Some(at) =
            words.windows(2).position(|pair| pair[0] == "size" || matches!(pair, ["type" | "config", "0"]))
        {
            words.drain(at..at + 2);
        }
        words.join(" ")
    };
    attrs(log)
        .iter()
        .filter(|attr| attr.contains("size") && attr.contains("sample_type") && !attr.contains("(tool)"))
        .map(bare)
        .collect()
}

/// Returns each line that is not empty, with one space between its words.
pub fn words(text: &str) -> Vec<String> {
    let line = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.lines().map(line).filter(|line| !line.is_empty()).collect()
}

/// Returns what `doctor --json` finds wrong: for each such topic, `topic: code code`.
pub fn diagnoses(json: &str) -> Vec<String> {
    let report: serde_json::Value =
        serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"));
    let line = |(topic, finding): (&String, &serde_json::Value)| {
        let codes =
            finding["causes"].as_array()?.iter().flat_map(|cause| cause["codes"].as_array()).flatten();
        let codes: Vec<&str> = codes.filter_map(|code| code.as_str()).collect();
        (finding["works"] != "yes").then(|| format!("{topic}: {}", codes.join(" ")))
    };
    report["findings"].as_object().into_iter().flatten().filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_count_or_a_missing_row_is_a_disagreement() {
        let report = |rows: &[&str]| {
            rows.iter().map(|row| format!(" {}\n", row.replace(',', "\x01"))).collect::<String>()
        };
        let perf = report(&["3,[.] a", "2,[.] b", "1,[.] offset_0x10@plt"]);
        assert_eq!(
            compare_reports(&report(&["2,[.] b", "3,[.] a", "1,[.] f@plt"]), &perf),
            Ok(Agreement { equal: 2, stubs: 1 })
        );
        let older = report(&["3,[.] a", "1,[.] _init"]);
        assert!(compare_reports(&report(&["3,[.] a", "1,[.] f@plt"]), &older).is_ok());
        assert!(compare_reports(&report(&["3,[.] a"]), &older).is_err());
        assert!(compare_reports(&report(&["4,[.] a", "2,[.] b", "1,[.] f@plt"]), &perf).is_err());
        assert!(compare_reports(&report(&["3,[.] a", "1,[.] f@plt"]), &perf).is_err());
        let with_address = format!("{perf}{}", report(&["1,[.] 0x1020"]));
        assert!(compare_reports(&report(&["2,[.] b", "3,[.] a", "1,[.] f@plt"]), &with_address).is_err());
        assert!(compare_scripts(&b"a\nb\n"[..], &b"a\n"[..]).is_err());
    }

    #[test]
    fn perf_may_call_a_stub_anything_and_nothing_else_may_differ() {
        let ours = " f@plt+0x0/main+0x4/P/-/-/3/  g+0x1/h@plt+0x0/M/-/-/1/";
        for name in ["_init+0x38", "[unknown]", "other@plt+0x0"] {
            let theirs = ours.replace("f@plt+0x0", name).replace("h@plt+0x0", name);
            assert!(
                differ_in_stubs(ours, &theirs) && !differ_in_stubs(ours, &theirs.replace("/M/", "/P/")),
                "{name}"
            );
        }
        assert!(!differ_in_stubs("401020 f+0x0 (/a)", "401020 g@plt+0x0 (/a)"));
    }
}
