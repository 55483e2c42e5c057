//! Blocks of pages.

use std::collections::BTreeMap;

use ferf_profile::grown;
use ferf_profile::traced::{self, Caller, CallerId, Callers, Traced};
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};
use foldhash::HashMap;

use super::{Key, Listing, Table};

/// The variants are in the order of perf's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Migration {
    Unmovable,
    Reclaimable,
    Movable,
    Reserved,
    CmaOrIsolated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub requests: u64,
    pub bytes: u64,
}

impl Amount {
    fn add(&mut self, bytes: u64) {
        *self = Amount { requests: self.requests + 1, bytes: self.bytes.saturating_add(bytes) };
    }

    pub fn less(self, other: Amount) -> Amount {
        Amount { requests: self.requests - other.requests, bytes: self.bytes.saturating_sub(other.bytes) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Request {
    pub order: u8,
    pub migration: Migration,
    pub flags: u64,
}

#[derive(Clone, Copy)]
pub struct Row {
    /// It is 0 in the rows of call sites.
    pub page: u64,
    pub request: Request,
    /// For a page, it is the last caller to allocate it. It is `None` without call chains.
    pub caller: Option<CallerId>,
    pub amount: Amount,
}

#[derive(Default)]
pub struct Pages {
    /// It is true if tables have only what was still allocated at the end.
    pub live: bool,
    /// It is true if pages go by their frame numbers, and not by addresses.
    pub numbered: bool,
    /// It includes `failed`.
    pub allocated: Amount,
    pub failed: Amount,
    pub freed: Amount,
    /// It is the part of `freed` whose allocation is not known.
    pub freed_only: Amount,
    /// It says how the kernel spells each combination of GFP flags that it was given.
    pub flag_names: BTreeMap<u64, Vec<u8>>,
    page_size: u64,
    /// Linux 4.4 swapped the numbers of the movable and the reclaimable type.
    old_migration_types: bool,
    /// Each comes with the time of its allocation.
    held: HashMap<u64, (Row, u64)>,
    /// It is filled unless `live`.
    ever: HashMap<(u64, Request), Row>,
    ever_by_caller: HashMap<(Option<CallerId>, Request), Row>,
}

/// Returns whether a function is one of the page allocator's own entry points.
fn allocates(caller: &Caller) -> bool {
    let name = caller.name();
    let name = &name[name.iter().take_while(|&&byte| byte == b'_').count()..];
    [
        &b"alloc_page"[..],
        b"alloc_frozen_page",
        b"get_free_page",
        b"get_zeroed_page",
        b"folio_alloc",
        b"vma_alloc_folio",
    ]
    .iter()
    .any(|start| name.starts_with(start))
}

fn count(sum: &mut Row, row: &Row) {
    sum.amount.add(row.amount.bytes);
    sum.caller = row.caller;
}

impl Pages {
    pub fn new(metadata: &Metadata, live: bool) -> Pages {
        let page_size = match metadata.features.get(&id::TRACING_DATA) {
            Some(Feature::Tracing(tracing)) => tracing.page_size.into(),
            _ => 4096,
        };
        let release = metadata.text(id::OSRELEASE).unwrap_or_default();
        let version: Vec<u32> =
            release.split(['.', '-']).take(2).map_while(|part| part.parse().ok()).collect();
        let numbered = traced::find(metadata, "mm_page_alloc")
            .is_some_and(|(.., format)| format.reader("pfn").is_some());
        let old_migration_types = !numbered || version.len() == 2 && version[..] < [4, 4][..];
        Pages { live, numbered, page_size, old_migration_types, ..Pages::default() }
    }

    /// No kernel has an order near the limit, which keeps a damaged one harmless.
    fn order_and_bytes(&self, sample: &Traced) -> (u8, u64) {
        let order = sample.number(1).min(31) as u8;
        (order, self.page_size << order)
    }

    pub(super) fn allocate(&mut self, sample: &Traced, callers: Option<&mut Callers>) {
        let (page, flags, (order, bytes)) =
            (sample.number(0), sample.number(2), self.order_and_bytes(sample));
        self.allocated.add(bytes);
        if if self.numbered { page == u64::MAX || page == u64::from(u32::MAX) } else { page == 0 } {
            return self.failed.add(bytes);
        }
        let migration = match (sample.number(3), self.old_migration_types) {
            (0, _) => Migration::Unmovable,
            (1, false) | (2, true) => Migration::Movable,
            (2, false) | (1, true) => Migration::Reclaimable,
            (3, _) => Migration::Reserved,
            _ => Migration::CmaOrIsolated,
        };
        self.flag_names.entry(flags).or_insert_with(|| sample.spelled(2));
        let caller = callers.and_then(|callers| callers.first(sample, |caller| !allocates(caller)));
        let request = Request { order, migration, flags };
        let row = Row { page, request, caller, amount: Amount { requests: 1, bytes } };
        self.held.insert(page, (row, sample.time));
        if !self.live {
            let empty = Row { amount: Amount::default(), ..row };
            count(self.ever.entry((page, request)).or_insert(empty), &row);
            count(self.ever_by_caller.entry((caller, request)).or_insert(Row { page: 0, ..empty }), &row);
        }
    }

    pub(super) fn free(&mut self, sample: &mut Traced) {
        let (_, bytes) = self.order_and_bytes(sample);
        self.freed.add(bytes);
        if !self.held.remove(&sample.number(0)).is_some_and(|(_, time)| sample.losses.pairs(time)) {
            self.freed_only.add(bytes);
        }
    }

    fn rows_of_callers(&self) -> Vec<Row> {
        if !self.live {
            return self.ever_by_caller.values().copied().collect();
        }
        let mut rows = HashMap::default();
        for (row, _) in self.held.values() {
            let empty = Row { page: 0, amount: Amount::default(), ..*row };
            count(rows.entry((row.caller, row.request)).or_insert(empty), row);
        }
        rows.into_values().collect()
    }

    pub fn by_callsite(&self, listing: &Listing, callers: &Callers) -> Table<Row> {
        table(self.rows_of_callers(), listing, callers)
    }

    pub fn by_page(&self, listing: &Listing, callers: &Callers) -> Table<Row> {
        let held = self.held.values().map(|(row, _)| row).filter(|_| self.live);
        table(held.chain(self.ever.values()).copied().collect(), listing, callers)
    }

    /// Returns the number of requests for each order and [`Migration`].
    pub fn by_order(&self) -> Vec<[u64; 5]> {
        let mut orders = vec![[0; 5]; 11];
        for Row { request, amount, .. } in self.rows_of_callers() {
            grown(&mut orders, request.order.into())[request.migration as usize] += amount.requests;
        }
        orders
    }
}

fn table(rows: Vec<Row>, listing: &Listing, callers: &Callers) -> Table<Row> {
    let addresses: HashMap<CallerId, u64> =
        rows.iter().filter_map(|row| row.caller).map(|id| (id, callers[id].address)).collect();
    let callsite = |row: &Row| row.caller.map_or(0, |caller| addresses[&caller]);
    let value = |row: &Row, key| match key {
        Key::Address => row.page,
        Key::Callsite => callsite(row),
        Key::Bytes => row.amount.bytes,
        Key::Hits => row.amount.requests,
        Key::Order => row.request.order.into(),
        Key::MigrationType => row.request.migration as u64,
        Key::Flags => row.request.flags,
        Key::PingPong | Key::Fragmentation => 0,
    };
    listing.table(&rows, value, |row| (row.page, callsite(row), row.request))
}
