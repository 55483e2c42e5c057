//! What an access counts as, in any vendor's encoding of its data source.

use std::ops::{AddAssign, Index};

use ferf_abi::source::{DataSource, blocked, level, number, operation, snoop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    Record,
    Locked,
    BlockedByData,
    BlockedByAddress,
    /// The access is neither a load nor a store.
    Unparsed,
    /// Its code or its data is in no known mapping.
    Unmapped,
    Load,
    LoadWithoutAddress,
    LoadUncached,
    LoadIo,
    LoadMiss,
    FillBuffer,
    L1,
    L2,
    /// This leaves out the loads that were modified in another core.
    LastLevel,
    /// HITM means "hit modified": another core had written the line.
    LocalHitm,
    RemoteHitm,
    RemoteHit,
    LocalRam,
    RemoteRam,
    /// These two are the states of a line that came from RAM.
    Exclusive,
    Shared,
    /// Arm's cores tell only that another cache had the line.
    LocalPeer,
    RemotePeer,
    Store,
    StoreWithoutAddress,
    StoreUncached,
    StoreL1Hit,
    StoreL1Miss,
    StoreUnknown,
}

use Fact::*;

pub const HITMS: [Fact; 2] = [RemoteHitm, LocalHitm];
pub const PEERS: [Fact; 2] = [RemotePeer, LocalPeer];

/// `Facts` is all that holds for one access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Facts(u32);

/// Returns the level that served an access. Drivers set the older bits, the newer number, or both.
fn served_by(source: DataSource) -> Option<Fact> {
    // One hop is another core of the same node.
    let remote = source.is_remote() && source.hops() != 1;
    let (cache, ram) = if remote { (RemoteHit, RemoteRam) } else { (LastLevel, LocalRam) };
    let near = |fact| if remote { RemoteHit } else { fact };
    // AMD before Zen 4 sets both L3 and the remote cache for a cache of the same node.
    let older = [
        (level::UNCACHED, LoadUncached),
        (level::IO, LoadIo),
        (level::FILL_BUFFER, FillBuffer),
        (level::L1, L1),
        (level::L2, near(L2)),
        (level::L3, cache),
        (level::LOCAL_RAM, ram),
        (level::REMOTE_RAM, RemoteRam),
        (level::REMOTE_CACHE, RemoteHit),
    ];
    let newer = || match source.number() {
        number::UNCACHED => Some(LoadUncached),
        number::IO => Some(LoadIo),
        number::FILL_BUFFER | number::L2_MISS_BUFFER => Some(FillBuffer),
        number::L0 | number::L1 => Some(L1),
        number::L2 => Some(near(L2)),
        number::L3 | number::L4 | number::MEMORY_SIDE | number::ANY_CACHE => Some(cache),
        number::RAM | number::PERSISTENT | number::CXL => Some(ram),
        _ if remote && source.snoop() & (snoop::HIT | snoop::MODIFIED | snoop::PEER) != 0 => Some(RemoteHit),
        _ => remote.then_some(RemoteRam),
    };
    older.into_iter().find(|(bits, _)| source.level() & bits != 0).map(|(_, fact)| fact).or_else(newer)
}

impl Facts {
    #[inline]
    pub fn with(self, fact: Fact, holds: bool) -> Facts {
        Facts(self.0 | u32::from(holds) << fact as u32)
    }

    #[inline]
    pub fn has(self, fact: Fact) -> bool {
        self.0 >> fact as u32 & 1 != 0
    }

    pub fn is_contended(self) -> bool {
        HITMS.into_iter().chain(PEERS).any(|fact| self.has(fact))
    }

    pub fn of(source: DataSource, has_address: bool) -> Facts {
        let facts = (Facts::default().with(Record, true).with(Locked, source.is_locked()))
            .with(BlockedByData, source.blocked() & blocked::DATA != 0)
            .with(BlockedByAddress, source.blocked() & blocked::ADDRESS != 0);
        let does = |operation| source.operation() & operation != 0;
        match (does(operation::LOAD), does(operation::STORE), has_address) {
            (true, _, true) => facts.with(Load, true).load(source),
            (true, _, false) => facts.with(Load, true).with(LoadWithoutAddress, true),
            (_, true, true) => facts.with(Store, true).store(source),
            (_, true, false) => facts.with(Store, true).with(StoreWithoutAddress, true),
            _ => facts.with(Unparsed, true),
        }
    }

    fn load(self, source: DataSource) -> Facts {
        let (snooped, missed) = (|bits| source.snoop() & bits != 0, source.level() & level::MISS != 0);
        let (facts, modified, peer) =
            (self.with(LoadMiss, missed), snooped(snoop::MODIFIED), snooped(snoop::PEER));
        match served_by(source) {
            Some(RemoteHit) if modified => facts.with(RemoteHitm, true),
            // The level is then the one that lacked the data.
            _ if missed && source.level() & level::HIT == 0 => facts,
            Some(L2 | LastLevel) if modified => facts.with(LocalHitm, true).with(LocalPeer, peer),
            Some(cache @ (L2 | LastLevel)) => facts.with(cache, true).with(LocalPeer, peer),
            Some(RemoteHit) => facts.with(RemoteHit, true).with(RemotePeer, peer),
            Some(ram @ (LocalRam | RemoteRam)) => {
                facts.with(ram, true).with(if snooped(snoop::HIT) { Shared } else { Exclusive }, true)
            }
            other => other.map_or(facts, |fact| facts.with(fact, true)),
        }
    }

    fn store(self, source: DataSource) -> Facts {
        let (is, served) = (|bits| source.level() & bits != 0, served_by(source));
        self.with(StoreUncached, served == Some(LoadUncached) && !is(level::MISS))
            .with(if is(level::MISS) { StoreL1Miss } else { StoreL1Hit }, served == Some(L1))
            .with(StoreUnknown, served.is_none() && is(level::UNKNOWN))
    }
}

/// `Counts` has, for each fact, the number of accesses that it holds for.
#[derive(Clone, Debug, Default)]
pub struct Counts([u64; StoreUnknown as usize + 1]);

impl Counts {
    pub(super) fn add(&mut self, Facts(mut bits): Facts, accesses: u64) {
        while bits != 0 {
            self.0[bits.trailing_zeros() as usize] += accesses;
            bits &= bits - 1;
        }
    }

    pub fn sum(&self, facts: &[Fact]) -> u64 {
        facts.iter().map(|&fact| self[fact]).sum()
    }
}

impl Index<Fact> for Counts {
    type Output = u64;

    fn index(&self, fact: Fact) -> &u64 {
        &self.0[fact as usize]
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own += more);
    }
}
