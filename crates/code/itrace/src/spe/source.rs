//! Where an access found its data. Each maker numbers the sources in its own way, and the events are common to all.

use ferf_abi::auxtrace::SpeCpu;
use ferf_abi::source::{DataSource, SourceFields, level, number, operation, snoop, tlb};

use super::record::{Operation, Record, event};

/// A `Place` holds a level in the older and the newer encoding, and what the snoop found.
type Place = (u64, u64, u64);

const L1: Place = (level::L1 | level::HIT, number::L1, snoop::NONE);
const L2: Place = (level::L2 | level::HIT, number::L2, snoop::NONE);
const PEER_CORE: Place = (level::L2 | level::HIT, number::L2, snoop::PEER);
const PEER_CLUSTER: Place = (level::L3 | level::HIT, number::L3, snoop::PEER);
const SYSTEM_CACHE: Place = (level::L3 | level::HIT, number::L3, snoop::HIT);
const OTHER_SOCKET: Place = (level::UNKNOWN, number::UNKNOWN, snoop::PEER);
const RAM: Place = (level::LOCAL_RAM | level::HIT, number::RAM, snoop::NONE);

/// A `Numbering` holds the numbers of a family's sources. Those in `remote` are on another socket.
struct Numbering {
    places: &'static [(u64, Place)],
    remote: &'static [u64],
}

const ARM: Numbering = Numbering {
    places: &[
        (0, L1),
        (8, L2),
        (9, PEER_CORE),
        (10, PEER_CLUSTER),
        (11, SYSTEM_CACHE),
        (12, PEER_CLUSTER),
        (13, OTHER_SOCKET),
        (14, RAM),
    ],
    remote: &[13],
};

const AMPERE_ONE: Numbering = Numbering {
    places: &[(0, PEER_CORE), (3, SYSTEM_CACHE), (5, OTHER_SOCKET), (7, RAM), (8, L1), (9, L2)],
    remote: &[5],
};

const HISILICON: Numbering = Numbering {
    places: &[
        (0, PEER_CORE),
        (1, (level::L2 | level::HIT, number::L2, snoop::PEER | snoop::MODIFIED)),
        (2, SYSTEM_CACHE),
        (3, (level::L3 | level::HIT, number::L3, snoop::MODIFIED)),
        (4, (level::NEAR_CACHE | level::HIT, number::L3, snoop::PEER)),
        (5, (level::NEAR_CACHE | level::HIT, number::L3, snoop::PEER | snoop::MODIFIED)),
        (6, (level::FAR_CACHE, number::ANY_CACHE, snoop::PEER)),
        (7, (level::FAR_CACHE, number::ANY_CACHE, snoop::PEER | snoop::MODIFIED)),
        (8, RAM),
        (9, (level::NEAR_RAM | level::HIT, number::RAM, 0)),
        (13, (level::IO | level::HIT, number::IO, snoop::NONE)),
        (16, L2),
        (17, (level::L2 | level::HIT, number::L2, snoop::MODIFIED)),
        (18, L1),
    ],
    remote: &[6, 7, 9],
};

/// These are the caches from the nearest on: the events of an access and a miss, and the level in both encodings.
const CACHES: [(u64, u64, u64, u64); 3] = [
    (event::L1_ACCESS, event::L1_MISS, level::L1, number::L1),
    (event::L2_ACCESS, event::L2_MISS, level::L2, number::L2),
    (event::LAST_LEVEL_ACCESS, event::LAST_LEVEL_MISS, level::L3, number::L3),
];

/// A `Core` holds what is known of the core that made a trace.
#[derive(Clone, Copy, Default)]
pub(super) struct Core {
    numbering: Option<&'static Numbering>,
    /// It is true if the lack of the event for a snoop means that there was none.
    reports_snoops: bool,
}

