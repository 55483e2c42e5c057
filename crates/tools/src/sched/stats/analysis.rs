//! From two snapshots to how much each counter grew, and to the mean over the CPUs.

use ferf_abi::schedstat::{Schedstat, domain_counters};
use ferf_recording::feature::{CpuDomains, Domain};
use foldhash::HashMap;

use super::snapshot::unknown_version;
use crate::shared::failure::{Failure, Result, failure};

pub struct Growth {
    pub version: u16,
    pub jiffies: u64,
    pub cpus: Vec<CpuGrowth>,
}

pub struct CpuGrowth {
    pub cpu: u32,
    pub counters: Vec<u64>,
    pub domains: Vec<DomainGrowth>,
}

#[derive(Clone)]
pub struct DomainGrowth {
    pub number: u16,
    pub name: Option<String>,
    /// It counts the smaller domains of the same CPU and name. Each distance between nodes has a domain called `NUMA`.
    smaller_of_same_name: usize,
    pub cpu_list: Option<String>,
    pub counters: Vec<u64>,
}

impl DomainGrowth {
    /// Returns whether both are the same level of the machine. Their numbers can differ, because a core without SMT
    /// lacks that domain.
    pub fn is_level_of(&self, other: &DomainGrowth) -> bool {
        match (&self.name, &other.name) {
            (Some(name), Some(other_name)) => {
                name == other_name && self.smaller_of_same_name == other.smaller_of_same_name
            }
            _ => self.number == other.number,
        }
    }
}

/// The first sentence is perf's, which its tests look for.
fn incompatible(seen: &str, fix: &str) -> Failure {
    failure!("Incompatible or incomplete schedstat snapshots").seen(seen).fix(fix)
}

/// Returns whether the lines are of one moment, and each CPU's come in order with its own first.
fn is_one_snapshot(lines: &[Schedstat]) -> bool {
    let follows = |earlier: &Schedstat, later: &Schedstat| {
        (earlier.cpu, earlier.domain) < (later.cpu, later.domain)
            && (later.domain.is_none() || later.cpu == earlier.cpu)
            && earlier.jiffies == later.jiffies
    };
    lines.first().is_some_and(|first| first.domain.is_none())
        && lines.windows(2).all(|pair| follows(&pair[0], &pair[1]))
}

/// A counter that has fallen has wrapped at 32 bits, which on some kernels even a wide one does. Returns `None` if it
/// was too large for that.
fn difference(before: &Schedstat, after: &Schedstat) -> Option<Vec<u64>> {
    let wrapped = |old: u64, new: u64| Some((new as u32).wrapping_sub(u32::try_from(old).ok()?).into());
    let grown = |(&old, &new): (&u64, &u64)| new.checked_sub(old).or_else(|| wrapped(old, new));
    before.counters.iter().zip(&after.counters).map(grown).collect()
}

/// As in perf, the mean is rounded down.
fn mean(rows: &[&[u64]]) -> Vec<u64> {
    let sum = |index: usize| rows.iter().map(|row| u128::from(row[index])).sum::<u128>();
    let width = rows.first().map_or(0, |row| row.len());
    (0..width).map(|index| (sum(index) / rows.len() as u128) as u64).collect()
}

impl Growth {
    /// `lines` has one snapshot after the other.
    pub fn between(lines: &[Schedstat], described: &CpuDomains) -> Result<Growth> {
        let (before, after) = lines.split_at(lines.len() / 2);
        let place = |line: &Schedstat| (line.cpu, line.domain);
        if !is_one_snapshot(before)
            || !is_one_snapshot(after)
            || !before.iter().map(place).eq(after.iter().map(place))
        {
            return Err(incompatible(
                "there are not two snapshots of the same CPUs and domains, as when a CPU goes offline in between",
                "record again, or give -C the CPUs whose domains have not changed",
            ));
        }
        let version = before[0].version;
        if lines.iter().any(|line| line.version != version) {
            return Err(incompatible("they are of different versions", "record again"));
        }
        domain_counters(version).ok_or_else(|| unknown_version(version))?;
        let backwards = || incompatible("the second one is older than the first", "record again");
        let jiffies = after[0].jiffies.checked_sub(before[0].jiffies).ok_or_else(backwards)?;
        let described: HashMap<(u32, u32), &Domain> = (described.cpus.iter())
            .flat_map(|(cpu, domains)| domains.iter().map(|domain| ((*cpu, domain.number), domain)))
            .collect();
        let mut cpus: Vec<CpuGrowth> = Vec::new();
        for (before, after) in before.iter().zip(after) {
            let counters = difference(before, after).ok_or_else(backwards)?;
            if let (Some(number), Some(CpuGrowth { cpu, domains, .. })) = (before.domain, cpus.last_mut()) {
                let domain = described.get(&(*cpu, number.into()));
                let name = domain.and_then(|domain| domain.name.clone());
                let smaller_of_same_name = domains.iter().filter(|smaller| smaller.name == name).count();
                let cpu_list = domain.map(|domain| domain.list.clone());
                domains.push(DomainGrowth { number, name, smaller_of_same_name, cpu_list, counters });
            } else {
                cpus.push(CpuGrowth { cpu: before.cpu, counters, domains: Vec::new() });
            }
        }
        Ok(Growth { version, jiffies, cpus })
    }

    /// Returns the mean of the CPUs' own counters.
    pub fn mean_of_cpus(&self) -> Vec<u64> {
        mean(&self.cpus.iter().map(|cpu| &cpu.counters[..]).collect::<Vec<_>>())
    }

    /// Returns each level of domains, from the smallest outwards, with the mean over the CPUs that have it.
    pub fn means_of_domains(&self) -> Vec<DomainGrowth> {
        let mut levels: Vec<(DomainGrowth, Vec<&[u64]>)> = Vec::new();
        for domain in self.cpus.iter().flat_map(|cpu| &cpu.domains) {
            match levels.iter_mut().find(|(level, _)| level.is_level_of(domain)) {
                Some((level, rows)) => {
                    level.number = level.number.max(domain.number);
                    rows.push(&domain.counters);
                }
                None => levels.push((domain.clone(), vec![&domain.counters])),
            }
        }
        levels.sort_by_key(|(level, _)| level.number);
        let level = |(level, rows): (DomainGrowth, Vec<&[u64]>)| DomainGrowth {
            cpu_list: None,
            counters: mean(&rows),
            ..level
        };
        levels.into_iter().map(level).collect()
    }
}
