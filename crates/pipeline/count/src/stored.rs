//! How a `stat record` file says that its counts were shown.
//!
//! perf stores the position of the mode in a list that has had modes put into its middle three times. The file does not
//! say which list it means, but the cache's level came into the same record with the second change.

use ferf_abi::stat::Config;

use crate::Aggregation::{self, Cache, Cluster, Core, Cpu, Die, Global, Node, Socket, Thread};

/// These are the lists of perf 6.9 and later, of 6.5 to 6.8, of 5.3 to 6.4 and of earlier ones. `Global` also holds the
/// place of a value that is never stored.
const MODES: &[Aggregation] = &[Cpu, Global, Socket, Die, Cluster, Cache(None), Core, Thread, Global, Node];
const WITHOUT_CLUSTERS: &[Aggregation] = &[Cpu, Global, Socket, Die, Cache(None), Core, Thread, Global, Node];
const WITHOUT_CACHES: &[Aggregation] = &[Cpu, Global, Socket, Die, Core, Thread, Global, Node];
const WITHOUT_DIES: &[Aggregation] = &[Cpu, Global, Socket, Core, Thread];

/// This level stands for the last cache.
const LAST_CACHE: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    pub aggregation: Aggregation,
    pub intervals: bool,
    pub scale: bool,
}

/// Returns the first two numbers of a version such as `6.8.12-generic`.
fn release(version: &str) -> Option<[u32; 2]> {
    let mut numbers = version.split(|sign: char| !sign.is_ascii_digit()).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

impl Stored {
    /// `version` is that of the writer, which perf's pipes lack. `has_dies` says that the file's topology has those:
    /// some distributions' perfs have later modes than their version says.
    pub(crate) fn read(config: Config, version: Option<&str>, has_dies: bool) -> Stored {
        let modes = match (config.cache_level, version.and_then(release)) {
            (Some(_), Some([6, 5..=8])) => WITHOUT_CLUSTERS,
            (Some(_), _) => MODES,
            (None, Some(release)) if release < [5, 3] && !has_dies => WITHOUT_DIES,
            (None, _) => WITHOUT_CACHES,
        };
        let level = config.cache_level.filter(|level| (1..LAST_CACHE).contains(level));
        Stored {
            aggregation: match modes.get(config.aggregation as usize).copied().unwrap_or_default() {
                Cache(_) => Cache(level.map(|level| level as u32)),
                other => other,
            },
            intervals: config.interval_ms > 0,
            scale: config.scale,
        }
    }

    pub fn config(self, interval_ms: u64) -> Config {
        let (own, level) = match self.aggregation {
            Cache(level) => (Cache(None), level),
            other => (other, None),
        };
        let position = |modes: &[Aggregation]| modes.iter().position(|mode| *mode == own);
        // An older perf warns of the level, so a mode that it numbers alike goes without.
        let needs_level = position(MODES) != position(WITHOUT_CACHES);
        Config {
            aggregation: position(MODES).unwrap_or_default() as u64,
            cache_level: needs_level.then(|| level.map_or(LAST_CACHE, u64::from)),
            interval_ms,
            scale: self.scale,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_means_what_its_writer_meant() {
        for (aggregation, cache_level, version, expected) in [
            (6, Some(5), Some("7.3.8"), Core),
            (6, Some(5), None, Core),
            (6, Some(5), Some("5.14.0-570.el9"), Core),
            (5, Some(5), Some("6.8.12"), Core),
            (4, None, Some("6.1.187"), Core),
            (4, None, None, Core),
            (3, None, Some("4.19.0"), Core),
            (4, Some(2), Some("6.5"), Cache(Some(2))),
            (4, Some(5), Some("6.9.0"), Cluster),
            (7, None, Some("6.1.187"), Node),
            (u64::MAX, None, None, Global),
        ] {
            let config = Config { aggregation, cache_level, interval_ms: 0, scale: true };
            assert_eq!(Stored::read(config, version, false).aggregation, expected, "{config:?} {version:?}");
        }
    }
}
