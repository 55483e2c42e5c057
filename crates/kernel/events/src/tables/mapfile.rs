//! `mapfile.csv`: which tables are a CPU's.

use ferf_machine::Machine;
use regex_lite::RegexBuilder;

use super::json::number;

/// A `Row` is a file of perfmon's, or a directory of the kernel's.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub path: String,
    /// It is the core type's PMU, if the file is only for that.
    pub pmu: Option<String>,
}

impl Row {
    pub fn is_file(&self) -> bool {
        self.path.ends_with(".json")
    }
}

/// Returns the id of a core PMU's CPUs. As with perf, `PERF_CPUID` stands in for it.
pub fn cpu_id(machine: &Machine, pmu: &str) -> Option<String> {
    let given = std::env::var("PERF_CPUID").ok().map(|id| id.trim().to_owned());
    given.filter(|id| !id.is_empty()).or_else(|| machine.table_id(pmu))
}

/// Returns whether all of `text` matches a regular expression, in any case.
pub(crate) fn matches_whole(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['[', '(', '|', '.', '*', '+', '?']) {
        return pattern.eq_ignore_ascii_case(text);
    }
    let regex = RegexBuilder::new(&format!("^(?:{pattern})$")).case_insensitive(true).build();
    regex.is_ok_and(|regex| regex.is_match(text))
}

/// Returns whether a mapfile's first column covers `id`.
pub fn is_cpu(pattern: &str, id: &str) -> bool {
    if let (Some(wanted), Some(midr)) = (number(pattern), number(id)) {
        // An Arm core's entry is for that revision and the later ones.
        const REVISION: u64 = 0x00f0_000f;
        return wanted & !REVISION == midr & !REVISION && midr & REVISION >= wanted & REVISION;
    }
    let model = id.match_indices('-').nth(2).map(|(end, _)| &id[..end]);
    [Some(id), model].into_iter().flatten().any(|id| matches_whole(pattern, id))
}

pub(crate) fn rows(mapfile: &str, id: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in mapfile.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let fields: Vec<&str> = line.split(',').map(|field| field.trim().trim_matches('"')).collect();
        let [pattern, _, path, kind, ref rest @ ..] = fields[..] else { continue };
        let kind = kind.to_ascii_lowercase();
        if !["core", "hybridcore", "uncore", "uncore experimental", "metrics", "retire latency"]
            .contains(&&*kind)
            || !is_cpu(pattern, id)
        {
            continue;
        }
        let pmu = rest.get(2).filter(|role| !role.is_empty()).map(|role| match &*role.to_ascii_lowercase() {
            "lowpower_atom" => "cpu_lowpower".to_owned(),
            role => format!("cpu_{role}"),
        });
        rows.push(Row { path: path.trim_start_matches('/').to_owned(), pmu });
        // The kernel's rows go from the particular to the general.
        if !path.ends_with(".json") {
            break;
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(mapfile: &str, id: &str) -> Vec<String> {
        rows(mapfile, id).into_iter().map(|row| row.path).collect()
    }

    #[test]
    fn the_first_of_the_kernels_rows_that_covers_the_whole_id_is_taken() {
        let mapfile = "Family-model,Version,Filename,EventType\r\n\r\n# a remark\r\nV-6-5,v1,short,core\r\n\
            V-6-55-[01234],v1,early,core\r\n\"V-6-55-[5-9A-F]\", v1, late, core\r\n\
            A-23-([12][0-9A-F]|[0-9A-F]),v1,first,core\r\nA-23-[[:xdigit:]]+,v1,second,core\r\n";
        for (id, expected) in
            [("V-6-55-4", "early"), ("v-6-55-b", "late"), ("A-23-18-1", "first"), ("A-23-31-0", "second")]
        {
            assert_eq!(paths(mapfile, id), [expected], "{id}");
        }
        assert!(paths(mapfile, "V-6-55").is_empty() && paths(mapfile, "V-6-56-1").is_empty());
    }

    #[test]
    fn an_arm_entry_is_for_its_revision_and_later_ones() {
        assert!(is_cpu("0x00000000410fd0c0", "0x00000000413fd0c1"));
        assert!(is_cpu("0x410fd493", "0x00000000411fd490"));
        assert!(!is_cpu("0x410fd493", "0x00000000410fd492"));
        assert!(!is_cpu("0x410fd490", "0x00000000410fd480"));
    }
}
