//! Header features: what a recording says about its machine and its events.

mod decode;
mod encode;
mod list;
mod tracing;

use ferf_abi::Attr;
pub use tracing::TracingData;

use crate::BuildIdEntry;

macro_rules! ids {
    ($($name:ident = $value:expr,)*) => {
        /// This is `HEADER_*`.
        pub mod id {
            $(pub const $name: u32 = $value;)*
            pub const NAMES: &[(u32, &str)] = &[$(($name, stringify!($name)),)*];

            /// Returns the feature's name, which is empty for a feature of a later perf.
            pub fn name(feature: u32) -> &'static str {
                NAMES.iter().find(|(id, _)| *id == feature).map_or("", |(_, name)| name)
            }
        }
    };
}

ids! {
    TRACING_DATA = 1, BUILD_ID = 2, HOSTNAME = 3, OSRELEASE = 4, VERSION = 5, ARCH = 6, NRCPUS = 7, CPUDESC = 8,
    CPUID = 9, TOTAL_MEM = 10, CMDLINE = 11, EVENT_DESC = 12, CPU_TOPOLOGY = 13, NUMA_TOPOLOGY = 14,
    BRANCH_STACK = 15, PMU_MAPPINGS = 16, GROUP_DESC = 17, AUXTRACE = 18, STAT = 19, CACHE = 20,
    SAMPLE_TIME = 21, MEM_TOPOLOGY = 22, CLOCKID = 23, DIR_FORMAT = 24, BPF_PROG_INFO = 25, BPF_BTF = 26,
    COMPRESSED = 27, CPU_PMU_CAPS = 28, CLOCK_DATA = 29, HYBRID_TOPOLOGY = 30, PMU_CAPS = 31, CPU_DOMAIN_INFO = 32,
    E_MACHINE = 33, CLN_SIZE = 34,
}

/// `Pairs` holds names with their values.
pub type Pairs = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    Tracing(TracingData),
    BuildIds(Vec<BuildIdEntry>),
    /// It holds the host's name, its release, the writer's version, the architecture, or the CPU's name or id.
    Text(u32, String),
    Cpus {
        available: u32,
        online: u32,
    },
    TotalMemoryKb(u64),
    CommandLine(Vec<String>),
    Events(Vec<EventDescription>),
    CpuTopology(CpuTopology),
    NumaNodes(Vec<NumaNode>),
    /// It holds each PMU's type and name.
    Pmus(Vec<(u32, String)>),
    Groups(Vec<Group>),
    Caches(Vec<Cache>),
    SampleTime {
        first: u64,
        last: u64,
    },
    /// It holds each node's number and memory blocks.
    MemoryNodes {
        block_size: u64,
        nodes: Vec<(u64, Vec<u32>)>,
    },
    ClockResolutionNs(u64),
    DirectoryVersion(u64),
    BpfPrograms(Vec<BpfProgram>),
    BtfIds(Vec<u32>),
    /// `largest` is the most that one compressed record unpacks to.
    Compression {
        kind: u32,
        level: u32,
        ratio: u32,
        largest: u32,
    },
    CpuCapabilities(Pairs),
    /// It holds one instant, on the wall clock and on the samples' clock.
    ClockReference {
        clockid: u32,
        wall_ns: u64,
        clock_ns: u64,
    },
    /// It holds each core type's PMU and CPUs.
    HybridCpus(Pairs),
    PmuCapabilities(Vec<(String, Pairs)>),
    CpuDomains(CpuDomains),
    /// It holds the `e_machine` and `e_flags` of the ELF files that the machine runs.
    ElfMachine {
        machine: u32,
        flags: u32,
    },
    CacheLineSize(u32),
    /// It stands for a feature whose presence is all that ferf uses, or one of a later perf.
    Opaque(u32, Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct EventDescription {
    pub name: String,
    pub attr: Attr,
    pub ids: Vec<u64>,
}

/// A `Group` is a set of events that are scheduled together: `len` of them, from the one at index `leader`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Option<String>,
    pub leader: u32,
    pub len: u32,
}

const UNNAMED_GROUP: &str = "{anon_group}";

/// A `CpuTopology` holds lists of CPUs that share a part, then each CPU's place. Older writers stop before `places` or
/// `dies`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuTopology {
    pub sockets: Vec<String>,
    pub threads: Vec<String>,
    /// It holds core and socket.
    pub places: Vec<(i32, i32)>,
    pub dies: Vec<String>,
    pub die_ids: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumaNode {
    pub number: u32,
    pub total_kb: u64,
    pub free_kb: u64,
    pub cpus: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    pub level: u32,
    /// It holds line size, sets and ways.
    pub shape: [u32; 3],
    pub kind: String,
    pub size: String,
    pub cpus: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BpfProgram {
    pub id: u32,
    /// It is as kallsyms has it.
    pub name: String,
    /// It holds the address and size of each compiled function.
    pub functions: Vec<(u64, u32)>,
}

/// `CpuDomains` holds the sets of CPUs among which the scheduler balances load.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuDomains {
    /// It is the version of `/proc/schedstat`.
    pub version: u32,
    /// It holds each online CPU with its domains, from the smallest outwards.
    pub cpus: Vec<(u32, Vec<Domain>)>,
}

impl CpuDomains {
    /// Domains have names from this version on.
    pub const FIRST_WITH_NAMES: u32 = 17;

    /// Returns the most domains that any CPU has.
    pub fn depth(&self) -> usize {
        self.cpus.iter().map(|(_, domains)| domains.len()).max().unwrap_or(0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain {
    pub number: u32,
    pub name: Option<String>,
    /// These two are its CPUs, as a mask in hexadecimal and as a list such as `0-3,8`.
    pub mask: String,
    pub list: String,
}

impl Feature {
    pub fn id(&self) -> u32 {
        match self {
            Feature::Text(id, _) | Feature::Opaque(id, _) => *id,
            Feature::Tracing(_) => id::TRACING_DATA,
            Feature::BuildIds(_) => id::BUILD_ID,
            Feature::Cpus { .. } => id::NRCPUS,
            Feature::TotalMemoryKb(_) => id::TOTAL_MEM,
            Feature::CommandLine(_) => id::CMDLINE,
            Feature::Events(_) => id::EVENT_DESC,
            Feature::CpuTopology(_) => id::CPU_TOPOLOGY,
            Feature::NumaNodes(_) => id::NUMA_TOPOLOGY,
            Feature::Pmus(_) => id::PMU_MAPPINGS,
            Feature::Groups(_) => id::GROUP_DESC,
            Feature::Caches(_) => id::CACHE,
            Feature::SampleTime { .. } => id::SAMPLE_TIME,
            Feature::MemoryNodes { .. } => id::MEM_TOPOLOGY,
            Feature::ClockResolutionNs(_) => id::CLOCKID,
            Feature::DirectoryVersion(_) => id::DIR_FORMAT,
            Feature::BpfPrograms(_) => id::BPF_PROG_INFO,
            Feature::BtfIds(_) => id::BPF_BTF,
            Feature::Compression { .. } => id::COMPRESSED,
            Feature::CpuCapabilities(_) => id::CPU_PMU_CAPS,
            Feature::ClockReference { .. } => id::CLOCK_DATA,
            Feature::HybridCpus(_) => id::HYBRID_TOPOLOGY,
            Feature::PmuCapabilities(_) => id::PMU_CAPS,
            Feature::CpuDomains(_) => id::CPU_DOMAIN_INFO,
            Feature::ElfMachine { .. } => id::E_MACHINE,
            Feature::CacheLineSize(_) => id::CLN_SIZE,
        }
    }
}
