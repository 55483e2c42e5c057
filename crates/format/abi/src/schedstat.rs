//! `PERF_RECORD_SCHEDSTAT_CPU` and `PERF_RECORD_SCHEDSTAT_DOMAIN`, each of which holds one line of `/proc/schedstat`.

use crate::{Encoder, Kind, Record, Short};

/// A CPU has this many counters in every version.
pub const CPU_COUNTERS: usize = 9;
/// This many of them come first and have 32 bits, as all of a domain's do. The others have 64.
const NARROW_CPU_COUNTERS: usize = 6;
/// A domain's record has the size of its largest version, which is this many words of 32 bits with the padding.
const DOMAIN_WORDS: usize = 46;

/// Returns how many counters a domain has, for the versions whose layouts are known.
pub fn domain_counters(version: u16) -> Option<usize> {
    match version {
        15 | 16 => Some(36),
        17 => Some(45),
        _ => None,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedstat {
    pub jiffies: u64,
    pub cpu: u32,
    pub version: u16,
    /// It is `None` for the CPU's own counters.
    pub domain: Option<u16>,
    /// These are in the kernel's order. There are none if the version is unknown.
    pub counters: Vec<u64>,
}

impl Schedstat {
    /// Returns `None` for a record of another kind.
    pub fn parse(record: &Record) -> Result<Option<Schedstat>, Short> {
        if !matches!(record.kind, Kind::SCHEDSTAT_CPU | Kind::SCHEDSTAT_DOMAIN) {
            return Ok(None);
        }
        let mut c = record.body();
        let (jiffies, cpu, version) = (c.u64()?, c.u32()?, c.u16()?);
        let domain = Some(c.u16()?).filter(|_| record.kind == Kind::SCHEDSTAT_DOMAIN);
        let mut line = Schedstat { jiffies, cpu, version, domain, counters: Vec::new() };
        let count = domain_counters(version).map_or(0, |count| domain.map_or(CPU_COUNTERS, |_| count));
        for index in 0..count {
            line.counters.push(if line.is_wide(index) { c.u64()? } else { c.u32()?.into() });
        }
        Ok(Some(line))
    }

    /// Returns whether a counter has 64 bits. The others wrap at 32.
    pub fn is_wide(&self, index: usize) -> bool {
        self.domain.is_none() && index >= NARROW_CPU_COUNTERS
    }

    pub fn encode(&self, e: &mut Encoder) {
        e.record(self.domain.map_or(Kind::SCHEDSTAT_CPU, |_| Kind::SCHEDSTAT_DOMAIN), 0, |e| {
            e.u64(self.jiffies).u32(self.cpu).u16(self.version).u16(self.domain.unwrap_or(0));
            for index in 0..self.domain.map_or(CPU_COUNTERS, |_| DOMAIN_WORDS) {
                let value = self.counters.get(index).copied().unwrap_or(0);
                if self.is_wide(index) {
                    e.u64(value);
                } else {
                    e.u32(value as u32);
                }
            }
        });
    }
}