/// Returns the level of a load or a store by its events alone.
fn level_by_events(record: &Record) -> Option<(u64, u64)> {
    let outcome = |&(_, miss, level, number): &(u64, u64, u64, u64)| {
        (level | if record.has(miss) { level::MISS } else { level::HIT }, number)
    };
    let farthest = CACHES.iter().rfind(|(access, miss, ..)| record.has(access | miss)).map(outcome);
    let nearest_hit =
        CACHES.iter().find(|&&(access, miss, ..)| record.has(access) && !record.has(miss)).map(outcome);
    match (record.operation, nearest_hit) {
        (Operation::Load, Some((_, number::L1))) => nearest_hit,
        (Operation::Load, _) if record.has(event::RECENTLY_FETCHED) => {
            Some((level::FILL_BUFFER | level::HIT, number::FILL_BUFFER))
        }
        (Operation::Load, _) => nearest_hit.or(farthest),
        (Operation::Store, _) => farthest,
        _ => None,
    }
}

impl Core {
    pub fn new(cpu: &SpeCpu) -> Core {
        let numbering = match (cpu.midr >> 24 & 0xff, cpu.midr >> 4 & 0xfff) {
            // Neoverse N1, V1, N2, V2 and V3.
            (0x41, 0xd0c | 0xd40 | 0xd49 | 0xd4f | 0xd84) => Some(&ARM),
            // Cortex-A78C, A715, A720, A725 and A720AE.
            (0x41, 0xd4b | 0xd4d | 0xd81 | 0xd87 | 0xd89) => Some(&ARM),
            // Cortex-X1, X1C, X3, X4 and X925, and NVIDIA's Olympus.
            (0x41, 0xd44 | 0xd4c | 0xd4e | 0xd82 | 0xd85) | (0x4e, 0x010) => Some(&ARM),
            (0xc0, 0xac4) => Some(&AMPERE_ONE),
            // HIP12.
            (0x48, 0xd06) => Some(&HISILICON),
            _ => None,
        };
        Core { numbering, reports_snoops: cpu.events & event::SNOOPED != 0 }
    }

    pub fn data_source(&self, record: &Record) -> DataSource {
        if !record.touches_data() {
            return DataSource(0);
        }
        const NOWHERE: (u64, u64) = (level::UNKNOWN, number::UNKNOWN);
        let numbered = self.numbering.zip(record.source).filter(|_| record.operation != Operation::Store);
        let place = numbered
            .and_then(|(numbering, source)| numbering.places.iter().find(|(known, _)| *known == source));
        let (level, number, stated) = match place {
            Some(&(_, place)) => place,
            // These cores retire a store before it has found its line, so its events say nothing of that.
            None if self.numbering.is_some() && record.operation == Operation::Store => {
                (NOWHERE.0, NOWHERE.1, snoop::UNKNOWN)
            }
            None => {
                let (level, number) = level_by_events(record).unwrap_or(NOWHERE);
                (level, number, 0)
            }
        };
        let snooped = match (record.has(event::SNOOPED), record.has(event::MODIFIED)) {
            _ if stated & !snoop::PEER != 0 => 0,
            (true, true) => snoop::MODIFIED,
            (true, false) => snoop::HIT,
            (false, _) if self.reports_snoops => snoop::NONE,
            (false, _) => snoop::UNKNOWN,
        };
        let operation = match record.operation {
            Operation::Load => operation::LOAD,
            Operation::Store => operation::STORE,
            _ => operation::UNKNOWN,
        };
        let tlb = match (record.has(event::TLB_WALK), record.has(event::TLB_ACCESS)) {
            (true, _) => tlb::WALKER | tlb::MISS,
            (false, true) => tlb::WALKER | tlb::HIT,
            (false, false) => 0,
        };
        let is_remote = record.has(event::REMOTE)
            || numbered.is_some_and(|(numbering, source)| numbering.remote.contains(&source));
        SourceFields { operation, level, number, snoop: stated | snooped, tlb, is_remote }.into()
    }
}
