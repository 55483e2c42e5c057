//! The totals that open the report. Their labels are perf's, because scripts look for them.

use super::{percent, title};
use crate::c2c::analysis::Fact::{self, *};
use crate::c2c::analysis::{Contention, Counts, PEERS};
use crate::shared::text::{Text, put};

type Lines = &'static [(&'static str, &'static [Fact])];

const LAST_LEVEL_MISSES: &[Fact] = &[LocalRam, RemoteRam, RemoteHit, RemoteHitm];

const LOADS: Lines = &[
    ("Total records", &[Record]),
    ("Locked Load/Store Operations", &[Locked]),
    ("Load Operations", &[Load]),
    ("Loads - uncacheable", &[LoadUncached]),
    ("Loads - IO", &[LoadIo]),
    ("Loads - Miss", &[LoadMiss]),
    ("Loads - no mapping", &[LoadWithoutAddress]),
    ("Load Fill Buffer Hit", &[FillBuffer]),
    ("Load L1D hit", &[L1]),
    ("Load L2D hit", &[L2]),
    ("Load LLC hit", &[LastLevel, LocalHitm]),
    ("Load Local HITM", &[LocalHitm]),
    ("Load Remote HITM", &[RemoteHitm]),
    ("Load Remote HIT", &[RemoteHit]),
    ("Load Local DRAM", &[LocalRam]),
    ("Load Remote DRAM", &[RemoteRam]),
    ("Load MESI State Exclusive", &[Exclusive]),
    ("Load MESI State Shared", &[Shared]),
    ("Load LLC Misses", LAST_LEVEL_MISSES),
    ("Load access blocked by data", &[BlockedByData]),
    ("Load access blocked by address", &[BlockedByAddress]),
    ("Load HIT Local Peer", &[LocalPeer]),
    ("Load HIT Remote Peer", &[RemotePeer]),
];

const STORES: Lines = &[
    ("Store Operations", &[Store]),
    ("Store - uncacheable", &[StoreUncached]),
    ("Store - no mapping", &[StoreWithoutAddress]),
    ("Store L1D Hit", &[StoreL1Hit]),
    ("Store L1D Miss", &[StoreL1Miss]),
    ("Store No available memory level", &[StoreUnknown]),
    ("No Page Map Rejects", &[Unmapped]),
    ("Unable to parse data source", &[Unparsed]),
];

const SHARED: Lines = &[
    ("Load HITs on shared lines", &[Load]),
    ("Fill Buffer Hits on shared lines", &[FillBuffer]),
    ("L1D hits on shared lines", &[L1]),
    ("L2D hits on shared lines", &[L2]),
    ("LLC hits on shared lines", &[LastLevel, LocalHitm]),
    ("Load hits on peer cache or nodes", &PEERS),
    ("Locked Access on shared lines", &[Locked]),
    ("Blocked Access on shared lines", &[BlockedByData, BlockedByAddress]),
    ("Store HITs on shared lines", &[Store]),
    ("Store L1D hits on shared lines", &[StoreL1Hit]),
    ("Store No available memory level", &[StoreUnknown]),
    ("Total Merged records", &[Store, LocalHitm, RemoteHitm]),
];

pub(super) fn entry(out: &mut Vec<u8>, label: &str, value: impl std::fmt::Display) {
    put!(out, "  {label:34}: {value}\n");
}

fn sums(out: &mut Vec<u8>, lines: Lines, counts: &Counts) {
    lines.iter().for_each(|(label, facts)| entry(out, label, format!("{:10}", counts.sum(facts))));
}

pub(super) fn write(out: &mut Vec<u8>, contention: &Contention) {
    let (totals, (lines, shared)) = (&contention.totals, &contention.shared);
    title(out, "            Trace Event Information");
    sums(out, LOADS, totals);
    let places = ["Local DRAM", "Remote DRAM", "Remote cache (HIT)", "Remote cache (HITM)"];
    for (place, &fact) in places.into_iter().zip(LAST_LEVEL_MISSES) {
        let share = percent(totals[fact], totals.sum(LAST_LEVEL_MISSES));
        entry(out, &format!("LLC Misses to {place}"), format!("{share:10.1}%"));
    }
    sums(out, STORES, totals);
    title(out.text("\n"), "    Global Shared Cache Line Event Information");
    entry(out, "Total Shared Cache Lines", format!("{lines:10}"));
    sums(out, SHARED, shared);
}
