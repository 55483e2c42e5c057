//! From the text of `/proc/schedstat` to the records and the feature that a recording holds.

use ferf_abi::schedstat::{CPU_COUNTERS, Schedstat, domain_counters};
use ferf_recording::feature::{CpuDomains, Domain};

use crate::shared::failure::{Failure, Result, failure};
use crate::shared::text::{ranges, shown};

pub struct Snapshot {
    pub lines: Vec<Schedstat>,
    pub domains: CpuDomains,
}

pub fn unknown_version(version: u16) -> Failure {
    failure!("the scheduler's counters are of version {version}, and ferf knows 15, 16 and 17")
        .fix(if version < 15 { "use Linux 2.6.30 or later" } else { "use a later ferf" })
}

/// Turns a mask such as `00000001,0000000f` into a list such as `0-3,32`.
fn cpu_list(mask: &str) -> Option<String> {
    let mut cpus = Vec::new();
    for (first, word) in (0..).step_by(32).zip(mask.rsplit(',')) {
        let word = u32::from_str_radix(word, 16).ok()?;
        cpus.extend((0..32).filter(|bit| word >> bit & 1 == 1).map(|bit| first + bit));
    }
    Some(ranges(&cpus))
}

impl Snapshot {
    pub fn parse(text: &str) -> Result<Snapshot> {
        let unreadable = |line: &str| {
            failure!("/proc/schedstat has a line that ferf cannot read")
                .seen(shown(line))
                .fix("report this line, with the output of `uname -r`")
        };
        let mut lines = text.lines();
        let line = lines.next().unwrap_or_default();
        let version = line.strip_prefix("version ").and_then(|number| number.parse().ok());
        let version: u16 = version.ok_or_else(|| unreadable(line))?;
        domain_counters(version).ok_or_else(|| unknown_version(version))?;
        let line = lines.next().unwrap_or_default();
        let jiffies = line.strip_prefix("timestamp ").and_then(|number| number.parse().ok());
        let jiffies = jiffies.ok_or_else(|| unreadable(line))?;
        let domains = CpuDomains { version: version.into(), cpus: Vec::new() };
        let mut snapshot = Snapshot { lines: Vec::new(), domains };
        for line in lines {
            snapshot.add(line, version, jiffies).ok_or_else(|| unreadable(line))?;
        }
        Ok(snapshot)
    }

    /// A domain's line belongs to the CPU above it.
    fn add(&mut self, line: &str, version: u16, jiffies: u64) -> Option<()> {
        let mut words = line.split_whitespace();
        let label = words.next()?;
        let (cpu, domain, count) = if let Some(cpu) = label.strip_prefix("cpu") {
            let cpu = cpu.parse().ok()?;
            self.domains.cpus.push((cpu, Vec::new()));
            (cpu, None, CPU_COUNTERS)
        } else {
            let number: u16 = label.strip_prefix("domain")?.parse().ok()?;
            let has_name = self.domains.version >= CpuDomains::FIRST_WITH_NAMES;
            let name = if has_name { Some(words.next()?.to_owned()) } else { None };
            let (mask, (cpu, domains)) = (words.next()?, self.domains.cpus.last_mut()?);
            domains.push(Domain { number: number.into(), name, mask: mask.into(), list: cpu_list(mask)? });
            (*cpu, Some(number), domain_counters(version)?)
        };
        let counters: Vec<u64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
        (counters.len() == count)
            .then(|| self.lines.push(Schedstat { jiffies, cpu, version, domain, counters }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(version: u16, domain: &str, counters: u64) -> String {
        let counters: String = (1..=counters).map(|counter| format!(" {counter}")).collect();
        format!(
            "version {version}\ntimestamp 77\ncpu33 1 0 3 4 5 6 70000000000 8 9\ndomain0 {domain}{counters}\n"
        )
    }

    #[test]
    fn each_version_gives_its_counters_and_its_domains() {
        for (version, name, count) in [(15, None, 36), (16, None, 36), (17, Some("SMT"), 45)] {
            let domain = format!("{} 02,8000000f", name.unwrap_or_default());
            let Snapshot { lines, domains } = Snapshot::parse(&text(version, &domain, count)).unwrap();
            assert_eq!(lines[0].counters, [1, 0, 3, 4, 5, 6, 70_000_000_000, 8, 9]);
            let counters = (1..=count).collect();
            assert_eq!(lines[1], Schedstat { jiffies: 77, cpu: 33, version, domain: Some(0), counters });
            let (name, mask, list) = (name.map(String::from), "02,8000000f".into(), "0-3,31,33".into());
            assert_eq!(domains.cpus, [(33, vec![Domain { number: 0, name, mask, list }])]);
        }
    }

    #[test]
    fn a_layout_that_is_not_known_is_refused() {
        let refusal = |text: &str| Snapshot::parse(text).err().unwrap().diagnostic.what;
        assert!(refusal(&text(18, "MC f", 45)).contains("version 18"));
        for text in [&text(17, "MC f", 46), &text(16, "MC f", 36), "", "version 17\ntimestamp 1\ndomain0"] {
            assert!(refusal(text).contains("cannot read"), "{text}");
        }
    }
}
