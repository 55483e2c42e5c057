//! `union perf_mem_data_src`: where a sampled access found its data. Intel's, AMD's and Arm's drivers all fill it in.

macro_rules! masks {
    ($($(#[$doc:meta])* $module:ident { $($name:ident = $value:expr),* $(,)? })*) => {
        $($(#[$doc])* pub mod $module { $(pub const $name: u64 = $value;)* })*
    };
}

masks! {
    /// This is `PERF_MEM_OP_*`.
    operation { UNKNOWN = 1, LOAD = 2, STORE = 4, PREFETCH = 8, EXECUTE = 0x10 }
    /// This is `PERF_MEM_LVL_*`, the older encoding of a level.
    level {
        UNKNOWN = 1, HIT = 2, MISS = 4, L1 = 8, FILL_BUFFER = 0x10, L2 = 0x20, L3 = 0x40, LOCAL_RAM = 0x80,
        REMOTE_RAM = 0x300, NEAR_RAM = 0x100, REMOTE_CACHE = 0xc00, NEAR_CACHE = 0x400, FAR_CACHE = 0x800,
        IO = 0x1000, UNCACHED = 0x2000,
    }
    /// This is `PERF_MEM_LVLNUM_*`, the newer one. These are numbers, and not bits.
    number {
        L1 = 1, L2 = 2, L3 = 3, L4 = 4, L2_MISS_BUFFER = 5, MEMORY_SIDE = 6, L0 = 7, UNCACHED = 8, CXL = 9,
        IO = 10, ANY_CACHE = 11, FILL_BUFFER = 12, RAM = 13, PERSISTENT = 14, UNKNOWN = 15,
    }
    /// This is `PERF_MEM_SNOOP_*`, and above those `PERF_MEM_SNOOPX_*`.
    snoop { UNKNOWN = 1, NONE = 2, HIT = 4, MISS = 8, MODIFIED = 0x10, FORWARD = 0x20, PEER = 0x40 }
    /// This is `PERF_MEM_TLB_*`.
    tlb { HIT = 2, MISS = 4, L1 = 8, L2 = 0x10, WALKER = 0x20 }
    /// This is `PERF_MEM_BLK_*`.
    blocked { DATA = 2, ADDRESS = 4 }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DataSource(pub u64);

/// `SourceFields` holds the fields that a decoder of Arm's SPE fills in, each with the values of the module of its
/// name.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceFields {
    pub operation: u64,
    pub level: u64,
    pub number: u64,
    pub snoop: u64,
    pub tlb: u64,
    pub is_remote: bool,
}

impl From<SourceFields> for DataSource {
    fn from(SourceFields { operation, level, number, snoop, tlb, is_remote }: SourceFields) -> DataSource {
        let snoop = (snoop & 0x1f) << 19 | (snoop >> 5) << 38;
        DataSource(operation | level << 5 | snoop | tlb << 26 | number << 33 | u64::from(is_remote) << 37)
    }
}

/// Returns the names of the bits that are set.
fn set(bits: u64, names: &[&'static str]) -> Vec<&'static str> {
    names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0).map(|(_, name)| *name).collect()
}

fn either(names: &[&str]) -> String {
    if names.is_empty() { "N/A".to_owned() } else { names.join(" or ") }
}

fn first(bits: u64, names: &[&'static str]) -> &'static str {
    set(bits, names).first().copied().unwrap_or("No")
}

/// A TLB starts with the bits for "not available", "hit" and "miss".
fn outcome(bits: u64) -> String {
    set(bits >> 1 & 3, &[" hit", " miss"]).concat()
}

impl DataSource {
    fn bits(self, shift: u32, width: u32) -> u64 {
        self.0 >> shift & ((1 << width) - 1)
    }

    pub fn operation(self) -> u64 {
        self.bits(0, 5)
    }

    pub fn level(self) -> u64 {
        self.bits(5, 14)
    }

    pub fn number(self) -> u64 {
        self.bits(33, 4)
    }

    pub fn is_remote(self) -> bool {
        self.bits(37, 1) != 0
    }

    /// Returns 0 if it is unknown, 1 for another core of the node, and up to 4 for another board.
    pub fn hops(self) -> u64 {
        self.bits(43, 3)
    }

    pub fn snoop(self) -> u64 {
        self.bits(19, 5) | self.bits(38, 2) << 5
    }

    pub fn lock(self) -> u64 {
        self.bits(24, 2)
    }

    pub fn is_locked(self) -> bool {
        self.lock() & 2 != 0
    }

    pub fn tlb(self) -> u64 {
        self.bits(26, 7)
    }

    pub fn blocked(self) -> u64 {
        self.bits(40, 3)
    }

    pub fn operation_text(self) -> &'static str {
        first(self.operation(), &["N/A", "LOAD", "STORE", "PFETCH", "EXEC"])
    }

    pub fn level_text(self) -> String {
        #[rustfmt::skip]
        const OLDER: [&str; 14] = [
            "N/A", "", "", "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)",
            "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached",
        ];
        #[rustfmt::skip]
        const NUMBERED: [&str; 15] = [
            "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL", "I/O", "Any cache",
            "LFB/MAB", "RAM", "PMEM", "N/A",
        ];
        const HOPS: [&str; 5] =
            ["", "core, same node ", "node, same socket ", "socket, same board ", "board "];
        let outcome = set(self.level() >> 1, &["hit", "miss"]).first().copied().unwrap_or("");
        match (self.number(), set(self.level() & !7, &OLDER)) {
            (0 | number::UNKNOWN, older) if older.is_empty() => "N/A".to_owned(),
            (0 | number::UNKNOWN, older) => format!("{} {outcome}", either(&older)),
            (number, _) => {
                let remote = if self.is_remote() { "Remote " } else { "" };
                let hops = HOPS.get(self.hops() as usize).unwrap_or(&"");
                format!("{remote}{hops}{} {outcome}", NUMBERED[number as usize - 1])
            }
        }
    }

    pub fn snoop_text(self) -> String {
        either(&set(self.snoop(), &["N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"]))
    }

    pub fn tlb_text(self) -> String {
        either(&set(self.tlb() & !6, &["N/A", "", "", "L1", "L2", "Walker", "Fault"])) + &outcome(self.tlb())
    }

    pub fn lock_text(self) -> &'static str {
        first(self.lock(), &["N/A", "Yes"])
    }

    /// It starts with a space, as in perf.
    pub fn blocked_text(self) -> String {
        match self.blocked() {
            bits if bits == 0 || bits & 1 != 0 => " N/A".to_owned(),
            bits => set(bits >> 1, &[" Data", " Addr"]).concat(),
        }
    }
}

/// This is how `script` prints it.
impl std::fmt::Display for DataSource {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (level, snoop, tlb) = (self.level_text(), self.snoop_text(), self.tlb_text());
        write!(f, "|OP {}|LVL {level}|SNP {snoop}|TLB {tlb}", self.operation_text())?;
        write!(f, "|LCK {}|BLK {}", self.lock_text(), self.blocked_text())
    }
}
